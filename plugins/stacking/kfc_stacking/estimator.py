"""The super learner as an estimator of its own."""

from typing import Any

from sklearn.base import is_classifier
from sklearn.ensemble import GradientBoostingRegressor, RandomForestRegressor
from sklearn.linear_model import RidgeCV
from sklearn.metrics import accuracy_score, r2_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import ClassifierTags, RegressorTags, Tags
from sklearn.utils.metaestimators import available_if

from kfc_core import Array, Rows, StandAloneEnsemble, TableEncoder
from kfc_stacking.super_learner import SuperLearnerCombiner


class SuperLearner(StandAloneEnsemble):
    """Weight base estimators by their cross-validated predictions, then refit them on every row.

    It is a classifier if the estimators are classifiers, and otherwise a regressor.

    Parameters
    ----------
    estimators : list of (name, estimator), list of estimators, or dict, optional
        The members. A string is a name that KFC's ``local_model`` takes, such as ``"lasso"``. By
        default ridge regression, a random forest and gradient boosting, which take raw tables.
    meta_models : list, optional
        Estimators, or ``"convex"``, to choose among. By default convex weights.
    cv : int, float, splitter or list of splits, default=10
        The folds of the members, as in ``EnsembleRegressor``.
    as_predictions : bool, default=False
        ``X`` holds predictions for rows that the members never saw: values of shape (rows,
        members), or probabilities of shape (rows, members, classes).
    task : {"classification", "regression"}, optional
        Needed for precomputed probabilities, and to classify with names that serve both tasks.
    n_jobs : int, optional
        Members and folds fitted at once, through joblib.
    verbose : bool, default=False
        Show progress bars for the members and for the choice among meta-models.
    random_state : int or RandomState, optional
        Seeds the folds, the default members and those given by name.

    Attributes
    ----------
    weights_, meta_model_, cv_losses_
        What was chosen, as in `SuperLearnerCombiner`.
    model_ : EnsembleRegressor, EnsembleClassifier or CStep
        The fitted ensemble, or for precomputed predictions the C-step.
    estimators_, named_estimators_, member_names_
        The fitted members as a list and by name, and their names.
    oof_predictions_ : array
        The members' out-of-fold predictions.

    See Also
    --------
    SuperLearnerCombiner : The same rule, for any ensemble or KFC model.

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

    _shown = "weights_", "meta_model_", "cv_losses_"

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

    @available_if(lambda self: is_classifier(self) and hasattr(self._combiner(), "predict_proba"))
    def predict_proba(self, X: Rows) -> Array:
        """Return class probabilities, of shape (rows, classes)."""
        return self._ask("predict_proba", X, None)

    def score(self, X: Rows, y: Rows, sample_weight: Rows = None) -> float:
        """Return R², or for classification the accuracy."""
        metric = accuracy_score if is_classifier(self) else r2_score
        return float(metric(y, self.predict(X), sample_weight=sample_weight))

    def _combiner(self) -> SuperLearnerCombiner:
        if self.task not in (None, "classification", "regression"):
            raise ValueError(f"task must be 'classification' or 'regression', got {self.task!r}.")
        return SuperLearnerCombiner(self.meta_models, verbose=self.verbose)

    def _default_members(self) -> dict[str, Any]:
        if is_classifier(self):
            raise ValueError("The default estimators are regressors: to classify, list your own.")
        alphas, seed = (0.01, 0.1, 1, 10, 100, 1000), self.random_state
        models = {
            "ridge": [StandardScaler(with_mean=False), RidgeCV(alphas=alphas)],
            "forest": [RandomForestRegressor(50, max_features=0.5, random_state=seed)],
            "boosting": [GradientBoostingRegressor(max_features=0.5, random_state=seed)],
        }
        return {name: make_pipeline(TableEncoder(), *steps) for name, steps in models.items()}

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if (self.task or self._task_of_members()) == "classification":
            tags.estimator_type, tags.classifier_tags = "classifier", ClassifierTags()
        else:
            tags.estimator_type, tags.regressor_tags = "regressor", RegressorTags()
        return tags
