"""A tree of thresholds, grown on the residuals. It finds steps, rules and interactions."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from kfc_core.arrays import Array
from kfc_core.model import kernels, settings
from kfc_core.model.features.curves import joined, starts_of
from kfc_core.model.partitions.base import Labeller, Partition
from kfc_core.model.partitions.search import Search
from kfc_core.model.protocols import Proposal

#: Binning gives the same labels, and saves time from so many rows and so many cuts a feature.
_ROWS_TO_BIN, _CUTS_TO_BIN = 100, 200


@dataclass
class Tree(Partition):
    """Cut k moves some rows from leaf ``parents[k]`` to the new leaf k + 1.

    Those are the rows whose ``features[k]``, rounded to float32, is above ``thresholds[k]``.
    """

    parents: Array
    thresholds: Array

    @property
    def n_clusters(self) -> int:
        return len(self.parents) + 1

    @classmethod
    def propose(cls, search: Search, residuals: Array, hessian: Array, leaves: int) -> Proposal:
        """Grow a tree on some of the rows and sources. A leaf has slopes in those of its path."""
        rng, (edges, n_bins), (by_source, by_row) = search.rng, search.edges, search.bins
        residuals, hessian = _one_output(residuals, hessian, rng)
        n_rows, n_sources = len(hessian), len(n_bins)
        width = min(max(round(settings.SUBSAMPLE * n_sources), 3), settings.TREE_COLUMNS)
        sources = search.draw(np.sqrt(search.shares), width)
        # The rows are shuffled, so a window of them is a random sample, and quick to read.
        size = math.ceil(settings.SUBSAMPLE * n_rows)
        start = int(rng.integers(n_rows))
        rows = np.arange(start, start + size, dtype=np.uint32)
        rows[n_rows - start :] -= n_rows

        noise = float(residuals @ residuals / hessian.sum()) + 1e-30
        jitter = rng.standard_normal((2 * leaves, len(sources)), dtype=np.float32)
        jitter *= settings.CUT_JITTER * noise**0.5
        cuts, scores = np.empty((leaves, 3), dtype=np.int32), np.empty((leaves, 3))
        paths = np.empty((leaves, min(settings.SLOPES, len(sources))), dtype=np.uint32)
        paths[0] = sources[: paths.shape[1]]
        leaves = kernels.grow_tree(
            *(by_row, sources, n_bins, search.signs, rows, residuals, hessian),
            settings.PENALTY,
            settings.LEAST_LEAF,
            *(jitter, cuts, scores, paths),
        )
        parents, features, last_bins = cuts[1:leaves].T
        search.credit(features, scores[1:leaves, 0] / noise)

        tree = cls(features.astype(np.uint32), parents.copy(), edges[features, last_bins])
        labels = np.empty((1, by_source.shape[1]), dtype=np.int32)
        starts = np.array([0, leaves - 1], dtype=np.uint32)
        if leaves <= kernels.MOST_BINS:
            V, rules = by_source, (parents.astype(np.uint8), last_bins.astype(np.uint8))
        else:
            V, rules = search.ranked, (tree.parents, tree.thresholds)
        kernels.label_trees(V, starts, tree.features, *rules, starts[:1], labels)
        slopes = search.scale()[paths[:leaves]]
        return Proposal(tree, labels[0], slopes, "searched", scores[:leaves, 1:])

    @classmethod
    def labeller(cls, partitions: Sequence[Self], places: Array) -> Labeller:
        starts = starts_of([len(tree.parents) for tree in partitions])
        features = joined([tree.features for tree in partitions], np.uint32)
        parents = joined([tree.parents for tree in partitions], np.int32)
        thresholds = joined([tree.thresholds for tree in partitions], np.float32)
        fit_a_byte = np.diff(starts).max() < kernels.MOST_BINS
        bins_pay = fit_a_byte and len(features) > _CUTS_TO_BIN * len(np.unique(features))

        @functools.cache
        def in_bins() -> tuple[Array, ...]:
            read, edges, columns, last_bins = _as_bins(features, thresholds)
            return read, edges, columns, parents.astype(np.uint8), last_bins

        def label(V: Array, out: Array) -> None:
            if bins_pay and V.shape[1] >= _ROWS_TO_BIN:
                read, edges, *cuts = in_bins()
                V = kernels.bin_values(V[read].astype(np.float32), edges)
            else:
                V, cuts = V.astype(np.float32, copy=False), [features, parents, thresholds]
            kernels.label_trees(V, starts, *cuts, places, out)

        return label

    @classmethod
    def onnx(cls, g: Any, V: str, partitions: Sequence[Self]) -> str:
        trees = []
        for tree in partitions:
            # Going backward, ``following`` has the next cut of each leaf, or the leaf itself as ~k.
            following = [~leaf for leaf in range(tree.n_clusters)]
            children = np.empty((len(tree.parents), 2), dtype=int)
            for cut, parent in reversed(list(enumerate(tree.parents.tolist()))):
                children[cut] = following[parent], following[cut + 1]
                following[parent] = cut
            trees.append((tree.features, tree.thresholds, children))
        return g.leaves(g.cast(V, np.float32), trees)


def _as_bins(features: Array, thresholds: Array) -> tuple[Array, Array, Array, Array]:
    """Make the cuts' distinct thresholds the edges of columns of bins, as many as a feature needs.

    Return each column's feature and edges, and each cut's column and last bin below it.
    """
    read: list[int] = []
    edges: list[Array] = []
    columns, last_bins = np.empty(len(features), np.uint32), np.empty(len(features), np.uint8)
    width = kernels.MOST_BINS - 1
    for feature in np.unique(features):
        cuts = np.flatnonzero(features == feature)
        distinct, ranks = np.unique(thresholds[cuts], return_inverse=True)
        columns[cuts], last_bins[cuts] = len(read) + ranks // width, ranks % width
        for first in range(0, len(distinct), width):
            read.append(feature)
            edges.append(np.full(kernels.MOST_BINS, np.inf, np.float32))
            part = distinct[first : first + width]
            edges[-1][: len(part)] = part
    return np.array(read), np.array(edges), columns, last_bins


def _one_output(residuals: Array, hessian: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """Reduce the derivatives of many classes to those along a random contrast of them."""
    if len(residuals) == 1:
        return residuals[0], hessian[0]
    contrast = rng.standard_normal(len(residuals), dtype=np.float32)
    contrast -= contrast.mean()
    contrast /= np.linalg.norm(contrast)
    return contrast @ residuals, np.square(contrast) @ hessian
