"""The model file: safetensors, with the card as JSON in its metadata. Nothing in it is run."""

import json
import os
from dataclasses import fields
from pathlib import Path

import numpy as np
import safetensors.numpy
from pydantic import ValidationError
from safetensors import SafetensorError, safe_open

from skysift.core.documents import check_crowding
from skysift.core.errors import SkysiftError, blamed_on
from skysift.models.forest import Forest
from skysift.models.model import FORMAT_VERSION, Card, Model
from skysift.models.novelty import footprint_size

LARGEST_BYTES = 1 << 30
_KEY = "skysift-model"
_NOT_A_MODEL = "it is not a skysift model, or it is damaged; make one with `skysift train`"


def model_bytes(model: Model) -> bytes:
    """Give the content of a model's file."""
    header = json.dumps({"format_version": model.card.preprocessing.version, **model.card.model_dump(mode="json")})
    arrays = {**vars(model.forest), "ever": model.ever, "usual": model.usual}
    return safetensors.numpy.save({name: np.ascontiguousarray(one) for name, one in arrays.items()}, {_KEY: header})


def load_model(path: str | os.PathLike[str]) -> Model:
    """Read a model that `train` saved, in this release or an earlier one. Raises `SkysiftError` for anything else."""
    with blamed_on(path):
        if Path(path).stat().st_size > LARGEST_BYTES or not Path(path).is_file():
            raise SkysiftError(f"a model is one file, of at most {LARGEST_BYTES >> 30} GB; name that file")
        try:
            model = _read(path)
        except (SafetensorError, ValidationError, ValueError, KeyError, TypeError, RecursionError):
            raise SkysiftError(_NOT_A_MODEL) from None
        if not _is_sound(model):
            raise SkysiftError(_NOT_A_MODEL)
        return model


def _read(path: str | os.PathLike[str]) -> Model:
    with safe_open(path, "numpy") as file:
        text = file.metadata()[_KEY]
        check_crowding(text.encode())
        header = json.loads(text)
        if header["format_version"] > FORMAT_VERSION:
            raise SkysiftError("a later release of skysift made it; upgrade to use it")
        forest = Forest(*(file.get_tensor(field.name) for field in fields(Forest)))
        return Model(Card.model_validate(header), forest, file.get_tensor("ever"), file.get_tensor("usual"))


def _is_sound(model: Model) -> bool:
    steps, label_count = model.card.preprocessing, len(model.card.labels)
    return model.forest.is_sound(len(steps.feature_names), label_count) and all(
        envelopes.shape == (label_count, footprint_size(steps.links)) and np.isfinite(envelopes).all()
        for envelopes in (model.ever, model.usual)
    )
