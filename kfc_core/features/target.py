"""The target as numbers: standardised values, or class indicators."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from kfc_core.arrays import Array
from kfc_core.features.scaler import Bounds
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
    def learn(cls, y: Array, classes: Array | None, *, bounded: bool = True) -> Self:
        """Learn the encoding. ``classes`` is None for regression; ``bounded`` tames wild values."""
        if classes is not None:
            return cls(classes)
        target = cls(None)
        if bounded:
            bounds = Bounds.learn(y[:, None])
            target = cls(None, tuple(bounds.seen[:, 0]), tuple(bounds.far[:, 0]))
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
