"""Which files are recordings, and which only go with one."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path, PurePath
from typing import TypeVar

from skysift.core.errors import SkysiftError
from skysift.sources.archives import archive_kind, members, plain_name
from skysift.sources.file import File, folded, on_disk
from skysift.sources.formats.sidecars import sidecar_names
from skysift.sources.formats.sigmf import DATA_SUFFIX, META_SUFFIX, dataset_name

_NOT_RECORDINGS = {
    *(".txt", ".md", ".rst", ".json", ".jsonl", ".xml", ".toml", ".yaml", ".yml", ".ini", ".log", ".html", ".pdf"),
    *(".png", ".jpg", ".jpeg", ".svg", ".py", ".m", ".sh", ".grc", ".ipynb", ".safetensors", ".model"),
    *(".sigmf-collection", ".md5", ".sha256"),
}
_NOT_RECORDING_NAMES = ("readme", "license", "licence")

Name = TypeVar("Name", bound=PurePath)


def is_clutter(name: str) -> bool:
    """Whether a name is hidden, or one that an operating system leaves in folders."""
    return name.startswith(".") or name in ("__MACOSX", "Thumbs.db", "desktop.ini")


def walk(root: Path, report: Callable[[str], None]) -> Iterator[Path]:
    """Every file at or under `root`, in a fixed order."""
    if not root.is_dir():
        yield root
        return
    tree = os.walk(root, onerror=lambda error: report(f"{error.filename}: {error.strerror}"), followlinks=True)
    for parent, folders, names in tree:
        above = {path.resolve() for path in (Path(parent), *Path(parent).parents)}  # a link to one would never end
        folders[:] = sorted(one for one in folders if not is_clutter(one) and Path(parent, one).resolve() not in above)
        yield from (Path(parent, name) for name in sorted(names) if not is_clutter(name))


def may_be_recording(path: PurePath) -> bool:
    """Whether a file's name leaves it open that it holds samples."""
    return folded(plain_name(path).suffix) not in _NOT_RECORDINGS and folded(path.name) not in _NOT_RECORDING_NAMES


def with_companions(paths: Iterable[Name], file_of: Callable[[Name], File]) -> dict[Name, list[Name]]:
    """The files that go with no other, each with those that go with it: its sidecars, or its samples."""
    found: dict[Name, list[Name]] = {path: [] for path in paths}
    by_name: dict[tuple[PurePath, str], list[Name]] = {}
    for path in found:
        by_name.setdefault((path.parent, folded(plain_name(path).name)), []).append(path)
    for path in filter(may_be_recording, found):
        plain = plain_name(path)
        names = [*sidecar_names(plain), f"{plain.stem}.json"]
        if folded(plain.suffix) == META_SUFFIX:
            names.append(plain.stem + DATA_SUFFIX)
            with suppress(SkysiftError, OSError):  # opening it will say what is wrong
                names += filter(None, [dataset_name(file_of(path))])
        for name in dict.fromkeys(map(folded, names)):
            found[path] += (one for one in by_name.get((path.parent, name), ()) if one != path)
    taken = {one for companions in found.values() for one in companions}
    return {path: companions for path, companions in found.items() if path not in taken}


def recordings_among(inside: Mapping[str, File]) -> list[File]:
    """List an archive's recordings, without their sidecars."""
    files = {one.name: one for one in inside.values() if not is_clutter(one.name.name)}
    return [files[name] for name in with_companions(files, files.__getitem__) if may_be_recording(name)]


def _each_in_archive(path: Path) -> list[Path]:
    """A SigMF archive may hold several recordings."""
    with suppress(SkysiftError, OSError):  # opening it will say what is wrong
        if folded(path.suffix) == ".sigmf" and archive_kind(archive := on_disk(path)):
            inside = [Path(one.name) for one in recordings_among(members(archive))]
            return inside if len(inside) > 1 else [path]
    return [path]


def find_recordings(*paths: str | os.PathLike[str]) -> list[Path]:
    """List the recordings and packet captures at or under the paths, each once, without sidecars.

    >>> import skysift
    >>> _ = skysift.write_scene(skysift.Scene([], 20e6, 0.001), "quiet")
    >>> [path.name for path in skysift.find_recordings(".")]
    ['quiet.sigmf-meta']
    """
    files: list[Path] = []

    def refuse(message: str) -> None:
        raise SkysiftError(message)

    named = dict.fromkeys(map(Path, paths))
    for path in named:
        files += (inside := [one for one in walk(path, refuse) if one == path or one.is_file()])
        if path.is_dir() and not any(map(may_be_recording, inside)):
            refuse(f"{path}: the folder holds no recordings; name one that does")
    kept = (path for path in with_companions(files, on_disk) if path in named or may_be_recording(path))
    return [one for path in kept for one in _each_in_archive(path)]
