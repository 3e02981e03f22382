"""Time each feature through the calls that users make, on 2,000, 20,000 and 200,000 rows.

The table is simulated, with numbers, missing values, categories and dates. Give words to time only
the calls whose names hold one; that saves nothing.
"""

import io
import pickle
import sys
import tempfile
from functools import cache, partial

import numpy as np
import pandas as pd
import polars as pl
from common.harness import report, timed
from kfc_forecast import combine_forecasts
from kfc_vote import aggregate_labels, aggregate_scores
from matplotlib.figure import Figure
from scipy.special import expit, ndtri
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import kfc_core
from kfc_core import CombinerFactory, EnsembleClassifier, EnsembleRegressor, TableEncoder
from kfc_core.export import to_onnx
from kfc_core.plots import EffectDisplay

SIZES = 2_000, 20_000, 200_000
#: Each row is explained on its own, so more would only take longer.
EXPLAINED_ROWS = 2_000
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
    label, deciles = np.where(y > 1, "yes", "no"), pd.qcut(y, 10, labels=False)
    polars = pl.DataFrame({name: column.to_numpy() for name, column in X.items()})
    yield "`TableEncoder.fit` and `summary`", lambda: TableEncoder().fit(X).summary()
    yield "`KFCClassifier.fit`", lambda: Classifier().fit(X, label)
    yield "`KFCClassifier.fit`, ten classes", lambda: Classifier().fit(X, deciles)
    median, rising = Regressor(loss="absolute_error"), Regressor(monotonic_cst={"a": 1, "c": 1})
    yield "`KFCRegressor.fit`, `absolute_error`", lambda: median.fit(X, np.exp(y / 2))
    yield "`KFCRegressor.fit`, `monotonic_cst`", lambda: rising.fit(X, y)
    model = Regressor()
    yield "`KFCRegressor.fit`", lambda: model.fit(X, y)

    def fitted():
        return model if hasattr(model, "n_features_in_") else model.fit(X, y)

    def draw():
        display = EffectDisplay.from_estimator(model, X, ["a"], ax=Figure().add_subplot())
        display.figure_.savefig(io.BytesIO())

    stored = cache(lambda: pickle.dumps(fitted()))
    some = X[:EXPLAINED_ROWS]
    yield "`predict`", lambda: model.predict(X), fitted
    yield "`predict`, polars", lambda: model.predict(polars), fitted
    yield "`predict`, one row", lambda: model.predict(X[:1]), fitted
    yield "`predict_quantiles`", lambda: model.predict_quantiles(X), fitted
    yield f"`explain`, {len(some):,} rows", lambda: model.explain(some).to_frame(), fitted
    yield "`explain`, one row", lambda: model.explain(X[:1]).to_frame(), fitted
    yield "`pickle.loads`", lambda: pickle.loads(stored()), stored
    yield "`pickle.loads` and `summary`", lambda: pickle.loads(stored()).summary(), stored
    yield "`EffectDisplay`, saved", draw, fitted
    yield "`to_onnx`", lambda: to_onnx(model), fitted


def ensemble_calls(n_rows, folder):
    X, y = simulate(n_rows)
    X, label = X[list("abcd")], np.where(y > 1, "yes", "no")
    tree = DecisionTreeClassifier(max_depth=4, random_state=0)  # only a seeded fit is cached
    members = [LogisticRegression(), GaussianNB(), tree]
    blend = partial(EnsembleClassifier, members, "hedged_stacking", random_state=0)
    fitted, cached = cache(lambda: blend().fit(X, label)), blend(memory=folder)
    regressor = EnsembleRegressor([Ridge(), DecisionTreeRegressor(max_depth=4)], refit=False)
    fit_cached, fit_regressor = partial(cached.fit, X, label), partial(regressor.fit, X, y)
    yield "`EnsembleClassifier.fit`, `hedged_stacking`", lambda: blend().fit(X, label)
    yield "`EnsembleClassifier.fit`, from `memory`", fit_cached, fit_cached
    yield "`EnsembleClassifier.summary`", lambda: fitted().summary(), fitted
    yield "`EnsembleRegressor.fit`, `refit=False`", fit_regressor
    yield (
        "`EnsembleRegressor.predict_quantiles`",
        lambda: regressor.predict_quantiles(X),
        fit_regressor,
    )


def fit_and_predict(name, P, y):
    return CombinerFactory.create(name).fit(P, y).predict_proba(P)


