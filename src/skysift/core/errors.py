"""The one error that skysift raises on purpose."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager

_KEYWORDS = {
    "--rate": "sample_rate_hz",
    "--center": "center_hz",
    "--output-rate": "output_rate_hz",
    "--duration": "duration_s",
    "--window": "window_s",
    "--gain": "gain_db",
    "--state": "state_folder",
}
"""The flags that Python calls by another name."""


class SkysiftError(Exception):
    """Input that cannot be used. The message is one line that names the cause and the cure."""

    def __init__(self, *arguments: object) -> None:
        super().__init__(*arguments)
        for flag in dict.fromkeys(re.findall(r"--[a-z-]+", str(self))):
            if flag in _KEYWORDS:
                self.add_note(f"In Python, {flag} is {_KEYWORDS[flag]}=.")  # only a traceback shows a note


@contextmanager
def blamed_on(path: str | os.PathLike[str] | None) -> Iterator[None]:
    """Put a file's name in front of what goes wrong with it, the operating system's errors included."""
    try:
        yield
    except (SkysiftError, OSError) as error:
        if path is None:
            raise
        raise SkysiftError(f"{path}: {getattr(error, 'strerror', None) or error}") from error
