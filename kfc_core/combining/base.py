"""The base classes of combiners."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, Self

import numpy as np
from pandas import isna
from pandas.api.types import infer_dtype
from sklearn.utils import Tags, check_consistent_length
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from kfc_core.arrays import Array, Rows
from kfc_core.base import Estimator, atomic_fit, call_with, takes
from kfc_core.inputs.checks import (
    check_columns,
    check_labels,
    check_predictions,
    check_sample_weight,
    check_target,
)
from kfc_core.inputs.labels import as_labels, classes_of, encode_votes, index_votes
from kfc_core.registry import catalog
from kfc_core.registry.resolver import check_declared
from kfc_core.registry.specs import CombinerSpec

_NUMBERS = ("floating", "mixed-integer-float")


def _has_proba(combiner: "BaseCombiner") -> bool:
    return hasattr(combiner, "_proba") and combiner.reads != "values"


class BaseCombiner(Estimator, ABC):
    """Turns the predictions of several members into one.

    Write ``combine(P)``. To learn, add ``_fit(P, y)``; for class probabilities ``_proba(P)``; for
    quantiles ``_quantiles(P, quantiles)``. The public methods validate and then call these.
    ``_fit`` gets ``sample_weight``, ``classes``, ``groups`` and ``inputs``, and the others
    ``inputs``, only if the signature names them and the caller has them. A combiner for both tasks
    takes ``task=None`` in its constructor.

    Attributes
    ----------
    reads : {"labels", "values", "probabilities"}
        Labels and values have shape (rows, members); probabilities (rows, members, classes), in
        sorted class order. Unless a subclass sets it, the task decides between the first two.
    requires_fit : bool
        Whether it learns, and so needs out-of-fold predictions. Unless a subclass sets it, whether
        it defines ``_fit`` or ``fit``.
    encodes_votes : bool
        Set it if ``combine`` calls ``encode_votes(P, self.classes_)``, which checks the labels:
        the public methods then do not check them a second time. ``P`` then has a ``shape`` but
        may be no array: it is in the form that ``encode_votes`` reads fastest, such as the user's
        data frame. ``as_labels(P)`` makes the array.
    max_classes : int or None
        Set it if the method has a limit, such as 2: a fit with more classes is refused.
    task_ : str
        ``"classification"`` or ``"regression"``, after fit.
    classes_ : array
        The sorted labels, after a fit for classification.
    """

    encodes_votes: ClassVar[bool] = False
    max_classes: ClassVar[int | None] = None
    #: Labels beside the classes that ``predict`` may return, as the tie rule ``abstain`` does.
    extra_labels_: tuple[Any, ...]

    @property
    def reads(self) -> str:
        return "values" if (self._task or self._declared_task()) == "regression" else "labels"

    @property
    def requires_fit(self) -> bool:
        return hasattr(self, "_fit") or type(self).fit is not BaseCombiner.fit

    @property
    def _task(self) -> str | None:
        """The task, where known: learned at fit, given, or set by the C-step on its own clone."""
        own = vars(self)
        return own.get("task_") or own.get("task") or own.get("_step_task")

    def _declared_task(self) -> str | None:
        return only_category(catalog.declarations_of(CombinerSpec, type(self)))

    @abstractmethod
    def combine(self, P: Array) -> Array:
        """Return one label or value for each row of the members' predictions."""

    @atomic_fit
    def fit(
        self,
        P: Rows,
        y: Rows = None,
        sample_weight: Rows = None,
        *,
        classes: Rows = None,
        groups: Rows = None,
        inputs: Rows = None,
    ) -> Self:
        """Learn from the members' predictions for rows that they were not fitted on.

        Parameters
        ----------
        P : array-like
            The members' predictions, shaped as ``reads`` says.
        y : array-like of shape (rows,), optional
            The truth. Only a combiner that learns from it needs it.
        sample_weight, groups : array-like of shape (rows,), optional
        classes : array-like, optional
            Every class, where ``y`` may lack some.
        inputs : array of shape (rows, columns), optional
            The rows' numeric inputs, for a combiner that looks at them.
        """
        check_declared(CombinerSpec, self)
        self.task_ = self._task or self._declared_task() or infer_task(P, y, self)
        given, P = P, P if self._keeps_frame(P) else check_predictions(P, self.reads)
        check_columns(self, given if hasattr(given, "columns") else P, reset=True)
        if self.encodes_votes and self.reads == "labels":
            P = index_votes(P)
        classify, seen = self.task_ == "classification", None
        if y is not None or (self.requires_fit and self.__sklearn_tags__().target_tags.required):
            if classify:
                y, seen = check_labels(y, len(P))
            else:
                y = check_target(y, len(P), labels=False)
        if classify:
            self.classes_ = self._find_classes(P, seen, classes)
            P = self._against_classes(P, self.classes_)
        weights = check_sample_weight(sample_weight, len(P))
        if groups is not None or inputs is not None:
            check_consistent_length(P, groups, inputs)
        if hasattr(self, "_fit"):
            known = getattr(self, "classes_", None)
            call_with(
                self._fit, P, y, sample_weight=weights, classes=known, groups=groups, inputs=inputs
            )
        return self

    def predict(self, P: Rows, *, inputs: Rows = None) -> Array:
        """Return one label or value per row."""
        return np.asarray(self._call(self.combine, P, inputs))

    @available_if(_has_proba)
    def predict_proba(self, P: Rows, *, inputs: Rows = None) -> Array:
        """Return class probabilities of shape (rows, classes), whose argmax is ``predict``."""
        if type(self).fit is BaseCombiner.fit:
            check_is_fitted(self, "classes_")
        return np.asarray(self._call(self._proba, P, inputs))

    @available_if(lambda self: hasattr(self, "_quantiles") and self._task != "classification")
    def predict_quantiles(
        self, P: Rows, quantiles: Rows = (0.05, 0.95), *, inputs: Rows = None
    ) -> Array:
        """Return quantiles of the target, of shape (rows, quantiles)."""
        levels = np.atleast_1d(np.asarray(quantiles, dtype=float))
        if levels.ndim != 1 or not levels.size or not ((levels >= 0) & (levels <= 1)).all():
            raise ValueError(f"quantiles must be numbers in [0, 1], got {quantiles!r}.")
        return np.asarray(self._call(self._quantiles, P, inputs, levels))

    def _call(self, method: Any, P: Rows, inputs: Rows, *args: Any) -> Any:
        fitted = hasattr(self, "n_features_in_")
        if not fitted:
            self._check_usable_unfitted()
        given, P = P, P if self._keeps_frame(P) else check_predictions(P, self.reads)
        if fitted:
            check_columns(self, given if hasattr(given, "columns") else P, reset=False)
        if hasattr(self, "classes_"):
            P = self._against_classes(P, np.asarray(self.classes_))
        if inputs is not None:
            check_consistent_length(P, inputs)
        try:
            return call_with(method, P, *args, inputs=inputs)
        except AttributeError as error:
            if error.obj is self and str(error.name).endswith("_"):
                check_is_fitted(self)  # it reached for learned state
            raise
        except TypeError as error:
            if inputs is None and takes(method, "inputs"):
                name = type(self).__name__
                raise ValueError(f"{name} looks at the rows' inputs: pass inputs=.") from error
            raise

    def _keeps_frame(self, P: Rows) -> bool:
        frame = hasattr(P, "columns") and 0 not in P.shape
        return frame and self.encodes_votes and self.reads == "labels"

    def _check_usable_unfitted(self) -> None:
        own_fit = type(self).fit is not BaseCombiner.fit
        if not own_fit:
            check_declared(CombinerSpec, self)
        # An author's own fit may leave no trace: only requires_fit, set by them, says it must.
        stated = type(self).requires_fit is not BaseCombiner.requires_fit
        if self.requires_fit and (stated or not own_fit):
            check_is_fitted(self)

    def _find_classes(self, P: Array, seen: Array | None, classes: Rows) -> Array:
        """Return every class, given those ``seen`` in y."""
        if classes is not None:
            known = classes_of(as_labels(classes))
            return known if seen is None else encode_votes(seen, known)[1]
        if self.reads == "probabilities":
            return np.arange(P.shape[2]) if seen is None else seen
        return classes_of(seen, P)

    def _against_classes(self, P: Array, classes: Array) -> Array:
        """Refuse what does not match the classes; give votes the classes' dtype (2.0 becomes 2)."""
        if self.max_classes is not None and len(classes) > self.max_classes:
            raise ValueError(
                f"{type(self).__name__} handles at most {self.max_classes} classes, got "
                f"{len(classes)}. Choose another combiner."
            )
        if self.reads == "probabilities" and P.shape[2] != len(classes):
            raise ValueError(
                f"P has probabilities for {P.shape[2]} classes, but there are {len(classes)}. "
                "If y lacks some, pass them all to fit as classes=."
            )
        if self.reads != "labels" or self.encodes_votes:
            return P
        codes, _ = encode_votes(P, classes)
        return P if codes.min() < 0 else classes[codes]

    @property
    def needs_inputs(self) -> bool:
        """Whether the combiner looks at the rows' inputs beside the members' predictions."""
        own = [getattr(self, name, None) for name in ("combine", "_fit", "_proba")]
        if type(self).fit is not BaseCombiner.fit:
            own.append(self.fit)
        return any(method is not None and takes(method, "inputs") for method in own)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True  # by a combiner that learns; one without truth unsets it
        return tags


