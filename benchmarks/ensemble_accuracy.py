"""Combine five different learners on the real tables, and score the combiners.

The learners are a linear model, nearest neighbours, a tree, a forest of 50 trees and 30 rounds of
histogram boosting. On each of a table's three 70/30 splits, compare_combiners fits them once, with
5 inner folds, and shares them among the combiners. The score is accuracy or R² on the test rows.

"best member" is the learner with the best out-of-fold score. "scikit-learn's stacking" is the
default meta-model of StackingClassifier or StackingRegressor on the same folds, which the tests
show to give the same predictions as those estimators. This takes about four minutes.
"""

import pandas as pd
from harness import report
from kfc_stacking import StackingClassifierCombiner, StackingRegressorCombiner
from sklearn import ensemble
from sklearn.linear_model import LogisticRegression, Ridge, RidgeCV
from sklearn.model_selection import ShuffleSplit, StratifiedShuffleSplit
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from tables import CLASSIFICATION, REGRESSION, load_numeric
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from kfc_core import BaseCombiner, EnsembleClassifier, EnsembleRegressor, compare_combiners

RECOMMENDED, BEST, PEER = "hedged_stacking", "best member", "scikit-learn's stacking"
BOOSTING = {"max_iter": 30, "learning_rate": 0.2, "l2_regularization": 1, "random_state": 0}
CLASSIFIERS = {
    "linear": make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000)),
    "neighbours": make_pipeline(StandardScaler(), KNeighborsClassifier()),
    "tree": DecisionTreeClassifier(random_state=0),
    "forest": ensemble.RandomForestClassifier(50, random_state=0),
    "boosting": ensemble.HistGradientBoostingClassifier(**BOOSTING),
}
REGRESSORS = {
    "linear": make_pipeline(StandardScaler(), Ridge()),
    "neighbours": make_pipeline(StandardScaler(), KNeighborsRegressor()),
    "tree": DecisionTreeRegressor(random_state=0),
    "forest": ensemble.RandomForestRegressor(50, max_features=0.33, random_state=0),
    "boosting": ensemble.HistGradientBoostingRegressor(**BOOSTING),
}
BOTH = [RECOMMENDED, "super_learner", "greedy_selection"]
FOR_CLASSES = [
    "soft_vote",
    "majority_vote",
    "weighted_vote",
    "stacking_classifier",
    "combined_classifier",
]
FOR_VALUES = ["mean", "median", "weighted_mean", "stacking_regressor", "gradientcobra"]


class BestMember(BaseCombiner):
    """Chooses by the measure that is reported."""

    def _fit(self, P, y):
        losses = (P - y[:, None]) ** 2 if self.reads == "values" else y[:, None] != P
        self.best_ = losses.mean(axis=0).argmin()

    def combine(self, P):
        return P[:, self.best_]


def scores(name):
    X, y = load_numeric(name)
    if name in CLASSIFICATION:
        model, kind, own = EnsembleClassifier(CLASSIFIERS), StratifiedShuffleSplit, FOR_CLASSES
        peer = StackingClassifierCombiner(LogisticRegression(), use="probabilities")
    else:
        model, kind, own = EnsembleRegressor(REGRESSORS), ShuffleSplit, FOR_VALUES
        peer = StackingRegressorCombiner(RidgeCV())
    # These are the splits of train_test_split with random_state 0, 1 and 2.
    splits = [next(kind(1, test_size=0.3, random_state=seed).split(X, y)) for seed in range(3)]
    combiners = [*BOTH, *own, (BEST, BestMember()), (PEER, peer)]
    table = compare_combiners(model.set_params(random_state=0), X, y, combiners, cv=splits)
    assert table["error"].isna().all(), table["error"].dropna()
    return table["score"]


def summary(table):
    def record(row, other):
        gaps = (table.loc[row] - table.loc[other]).round(10)
        return f"{(gaps > 0).sum()}-{(gaps == 0).sum()}-{(gaps < 0).sum()}"

    for row, mean in table.mean(axis=1).sort_values(ascending=False).items():
        gaps = table.loc[row] - table.loc[PEER]
        yield {
            "combiner or member": row,
            "mean score": f"{mean:.4f}",
            "above scikit-learn's stacking": f"{gaps.mean():+.4f} ± {gaps.sem():.4f}",
            "won-tied-lost against it": record(row, PEER),
            "against the best member": record(row, BEST),
        }


if __name__ == "__main__":
    for title, names in ("classes", CLASSIFICATION), ("values", REGRESSION):
        with threadpool_limits(1):
            table = pd.DataFrame({name: scores(name) for name in tqdm(names, desc=title)})
        report(f"ensemble_{title}", list(summary(table)))
