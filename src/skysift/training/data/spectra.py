"""The spectra that Al-Sa'd et al. make of DroneRF, from recordings or from their RF_Data.csv."""

import codecs
import io
from dataclasses import dataclass

import numpy as np
import scipy.fft

from skysift.core.arrays import Array, Floats
from skysift.core.errors import SkysiftError, blamed_on
from skysift.training.data.examples import Example, sample_blocks
from skysift.training.data.files import DataFile
from skysift.training.data.public import DRONERF_LABELS

CHUNK_VALUES = 100_000  # this and the next two are as in DroneRF's scripts
FFT_SIZE = 2048
BINS = FFT_SIZE // 2
_JOINING_BINS = 10  # their Q
_CHUNKS_PER_RECORDING = 100  # ten million values
_LARGEST_FILE_BYTES = 1 << 30  # twice the real one


@dataclass(frozen=True)
class Spectra:
    """The spectra of a data set's chunks, with their labels and recordings."""

    power: Floats
    """By chunk, band and bin."""
    labels: Array
    groups: Array
    as_published: bool = False
    """The bands have been joined, and each class divided by its own maximum."""


def chunk_power(chunks: Floats) -> Floats:
    """Give the spectrum of each chunk, read as real values. The transform truncates it, so only 2% of it is used."""
    first = chunks[..., :FFT_SIZE] - chunks.mean(axis=-1, keepdims=True, dtype=np.float64)
    power: Floats = (np.abs(scipy.fft.rfft(first, FFT_SIZE)[..., :BINS]) ** 2).astype(np.float32)
    return power


def joined(power: Floats) -> Floats:
    """Scale the upper band to meet the lower, by the mean magnitudes of the ten bins on either side."""
    below, above = np.sqrt(power[:, 0, -_JOINING_BINS:]), np.sqrt(power[:, 1, :_JOINING_BINS])
    scale = (below.mean(axis=1) / np.maximum(above.mean(axis=1), 1e-12)) ** 2
    return np.stack([power[:, 0], power[:, 1] * scale[:, None]], axis=1)


def example_spectra(example: Example, *, chunk_values: int) -> dict[str, Array]:
    """Give the power spectrum of each of an example's chunks, in each band."""
    bands = [
        [
            chunk_power(block.view(np.float32))
            for block in sample_blocks(band, chunk_values // 2)
            if 2 * len(block) == chunk_values
        ]
        for band in example.open()
    ]
    if not (count := min(map(len, bands))):
        raise SkysiftError(f"it is shorter than one chunk of {chunk_values:,} values; give a shorter --chunk")
    return {"power": np.stack([band[:count] for band in bands], axis=1)}


def read_published(file: DataFile) -> Spectra:
    """Read DroneRF's RF_Data.csv."""
    with blamed_on(file.full_path):
        if file.size_bytes > _LARGEST_FILE_BYTES:
            raise SkysiftError(f"it is over the limit of {_LARGEST_FILE_BYTES >> 30} GB; give the recordings instead")
        text = b"".join(file.content().blocks()).removeprefix(codecs.BOM_UTF8)
        try:
            table = np.loadtxt(io.BytesIO(text if text.strip() else b"0"), np.float32, delimiter=",", ndmin=2)
        except ValueError as error:
            raise SkysiftError(f"it must hold numbers and commas only ({str(error).rstrip('.')})") from None
        names = np.array(list(DRONERF_LABELS.values()))
        if len(table) != 2 * BINS + 3 or not np.isin(table[-1], range(len(names))).all():
            raise SkysiftError("it must have 2,048 rows of spectrum and 3 of labels, as DroneRF's scripts write it")
        if not (np.isfinite(table) & (table >= 0)).all():
            raise SkysiftError("it holds a power that is negative or not a number; make it again")
    classes = table[-1].astype(np.int64)
    places = (np.cumsum(classes[:, None] == np.arange(len(names)), axis=0) - 1)[np.arange(len(classes)), classes]
    groups = classes + len(names) * (places // _CHUNKS_PER_RECORDING)
    return Spectra(np.ascontiguousarray(table[:-3].T).reshape(-1, 2, BINS), names[classes], groups, as_published=True)
