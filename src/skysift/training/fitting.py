"""The default model: extremely randomised trees, calibrated on recordings that they were not grown on."""

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier

from skysift.core.arrays import Floats, Ints, Mask
from skysift.models.forest import Forest
from skysift.models.labels import aircraft_of
from skysift.models.model import Card, Model, Preprocessing, calibrated
from skysift.models.novelty import envelope
from skysift.training.folds import deal_folds, recordings_by_label
from skysift.training.table import Table

# The sizes, limits and shares are tuned: test_cross_validation_holds_out_recordings_and_its_control_fails
_TREES, _CALIBRATION_TREES = 160, 40
_MOST_LEAVES, _MOST_ROWS_PER_TREE = 2048, 20_000  # keep the file and the time bounded
_CALIBRATION_FOLDS = 4
_SHARPNESSES = np.geomspace(1 / 16, 16, 65)
_STRANGENESS_LIMITS = (0.1, 0.5)
_EVER_SHARE, _USUAL_SHARE = 0.99, 0.7
_EVER_ALTERED_SHARE = 0.9  # lower, so that a fluke in one altered copy does not count
_KNOWN_SHARE = 0.98  # of held-out windows, which must not be called unknown


def _grow(table: Table, names: list[str], tree_count: int, seed: int) -> Forest:
    many = len(table.labels) > _MOST_ROWS_PER_TREE
    grown = ExtraTreesClassifier(
        tree_count,
        max_features=0.25,
        max_leaf_nodes=_MOST_LEAVES,
        class_weight="balanced",
        bootstrap=many,
        max_samples=_MOST_ROWS_PER_TREE if many else None,
        random_state=seed,
    ).fit(table.features, np.searchsorted(names, table.labels))
    trees = [estimator.tree_ for estimator in grown.estimators_]
    starts = np.cumsum([0] + [tree.node_count for tree in trees])
    children = np.concatenate([np.column_stack([tree.children_left, tree.children_right]) for tree in trees])
    children = np.where(
        children < 0, np.arange(starts[-1])[:, None], children + starts[:-1].repeat(np.diff(starts))[:, None]
    )
    shares = np.zeros((starts[-1], len(names)), np.float32)
    shares[:, grown.classes_] = np.concatenate([tree.value[:, 0] for tree in trees]).clip(0, 1)
    feature = np.concatenate([tree.feature for tree in trees]).clip(min=0)
    return Forest(starts[:-1], feature, np.concatenate([tree.threshold for tree in trees]), children, shares)


def _envelopes(table: Table, names: list[str], wanted: Mask, share: float) -> Floats:
    """By label, over all the modes of its aircraft."""
    by_label = np.zeros((len(names), table.footprints.shape[1]), np.float32)
    for index, name in enumerate(names):
        if (own := wanted & (table.labels == name)).any():
            by_label[index] = envelope(table.footprints[own], share)
    kinds = np.array([aircraft_of(name) or name for name in names])
    return np.array([by_label[kinds == kind].max(axis=0) for kind in kinds])


def _model(card: Card, table: Table, tree_count: int, seed: int) -> Model:
    names = list(card.labels)
    recorded = _envelopes(table, names, table.recorded, _EVER_SHARE)
    altered = _envelopes(table, names, ~table.recorded, _EVER_ALTERED_SHARE)
    usual = _envelopes(table, names, table.recorded & ~table.silent, _USUAL_SHARE)
    return Model(card, _grow(table, names, tree_count, seed), np.maximum(recorded, altered), usual)


def split(table: Table, held_out: Mask) -> tuple[Table, Table]:
    """Give the rows to learn from, which hold nothing of the held-out groups, and those to test on."""
    is_tainted = held_out | np.isin(table.donors, table.groups[held_out])
    return table.rows(~is_tainted), table.rows(held_out & table.recorded)


def _sharpness(votes: Floats, truth: Ints, recording_count: int) -> float:
    """Of least log loss. As in Platt's method, n recordings can justify no more than (n + 1) / (n + 2)."""
    doubt = 1 / (recording_count + 2)
    targets = np.where(truth[:, None] == np.arange(votes.shape[1]), 1 - doubt, doubt / max(1, votes.shape[1] - 1))
    return float(max(_SHARPNESSES, key=lambda power: (targets * np.log(calibrated(votes, power))).sum()))


def fit(table: Table, steps: Preprocessing, seed: int) -> Model:
    """Learn everything that a model holds, from these rows alone."""
    names = np.unique(table.labels).tolist()
    card = Card(labels=names, preprocessing=steps, sharpness=1, most_strangeness=_STRANGENESS_LIMITS[0])
    counts = recordings_by_label(table.labels, table.groups)
    testable = np.isin(table.labels, [name for name in names if counts[name] > 1])
    votes, truths, strange = [], [], []
    if len(set(table.labels[testable])) > 1:
        folds = np.full(len(testable), -1)
        folds[testable] = deal_folds(table.labels[testable], table.groups[testable], seed, _CALIBRATION_FOLDS)
        for fold in range(folds.max() + 1):
            taught, tested = split(table, np.isin(table.groups, table.groups[folds == fold]))
            if not len(taught.labels):
                continue
            trial = _model(card, taught, _CALIBRATION_TREES, seed)
            truths.append(truth := np.searchsorted(names, tested.labels))
            votes.append(trial.forest.votes(tested.features))
            strange.append(trial.strangeness(tested.footprints, truth))
    if votes:
        learned = {
            "sharpness": _sharpness(np.concatenate(votes), np.concatenate(truths), len(set(table.groups[testable]))),
            "most_strangeness": float(np.quantile(np.concatenate(strange), _KNOWN_SHARE).clip(*_STRANGENESS_LIMITS)),
        }
        card = card.model_copy(update=learned)
    return _model(card, table, _TREES, seed)
