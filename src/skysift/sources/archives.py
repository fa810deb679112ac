"""Compressed files and archives, which are read in place: unpacked, the public sets take ten times the disk."""

import bz2
import io
import lzma
import re
import sys
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import PurePath
from typing import Any

from skysift.core.errors import SkysiftError
from skysift.sources.file import BLOCK_BYTES, Blocks, File, folded, from_blocks

COMPRESSED_SUFFIXES = (".gz", ".gzip", ".zst", ".zstd", ".bz2", ".xz", ".tgz")
MOST_MEMBERS = 100_000
# Noise alone keeps a receiver's samples from shrinking more than some twenty times.
_MOST_GROWTH = 200
_FREE_BYTES = 256 << 20
_COMPRESSION = re.compile(
    rb"(?P<gzip>\x1f\x8b\x08[\x00-\x1f])|(?P<zstd>\x28\xb5\x2f\xfd|\x50\x2a\x4d\x18\x04\0\0\0)"
    rb"|(?P<bzip2>BZh[1-9]1AY&SY)|(?P<xz>\xfd7zXZ\0)"
)
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, RuntimeError, ValueError, OSError)


def check_growth(packed_bytes: int, unpacked_bytes: int) -> None:
    """Refuse a file that unpacks to far more than samples can."""
    if unpacked_bytes > _FREE_BYTES + _MOST_GROWTH * packed_bytes:
        raise SkysiftError(
            f"it unpacks to over {_MOST_GROWTH} times its size, as no receiver's samples do; "
            "if you trust it, save it without compression"
        )


def compression_of(file: File) -> str | None:
    """Name a file's compression from its first bytes, if it has any."""
    return match.lastgroup if (match := _COMPRESSION.match(file.head)) else None


def plain_name(name: PurePath) -> PurePath:
    """Take a compression's suffix off a name."""
    return name.with_suffix("") if folded(name.suffix) in COMPRESSED_SUFFIXES else name


def _zstd() -> Any:
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd
    return zstd


def inflated(file: File, kind: str = "zlib") -> Blocks:
    """A zlib or gzip stream, up to the very last byte before any cut, at which it raises `EOFError`."""
    from isal import isal_zlib  # nearly twice as fast as zlib, which takes longer than the scan

    window = isal_zlib.MAX_WBITS + 16 * (kind == "gzip")
    inflater, read, made = isal_zlib.decompressobj(window), 0, 0
    try:
        for block in file.blocks(1 << 17):
            read += len(block)
            while True:
                if inflater.eof:  # another part may follow, or padding
                    if not (block := block.lstrip(b"\0")):
                        break
                    inflater = isal_zlib.decompressobj(window)
                check_growth(read, made := made + len(piece := inflater.decompress(block, BLOCK_BYTES)))
                yield piece
                block = inflater.unused_data if inflater.eof else inflater.unconsumed_tail
                if not (block or piece):
                    break
    except isal_zlib.error as error:  # type: ignore[misc]  # its stubs declare an instance
        raise _damaged(kind, error) from None
    if not inflater.eof:
        raise EOFError


def _by_stream(file: File, compression: str) -> Blocks:
    codec, done = {"bzip2": bz2, "xz": lzma}.get(compression) or _zstd(), 0
    codec_error: type[Exception] = getattr(codec, "ZstdError", lzma.LZMAError)
    with file.stream() as packed, codec.open(packed) as stream:
        try:
            while block := stream.read1(BLOCK_BYTES):
                check_growth(packed.tell(), done := done + len(block))
                yield block
        except (codec_error, OSError) as error:
            raise _damaged(compression, error) from None


def _damaged(compression: str, error: BaseException) -> SkysiftError:
    return SkysiftError(f"its {compression} stream is damaged ({error}); copy it again")


def decompressed(file: File, on_loss: Callable[[str], None] = lambda _: None) -> File:
    """The same file if it is not compressed, whatever its name says."""
    if not (compression := compression_of(file)):
        return file if file.suffix not in COMPRESSED_SUFFIXES else replace(file, name=plain_name(file.name))

    def blocks() -> Blocks:
        try:
            yield from (inflated if compression == "gzip" else _by_stream)(file, compression)
        except EOFError:
            on_loss(f"the end of the {compression} stream, which is cut off")

    return replace(from_blocks(plain_name(file.name), blocks), beside=file.beside)


def archive_kind(file: File) -> str | None:
    """Name the kind of archive that a file is, if it is one."""
    if file.head[257:262] == b"ustar":
        return "tar"
    if file.head.startswith(b"PK\x03\x04") or file.suffix == ".zip":
        return "zip"
    return "rar" if file.head.startswith(b"Rar!\x1a\x07") or file.suffix == ".rar" else None


