"""What the stand-alone estimators share: one fixed rule, over members or ready predictions."""

from typing import Any, ClassVar, Self

from sklearn import ensemble, linear_model, tree
from sklearn.base import ClassifierMixin, is_classifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import check_is_fitted

from kfc_cobra.base import KernelCombiner
from kfc_core import (
    Array,
    EnsembleClassifier,
    EnsembleRegressor,
    Estimator,
    Rows,
    TableEncoder,
    atomic_fit,
)

_SHOWN = (
    "classes_", "n_features_in_", "feature_names_in_", "estimators_", "bandwidth_", "anchor_",
    "alpha_", "beta_", "optimization_outputs_",
)  # fmt: skip


def _default_members(classify: bool, seed: Any) -> list[tuple[str, Any]]:
    """Return members that all take raw tables and weights, and have no quadratic cost."""
    if classify:
        linear, single = linear_model.RidgeClassifier, tree.DecisionTreeClassifier
        forest, extra = ensemble.RandomForestClassifier, ensemble.ExtraTreesClassifier
    else:
        linear, single = linear_model.Ridge, tree.DecisionTreeRegressor
        forest, extra = ensemble.RandomForestRegressor, ensemble.ExtraTreesRegressor
    steps = {
        "ridge": [StandardScaler(with_mean=False), linear()],
        "tree": [single(min_samples_leaf=5, random_state=seed)],
        "forest": [forest(50, random_state=seed)],
        "extra_trees": [extra(50, random_state=seed)],
    }
    return [(name, make_pipeline(TableEncoder(), *rest)) for name, rest in steps.items()]


class StandAlone(Estimator):
    """An ensemble with one fixed combiner, whose parameters are the estimator's own."""

    __metadata_request__fit = {"groups": True}  # noqa: RUF012

    _rule: ClassVar[type[KernelCombiner]]
    estimators: Any
    as_predictions: bool
    cv: Any
    n_jobs: int | None
    verbose: bool
    random_state: Any

    @atomic_fit
    def fit(
        self,
        X: Rows,
        y: Rows,
        sample_weight: Rows = None,
        groups: Rows = None,
        *,
        as_predictions: bool = False,
        inputs: Rows = None,
    ) -> Self:
        """Fit the members, and the rule on their out-of-fold predictions.

        Parameters
        ----------
        X : table of shape (rows, columns)
        y : array-like of shape (rows,)
        sample_weight, groups : array-like of shape (rows,), optional
        as_predictions : bool, default=False
            Whether ``X``, here and at predict, holds members' predictions, (rows, members). They
            must be for rows that the members were not fitted on.
        inputs : table of shape (rows, columns), optional
            The inputs behind ready predictions. MixCOBRA alone uses them.
        """
        if as_predictions or self.as_predictions:
            return self._adopt(
                self._combiner().fit(X, y, sample_weight, groups=groups, inputs=inputs)
            )
        _refuse(inputs)
        fitted = self._ensemble().fit(X, y, sample_weight, groups)
        return self._adopt(fitted.cstep_.strategy_, fitted)

    def predict(self, X: Rows, *, inputs: Rows = None) -> Array:
        """Return one label or value per row."""
        return self._ask("predict", X, inputs)

    def _ask(self, method: str, X: Rows, inputs: Rows, *args: Any) -> Array:
        check_is_fitted(self, "combiner_")
        if self.ensemble_ is None:
            return getattr(self.combiner_, method)(X, *args, inputs=inputs)
        _refuse(inputs)
        return getattr(self.ensemble_, method)(X, *args)

    def _adopt(self, combiner: KernelCombiner, fitted: Any = None) -> Self:
        self.combiner_, self.ensemble_ = combiner, fitted
        shown = vars(combiner)
        if fitted is not None:  # the columns are then the table's, not the members'
            shown = shown | vars(fitted)
        self.__dict__.update({name: shown[name] for name in _SHOWN if name in shown})
        return self

    def _combiner(self) -> KernelCombiner:
        rule, own = self._rule(), self.get_params(deep=False)
        own["task"] = "classification" if is_classifier(self) else "regression"
        return rule.set_params(**{name: own[name] for name in rule.get_params(deep=False)})

    def _ensemble(self) -> Any:
        members = self.estimators
        if members is None:
            members = _default_members(is_classifier(self), self.random_state)
        return (EnsembleClassifier if is_classifier(self) else EnsembleRegressor)(
            members,
            self._combiner(),
            cv=self.cv,
            n_jobs=self.n_jobs,
            verbose=self.verbose,
            random_state=self.random_state,
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if self.as_predictions:
            tags.input_tags.allow_nan = isinstance(self, ClassifierMixin)  # a missing vote
        elif self.estimators is None:
            tags.input_tags.sparse = tags.input_tags.allow_nan = True
        else:
            tags.input_tags = get_tags(EnsembleRegressor(self.estimators)).input_tags
        return tags


def _refuse(inputs: Rows) -> None:
    if inputs is not None:
        raise ValueError("inputs= goes with as_predictions=True. Otherwise X holds the inputs.")
