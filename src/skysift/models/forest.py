"""Decision trees as plain arrays."""

from dataclasses import dataclass

import numpy as np

from skysift.core.arrays import Array, Floats, Ints

_ROWS_AT_ONCE = 1024


@dataclass(frozen=True)
class Forest:
    """All the trees' nodes in one run. A child comes after its parent, and a leaf is its own child."""

    roots: Ints
    feature: Ints
    threshold: Array
    children: Ints
    """By node: where to go if the feature is at most the threshold, and where if it is more."""
    shares: Floats
    """By node and label."""

    def is_sound(self, feature_count: int, label_count: int) -> bool:
        """Tell whether every walk ends, inside the arrays."""
        count = self.feature.size
        if [array.shape for array in (self.feature, self.threshold, self.children, self.shares, self.roots)] != [
            (count,),
            (count,),
            (count, 2),
            (count, label_count),
            (max(1, self.roots.size),),
        ] or any(array.dtype.kind != "i" for array in (self.roots, self.feature, self.children)):
            return False
        return bool(
            ((self.roots >= 0) & (self.roots < count)).all()
            and ((self.feature >= 0) & (self.feature < feature_count)).all()
            and ((self.children >= np.arange(count)[:, None]) & (self.children < count)).all()
            and ((self.shares >= 0) & (self.shares <= 1)).all()
        )

    def votes(self, features: Floats) -> Floats:
        """Give the mean of the trees' shares, by row and label."""
        votes = np.empty((len(features), self.shares.shape[1]), np.float32)
        for first in range(0, len(features), _ROWS_AT_ONCE):
            rows = features[first : first + _ROWS_AT_ONCE]
            nodes, before = np.tile(self.roots, (len(rows), 1)), None
            while before is None or (nodes != before).any():
                more = np.take_along_axis(rows, self.feature[nodes], axis=1) > self.threshold[nodes]
                nodes, before = self.children[nodes, more.astype(np.int8)], nodes
            votes[first : first + len(rows)] = self.shares[nodes].mean(axis=1)
        return votes
