"""The base class of quantifiers."""

import numbers
import warnings
from typing import Any, Self

import numpy as np
from sklearn.utils import Tags, check_random_state, check_scalar
from sklearn.utils.validation import check_is_fitted

from kfc_core import (
    Array,
    Estimator,
    Rows,
    atomic_fit,
    call_with,
    check_columns,
    check_target,
    count_rows,
    encode_votes,
    take_rows,
)
from kfc_core.numerics import row_blocks
from kfc_quantify.bags import Bags, stack_rows
from kfc_quantify.intervals import KeptRows, joined_interval
from kfc_quantify.shares import as_shares


class BaseQuantifier(Estimator):
    """Estimates the class shares of a bag of rows.

    Write ``_fit(X, y)``, which may also take ``groups``, and ``_predict(X)``, which returns one
    bag's shares. The public methods validate and then call these. Overriding ``fit`` and
    ``predict`` works too.

    Attributes
    ----------
    classes_ : array of shape (classes,)
        The sorted labels: the order of every vector of shares.
    n_classes_ : int
        The number of classes.
    train_prevalence_ : array of shape (classes,)
        The class shares of the training rows.

    See Also
    --------
    evaluate : Measures any quantifier on shifted bags.
    EoQ : An ensemble of any quantifier.

    Examples
    --------
    >>> from kfc_quantify import BaseQuantifier
    >>> class NoShift(BaseQuantifier):
    ...     def _predict(self, X):
    ...         return self.train_prevalence_
    >>> NoShift().fit([[0], [1], [2], [3]], ["a", "b", "b", "b"]).predict([[5]])
    array([0.25, 0.75])
    """

    #: Why the estimates say less than they seem to, if they do. Predicting warns with it.
    _caveat_: str | None = None
    #: For the intervals of a method that has no folds of its own.
    _kept_: KeptRows | None = None
    #: Set on the members of an ensemble, which checks groups and keeps rows only once.
    _is_member = False

    @atomic_fit
    def fit(self, X: Rows, y: Rows, groups: Rows = None) -> Self:
        """Learn from labelled rows.

        Parameters
        ----------
        X : table of shape (rows, columns)
            The training rows.
        y : array-like of shape (rows,)
            Their labels.
        groups : array-like of shape (rows,), optional
            Rows of one group never straddle a fold.
        """
        y = check_target(y, count_rows(X), labels=True)
        codes, self.classes_ = encode_votes(y)
        self.n_classes_ = len(self.classes_)
        if self.n_classes_ < 2:
            raise ValueError(
                f"Class shares need two classes or more, but y has {self.n_classes_} class(es): "
                f"{self.classes_.tolist()}. Every class must occur in training."
            )
        if groups is not None:
            groups = encode_votes(groups)[0]
            if groups.shape != y.shape or groups.min() < 0:
                raise ValueError(f"groups needs one label, not missing, for each of {len(y)} rows.")
            if not groups.any() and not self._is_member:  # a member's bag may be so by chance
                raise ValueError("groups holds a single group, so no fold can leave one out.")
        check_columns(self, X, reset=True)
        self.train_prevalence_ = np.bincount(codes) / len(codes)
        if hasattr(self, "_fit"):
            call_with(self._fit, X, y, groups=groups)
        return self

    def predict(self, X: Rows) -> Array:
        """Return the class shares of the bag ``X``, of shape (classes,)."""
        self._check_fitted()
        return self._estimate(X, self._as_bags([X]))[0]

    def predict_many(self, X: Any, indices: Rows = None) -> Array:
        """Return the class shares of many bags, of shape (bags, classes).

        Each row is classified once, and all bags are solved together.

        Parameters
        ----------
        X : iterable of tables, or table
            The bags or, with ``indices``, the table that they are drawn from.
        indices : iterable of integer arrays, optional
            Each bag's row positions in ``X``. Bags may overlap, repeat rows and differ in size.
        """
        self._check_fitted()
        if indices is not None:
            X, bags = Bags.from_indices(indices, self._check_table(X)).compact(X)
            return estimate(self, X, bags)
        if hasattr(X, "columns") or (getattr(X, "ndim", 0) == 2 and X.dtype.kind not in "OU"):
            raise ValueError("predict_many takes a list of bags, or one table with indices=.")
        tables = list(X)
        bags = self._as_bags(tables)
        return estimate(self, stack_rows(tables), bags)

    def predict_interval(
        self, X: Rows, confidence: float = 0.95, n_resamples: int = 500, random_state: Any = None
    ) -> tuple[Array, Array]:
        """Return a confidence interval for each class's share.

        It spans two bootstrap intervals: the method's own, and that of an unbiased estimate from
        held-out scores, which covers the error of training and the method's bias. `CC`, `PCC` and
        your own subclasses get only the first, which resamples the bag.

        Parameters
        ----------
        X : table of shape (rows, columns)
            The bag.
        confidence : float, default=0.95
            The share of bags whose interval should hold the truth.
        n_resamples : int, default=500
            The size of each bootstrap.
        random_state : int or RandomState, optional
            Seeds the resampling.

        Returns
        -------
        low, high : arrays of shape (classes,)
        """
        check_scalar(confidence, "confidence", numbers.Real, min_val=0, max_val=1)
        check_scalar(n_resamples, "n_resamples", numbers.Integral, min_val=2)
        self._check_fitted()
        n_rows = len(self._as_bags([X]).rows)
        rng = check_random_state(random_state)
        draws = self._bootstrap(X, n_rows, n_resamples, rng)
        return joined_interval(draws, self._unbiased_draws(X, n_resamples, rng), confidence)

    def _predict(self, X: Rows) -> Array:
        raise NotImplementedError(f"{type(self).__name__} must define _predict(X) or predict(X).")

    def _estimate(self, X: Rows, bags: Bags) -> Array:
        """Return the shares of every bag. Built-in methods replace this loop."""
        return _one_by_one(self, self._predict, X, bags)

    def _bootstrap(self, X: Rows, n_rows: int, count: int, rng: Any) -> Array:
        """Return the estimates for ``count`` resamples of the bag, of shape (count, classes)."""
        sizes = [block.stop - block.start for block in row_blocks(count, n_rows, cells=2**22)]
        return np.vstack([estimate(self, X, Bags.resamples(n_rows, size, rng)) for size in sizes])

    def _unbiased_draws(self, X: Rows, count: int, rng: Any) -> Array | None:
        return None if self._kept_ is None else self._kept_.draws(X, self.classes_, count, rng)

    def _check_fitted(self) -> None:
        if "classes_" not in vars(self):
            check_is_fitted(self)
        if self._caveat_:
            warnings.warn(self._caveat_, UserWarning, stacklevel=3)

    def _as_bags(self, tables: list[Rows]) -> Bags:
        return Bags.consecutive([self._check_table(table) for table in tables])

    def _check_table(self, X: Rows) -> int:
        """Check the columns against those of the fit, and return the number of rows."""
        if n_rows := count_rows(X):
            if getattr(X, "ndim", 2) == 1 and hasattr(self, "n_features_in_"):
                raise ValueError(f"Expected 2D array, got 1D array of shape {X.shape} as a bag.")
            check_columns(self, X, reset=False)
        return n_rows

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = tags.input_tags.sparse = True
        return tags


def estimate(quantifier: Any, X: Rows, bags: Bags, classes: Array | None = None) -> Array:
    """Return any fitted quantifier's shares, of shape (bags, classes).

    With ``classes``, the columns follow those, and a class that it does not know gets 0.
    """
    if type(quantifier).predict is BaseQuantifier.predict:
        shares = quantifier._estimate(X, bags)
    else:
        shares = _one_by_one(quantifier, quantifier.predict, X, bags)
    known: Any = getattr(quantifier, "classes_", classes)
    if classes is None or np.array_equal(known, classes):
        return shares
    aligned = np.zeros((len(bags), len(classes)))
    aligned[:, encode_votes(known, classes)[0]] = shares
    return aligned


def _one_by_one(quantifier: Any, predict: Any, X: Rows, bags: Bags) -> Array:
    answers = [predict(take_rows(X, rows)) for rows in bags]
    width = len(getattr(quantifier, "classes_", np.atleast_1d(answers[0])))
    return as_shares(answers, (len(bags), width), type(quantifier).__name__)
