"""Stacking for classification: a meta-model on the members' labels or probabilities."""

import warnings
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import softmax
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.utils import get_tags
from sklearn.utils.metaestimators import available_if

from kfc_core import Array, BaseCombiner, Rows, aligned_proba, encode_votes, fit_weighted
from kfc_core.numerics import distinct_patterns, effective_rows, row_blocks
from kfc_stacking.meta import fresh_meta_model
from kfc_stacking.passthrough import INPUT_SPREAD, Passthrough

#: With more classes, one-hot votes are sparse for a meta-model that accepts that.
_MOST_DENSE_CLASSES = 8
#: Members that are always sure repeat themselves without any copies, so a class keeps so many rows.
_LEAST_CLASS_ROWS = 20
#: A block's scores stay in the cache. A user's meta-model checks each call, so its block is larger.
_CACHED_CELLS, _BLOCK_CELLS = 2**15, 2**21


class StackingClassifierCombiner(BaseCombiner):
    """Fit a classifier on the members' predictions (stacked generalisation; Wolpert, 1992).

    Parameters
    ----------
    meta_model : classifier, optional
        By default ``LogisticRegression(max_iter=1000)``. The combiner has ``predict_proba``
        whenever this has, and ``predict`` is then its argmax.
    use : {"auto", "labels", "probabilities"}, default="auto"
        What the meta-model reads. ``"auto"`` is probabilities, unless ``fit`` is given only votes.
        Labels become one indicator per member and class, all zero for a missing vote.
        Probabilities are put side by side; of two classes only the second is kept, as in
        scikit-learn's ``StackingClassifier``.
    passthrough : bool, default=False
        Whether the meta-model also reads the rows' inputs, after the members' predictions. They
        may be a raw table, which `TableEncoder` encodes. An estimator supplies them; alone, pass
        ``inputs=`` to every method. For the default meta-model they are standardised.

    Attributes
    ----------
    meta_model_ : classifier
        The fitted clone; a ``DummyClassifier`` if the training rows hold one class.
    prior_ : array of shape (classes,)
        The classes' shares in training.

    See Also
    --------
    StackingRegressorCombiner : The same for regression.
    HedgedStackingCombiner : A stack that is safer on small tables.

    Examples
    --------
    >>> from kfc_stacking import StackingClassifierCombiner
    >>> votes = [["ash", "oak"], ["oak", "oak"], ["ash", "ash"], ["oak", "ash"]]
    >>> combiner = StackingClassifierCombiner().fit(votes, ["ash", "oak", "ash", "oak"])
    >>> combiner.predict([["oak", "ash"]])
    array(['oak'], dtype='<U3')
    """

    def __init__(
        self, meta_model: Any = None, use: str = "auto", passthrough: bool = False
    ) -> None:
        self.meta_model = meta_model
        self.use = use
        self.passthrough = passthrough

    @property
    def needs_inputs(self) -> bool:
        return bool(self.passthrough)

    @property
    def reads(self) -> str:
        use = vars(self).get("trained_on_") if self.use == "auto" else self.use
        return "labels" if use == "labels" else "probabilities"

    @property
    def handles_absent(self) -> bool:  # type: ignore[override]
        return self.reads == "labels"

    def _fit(
        self, P: Array, y: Array, sample_weight: Array | None = None, inputs: Rows = None
    ) -> None:
        given = LogisticRegression(max_iter=1000) if self.meta_model is None else self.meta_model
        model = fresh_meta_model(given, "classification")
        truth, _ = encode_votes(y, self.classes_)
        totals = np.bincount(truth, sample_weight, len(self.classes_))
        self.prior_ = totals / totals.sum()
        if np.count_nonzero(totals) == 1:
            model = DummyClassifier()
        self.sparse_ = (
            len(self.classes_) > _MOST_DENSE_CLASSES
            and hasattr(model, "__sklearn_tags__")
            and get_tags(model).input_tags.sparse
        )
        P = self._encode(P)
        plain = self.meta_model is None and not self.passthrough
        if self.passthrough:
            spread = INPUT_SPREAD if self.meta_model is None else None
            self.inputs_ = Passthrough(spread).fit(inputs, sample_weight)
        if self.meta_model is None and P.ndim == 3:  # copies of a row must not weaken the penalty
            least = _LEAST_CLASS_ROWS / totals[totals > 0].min()
            worth = max(effective_rows(P, truth, sample_weight) / totals.sum(), least)
            if worth < 1:
                weights = np.ones(len(y)) if sample_weight is None else sample_weight
                sample_weight = worth * weights
        elif plain:
            # The default's loss is a weighted sum over rows, so equal rows can be merged exactly.
            rows, pattern = distinct_patterns(np.column_stack([P, truth]))
            P, y, sample_weight = P[rows], y[rows], np.bincount(pattern, sample_weight)
        with warnings.catch_warnings():  # merged rows can be as few as the classes
            warnings.filterwarnings("ignore", "The number of unique classes")
            self.meta_model_ = fit_weighted(model, self._features(P, inputs), y, sample_weight)
        self.linear_ = plain and len(totals) > 1 and bool(totals.all())

    def combine(self, P: Array, inputs: Rows = None) -> Array:
        return self.classes_[self.shares(P, inputs).argmax(axis=1)]

    @available_if(lambda self: self.meta_model is None or hasattr(self.meta_model, "predict_proba"))
    def _proba(self, P: Array, inputs: Rows = None) -> Array:
        return self.shares(P, inputs)

    def shares(self, P: Array, inputs: Rows = None) -> Array:
        """Return class shares for a checked ``P``: one-hot if the meta-model has no others."""
        P, model = self._encode(P), self.meta_model_
        if self.passthrough:
            return aligned_proba(model, self._features(P, inputs), self.classes_)
        if self.linear_:
            blocks = row_blocks(len(P), len(self.classes_), _CACHED_CELLS)
            return np.concatenate([_logistic_shares(model, P[rows]) for rows in blocks])
        blocks = row_blocks(len(P), P.shape[1] * len(self.classes_), _BLOCK_CELLS)
        tables = (self._of_members(P[rows]) for rows in blocks)
        return np.concatenate([aligned_proba(model, table, self.classes_) for table in tables])

    def _encode(self, P: Array) -> Array:
        return encode_votes(P, self.classes_)[0] if self.reads == "labels" else P

    def _features(self, P: Array, inputs: Rows) -> Rows:
        table = self._of_members(P)
        return self.inputs_.beside(table, inputs) if self.passthrough else table

    def _of_members(self, P: Array) -> Rows:
        """Return the meta-model's table, from probabilities or from encoded votes."""
        n_classes = len(self.classes_)
        if P.ndim == 3:
            return P[:, :, 1] if n_classes == 2 else P.reshape(len(P), -1)
        if not self.sparse_:
            return np.eye(n_classes + 1, n_classes).take(P, axis=0).reshape(len(P), -1)
        voted = P >= 0
        columns = (P + n_classes * np.arange(P.shape[1]))[voted]
        starts = np.append(0, voted.sum(axis=1).cumsum())
        shape = len(P), P.shape[1] * n_classes
        # Unlike csr_array, csr_matrix narrows its indices to the 32 bits that trees and SVMs need.
        return sparse.csr_matrix((np.ones(len(columns)), columns, starts), shape=shape)


def _logistic_shares(model: LogisticRegression, P: Array) -> Array:
    """Return ``model.predict_proba`` for probabilities or encoded votes, without their table.

    On votes that is up to three times as fast, and their ties fall alike in every batch.
    """
    n_rows, n_members = P.shape[:2]
    coef, intercept = model.coef_, model.intercept_
    if len(coef) == 1:  # two classes: the first scores 0
        coef, intercept = np.vstack([0 * coef, coef]), np.append([0], intercept)
    coef = coef.reshape(len(coef), n_members, -1)
    scores = np.tile(intercept[:, None], n_rows)  # classes by rows, so that sums run along rows
    if P.ndim == 2:
        padded = np.concatenate([coef, 0 * coef[:, :, :1]], axis=2)  # a missing vote is -1
        for member in range(n_members):
            scores += padded[:, member].take(P[:, member], axis=1)
    else:
        for member in range(n_members):
            scores += coef[:, member] @ P[:, member, -coef.shape[2] :].T
    return softmax(scores, axis=0).T
