"""Exact nearest neighbours that do not depend on row order or on the batch.

A tree, or a float32 matrix product with a bound on its error, only proposes candidates. Their
distances are then computed plainly, and all points as near as the k-th are kept.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from kfc_core import Array, Rows
from kfc_core.numerics import row_blocks

#: Squared distances this close, relative to their size, are equal.
_ROUNDING = 1e-9
#: A tree beats the matrix product from about 2^(columns + this) points.
_TREE_MARGIN = 6.5


@dataclass(frozen=True)
class Regions:
    """Each query's neighbours, nearest first, end to end: query i has ``starts[i]:starts[i + 1]``.

    ``ranks`` rises with the distance, and is equal for equally near points.
    """

    starts: Array
    points: Array
    ranks: Array

    def sums(self, values: Array) -> Array:
        """Sum ``values`` (points, ...) over each query's neighbours."""
        shape = len(self.starts) - 1, len(values)
        incidence = sparse.csr_array((np.ones(len(self.points)), self.points, self.starts), shape)
        return incidence @ values


class Neighbours:
    """Finds the nearest ``points`` (dense or CSR) until their ``counts`` add up to ``k``."""

    def __init__(self, points: Rows, counts: Array, k: int) -> None:
        self.points, self.counts, self.k = points, counts, k
        n_points, n_columns = points.shape
        self._width = min(k, n_points)
        self._tree = None
        if not sparse.issparse(points) and np.log2(n_points) > n_columns + _TREE_MARGIN:
            # Points that are stored leaf by leaf are read from the cache.
            self._order = KDTree(points, leafsize=32, balanced_tree=False).indices
            self._tree = KDTree(points[self._order], leafsize=32, balanced_tree=False)
        # The score ‖x‖² - 2q·x ranks the points as their distance does, and is one product.
        self._unit = float(abs(points).max()) or 1.0
        unit = points / self._unit
        self._terms = _with_column(-2 * unit, _squares(unit)).astype(np.float32)
        self._largest = _dense(abs(self._terms).max(axis=0)).ravel()
        if sparse.issparse(points):
            self._terms = self._terms.tocsc()  # so that a product visits only the queries' columns

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.points, self.counts, self.k)  # the rest is quickly rebuilt

    def around(self, queries: Rows) -> Iterator[tuple[slice, Regions]]:
        """Yield blocks of query rows with their neighbours."""
        propose = self._by_product if self._tree is None else self._by_tree
        cells = max(64 * self._width, len(self.counts) if self._tree is None else 0)
        for rows in row_blocks(queries.shape[0], cells, 2**20):
            block = queries[rows]
            yield rows, self._nearest(block, *propose(block))

    def _by_tree(self, queries: Array) -> tuple[Array, Array]:
        """Return (query, point) pairs that hold every neighbour, sorted by query."""
        assert self._tree is not None
        distances, found = self._tree.query(queries, self._width + 1)
        radius = distances[:, -2] * (1 + 4 * _ROUNDING)
        tied = np.flatnonzero(distances[:, -1] <= radius)
        # Where the next point is as near as the last, a ball finds all that are tied.
        balls = self._tree.query_ball_point(queries[tied], radius[tied], return_sorted=True)
        sizes = np.full(len(queries), self._width)
        sizes[tied] = [len(ball) for ball in balls]
        query_of = np.repeat(np.arange(len(queries)), sizes)
        in_ball = np.repeat(np.isin(np.arange(len(queries)), tied), sizes)
        points = np.empty(len(query_of), dtype=np.intp)
        points[in_ball] = [point for ball in balls for point in ball]
        points[~in_ball] = np.delete(found[:, :-1], tied, axis=0).ravel()
        return query_of, self._order[points]

    def _by_product(self, queries: Rows) -> tuple[Array, Array]:
        """Return such pairs too. The k-th least of the groups' minima bounds the k-th score."""
        n_queries, n_points = queries.shape[0], len(self.counts)
        left = _with_column(queries / self._unit, np.ones(n_queries))
        shrink = 1 / _dense(abs(left).max(axis=1)).reshape(-1, 1)  # keeps far queries in range
        left = left * shrink if not sparse.issparse(left) else left.multiply(shrink).tocsr()
        slack = (left.shape[1] + 4) * np.finfo(np.float32).eps * (abs(left) @ self._largest)
        depth = max(1, int(np.sqrt(n_points / self._width)))
        n_groups = -(-n_points // depth)
        # With the queries last, the groups' minima are a few passes over long runs of memory.
        scores = np.empty((depth * n_groups, n_queries), dtype=np.float32)
        scores[n_points:] = np.inf
        if sparse.issparse(left):
            scores[:n_points] = (self._terms @ left.T.astype(np.float32)).toarray()
        else:
            np.matmul(self._terms, left.T.astype(np.float32), out=scores[:n_points])
        grouped = scores.reshape(depth, -1)
        least = grouped.min(axis=0).reshape(n_groups, n_queries).T.copy()
        bound = np.partition(least, self._width - 1, axis=1)[:, self._width - 1] + slack
        bound = np.nextafter(bound.astype(np.float32), np.float32(np.inf))
        query_of, groups = np.divmod(np.flatnonzero(least <= bound[:, None]), n_groups)
        near = grouped.take(groups * n_queries + query_of, axis=1) <= bound[query_of]
        pairs, levels = np.divmod(np.flatnonzero(near.T), depth)
        return query_of[pairs], levels * n_groups + groups[pairs]

    def _nearest(self, queries: Rows, query_of: Array, points: Array) -> Regions:
        """Sort the candidates by exact distance, and cut each query's after the k-th distance."""
        cells_per_point = self.points.size // len(self.counts)
        distances = np.empty(len(points))
        for part in row_blocks(len(points), cells_per_point):
            differences = _rows(self.points, points[part]) - _rows(queries, query_of[part])
            distances[part] = _squares(differences)
        if ((distances[1:] < distances[:-1]) & (query_of[1:] == query_of[:-1])).any():
            order = np.argsort(distances)
            order = order[np.argsort(query_of[order].astype(np.uint16), kind="stable")]  # by radix
            points, distances = points[order], distances[order]
        firsts = np.searchsorted(query_of, np.arange(queries.shape[0]))
        new_rank = np.append(True, distances[1:] > distances[:-1] * (1 + _ROUNDING))
        new_rank[firsts] = True
        ranks = np.cumsum(new_rank) - 1
        counts = self.counts[points]
        before = np.cumsum(counts) - counts
        kept = before[new_rank][ranks] - before[firsts][query_of] < self.k
        starts = np.searchsorted(query_of[kept], np.arange(queries.shape[0] + 1))
        points, ranks = points[kept], ranks[kept]
        if not new_rank.all():  # equally near points in one order, so that sums round alike
            points = np.sort(ranks * len(self.counts) + points) % len(self.counts)
        return Regions(starts, points, ranks)


def _dense(values: Rows) -> Array:
    return values.toarray() if sparse.issparse(values) else values


def _rows(X: Rows, rows: Array) -> Rows:
    return X[rows] if sparse.issparse(X) else X.take(rows, axis=0)  # several times faster


def _squares(X: Rows) -> Array:
    return X.multiply(X).sum(axis=1) if sparse.issparse(X) else np.einsum("nd,nd->n", X, X)


def _with_column(X: Rows, column: Array) -> Rows:
    if sparse.issparse(X):
        return sparse.hstack([X, sparse.csr_array(column[:, None])], format="csr")
    return np.column_stack([X, column])
