"""Exported models, run by onnxruntime, against ``predict``."""

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from kfc_core import (
    EnsembleRegressor,
    FStep,
    GeneralisedKL,
    KFCClassifier,
    KFCRegressor,
    KStep,
    SquaredError,
)
from kfc_core.export import to_onnx
from kfc_core.migration.kfc_kept import DomainCentres
from kfc_core.model.onnx.labels import LabelGraph
from kfc_core.model.partitions.base import labeller_of
from kfc_core.model.partitions.bisection import Bisection
from kfc_core.model.partitions.centres import Centres
from kfc_core.model.partitions.tree import Tree

CITIES = ["New York", "München", "Oslo", None]


def table(n=700):
    rng = np.random.default_rng(0)
    x, city, code, day = rng.normal(size=n), *rng.integers([[4], [3], [900]], size=(3, n))
    age = rng.integers(10, 70, n)
    X = pd.DataFrame(
        {
            "x": np.where(rng.random(n) < 0.1, np.nan, x),
            "city": np.array(CITIES, object)[city],
            "label": np.array(["Aa", "aa", "7"])[code],
            "age": np.where(age < 20, "<20", np.where(age > 66, "n/a", age.astype(str))),
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(day, "D"),
            "wait": pd.to_timedelta(rng.integers(9999, size=n), "s"),
            "v0": [f"id{i}x" for i in range(n)],
            "empty": np.nan,
        }
    )
    return X, np.sin(2 * x) * city + code + (age < 20) + (day % 7 < 2) + rng.normal(size=n) / 5


def run(model, X):
    graph = to_onnx(model)
    onnx.checker.check_model(graph, full_check=True)
    session, feed = onnxruntime.InferenceSession(graph.SerializeToString()), {}
    for port, (_, column) in zip(session.get_inputs(), pd.DataFrame(X).items(), strict=True):
        if column.dtype.kind in "mM":
            column = (
                column - pd.Timestamp(0) if column.dtype.kind == "M" else column
            ).dt.total_seconds()
        is_text = port.type == "tensor(string)"
        feed[port.name] = (
            column.fillna("").to_numpy(object) if is_text else column.to_numpy(float)
        )[:, None]
    return session.run(None, feed)


@pytest.fixture(scope="module")
def fitted():
    return KFCRegressor(max_rungs=30, random_state=0).fit(*table())


@pytest.mark.parametrize(
    "params",
    [
        {"loss": "poisson", "combiner_params": {"weights": [3, 0, 1, 1]}},
        {"loss": "quantile", "monotonic_cst": {"x": 1}},
        {"divergences": ["exponential", "polynomial"]},
    ],
)
def test_regression(params):
    X, y = table()
    model = KFCRegressor(max_rungs=30, random_state=0, **params).fit(X[:500], y[:500] ** 2)
    assert_allclose(run(model, X)[0], model.predict(X), 1e-9)


def test_given_numbers_of_clusters():
    X, y = table()
    model = KFCRegressor(n_clusters=[1, 3, 20], random_state=0).fit(X[:500], y[:500])
    assert_allclose(run(model, X)[0], model.predict(X), atol=1e-6)


@pytest.mark.parametrize("labels", [[False, True], ["low", "mid", "high"]])
def test_classification(labels):
    X, y = table()
    y = np.array(labels)[pd.qcut(y, len(labels), labels=False)]
    model = KFCClassifier(max_rungs=30, class_weight="balanced", random_state=0).fit(X, y)
    label, probabilities = run(model, X)
    assert_array_equal(label, model.predict(X))
    assert_allclose(probabilities, model.predict_proba(X), atol=1e-9)


@pytest.mark.parametrize("shape", [(200, 400), (8, 1)])
def test_wide_and_tiny_arrays(shape):
    X = np.random.default_rng(0).normal(size=shape)
    model = KFCRegressor(max_rungs=10, random_state=0).fit(X, X.sum(axis=1))
    assert_allclose(run(model, 3 * X)[0], model.predict(3 * X), atol=1e-5)


@pytest.mark.parametrize("spelled", ["NA", None])
def test_a_word_and_the_missing_value_that_a_file_makes_of_it(spelled):
    X = pd.DataFrame({"region": [spelled, "EU", "APAC"] * 50})
    model = KFCRegressor(max_rungs=10, random_state=0).fit(X, np.arange(150) % 3)
    new = pd.DataFrame({"region": ["NA", None, "EU"]})
    assert_allclose(run(model, new)[0], model.predict(new), 1e-9)
    assert model.predict(new)[:2].max() < 0.2


