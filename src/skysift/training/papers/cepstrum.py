"""The experiment of Guan et al.: three classifiers, taught on clean frames and tested on noisy ones."""

import json
import math
import warnings
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from functools import partial
from itertools import compress
from typing import Any, NamedTuple, Unpack

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from skysift.core.arrays import Array, Doubles, Floats, Mask
from skysift.core.errors import SkysiftError
from skysift.models.labels import aircraft_of
from skysift.training.data.examples import Example, Given
from skysift.training.folds import deal_folds, lone_labels
from skysift.training.job import DataPath, Job, JobOptions, start_job
from skysift.training.papers.frames import Simulated, frame_cepstrum, measure_frames
from skysift.training.scores import Score, score

METHODS = ("BPNN", "SVM", "KNN")
OWN = "skysift"
SNRS_DB = tuple(np.linspace(-15, 5, 9).tolist())
WIFI, MISSED = "wifi", "not found"
_PAPER_LOWEST_DB = -5.0
_NEIGHBOURS = 5
_BPNN_STARTS = 5
_MOST_TAUGHT_PER_LABEL = 2000  # an SVM's time grows with the square

# No source tells a Phantom 3's frames from other Wi-Fi, or one OcuSync aircraft's from another's.
_WIFI_FRAMES = (("wifi", "g", 6e-3), ("wifi", "n", 6e-3))
_OCUSYNC_FRAMES = (("ocusync", "10mhz", 25e-3), ("ocusync", "20mhz", 30e-3))
_SIMULATED = {
    "Phantom 3": _WIFI_FRAMES,
    "Phantom 4 Pro": (("lightbridge", "10mhz", 70e-3),),
    "Mavic Pro": _OCUSYNC_FRAMES,
    "Mavic 2 Pro": _OCUSYNC_FRAMES,
    "Mavic Air": (("wifi-narrow", "5mhz", 12e-3),),
    WIFI: _WIFI_FRAMES,
}
_FRAMES_PER_SCENE = 4


class FrameCepstrum(NamedTuple):
    """The size of one clean frame's real cepstrum, by lag."""

    lags_s: Doubles
    sizes: Floats
    useful_symbol_s: float | None
    """As the scan measured it."""


@dataclass(frozen=True)
class CepstrumResult:
    """Shares of frames, by method and then SNR. A frame that the scan does not find is missed by every method."""

    simulated: bool
    snrs_db: list[float]
    detection: dict[str, list[float]]
    false_alarms: dict[str, list[float]]
    """Wi-Fi frames taken for a drone's."""
    detection_by_aircraft: dict[str, dict[str, list[float]]]
    classification: dict[str, Score]
    """From -5 dB up, as in the paper. skysift's own recognisers answer with a link."""
    taught_frames: int
    tested_frames: int
    notes: list[str]
    skipped: list[str]
    cepstra: dict[str, FrameCepstrum] = field(default_factory=dict, repr=False)
    """One for each label."""

    def to_json(self) -> str:
        """Write all but the cepstra as one JSON object."""
        return json.dumps({name: value for name, value in asdict(self).items() if name != "cepstra"})


def fit_classifier(method: str, vectors: Doubles, labels: Array, seed: int) -> Any:
    """Fit one of the paper's classifiers. It does not say how features were scaled; here they are standardised."""

    def fitted(classifier: Any) -> Any:
        return make_pipeline(StandardScaler(), classifier).fit(vectors, labels)

    if method == "SVM":
        return fitted(SVC(C=10, kernel="rbf", class_weight="balanced"))
    if method == "KNN":
        return fitted(KNeighborsClassifier(min(_NEIGHBOURS, len(labels)), p=2, weights="distance"))
    # Layers of three ReLUs often start dead, so the best of several starts is kept.
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        starts = np.random.default_rng(seed).integers(2**31, size=_BPNN_STARTS).tolist()
        tries = [fitted(MLPClassifier((3, 3), "relu", solver="lbfgs", random_state=start)) for start in starts]
    return min(tries, key=lambda one: float(one[-1].loss_))


def _simulated_examples(scene_count: int, seed: int) -> list[Example]:
    return [
        Example(label, name, (), Simulated(*kinds[n % len(kinds)], (seed, index, n)), Given(), name)
        for index, (label, kinds) in enumerate(_SIMULATED.items())
        for n in range(scene_count)
        for name in [f"simulated {label} {n}"]
    ]


def _label(example: Example) -> str:
    if not isinstance(example.label, str):
        raise SkysiftError("the paper's method needs one label for each recording; put them in a folder per label")
    return aircraft_of(example.label) or WIFI


def _split(job: Job, data: DataPath | None, frames: int) -> tuple[list[Example], list[Example]]:
    """Recordings to teach with, and others to test on."""
    if data is None:
        job.notes.append(
            "Simulated. A Phantom 3 sends ordinary Wi-Fi, and both Mavic Pros the same OcuSync, "
            "so neither pair can be told apart"
        )
        half = 2 * math.ceil(frames / _FRAMES_PER_SCENE / 2)
        return _simulated_examples(half, 2 * job.seed), _simulated_examples(half, 2 * job.seed + 1)
    if not (examples := job.find(data).examples):
        raise SkysiftError("RF_Data.csv holds no samples, so no frames; give the recordings")
    labels = np.array([_label(example) for example in examples])
    groups = np.unique([example.group for example in examples], return_inverse=True)[1]
    if lone := lone_labels(labels, groups):
        raise job.refusal(f"there is only one recording of {', '.join(lone)}; add another, to test on")
    halves = deal_folds(labels, groups, job.seed, 2)
    return list(compress(examples, halves == 0)), list(compress(examples, halves == 1))


