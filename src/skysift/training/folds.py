"""Splitting rows for cross-validation."""

from collections import Counter

import numpy as np

from skysift.core.arrays import Array, Ints

MOST_FOLDS = 10  # as both papers use


def recordings_by_label(labels: Array, groups: Array) -> Counter[str]:
    """Count each label's recordings."""
    return Counter(label for label, _ in sorted(set(zip(labels.tolist(), groups.tolist(), strict=True))))


def lone_labels(labels: Array, groups: Array) -> list[str]:
    """List the labels with one recording, which cannot be both taught and tested."""
    return [label for label, count in recordings_by_label(labels, groups).items() if count < 2]


def deal_folds(labels: Array, groups: Array, seed: int, most: int = MOST_FOLDS) -> Ints:
    """Give each row's fold: stratified and shuffled, with no group split, and as many as the smallest class allows.

    With a group for each row, this is stratified K-fold.
    """
    counts, rarest = recordings_by_label(labels, groups), dict[int, str]()
    for label, group in zip(labels.tolist(), groups.tolist(), strict=True):
        rarest[group] = min(rarest.get(group, label), label, key=counts.__getitem__)
    shuffled = np.random.default_rng([seed, 2]).permutation(list(rarest)).tolist()
    fold_count = max(2, min(most, *counts.values()))
    folds = {group: place % fold_count for place, group in enumerate(sorted(shuffled, key=rarest.__getitem__))}
    return np.array([folds[group] for group in groups.tolist()])


def shuffled_labels(labels: Array, groups: Array, seed: int) -> Array:
    """Deal the labels to other recordings. Whatever can then be learned is a leak."""
    names, classes = np.unique(labels, return_inverse=True)
    units, unit_of_row = np.unique(groups * len(names) + classes, return_inverse=True)
    shuffled: Array = names[np.random.default_rng([seed, 3]).permutation(units % len(names))][unit_of_row]
    return shuffled