class ProbabilityCombiner(BaseCombiner):
    """A combiner defined by its class probabilities: write ``_proba``, and ``combine`` follows.

    Exact ties go to the first class. Before a fit, classes are numbered from 0.
    """

    @abstractmethod
    def _proba(self, P: Array) -> Array:
        """Return class probabilities of shape (rows, classes)."""

    def combine(self, P: Array) -> Array:
        return self._likeliest(self._proba(P))

    def predict(self, P: Rows, *, inputs: Rows = None) -> Array:
        """Return the likeliest class of each row."""
        if type(self).combine is not ProbabilityCombiner.combine:
            return super().predict(P, inputs=inputs)
        return self._likeliest(self._call(self._proba, P, inputs))  # _proba may take the inputs

    def _likeliest(self, proba: Array) -> Array:
        winners = np.argmax(proba, axis=1)
        return self.classes_[winners] if hasattr(self, "classes_") else winners


def only_category(specs: list[CombinerSpec]) -> str | None:
    """Return the category of these declarations, if they have just one between them."""
    categories = {category for spec in specs for category in spec.categories}
    return categories.pop() if len(categories) == 1 else None


def infer_task(P: Rows, y: Rows, combiner: object = None) -> str:
    """Return the task where nothing states it.

    It follows from what the combiner's class reads, if that is fixed. Otherwise fractions in ``y``
    or in a 2-D ``P`` mean regression.
    """
    if isinstance(reads := getattr(type(combiner), "reads", None), str):
        return "regression" if reads == "values" else "classification"
    for given in (y, P):
        values = as_labels(given)
        if values.dtype == object and infer_dtype(values.ravel()) in _NUMBERS:
            values = np.where(isna(values), np.nan, values).astype(float)
        if values.dtype.kind == "f" and values.ndim < 3 and (np.modf(values)[0] ** 2 > 0).any():
            return "regression"
    return "classification"