def test_other_spellings_and_unseen_values(fitted):
    X = table()[0][:8].assign(
        city=["NEW  YORK", " oslo\r\n", "MÜNCHEN", "new\tyork", " ", "Lima", "NewYork", None],
        label=[" Aa", "aa ", "AA", "7.0", "007", "", "8", "Aa"],
        age=[" <20", "N/A", "", "33.5", "1e3", "?", " 41 ", None],
        x=[1e30, -50, np.nan, 0, 1, 2, 3, 4],
    )
    X.loc[0, "day"] = pd.NaT
    assert_allclose(run(fitted, X)[0], fitted.predict(X), 1e-9)
    assert_allclose(run(fitted, X[4:5])[0], fitted.predict(X[4:5]), 1e-9)


@pytest.mark.parametrize(("bad", "cause"), [({"age": "old"}, "'age' h"), ({"x": np.inf}, "infin")])
def test_the_graph_refuses_what_predict_refuses(fitted, bad, cause):
    X = table()[0][:2].assign(**bad)
    with pytest.raises(ValueError, match=cause):
        fitted.predict(X)
    with pytest.raises(Exception, match=cause):
        run(fitted, X)


def test_zero_rows(fitted):
    assert run(fitted, table()[0][:0])[0].shape == (0,)


def some_tree(size, rng):
    parents = rng.integers(np.arange(size) + 1).astype(np.int32)
    thresholds = rng.integers(-6, 6, size).astype(np.float32) / 2
    return Tree(rng.integers(3, size=size, dtype=np.uint32), parents, thresholds)


def some_bisection(size, rng):
    """Each cut has a leaf on one side, and the next cut on the other."""
    children = np.column_stack([~np.arange(size), np.arange(size) + 1]).astype(np.int32)
    children[-1:, 1] = ~size
    features = rng.permutation(3).astype(np.uint32)[: 1 + size % 3]
    planes = rng.integers(-2, 3, (size, len(features) + 1)).astype(np.float32)
    return Bisection(features, planes, rng.permuted(children, axis=1))


def some_centres(size, rng):
    width = size % 4
    return Centres(np.arange(width), rng.normal(size=width), rng.normal(size=(size + 1, width + 1)))


def some_stored_centres(size, rng):
    planes = rng.integers(-9, 9, (size + 1, 3)).astype(np.float32)
    return DomainCentres(rng.permutation(3)[:2], planes, GeneralisedKL(), 1.0, 0.01)


@pytest.mark.parametrize("some", [some_tree, some_bisection, some_centres, some_stored_centres])
def test_a_kind_labels_alike_on_and_beside_its_cuts(some):
    rng = np.random.default_rng(0)
    partitions = [some(size, rng) for size in (5, 0, 70, 1, 2, 20)]
    V = rng.integers(-6, 6, (2000, 3)) / 2 + rng.choice([-1e-6, -1e-9, 0, 1e-9, 1e-6], (2000, 3))
    g = LabelGraph.avoiding([])
    g.node("Identity", [partitions[0].onnx(g, "V", partitions)], ["labels"])
    graph = g.model([("V", np.float64, ["rows", 3])], [("labels", np.int64, ["rows", 6])])
    labels = onnxruntime.InferenceSession(graph.SerializeToString()).run(None, {"V": V})[0]
    assert_array_equal(labels.T, labeller_of(partitions)(V.T.copy()))


class Forwarder:
    def __init__(self, step):
        self.step = step

    def __getattr__(self, name):
        if name == "step" or name.startswith("__"):
            raise AttributeError(name)
        return getattr(self.step, name)


def test_steps_that_only_forward():
    X, y = table(300)
    steps = {"kstep": Forwarder(KStep(["gkl"])), "fstep": Forwarder(FStep())}
    model = KFCClassifier(max_rungs=10, random_state=0, **steps).fit(X, y > 1)
    assert_allclose(run(model, X)[1], model.predict_proba(X), atol=1e-9)


class Cubed(SquaredError):
    def inverse_link(self, scores):
        return scores**3


class OwnStep(KStep):
    def predict(self, X):
        return {name: labels // 2 for name, labels in super().predict(X).items()}


@pytest.mark.parametrize(
    ("model", "name"),
    [
        (KFCRegressor(combiner="median"), "median"),
        (KFCRegressor(local_model="lasso"), "lasso"),
        (KFCRegressor(pooling=False), "pooling"),
        (KFCRegressor(loss=Cubed()), "Cubed"),
        (KFCRegressor(kstep=OwnStep()), "OwnStep"),
        (EnsembleRegressor(["ridge"]), "EnsembleRegressor"),
        (KFCRegressor(), "sparse"),
    ],
)
def test_the_rest_is_refused_by_name(model, name):
    X = np.random.default_rng(0).normal(size=(60, 2))
    model.fit(sparse.csr_array(X) if name == "sparse" else X, X[:, 0])
    with pytest.raises(ValueError, match=name):
        to_onnx(model)
