"""Find the points nearest to each query, with distances that can be compared for equality."""

from typing import Any, NamedTuple

import numpy as np
from scipy.spatial import cKDTree
from sklearn.neighbors import NearestNeighbors

from kfc_core import Array
from kfc_subspace import bands

#: The metrics whose distances are computed here, with their Minkowski exponents.
EXPONENTS = {
    **dict.fromkeys(["minkowski", "euclidean", "l2", "p"], 2.0),
    **dict.fromkeys(["manhattan", "cityblock", "l1"], 1.0),
    **dict.fromkeys(["chebyshev", "infinity"], np.inf),
}
# A search rounds in its own way, so its reach is cut a little. That only makes it widen.
_REACH_SHARE = 1 - 1e-9


class Proposal(NamedTuple):
    """Points and ascending distances, (width, queries). No other point is nearer than ``reach``."""

    found: Array
    distances: Array
    reach: Array


class MinkowskiSearch:
    """A search proposes; distances are then added up column by column, Euclidean ones squared."""

    def __init__(self, points: Array, exponent: float) -> None:
        self._points, self._exponent = points, exponent
        self._columns = np.ascontiguousarray(points.T)
        self._tree = cKDTree(points, balanced_tree=False, compact_nodes=False)

    def nearest(self, queries: Array, width: int) -> Proposal:
        """Propose ``width`` points for each query."""
        found = self._tree.query(queries, width, p=self._exponent)[1]
        found, distances = self._measure(found.reshape(-1, width), queries)
        return Proposal(found, distances, distances[-1] * _REACH_SHARE)

    def at_once(self, queries: Array, cells: Array | None, width: int) -> Proposal | None:
        """Propose for all queries by bands, if they beat the tree. ``cells``: their indices."""
        count, size = self._points.shape
        many = min(count, len(queries)) > max(count // 4, bands.FEWEST)
        if not (many and size == 2 and self._exponent == 2 and width <= bands.WIDEST):
            return None
        if cells is not None:
            found, reach = bands.propose(self._points, count, cells, width)
        else:  # a few at a time, or they would crowd the known points out of the rectangles
            parts = [
                bands.propose(
                    np.vstack([self._points, part]), count, count + np.arange(len(part)), width
                )
                for part in np.array_split(queries, 2 * len(queries) // count + 1)
            ]
            found, reach = map(np.concatenate, zip(*parts, strict=True))
        return Proposal(*self._measure(found, queries), reach**2)

    def _measure(self, found: Array, queries: Array) -> tuple[Array, Array]:
        found = np.ascontiguousarray(found.T)
        size = np.square if self._exponent == 2 else np.abs
        join = np.maximum if self._exponent == np.inf else np.add
        distances = np.zeros(found.shape)
        for column, query in zip(self._columns, np.ascontiguousarray(queries.T), strict=True):
            offsets = column.take(found)
            offsets -= query
            join(distances, size(offsets, out=offsets), out=distances)
        if len(unsorted := np.flatnonzero((distances[1:] < distances[:-1]).any(axis=0))):
            order = distances[:, unsorted].argsort(axis=0, kind="stable")
            found[:, unsorted], distances[:, unsorted] = (
                found[order, unsorted],
                distances[order, unsorted],
            )
        return found, distances


class MetricSearch:
    """Any other metric, with the distances that scikit-learn reports."""

    def __init__(self, points: Array, metric: Any) -> None:
        if metric in ("precomputed", "mahalanobis", "seuclidean", "pyfunc"):
            raise ValueError(
                f"metric={metric!r} needs more than a subspace's columns. Scale or whiten the "
                "columns first, or pass a function of two rows."
            )
        self._search = NearestNeighbors(metric=metric).fit(points)

    def nearest(self, queries: Array, width: int) -> Proposal:
        """Propose ``width`` points for each query."""
        distances, found = self._search.kneighbors(queries, width)
        if not np.isfinite(distances).all():
            raise ValueError(f"metric={self._search.metric!r} is undefined for some of these rows.")
        return Proposal(found.T, distances.T, distances[:, -1] * _REACH_SHARE)

    def at_once(self, queries: Array, cells: Array | None, width: int) -> None:
        """There is no quicker way for many queries."""
