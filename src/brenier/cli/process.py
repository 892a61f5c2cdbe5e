"""Process-wide settings, which the command line changes and the library never does."""

import atexit
import gc
import logging
import os
import re
import signal
import sys
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

from platformdirs import user_cache_path

from brenier.cli.streams import wrap_standard_streams

INTERRUPTED_EXIT_STATUS = 130
MAX_COMPILATION_CACHE_BYTES = 256 * 2**20


def configure_process() -> None:
    """Set up the standard streams, signals, logging and JAX's compilation cache."""
    # Imports create millions of objects that live until exit. Scanning them for garbage, as they
    # appear and again at exit, slows every short command.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    wrap_standard_streams()
    _configure_logging()
    for backend in ("PYTORCH", "JAX", "CUPY", "TENSORFLOW"):  # POT would import each it finds.
        os.environ.setdefault(f"POT_BACKEND_DISABLE_{backend}", "1")
    if "JAX_COMPILATION_CACHE_DIR" not in os.environ:
        with suppress(OSError):  # Without a writable cache directory, every run compiles.
            _enable_compilation_cache(user_cache_path("brenier") / "compiled")


def exit_immediately(status: int) -> NoReturn:
    """Exit without interpreter shutdown, which crashes while a compilation is still running."""
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError):
            stream.flush()
    os._exit(status)


def _configure_logging() -> None:
    """Print each distinct warning once, although every chunk of a streamed file may log it."""
    logged_messages: set[str] = set()

    def is_new_message(record: logging.LogRecord) -> bool:
        is_new = record.getMessage() not in logged_messages
        logged_messages.add(record.getMessage())
        return is_new

    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("note: %(message)s"))
    handler.addFilter(is_new_message)
    logging.getLogger("brenier").addHandler(handler)
    logging.getLogger("brenier").propagate = False


def _enable_compilation_cache(directory: Path) -> None:
    """Cache compiled code in `directory`. JAX evicts the least recently used entries."""
    directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    os.environ["JAX_COMPILATION_CACHE_DIR"] = str(directory)
    os.environ.setdefault("JAX_COMPILATION_CACHE_MAX_SIZE", str(MAX_COMPILATION_CACHE_BYTES))
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
    show_warning = warnings.showwarning

    def delete_corrupt_entries(message: Any, *args: Any, **kwargs: Any) -> None:
        """JAX warns of a truncated entry on every run, and never replaces it."""
        match = re.match(r"Error \w+ persistent compilation cache entry for '(\w+)'", str(message))
        if match is None:
            return show_warning(message, *args, **kwargs)
        for entry_path in directory.glob(f"{match[1]}-*"):
            with suppress(OSError):
                entry_path.unlink()

    warnings.showwarning = delete_corrupt_entries
