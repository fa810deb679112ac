"""Files in folders and in archives, as plain data that can be sent to a worker."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path, PurePath, PurePosixPath

from skysift.core.errors import SkysiftError, blamed_on
from skysift.sources.archives import members, rar_member, zip_member
from skysift.sources.file import File as Content
from skysift.sources.file import on_disk as content_on_disk
from skysift.sources.listing import is_clutter, walk


@dataclass(frozen=True)
class DataFile:
    """A file on disk, a member of a zip or a rar, or a member of a rar in a zip."""

    path: Path
    size_bytes: int
    modified_ns: int
    in_zip: str | None = None
    in_rar: str | None = None

    @property
    def full_path(self) -> PurePath:
        """Give its path as if the archives were folders."""
        return self.path / (self.in_zip or "").lstrip("/") / (self.in_rar or "").lstrip("/")

    @property
    def packed(self) -> bool:
        """Tell whether it lies in an archive."""
        return bool(self.in_zip or self.in_rar)

    def __str__(self) -> str:
        return str(self.full_path)

    def content(self) -> Content:
        """Open it."""
        content = content_on_disk(self.path)
        if self.in_zip:
            content = zip_member(content, self.in_zip, None if self.in_rar else self.size_bytes)
        return rar_member(content, self.in_rar, self.size_bytes) if self.in_rar else content


def _members(file: DataFile) -> list[DataFile] | None:
    """None for what is no archive that can be looked into."""
    suffix = file.full_path.suffix.lower()
    if not ((suffix == ".zip" and not file.packed) or (suffix == ".rar" and not file.in_rar)):
        return None
    return [
        DataFile(
            file.path, one.size_bytes or 0, file.modified_ns, *((name,) if suffix == ".zip" else (file.in_zip, name))
        )
        for name, one in members(file.content()).items()
    ]


def _expand(file: DataFile, report: Callable[[str], None]) -> Iterator[DataFile]:
    try:
        with blamed_on(file.full_path):
            inside = _members(file)
    except SkysiftError as error:
        report(str(error))
        return
    if inside is None:
        yield file
    for member in inside or ():
        if not any(map(is_clutter, PurePosixPath(member.in_rar or member.in_zip or "").parts)):
            yield from _expand(member, report)


def on_disk(path: Path) -> DataFile:
    """Describe a file that is in no archive."""
    with blamed_on(path):
        status = path.stat()
    return DataFile(path, status.st_size, status.st_mtime_ns)


def list_files(root: Path, report: Callable[[str], None]) -> list[DataFile]:
    """List every file at or under `root`, in a fixed order. What cannot be read is reported, and left out."""
    files: list[DataFile] = []
    for path in walk(root, report):
        try:
            files += _expand(on_disk(path), report)
        except SkysiftError as error:
            report(str(error))
    return files
