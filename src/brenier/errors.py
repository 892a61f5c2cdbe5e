"""The library's error type, its warning channel, and the argument checks that modules share."""

import logging
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from numbers import Integral, Real


class BrenierError(Exception):
    """The base class of every error that input can cause. The message names cause and remedy."""


def log_warning(message: str) -> None:
    """Report an automatic choice or a skipped input through the `brenier` logger."""
    logging.getLogger("brenier").warning("%s", message)


def format_name_list(names: Sequence[object], max_count: int = 12) -> str:
    """Return the first `max_count` of `names`, quoted, and the number of the others."""
    suffix = f" and {len(names) - max_count} more" if len(names) > max_count else ""
    return ", ".join(repr(name) for name in names[:max_count]) + suffix


def require_choice(name: str, value: object, choices: Collection[str]) -> None:
    """Raise unless the argument `name` is one of `choices`."""
    if not isinstance(value, str) or value not in choices:
        raise BrenierError(f"{name} is {value!r}; choose one of {', '.join(choices)}.")


def require_count(name: str, value: object, minimum: int = 1, maximum: int | None = None) -> None:
    """Raise unless the argument `name` is an integer from `minimum` to `maximum`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < minimum:
        raise BrenierError(f"{name} is {value!r}; give a whole number of at least {minimum}.")
    if maximum is not None and int(value) > maximum:
        raise BrenierError(f"{name} is {value!r}, past the limit; give at most {maximum:,}.")


def require_positive(name: str, value: object, allow_zero: bool = False) -> None:
    """Raise unless the argument `name` is a finite number above 0, or 0 with `allow_zero`."""
    number = float(value) if isinstance(value, Real) and not isinstance(value, bool) else -1
    if 0 < number < float("inf") or (allow_zero and number == 0):
        return
    bound = "of at least 0" if allow_zero else "above 0"
    raise BrenierError(f"{name} is {value!r}; give a finite number {bound}.")


@contextmanager
def deduplicate_warnings() -> Iterator[None]:
    """Within the block, log each distinct warning once."""
    messages: set[str] = set()

    def is_new(record: logging.LogRecord) -> bool:
        is_repeated = record.getMessage() in messages
        messages.add(record.getMessage())
        return not is_repeated

    logging.getLogger("brenier").addFilter(is_new)
    try:
        yield
    finally:
        logging.getLogger("brenier").removeFilter(is_new)
