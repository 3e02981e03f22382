"""The base classes of combiners."""

import copy
import functools
import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags, check_consistent_length
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from kfc_core.arrays import Array, Rows
from kfc_core.base import Estimator, atomic_fit, call_with, takes
from kfc_core.combining.class_kinds import checked_proba
from kfc_core.combining.kinds import check_levels, checked_numbers, kind_named, kind_of
from kfc_core.combining.predictions import match_members, side_by_side
from kfc_core.combining.tasks import infer_task
from kfc_core.data.checks import as_finite
from kfc_core.data.labels import CodedVotes
from kfc_core.numerics.simplex import fill_absent
from kfc_core.registry import catalog
from kfc_core.registry.resolver import check_declared
from kfc_core.registry.specs import CombinerSpec

#: The methods that check their arguments and answers, unless an author replaces them.
PUBLIC_METHODS = frozenset({"fit", "predict", "predict_proba", "predict_quantiles"})
#: What a combiner reads if it does not say.
_READS = {"regression": "values", "quantiles": "quantiles"}


@functools.lru_cache(maxsize=1024)
def overridden(cls: type) -> frozenset[str]:
    """Return the names that a combiner's class defines for itself, in place of the core's."""
    names = {*PUBLIC_METHODS, "combine", "requires_fit"}
    owners = {name: next(base for base in cls.__mro__ if name in vars(base)) for name in names}
    return frozenset(name for name in names if owners[name] not in ProbabilityCombiner.__mro__)


def _has_proba(combiner: "BaseCombiner") -> bool:
    return hasattr(combiner, "_proba") and kind_of(combiner).task == "classification"


