"""Clusters under the member's divergence, by bisection. They find groups and near neighbours."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from kfc_core.arrays import Array
from kfc_core.model import kernels, settings
from kfc_core.model.features.curves import starts_of
from kfc_core.model.partitions.base import Labeller, Partition
from kfc_core.model.partitions.search import Search
from kfc_core.model.protocols import Proposal

#: The sizes of a plane's slopes sum to about this. Times the lattice it is below 2²², so float32
#: adds exactly, and no label depends on the processor, the batch or the runtime.
_PLANE_NORM = 1000.0
#: Cells are cut on a sample, of at most this many rows for each cell.
_CELL_ROWS = 32
#: Rounds of Lloyd's algorithm for each cut. Variety is worth as much here as convergence.
_ROUNDS = 1


@dataclass
class Bisection(Partition):
    """A tree whose every cut is the boundary between two centres, which is a plane.

    Attributes
    ----------
    planes : float32 array of shape (cuts, features + 1)
        Slopes in the features, and then a constant. The features are rounded to float32, and then
        to whole numbers. A row starts at cut 0.
    children : int32 array of shape (cuts, 2)
        Where a row goes that is not above the plane, and one that is: to a later cut, or to leaf
        k, which is written as ~k.
    """

    planes: Array
    children: Array

    @property
    def n_clusters(self) -> int:
        return len(self.planes) + 1

    @classmethod
    def propose(cls, search: Search, n_cells: int, fine: bool) -> Proposal:
        """Cut a few important sources into about so many cells, without looking at the target."""
        rng, shares, n_train = search.rng, search.shares, search.table.n_train
        places, values, tangents = search.coordinates
        sloped = search.draw(shares, kernels.PLANE_WIDTH)
        width = len(sloped) if fine else rng.integers(2, kernels.PLANE_WIDTH + 1)
        spanned = sloped[search.signs[sloped] == 0][:width]  # a plane would not keep a constraint
        weights = np.sqrt(shares[spanned]) * rng.lognormal(0, settings.WEIGHT_JITTER, len(spanned))

        size = min(n_train, _CELL_ROWS * n_cells)
        start = int(rng.integers(n_train - size + 1))
        points = np.rint(values[spanned, start : start + size].T, order="C")
        planes = np.empty((2 * n_cells, len(spanned) + 1), dtype=np.float32)
        children = np.empty((len(planes), 2), dtype=np.int32)
        draws = rng.random((4 * n_cells, 2))
        cell_rows = int(1.7 * size / n_cells)  # cells end between a third of this and all of it
        n_cuts = kernels.grow_bisection(
            points, tangents, weights, _PLANE_NORM, cell_rows, _ROUNDS, draws, planes, children
        )
        bisection = cls(spanned, planes[:n_cuts].copy(), children[:n_cuts].copy())
        labels = np.empty((1, values.shape[1]), dtype=np.int32)
        cls.labeller([bisection], np.zeros(1, dtype=np.uint32))(values, labels)
        bisection.features = places[spanned]
        slopes = np.tile(search.scale()[sloped], (n_cuts + 1, 1))
        return Proposal(bisection, labels[0], slopes, "fine" if fine else "coarse")

    @classmethod
    def labeller(cls, partitions: Sequence[Self], places: Array) -> Labeller:
        width = kernels.PLANE_WIDTH  # slopes of 0 pad all to it
        starts = starts_of([len(tree.planes) for tree in partitions])
        features = np.zeros((len(partitions), width), dtype=np.uint32)
        planes = np.zeros((starts[-1], width + 1), dtype=np.float32)
        for tree, padded, start, end in zip(partitions, features, starts, starts[1:], strict=False):
            padded[: len(tree.features)] = tree.features
            planes[start:end, : len(tree.features)] = tree.planes[:, :-1]
            planes[start:end, -1] = tree.planes[:, -1]
        children = np.concatenate([tree.children for tree in partitions])

        def label(V: Array, out: Array) -> None:
            V = V.astype(np.float32, copy=False)
            kernels.label_bisections(V, starts, features, planes, children, places, out)

        return label

    @classmethod
    def onnx(cls, g: Any, V: str, partitions: Sequence[Self]) -> str:
        points = g("Round", g.cast(V, np.float32))
        features = [bisection.features for bisection in partitions]
        planes = [bisection.planes for bisection in partitions]
        return g.sides(points, features, planes, [bisection.children for bisection in partitions])
