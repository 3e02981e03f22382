"""The C-step: resolve a combiner, fit it, and check whatever it returns."""

from collections.abc import Mapping
from typing import Any, Self

import pandas as pd
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from kfc_core.arrays import Array, Rows
from kfc_core.base import Estimator, atomic_fit
from kfc_core.combining.base import (
    BaseCombiner,
    checked_call,
    checked_fit,
    guess_task,
    only_category,
    with_member_probabilities,
)
from kfc_core.combining.class_kinds import check_probabilities, known_classes
from kfc_core.combining.kinds import kind_of
from kfc_core.combining.predictions import side_by_side
from kfc_core.registry import catalog
from kfc_core.registry.resolver import resolve
from kfc_core.registry.specs import CATEGORIES, CombinerSpec, PluginError

#: What a fit learns about the predictions, beside their classes.
_LAYOUT = ("feature_names_in_", "n_features_in_", "trained_on_", "probability_share_")


def _combiner_has(method: str) -> Any:
    return available_if(lambda step: hasattr(step._strategy(), method))


class CStep(Estimator):
    """Combine the members' predictions with any combiner, and check its answers.

    Parameters
    ----------
    combiner : str or BaseCombiner
        An installed name, or an instance, which is cloned.
    combiner_params : dict, optional
        The combiner's constructor parameters.
    task : {"classification", "regression", "quantiles"}, optional
        By default the combiner's only category, or else what the data show at fit. Whole numbers
        may be labels or values, so they need it.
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
    task_ : {"classification", "regression", "quantiles"}
        The task of the fit.
    trained_on_ : str
        The kind of predictions that ``fit`` was given.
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
        """What the combiner reads: labels, probabilities, values or quantiles."""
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
        quantiles: Rows = None,
    ) -> Self:
        """Fit a fresh combiner. The arguments are those of ``BaseCombiner.fit``."""
        strategy = self._resolve(self._stated_task() or guess_task(self.combiner, P, y))
        keywords = {"classes": classes, "groups": groups, "inputs": inputs, "quantiles": quantiles}
        checked_fit(strategy, P, y, sample_weight, keywords)
        return self._keep(strategy)

    @_combiner_has("partial_fit")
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
        """Learn from further rows, as ``BaseCombiner.partial_fit`` does."""
        keywords = {"classes": classes, "groups": groups, "inputs": inputs, "quantiles": quantiles}
        if "strategy_" in vars(self):
            self.strategy_.partial_fit(P, y, sample_weight, **keywords)
            return self
        strategy = self._resolve(self._stated_task() or guess_task(self.combiner, P, y))
        return self._keep(strategy.partial_fit(P, y, sample_weight, **keywords))

    def _keep(self, strategy: BaseCombiner) -> Self:
        found = self._declarations(strategy.task_)
        self.name_ = str(found[0]) if found else type(strategy).__name__
        self.strategy_, self.task_ = strategy, strategy.task_
        learned = vars(strategy)
        self.__dict__.update({name: learned[name] for name in _LAYOUT if name in learned})
        if (classes := known_classes(strategy)) is not None:
            self.classes_ = classes
        return self

    def summary(self) -> pd.DataFrame:
        """Return a row per member, as ``BaseCombiner.summary`` does."""
        check_is_fitted(self, "strategy_")
        return self.strategy_.summary()

    def predict(self, P: Rows, *, inputs: Rows = None) -> Array:
        """Return one label or value per row, or from quantiles, (rows, levels)."""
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
        members, _ = check_probabilities(side_by_side(probabilities), self.classes_)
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
        try:
            return checked_call(self.strategy_, public, P, inputs, *args)
        except PluginError as error:
            if self.name_ not in str(error):
                error.args = (f"{self.name_}: {error}",)
            raise

    def _strategy(self) -> BaseCombiner:
        return self.strategy_ if "strategy_" in vars(self) else self._resolve(self._stated_task())

    def _declarations(self, task: str | None) -> list[CombinerSpec]:
        """Return those that suit the task, or with None, any task. Refuse if none does."""
        if not isinstance(self.combiner, str):
            found = catalog.declarations_of(CombinerSpec, type(self.combiner))
        elif task or not (found := catalog.named(CombinerSpec, self.combiner)):
            return [catalog.find(CombinerSpec, self.combiner, task)]
        suitable = [spec for spec in found if set(CATEGORIES) & set(spec.categories)]
        return suitable or (found and catalog.in_category(found, task or CATEGORIES[0]))

    def _stated_task(self) -> str | None:
        if self.task not in (None, *CATEGORIES):
            raise ValueError(f"task must be one of {list(CATEGORIES)}, got {self.task!r}.")
        params = self.combiner_params if isinstance(self.combiner_params, Mapping) else {}
        combiners_task = params.get("task") or getattr(self.combiner, "task", None)
        return self.task or combiners_task or only_category(self._declarations(None))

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
        if task is not None:
            strategy.task_ = task
            if kind_of(strategy).task != task:
                name = type(strategy).__name__
                raise PluginError(f"{name} reads {strategy.reads}, so it cannot do {task}.")
        return strategy
