"""Listing the PNG and JPEG files of a directory tree."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from brenier.errors import BrenierError, format_name_list, log_warning

_RASTER_SUFFIXES = (".png", ".jpg", ".jpeg")
_UNSUPPORTED_SUFFIXES = (".avif", ".bmp", ".gif", ".heic", ".tif", ".tiff", ".webp")


def has_raster_suffix(path: Path) -> bool:
    """Return whether `path` is named as a PNG or JPEG file."""
    return path.suffix.lower() in _RASTER_SUFFIXES


def find_first_raster_file(directory: Path) -> Path | None:
    """Return the first PNG or JPEG file under `directory`, or None."""
    return next(filter(has_raster_suffix, _walk_files(directory)), None)


def list_raster_files(
    directory: Path, label: int | str | None = None, quiet: bool = False
) -> list[Path]:
    """List the PNG and JPEG files under `directory` or its subdirectory `label`, in natural order.

    Unless `quiet`, log a warning if images in other formats are skipped.
    """
    if label is not None:
        directory = _get_subdirectory(directory, str(label))
    paths = list(_walk_files(directory))
    raster_paths = sorted(filter(has_raster_suffix, paths), key=_get_natural_sort_key)
    skipped_paths = [path for path in paths if path.suffix.lower() in _UNSUPPORTED_SUFFIXES]
    if not raster_paths:
        remedy = "check the path"
        if skipped_paths:
            remedy = f"convert files such as {skipped_paths[0].name!r} to PNG"
        raise BrenierError(
            f"{str(directory)!r} is a directory with no PNG, JPEG or IDX files; {remedy}."
        )
    if skipped_paths and not quiet:
        log_warning(
            f"Skipped images that are not PNG or JPEG ({len(skipped_paths):,}, such as "
            f"{str(skipped_paths[0])!r}). Convert them to PNG to use them."
        )
    return raster_paths


def _get_subdirectory(directory: Path, label: str) -> Path:
    if os.path.isdir(directory / label):
        return directory / label
    names = sorted(path.name for path in directory.glob("*/") if not _is_hidden(path.name))
    remedy = f"choose one of {format_name_list(names, 50)}" if names else "omit `label`"
    raise BrenierError(f"{str(directory)!r} has no subdirectory {label!r}; {remedy}.")


def _walk_files(directory: Path) -> Iterator[Path]:
    """Yield the files that are not hidden. Follow each symbolic link to a directory once."""
    visited_paths = set()
    for parent, subdirectories, names in directory.walk(
        on_error=_raise_listing_error, follow_symlinks=True
    ):
        if (real_path := os.path.realpath(parent)) in visited_paths:
            subdirectories.clear()
            continue
        visited_paths.add(real_path)
        subdirectories[:] = sorted(name for name in subdirectories if not _is_hidden(name))
        yield from (parent / name for name in sorted(names) if not _is_hidden(name))


def _raise_listing_error(error: OSError) -> None:
    raise BrenierError(
        f"Cannot list {error.filename!r}: {error.strerror}. Check its permissions."
    ) from error


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name in ("__MACOSX", "@eaDir")


def _get_natural_sort_key(path: Path) -> tuple[list[list[int | str]], str]:
    """Return a key that sorts 2.png before 10.png."""
    parts = (re.split(r"([0-9]+)", part.casefold()) for part in path.parts)
    key = [[int(text) if i % 2 else text for i, text in enumerate(part)] for part in parts]
    return key, str(path)
