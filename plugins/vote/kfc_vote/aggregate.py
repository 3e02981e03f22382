"""Labels for items, from a table with a row per rating."""

import warnings
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import betaincinv

from kfc_core import (
    Array,
    BaseTieBreaker,
    Rows,
    as_labels,
    classes_of,
    encode_votes,
    lift_winners,
    warn_of_spellings,
)
from kfc_vote import crowd
from kfc_vote.agreement import nominal_alpha
from kfc_vote.long_vote import vote
from kfc_vote.raters import accuracies, confusion_matrices
from kfc_vote.ratings import Columns, Ratings, read_ratings
from kfc_vote.ties import FirstTieBreaker, make_rule

#: The most cells in the table of probabilities, items × classes.
MOST_CELLS = 200_000_000
#: More numbers than this, on which raters seldom agree, are likely to be scores.
MOST_GRADES = 10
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
    agreement : float
        Krippendorff's alpha for labels: 1 if the raters always agree, and 0 at chance.
    """

    labels: pd.Series
    probabilities: pd.DataFrame
    raters: pd.DataFrame
    confusion: pd.DataFrame
    agreement: float

    def __repr__(self) -> str:
        n_items, n_classes = self.probabilities.shape
        return (
            f"AggregatedLabels({n_items:,} items, {len(self.raters):,} raters, {n_classes} classes)"
        )


def aggregate_labels(
    table: Rows,
    *,
    item: Columns = "item",
    rater: Columns = "rater",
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
        A row without a label is an abstention. A rater's repeats of an item share one vote.
    item, rater, label : column names, default="item", "rater", "label"
        What was rated, by whom, and as what. The first two may be lists of columns.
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

    See Also
    --------
    DawidSkeneCombiner : The same model, on a table with a column per rater. It can label new rows.
    aggregate_scores : For numbers and ordered categories.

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
    ratings = read_ratings(table, {"item": item, "rater": rater, "label": label}, gold)
    ratings, classes, known = _read_classes(ratings, len(ratings.item) < len(table))
    matrix, n_classes = _as_matrix(ratings, len(classes)), len(classes)
    votes = crowd.label_counts(matrix, n_classes)
    agreement = nominal_alpha(matrix, votes)
    _warn_of_scores(ratings.answers, agreement)

    if method == "majority_vote" or rule is not None:
        winners, answers = vote(ratings, classes, known, votes, rule or FirstTieBreaker())
        proba = crowd.keep_gold(votes / np.maximum(votes.sum(axis=1, keepdims=True), 1), known)
        leading = proba == proba.max(axis=1, keepdims=True)  # a tie is half right
        truth = leading / leading.sum(axis=1, keepdims=True)
        confusion = confusion_matrices(crowd.expected_counts(matrix, truth), np.zeros(1))
        winners = np.where(known < 0, winners, known)
        lift_winners(proba, np.where(winners < n_classes, winners, -1))
    else:
        model, confusion, _ = crowd.fit_crowd(matrix, votes, known, np.ones(len(known)))
        truth = proba = crowd.keep_gold(crowd.class_probabilities(matrix, model), known)
        winners, answers = proba.argmax(axis=1), classes

    names = pd.Index(answers, name=label)
    if getattr(dtype := ratings.answers.dtype, "ordered", False):
        categories = dtype.categories.append(names).unique()
        names = pd.CategoricalIndex(names, categories, ordered=True, name=label)
    columns = names[:n_classes]
    rows = pd.MultiIndex.from_product([ratings.raters, columns.rename("truth")])
    matrices = confusion.transpose(2, 0, 1).reshape(len(rows), -1)
    return AggregatedLabels(
        pd.Series(names.take(winners), ratings.items),
        pd.DataFrame(proba, ratings.items, columns, copy=False),
        _describe_raters(ratings, matrix, truth * crowd.verifiable(votes, known)[:, None]),
        pd.DataFrame(matrices, rows, columns, copy=False),
        agreement,
    )


def _read_classes(ratings: Ratings, abstentions: bool) -> tuple[Ratings, Array, Array]:
    """Return the ratings with positions among the classes, those, and each item's class or -1."""
    answers, truth = ratings.answers, as_labels(ratings.gold)
    labels = as_labels(answers.to_series())
    if labels.dtype.kind == "f" and abstentions:  # they alone may have made floats of integers
        labels = np.append(labels, np.nan)
    classes = given = classes_of(None, labels)
    if len(truth):
        try:
            classes = classes_of(given, truth)
        except ValueError as error:
            raise ValueError(f"gold does not match the column {answers.name!r}. {error}") from None
    if len(classes) > len(given):
        extra = np.setdiff1d(classes, given).tolist()
        message = f"gold has the labels {extra[:10]}, which no rater gives. Misspelt?"
        warnings.warn(message, UserWarning, stacklevel=3)
    warn_of_spellings(classes)
    if getattr(answers.dtype, "ordered", False):
        classes = classes[np.argsort(answers.categories.get_indexer(classes), kind="stable")]
    known = np.full(len(ratings.items), -1)
    known[ratings.gold.index] = encode_votes(truth, classes)[0]
    answer = encode_votes(labels, classes)[0][ratings.answer]
    return ratings._replace(answer=answer), classes, known


def _as_matrix(ratings: Ratings, n_classes: int) -> sparse.csr_array:
    """Return the votes, with a row per item and a column per (label, rater)."""
    n_items, n_raters = len(ratings.items), len(ratings.raters)
    crowd.check_size(n_raters, n_classes)
    if n_items * n_classes > MOST_CELLS:
        raise ValueError(
            f"aggregate_labels takes items × classes up to {MOST_CELLS:,}, got {n_items:,} items "
            f"and {n_classes:,} classes. For scores, use aggregate_scores."
        )
    cells = ratings.item, ratings.answer * np.int32(n_raters) + ratings.rater
    return sparse.csr_array((ratings.shares(), cells), shape=(n_items, n_classes * n_raters))


def _warn_of_scores(answers: pd.Index, agreement: float) -> None:
    if answers.dtype.kind not in "iuf":
        return
    if (answers.to_numpy() % 1).any() or (len(answers) > MOST_GRADES and not agreement > 0.5):
        message = (
            f"The column {answers.name!r} holds {len(answers):,} numbers, and each is a class "
            "without an order. If they are scores, use aggregate_scores; if not, make them text."
        )
        warnings.warn(message, UserWarning, stacklevel=3)


def _describe_raters(ratings: Ratings, matrix: sparse.csr_array, truth: Array) -> pd.DataFrame:
    """Return each rater's number of ratings, and accuracy with its interval."""
    counts, squares = (crowd.expected_counts(matrix, terms) for terms in (truth, truth**2))
    accuracy, seen = accuracies(counts)
    # Items whose truth is in doubt say less about a rater (the missing information principle).
    missing = (counts.trace() - squares.trace()) / (accuracy * (1 - accuracy))
    effective = np.maximum(seen - missing, 1)
    right, wrong = accuracy * effective, (1 - accuracy) * effective
    low, high = betaincinv(right + 0.5, wrong + 0.5, [[0.025], [0.975]])
    columns = {
        "count": np.bincount(ratings.rater, minlength=len(ratings.raters)),
        "accuracy": accuracy,
        "accuracy_low": np.minimum(low, accuracy),
        "accuracy_high": np.maximum(high, accuracy),
    }
    return pd.DataFrame(columns, ratings.raters, copy=False)
