"""Labels for items, from a table with a row per rating."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import betaincinv

from kfc_core import BaseTieBreaker, Rows, lift_winners
from kfc_vote.crowd import (
    by_rating,
    check_size,
    class_probabilities,
    expected_counts,
    fit_crowd,
    label_counts,
)
from kfc_vote.long_vote import vote
from kfc_vote.raters import Raters, estimate_raters
from kfc_vote.ratings import Ratings, read_ratings
from kfc_vote.ties import FirstTieBreaker, make_rule

#: The most cells in the table of probabilities, items × classes.
MOST_CELLS = 200_000_000
_METHODS = ("dawid_skene", "majority_vote")


@dataclass(frozen=True, eq=False, repr=False)
class AggregatedLabels:
    """What `aggregate_labels` found. Items, raters and classes are sorted, under your names.

    Attributes
    ----------
    labels : pandas.Series
        Each item's label: the likeliest class, or the known one.
    probabilities : pandas.DataFrame
        A row per item and a column per class. For the plain vote, the shares of the ratings.
    raters : pandas.DataFrame
        A row per rater: the ``count`` of ratings, the estimated ``accuracy``, and its 95% interval
        from ``accuracy_low`` to ``accuracy_high``.
    confusion : pandas.DataFrame
        A row per rater and true class, and a column per label. ``confusion.loc[name]`` is one
        rater's matrix, whose rows sum to 1.

    See Also
    --------
    aggregate_labels : Returns this.

    Examples
    --------
    >>> import pandas as pd
    >>> from kfc_vote import aggregate_labels
    >>> table = pd.DataFrame({"item": [1, 1, 2, 2], "rater": [*"abab"], "label": [*"xxyy"]})
    >>> result = aggregate_labels(table)
    >>> result
    AggregatedLabels(2 items, 2 raters, 2 classes)
    >>> result.labels.to_dict()
    {1: 'x', 2: 'y'}
    """

    labels: pd.Series
    probabilities: pd.DataFrame
    raters: pd.DataFrame
    confusion: pd.DataFrame

    def __repr__(self) -> str:
        n_items, n_classes = self.probabilities.shape
        return (
            f"AggregatedLabels({n_items:,} items, {len(self.raters):,} raters, {n_classes} classes)"
        )


def aggregate_labels(
    table: Rows,
    *,
    item: Hashable = "item",
    rater: Hashable = "rater",
    label: Hashable = "label",
    gold: pd.Series | Mapping[Any, Any] | None = None,
    method: str | None = None,
    tie_break: str | BaseTieBreaker | None = None,
    tie_break_params: Mapping[str, Any] | None = None,
    random_state: Any = None,
) -> AggregatedLabels:
    """Find each item's label, and each rater's accuracy, from a table with a row per rating.

    Parameters
    ----------
    table : pandas or polars DataFrame
        A row without a label is an abstention. A rater's repeated ratings of an item all count.
    item, rater, label : column names, default="item", "rater", "label"
        The columns that say what was rated, by whom, and as what.
    gold : pandas.Series or dict, optional
        The known labels of some items, by item. They guide the fit, and are kept in the result.
    method : {"dawid_skene", "majority_vote"}, optional
        "dawid_skene" weighs each rating by its rater's estimated confusion matrix. Under
        "majority_vote" all count alike, and the raters are scored against the vote. By default
        "dawid_skene", unless a tie rule is given.
    tie_break : str or BaseTieBreaker, optional
        The vote's tie rule. By default the tied label that the table has first for the item wins.
        A rule that learns needs ``gold``.
    tie_break_params : dict, optional
        The tie rule's parameters.
    random_state : int, optional
        Passed to a tie rule that takes it.

    Returns
    -------
    AggregatedLabels
        With the pandas objects ``labels``, ``probabilities``, ``raters`` and ``confusion``.

    See Also
    --------
    DawidSkeneCombiner : The same model, on a table with a column per rater. It can label new rows.
    MajorityVoteCombiner : The plain vote on such a table.

    References
    ----------
    A. P. Dawid and A. M. Skene (1979). Maximum likelihood estimation of observer error-rates using
    the EM algorithm. Applied Statistics 28(1), 20-28.

    Examples
    --------
    >>> import pandas as pd
    >>> from kfc_vote import aggregate_labels
    >>> table = pd.DataFrame({
    ...     "item": ["q1", "q1", "q1", "q2", "q2", "q2"],
    ...     "rater": ["a", "b", "c", "a", "b", "c"],
    ...     "label": ["pass", "pass", "fail", "fail", "fail", "fail"],
    ... })
    >>> result = aggregate_labels(table)
    >>> result.labels.to_dict()
    {'q1': 'pass', 'q2': 'fail'}
    >>> result.raters["accuracy"].idxmin()
    'c'
    """
    if method not in (None, *_METHODS):
        raise ValueError(f"method must be one of {list(_METHODS)}, got {method!r}.")
    rule = make_rule(tie_break, tie_break_params, random_state)
    if method == "dawid_skene" and rule is not None:
        raise ValueError("tie_break is a setting of method='majority_vote', not of 'dawid_skene'.")
    ratings = read_ratings(table, item, rater, label, gold)
    matrix, n_classes = _as_matrix(ratings), len(ratings.classes)
    known = np.flatnonzero(ratings.gold >= 0)
    if method != "majority_vote" and rule is None:
        raters, prior, correlation, _ = fit_crowd(matrix, n_classes, ratings.gold)
        proba = class_probabilities(matrix, by_rating(raters.evidence), prior, correlation).T
        winners, answers = proba.argmax(axis=1), ratings.classes
    else:
        counts, raters = label_counts(matrix, n_classes), None
        winners, answers = vote(ratings, counts, rule or FirstTieBreaker())
        proba = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
        lift_winners(proba, np.where(winners < n_classes, winners, -1))
    winners[known], proba[known] = ratings.gold[known], 0
    proba[known, winners[known]] = 1
    if raters is None:
        leading = proba >= proba.max(axis=1, keepdims=True) - 1e-12  # a tie is half right
        truth = leading.T / leading.sum(axis=1)
        raters = estimate_raters(*expected_counts(matrix.T, truth, np.ones(len(proba))))
    classes = pd.Index(ratings.classes, name=label)
    return AggregatedLabels(
        pd.Series(answers.take(winners), ratings.items, name=label),
        pd.DataFrame(proba, ratings.items, classes, copy=False),
        *_describe(raters, ratings, classes),
    )


def _as_matrix(ratings: Ratings) -> sparse.csr_array:
    """Return the counts of ratings, with a row per item and a column per (label, rater)."""
    n_items, n_raters, n_classes = len(ratings.items), len(ratings.raters), len(ratings.classes)
    check_size(n_raters, n_classes)
    if n_items * n_classes > MOST_CELLS:
        raise ValueError(
            f"aggregate_labels takes items × classes up to {MOST_CELLS:,}, got {n_items:,} items "
            f"and {n_classes:,} classes."
        )
    cells = ratings.item, ratings.label * np.int32(n_raters) + ratings.rater
    shape = n_items, n_classes * n_raters
    return sparse.csr_array((np.ones(len(ratings.item)), cells), shape=shape)


def _describe(
    raters: Raters, ratings: Ratings, classes: pd.Index
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the table of raters, and that of their confusion matrices."""
    names, right = ratings.raters, raters.accuracy * raters.support
    low, high = betaincinv(right + 0.5, raters.support - right + 0.5, [[0.025], [0.975]])
    columns = {
        "count": np.bincount(ratings.rater, minlength=len(names)),
        "accuracy": raters.accuracy,
        "accuracy_low": np.minimum(low, raters.accuracy),
        "accuracy_high": np.maximum(high, raters.accuracy),
    }
    rows = pd.MultiIndex(
        [names, classes],
        np.divmod(np.arange(len(names) * len(classes)), len(classes)),
        names=[names.name, "truth"],
        verify_integrity=False,
    )
    matrices = raters.confusion.transpose(2, 0, 1).reshape(len(rows), -1)
    return pd.DataFrame(columns, names, copy=False), pd.DataFrame(
        matrices, rows, classes, copy=False
    )