def _gather(read: list[tuple[Example, dict[str, Array]]], name: str) -> tuple[Array, Array, Array]:
    """One array of all the examples, with each row's label and example."""
    sources = np.arange(len(read)).repeat([len(arrays[name]) for _, arrays in read])
    labels = np.array([_label(example) for example, _ in read])[sources]
    return np.concatenate([arrays[name] for _, arrays in read]), labels, sources


def _cepstra(job: Job, clean: list[tuple[Example, dict[str, Array]]]) -> dict[str, FrameCepstrum]:
    """Take each label's from its first recording that has a clean frame."""
    chosen: dict[str, Example] = {}
    for example in (example for example, arrays in clean if len(arrays["clean"])):
        chosen.setdefault(_label(example), example)
    read = job.read(partial(frame_cepstrum), list(chosen.values()), "Taking cepstra") if chosen else []
    return {
        _label(example): FrameCepstrum(one["lags_s"], one["sizes"], float(one["useful_symbol_s"]) or None)
        for example, one in read
    }


def _two_stages(method: str, vectors: Doubles, labels: Array, noisy: Doubles, seed: int) -> Array:
    """Each noisy frame's answer: drone or Wi-Fi first, and then which drone."""
    is_drone, found = labels != WIFI, ~np.isnan(noisy[..., 0])
    answers = np.full(found.shape, MISSED, object)
    if found.any():
        aircraft = labels[is_drone][0]
        if len(set(labels[is_drone])) > 1:
            aircraft = fit_classifier(method, vectors[is_drone], labels[is_drone], seed).predict(noisy[found])
        answers[found] = np.where(fit_classifier(method, vectors, is_drone, seed).predict(noisy[found]), aircraft, WIFI)
    return answers


def _shares(alarms: Mask) -> list[float]:
    shares: list[float] = alarms.mean(axis=0).tolist()
    return shares


def reproduce_cepstrum(
    data: DataPath | None = None, *, frames: int = 40, snrs_db: Sequence[float] = SNRS_DB, **options: Unpack[JobOptions]
) -> CepstrumResult:
    """Test about `frames` frames of each label at each SNR. Without data, the simulator makes the paper's aircraft."""
    if not 1 <= frames <= 100_000 or not _PAPER_LOWEST_DB <= max(snrs_db, default=-99) <= 10:
        raise SkysiftError("it takes 1 to 100,000 frames, and a highest SNR from -5 to 10 dB")
    with start_job(options) as job:
        taught, tested = _split(job, data, frames)
        most = math.ceil(frames * len(set(map(_label, tested))) / len(tested))
        measure = partial(measure_frames, snrs_db=tuple(snrs_db), seed=job.seed)
        clean = job.read(partial(measure, most=0), taught, "Measuring clean frames")
        cepstra = _cepstra(job, clean)
        read = job.read(partial(measure, most=most), tested, "Measuring noisy frames", light=False)
    vectors, labels, _ = _gather(clean, "clean")
    noisy, truth, sources = _gather(read, "noisy")
    if any(len({label == WIFI for label in part}) < 2 for part in (labels, truth)):
        raise job.refusal(
            "it takes clean frames (10 dB, 2.5 MHz wide) of an aircraft and of Wi-Fi; add such recordings"
        )
    order = np.random.default_rng(job.seed).permutation(len(labels))
    kept = np.concatenate([order[labels[order] == label][:_MOST_TAUGHT_PER_LABEL] for label in np.unique(labels)])

    answers = {method: _two_stages(method, vectors[kept], labels[kept], noisy, job.seed) for method in METHODS}
    alarms = {method: (given != WIFI) & (given != MISSED) for method, given in answers.items()}
    links, alarms[OWN] = _gather(read, "links")[0], _gather(read, "alarms")[0]
    answers[OWN] = np.where(links == "", MISSED, links)
    levels = np.array(snrs_db) >= _PAPER_LOWEST_DB
    return CepstrumResult(
        simulated=data is None,
        snrs_db=list(snrs_db),
        detection={method: _shares(one[truth != WIFI]) for method, one in alarms.items()},
        false_alarms={method: _shares(one[truth == WIFI]) for method, one in alarms.items()},
        detection_by_aircraft={
            label: {method: _shares(one[truth == label]) for method, one in alarms.items()}
            for label in dict.fromkeys(truth[truth != WIFI].tolist())
        },
        classification={
            method: score(truth.repeat(levels.sum()), given[:, levels].ravel(), sources.repeat(levels.sum()))
            for method, given in answers.items()
        },
        taught_frames=len(kept),
        tested_frames=len(truth),
        notes=job.notes,
        skipped=job.skipped,
        cepstra=cepstra,
    )
