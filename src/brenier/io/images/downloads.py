"""Checksummed downloads into the user's cache directory."""

from pathlib import Path

from brenier.errors import BrenierError, log_warning
from brenier.io.images.registry import DatasetSpec

RETRY_COUNT = 2


def download_split(dataset: DatasetSpec, split: str) -> Path:
    """Download any missing or corrupt file of `split`, and return the path of its images file."""
    from platformdirs import user_cache_path

    directory = user_cache_path("brenier") / dataset.name
    checksums = dataset.splits[split].checksums
    if not all((directory / name).exists() for name in checksums):
        log_warning(f"Downloading {dataset.name} ({dataset.credit}) to {str(directory)!r}.")
    for name, checksum in checksums.items():
        if failures := _fetch_file(dataset.mirrors, name, checksum, directory):
            raise BrenierError(
                f"Cannot download {dataset.name}: {'; '.join(failures)}. Copy "
                f"{' and '.join(checksums)} to {str(directory)!r}, or name a directory that "
                "contains them with folder=, --folder or the environment variable BRENIER_DATA."
            )
    return directory / next(iter(checksums))


def _fetch_file(mirrors: tuple[str, ...], name: str, checksum: str, directory: Path) -> list[str]:
    """Try each mirror, with retries. Return each one's failure, or [] once the file is cached."""
    import pooch

    failures = []
    registry = {name: f"sha256:{checksum}"}
    for mirror in mirrors:
        try:
            pooch.Pooch(directory, mirror, registry, retry_if_failed=RETRY_COUNT).fetch(name)
        except (OSError, ValueError) as error:
            failures.append(f"{mirror}{name} {_describe_failure(error)}")
        else:
            return []
    return failures


def _describe_failure(error: OSError | ValueError) -> str:
    if not isinstance(error, OSError):
        return "has the wrong checksum"
    if not hasattr(error, "response"):  # Only the exceptions of `requests` have one.
        return f"could not be saved ({error.strerror or error})"
    if error.response is None:
        return "had a connection error"
    return f"returned HTTP status {error.response.status_code}"
