"""The base classes of combiners."""

import functools
import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags, check_consistent_length
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from kfc_core.arrays import Array, Rows
from kfc_core.base import Estimator, atomic_fit, call_with, takes
from kfc_core.combining.calls import check_answer, check_training, checked_call
from kfc_core.combining.predictions import infer_task
from kfc_core.registry import catalog
from kfc_core.registry.resolver import check_declared
from kfc_core.registry.specs import CombinerSpec

#: The methods that check their arguments and answers, unless an author replaces them.
PUBLIC_METHODS = frozenset({"fit", "predict", "predict_proba", "predict_quantiles"})


@functools.lru_cache(maxsize=1024)
def overridden(cls: type) -> frozenset[str]:
    """Return the names that a combiner's class defines for itself, in place of the core's."""
    names = {*PUBLIC_METHODS, "combine", "requires_fit"}
    owners = {name: next(one for one in cls.__mro__ if name in vars(one)) for name in names}
    return frozenset(name for name in names if owners[name] not in ProbabilityCombiner.__mro__)


def _has_proba(combiner: "BaseCombiner") -> bool:
    return hasattr(combiner, "_proba") and combiner.reads != "values"


class BaseCombiner(Estimator, ABC):
    """Base class of combiners, which turn the predictions of several members into one.

    Write ``combine(P)``. To learn, add ``_fit(P, y)``; for class probabilities ``_proba(P)``; for
    quantiles ``_quantiles(P, quantiles)``. The public methods check their arguments, call these,
    and check the answer. ``_fit`` gets ``sample_weight``, ``classes``, ``groups`` and ``inputs``,
    and the others ``inputs``, only if the signature names them and the caller has them. A combiner
    for both tasks takes ``task=None`` in its constructor.

    Attributes
    ----------
    reads : {"labels", "values", "probabilities"}
        What the methods that you write get, whatever the user passed. Labels and values have shape
        (rows, members); probabilities (rows, members, classes), in sorted class order. Unless a
        subclass sets it, the task decides between the first two.
    requires_fit : bool
        Whether it learns, and so needs out-of-fold predictions. Unless a subclass sets it, whether
        it defines ``_fit`` or ``fit``.
    encodes_votes : bool
        Set it if ``combine`` calls ``encode_votes(P, self.classes_)``, which checks the labels:
        the public methods then do not check them a second time. ``P`` then has a ``shape`` but
        may be no array: it is in the form that ``encode_votes`` reads fastest, such as the user's
        data frame. ``as_labels(P)`` makes the array.
    fixed_classes : array or None
        ``classes_``, or None where ``predict`` takes any label: before a fit, and after a fit of a
        vote that learns nothing and was given neither ``y`` nor ``classes``.
    takes_partial_y : bool
        Set it if ``_fit`` accepts None or NaN in ``y``, for the rows whose class is unknown.
    max_classes : int or None
        Set it if the method has a limit, such as 2: a fit with more classes is refused.
    keeps_order : bool
        Set it if the answer never falls when one member's rises, as with a mean. Only then may a
        KFC model with ``monotonic_cst`` use the combiner.
    probability_share : float or None
        The weight of the members' mean probabilities, where they have any, in ``predict_proba``.
        It ranks the rows that a rule on votes cannot tell apart, and changes no label. None means
        one billionth for a combiner that reads labels, and 0 for any other.
    task_ : {"classification", "regression"}
        The task of the fit.
    trained_on_ : {"labels", "values", "probabilities"}
        What ``fit`` was given.
    classes_ : array of shape (classes,)
        The sorted labels, after a fit for classification.
    n_features_in_ : int
        The number of members.
    feature_names_in_ : array of shape (members,)
        Their names, if ``fit`` was given a frame or a dict whose names are all text.

    See Also
    --------
    ProbabilityCombiner : The base class of combiners that are defined by their probabilities.
    CStep : Finds a combiner by name, and fits it.

    Examples
    --------
    >>> from kfc_core import BaseCombiner
    >>> class Highest(BaseCombiner):
    ...     reads = "values"
    ...     def combine(self, P):
    ...         return P.max(axis=1)
    >>> Highest().predict({"north": [1.0, 5.0], "south": [2.0, 3.0]})
    array([2., 5.])
    """

    encodes_votes: ClassVar[bool] = False
    takes_partial_y: ClassVar[bool] = False
    max_classes: ClassVar[int | None] = None
    keeps_order: ClassVar[bool] = False
    probability_share: ClassVar[float | None] = None
    classes_: Array
    #: Labels beside the classes that ``predict`` may return, as the tie rule ``abstain`` does.
    extra_labels_: tuple[Any, ...]

    @property
    def reads(self) -> str:
        return "values" if (self._task or self._declared_task()) == "regression" else "labels"

    @property
    def requires_fit(self) -> bool:
        return hasattr(self, "_fit") or "fit" in overridden(type(self))

    @property
    def fixed_classes(self) -> Array | None:
        return None if vars(self).get("_stateless_") else vars(self).get("classes_")

    @property
    def needs_inputs(self) -> bool:
        """Whether the combiner looks at the rows' inputs beside the members' predictions."""
        names = {"combine", "_fit", "_proba"} | (overridden(type(self)) & {"fit"})
        return any(hasattr(self, name) and takes(getattr(self, name), "inputs") for name in names)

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
        P : array-like, frame or dict
            Labels or values of shape (rows, members), or probabilities of shape (rows, members,
            classes) in sorted class order. With two classes, (rows, members) may hold the second
            class's probability. A frame's columns or a dict's keys name the members, and later
            calls match them by name. Probabilities vote for their likeliest class where the
            combiner reads labels, and votes are one-hot where it reads probabilities.
        y : array-like of shape (rows,), optional
            The truth. Only a combiner that learns from it needs it.
        sample_weight : array-like of shape (rows,), optional
            Whole numbers count as repeated rows. The scale of other weights has no effect.
        classes : array-like, optional
            Every class, where ``y`` may lack some.
        groups : array-like of shape (rows,), optional
            Rows of one group stay together in the combiner's own folds, if it has any.
        inputs : array of shape (rows, columns), optional
            The rows' numeric inputs, for a combiner that looks at them.
        """
        check_declared(CombinerSpec, self)
        self.task_ = self._task or self._declared_task() or infer_task(P, y, self)
        P, y, weights = check_training(self, self, P, y, sample_weight, classes)
        if y is None and self.requires_fit and self.__sklearn_tags__().target_tags.required:
            raise ValueError("This estimator requires y to be passed, but the target y is None.")
        if groups is not None or inputs is not None:
            check_consistent_length(P, groups, inputs)
        if hasattr(self, "_fit"):
            self._require_inputs(self._fit, inputs)
            known = getattr(self, "classes_", None)
            call_with(
                self._fit, P, y, sample_weight=weights, classes=known, groups=groups, inputs=inputs
            )
        return self

    def predict(self, P: Rows, *, inputs: Rows = None) -> Array:
        """Return one label or value per row."""
        return self._call("predict", self.combine, P, inputs)

    @available_if(_has_proba)
    def predict_proba(self, P: Rows, *, inputs: Rows = None) -> Array:
        """Return class probabilities of shape (rows, classes), whose argmax is ``predict``."""
        if "fit" not in overridden(type(self)):
            check_is_fitted(self, "classes_")
        return self._call("predict_proba", self._proba, P, inputs)

    @available_if(lambda self: hasattr(self, "_quantiles") and self._task != "classification")
    def predict_quantiles(
        self, P: Rows, quantiles: Rows = (0.05, 0.95), *, inputs: Rows = None
    ) -> Array:
        """Return quantiles of the target, of shape (rows, quantiles)."""
        levels = np.atleast_1d(np.asarray(quantiles, dtype=float))
        if levels.ndim != 1 or not levels.size or not ((levels >= 0) & (levels <= 1)).all():
            raise ValueError(f"quantiles must be numbers in [0, 1], got {quantiles!r}.")
        method = self._quantiles
        return self._call("predict_quantiles", method, P, inputs, levels)

    def _call(
        self, public: str, method: Callable[..., Any], P: Rows, inputs: Rows, *args: Any
    ) -> Array:
        if "n_features_in_" not in vars(self):
            own = overridden(type(self))
            if "fit" not in own:
                check_declared(CombinerSpec, self)
            # An author's own fit may leave no trace: only requires_fit, set by them, says it must.
            if self.requires_fit and ("fit" not in own or "requires_fit" in own):
                check_is_fitted(self)
        self._require_inputs(method, inputs)
        return checked_call(self, self, public, method, P, inputs, *args)

    def _require_inputs(self, method: Callable[..., Any], inputs: Rows) -> None:
        if inputs is None and takes(method, "inputs"):
            parameter = inspect.signature(method).parameters["inputs"]
            if parameter.default is parameter.empty:
                raise ValueError(f"{type(self).__name__} looks at the rows' inputs: pass inputs=.")

    if not TYPE_CHECKING:  # a type checker would take every attribute to exist

        def __getattr__(self, name: str) -> Any:
            """Learned state that is missing before a fit is a NotFittedError, in any method."""
            learned = name.endswith("_") and not name.startswith("__")
            if learned and "n_features_in_" not in vars(self):
                raise NotFittedError(  # which is an AttributeError too
                    f"This {type(self).__name__} is not fitted yet, so it has no attribute "
                    f"{name!r}. Call fit first."
                )
            return object.__getattribute__(self, name)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True  # by a combiner that learns; one without truth unsets it
        return tags


class ProbabilityCombiner(BaseCombiner):
    """Base class of combiners that are defined by their class probabilities.

    Write ``_proba``, and ``combine`` follows. Exact ties go to the first class. Before a fit,
    classes are numbered from 0.

    See Also
    --------
    BaseCombiner : Describes the other methods that you can write, and the attributes.

    Examples
    --------
    >>> from kfc_core import ProbabilityCombiner
    >>> class FirstMember(ProbabilityCombiner):
    ...     reads = "probabilities"
    ...     def _proba(self, P):
    ...         return P[:, 0]
    >>> P = {"forest": [0.2, 0.9], "linear": [0.6, 0.7]}
    >>> FirstMember().fit(P, ["no", "yes"]).predict(P).tolist()
    ['no', 'yes']
    """

    @abstractmethod
    def _proba(self, P: Array) -> Array:
        """Return class probabilities of shape (rows, classes)."""

    def combine(self, P: Array) -> Array:
        shape = len(P), *(np.shape(self.classes_) if "classes_" in vars(self) else np.shape(P)[2:])
        return self._likeliest(check_answer(self, "predict_proba", self._proba(P), shape, None))

    def predict(self, P: Rows, *, inputs: Rows = None) -> Array:
        """Return the likeliest class of each row."""
        if "combine" in overridden(type(self)):
            return super().predict(P, inputs=inputs)
        return self._likeliest(self._call("predict_proba", self._proba, P, inputs))

    def _likeliest(self, proba: Array) -> Array:
        winners = np.argmax(proba, axis=1)
        return self.classes_[winners] if hasattr(self, "classes_") else winners


def only_category(specs: list[CombinerSpec]) -> str | None:
    """Return the category of these declarations, if they have just one between them."""
    categories = {category for spec in specs for category in spec.categories}
    return categories.pop() if len(categories) == 1 else None
