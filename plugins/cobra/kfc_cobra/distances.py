"""How far apart two rows are. Each metric gives the s of k(bandwidth·s), for blocks of rows."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.spatial.distance import cdist

from kfc_cobra.kernels import Kernel
from kfc_cobra.names import DISTANCES, canonical, checked_params
from kfc_core import Array

_DISTANCES: dict[str, Any] = {
    "euclidean": lambda A, B: cdist(A, B),
    "manhattan": lambda A, B: cdist(A, B, "cityblock"),
    "minkowski": lambda A, B, p=3.0: cdist(A, B, "minkowski", p=p),
    "chebyshev": lambda A, B: cdist(A, B, "chebyshev"),
    "cosine": lambda A, B: np.nan_to_num(cdist(A, B, "cosine"), nan=1.0),  # a zero has no angle
    "hamming": lambda A, B: np.rint(cdist(A, B, "hamming") * A.shape[1]),
}


@dataclass(frozen=True)
class Numeric:
    """A distance between rows of ``width`` numbers, raised to ``power``."""

    width: int
    distance: Any
    params: dict[str, Any]
    power: int

    @classmethod
    def resolve(
        cls, width: int, given: Any, params: Mapping[str, Any] | None, kernel: Kernel
    ) -> Self:
        distance = canonical("distance", given, DISTANCES)
        function = distance if callable(distance) else _DISTANCES[distance]
        params = checked_params("distance", function, 2, params)
        if kernel.shape == "naive":  # every member must agree
            return cls(width, "chebyshev", {}, 2)
        unsquared = distance == "hamming" or kernel.shape == "triangular"
        return cls(width, distance, params, 1 if unsquared else 2)

    @property
    def stretch(self) -> Array | None:
        """Factors of the columns that make s a squared Euclidean distance, if there are any."""
        return np.ones(self.width) if (self.distance, self.power) == ("euclidean", 2) else None

    @property
    def cost(self) -> float:
        """The rough work for one pair of rows, in passes over a number."""
        return self.width / 20 if self.stretch is not None else self.width

    def __call__(self, A: Array, B: Array) -> Array:
        if self.stretch is not None:
            s = (-2 * A) @ B.T  # rows are centred, so the expansion cancels little
            s += np.einsum("ij,ij->i", B, B)
            s += np.einsum("ij,ij->i", A, A)[:, None]
            return np.abs(s, out=s)
        if isinstance(self.distance, str):
            return _DISTANCES[self.distance](A, B, **self.params) ** self.power
        d = np.asarray(self.distance(A, B, **self.params), dtype=np.float64)
        if d.shape != (len(A), len(B)) or not (np.isfinite(d) & (d >= 0)).all():
            raise ValueError(
                "The distance must take arrays A and B and return finite, non-negative numbers of "
                f"shape (len(A), len(B)), as scipy's cdist does. It returned shape {d.shape}."
            )
        return d**self.power


@dataclass(frozen=True)
class Votes:
    """A distance between vote patterns: ``levels[H]``, where H members vote differently."""

    levels: Array
    stretch = None

    @classmethod
    def counting(cls, members: int) -> Self:
        return cls(np.arange(members + 1.0))

    @classmethod
    def like(cls, numeric: Numeric) -> Self:
        """Apply a distance to one-hot votes. Labels are names, so it depends on H alone."""
        if numeric.distance == "hamming":
            return cls.counting(numeric.width)
        differs = np.tri(numeric.width + 1, numeric.width, -1)
        one_hot = np.hstack([differs, 1 - differs])
        return cls(numeric(one_hot[:1], one_hot)[0])

    @property
    def width(self) -> int:
        return len(self.levels) - 1

    @property
    def cost(self) -> float:
        return self.width / 10

    def differences(self, A: Array, B: Array) -> Array:
        """Return H for each pair of rows of class codes."""
        if A.dtype.kind == "f":  # codes that stand beside inputs
            A, B = A.astype(np.int32), B.astype(np.int32)
        H = np.zeros((len(A), len(B)), dtype=np.min_scalar_type(self.width))
        for a, b in zip(A.T, np.ascontiguousarray(B.T), strict=True):
            H += (a[:, None] != b).view(np.uint8)
        return H

    def __call__(self, A: Array, B: Array) -> Array:
        return self.levels.take(self.differences(A, B))


@dataclass(frozen=True)
class Agreement:
    """COBRA's distance: the square of the least threshold within which ``needed`` members agree."""

    width: int
    needed: int
    stretch = None

    @property
    def cost(self) -> float:
        return 4 * self.width

    def __call__(self, A: Array, B: Array) -> Array:
        apart = np.abs(A[:, None] - B)
        apart.sort()
        return apart[..., self.needed - 1] ** 2

    def within(self, A: Array, B: Array, threshold: float) -> Array:
        """Return whether s ≤ threshold². Counting is many times faster than sorting."""
        agreeing = np.zeros((len(A), len(B)), dtype=np.min_scalar_type(self.width))
        for a, b in zip(A.T[:, :, None], np.ascontiguousarray(B.T), strict=True):
            agreeing += ((b >= a - threshold) & (b <= a + threshold)).view(np.uint8)
        return agreeing >= self.needed


@dataclass(frozen=True)
class Mixed:
    """MixCOBRA's distance, on rows that hold the members' predictions and then the inputs."""

    predictions: Numeric | Votes
    inputs: Numeric
    input_weight: float

    @property
    def width(self) -> int:
        return self.predictions.width + self.inputs.width

    @property
    def stretch(self) -> Array | None:
        left, right = self.predictions.stretch, self.inputs.stretch
        if left is None or right is None:
            return None
        return np.concatenate([left, right * np.sqrt(self.input_weight)])

    @property
    def cost(self) -> float:
        return self.predictions.cost + self.inputs.cost + 2

    def __call__(self, A: Array, B: Array) -> Array:
        split = self.predictions.width
        s = self.inputs(A[:, split:], B[:, split:])
        s *= self.input_weight
        s += self.predictions(A[:, :split], B[:, :split])
        return s


Metric = Numeric | Votes | Agreement | Mixed
