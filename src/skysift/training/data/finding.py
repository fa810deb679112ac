"""From a path to the examples under it."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from skysift.core.errors import SkysiftError, blamed_on
from skysift.core.units import count_of
from skysift.models.labels import BACKGROUND, UNKNOWN, tidy_label
from skysift.outputs.sigmf import is_by_scan
from skysift.sources.formats.sigmf import DATA_SUFFIX, META_SUFFIX, read_metadata, whole_number
from skysift.sources.listing import may_be_recording, with_companions
from skysift.training.data.examples import Example, Given, Span, open_example
from skysift.training.data.files import DataFile, list_files, on_disk
from skysift.training.data.public import PUBLIC_SETS, Report

_SPECTRA_NAME = "rf_data.csv"


@dataclass(frozen=True)
class DataSet:
    """The labelled recordings that were found, and the name of their layout."""

    layout: str
    examples: list[Example]
    spectra: DataFile | None = None
    """RF_Data.csv, where that is all there is."""


def _recordings(files: list[DataFile]) -> Iterator[tuple[DataFile, ...]]:
    """Each recording once: the file to open, and any others that the cache must watch."""
    by_path = {file.full_path: file for file in files}
    for path, companions in with_companions(by_path, lambda path: by_path[path].content()).items():
        if may_be_recording(path):
            yield tuple(by_path[one] for one in (path, *companions))


def _in_folders(root: Path, files: list[DataFile], given: Given) -> Iterator[Example]:
    for recording in _recordings(files):
        inside = recording[0].path.relative_to(root)
        if inside.parent.parts:
            yield Example(tidy_label(inside.parent.as_posix()), str(inside), recording, open_example, given)


def _spans(path: Path, *, trusts_scans: bool) -> tuple[Span, ...]:
    metadata, spans = read_metadata(path), []
    offset = whole_number(metadata["global"], "core:offset")
    for annotation in (one for one in metadata["annotations"] if trusts_scans or not is_by_scan(one)):
        label, first = annotation.get("core:label"), whole_number(annotation, "core:sample_start") - offset
        if isinstance(label, str) and label.strip() and tidy_label(label) != UNKNOWN:
            # With no count, an annotation lasts to the end.
            count = whole_number(annotation, "core:sample_count") or 1 << 62
            spans.append(Span(first, first + count, tidy_label(label)))
    if not spans:
        raise SkysiftError("no annotation has a core:label; add some, or put it in a folder named for its label")
    return tuple(spans)


def _annotated(files: list[DataFile], given: Given, report: Report, *, trusts_scans: bool) -> Iterator[Example]:
    for recording in _recordings(files):
        if (path := recording[0].path).suffix.lower() == META_SUFFIX:
            try:
                with blamed_on(path):
                    yield Example(_spans(path, trusts_scans=trusts_scans), path.name, recording, open_example, given)
            except SkysiftError as error:
                report(str(error))


def find_data(root: Path, given: Given, report: Report) -> DataSet:
    """Find the examples under a path, in any layout. What is left out is reported."""
    on_disk(root)
    root = root.absolute()
    if root.suffix == DATA_SUFFIX:
        root = root.with_suffix(META_SUFFIX)
    files = list_files(root, report)
    own = list(_in_folders(root, files, given))
    for layout, find in PUBLIC_SETS.items():
        if examples := list(find(files, given, report)):
            # Most of the sets have no background, so the user's own may lie beside them.
            taken = {file.path for example in examples for file in example.files}
            added = [one for one in own if one.label == BACKGROUND and one.files[0].path not in taken]
            return DataSet(layout, examples + added)
    if spectra := [file for file in files if file.full_path.name.lower() == _SPECTRA_NAME]:
        return DataSet("DroneRF spectra", [], spectra[0])
    if not own:
        # What a scan wrote names links. It would clash with the set's own labels, so it counts only if there are none.
        trusts_scans = not any(_annotated(files, given, lambda _: None, trusts_scans=False))
        return DataSet("annotated SigMF", list(_annotated(files, given, report, trusts_scans=trusts_scans)))
    if loose := sum(recording[0].path.parent == root for recording in _recordings(files)):
        report(f"{root}: {count_of(loose, 'file')} in no label's folder")
    return DataSet("a folder per label", own)
