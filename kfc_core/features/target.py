"""The target as numbers: standardised values, or class indicators."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from sklearn.model_selection import cross_val_predict
from sklearn.tree import DecisionTreeClassifier

from kfc_core.arrays import Array, Rows
from kfc_core.features.scaler import MARGIN, Bounds, spread_rows
from kfc_core.features.screening import dense
from kfc_core.inputs.labels import encode_votes


@dataclass(frozen=True)
class Target:
    """Encodes ``y`` as (rows, outputs) in float32. Two classes make one output, for the second."""

    classes: Array | None
    seen: tuple[float, float] = (-np.inf, np.inf)
    allowed: tuple[float, float] = (-np.inf, np.inf)
    mean: float = 0.0
    scale: float = 1.0

    @classmethod
    def learn(cls, X: Rows, y: Array, classes: Array | None, *, bounded: bool = True) -> Self:
        """Learn the encoding. ``classes`` is None for regression; ``bounded`` tames wild values."""
        if classes is not None:
            return cls(classes)
        target = cls(None, *_range(X, y)) if bounded else cls(None)
        tame = target.tame(y)
        return replace(target, mean=float(tame.mean()), scale=float(tame.std()) or 1.0)

    def __call__(self, y: Array) -> Array:
        if self.classes is None:
            return ((self.tame(y) - self.mean) / self.scale)[:, None].astype(np.float32)
        outputs = [1] if len(self.classes) == 2 else np.arange(len(self.classes))
        return (encode_votes(y, self.classes)[0][:, None] == outputs).astype(np.float32)

    def tame(self, y: Array) -> Array:
        """Replace wild targets by the nearest tame one seen in training."""
        low, high = self.allowed
        return np.where((y < low) | (y > high), np.clip(y, *self.seen), y)

    def clip(self, values: Array) -> Array:
        """Hold predictions within the range that the training targets make likely."""
        return values if np.isinf(self.allowed[0]) else np.clip(values, *self.allowed)


def _range(X: Rows, y: Array) -> tuple[tuple[float, float], tuple[float, float]]:
    """Return the range of the targets that are no mistakes, and the range left to predictions."""
    bounds = Bounds.learn(y[:, None])
    (low, high), (least, most) = bounds.seen[:, 0], bounds.far[:, 0]
    if len(real := y[_foreseeable(X, (y < low) | (y > high))]):
        low, high = min(low, real.min()), max(high, real.max())
        margin = MARGIN * (high - low)
        least, most = min(least, low - margin), max(most, high + margin)
    # Many rows at an end, such as counts of zero, show that the target cannot pass it.
    many = max(5, len(y) / 100)
    least = low if np.count_nonzero(y == low) >= many else least
    most = high if np.count_nonzero(y == high) >= many else most
    return (low, high), (least, most)


def _foreseeable(X: Rows, wild: Array) -> Array:
    """Return the rows whose wild target is a rare, real effect: the columns give it away.

    Out of fold, a small tree must pick out half of the wild rows, and be right half the time.
    """
    odd, usual = np.flatnonzero(wild), np.flatnonzero(~wild)
    if len(odd) < 2:
        return odd[:0]
    size = int(np.clip(10**7 // X.shape[1], 20, 5000))
    odd = odd[spread_rows(len(odd), max(size // 20, 5))]
    rows = np.append(odd, usual[spread_rows(len(usual), size)])
    table = np.clip(dense(X[rows]).astype(np.float64), -1e30, 1e30)  # a tree reads float32
    tree = DecisionTreeClassifier(max_depth=4, random_state=0)
    picked = rows[cross_val_predict(tree, table, wild[rows], cv=min(len(odd), 3))]
    right = picked[wild[picked]]
    return right if 2 * len(right) >= max(len(picked), len(odd)) else odd[:0]
