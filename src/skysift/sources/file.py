"""Bytes that can be read from any place, whether they lie on disk, in an archive, or are made as they are read."""

import io
import os
import stat
import unicodedata
from bisect import bisect_right
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial
from itertools import accumulate
from pathlib import Path, PurePath
from typing import Any, TypeAlias

from skysift.core.errors import SkysiftError

BLOCK_BYTES = 1 << 20
_HEAD_BYTES = 4096
_ENDLESS = 1 << 62

ReadAt: TypeAlias = Callable[[int, memoryview], int]
"""Fills the buffer from that offset and returns how many bytes; fewer than fit means the end."""
Blocks: TypeAlias = Generator[bytes | memoryview, None, None]


def folded(name: str) -> str:
    """Without what does not matter in a name: case, accents, and whether words are parted by spaces or underscores."""
    if not name.isascii():
        name = "".join(char for char in unicodedata.normalize("NFKD", name) if not unicodedata.combining(char))
    return "_".join(name.casefold().split())


@dataclass(frozen=True)
class File:
    """Bytes with a name: on disk, in an archive, or compressed."""

    name: PurePath
    """As if archives were folders, and nothing were compressed."""
    size_bytes: int | None
    open: Callable[[], AbstractContextManager[ReadAt]]
    beside: Callable[[str], "File | None"] = lambda _: None
    """The file of that name in the same folder."""
    place: tuple[Path, int] | None = None
    """The file and offset, if the bytes lie on disk just as they are read. Only then is it cheap to jump about."""
    is_pipe: bool = False

    @property
    def suffix(self) -> str:
        return folded(self.name.suffix)

    @cached_property
    def head(self) -> bytes:
        """A pipe is not looked into, since that would use its bytes up."""
        if self.is_pipe:
            return b""
        with self.stream() as stream:
            return stream.read(_HEAD_BYTES)

    def measured_bytes(self) -> int:
        """What is compressed must be unpacked to tell."""
        return sum(map(len, self.blocks())) if self.size_bytes is None else self.size_bytes

    def whole(self, most_bytes: int) -> bytes:
        with self.stream() as stream:
            is_small = (self.size_bytes or 0) <= most_bytes
            content = stream.read(min(self.size_bytes or _ENDLESS, most_bytes + 1)) if is_small else b""
        if not is_small or len(content) > most_bytes:
            raise SkysiftError(f"{self.name.name} is over the limit of {most_bytes >> 20} MB of metadata")
        return content

    def blocks(self, block_bytes: int = BLOCK_BYTES) -> Generator[bytes, None, None]:
        with self.stream() as stream:
            yield from iter(partial(stream.read, block_bytes), b"")

    @contextmanager
    def stream(self) -> Iterator[io.BufferedReader]:
        with self.open() as read_at:
            yield io.BufferedReader(_Stream(read_at, self.size_bytes or 0))

    def part(self, start: int, length: int | None = None) -> "File":
        return self.joined([], and_from=start) if length is None else self.joined([(start, length)])

    def joined(self, runs: Sequence[tuple[int, int]], *, and_from: int | None = None) -> "File":
        """Runs of its bytes, each a start and a length, as one file; and then all from an offset on."""
        runs = runs if and_from is None else [*runs, (and_from, _ENDLESS)]
        limit = _ENDLESS if self.size_bytes is None else self.size_bytes
        lengths = [max(0, min(length, limit - start)) for start, length in runs]
        firsts = list(accumulate(lengths, initial=0))

        @contextmanager
        def open_runs() -> Iterator[ReadAt]:
            def read_at(at: int, out: memoryview) -> int:
                done = 0
                while done < len(out) and (index := bisect_right(firsts, at + done) - 1) < len(runs):
                    into_run = at + done - firsts[index]
                    wanted = out[done : done + lengths[index] - into_run]
                    done += (count := read_whole(runs[index][0] + into_run, wanted))
                    if count < len(wanted):
                        break
                return done

            with self.open() as read_whole:
                yield read_at

        size_bytes = None if and_from is not None and self.size_bytes is None else firsts[-1]
        place = (self.place[0], self.place[1] + runs[0][0]) if self.place and len(runs) == 1 else None
        return replace(self, size_bytes=size_bytes, open=open_runs, place=place)


class _Stream(io.RawIOBase):
    def __init__(self, read_at: ReadAt, size_bytes: int) -> None:
        self._read_at, self._size_bytes, self._at = read_at, size_bytes, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        if not 0 <= (at := offset + (0, self._at, self._size_bytes)[whence]) < _ENDLESS:
            raise OSError("it points outside itself; copy it again")
        self._at = at
        return at

    def readinto(self, buffer: Any) -> int:
        self._at += (count := self._read_at(self._at, memoryview(buffer).cast("B")))
        return count


def from_blocks(name: PurePath, blocks: Callable[[], Blocks], size_bytes: int | None = None) -> File:
    """Whatever `blocks` yields each time that it is called. Going back begins it again."""

    @contextmanager
    def open_blocks() -> Iterator[ReadAt]:
        waiting, block, block_at = blocks(), memoryview(b""), 0

        def read_at(at: int, out: memoryview) -> int:
            nonlocal waiting, block, block_at
            if at < block_at:
                waiting.close()
                waiting, block, block_at = blocks(), memoryview(b""), 0
            done = 0
            while done < len(out):
                if piece := block[at + done - block_at :][: len(out) - done]:
                    out[done : done + len(piece)] = piece
                    done += len(piece)
                elif (following := next(waiting, None)) is None:
                    break
                elif len(following):
                    block, block_at = memoryview(following).cast("B"), block_at + len(block)
            return done

        try:
            yield read_at
        finally:
            waiting.close()

    return File(name, size_bytes, open_blocks)


def on_disk(path: Path) -> File:
    """Give the `File` at a path, which may be a pipe."""
    status = path.stat()
    is_pipe = not stat.S_ISREG(status.st_mode)

    # Read and not mapped: mapped pages count as resident, and a file that shrinks would crash the process.
    @contextmanager
    def open_file() -> Iterator[ReadAt]:
        def read_at(at: int, out: memoryview) -> int:
            if is_pipe:
                return file.readinto(out)
            file.seek(at := min(at, status.st_size))
            return file.readinto(out[: status.st_size - at])  # it may still be growing

        with path.open("rb") as file:
            yield read_at

    beside = partial(in_folder, path.parent)
    if is_pipe:
        return File(path, None, open_file, beside, is_pipe=True)
    return File(path, status.st_size, open_file, beside, (path, 0))


@lru_cache(maxsize=8)
def _names_in(folder: Path, changed_ns: int) -> dict[str, str]:
    return {folded(name): name for name in sorted(os.listdir(folder))}  # noqa: PTH208 - paths are slow to make


def in_folder(folder: Path, name: str) -> File | None:
    """Find a file in a folder, whatever the case of its name."""
    try:
        if not (path := folder / name).is_file():
            path = folder / _names_in(folder.absolute(), folder.stat().st_mtime_ns)[folded(name)]
        return on_disk(path) if path.is_file() else None
    except (KeyError, OSError):
        return None
