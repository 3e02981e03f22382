"""The target as numbers: standardised values, or class indicators."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from kfc_core.arrays import Array
from kfc_core.features.scaler import tame_range, widen
from kfc_core.inputs.labels import encode_votes


@dataclass(frozen=True)
class Target:
    """Encodes ``y`` as (rows, outputs) in float32. Two classes make one output, for the second."""

    classes: Array | None
    low: float = -np.inf
    high: float = np.inf
    mean: float = 0.0
    scale: float = 1.0

    @classmethod
    def learn(cls, y: Array, classes: Array | None, *, bounded: bool = True) -> Self:
        """Learn the encoding. ``classes`` is None for regression; ``bounded`` tames wild values."""
        if classes is not None:
            return cls(classes)
        low, high = (end.item() for end in tame_range(y[:, None])) if bounded else (-np.inf, np.inf)
        tame = np.clip(y, low, high)
        return cls(None, low, high, float(tame.mean()), float(tame.std()) or 1.0)

    def __call__(self, y: Array) -> Array:
        if self.classes is None:
            standard = (np.clip(y, self.low, self.high) - self.mean) / self.scale
            return standard[:, None].astype(np.float32)
        outputs = [1] if len(self.classes) == 2 else np.arange(len(self.classes))
        return (encode_votes(y, self.classes)[0][:, None] == outputs).astype(np.float32)

    def clip(self, values: Array) -> Array:
        """Hold predictions near the range of the training targets."""
        if np.isinf(self.low):
            return values
        return np.clip(values, *widen(np.array(self.low), np.array(self.high)))
