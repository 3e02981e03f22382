"""The estimator asks what a step can do, never what class it is."""

import io
import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_friedman1
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import TimeSeriesSplit

import kfc_core
from kfc_core import FStep, KFCClassifier, KFCRegressor, KStep

X, Y = make_friedman1(400, 5, noise=1, random_state=0)
GROUPS = np.arange(400) // 4


class PassingF(FStep):
    def fit(self, X, y, clusters, sample_weight=None):
        return super().fit(X, y, clusters, sample_weight)


class Wrapper:
    def __init__(self, inner):
        self.inner = inner

    def __getattr__(self, name):
        if name == "inner" or name.startswith("__"):
            raise AttributeError(name)
        return getattr(self.inner, name)


def predictions(**settings):
    model = KFCRegressor(max_rungs=12, random_state=0, **settings)
    return model.fit(X, Y, groups=GROUPS).predict(X)


@pytest.mark.parametrize("n_clusters", ["auto", 3])
def test_a_subclass_or_a_wrapper_gives_the_identical_model(n_clusters):
    expected = predictions(n_clusters=n_clusters)
    for steps in [
        {"fstep": PassingF()},
        {"fstep": Wrapper(FStep())},
        {"kstep": Wrapper(KStep(n_clusters=n_clusters))},
    ]:
        np.testing.assert_array_equal(predictions(n_clusters=n_clusters, **steps), expected)


def test_a_step_that_cannot_grow_is_fitted_whole():
    class Whole(PassingF):
        def can_grow(self):
            return False

    model = KFCRegressor(fstep=Whole(), random_state=0).fit(X, Y)
    assert model.kstep_.n_clusters_ == [2]
    assert model.score(X, Y) > 0.7


def test_each_divergence_shapes_its_own_clusters():
    def first_clusters(name):
        model = KFCRegressor([name], max_rungs=40, random_state=0).fit(X, Y)
        kinds = [type(one).__name__ for one in model.kstep_.partitions_.members[0]]
        return model.kstep_.predict(X)[name][:, kinds.index("Bisection")]

    labels = [first_clusters(name) for name in ("euclidean", "gkl", "logistic", "is")]
    assert all(0.2 < adjusted_rand_score(labels[0], other) < 0.99 for other in labels[1:])


def test_rows_in_time_order_are_all_learned_from():
    """The last split says when to stop, and its rows still reach the model."""
    rng = np.random.default_rng(0)
    late = np.arange(600) >= 520
    table = np.column_stack([np.arange(600), rng.normal(size=600)])
    y = np.sin(3 * table[:, 1]) + 5 * late + 0.1 * rng.normal(size=600)
    model = KFCRegressor(cv=TimeSeriesSplit(5), random_state=0).fit(table, y)
    assert model.oof_scores_.max() < 0
    assert model.score(table[late], y[late]) > 0.5


@pytest.mark.parametrize("kind", [KFCClassifier, KFCRegressor])
def test_a_pickle_names_only_public_classes_and_numpy(kind):
    frame = pd.DataFrame(X).add_prefix("x").assign(kind=[*"abcd"] * 100, day="2024-01-05")
    model = kind(max_rungs=12, random_state=0).fit(frame, Y if kind is KFCRegressor else Y > 14)

    class Strict(pickle.Unpickler):
        def find_class(self, module, name):
            found = super().find_class(module, name)
            if module.partition(".")[0] not in ("numpy", "builtins"):
                assert getattr(kfc_core, name, None) is found
            return found

    opened = Strict(io.BytesIO(pickle.dumps(model))).load()
    np.testing.assert_array_equal(opened.predict(frame), model.predict(frame))
