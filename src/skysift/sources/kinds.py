"""Tells what kind of file it is, by its first bytes before its name, and has that kind's reader describe it."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from skysift.core.errors import SkysiftError
from skysift.sources.archives import archive_kind, compression_of, decompressed, members
from skysift.sources.data_sets import learn_from_data_set, mark_breaks
from skysift.sources.file import File, in_folder, on_disk
from skysift.sources.formats import headers, matlab5, matlab73, npy, sigmf, wav
from skysift.sources.formats.sidecars import learn_from_sidecars
from skysift.sources.listing import recordings_among
from skysift.sources.metadata import FileMetadata
from skysift.sources.names import learn_from_name
from skysift.sources.signatures import is_text, refuse_if_foreign

_MOST_ARCHIVES = 2  # DroneRF's download is rars in a zip
_CLAIMS = {".wav": "WAV", ".npy": "NumPy", ".mat": "MAT v5 or v7.3", ".sigmf": "SigMF archive", ".coco": "URH archive"}


def locate(path: Path, file_metadata: FileMetadata) -> File:
    """A file, a SigMF pair by its stem, or a file inside an archive, named as if that were a folder."""
    if path.is_dir():
        raise SkysiftError("it is a folder; name a recording in it (in Python, find_recordings lists them)")
    if not path.exists():
        if meta := in_folder(path.parent, path.name + sigmf.META_SUFFIX):
            return meta
        if outer := next((parent for parent in path.parents if parent.is_file()), None):
            archive = replace(decompressed(on_disk(outer), file_metadata.lose), name=outer)
            for member in members(archive, file_metadata.lose).values() if archive_kind(archive) else ():
                if member.name == path:
                    return member
    return on_disk(path)


def _unpacked(file: File, file_metadata: FileMetadata) -> File:
    for _ in range(_MOST_ARCHIVES + 1):
        file_metadata.layers += filter(None, [compression_of(file)])
        packed_name, file = file.name, decompressed(file, file_metadata.lose)
        learn_from_name(file.name, file_metadata)
        if not (kind := archive_kind(file)) or file.suffix == ".npz":
            return file
        file_metadata.layers.append(kind)
        if file.suffix == ".coco":  # its one member has a temporary file's name
            file_metadata.learn("its suffix .coco", format="cf32")
        inside = recordings_among(members(replace(file, name=packed_name), file_metadata.lose))
        if not inside:
            raise SkysiftError("the archive holds no recording, or is cut off before one; copy it again")
        if len(inside) > 1:
            raise SkysiftError(f"the archive holds {len(inside):,} recordings; name one like {inside[0].name}")
        file = inside[0]
    raise SkysiftError(f"it has archives over {_MOST_ARCHIVES} deep; unpack it")


def _reader(file: File) -> Callable[[File, FileMetadata], None] | None:
    head = file.head
    if wav.MAGIC.match(head):
        return wav.read_wav
    if head.startswith(npy.MAGIC):
        return npy.read_npy
    if file.suffix == ".npz":
        return npy.read_npz
    if head.startswith(matlab5.MAGIC):
        return matlab5.read_matlab5
    if head.startswith((matlab73.MAGIC, b"MATLAB 7.3")) or head[512:].startswith(matlab73.MAGIC):
        return matlab73.read_matlab73
    if file.suffix == ".sdriq" or headers.is_sdriq(file):
        return headers.read_sdriq
    if head.startswith(headers.LTE_SCANNER_MAGIC):
        return headers.read_lte_scanner
    if file.suffix in (".csv", ".tsv") or (file.suffix == ".txt" and is_text(head)):
        from skysift.sources.formats.text import read_text  # loads Numba

        return read_text
    return None


def _read_bare(file: File, file_metadata: FileMetadata) -> None:
    refuse_if_foreign(file.head)
    if file.suffix in _CLAIMS and not file_metadata.given.format and file.size_bytes != 0:
        raise SkysiftError(
            f"it is not a {_CLAIMS[file.suffix]} file; download it again, or for bare samples give --format"
        )
    if file.suffix == sigmf.DATA_SUFFIX and not file_metadata.given.format:
        missing = file.name.stem + sigmf.META_SUFFIX
        raise SkysiftError(f"its metadata is missing; put {missing!r} beside it, or give --format and --rate")
    file_metadata.layers.append("bare samples")
    file_metadata.hold(file)


def describe(file: File, file_metadata: FileMetadata) -> None:
    """The witnesses are heard from the weakest to the strongest: the name, a sidecar, the file's own metadata."""
    file = _unpacked(file, file_metadata)
    if file.suffix == sigmf.META_SUFFIX:
        if (data := sigmf.samples_of(file)) and data.place:
            file_metadata.path = data.place[0]
        sigmf.read_sigmf(file, data, file_metadata)
        return
    learn_from_data_set(Path(file.name).absolute(), file_metadata)
    if file.suffix != ".txt":
        learn_from_sidecars(file, file_metadata)
    if read := _reader(file):
        read(file, file_metadata)
    elif meta := sigmf.metadata_of(file):
        sigmf.read_sigmf(meta, file, file_metadata)
    else:
        _read_bare(file, file_metadata)
    mark_breaks(file.name, file_metadata)
