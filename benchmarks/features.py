"""Time each feature through the calls that users make, on 2,000 rows and 10 and 100 times as many.

The table is simulated, with numbers, missing values, text and dates. Give words to time only the
calls whose names hold one; that saves nothing.
"""

import io
import pickle
import sys
import tempfile
from functools import cache, partial

import numpy as np
import onnxruntime
import pandas as pd
import polars as pl
from harness import report, timed
from kfc_vote import aggregate_labels
from matplotlib.figure import Figure
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import TimeSeriesSplit
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import kfc_core
from kfc_core import CombinerFactory, EnsembleClassifier, EnsembleRegressor, MemberPredictions
from kfc_core.export import to_onnx
from kfc_core.plots import EffectDisplay

SIZES = 2_000, 20_000, 200_000
Classifier = partial(kfc_core.KFCClassifier, random_state=0)
Regressor = partial(kfc_core.KFCRegressor, random_state=0)


def simulate(n_rows):
    rng = np.random.default_rng(n_rows)
    X = pd.DataFrame(rng.normal(size=(n_rows, 10)), columns=list("abcdefghij"))
    town, day = rng.integers(200, size=n_rows), rng.integers(1500, size=n_rows)
    signal = X.a + np.sin(2 * X.b) + X.c * (X.d > 0) + np.cos(town) / 2 + (day % 7 > 4)
    X["town"], X["plan"] = [f"town {i}" for i in town], rng.choice(["basic", "plus"], n_rows)
    X["day"] = np.datetime64("2020-01-01", "us") + day * np.timedelta64(1, "D")
    X.loc[rng.random(n_rows) < 0.1, "e"] = np.nan
    return X, signal.to_numpy() + rng.normal(size=n_rows)