class BaseCombiner(Estimator, ABC):
    """Base class of combiners, which turn the predictions of several members into one.

    Write ``combine(P)``. To learn, add ``_fit(P, y)``; to learn batch by batch as the truth
    arrives, ``_partial_fit(P, y)``; for class probabilities ``_proba(P)``; for quantiles of the
    target from the members' values, ``_quantiles(P, quantiles)``. The public methods check their
    arguments, call these, and check the answer.

    ``_fit`` and ``_partial_fit`` get ``sample_weight``, ``classes``, ``quantiles``, ``groups`` and
    ``inputs``, and the others ``inputs``, only if the signature names them and the caller has them.
    ``_partial_fit`` starts its state where that is missing, as with ``hasattr(self, "weights_")``;
    without a ``_fit``, ``fit`` forgets the state and calls it once. A combiner for both tasks takes
    ``task=None`` in its constructor. One that can learn with no truth, or with part of its labels,
    unsets scikit-learn's tag ``target_tags.required``.

    ===================  ========================  ===============  ==============
    ``reads``            ``P``                     the answer       category
    ===================  ========================  ===============  ==============
    ``"labels"``         (rows, members)           (rows,)          classification
    ``"probabilities"``  (rows, members, classes)  (rows,)          classification
    ``"values"``         (rows, members)           (rows,)          regression
    ``"quantiles"``      (rows, members, levels)   (rows, levels)   quantiles
    ===================  ========================  ===============  ==============

    Classes are sorted, and levels ascend. Quantiles that cross are sorted, in ``P`` and in the
    answer. A member is **absent** from a row where it has None or NaN, and every row needs one
    that is present.

    Attributes
    ----------
    reads : {"labels", "probabilities", "values", "quantiles"}
        What the methods that you write get, whatever the user passed. Unless a subclass sets it,
        the category decides. A `PredictionKind` adds another.
    requires_fit : bool
        Whether it learns, and so needs out-of-fold predictions. Unless a subclass sets it, whether
        it defines ``_fit``, ``_partial_fit`` or ``fit``.
    handles_absent : bool
        Set it if your methods can use absent members. These are then NaN, along the whole last
        axis. An array of labels has no room for a gap, so votes come coded: read them with
        ``encode_votes(P)``, which gives -1, or ``as_labels(P)``, which gives None. Otherwise the
        core fills an absent member in, with the mean or the commonest label of the row's others.
    max_classes : int or None
        Set it if the method has a limit, such as 2: a fit with more classes is refused.
    keeps_order : bool
        Set it if the answer never falls when one member's rises, as with a mean. Only then may a
        KFC model with ``monotonic_cst`` use the combiner.
    probability_share : float or None
        The weight of the members' mean probabilities, where they have any, in ``predict_proba``.
        It ranks the rows that a rule on votes cannot tell apart, and changes no label. None means
        one billionth for a combiner that reads labels, and 0 for any other.
    task_ : {"classification", "regression", "quantiles"}
        The category of the fit.
    trained_on_ : str
        The kind of predictions that ``fit`` was given.
    classes_ : array of shape (classes,)
        The sorted labels, after a fit for classification.
    fixed_classes : array or None
        ``classes_``, or None where ``predict`` takes any label: before a fit, and after a fit of a
        vote that learns nothing and was given neither ``y`` nor ``classes``.
    quantiles_ : array of shape (levels,)
        The levels, after a fit on quantiles.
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

    handles_absent: ClassVar[bool] = False
    max_classes: ClassVar[int | None] = None
    keeps_order: ClassVar[bool] = False
    probability_share: ClassVar[float | None] = None
    task_: str
    classes_: Array
    n_features_in_: int
    #: Labels beside the classes that ``predict`` may return, as the tie rule ``abstain`` does.
    extra_labels_: tuple[Any, ...]

    @property
    def reads(self) -> str:
        return _READS.get(self._task or self._declared_task() or "", "labels")

    @property
    def requires_fit(self) -> bool:
        return learner_of(self) is not None

    @property
    def fixed_classes(self) -> Array | None:
        return None if vars(self).get("_stateless_") else vars(self).get("classes_")

    @property
    def needs_inputs(self) -> bool:
        """Whether the combiner looks at the rows' inputs beside the members' predictions."""
        names = {"combine", "_fit", "_partial_fit", "_proba"}
        names |= overridden(type(self)) & {"fit"}
        return any(hasattr(self, name) and takes(getattr(self, name), "inputs") for name in names)

    @property
    def _task(self) -> str | None:
        """The task, where it is known without the registry."""
        state = vars(self)
        return state.get("task_") or state.get("task")

    def _declared_task(self) -> str | None:
        return only_category(catalog.declarations_of(CombinerSpec, type(self)))

    @abstractmethod
    def combine(self, P: Array) -> Array:
        """Return the answer for each row of the members' predictions."""

    @atomic_fit
    def fit(
        self,
        P: Rows = None,
        y: Rows = None,
        sample_weight: Rows = None,
        *,
        classes: Rows = None,
        groups: Rows = None,
        inputs: Rows = None,
        quantiles: Rows = None,
        **keywords: Any,
    ) -> Self:
        """Learn from the members' predictions for rows that they were not fitted on.

        Parameters
        ----------
        P : array-like, frame or dict
            The predictions, in a shape that `BaseCombiner` lists. With two classes, (rows, members)
            may hold the second class's probability. A frame's columns or a dict's keys name the
            members, and later calls match them by name. The pandas members of a dict are matched by
            index, in the order of the first. Probabilities vote for their likeliest class where the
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
        quantiles : array-like of shape (levels,), optional
            The ascending levels of ``P``, for a combiner that reads quantiles.
        **keywords
            What else a plugin's own kind of predictions takes.
        """
        check_declared(CombinerSpec, self)
        self.task_ = self._task or self._declared_task() or guess_task(self, P, y)
        keywords |= {"classes": classes, "groups": groups, "inputs": inputs, "quantiles": quantiles}
        method = learner_of(self, public=False)
        _learn(self, method, P, y, sample_weight, keywords, reset=True, whole=True)
        return self

    @available_if(lambda self: hasattr(self, "_partial_fit"))
    def partial_fit(
        self,
        P: Rows,
        y: Rows = None,
        sample_weight: Rows = None,
        *,
        classes: Rows = None,
        groups: Rows = None,
        inputs: Rows = None,
        quantiles: Rows = None,
    ) -> Self:
        """Learn from further rows. A batch that fails leaves the combiner as it was.

        The arguments are those of `fit`, but weights keep their scale, so that batches compare.
        The first batch, or a fit, fixes the members, the classes and the levels: pass NaN for a
        member that will join later, and ``classes`` if that batch may lack some.
        """
        reset, before = "n_features_in_" not in vars(self), self.__dict__
        # The author's method may write to its state before it fails, so it gets a copy.
        learned = {name: item for name, item in before.items() if name.endswith("_")}
        self.__dict__ = before | copy.deepcopy(learned)
        keywords = {"classes": classes, "groups": groups, "inputs": inputs, "quantiles": quantiles}
        try:
            if reset:
                check_declared(CombinerSpec, self)
                self.task_ = self._task or self._declared_task() or guess_task(self, P, y)
            _learn(self, self._partial_fit, P, y, sample_weight, keywords, reset, whole=False)
        except BaseException:
            self.__dict__ = before
            raise
        return self

    def predict(self, P: Rows, *, inputs: Rows = None) -> Array:
        """Return one label or value per row, or from quantiles, (rows, levels)."""
        return self._call("predict", self.combine, P, inputs)

    @available_if(_has_proba)
    def predict_proba(self, P: Rows, *, inputs: Rows = None) -> Array:
        """Return class probabilities of shape (rows, classes), whose argmax is ``predict``."""
        if "classes_" not in vars(self) and "fit" not in overridden(type(self)):
            check_is_fitted(self, "classes_")
        return self._call("predict_proba", self._proba, P, inputs)

    @available_if(lambda self: hasattr(self, "_quantiles") and self._task != "classification")
    def predict_quantiles(
        self, P: Rows, quantiles: Rows = (0.05, 0.95), *, inputs: Rows = None
    ) -> Array:
        """Return quantiles of the target, of shape (rows, quantiles)."""
        return self._call("predict_quantiles", self._quantiles, P, inputs, check_levels(quantiles))

    def summary(self) -> pd.DataFrame:
        """Return a row per member, by name, with its ``weight`` and its own ``loss``.

        The weight is from ``coef_`` or ``weights_``, and NaN unless that has one per member. The
        loss is the mean over the training rows on which the member was present, whose total weight
        is ``rows``. It is the squared error of values, the error rate of votes, the log loss of
        probabilities, or the pinball loss of quantiles. A combiner that fits another loss returns
        it from ``_summary_losses(P, y)``, as (rows, members). Beyond 20,000 rows, both columns are
        estimated from that many.
        """
        check_is_fitted(self, "n_features_in_")
        n_members = self.n_features_in_
        names = vars(self).get("_columns_") or [f"member_{j}" for j in range(n_members)]
        weights: Any = getattr(self, "coef_", getattr(self, "weights_", None))
        losses, rows = vars(self).get("_loss_sums_", np.zeros((2, n_members)))
        columns = {
            "weight": weights if np.shape(weights) == (n_members,) else np.nan,
            "loss": losses / np.where(rows > 0, rows, np.nan),
            "rows": rows,
        }
        return pd.DataFrame(columns, index=pd.Index(names, name="member", tupleize_cols=False))

    def _call(
        self, public: str, method: Callable[..., Any], P: Rows, inputs: Rows, *args: Any
    ) -> Array:
        """Call ``method`` on behalf of the ``public`` one, and check both ``P`` and the answer."""
        state, replaced = vars(self), overridden(type(self))
        if "n_features_in_" not in state:
            if "fit" not in replaced:
                check_declared(CombinerSpec, self)
            # An author's own fit may leave no trace: only requires_fit, set by them, says it must.
            if self.requires_fit and ("fit" not in replaced or "requires_fit" in replaced):
                check_is_fitted(self)
            P = side_by_side(P)
        # An array of the right width needs no matching, and an author's public method hands one on.
        elif not (
            isinstance(P, np.ndarray | CodedVotes)
            and P.shape[1:2] == (self.n_features_in_,)
            and (state.get("_columns_") is None or replaced & PUBLIC_METHODS)
        ):
            P = match_members(self, P, reset=False)
        self._require_inputs(method, inputs)
        kind = kind_of(self)
        P, absent = kind.check(P, self)
        if inputs is not None:
            check_consistent_length(P, inputs)
        answer = call_with(method, kind.prepare(P, absent, self), *args, inputs=inputs)
        if public == "predict":
            return kind.check_answer(answer, P, self)
        if public == "predict_quantiles":
            return checked_numbers(self, public, answer, (len(P), np.size(args[0])))
        proba, share = checked_proba(self, answer, P), state.get("probability_share_")
        return with_member_probabilities(proba, P, share) if share and len(P.shape) == 3 else proba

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
        return self._likeliest(checked_proba(self, self._proba(P), P))

    def predict(self, P: Rows, *, inputs: Rows = None) -> Array:
        """Return the likeliest class of each row."""
        if "combine" in overridden(type(self)):
            return super().predict(P, inputs=inputs)
        return self._likeliest(self._call("predict_proba", self._proba, P, inputs))

    def _likeliest(self, proba: Array) -> Array:
        winners = np.argmax(proba, axis=1)
        return self.classes_[winners] if "classes_" in vars(self) else winners


