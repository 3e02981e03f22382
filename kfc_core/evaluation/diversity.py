"""How differently the members err, pair by pair (Kuncheva and Whitaker's measures)."""

from typing import Any

import numpy as np
import pandas as pd

from kfc_core.arrays import Array, Rows
from kfc_core.data.checks import as_finite, check_sample_weight
from kfc_core.data.labels import encode_votes
from kfc_core.evaluation.precomputed import read_fitted, read_precomputed
from kfc_core.numerics.blocks import row_blocks


def diversity(
    model: Any, X: Rows, y: Rows = None, *, task: str | None = None, sample_weight: Rows = None
) -> pd.DataFrame:
    """Measure how differently the members err, on rows that they were not fitted on.

    Parameters
    ----------
    model, X, y
        A fitted KFC or Ensemble model, rows and their truth. For predictions laid out as for
        `compare_predictions`, call ``diversity(P, y)`` or ``diversity(None, P, y)``.
    task : {"classification", "regression"}, optional
        For precomputed predictions, where the guess from the data is wrong.
    sample_weight : array-like of shape (rows,), optional
        The rows' weights in every measure.

    Returns
    -------
    DataFrame
        One row per pair, indexed by (first, second). The last row, ("all", "all"), holds the mean
        over the pairs and the oracle of all members. For classification, where both vote, these
        are the measures of Kuncheva and Whitaker (Machine Learning 51, 2003):

        - ``disagreement``: the share where exactly one is right;
        - ``double_fault``: the share where both are wrong;
        - ``q_statistic``: Yule's Q, from -1 (they err on different rows) to 1;
        - ``error_correlation``: the correlation of being wrong;
        - ``oracle``: the share of all rows where at least one is right.

        For regression, ``disagreement`` is the root mean square difference, ``error_correlation``
        that of the residuals, and ``oracle`` the R² of the nearer member in each row. A measure
        that is undefined, as Q is for a member that never errs, is NaN.

    Examples
    --------
    >>> from kfc_core import diversity
    >>> table = diversity({"a": [0, 0, 1, 0], "b": [1, 0, 1, 1]}, [0, 0, 1, 1])
    >>> table.loc[("a", "b")].round(2).tolist()
    [0.5, 0.0, -1.0, -0.33, 1.0]
    """
    fitted = hasattr(model, "fit") and not hasattr(model, "shape")
    if y is None and not fitted and model is not None:
        model, X, y = None, model, X
    if y is None:
        raise ValueError("diversity needs the truth: diversity(model, X, y) or diversity(P, y).")
    given, y = read_precomputed(X, y, task) if model is None else read_fitted(model, X, y)
    if len(given.names) < 2:
        raise ValueError("Diversity needs two members or more, got 1.")
    weights = check_sample_weight(1.0 if sample_weight is None else sample_weight, len(y))
    assert weights is not None
    with np.errstate(divide="ignore", invalid="ignore"):
        if given.classes is None:
            measures, oracle = _of_values(as_finite(given.P, "P"), y, weights / weights.sum())
        else:
            truth, _ = encode_votes(y, given.classes)
            measures, oracle = _of_votes(given.codes(), truth, weights / weights.sum())
    first, second = np.triu_indices(len(given.names), k=1)
    pairs = [(given.names[i], given.names[j]) for i, j in zip(first, second, strict=True)]
    table = pd.DataFrame({name: square[first, second] for name, square in measures.items()})
    table.loc[len(table)] = {**table.mean(), "oracle": oracle}
    # Levels in the members' order keep the index sorted, so that look-ups by pair are silent.
    names = pd.Index(list(dict.fromkeys([*given.names, "all"])), dtype=object)
    codes = [names.get_indexer(side) for side in zip(*pairs, ("all", "all"), strict=True)]
    return table.set_axis(pd.MultiIndex([names, names], codes, names=["first", "second"]))


def _of_votes(codes: Array, truth: Array, weights: Array) -> tuple[dict[str, Array], float]:
    """Return each measure as a (members, members) array, and the oracle. Weights sum to 1."""
    size = codes.shape[1]
    right = codes == truth[:, None]
    joint = np.zeros((2 * size, 2 * size))
    for rows in row_blocks(len(codes), size):
        events = np.hstack([right[rows], ~right[rows] & (codes[rows] >= 0)]).astype(np.float64)
        joint += (events.T * weights[rows]) @ events
    both, first_only, neither = joint[:size, :size], joint[:size, size:], joint[size:, size:]
    second_only = first_only.T
    voted = both + first_only + second_only + neither
    alike, unlike = both * neither, first_only * second_only
    variance = (both + first_only) * (second_only + neither)
    measures = {
        "disagreement": (first_only + second_only) / voted,
        "double_fault": neither / voted,
        "q_statistic": (alike - unlike) / (alike + unlike),
        "error_correlation": (alike - unlike) / np.sqrt(variance * variance.T),
        "oracle": np.add.outer(np.diag(both), np.diag(both)) - both,
    }
    return measures, float(weights @ right.any(axis=1))


def _of_values(P: Array, y: Array, weights: Array) -> tuple[dict[str, Array], float]:
    """Return each measure as a (members, members) array, and the oracle. Weights sum to 1."""
    size = P.shape[1]
    bias = weights @ P - weights @ y
    covariance, apart, nearer = np.zeros((3, size, size))
    nearest = 0.0
    for rows in row_blocks(len(P), size):
        errors, share = np.ascontiguousarray(P[rows].T) - y[rows], weights[rows]
        centred, squares = errors - bias[:, None], errors**2
        covariance += (centred * share) @ centred.T
        nearest += squares.min(axis=0) @ share
        for j in range(size - 1):  # the upper triangle is all that is read
            apart[j, j + 1 :] += (errors[j + 1 :] - errors[j]) ** 2 @ share
            nearer[j, j + 1 :] += np.minimum(squares[j + 1 :], squares[j]) @ share
    spread = np.sqrt(np.diag(covariance))
    variance = weights @ (y - weights @ y) ** 2
    measures = {
        "disagreement": np.sqrt(apart),
        "error_correlation": covariance / np.outer(spread, spread),
        "oracle": 1 - nearer / variance,
    }
    return measures, float(1 - nearest / variance)