def model_calls(n_rows):
    X, y = simulate(n_rows)
    label, amount = np.where(y > 1, "yes", "no"), np.exp(y / 2)
    polars = pl.DataFrame({name: column.to_numpy() for name, column in X.items()})
    yield "`KFCClassifier.fit`", lambda: Classifier().fit(X, label)
    yield "the same, polars", lambda: Classifier().fit(polars, label)
    yield "the same, ten classes", lambda: Classifier().fit(X, pd.qcut(y, 10, labels=False))
    yield "the same, `class_weight`", lambda: Classifier(class_weight="balanced").fit(X, label)
    yield "`KFCRegressor.fit`", lambda: Regressor().fit(X, y)
    for loss in ("absolute_error", "gamma", "tweedie"):
        yield f"the same, `{loss}`", lambda loss=loss: Regressor(loss=loss).fit(X, amount)
    yield "the same, `monotonic_cst`", lambda: Regressor(monotonic_cst={"a": 1, "c": 1}).fit(X, y)
    yield "the same, `groups`", lambda: Regressor().fit(X, y, groups=np.arange(n_rows) // 5)
    yield "the same, `TimeSeriesSplit`", lambda: Regressor(cv=TimeSeriesSplit()).fit(X, y)

    model = cache(lambda: Regressor().fit(X, y))
    stored = cache(lambda: pickle.dumps(model()))
    yield "`predict`", lambda: model().predict(X), model
    yield "`predict`, polars", lambda: model().predict(polars), model
    yield "`predict`, one row", lambda: model().predict(X[:1]), model
    yield "`predict_quantiles`", lambda: model().predict_quantiles(X), model
    yield "`predict_quantiles`, one row", lambda: model().predict_quantiles(X[:1]), model
    yield "`explain().to_frame()`", lambda: model().explain(X).to_frame(), model
    yield "`explain`, one row", lambda: model().explain(X[:1]).to_frame(), model
    yield "`pickle.loads`", lambda: pickle.loads(stored()), stored
    yield "the same, and `summary`", lambda: pickle.loads(stored()).summary(), stored

    def draw():
        display = EffectDisplay.from_estimator(model(), X, ["a"], ax=Figure().add_subplot())
        display.figure_.savefig(io.BytesIO())

    yield "`EffectDisplay`, saved", draw, model
    graph = cache(lambda: to_onnx(model()).SerializeToString())
    yield "`to_onnx`", lambda: to_onnx(model()), model
    yield "opening it in onnxruntime", lambda: onnxruntime.InferenceSession(graph()), graph


def ensemble_calls(n_rows, folder):
    X, y = simulate(n_rows)
    X, label = X[list("abcd")], np.where(y > 1, "yes", "no")
    members = [LogisticRegression(), GaussianNB(), DecisionTreeClassifier(max_depth=4)]
    blend = partial(EnsembleClassifier, members, "hedged_stacking", random_state=0)
    fitted, cached = cache(lambda: blend().fit(X, label)), blend(memory=folder)
    passing = blend().set_params(
        combiner="stacking_classifier", combiner_params={"passthrough": True}
    )
    regressor = EnsembleRegressor([Ridge(), DecisionTreeRegressor(max_depth=4)], refit=False)
    fit_cached, fit_regressor = partial(cached.fit, X, label), partial(regressor.fit, X, y)
    yield "`EnsembleClassifier.fit`, `hedged_stacking`", lambda: blend().fit(X, label)
    yield "the same, from `memory`", fit_cached, fit_cached
    yield "the same, stacking with `passthrough`", lambda: passing.fit(X, label)
    yield "its `summary`", lambda: fitted().summary(), fitted
    yield "`EnsembleRegressor.fit`, `refit=False`", fit_regressor
    yield "its `predict_quantiles`", lambda: regressor.predict_quantiles(X), fit_regressor


def prediction_calls(n_rows):
    rng = np.random.default_rng(n_rows)
    y = rng.integers(2, size=n_rows)
    P = 1 / (1 + np.exp(-(2 * y[:, None] - 1 + rng.normal(size=(n_rows, 10)) * np.arange(1, 11))))
    P = np.stack([1 - P, P], axis=2)
    for name in ("rank_mean", "hedged_stacking", "greedy_selection"):
        job = partial(lambda name: CombinerFactory.create(name).fit(P, y).predict_proba(P), name)
        yield f"`{name}` on ten members, fit and predict", job
    yield "`compare_predictions`, every combiner", lambda: kfc_core.compare_predictions(P, y)
    half = n_rows // 2
    tables = {"one": MemberPredictions(P[:half], P[half:], y[:half], y[half:])}
    yield "`benchmark_combiners`", lambda: kfc_core.benchmark_combiners(tables, cache=False)

    item, rater = np.arange(n_rows).repeat(5), rng.integers(n_rows // 20, size=5 * n_rows)
    said = y[item] ^ (rng.random(len(item)) < 0.1 * (rater % 5))
    columns = {
        "item": np.char.add("item ", item.astype(str)),
        "rater": np.char.add("rater ", rater.astype(str)),
        "label": np.array(["no", "yes"])[said],
    }
    ratings, polars = pd.DataFrame(columns), pl.DataFrame(columns)
    yield "`aggregate_labels`, five ratings an item", lambda: aggregate_labels(ratings)
    yield "the same, polars", lambda: aggregate_labels(polars)
    yield "the same, `majority_vote`", lambda: aggregate_labels(ratings, method="majority_vote")


def measure(n_rows, words):
    with tempfile.TemporaryDirectory() as folder:
        for calls in (
            model_calls(n_rows),
            ensemble_calls(n_rows, folder),
            prediction_calls(n_rows),
        ):
            for name, job, *preparations in calls:
                if not words or any(word in name for word in words):
                    for prepare in preparations:
                        prepare()
                    seconds = timed(job, 0.3)[0]
                    print(f"{n_rows:,} rows, {name}: {seconds:.4f} s", flush=True)
                    yield name, 1e3 * seconds


if __name__ == "__main__":
    runs = [list(measure(n_rows, sys.argv[1:])) for n_rows in SIZES]
    if not sys.argv[1:]:
        rows = {"call": [name for name, _ in runs[0]]}
        rows |= {
            f"{n:,} rows, ms": [ms for _, ms in run] for n, run in zip(SIZES, runs, strict=True)
        }
        report("features", rows)
