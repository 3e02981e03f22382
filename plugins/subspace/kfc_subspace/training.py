"""The training rows in an order that follows from their content, and their folds."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.model_selection import StratifiedKFold, check_cv

from kfc_core import Array, as_counts, count_draws
from kfc_subspace.cells import Cells, Rule

Subspace = tuple[int, ...]
Splits = list[tuple[Array, Array]]


@dataclass(frozen=True)
class Training:
    """Rows of positive weight, with class codes.

    ``splits`` is None for leave-one-out. ``as_given`` indexes the rows back into the user's order.
    """

    X: Array
    y: Array
    weights: Array
    classes: Array
    splits: Splits | None
    rule: Rule
    as_given: Array

    def cells(self, subspace: Subspace, rows: Any = slice(None)) -> Cells:
        """Return these rows, as seen in these columns."""
        X = self.X[:, subspace][rows]
        return Cells(X, self.y[rows], self.weights[rows], len(self.classes), self.rule)

    def held_out_votes(self, subspace: Subspace) -> Array:
        """Return a subspace's out-of-fold class shares, (rows, classes)."""
        if self.splits is None:
            return self.cells(subspace).leave_one_out()
        X, votes = self.X[:, subspace], np.empty((len(self.y), len(self.classes)))
        for train, test in self.splits:
            votes[test] = self.cells(subspace, train).votes(X[test])
        return votes


def make_training(
    X: Array, y: Array, classes: Array, sample_weight: Array | None, cv: Any, rule: Rule
) -> Training:
    """Keep a row for each draw, sorted, so that no sum depends on the order given."""
    weights = np.ones(len(y)) if sample_weight is None else sample_weight
    rows = np.flatnonzero(weights)
    rows = rows[_order(X[rows], y[rows])]
    drawn, counts = _draws(X[rows], y[rows], as_counts(weights[rows]))
    rows = rows[drawn]
    if rule.k > len(rows):
        raise ValueError(f"n_neighbors={rule.k} is more than the rows, n_samples={len(rows)}.")
    if isinstance(cv, str) and cv == "loo":
        splits, possible = None, len(rows) > rule.k
    else:
        folds = _folds(cv, X, classes[y], np.isin(np.arange(len(y)), rows))
        splits = [(_among(rows, train), _among(rows, test)) for train, test in folds]
        possible = len(splits) > 1 and min(len(train) for train, _ in splits) >= rule.k
    if not possible:
        splits = [(np.arange(len(rows)),) * 2]
    return Training(
        np.asfortranarray(X[rows]), y[rows], counts, classes, splits, rule, rows.argsort()
    )


def _draws(X: Array, y: Array, counts: Array) -> tuple[Array, Array]:
    """Return a row for each independent draw, and its weight. The median weight is 1.

    A copy would be its row's nearest neighbour, and a heavy row would fill all the places.
    """
    if (counted := count_draws(X, y, counts)) is None:
        return np.arange(len(y)), counts / np.median(counts)
    cases, draws = counted
    totals, drawn = np.bincount(cases, counts), np.arange(len(draws)).repeat(draws)
    weights = (totals / draws)[drawn]
    # Draws take equal parts of their case's weight. Each is the row, and the fold, in its middle.
    order = cases.argsort(kind="stable")
    places = counts[order].cumsum().searchsorted(weights.cumsum() - weights * (0.5 + 1e-6))
    return order[places], weights / np.median(weights)


def _among(rows: Array, part: Array) -> Array:
    return np.flatnonzero(np.isin(rows, part))


def _order(X: Array, y: Array) -> Array:
    """Sort rows by their bytes: any order that follows from the content will do."""
    table = np.ascontiguousarray(np.column_stack([X, y])) + 0.0  # -0.0 becomes 0.0
    return table.view(f"S{table.shape[1] * table.itemsize}").ravel().argsort(kind="stable")


def _folds(cv: Any, X: Array, labels: Array, counted: Array) -> Splits:
    if isinstance(cv, Integral) and int(cv) >= 2:
        rows = np.flatnonzero(counted)
        _, codes, sizes = np.unique(labels[rows], return_inverse=True, return_counts=True)
        if (n_folds := min(int(cv), sizes.min())) < 2:
            return []
        return [(rows[a], rows[b]) for a, b in StratifiedKFold(n_folds).split(rows, codes)]
    if isinstance(cv, str) or not (hasattr(cv, "split") or np.iterable(cv)):
        raise ValueError(f"cv must be 'loo', an int of 2 or more, or a splitter, got {cv!r}.")
    every = np.arange(len(X))
    try:
        splits = [(every[train], every[test]) for train, test in check_cv(cv).split(X, labels)]
    except (IndexError, TypeError, ValueError) as error:
        raise ValueError(f"cv cannot split these {len(X)} rows: {error}") from error
    tested = np.sort(np.concatenate([every[:0], *(test for _, test in splits)]))
    if not np.array_equal(tested, every) or any(np.isin(*split).any() for split in splits):
        raise ValueError(
            "cv must be a partition: each row is tested exactly once, by a fold that was not "
            f"trained on it. This {type(cv).__name__} is not; KFold and StratifiedKFold are."
        )
    return splits
