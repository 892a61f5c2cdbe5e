"""Standard output and standard error, as every command writes text to them."""

import io
import sys
from typing import TextIO

from brenier.errors import BrenierError

_CONTROL_CHARACTER_ESCAPES = {
    code: f"\\x{code:02x}" for code in (*range(0x20), *range(0x7F, 0xA0)) if chr(code) not in "\t\n"
}


class _EscapingStream(io.TextIOWrapper):
    """A UTF-8 stream that writes control characters as escapes, such as `\\x1b`.

    Column names, categories and paths therefore cannot send commands to a terminal. Table data,
    which must read back unchanged, is written to `buffer` instead.
    """

    def __init__(self, stream: TextIO) -> None:
        super().__init__(stream.buffer, "utf-8", "backslashreplace", line_buffering=True)
        # Rich draws the progress bar, with its own control characters, on this attribute.
        self.rich_proxied_file = stream

    def write(self, text: str) -> int:
        super().write(text.translate(_CONTROL_CHARACTER_ESCAPES))
        return len(text)


class _OutputStream(_EscapingStream):
    """Standard output, where a failed write is a `BrenierError`."""

    def write(self, text: str) -> int:
        try:
            length = super().write(text)
            self.flush()
        except BrokenPipeError:
            raise  # The reader has exited, as `head` does. Typer then exits without a message.
        except OSError as error:
            raise BrenierError(
                f"Cannot write to standard output: {error.strerror}. "
                "Check the space left on its disk."
            ) from error
        return length


def wrap_standard_streams() -> None:
    """Replace `sys.stdout` and `sys.stderr`, unless the parent process has closed them."""
    sys.stdout = sys.stdout and _OutputStream(sys.stdout)
    sys.stderr = sys.stderr and _EscapingStream(sys.stderr)