def members(archive: File, on_loss: Callable[[str], None] = lambda _: None) -> dict[str, File]:
    """By their names in the archive."""
    kind = archive_kind(archive)
    listing = _in_tar(archive, on_loss) if kind == "tar" else _in_zip(archive) if kind == "zip" else _in_rar(archive)
    found = dict(islice(listing, MOST_MEMBERS + 1))
    if len(found) > MOST_MEMBERS:
        raise SkysiftError(f"it holds over {MOST_MEMBERS:,} files; unpack it")
    return dict(zip(found, as_neighbours(found.values()), strict=True))


def as_neighbours(files: Iterable[File]) -> list[File]:
    """The files, each able to find the others in its folder."""

    def beside(folder: PurePath, name: str) -> File | None:
        return by_name.get((folder, folded(name)))

    neighbours = [replace(file, beside=partial(beside, file.name.parent)) for file in files]
    by_name = {(file.name.parent, folded(file.name.name)): file for file in neighbours}
    return neighbours


def _in_tar(archive: File, on_loss: Callable[[str], None]) -> Iterator[tuple[str, File]]:
    with archive.stream() as stream:
        try:
            for entry in tarfile.open(fileobj=stream, mode="r:"):  # noqa: SIM115 - the stream is what must close
                if entry.isreg() and not entry.issparse():
                    content = archive.part(entry.offset_data, entry.size)
                    yield entry.name, replace(content, name=archive.name / entry.name.lstrip("/"), place=None)
        except (tarfile.TarError, ValueError, MemoryError, OverflowError, RecursionError):
            on_loss("the end of the archive, which is cut off")


@contextmanager
def _zip(archive: File) -> Iterator[zipfile.ZipFile]:
    if not archive.place:
        raise SkysiftError("a zip cannot be read inside another packed file; unpack it")
    try:
        with zipfile.ZipFile(archive.place[0]) as content:
            yield content
    except _ZIP_ERRORS as error:
        raise SkysiftError(f"the archive cannot be read ({error}); download it again") from None


def _in_zip(archive: File) -> Iterator[tuple[str, File]]:
    with _zip(archive) as content:
        entries = [entry for entry in content.infolist() if not entry.filename.endswith("/")]
    return ((entry.filename, zip_member(archive, entry.filename, entry.file_size)) for entry in entries)


def zip_member(archive: File, name: str, size_bytes: int | None) -> File:
    """Give one file of a ZIP archive, to be unpacked as it is read."""

    def blocks() -> Blocks:
        with _zip(archive) as content, content.open(name) as stream:
            check_growth(archive.size_bytes or 0, content.getinfo(name).file_size)
            yield from iter(partial(stream.read, BLOCK_BYTES), b"")

    return from_blocks(archive.name / name.lstrip("/"), blocks, size_bytes)


class _Forwards(io.RawIOBase):
    """Seeking in a zip's member would unpack it again and again. And libarchive, being C, needs -1 for an error."""

    def __init__(self, stream: Any) -> None:
        self._stream = stream

    def readinto(self, buffer: Any) -> int:
        try:
            return int(self._stream.readinto(buffer))
        except (SkysiftError, OSError):
            return -1


@contextmanager
def _rar(archive: File) -> Iterator[Any]:
    try:
        import libarchive
    except (ImportError, OSError, AttributeError, TypeError):  # each is how it fails somewhere without the C library
        raise SkysiftError("reading a rar needs skysift[train] and libarchive; install them, or unpack it") from None
    try:
        with (
            archive.place[0].open("rb") if archive.place else archive.stream() as stream,
            libarchive.stream_reader(stream if archive.place else _Forwards(stream), block_size=BLOCK_BYTES) as entries,
        ):
            yield entries
    except libarchive.ArchiveError as error:
        raise SkysiftError(f"the archive cannot be read ({error.msg}); unpack it, or download it again") from None


def _in_rar(archive: File) -> Iterator[tuple[str, File]]:
    with _rar(archive) as entries:
        for entry in entries:
            if entry.isreg and isinstance(entry.pathname, str):
                yield entry.pathname, rar_member(archive, entry.pathname, entry.size)


def rar_member(archive: File, name: str, size_bytes: int) -> File:
    """Give one file of a RAR archive, to be unpacked as it is read."""

    def blocks() -> Blocks:
        with _rar(archive) as entries:
            for entry in entries:
                if entry.pathname == name:
                    check_growth(archive.size_bytes or size_bytes, size_bytes)
                    yield from entry.get_blocks(BLOCK_BYTES)
                    return

    return from_blocks(archive.name / name.lstrip("/"), blocks, size_bytes)
