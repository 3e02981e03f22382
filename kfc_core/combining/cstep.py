"""The C-step: resolve a combiner, fit it, and check whatever it returns."""

from collections.abc import Mapping
from typing import Any, Self

from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from kfc_core.arrays import Array, Rows
from kfc_core.base import Estimator, atomic_fit, call_with
from kfc_core.combining.base import PUBLIC_METHODS, BaseCombiner, only_category, overridden
from kfc_core.combining.calls import check_training, checked_call, with_member_probabilities
from kfc_core.combining.predictions import class_probabilities, infer_task, side_by_side
from kfc_core.registry import catalog
from kfc_core.registry.resolver import resolve
from kfc_core.registry.specs import TASKS, CombinerSpec, PluginError

#: What a fit learns about the members and the classes.
_LAYOUT = {
    "_columns_",
    "feature_names_in_",
    "n_features_in_",
    "trained_on_",
    "classes_",
    "probability_share_",
}


def _combiner_has(method: str) -> Any:
    return available_if(lambda step: hasattr(step._strategy(), method))


def _checks_itself(combiner: BaseCombiner) -> bool:
    """Whether all its public methods are the core's, which check, and none is an author's."""
    return not overridden(type(combiner)) & PUBLIC_METHODS


class CStep(Estimator):
    """Combine the members' predictions with any combiner, and check its answers.

    Parameters
    ----------
    combiner : str or BaseCombiner
        An installed name, or an instance, which is cloned.
    combiner_params : dict, optional
        The combiner's constructor parameters.
    task : {"classification", "regression"}, optional
        By default the combiner's only category, or else inferred from the data at fit.
    random_state : int or RandomState, optional
        Passed to a combiner that takes it and has None.
    n_jobs : int, optional
        Passed to a combiner that takes it and has None.
    verbose : bool, default=False
        Turn on the progress bar of a combiner that has one.

    Attributes
    ----------
    strategy_ : BaseCombiner
        The fitted combiner.
    name_ : str
        Its declared name and distribution, or else the name of its class.
    task_ : {"classification", "regression"}
        The task of the fit.
    trained_on_ : {"labels", "values", "probabilities"}
        What ``fit`` was given.
    classes_ : array of shape (classes,)
        The sorted labels, for classification.
    probability_share_ : float
        The weight of the members' mean probabilities in ``predict_proba``. See
        ``probability_share`` in `BaseCombiner`.
    n_features_in_ : int
        The number of members.
    feature_names_in_ : array of shape (members,)
        Their names, if ``fit`` was given a frame or a dict whose names are all text.

    See Also
    --------
    BaseCombiner : The base class of combiners.
    compare_predictions : Scores every installed combiner on the same predictions.

    Examples
    --------
    >>> from kfc_core import CStep
    >>> CStep("mean").fit([[1.0, 3.0]], [2.5]).predict([[2.0, 4.0]])
    array([3.])
    """

    classes_: Array
    probability_share_: float

    def __init__(
        self,
        combiner: str | BaseCombiner,
        combiner_params: Mapping[str, Any] | None = None,
        task: str | None = None,
        *,
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.combiner = combiner
        self.combiner_params = combiner_params
        self.task = task
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    @property
    def reads(self) -> str:
        """What the combiner reads: labels, values or probabilities."""
        return self._strategy().reads

    @property
    def keeps_order(self) -> bool:
        """Whether the combiner's answer never falls when a member's rises."""
        return self._strategy().keeps_order

    @property
    def requires_fit(self) -> bool:
        """Whether the combiner learns, and so needs out-of-fold predictions."""
        return self._strategy().requires_fit

    @property
    def needs_inputs(self) -> bool:
        """Whether the combiner looks at the rows' inputs."""
        return self._strategy().needs_inputs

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
        """Fit a fresh combiner. The arguments are those of ``BaseCombiner.fit``."""
        self.task_ = self._stated_task() or infer_task(P, y, self.combiner)
        strategy = self._resolve(self.task_)
        found = self._declarations(self.task_)
        self.name_ = str(found[0]) if found else type(strategy).__name__
        strategy._step_name = self.name_
        rows = {"groups": groups, "inputs": inputs}
        if _checks_itself(strategy):
            strategy.fit(P, y, sample_weight, classes=classes, **rows)
            for name in _LAYOUT & vars(strategy).keys():
                setattr(self, name, getattr(strategy, name))
        else:
            P, y, weights = check_training(self, strategy, P, y, sample_weight, classes)
            known = getattr(self, "classes_", None)
            call_with(strategy.fit, P, y, sample_weight=weights, classes=known, **rows)
            if known is not None and not hasattr(strategy, "classes_"):
                strategy.classes_ = known  # its own fit recorded none
        self.strategy_ = strategy
        return self

    def predict(self, P: Rows, *, inputs: Rows = None) -> Array:
        """Return one label or value per row."""
        return self._ask("predict", P, inputs)

    @_combiner_has("predict_proba")
    def predict_proba(self, P: Rows, *, inputs: Rows = None, probabilities: Rows = None) -> Array:
        """Return class probabilities of shape (rows, classes).

        Where ``P`` holds votes, the same members' ``probabilities``, of shape (rows, members,
        classes), tell apart the rows whose votes are equal. They change no row's likeliest class.
        """
        proba = self._ask("predict_proba", P, inputs)
        if probabilities is None or not self.probability_share_:
            return proba
        members = class_probabilities(side_by_side(probabilities), self.classes_)
        return with_member_probabilities(proba, members, self.probability_share_)

    @_combiner_has("predict_quantiles")
    def predict_quantiles(
        self, P: Rows, quantiles: Rows = (0.05, 0.95), *, inputs: Rows = None
    ) -> Array:
        """Return quantiles of the target, of shape (rows, quantiles)."""
        return self._ask("predict_quantiles", P, inputs, quantiles)

    def _ask(self, public: str, P: Rows, inputs: Rows, *args: Any) -> Array:
        if "strategy_" not in vars(self):
            check_is_fitted(self, "strategy_")
        method = getattr(self.strategy_, public)
        if _checks_itself(self.strategy_):
            return method(P, *args, inputs=inputs)
        return checked_call(self, self.strategy_, public, method, P, inputs, *args)

    def _strategy(self) -> BaseCombiner:
        return self.strategy_ if "strategy_" in vars(self) else self._resolve(self._stated_task())

    def _declarations(self, task: str | None) -> list[CombinerSpec]:
        """Return those that suit the task, or with None, either task. Refuse if none does."""
        if not isinstance(self.combiner, str):
            found = catalog.declarations_of(CombinerSpec, type(self.combiner))
        elif task or not (found := catalog.named(CombinerSpec, self.combiner)):
            return [catalog.find(CombinerSpec, self.combiner, task)]
        suitable = [spec for spec in found if any(one in spec.categories for one in TASKS)]
        return suitable or (found and catalog.in_category(found, task or TASKS[0]))

    def _stated_task(self) -> str | None:
        if self.task not in (None, *TASKS):
            raise ValueError(f"task must be 'classification' or 'regression', got {self.task!r}.")
        params = self.combiner_params if isinstance(self.combiner_params, Mapping) else {}
        own = params.get("task") or getattr(self.combiner, "task", None)
        return self.task or own or only_category(self._declarations(None))

    def _resolve(self, task: str | None) -> BaseCombiner:
        strategy = resolve(
            CombinerSpec,
            self.combiner,
            self.combiner_params,
            category=task,
            random_state=self.random_state,
            n_jobs=self.n_jobs,
        )
        if not isinstance(strategy, BaseCombiner):
            raise TypeError(
                f"A combiner subclasses BaseCombiner, got {type(strategy).__name__}. To combine "
                "with a scikit-learn model, give it to a stacking combiner as meta_model."
            )
        if self.verbose and strategy.get_params(deep=False).get("verbose") is False:
            strategy.set_params(verbose=True)
        strategy._step_task = task
        wrong = {"classification": "values", "regression": "probabilities"}.get(task or "")
        if strategy.reads == wrong:
            raise PluginError(f"{type(strategy).__name__} reads {wrong}, so it cannot do {task}.")
        return strategy