def learn_in_batches(name, P, y):
    combiner = CombinerFactory.create(name)
    for batch in zip(np.array_split(P, 100), np.array_split(y, 100), strict=True):
        combiner.partial_fit(*batch)


def prediction_calls(n_rows):
    """Yield calls on the saved predictions of ten members."""
    rng = np.random.default_rng(n_rows)
    y = rng.integers(2, size=n_rows)
    values = 2 * y[:, None] - 1 + rng.normal(size=(n_rows, 10)) * np.arange(1, 11)
    P = expit(np.stack([-values, values], axis=2))
    for name in ("rank_mean", "hedged_stacking", "greedy_selection"):
        yield f"`{name}`, fit and predict", partial(fit_and_predict, name, P, y)
    gaps = np.where(rng.random((n_rows, 10, 1)) < 0.2, np.nan, P)
    for name in ("soft_vote", "hedged_stacking", "greedy_selection"):
        yield (
            f"`{name}`, a fifth of the cells absent",
            partial(fit_and_predict, name, gaps, y),
        )
    for name in ("ml_poly", "online_stacking"):
        yield f"`{name}.partial_fit`, 100 batches", partial(learn_in_batches, name, values, y)
    yield "`compare_predictions`, every combiner", lambda: kfc_core.compare_predictions(P, y)


def forecast_calls(n_rows, n_origins=50, n_models=5):
    """Yield calls on a long table of forecasts, with a row per model, series and origin."""
    rng = np.random.default_rng(n_rows)
    y = rng.normal(size=(n_rows // n_origins // n_models, n_origins)).cumsum(axis=1)
    series, origin, model = np.indices((*y.shape, n_models)).reshape(3, -1)
    points = pd.DataFrame({"model": model, "series": series, "origin": origin, "time": origin + 1})
    points["value"] = rng.normal(y[series, origin], 1 + model)
    truth = points.loc[model == 0, ["series", "time"]].assign(value=y.ravel())
    bands = pd.concat(
        points.assign(quantile=level, value=points["value"] + ndtri(level) * (1 + model))
        for level in (0.05, 0.25, 0.5, 0.75, 0.95)
    )
    yield "`combine_forecasts`, 50 origins", lambda: combine_forecasts(points, truth)
    yield "`combine_forecasts`, five quantiles a row", lambda: combine_forecasts(bands, truth)


def rating_calls(n_rows):
    """Yield calls on five ratings of each item."""
    rng = np.random.default_rng(n_rows)
    y = rng.integers(2, size=n_rows)
    item, rater = np.arange(n_rows).repeat(5), rng.integers(n_rows // 20, size=5 * n_rows)
    said = y[item] ^ (rng.random(len(item)) < 0.1 * (rater % 5))
    columns = {
        "item": np.char.add("item ", item.astype(str)),
        "rater": np.char.add("rater ", rater.astype(str)),
        "label": np.array(["no", "yes"])[said],
    }
    ratings, polars = pd.DataFrame(columns), pl.DataFrame(columns)
    scores = ratings[["item", "rater"]].assign(score=rng.normal(y[item], 1 + rater % 3))
    yield "`aggregate_labels`, five ratings an item", lambda: aggregate_labels(ratings)
    yield "`aggregate_labels`, polars", lambda: aggregate_labels(polars)
    yield "`aggregate_scores`, five ratings an item", lambda: aggregate_scores(scores)


def measure(n_rows, words):
    with tempfile.TemporaryDirectory() as folder:
        for calls in (
            model_calls(n_rows),
            ensemble_calls(n_rows, folder),
            prediction_calls(n_rows),
            forecast_calls(n_rows),
            rating_calls(n_rows),
        ):
            for name, job, *preparations in calls:
                if not words or any(word in name for word in words):
                    for prepare in preparations:
                        prepare()
                    seconds = timed(job, 0.1)[0]
                    print(f"{n_rows:,} rows, {name}: {seconds:.4f} s", flush=True)
                    yield name, 1e3 * seconds


if __name__ == "__main__":
    list(measure(500, sys.argv[1:]))  # loads the plugins and the compiled loops
    runs = [list(measure(n_rows, sys.argv[1:])) for n_rows in SIZES]
    if not sys.argv[1:]:
        rows = {"call": [name for name, _ in runs[0]]}
        rows |= {
            f"{n:,} rows, ms": [ms for _, ms in run] for n, run in zip(SIZES, runs, strict=True)
        }
        report("features", rows)
