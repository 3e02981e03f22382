"""``explain`` beside exact Shapley values and shap's model-agnostic explainer, and its speed."""

import copy
import sys
import time

import numpy as np
import pandas as pd
import shap
from frames import FRAMES, load
from harness import report, timed
from scipy import sparse
from sklearn.datasets import make_classification, make_friedman1

from kfc_core import KFCClassifier, KFCRegressor

TRAINING_ROWS, EXPLAINED_ROWS, BACKGROUND_ROWS = 3000, 16, 100


def tables():
    rng = np.random.default_rng(0)
    yield "Friedman 1", *make_friedman1(TRAINING_ROWS, 8, noise=1, random_state=0), False
    X = 0.95 * rng.normal(size=(TRAINING_ROWS, 1)) + 0.31 * rng.normal(size=(TRAINING_ROWS, 8))
    y = X[:, 0] * X[:, 1] + np.sin(2 * X[:, 2]) + X[:, 3] + rng.normal(0, 0.3, len(X))
    yield "correlated at 0.9", X, y, False
    yield (
        "two classes, redundant columns",
        *make_classification(TRAINING_ROWS, 8, n_informative=5, random_state=0),
        True,
    )
    for frame in FRAMES:
        if frame.name in ("hpc_data", "Computers", "HealthInsurance"):
            X, _, y, _ = load(frame)
            yield frame.name, X.iloc[:TRAINING_ROWS, :8], y[:TRAINING_ROWS], frame.classify


def agreement(name, X, y, classify):
    model = (KFCClassifier if classify else KFCRegressor)(random_state=0).fit(X, y)
    label = model.classes_[-1] if classify else None
    encoded = model.encoder_.transform(X)
    assert encoded.shape == X.shape

    def score(rows):
        return model.fstep_.scores(rows, model.kstep_.predict(rows))[..., -1].mean(axis=1)

    explainer = shap.Explainer(score, encoded[-BACKGROUND_ROWS:], algorithm="exact")
    explainer(encoded[:1])  # compiles
    start = time.perf_counter()
    exact = explainer(encoded[:EXPLAINED_ROWS], silent=True).values
    per_row = (time.perf_counter() - start) / EXPLAINED_ROWS
    # A copy of the model has prepared nothing, so this is a first call.
    first, why = timed(lambda: copy.copy(model).explain(X[:100], label=label), budget=0.3)
    found = why.to_frame().to_numpy()[:EXPLAINED_ROWS]
    seconds, why = timed(lambda: model.explain(X, label=label), budget=0)
    terms = why.to_frame()
    return {
        "table": name,
        "correlation": np.corrcoef(found.ravel(), exact.ravel())[0, 1],
        "largest mean / largest spread": terms.mean().abs().max() / terms.std().max(),
        "shap / ours, 100 rows": 100 * per_row / first,
        "shap / ours, 3,000 rows": len(X) * per_row / seconds,
    }


def speeds():
    rng = np.random.default_rng(0)
    X, y = make_friedman1(10_000, 8, noise=1, random_state=0)
    wide, words = rng.normal(size=(2000, 1000)), sparse.random(2000, 5000, 0.01, "csr", rng=rng)
    for name, model, table, target in [
        ("10,000 by 8", KFCRegressor, X, y),
        ("the same, 10 classes", KFCClassifier, X, pd.qcut(y, 10, labels=False)),
        ("2,000 by 1,000", KFCRegressor, wide, wide[:, :5].sum(axis=1) + wide[:, 0] ** 2),
        ("2,000 by 5,000, sparse", KFCRegressor, words, words[:, :200].sum(axis=1).A1),
    ]:
        fitted = model(random_state=0).fit(table, target)
        jobs = {
            "first row, s": lambda m=fitted, t=table: copy.copy(m).explain(t[:1]),
            "one more row, s": lambda m=fitted, t=table: m.explain(t[:1]),
            "all rows, s": lambda m=fitted, t=table: m.explain(t),
            "predict all rows, s": lambda m=fitted, t=table: m.predict(t),
            "summary, s": fitted.summary,
        }
        yield {"table": name} | {
            key: timed(job, 0 if key == "summary, s" else 0.2)[0] for key, job in jobs.items()
        }


if __name__ == "__main__":
    if "speed" not in sys.argv:
        report("explaining", [agreement(*table) for table in tables()])
    if "agreement" not in sys.argv:
        report("explaining_speed", list(speeds()))
