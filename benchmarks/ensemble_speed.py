"""Time the ensembles beside scikit-learn's Voting and Stacking.

Both sides get the same members, folds, meta-model and tie rule. "Cheap" members are five depth-3
trees on a simulated table of 100,000 x 10, so that the ensemble's own work shows. "Usual" members
are logistic regression, nearest neighbours and a forest on the table satimage.
"""

import numpy as np
from common.harness import report, timed
from common.tables import load_numeric
from kfc_stacking import StackingClassifierCombiner, StackingRegressorCombiner
from sklearn import ensemble
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.model_selection import KFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from kfc_core import EnsembleClassifier, EnsembleRegressor

FOLDS = KFold(5, shuffle=True, random_state=0)
CLASSIFIERS = [
    ("linear", make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))),
    ("neighbours", make_pipeline(StandardScaler(), KNeighborsClassifier())),
    ("forest", ensemble.RandomForestClassifier(30, random_state=0)),
]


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
    one = [timed(lambda model=model: model.predict(X[:1]), 0.2)[0] for model in (ours, theirs)]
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


if __name__ == "__main__":
    report("ensemble_speed", list(ensembles()))
