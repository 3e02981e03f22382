"""How many independent cases a table holds, whether it repeats its rows or weighs them.

A *cell* is a distinct row of inputs, and a *case* is a cell with one outcome. A case's count, in
rows or in weight, may be that many independent draws, as in a table of counts; or one draw, as
after a join or with a survey's weights. Held-out scores are fair only if draws are split between
the folds and copies are not.

The table itself tells the two apart. Equal inputs of independent draws may differ in outcome, and
copies never do. And a few categories allow few different rows, so draws must repeat them, whatever
their outcomes. So a count c stands for c to a power, between 0 and 1, of draws.
"""

import math

import numpy as np
import pandas as pd
from scipy import sparse

from kfc_core.arrays import Array, Rows
from kfc_core.numerics.equal_rows import comparable, distinct_rows

#: Counts are written out as at most this many more rows for each case, within these bounds.
_ROWS_PER_CASE, _ADDED_ROWS = 100, (20_000, 200_000)
#: Well below this many cases, a table lists the cells of a design. To hold a cell out whole would
#: lose what only it shows, so its counts are taken at their word.
_FEW_CASES = 24
#: If this share as many cells have mixed outcomes as chance would give, all draws are independent.
_INDEPENDENT = 0.5
#: If rows that differ only in their numbering disagree less than this, the numbers say nothing.
_UNINFORMATIVE = 0.05
#: Row numbers span at most so many times the rows, and at most this share of them repeat. Amounts
#: that were as close together would repeat more often.
_NUMBERS_SPAN, _STRAY_REPEATS = 20, 0.005


def count_draws(
    table: Rows, y: Array, counts: Array | None = None, *, is_category: Array | None = None
) -> tuple[Array, Array] | None:
    """Return each row's case, and each case's draws; or None if each row is one draw of its own.

    A case is a distinct pair of inputs and outcome. Its draws are the independent observations that
    its rows, with their ``counts``, stand for. ``is_category`` flags the columns that hold codes.
    """
    try:
        X = comparable(table)
    except (TypeError, ValueError):  # members may take anything, such as graphs or lists of words
        return None
    outcomes = pd.factorize(y)[0]
    weights = np.ones(len(y)) if counts is None else counts
    columns, cells = _cells(X, outcomes)
    if counts is None and cells.max() + 1 == len(y):
        return None
    cases = _cases(cells, outcomes)
    case_counts = np.bincount(cases, weights)
    n_cases = np.count_nonzero(case_counts)

    # Independent draws share a case only where the outcomes are few, or follow from the inputs.
    discrete = 1 - (np.count_nonzero(np.bincount(outcomes, weights)) - 1) / n_cases
    by_outcomes = min(_disagreement(cells, cases, outcomes, weights) / _INDEPENDENT, 1) * discrete
    by_inputs = 0.0
    if is_category is not None and is_category[columns].all():
        rows = np.flatnonzero(weights)
        levels = [len(pd.unique(X[rows, column])) for column in columns]
        coverage = len(pd.unique(cells[rows])) / math.prod(levels)
        # A level with a single case is lost whole if that is held out. A number has neighbours.
        by_inputs = coverage * max(discrete, max(levels) / n_cases)
    power = max(by_outcomes**2, by_inputs**2, 1 / (1 + (n_cases / _FEW_CASES) ** 4))
    draws = np.maximum(case_counts, 1) ** power
    most_rows = len(y) + np.clip(_ROWS_PER_CASE * n_cases, *_ADDED_ROWS)
    draws *= min(most_rows / draws.sum(), 1)
    draws = np.maximum(np.rint(draws), 1).astype(np.intp)
    return None if np.array_equal(draws, np.bincount(cases)) else (cases, draws)


def deal(cases: Array, draws: Array) -> Array:
    """Deal each case's rows out among its draws, and return each row's draw, numbered from 0."""
    repeat = pd.Series(cases).groupby(cases).cumcount().to_numpy()
    return pd.factorize(cases * draws.max() + repeat % draws[cases])[0]


def _cells(X: Rows, outcomes: Array) -> tuple[Array, Array]:
    """Return the columns, less any that only number the rows, and each row's cell."""
    columns = np.arange(X.shape[1])
    if not sparse.issparse(X) and 0 < len(counters := _counters(X)) < X.shape[1]:
        cells = distinct_rows(np.delete(X, counters, axis=1))
        cases = _cases(cells, outcomes)
        if _disagreement(cells, cases, outcomes, np.ones(len(cells))) < _UNINFORMATIVE:
            return np.delete(columns, counters), cells
    return columns, distinct_rows(X)


def _counters(X: Array) -> list[int]:
    """Return the columns of whole numbers that are nearly all distinct, and yet close together."""

    def repeats(columns: Array) -> Array:
        ordered = np.sort(columns, axis=0)
        return np.count_nonzero(ordered[1:] == ordered[:-1], axis=0)

    head, most = X[:1000].astype(np.float64), _STRAY_REPEATS * len(X)
    close = head.max(axis=0) <= head.min(axis=0) + _NUMBERS_SPAN * len(X)
    close &= (head == np.floor(head)).all(axis=0)
    candidates = np.flatnonzero(close & (repeats(head) <= min(most, len(head) / 2)))
    return candidates[repeats(X[:, candidates]) <= most].tolist()


def _cases(cells: Array, outcomes: Array) -> Array:
    return pd.factorize(cells * (outcomes.max() + 1) + outcomes)[0]


def _disagreement(cells: Array, cases: Array, outcomes: Array, counts: Array) -> float:
    """Return how many cells have mixed outcomes, over how many would with shuffled outcomes."""
    cell_counts, case_counts = np.bincount(cells, counts), np.bincount(cases, counts)
    is_mixed = np.bincount(cells, counts * (case_counts[cases] < cell_counts[cells])) > 0
    # Two draws agree with this chance, and it stands in for each further one's.
    shares = np.bincount(outcomes, counts) / counts.sum()
    expected = np.sum(1 - min(shares @ shares, 1) ** np.maximum(cell_counts - 1, 0))
    return float(is_mixed.sum() / expected) if expected > 0 else 0.0
