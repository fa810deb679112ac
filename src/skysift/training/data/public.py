"""The public data sets, told by their file names. Each function takes all the files, and picks out its own."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from skysift.core.errors import SkysiftError, blamed_on
from skysift.models.labels import BACKGROUND, tidy_label
from skysift.sources.arrays import open_arrays
from skysift.sources.data_sets import DRONEDETECT_PATH, DRONERFA_NAME, RFUAV_NAME, with_folder
from skysift.sources.formats import dronerf
from skysift.sources.formats.sidecars import sidecar_names
from skysift.sources.opening import open_file
from skysift.sources.recording import Recording
from skysift.training.data.examples import Example, Given, open_example, sample_blocks
from skysift.training.data.files import DataFile

Report = Callable[[str], None]

_MODES = ("on", "hovering", "flying", "flying-video")
DRONERF_LABELS = {
    "00000": BACKGROUND,
    **{f"100{index:02b}": f"bebop/{mode}" for index, mode in enumerate(_MODES)},
    **{f"101{index:02b}": f"ar/{mode}" for index, mode in enumerate(_MODES)},
    "11000": "phantom/on",
}
"""By code, in the order of the data set's own class numbers."""
_LARGEST_CSV_BYTES = 200 << 20  # twice a real one; it is held in memory, to be parsed only once

_DRONEDETECT_AIRCRAFT = {
    "AIR": "air-2s",
    "DIS": "disco",
    "INS": "inspire-2",
    "MIN": "mavic-mini",
    "MP1": "mavic-pro",
    "MP2": "mavic-2-pro",
    "PHA": "phantom-4",
}
_DRONEDETECT_MODES = {"ON": "on", "HO": "hovering", "FY": "flying"}

_DRONERFA_LABELS = (
    *(BACKGROUND, "phantom-3", "phantom-4-pro", "matrice-200", "matrice-100", "air-2s", "mini-3-pro", "inspire-2"),
    *("mavic-pro", "mini-2", "mavic-3", "matrice-300", "phantom-4-pro-rtk", "matrice-30t", "avata", "dji-diy"),
    *("matrice-600-pro", "vbar", "frsky-x20", "futaba-t16iz", "taranis-plus", "radiolink-at9s", "futaba-t14sg"),
    "skydroid",
)


def _open_csv_pair(example: Example) -> list[Recording]:
    bands = []
    for file in example.files:
        # The caller names the first file.
        with blamed_on(None if file is example.files[0] else f"its partner {file.full_path.name}"):
            if file.size_bytes > _LARGEST_CSV_BYTES:
                raise SkysiftError(f"it is over the limit of {_LARGEST_CSV_BYTES >> 20} MB; split it")
            # The papers read the values as real ones, so it does not matter here if they are.
            streamed = open_file(file.content(), Given(example.given.sample_rate_hz, as_is=True))
            bands.append(open_arrays(np.concatenate(list(sample_blocks(streamed))), streamed.sample_rate_hz, None))
    return bands


def find_dronerf(files: list[DataFile], given: Given, report: Report) -> Iterator[Example]:
    """Find DroneRF's pairs of CSV files."""
    pairs: dict[tuple[str, int], dict[str, DataFile]] = defaultdict(dict)
    for file in sorted(files, key=lambda file: file.packed):
        if (match := dronerf.FILE_NAME.fullmatch(file.full_path.name)) and match["code"] in DRONERF_LABELS:
            pairs[match["code"], int(match["number"])].setdefault(match["band"].upper(), file)
    one_band_only = len({band for pair in pairs.values() for band in pair}) == 1
    for (code, number), pair in sorted(pairs.items()):
        found = tuple(pair[band] for band in "LH" if band in pair)
        if len(found) == 2 or one_band_only:
            yield Example(DRONERF_LABELS[code], f"{code}_{number}", found, _open_csv_pair, given)
        else:
            report(f"{found[0]}: its partner {code}{'H' if 'L' in pair else 'L'}_{number}.csv is missing")


def find_dronedetect(files: list[DataFile], given: Given, report: Report) -> Iterator[Example]:
    """Find DroneDetect's files."""
    for file in files:
        if match := DRONEDETECT_PATH.fullmatch(with_folder(file.full_path)):
            label = f"{_DRONEDETECT_AIRCRAFT[match['aircraft'].upper()]}/{_DRONEDETECT_MODES[match['mode'].upper()]}"
            yield Example(label, f"{label}/{file.full_path.name}", (file,), open_example, given._replace(format=None))


def find_rfuav(files: list[DataFile], given: Given, report: Report) -> Iterator[Example]:
    """Find RFUAV's files. A pack is one capture, cut into seconds."""
    by_path = {file.full_path: file for file in files}
    has_packs = any(RFUAV_NAME.fullmatch(path.name) for path in by_path)
    for file in files:
        if not (match := RFUAV_NAME.fullmatch(file.full_path.name)):
            if has_packs and file.full_path.suffix.lower() == ".iq":
                report(f"{file}: RFUAV's files are named like pack1_0-1s.iq; rename it so")
        else:
            folder = file.full_path.parent
            model = folder.parent if folder.name.upper().startswith("VTSBW") else folder
            found = (file, *filter(None, (by_path.get(folder / name) for name in sidecar_names(file.full_path))))
            group = f"{model.name}/{folder.name}/{match['pack']}"
            yield Example(tidy_label(model.name), group, found, open_example, given._replace(format=None))


def _open_both_bands(example: Example) -> list[Recording]:
    given = Given(example.given.sample_rate_hz)
    return [open_example(replace(example, given=given._replace(channel=band)))[0] for band in range(2)]


def find_dronerfa(files: list[DataFile], given: Given, report: Report) -> Iterator[Example]:
    """Find DroneRFa's files, each with two bands."""
    for file in files:
        match = DRONERFA_NAME.fullmatch(file.full_path.name)
        if match and (index := int(match["type"], 2)) < len(_DRONERFA_LABELS):
            yield Example(_DRONERFA_LABELS[index], file.full_path.name, (file,), _open_both_bands, given)


PUBLIC_SETS = {"DroneRF": find_dronerf, "DroneDetect": find_dronedetect, "RFUAV": find_rfuav, "DroneRFa": find_dronerfa}
