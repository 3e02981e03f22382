"""The C-step: resolve a combiner, fit it, and check whatever it returns."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from kfc_core.arrays import Array, Rows
from kfc_core.base import Estimator, atomic_fit, call_with
from kfc_core.combining.base import BaseCombiner, ProbabilityCombiner, infer_task, only_category
from kfc_core.inputs.checks import (
    check_columns,
    check_predictions,
    check_sample_weight,
    check_target,
)
from kfc_core.inputs.labels import as_labels, classes_of, encode_votes
from kfc_core.registry import catalog
from kfc_core.registry.resolver import resolve
from kfc_core.registry.specs import TASKS, CombinerSpec, PluginError


def _combiner_has(method: str) -> Any:
    return available_if(lambda step: hasattr(step._strategy(), method))


def _validates(combiner: BaseCombiner, method: str) -> bool:
    """Whether a public method is the core's, which checks its input, and not an author's."""
    owner = next(cls for cls in type(combiner).__mro__ if method in vars(cls))
    return owner in (BaseCombiner, ProbabilityCombiner)


class CStep(Estimator):
    """Combine the members' predictions with any combiner, and check its answers.

    Parameters
    ----------
    combiner : str or BaseCombiner
        An installed name, or an instance, which is cloned.
    combiner_params : dict, optional
    task : {"classification", "regression"}, optional
        By default the combiner's only category, or else guessed from the data at fit.
    random_state, n_jobs : optional
        Passed to a combiner that takes them and has None.
    verbose : bool, default=False
        Turn on the progress bar of a combiner that has one.

    Attributes
    ----------
    strategy_ : BaseCombiner
        The fitted combiner.
    classes_ : array
        The sorted labels, for classification.

    Examples
    --------
    >>> from kfc_core import CStep
    >>> CStep("mean").fit([[1.0, 3.0]], [2.5]).predict([[2.0, 4.0]])
    array([3.])
    """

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
        P = self._shaped(P, strategy, "fit")
        classify = self.task_ == "classification"
        if y is not None:
            y = check_target(y, len(P), labels=classify)
        if classify and classes is not None:
            self.classes_ = classes_of(as_labels(classes))
            if y is not None:
                encode_votes(y, self.classes_)
        elif classify and y is None and P.ndim == 3:
            self.classes_ = np.arange(P.shape[2])
        elif classify:
            self.classes_ = classes_of(y, P if strategy.reads == "labels" else None)
        call_with(
            strategy.fit,
            self._known(P, strategy, "fit"),
            y,
            sample_weight=check_sample_weight(sample_weight, len(P)),
            classes=getattr(self, "classes_", None),
            groups=groups,
            inputs=inputs,
        )
        if classify and not hasattr(strategy, "classes_"):
            strategy.classes_ = self.classes_  # its own fit recorded none
        self.strategy_ = strategy
        return self

    def predict(self, P: Rows, *, inputs: Rows = None) -> Array:
        """Return one label or value per row."""
        answer = self._ask("predict", P, inputs, ())
        if self.task_ != "classification":
            return self._numbers(answer)
        allowed = self.classes_
        if extra := getattr(self.strategy_, "extra_labels_", ()):
            dtype = None if allowed.dtype.kind in "US" else allowed.dtype
            allowed = np.append(allowed, np.array(extra, dtype=dtype))
        try:
            codes, _ = encode_votes(answer, allowed)
        except ValueError as error:
            raise PluginError(f"The combiner {self.name_} gave a wrong answer. {error}") from None
        if codes.min() < 0:
            raise PluginError(f"The combiner {self.name_} gave no label for row {codes.argmin()}.")
        return allowed[codes]

    @_combiner_has("predict_proba")
    def predict_proba(self, P: Rows, *, inputs: Rows = None) -> Array:
        """Return class probabilities of shape (rows, classes)."""
        check_is_fitted(self)
        proba = self._numbers(self._ask("predict_proba", P, inputs, self.classes_.shape))
        if proba.min() < 0 or np.abs(np.einsum("nc->n", proba) - 1).max() > 1e-5:
            raise PluginError(
                f"The combiner {self.name_} returned probabilities that are negative or do not "
                "sum to 1."
            )
        return proba

    @_combiner_has("predict_quantiles")
    def predict_quantiles(
        self, P: Rows, quantiles: Rows = (0.05, 0.95), *, inputs: Rows = None
    ) -> Array:
        """Return quantiles of the target, of shape (rows, quantiles)."""
        shape = (np.size(quantiles),)
        return self._numbers(self._ask("predict_quantiles", P, inputs, shape, quantiles))

    def _ask(self, method: str, P: Rows, inputs: Rows, shape: tuple[int, ...], *args: Any) -> Array:
        check_is_fitted(self, "strategy_")
        P = self._known(self._shaped(P, self.strategy_, method), self.strategy_, method)
        answer = as_labels(call_with(getattr(self.strategy_, method), P, *args, inputs=inputs))
        if answer.shape != (len(P), *shape):
            raise PluginError(
                f"The combiner {self.name_} returned shape {answer.shape} from {method} for "
                f"{len(P)} rows; expected {(len(P), *shape)}."
            )
        return answer

    def _shaped(self, P: Rows, strategy: BaseCombiner, method: str) -> Rows:
        """Check the columns, and the values too unless the combiner's method is about to."""
        trusted = _validates(strategy, method)
        if trusted and _validates(strategy, "fit") and strategy._keeps_frame(P):
            ready = P
        else:
            ready = as_labels(P)
            if not (
                trusted and ready.size and ready.ndim == 2 + (strategy.reads == "probabilities")
            ):
                ready = check_predictions(ready, strategy.reads)
        check_columns(self, P if hasattr(P, "columns") else ready, reset=method == "fit")
        return ready

    def _known(self, P: Rows, strategy: BaseCombiner, method: str) -> Rows:
        """Check ``P`` against the classes, unless the combiner's method is about to."""
        if self.task_ == "classification" and not _validates(strategy, method):
            return strategy._against_classes(P, self.classes_)
        return P

    def _numbers(self, answer: Array) -> Array:
        try:
            numbers = answer.astype(np.float64, copy=False)
        except (TypeError, ValueError) as error:
            raise PluginError(f"The combiner {self.name_} must return numbers: {error}.") from None
        if not np.isfinite(numbers).all():
            raise PluginError(f"The combiner {self.name_} returned NaN or infinite values.")
        return numbers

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