def learner_of(combiner: BaseCombiner, public: bool = True) -> Callable[..., Any] | None:
    """Return the author's method that learns from all rows, which may be a ``public`` fit."""
    if public and "fit" in overridden(type(combiner)):
        return combiner.fit
    return getattr(combiner, "_fit", None) or getattr(combiner, "_partial_fit", None)


def _learn(
    combiner: BaseCombiner,
    method: Callable[..., Any] | None,
    P: Rows,
    y: Rows,
    sample_weight: Rows,
    keywords: dict[str, Any],
    reset: bool,
    whole: bool,
) -> None:
    if method is not None:
        combiner._require_inputs(method, keywords["inputs"])
    offered = keywords | {"sample_weight": sample_weight}
    given = {name: item for name, item in offered.items() if item is not None}
    kind_of(combiner).fit(combiner, method, P, y, reset=reset, whole=whole, **given)


def checked_fit(
    combiner: BaseCombiner, P: Rows, y: Rows, sample_weight: Rows, keywords: dict[str, Any]
) -> None:
    """Fit a fresh combiner behind the checks, even if its author replaced ``fit``."""
    _learn(combiner, learner_of(combiner), P, y, sample_weight, keywords, reset=True, whole=True)


def checked_call(combiner: BaseCombiner, public: str, P: Rows, inputs: Rows, *args: Any) -> Array:
    """Call a public method behind the checks, even if its author replaced it."""
    method = getattr(combiner, public)
    if public in overridden(type(combiner)):
        return combiner._call(public, method, P, inputs, *args)
    return method(P, *args, inputs=inputs)


