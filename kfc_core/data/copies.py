"""How many independent cases a table holds, whether it repeats its rows or weighs them.

A *case* is a distinct pair of inputs and outcome. Its count, in rows or in weight, may be that many
independent draws, as in a table of counts; or one draw, as after a join or with a survey's weights.
Held-out scores are fair only if draws are split between the folds and copies are not.

The table itself tells the two apart: equal inputs of independent draws have outcomes that differ,
and copies never do. So a count c stands for c to a power, between 0 and 1, of draws.
"""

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
#: Equal inputs that disagree this share as often as any two rows do are wholly independent draws.
_INDEPENDENT = 0.5
#: If rows that differ only in their numbering disagree less than this, the numbers say nothing.
_UNINFORMATIVE = 0.05
#: A column of whole numbers, names or times may number the rows though this share of it repeats.
_STRAY_REPEATS = 0.02


def count_draws(table: Rows, y: Array, counts: Array | None = None) -> tuple[Array, Array] | None:
    """Return each row's case, and each case's draws; or None if each row is one draw of its own."""
    try:
        X = comparable(table)
    except (TypeError, ValueError):  # members may take anything, such as graphs or lists of words
        return None
    outcomes = pd.factorize(y)[0]
    weights = np.ones(len(y)) if counts is None else counts
    cells = _cells(X, outcomes)
    if counts is None and cells.max() + 1 == len(y):
        return None
    cases = _cases(cells, outcomes)
    n_cases = np.count_nonzero(case_counts := np.bincount(cases, weights))

    # Independent draws share a case only where the outcomes are few.
    discrete = 1 - (np.count_nonzero(np.bincount(outcomes, weights)) - 1) / n_cases
    independent = min(_disagreement(cells, cases, outcomes, weights) / _INDEPENDENT, 1) * discrete
    power = max(independent**2, 1 / (1 + (n_cases / _FEW_CASES) ** 4))
    draws = np.maximum(case_counts, 1) ** power
    most_rows = len(y) + np.clip(_ROWS_PER_CASE * n_cases, *_ADDED_ROWS)
    draws *= min(most_rows / draws.sum(), 1)
    draws = np.maximum(np.rint(draws), 1).astype(np.intp)
    return None if np.array_equal(draws, np.bincount(cases)) else (cases, draws)


def deal(cases: Array, draws: Array) -> Array:
    """Deal each case's rows out among its draws, and return each row's draw, numbered from 0."""
    repeat = pd.Series(cases).groupby(cases).cumcount().to_numpy()
    return pd.factorize(cases * draws.max() + repeat % draws[cases])[0]


def _cells(X: Rows, outcomes: Array) -> Array:
    """Number the distinct rows. Columns that only number them are passed over."""
    if not sparse.issparse(X):
        head = np.sort(X[:1000], axis=0)
        repeats = np.count_nonzero(head[1:] == head[:-1], axis=0)
        counters = (repeats <= _STRAY_REPEATS * len(head)) & (head == np.floor(head)).all(axis=0)
        if counters.any() and not counters.all():
            cells = distinct_rows(X[:, ~counters])
            cases = _cases(cells, outcomes)
            if _disagreement(cells, cases, outcomes, np.ones(len(cells))) < _UNINFORMATIVE:
                return cells
    return distinct_rows(X)


def _cases(cells: Array, outcomes: Array) -> Array:
    return pd.factorize(cells * (outcomes.max() + 1) + outcomes)[0]


def _disagreement(cells: Array, cases: Array, outcomes: Array, counts: Array) -> float:
    """Return how often two draws of a cell differ in outcome, over how often any two draws do."""
    cell_counts, case_counts = np.bincount(cells, counts), np.bincount(cases, counts)
    unlike = counts @ (1 - case_counts[cases] / np.maximum(cell_counts[cells], 1e-300))
    shares = np.bincount(outcomes, counts) / counts.sum()
    expected = np.maximum(cell_counts - 1, 0).sum() * (1 - shares @ shares)
    return float(unlike / expected) if expected > 0 else 0.0
