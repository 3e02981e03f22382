"""What the stand-alone estimators share: one fixed rule, over members or their predictions."""

from typing import Any, ClassVar

from sklearn import ensemble, linear_model, tree
from sklearn.base import is_classifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import Tags

from kfc_cobra.base import KernelCombiner
from kfc_core import StandAloneEnsemble, TableEncoder


class KernelEnsemble(StandAloneEnsemble):
    """An ensemble with one kernel rule, whose parameters are the estimator's own."""

    _rule: ClassVar[type[KernelCombiner]]
    _shown = "bandwidth_", "anchor_", "alpha_", "beta_", "optimization_outputs_"

    def _combiner(self) -> KernelCombiner:
        rule, params = self._rule(), self.get_params(deep=False)
        params["task"] = "classification" if is_classifier(self) else "regression"
        return rule.set_params(**{name: params[name] for name in rule.get_params(deep=False)})

    def _default_members(self) -> list[tuple[str, Any]]:
        """Return members that all take raw tables and weights, and have no quadratic cost."""
        if is_classifier(self):
            linear, single = linear_model.RidgeClassifier, tree.DecisionTreeClassifier
            forest, extra = ensemble.RandomForestClassifier, ensemble.ExtraTreesClassifier
        else:
            linear, single = linear_model.Ridge, tree.DecisionTreeRegressor
            forest, extra = ensemble.RandomForestRegressor, ensemble.ExtraTreesRegressor
        steps = {
            "ridge": [StandardScaler(with_mean=False), linear()],
            "tree": [single(min_samples_leaf=5, random_state=self.random_state)],
            "forest": [forest(50, random_state=self.random_state)],
            "extra_trees": [extra(50, random_state=self.random_state)],
        }
        return [(name, make_pipeline(TableEncoder(), *rest)) for name, rest in steps.items()]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if self.as_predictions:
            tags.input_tags.allow_nan = True  # an absent member
        return tags
