"""Nearest-neighbour votes in which equally distant rows share the last places.

Identical points are merged into cells that hold a weight per class. A search then costs the same
however many copies a point has, and the order of the rows plays no part.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from kfc_core import Array
from kfc_core.numerics import row_blocks
from kfc_subspace.merging import distinct
from kfc_subspace.proposals import EXPONENTS, MetricSearch, MinkowskiSearch


@dataclass(frozen=True)
class Rule:
    """How neighbours vote: how many, whether by inverse distance, and in which metric."""

    k: int
    by_distance: bool
    metric: Any

    @property
    def exponent(self) -> float | None:
        """The Minkowski exponent, if the metric has one."""
        return EXPONENTS.get(self.metric) if isinstance(self.metric, str) else None


class Cells:
    """Training rows ``X`` (rows, columns), with class codes ``y`` and positive weights."""

    def __init__(self, X: Array, y: Array, weights: Array, n_classes: int, rule: Rule) -> None:
        self.rule = rule
        self.points, index = distinct(X)
        totals = np.bincount(index * n_classes + y, weights, len(self.points) * n_classes)
        self.totals: Array = totals.reshape(-1, n_classes)
        self._rows = index, y, weights
        self._prepare()

    def __getstate__(self) -> dict[str, Any]:
        # Plain arrays only: the search is rebuilt, whatever scipy is installed by then.
        return {"rule": self.rule, "points": self.points, "totals": self.totals}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.rule, self.points, self.totals = state["rule"], state["points"], state["totals"]
        self._prepare()

    def _prepare(self) -> None:
        self._weights = np.einsum("nc->n", self.totals)
        self._search: MinkowskiSearch | MetricSearch
        if exponent := self.rule.exponent:
            self._search = MinkowskiSearch(self.points, exponent)
        else:
            self._search = MetricSearch(self.points, self.rule.metric)

    def votes(self, X: Array) -> Array:
        """Return the class shares for new rows, (rows, classes)."""
        queries, index = distinct(X)
        totals, _ = self._gather(queries, None, None)
        return _normalised(totals).take(index, axis=0)

    def leave_one_out(self) -> Array:
        """Return the class shares for each training row, without that row, (rows, classes)."""
        cell, y, weights = self._rows
        # Rows that leave the same weight behind in the same cell have the same neighbours.
        if weights.min() == weights.max():
            home, index = np.arange(len(self._weights)), cell
            remaining = self._weights - weights[0]
        else:
            home, index = cell, np.arange(len(cell))
            remaining = self._weights[cell] - weights
        others, home_share = np.zeros((len(home), self.totals.shape[1])), np.ones(len(home))
        # A cell that still holds k rows needs no search, unless others can be at distance 0 too.
        short = np.flatnonzero(remaining < (self.rule.k if self.rule.exponent else np.inf))
        queries = self.points.take(home[short], axis=0)
        others[short], home_share[short] = self._gather(queries, home[short], remaining[short])
        totals = self.totals.take(cell, axis=0)
        totals[np.arange(len(y)), y] -= weights
        totals *= home_share.take(index)[:, None]
        totals += others.take(index, axis=0)
        return _normalised(totals)

    def _gather(
        self, queries: Array, home: Array | None, remaining: Array | None
    ) -> tuple[Array, Array]:
        """Return the weighted class totals of each query's neighbours, and its home cell's share.

        For leave-one-out, ``home`` is the cell that each query is in. That cell counts as holding
        only the ``remaining`` weight, and is left out of the totals.
        """
        n_cells, n_classes = self.totals.shape
        others, home_share = np.empty((len(queries), n_classes)), np.zeros(len(queries))
        # A query is searched again, twice as widely, until no point tied with its k-th is missing.
        pending, width = np.arange(len(queries)), self.rule.k + 2
        proposed = self._search.at_once(queries, home, width)
        while len(pending):
            width, unsure = min(width, n_cells), []
            for block in row_blocks(len(pending), width * n_classes, 2**16):
                rows = pending[block]
                found, distances, reach = (
                    [part[..., block] for part in proposed]
                    if proposed
                    else self._search.nearest(queries.take(rows, axis=0), width)
                )
                weights = self._weights.take(found)
                if home is not None and remaining is not None:
                    is_home = found == home[rows]
                    np.copyto(weights, remaining[rows], where=is_home)
                shares, radius = _shares(distances, weights, self.rule)
                if home is not None:
                    home_share[rows] = shares.sum(axis=0, where=is_home)
                    shares[is_home] = 0
                others[rows] = np.einsum("wq,wqc->qc", shares, self.totals.take(found, axis=0))
                unsure.append(rows[reach <= radius])
            pending = np.concatenate(unsure) if width < n_cells else pending[:0]
            proposed, width = None, width * 2
        return others, home_share


def _shares(distances: Array, weights: Array, rule: Rule) -> tuple[Array, Array]:
    """Return how much each neighbour counts, (width, queries), and the k-th distance.

    With weight a nearer than that distance and b at it, the shares 1 and (k - a) / b are given as
    b and k - a: whole numbers, so that classes with equal votes come out exactly equal.
    """
    radius = np.where(weights.cumsum(axis=0) >= rule.k, distances, np.inf).min(axis=0)
    nearer, tied = distances < radius, distances == radius
    a, b = (weights * nearer).sum(axis=0), (weights * tied).sum(axis=0)
    shares = nearer * np.where(b > 0, b, 1) + tied * np.maximum(rule.k - a, 0)
    if rule.by_distance:
        zero = distances == 0
        shares /= np.where(zero, np.inf, np.sqrt(distances) if rule.exponent == 2 else distances)
        shares = np.where((weights * zero).any(axis=0), zero, shares)
    return shares, radius


def _normalised(totals: Array) -> Array:
    totals /= np.einsum("nc->n", totals)[:, None]
    return totals


def counted_votes(votes: Array, hard: bool) -> Array:
    """Return votes (..., classes) as the ensemble counts them: hard ones are one-hot."""
    if not hard:
        return votes
    return (votes.argmax(axis=-1)[..., None] == np.arange(votes.shape[-1])).astype(float)
