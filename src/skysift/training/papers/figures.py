"""The two papers' pictures."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from skysift.core.errors import blamed_on
from skysift.outputs.files import check_replaceable, replacing
from skysift.training.job import DataPath
from skysift.training.scores import Score

if TYPE_CHECKING:
    from skysift.training.papers.ablation import FegResult
    from skysift.training.papers.cepstrum import CepstrumResult

_PLAIN_TEXT: Any = {"text.parse_math": False}  # a label is a folder's name, and may hold a dollar sign
_SHORTEST_LAG_S = 1e-6  # shorter ones hold the channel's echoes, which would dwarf the rest
_MARKERS = "os^D"


def _save(folder: DataPath, figures: dict[str, Figure]) -> list[Path]:
    with blamed_on(folder):
        Path(folder).mkdir(parents=True, exist_ok=True)
    for name, figure in figures.items():
        check_replaceable(Path(folder, name), rb"\x89PNG", "a picture")
        with replacing(Path(folder, name)) as file:
            figure.savefig(file, format="png", dpi=110)
    return [Path(folder, name) for name in figures]


def _draw_matrix(axes: Axes, counts: list[list[int]], rows: list[str], columns: list[str], title: str) -> None:
    shares = np.array(counts) / np.maximum(np.sum(counts, axis=1, keepdims=True), 1)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    for (row, column), count in np.ndenumerate(counts):
        colour = "white" if shares[row, column] > 0.55 else "black"
        axes.text(column, row, f"{count or ''}", ha="center", va="center", size=8, color=colour)
    axes.set_xticks(range(len(columns)), columns, rotation=40, ha="right", size=8)
    axes.set_yticks(range(len(rows)), rows, size=8)
    axes.set(title=title, xlabel="Answer", ylabel="Truth")


def _draw_confusion(axes: Axes, result: Score, title: str) -> None:
    """With each class's precision, recall, false discovery and false negative rates, and F1, beside it."""
    true_labels = result.labels[: len(result.confusion)]
    title = f"{title}\naccuracy {result.accuracy:.1%}, F1 {result.macro_f1:.1%}"
    _draw_matrix(axes, result.confusion, true_labels, result.labels, title)
    precision, recall = np.array(result.precision), np.array(result.recall)
    answered = np.sum(result.confusion, axis=0)[: len(true_labels)] > 0
    precision = np.where(answered, precision, np.nan)
    rates = {"Precision": precision, "FDR": 1 - precision, "Recall": recall, "FNR": 1 - recall, "F1": result.f1}
    for (row, column), rate in np.ndenumerate(np.transpose(list(rates.values()))):
        text = "-" if math.isnan(rate) else f"{rate:.0%}"
        axes.text(len(result.labels) + column, row, text, ha="center", va="center", size=8)
    names = [*result.labels, *rates]
    axes.set_xticks(range(len(names)), names, rotation=40, ha="right", size=8)
    axes.axvline(len(result.labels) - 0.5, color="black", linewidth=0.8)
    axes.set_xlim(-0.5, len(names) - 0.5)


def _spectra_figure(result: "FegResult") -> Figure:
    from skysift.training.papers.ablation import FEG, ORIGINAL

    spectra, figure = result.spectra, Figure(figsize=(12, 9), layout="constrained")
    panels = {
        "Original: bands joined, scaled by class": ORIGINAL.scaled_by_class(spectra),
        "FEG, scaled by class": FEG.scaled_by_class(spectra),
        "FEG, label-free": FEG.label_free(spectra, np.ones(len(spectra.labels), np.bool_)),
    }
    for axes, (title, power) in zip(figure.subplots(3, sharex=True), panels.items(), strict=True):
        for label in np.unique(spectra.labels).tolist():
            level_db = 10 * np.log10(power[spectra.labels == label].mean(axis=0) + 1e-15)
            level_db[:, 0] = np.nan  # the mean was removed
            axes.plot(level_db.ravel(), linewidth=0.7, label=label)
        axes.axvline(power.shape[2], color="black", linewidth=0.8)
        axes.set(title=title, ylabel="Mean power (dB)", xlim=(0, power[0].size))
    axes.set_xlabel("Bin: L, then H")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right upper")
    return figure


