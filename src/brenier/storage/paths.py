"""Output files that appear complete or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from brenier.errors import BrenierError


def check_writable_path(path: str | Path) -> None:
    """Raise unless `write_atomically` has the permissions to write a file at `path`."""
    name = repr(str(path))
    if os.path.isdir(path):
        raise BrenierError(f"The output {name} is a directory; give the name of a file.")
    if _is_stream(path):
        return
    directory = os.path.dirname(os.path.realpath(path))
    if not os.path.isdir(directory):
        raise BrenierError(f"The directory of {name} does not exist; create it or choose another.")
    if not os.access(directory, os.W_OK | os.X_OK):
        raise BrenierError(f"The directory of {name} is read-only; choose another.")
    if os.path.exists(path) and not os.access(path, os.W_OK):
        raise BrenierError(f"The output {name} is read-only; choose another name.")


def create_output_directory(path: Path) -> None:
    """Create the directory `path` and its parents. Raise if it is not writable."""
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise BrenierError(
            f"Cannot use {str(path)!r} as a directory: {error.strerror}. Choose another."
        ) from error
    if not os.access(path, os.W_OK | os.X_OK):
        raise BrenierError(f"The directory {str(path)!r} is read-only; choose another.")


@contextmanager
def write_atomically(path: str | Path) -> Iterator[Path]:
    """Yield a temporary path, which replaces `path` if the block succeeds.

    For a symbolic link, its target is replaced. A device or pipe is yielded itself.
    """
    try:
        if _is_stream(path):
            yield Path(path)
            return
        target_path = Path(os.path.realpath(path))
        temporary_path = target_path.parent / f".brenier-{secrets.token_hex(6)}{Path(path).suffix}"
        temporary_path.touch(exist_ok=False)
        try:
            if target_path.is_file():
                shutil.copymode(target_path, temporary_path)
            mode = temporary_path.stat().st_mode
            yield temporary_path
            with temporary_path.open("rb+") as file:
                os.fsync(file.fileno())
            temporary_path.chmod(mode)  # Some writers replace the file with a private one.
            temporary_path.replace(target_path)
        finally:
            temporary_path.unlink(missing_ok=True)
    except BrokenPipeError:
        raise  # The reader has exited, as `head` does, which needs no message.
    except OSError as error:
        raise BrenierError(
            f"Cannot write {str(path)!r}: {error.strerror or error}. "
            "Check the directory and the space left on its disk."
        ) from error


def _is_stream(path: str | Path) -> bool:
    # The standard streams resolve to regular files when the shell redirects them.
    if os.path.abspath(path).startswith(("/dev/stdout", "/dev/stderr", "/dev/fd/")):
        return True
    return os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path))