def check_predictions(P: Rows, reads: str) -> Array:
    """Return predictions as an array of the kind ``reads``. Only votes may be absent from it."""
    kind = kind_named(reads)
    P = kind.as_array(P)
    return P if reads == "labels" else kind.check(as_finite(P, "P"))[0]


def only_category(specs: list[CombinerSpec]) -> str | None:
    """Return the category of these declarations, if they have just one between them."""
    categories = {category for spec in specs for category in spec.categories}
    return categories.pop() if len(categories) == 1 else None


def guess_task(combiner: Any, P: Rows, y: Rows) -> str:
    """Return the task where nothing states it: from what the class reads, or else from the data."""
    if isinstance(getattr(type(combiner), "reads", None), str):
        return kind_of(combiner).task
    # A class that takes no task cannot be told one, and reads labels until the data say otherwise.
    can_be_told = isinstance(combiner, str) or hasattr(combiner, "task")
    return infer_task(P, y, None if can_be_told else "classification")


def with_member_probabilities(proba: Array, members: Array, share: float) -> Array:
    """Mix the members' mean probabilities into those that a combiner found from their votes.

    Rows with the same votes otherwise get the same probabilities, and where a class is rare that
    is nearly every row. A row whose likeliest class would change is left as it is.
    """
    sums = np.einsum("nmc->nc", members)
    if np.isnan(sums).any():
        sums = np.einsum("nmc->nc", fill_absent(members))
    mixed = proba + share * (sums / np.einsum("nc->n", sums)[:, None] - proba)
    return np.where((mixed.argmax(axis=1) == proba.argmax(axis=1))[:, None], mixed, proba)