@rc_context(_PLAIN_TEXT)
def draw_feg(result: "FegResult", folder: DataPath) -> list[Path]:
    """Write the spectra, and the confusion matrices of the whole method, or else of the last experiment run."""
    row = max(reversed(result.rows), key=lambda row: row.published_accuracy or 0 if row.published_f1 else 0)
    size = len(row.label_free.labels)
    confusion = Figure(figsize=(7 + 0.9 * size, 2.8 + 0.32 * size), layout="constrained")
    left, right = confusion.subplots(1, 2)
    _draw_confusion(left, row.scaled_by_class, f"{row.name}, scaled by class")
    _draw_confusion(right, row.label_free, f"{row.name}, label-free")
    figures = {"feg-spectra.png": _spectra_figure(result), "feg-confusion.png": confusion}
    if result.simulated:
        for figure in figures.values():
            figure.suptitle("Simulated, not DroneRF")
    return _save(folder, figures)


def _cepstra_figure(result: "CepstrumResult") -> Figure:
    row_count = math.ceil(len(result.cepstra) / 2)
    figure = Figure(figsize=(12, 0.6 + 2.4 * row_count), layout="constrained")
    for place, (label, (lags_s, sizes, symbol_s)) in enumerate(result.cepstra.items(), 1):
        axes, shown = figure.add_subplot(row_count, 2, place), lags_s >= _SHORTEST_LAG_S
        axes.plot(1e6 * lags_s[shown], sizes[shown], linewidth=0.7)
        if symbol_s:
            axes.axvspan(*1e6 * symbol_s + np.array([-0.006, 0.006]) * 1e6 * lags_s[-1], color="orange", alpha=0.35)
        symbol = f"useful symbol time {1e6 * symbol_s:.1f} µs (shaded)" if symbol_s else "no symbol time was found"
        axes.set(title=f"{label}: {symbol}", xlabel="Lag (µs)", ylabel="Size", xlim=(0, 1e6 * lags_s[-1]), ylim=0)
    return figure


@rc_context(_PLAIN_TEXT)
def draw_cepstrum(result: "CepstrumResult", folder: DataPath) -> list[Path]:
    """Write each label's cepstrum, detection and false alarms against SNR, and each method's confusion matrix."""
    from skysift.training.papers.cepstrum import OWN

    panels = {"Drone frames detected": result.detection, "False alarms on Wi-Fi frames": result.false_alarms}
    panels |= {f"{aircraft} detected": lines for aircraft, lines in result.detection_by_aircraft.items()}
    row_count = math.ceil(len(panels) / 4)
    curves = Figure(figsize=(13, 0.6 + 3 * row_count), layout="constrained")
    for place, (title, lines) in enumerate(panels.items(), 1):
        axes = curves.add_subplot(row_count, 4, place)
        for marker, (method, shares) in zip(_MARKERS, lines.items(), strict=True):
            axes.plot(result.snrs_db, 100 * np.array(shares), marker=marker, fillstyle="none", label=method)
        axes.set(title=title, xlabel="SNR (dB)", ylabel="% of frames", ylim=(-3, 103))
        axes.grid(alpha=0.3)
    curves.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=len(lines))

    size = len(result.detection_by_aircraft) + 1
    confusion = Figure(figsize=(8 + size, 5 + 0.6 * size), layout="constrained")
    for axes, (method, one) in zip(confusion.subplots(2, 2).flat, result.classification.items(), strict=True):
        if method == OWN:
            used = np.flatnonzero(np.sum(one.confusion, axis=0))
            counts, links = np.array(one.confusion)[:, used].tolist(), [one.labels[index] for index in used]
            _draw_matrix(axes, counts, one.labels[: len(counts)], links, f"{OWN}, untrained, which names the link")
        else:
            _draw_confusion(axes, one, method)
    source = "Simulated frames" if result.simulated else "Recorded frames in added noise"
    curves.suptitle(source)
    confusion.suptitle(f"{source}, from -5 dB up")
    cepstra = _cepstra_figure(result)
    cepstra.suptitle(f"The real cepstrum of one clean {'simulated' if result.simulated else 'recorded'} frame of each")
    figures = {"cepstrum-detection.png": curves, "cepstrum-confusion.png": confusion, "cepstrum-cepstra.png": cepstra}
    return _save(folder, figures)
