"""Test loss of the blends of ten models on 20 frames, over AutoGluon's ensemble selection.

    python benchmarks blend [FILE]

With the file that `many` takes, it scores that file's tables instead. Needs requirements-blend.txt.
"""

import sys

import numpy as np
import pandas as pd
from autogluon.core.metrics import get_metric
from autogluon.core.models.greedy_ensemble.ensemble_selection import EnsembleSelection
from common.bank import Predictions, bank, fifty_classes, listed_bank
from common.harness import report
from scipy.special import softmax
from scipy.stats import gmean
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.metrics import log_loss, root_mean_squared_error

from kfc_core import CStep

PEER = "AutoGluon"
COMBINERS = {
    "hedged_stacking": ("hedged_stacking",) * 2,
    "stacking_classifier, stacking_regressor": ("stacking_classifier", "stacking_regressor"),
    "super_learner": ("super_learner",) * 2,
    "greedy_selection": ("greedy_selection",) * 2,
    "best_member": ("best_member",) * 2,
    "soft_vote, mean": ("soft_vote", "mean"),
}


def peer_fit(P, y):
    """Return a function that fits AutoGluon's 25 steps, on predictions in the layout it wants."""
    kind = "regression" if P.ndim == 2 else "binary" if P.shape[2] == 2 else "multiclass"
    members = [
        np.ascontiguousarray(one) for one in (P[..., 1] if kind == "binary" else P).swapaxes(0, 1)
    ]
    scorer = get_metric("root_mean_squared_error" if P.ndim == 2 else "log_loss", kind)
    return lambda: EnsembleSelection(25, kind, scorer).fit(members, y)


def own_fit(name, P, y):
    """Return a function that fits one of the combiners."""
    if P.ndim == 2:
        return lambda: CStep(name, {}, "regression").fit(P, y)
    return lambda: CStep(name, {}, "classification").fit(P, y, classes=range(P.shape[2]))


def scikit_learn(data):
    """The default meta-models of StackingRegressor and StackingClassifier."""
    if data.oof.ndim == 2:
        return RidgeCV().fit(data.oof, data.y).predict(data.test)
    first = int(data.oof.shape[2] == 2)
    train, test = (P[..., first:].reshape(len(P), -1) for P in (data.oof, data.test))
    model, proba = LogisticRegression(max_iter=1000).fit(train, data.y), 0 * data.test[:, 0]
    proba[:, model.classes_] = model.predict_proba(test)
    return proba


def answers(data, combiners):
    """Return the test predictions of the peer and of each combiner."""
    values = data.oof.ndim == 2
    found = {PEER: np.einsum("nm...,m->n...", data.test, peer_fit(data.oof, data.y)().weights_)}
    for row in combiners:
        model = own_fit(COMBINERS[row][values], data.oof, data.y)()
        found[row] = model.predict(data.test) if values else model.predict_proba(data.test)
    return found | {"scikit-learn's stacking": scikit_learn(data)}


def loss(answer, y):
    if answer.ndim == 1:
        return root_mean_squared_error(y, answer)
    answer = np.clip(answer, 1e-15, 1)
    return log_loss(y, answer / answer.sum(axis=1, keepdims=True), labels=range(answer.shape[1]))


def calibration_error(proba, y):
    """The mean distance between confidence and accuracy, in ten bins of equal size."""
    excess = proba.max(axis=1) - (proba.argmax(axis=1) == y)
    bins = np.array_split(proba.max(axis=1).argsort(), 10)
    return np.mean([abs(excess[rows].mean()) for rows in bins])


def score(tables, combiners):
    """Yield a row for each combiner, with geometric means over the tables."""
    records = []
    for data in tables:
        found = answers(data, combiners)
        for name, answer in found.items():
            ratio = loss(answer, data.y_test) / loss(found[PEER], data.y_test)
            error = calibration_error(answer, data.y_test) if answer.ndim == 2 else np.nan
            records.append((name, answer.ndim == 2, ratio, error))
    frame = pd.DataFrame(records, columns=["name", "classify", "ratio", "error"])
    for name, own in frame.groupby("name", sort=False):
        by_task = own.groupby("classify").ratio.agg(gmean)
        yield {
            "combiner": name,
            "classification": by_task.get(True),
            "regression": by_task.get(False),
            "median table": own.ratio.median(),
            "worst table": own.ratio.max(),
            "calibration error": round(own.error.mean(), 3),
        }


def few_rows(data):
    return data._replace(oof=data.oof[:200], y=data.y[:200])


def near_copies(data):
    """Add 100 copies of the first member, each with a little noise of its own."""
    rng = np.random.default_rng(0)

    def crowded(P):
        noise, first = rng.normal(size=(len(P), 100, *P.shape[2:])), P[:, :1]
        if P.ndim == 2:
            return np.hstack([P, first + 0.02 * data.oof[:, 0].std() * noise])
        return np.hstack([P, softmax(np.log(first + 1e-9) + 0.05 * noise, axis=2)])

    return Predictions(crowded(data.oof), data.y, crowded(data.test), data.y_test)


def on_the_frames():
    tables = [data for _, data in bank()]
    report("blend", list(score(tables, COMBINERS)))
    cases = {
        "200 rows": map(few_rows, tables),
        "100 near copies": map(near_copies, tables),
        "50 classes": [fifty_classes()],
    }
    rows = [
        {"case": case} | row
        for case, changed in cases.items()
        for row in score(changed, ["hedged_stacking"])
    ]
    report("blend_hard", rows)


if __name__ == "__main__":
    if sys.argv[1:]:
        tables = (data for _, data in listed_bank(sys.argv[1]))
        report("blend_untuned", list(score(tables, COMBINERS)))
    else:
        on_the_frames()
