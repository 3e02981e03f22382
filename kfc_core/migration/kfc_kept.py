"""What only the KFC models of formats 1 and 2 need. They keep it, so pickles name this module."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from kfc_core.arrays import Array, Rows
from kfc_core.model.clustering.lloyd import nearest
from kfc_core.model.divergences import BaseDivergence
from kfc_core.model.features.scaler import Scaler
from kfc_core.model.partitions.base import Labeller, Partition
from kfc_core.numerics.blocks import dense

#: The features that were put on a lattice lie within ±8, give or take rounding.
_REACH = 9
#: The cells per unit of a feature that are tried for a table of its coordinates.
_RESOLUTIONS = 2.0 ** np.arange(8, 17)
#: Enough halvings of a cell to reach neighbouring floats.
_HALVINGS = 40


@dataclass
class CliffScaler(Scaler):
    """A scaler that reads a value beyond ``low`` or ``high`` as its ``edge``, (2, columns)."""

    edge: Array

    def __call__(self, X: Rows) -> Rows:
        X = dense(X).astype(np.float64)
        return (np.select([self.low > X, self.high < X], [*self.edge], X) - self.mean) * self.factor


@dataclass
class DomainCentres(Partition):
    """The label is the argmax of ``planes``, (clusters, features + 1), times (coordinates, 1)."""

    planes: Array
    divergence: BaseDivergence | None
    origin: Any
    step: float

    @property
    def n_clusters(self) -> int:
        return len(self.planes)

    def coordinates(self, V: Array) -> Array:
        """Map features into the domain, measure from the origin, and round to any ``step``."""
        if self.divergence is not None:
            V = self.divergence.into_domain(V.astype(np.float32))
        if not self.step:
            return V.astype(np.float64) - self.origin
        return np.rint((V - np.float32(self.origin)) * np.float32(1 / self.step), dtype=np.float32)

    @classmethod
    def labeller(cls, partitions: Sequence[Self], places: Array) -> Labeller:
        spaces = list(_spaces(partitions))

        def label(V: Array, out: Array) -> None:
            for first, used, positions in spaces:
                A = np.ones((len(used) + 1, V.shape[1]), dtype=first.planes.dtype)
                A[:-1] = first.coordinates(V[used])
                for index, rows in positions.items():
                    out[places[index]] = nearest(A[rows], partitions[index].planes)

        return label

    @classmethod
    def onnx(cls, g: Any, V: str, partitions: Sequence[Self]) -> str:
        """A runtime's exp and tanh differ from numpy's in the last bit, which would move some rows.

        But a coordinate is a whole number that rises with its feature, so a table of where it steps
        up gives it without them, for any divergence.
        """
        columns: dict[int, Array] = {}
        parts, width = [], 0
        for first, used, positions in _spaces(partitions):
            if not first.step or (table := _steps(first.coordinates)) is None:
                name = type(first.divergence).__name__
                raise ValueError(f"to_onnx cannot write this model's {name} centres. Fit it again.")
            resolution, starts, steps = table
            values = g.cast(g.take(V, used), np.float32)
            cells = g.cast(g("Floor", g("Mul", values, np.float32(resolution))), np.int64)
            cells = g("Add", cells, len(starts) // 2)
            stepped = g.cast(g("GreaterOrEqual", values, g.entries(steps, cells)), np.float32)
            parts.append(g("Add", g.entries(starts, cells), stepped))
            columns |= {index: width + rows[:-1] for index, rows in positions.items()}
            width += len(used)
        ordered = [columns[index] for index in range(len(partitions))]
        return g.highest(g.join(parts), ordered, [centres.planes for centres in partitions])


def _spaces(partitions: Sequence[Any]) -> Iterator[tuple[Any, Array, dict[int, Array]]]:
    """Group the partitions that share their coordinates, so that those are computed once.

    Yield a group's first partition, the features that it uses, and by each partition's index its
    features' positions among those, followed by -1 for the constant.
    """
    groups = defaultdict(list)
    for index, centres in enumerate(partitions):
        if np.ndim(centres.origin):  # it has a row for each of this partition's own features
            yield centres, centres.features, {index: np.r_[: len(centres.features), -1]}
        else:
            groups[id(centres.divergence), centres.origin, centres.step].append(index)
    for group in groups.values():
        used = np.unique(np.concatenate([partitions[index].features for index in group]))
        positions = {i: np.append(used.searchsorted(partitions[i].features), -1) for i in group}
        yield partitions[group[0]], used, positions


def _steps(staircase: Callable[[Array], Array]) -> tuple[float, Array, Array] | None:
    """Cut the features' range into cells that hold one step at most.

    Return the cells per unit, the value at the start of each cell, and where it rises by 1.
    """
    for resolution in _RESOLUTIONS:
        half = int(_REACH * resolution)
        edges = (np.arange(-half, half + 1) / resolution).astype(np.float32)
        heights = staircase(edges[None])[0]
        if np.isin(np.diff(heights), (0, 1)).all():
            break
    else:
        return None
    low, high = edges[:-1], edges[1:]
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        risen = staircase(middle[None])[0] > heights[:-1]
        low, high = np.where(risen, low, middle), np.where(risen, middle, high)
    return resolution, heights[:-1], high
