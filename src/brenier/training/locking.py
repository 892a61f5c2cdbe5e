"""An exclusive lock on a checkpoint path."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from brenier.errors import BrenierError, log_warning


@contextmanager
def lock_checkpoint(path: Path) -> Iterator[None]:
    """Hold `flock` on a hidden file beside `path`, and delete that file on exit.

    Each write replaces the checkpoint's inode, so the checkpoint itself cannot be locked. The
    kernel releases the lock of a killed process, and the next fit on `path` deletes its file.

    Raises:
        BrenierError: if another fit holds the lock.
    """
    target = Path(os.path.realpath(path))
    lock_path = target.with_name(f".{target.name}.lock")
    with ExitStack() as stack:
        try:
            import fcntl

            file = stack.enter_context(lock_path.open("ab"))
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            # A fit that ended between `open` and `flock` has deleted the file that is now locked.
            is_current = os.fstat(file.fileno()).st_nlink > 0
        except BlockingIOError:
            raise BrenierError(
                f"The checkpoint {str(path)!r} is in use by another fit. Wait for that fit to "
                "end, or choose another path."
            ) from None
        except (ImportError, OSError) as error:  # Windows, and some network file systems.
            log_warning(f"The checkpoint {str(path)!r} cannot be locked ({error}); continuing.")
            is_current = True
        if not is_current:
            stack.enter_context(lock_checkpoint(path))
        try:
            yield
        finally:
            if is_current:
                with suppress(OSError):
                    lock_path.unlink()
