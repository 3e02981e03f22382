"""Score the learned votes and selection rules, with default settings, beside the plain average.

The members are strong and alike, which leaves a learned rule little to gain and room to overfit:
four small forests, two random and two extremely randomised. Each table (at most 2,000 of its rows)
is split 70/30 twice; the rules learn from three-fold out-of-fold predictions. Classes: accuracy
less that of ``soft_vote``, in points. Values: RMSE over that of ``mean``. ``majority_vote`` and
``median`` are shown for scale, and so is the rule that trusts one member per row.
"""

import numpy as np
import pandas as pd
from harness import report
from sklearn import ensemble
from sklearn.model_selection import KFold
from tables import CLASSIFICATION, REGRESSION, splits

from kfc_core import CStep, aligned_proba

SHARED = {
    "best_member": ("best_member", {}),
    "greedy_selection": ("greedy_selection", {}),
    "local_accuracy": ("local_accuracy", {}),
    "local_accuracy, margin=0, 7 neighbours": ("local_accuracy", {"margin": 0, "n_neighbors": 7}),
}
VOTES = ("majority_vote", "weighted_vote", "dawid_skene", "knora_union", "knora_eliminate")


def predictions(X, y, X_new, classes):
    kind = "Regressor" if classes is None else "Classifier"
    members = [
        getattr(ensemble, family + kind)(20, max_features="sqrt", random_state=seed).fit(X, y)
        for seed, family in enumerate(["RandomForest", "ExtraTrees"] * 2)
    ]
    if classes is None:
        return np.stack([member.predict(X_new) for member in members], axis=1)
    return np.stack([aligned_proba(member, X_new, classes) for member in members], axis=1)


def levels(name):
    """Yield (held-out predictions, inputs, truth) for the training rows and for the test rows."""
    for X, X_test, y, y_test in splits(name, count=2):
        X, y, X_test, y_test = X[:1400], y[:1400], X_test[:600], y_test[:600]
        classes = None if name in REGRESSION else np.unique(y)
        folds = [predictions(X[a], y[a], X[b], classes) for a, b in KFold(3).split(X)]
        yield (np.concatenate(folds), X, y), (predictions(X, y, X_test, classes), X_test, y_test)


def score(rule, params, task, train, test):
    step, classes = CStep(rule, params, task), np.unique(train[2])
    (P, X, y), (P_test, X_test, y_test) = train, test
    if step.reads == "labels":
        P, P_test = classes[P.argmax(axis=2)], classes[P_test.argmax(axis=2)]
    answers = step.fit(P, y, inputs=X).predict(P_test, inputs=X_test)
    if task == "regression":
        return np.sqrt(np.mean((answers - y_test) ** 2))
    return 100 * np.mean(answers == y_test)


def scores(task, names, rules):
    rows = [
        {"table": name} | {key: score(*rule, task, *level) for key, rule in rules.items()}
        for name in names
        for level in levels(name)
    ]
    return pd.DataFrame(rows).groupby("table").mean()


def main():
    fixed = {name: (name, {}) for name in ("soft_vote", *VOTES)}
    accuracy = scores("classification", CLASSIFICATION, fixed | SHARED)
    error = scores("regression", REGRESSION, {n: (n, {}) for n in ("mean", "median")} | SHARED)
    points = accuracy.sub(accuracy.pop("soft_vote"), axis=0)
    ratios = error.div(error.pop("mean"), axis=0)
    table = {
        "accuracy, mean": points.mean().round(2),
        "accuracy, worst table": points.min().round(2),
        "RMSE, mean": ratios.mean().round(3),
        "RMSE, worst table": ratios.max().round(3),
    }
    report("selection_safety", pd.DataFrame(table).reset_index(names="rule"))


if __name__ == "__main__":
    main()
