"""``explain`` beside exact Shapley values, and its speed beside LightGBM's contributions."""

import copy
import sys

import numpy as np
import pandas as pd
import shap
from common.frames import FRAMES, load
from common.harness import report, timed
from lightgbm import LGBMClassifier, LGBMRegressor
from scipy import sparse
from sklearn.datasets import make_classification, make_friedman1

from kfc_core import KFCClassifier, KFCRegressor

TRAINING_ROWS, EXPLAINED_ROWS, BACKGROUND_ROWS = 3000, 16, 100
TIMED_ROWS = 1000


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
    exact = explainer(encoded[:EXPLAINED_ROWS], silent=True).values
    terms = model.explain(X, label=label).to_frame()
    return {
        "table": name,
        "correlation": np.corrcoef(terms.to_numpy()[:EXPLAINED_ROWS].ravel(), exact.ravel())[0, 1],
        "largest mean / largest spread": terms.mean().abs().max() / terms.std().max(),
    }


def larger_tables():
    rng = np.random.default_rng(0)
    X, y = make_friedman1(10_000, 8, noise=1, random_state=0)
    wide, words = rng.normal(size=(2000, 1000)), sparse.random(2000, 5000, 0.01, "csr", rng=rng)
    yield "10,000 by 8, 10 classes", X, pd.qcut(y, 10, labels=False), True
    for rows, columns in (10_000, 30), (100_000, 20):
        X, y = make_classification(rows, columns, n_informative=15, random_state=0)
        yield f"{rows:,} by {columns}, two classes", X, y, True
    yield "2,000 by 1,000", wide, wide[:, :5].sum(axis=1) + wide[:, 0] ** 2, False
    yield "2,000 by 5,000, sparse", words, words[:, :200].sum(axis=1).A1, False


def speed(name, X, y, classify):
    model = (KFCClassifier if classify else KFCRegressor)(random_state=0).fit(X, y)
    peer = (LGBMClassifier if classify else LGBMRegressor)(n_jobs=1, verbose=-1)
    encoded, row = model.encoder_.transform(X), X[:1]
    booster = peer.fit(encoded, y).booster_
    model.explain(row)  # compiles
    ours = timed(lambda: model.explain(X[:TIMED_ROWS]), 0.5)[0]
    rows = encoded[:TIMED_ROWS]
    theirs = timed(lambda: booster.predict(rows, pred_contrib=True, num_threads=1), 0.5)[0]
    return {
        "table": name,
        # A copy of the model has prepared nothing.
        "first row, ms": 1000 * timed(lambda: copy.copy(model).explain(row), 0.6)[0],
        "one more row, ms": 1000 * timed(lambda: model.explain(row), 0.1)[0],
        "1,000 rows, ms": 1000 * ours,
        "LightGBM / ours": theirs / ours,
        "first summary, ms": 1000 * timed(model.summary, 0)[0],
    }


if __name__ == "__main__":
    if "speed" not in sys.argv:
        report("explaining", [agreement(*table) for table in tables()])
    if "agreement" not in sys.argv:
        report("explaining_speed", [speed(*table) for table in [*tables(), *larger_tables()]])
