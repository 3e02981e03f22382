"""The super learner as an estimator of its own."""

from collections.abc import Mapping
from typing import Any, Self

from sklearn.base import is_classifier
from sklearn.ensemble import GradientBoostingRegressor, RandomForestRegressor
from sklearn.linear_model import RidgeCV
from sklearn.metrics import accuracy_score, r2_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import ClassifierTags, RegressorTags, Tags, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from kfc_core import (
    Array,
    CStep,
    EnsembleClassifier,
    EnsembleRegressor,
    Estimator,
    Rows,
    TableEncoder,
    atomic_fit,
)
from kfc_stacking.super_learner import SuperLearnerCombiner

#: What is shown of the fitted ensemble, where it has it.
_SHOWN = (
    "classes_", "estimators_", "feature_names_in_", "member_names_", "n_features_in_",
    "named_estimators_", "oof_predictions_",
)  # fmt: skip


class SuperLearner(Estimator):
    """Weight base estimators by their cross-validated predictions, then refit them on every row.

    It is a classifier if the estimators are classifiers, and otherwise a regressor.

    Parameters
    ----------
    estimators : list of (name, estimator), list of estimators, or dict, optional
        By default ridge regression, a random forest and gradient boosting, which take raw tables.
    meta_models : list, optional
        Estimators, or ``"convex"``, to choose among. By default convex weights.
    cv : int, float, splitter or list of splits, default=10
        The folds of the base estimators, as in ``EnsembleRegressor``.
    as_predictions : bool, default=False
        ``X`` holds ready predictions for rows that the members never saw: values of shape (rows,
        members), or probabilities of shape (rows, members, classes).
    task : {"classification", "regression"}, optional
        Needed only for ready probabilities.
    n_jobs : int, optional
    verbose : bool, default=False
        Show progress bars for the estimators and for the choice among meta-models.
    random_state : int or RandomState, optional
        Seeds the folds and the default estimators.

    Attributes
    ----------
    model_ : EnsembleRegressor, EnsembleClassifier, or CStep for ready predictions
    weights_, meta_model_, cv_losses_
        Those of `SuperLearnerCombiner`.
    estimators_, named_estimators_, member_names_, oof_predictions_
        Those of the ensemble.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.dummy import DummyRegressor
    >>> from sklearn.linear_model import LinearRegression
    >>> from kfc_stacking import SuperLearner
    >>> X, y = load_diabetes(return_X_y=True)
    >>> model = SuperLearner([LinearRegression(), DummyRegressor()], random_state=0).fit(X, y)
    >>> model.weights_.round(1)
    array([1., 0.])
    """

    __metadata_request__fit = {"groups": True}  # noqa: RUF012

    def __init__(
        self,
        estimators: Any = None,
        *,
        meta_models: Any = None,
        cv: Any = 10,
        as_predictions: bool = False,
        task: str | None = None,
        n_jobs: int | None = None,
        verbose: bool = False,
        random_state: Any = None,
    ) -> None:
        self.estimators = estimators
        self.meta_models = meta_models
        self.cv = cv
        self.as_predictions = as_predictions
        self.task = task
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.random_state = random_state

    @atomic_fit
    def fit(
        self,
        X: Rows,
        y: Rows,
        sample_weight: Rows = None,
        groups: Rows = None,
        as_predictions: bool = False,
    ) -> Self:
        """Fit on a table, or on ready predictions if ``as_predictions`` is set here or before."""
        step = CStep(self._combiner(), None, self._task, random_state=self.random_state)
        ready = as_predictions or self.as_predictions
        self.model_: Any = step if ready else self._ensemble()
        self.model_.fit(X, y, sample_weight, groups=groups)
        combiner: Any = (step if ready else self.model_.cstep_).strategy_
        self.weights_, self.cv_losses_ = combiner.weights_, combiner.cv_losses_
        self.meta_model_ = combiner.meta_model_
        self.__dict__.update(
            {key: item for key, item in vars(self.model_).items() if key in _SHOWN}
        )
        return self

    def predict(self, X: Rows) -> Array:
        """Return one value or label per row."""
        check_is_fitted(self)
        return self.model_.predict(X)

    @available_if(lambda self: is_classifier(self) and hasattr(self._combiner(), "predict_proba"))
    def predict_proba(self, X: Rows) -> Array:
        """Return class probabilities, of shape (rows, classes)."""
        check_is_fitted(self)
        return self.model_.predict_proba(X)

    def score(self, X: Rows, y: Rows, sample_weight: Rows = None) -> float:
        """Return R², or for classes the accuracy."""
        metric = accuracy_score if is_classifier(self) else r2_score
        return float(metric(y, self.predict(X), sample_weight=sample_weight))

    @property
    def _task(self) -> str:
        given = self.estimators
        listed = given.values() if isinstance(given, Mapping) else given
        members = [
            item[-1] if isinstance(item, list | tuple) else item
            for item in (listed if isinstance(given, Mapping | list | tuple) else ())
        ]
        tagged = [m for m in members if hasattr(m, "__sklearn_tags__") and not isinstance(m, type)]
        return self.task or ("classification" if any(map(is_classifier, tagged)) else "regression")

    def _combiner(self) -> SuperLearnerCombiner:
        return SuperLearnerCombiner(self.meta_models, verbose=self.verbose)

    def _ensemble(self) -> Any:
        classify = self._task == "classification"
        if self.task not in (None, "classification", "regression"):
            raise ValueError(f"task must be 'classification' or 'regression', got {self.task!r}.")
        if classify and self.estimators is None:
            raise ValueError("The default estimators are regressors: for classes, list your own.")
        return (EnsembleClassifier if classify else EnsembleRegressor)(
            _default_estimators(self.random_state) if self.estimators is None else self.estimators,
            self._combiner(),
            cv=self.cv,
            n_jobs=self.n_jobs,
            verbose=self.verbose,
            random_state=self.random_state,
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        if self._task == "classification":
            tags.estimator_type, tags.classifier_tags = "classifier", ClassifierTags()
        else:
            tags.estimator_type, tags.regressor_tags = "regressor", RegressorTags()
        if self.estimators is None:
            tags.input_tags.sparse = tags.input_tags.allow_nan = not self.as_predictions
        elif not self.as_predictions:
            tags.input_tags = get_tags(EnsembleRegressor(self.estimators)).input_tags
        return tags


def _default_estimators(seed: Any) -> dict[str, Any]:
    models = {
        "ridge": [StandardScaler(with_mean=False), RidgeCV(alphas=(0.01, 0.1, 1, 10, 100, 1000))],
        "forest": [RandomForestRegressor(50, max_features=0.5, random_state=seed)],
        "boosting": [GradientBoostingRegressor(max_features=0.5, random_state=seed)],
    }
    return {name: make_pipeline(TableEncoder(), *steps) for name, steps in models.items()}
