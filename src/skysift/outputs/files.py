"""Writing files so that a failure loses nothing."""

import os
import re
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from skysift.core.errors import SkysiftError, blamed_on

_HEAD_BYTES = 4096


def check_writable(path: Path) -> None:
    """Fail now, rather than after a long scan."""
    with blamed_on(path):
        folder = Path(os.path.realpath(path)).parent
        if path.is_dir():
            raise SkysiftError("it is a folder; name a file")
        if (path.exists() or (path.is_symlink() and Path(os.path.realpath(path)).is_symlink())) and not path.is_file():
            raise SkysiftError("it is a device, a pipe or a loop of links; name a file")
        if not folder.is_dir():
            raise SkysiftError(f"there is no folder {folder}; create it first")
        if not os.access(folder, os.W_OK) or (path.exists() and not os.access(path, os.W_OK)):
            raise SkysiftError("it cannot be written; use a folder and file that can")


def check_replaceable(path: Path, start: bytes, what: str) -> None:
    """An output replaces only one of its own kind, whose `start` is a pattern. A name or a link can mislead."""
    check_writable(path)
    with blamed_on(path):
        if path.exists() and path.stat().st_size:
            with path.open("rb") as file:
                if not re.match(start, file.read(_HEAD_BYTES), re.DOTALL):
                    raise SkysiftError(f"it is not {what}, so nothing will overwrite it; choose another name")


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once it is complete, and not before."""
    check_writable(path)
    target = path.resolve()
    draft = target.with_name(f".{secrets.token_hex(6)}.tmp")
    with blamed_on(path):
        try:
            with draft.open("xb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
