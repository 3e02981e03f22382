"""One combiner as an estimator of its own, over members or over precomputed predictions."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, Self

from sklearn.base import is_classifier
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import check_is_fitted

from kfc_core.arrays import Array, Rows
from kfc_core.base import Estimator, atomic_fit
from kfc_core.combining.base import BaseCombiner
from kfc_core.combining.cstep import CStep
from kfc_core.ensembles.ensemble import EnsembleClassifier, EnsembleRegressor
from kfc_core.ensembles.members.choice import resolve_local_model
from kfc_core.ensembles.members.given import has_tags, named_members

_OF_ENSEMBLE = (
    "classes_", "estimators_", "feature_names_in_", "member_names_", "n_features_in_",
    "named_estimators_", "oof_predictions_",
)  # fmt: skip


class StandAloneEnsemble(Estimator, ABC):
    """Base class of estimators that are an ensemble with one fixed combiner.

    Write ``_combiner()`` and ``_default_members()``. The constructor stores ``estimators``,
    ``as_predictions``, ``cv``, ``n_jobs``, ``verbose`` and ``random_state``, beside the combiner's
    own parameters. ``_shown`` names the combiner's fitted attributes that the estimator has too.

    Attributes
    ----------
    model_ : EnsembleClassifier, EnsembleRegressor or CStep
        What answers: an ensemble, or for precomputed predictions a C-step.

    See Also
    --------
    EnsembleClassifier, EnsembleRegressor : Take any combiner as a parameter.

    Examples
    --------
    >>> from kfc_core import MeanCombiner, StandAloneEnsemble
    >>> class Average(StandAloneEnsemble):
    ...     estimators, as_predictions, cv = None, False, 5
    ...     n_jobs, verbose, random_state = None, False, None
    ...     def _combiner(self):
    ...         return MeanCombiner()
    ...     def _default_members(self):
    ...         return ["ridge", "decision_tree"]
    >>> Average().fit([[0], [1], [2]], [1.0, 2.0, 3.0]).member_names_
    ['ridge', 'decision_tree']
    """

    __metadata_request__fit = {"groups": True}  # noqa: RUF012

    _shown: ClassVar[tuple[str, ...]] = ()
    estimators: Any
    as_predictions: bool
    cv: Any
    n_jobs: int | None
    verbose: bool
    random_state: Any

    @abstractmethod
    def _combiner(self) -> BaseCombiner:
        """Return the unfitted combiner."""

    @abstractmethod
    def _default_members(self) -> Any:
        """Return what ``estimators=None`` means: members that take raw tables."""

    @atomic_fit
    def fit(
        self,
        X: Rows,
        y: Rows,
        sample_weight: Rows = None,
        groups: Rows = None,
        as_predictions: bool = False,
        *,
        inputs: Rows = None,
    ) -> Self:
        """Fit the members, and the combiner on their out-of-fold predictions.

        Parameters
        ----------
        X, y, sample_weight, groups
            As for `EnsembleClassifier`.
        as_predictions : bool, default=False
            Whether ``X``, here and at predict, holds the members' predictions. They must be for
            rows that the members were not fitted on.
        inputs : table of shape (rows, columns), optional
            The inputs behind precomputed predictions, for a combiner that looks at them.
        """
        if as_predictions or self.as_predictions:
            task = "classification" if is_classifier(self) else "regression"
            step = CStep(self._combiner(), None, task, random_state=self.random_state)
            return self._adopt(step.fit(X, y, sample_weight, groups=groups, inputs=inputs))
        _refuse(inputs)
        return self._adopt(self._ensemble().fit(X, y, sample_weight, groups))

    def _adopt(self, model: Any) -> Self:
        """Answer from now on by a fitted ensemble, C-step or combiner."""
        self.model_ = model
        for owner, names in (self.combiner_, self._shown), (self.model_, _OF_ENSEMBLE):
            self.__dict__.update({name: vars(owner)[name] for name in names if name in vars(owner)})
        return self

    def predict(self, X: Rows, *, inputs: Rows = None) -> Array:
        """Return one label or value per row."""
        return self._ask("predict", X, inputs)

    @property
    def ensemble_(self) -> Any:
        """The fitted ensemble, or None for precomputed predictions."""
        return self.model_ if hasattr(self.model_, "cstep_") else None

    @property
    def combiner_(self) -> Any:
        """The fitted combiner."""
        step = getattr(self.model_, "cstep_", self.model_)
        return getattr(step, "strategy_", step)

    def _ask(self, method: str, X: Rows, inputs: Rows, *args: Any) -> Array:
        check_is_fitted(self, "model_")
        if self.ensemble_ is None:
            return getattr(self.model_, method)(X, *args, inputs=inputs)
        _refuse(inputs)
        return getattr(self.model_, method)(X, *args)

    def _task_of_members(self) -> str:
        """Return classification if some member is a classifier, or a name of no regressor."""
        members = [member for _, member in named_members(self.estimators) if member != "drop"]
        return "classification" if any(map(_only_classifies, members)) else "regression"

    def _ensemble(self) -> Any:
        return (EnsembleClassifier if is_classifier(self) else EnsembleRegressor)(
            self._default_members() if self.estimators is None else self.estimators,
            self._combiner(),
            cv=self.cv,
            n_jobs=self.n_jobs,
            verbose=self.verbose,
            random_state=self.random_state,
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        if self.estimators is None:
            tags.input_tags.sparse = tags.input_tags.allow_nan = not self.as_predictions
        elif not self.as_predictions:
            tags.input_tags = get_tags(EnsembleRegressor(self.estimators)).input_tags
        return tags


def _only_classifies(member: Any) -> bool:
    if not isinstance(member, str):
        return has_tags(member) and is_classifier(member)
    try:
        resolve_local_model(member, None, "regression")
    except ValueError:
        return True
    return False


def _refuse(inputs: Rows) -> None:
    if inputs is not None:
        raise ValueError("inputs= goes with as_predictions=True. Otherwise X holds the inputs.")
