"""Time the ensembles beside scikit-learn's, and compare_combiners beside GridSearchCV.

One thread, best of several runs. Both sides get the same members, folds and meta-model (the
hard vote breaks ties as scikit-learn does), and the
table says whether their answers agree.
"Cheap" members are five depth-3 trees on a synthetic table
of 100,000 x 10, so that the ensemble's own work shows; "usual" members are logistic regression,
nearest neighbours and a forest on the table satimage.

The comparison runs 8 combiners, 6 of them learned, with 5 outer and 5 inner folds, on the tables
segment and airfoil. GridSearchCV does not refit its winner.
"""

import numpy as np
from common.harness import report, timed
from common.tables import load_numeric
from kfc_stacking import StackingClassifierCombiner, StackingRegressorCombiner
from sklearn import ensemble
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression, Ridge, RidgeCV
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from kfc_core import EnsembleClassifier, EnsembleRegressor, compare_combiners

FOLDS = KFold(5, shuffle=True, random_state=0)
CLASSIFIERS = [
    ("linear", make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))),
    ("neighbours", make_pipeline(StandardScaler(), KNeighborsClassifier())),
    ("forest", ensemble.RandomForestClassifier(30, random_state=0)),
]
REGRESSORS = [
    ("linear", make_pipeline(StandardScaler(), Ridge())),
    ("neighbours", make_pipeline(StandardScaler(), KNeighborsRegressor())),
    ("forest", ensemble.RandomForestRegressor(30, random_state=0)),
]
CHOICES = {
    "segment": [
        "soft_vote", "majority_vote", "weighted_vote", "stacking_classifier", "super_learner",
        "hedged_stacking", "combined_classifier", "best_member",
    ],
    "airfoil": [
        "mean", "median", "weighted_mean", "stacking_regressor", "super_learner",
        "hedged_stacking", "greedy_selection", "best_member",
    ],
}  # fmt: skip


def trees(kind):
    return [
        (f"tree{seed}", kind(max_depth=3, max_features=1, random_state=seed)) for seed in range(5)
    ]


def classifier_pairs(members):
    meta = LogisticRegression(max_iter=1000)
    stacking = StackingClassifierCombiner(use="probabilities")
    yield (
        "hard vote",
        EnsembleClassifier(members, "majority_vote").set_params(combiner__tie_break="lowest"),
        ensemble.VotingClassifier(members),
    )
    yield (
        "soft vote",
        EnsembleClassifier(members),
        ensemble.VotingClassifier(members, voting="soft"),
    )
    yield (
        "stacking",
        EnsembleClassifier(members, stacking, cv=FOLDS),
        ensemble.StackingClassifier(members, meta, cv=FOLDS),
    )


def regressor_pairs(members):
    stacking = StackingRegressorCombiner(RidgeCV())
    yield "mean", EnsembleRegressor(members), ensemble.VotingRegressor(members)
    yield (
        "stacking, regression",
        EnsembleRegressor(members, stacking, cv=FOLDS),
        ensemble.StackingRegressor(members, cv=FOLDS),
    )


def race(label, job, ours, theirs, X, y):
    fit = [timed(lambda model=model: model.fit(X, y))[0] for model in (ours, theirs)]
    whole = [timed(lambda model=model: model.predict(X), 0.5) for model in (ours, theirs)]
    one = [timed(lambda model=model: model.predict(X[:1]))[0] for model in (ours, theirs)]
    return {
        "members": label,
        "job": job,
        "fit, s": fit[0],
        "fit, times faster": fit[1] / fit[0],
        "predict, s": whole[0][0],
        "predict, times faster": whole[1][0] / whole[0][0],
        "one row, times faster": one[1] / one[0],
        "same answers": np.isclose(whole[0][1], whole[1][1]).mean(),
    }


def ensembles():
    X, y = make_classification(100_000, 10, n_informative=6, n_classes=3, random_state=0)
    for pair in classifier_pairs(trees(DecisionTreeClassifier)):
        yield race("cheap", *pair, X, y)
    for pair in regressor_pairs(trees(DecisionTreeRegressor)):
        yield race("cheap", *pair, X, X.sum(axis=1))
    for pair in classifier_pairs(CLASSIFIERS):
        yield race("usual", *pair, *load_numeric("satimage"))


def comparison(name, model):
    X, y = load_numeric(name)
    search = GridSearchCV(model, {"combiner": CHOICES[name]}, cv=FOLDS, refit=False)
    ours, table = timed(lambda: compare_combiners(model, X, y, CHOICES[name], cv=FOLDS))
    theirs, _ = timed(lambda: search.fit(X, y))
    gaps = table.loc[CHOICES[name], "score"].to_numpy() - search.cv_results_["mean_test_score"]
    return {
        "table": name,
        "compare_combiners, s": ours,
        "GridSearchCV, s": theirs,
        "times faster": theirs / ours,
        "largest gap in score": np.abs(gaps).max(),
    }


if __name__ == "__main__":
    report("ensemble_speed", list(ensembles()))
    models = {
        "segment": EnsembleClassifier(CLASSIFIERS, random_state=0),
        "airfoil": EnsembleRegressor(REGRESSORS, random_state=0),
    }
    report("ensemble_compare", [comparison(*item) for item in models.items()])
