"""``predict_quantiles`` from held-out residuals."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.model_selection import KFold, TimeSeriesSplit
from sklearn.neighbors import KNeighborsRegressor

from kfc_core import EnsembleRegressor, KFCClassifier, KFCRegressor

QUICK = {"max_rungs": 20, "random_state": 0}
MEMORISER = {"meta_model": KNeighborsRegressor(1)}


def noisy(seed, n=3000):
    """The noise is four times larger where a column that has no bearing on the mean is high."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 3))
    return X, 3 * X[:, 0] + np.where(X[:, 1] > 0, 2, 0.5) * rng.normal(size=n)


def covered(model, X, y):
    low, high = model.predict_quantiles(X).T
    return np.mean((low <= y) & (y <= high))


@pytest.mark.parametrize(
    "model",
    [
        KFCRegressor(**QUICK),
        KFCRegressor(combiner="median", loss="quantile", loss_params={"quantile": 0.7}, **QUICK),
        KFCRegressor(combiner="hedged_stacking", **QUICK),
        KFCRegressor(n_clusters=2, random_state=0),
        KFCRegressor(local_model="lasso", cv=KFold(3), random_state=0),
        EnsembleRegressor(["ridge", "lasso"], refit=False, random_state=0),
    ],
)
def test_intervals_cover_and_follow_the_noise(model):
    X, y = noisy(1)
    model.fit(*noisy(0))
    assert 0.86 < covered(model, X, y) < 0.94
    width = np.diff(model.predict_quantiles(X))[:, 0]
    assert width[X[:, 1] > 0].mean() > 2 * width[X[:, 1] < 0].mean()


def test_a_combiner_that_memorises_is_judged_on_other_rows():
    model = EnsembleRegressor(
        ["ridge"], "stacking_regressor", combiner_params=MEMORISER, random_state=0
    )
    assert 0.86 < covered(model.fit(*noisy(0)), *noisy(1)) < 0.95


def test_new_groups_are_covered():
    def draw(seed):
        rng, groups = np.random.default_rng(seed), np.arange(3000) // 10
        X = rng.normal(size=(300, 4))[groups]
        return X, X[:, 0] + rng.normal(size=300)[groups] + rng.normal(size=3000) / 10, groups

    X, y, groups = draw(0)
    assert covered(KFCRegressor(**QUICK).fit(X, y, groups=groups), *draw(1)[:2]) > 0.82


def test_time_order_takes_the_latest_noise():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(4000, 2)), rng.normal(size=4000) * np.repeat([0.2, 2], 2000)
    model = KFCRegressor(cv=TimeSeriesSplit(3), **QUICK).fit(X[:3000], y[:3000])
    assert 0.85 < covered(model, X[3000:], y[3000:]) < 0.95


def test_quantiles_are_ordered_bounded_stored_and_free_of_the_batch():
    X = noisy(0)[0]
    y = np.random.default_rng(0).poisson(np.exp(X[:, 0]))
    model, levels = KFCRegressor(loss="poisson", **QUICK).fit(X, y), np.linspace(0.01, 0.99, 41)
    found = model.predict_quantiles(3 * X, levels)
    assert (np.diff(found) >= 0).all() and found.min() == 0
    again = pickle.loads(pickle.dumps(model))
    assert_allclose(again.predict_quantiles(3 * X[7:8], levels[::-1]), found[7:8, ::-1], 1e-12)
    with pytest.raises(ValueError, match="quantiles must be"):
        model.predict_quantiles(X, [5, 95])


@pytest.mark.parametrize(
    ("model", "remedy"),
    [(KFCRegressor(pooling=False), "KFold"), (EnsembleRegressor(["ridge"]), "refit=False")],
)
def test_a_model_without_held_out_rows_says_what_to_set(model, remedy):
    X, y = noisy(0, 200)
    assert not hasattr(model.fit(X, y), "predict_quantiles")
    assert not hasattr(KFCClassifier(), "predict_quantiles")
    with pytest.raises(ValueError, match=remedy):
        model.predict_quantiles(X)


@pytest.mark.parametrize("loss", ["squared_error", "gamma"])
def test_lower_quantiles_of_an_amount_stay_positive(loss):
    rng = np.random.default_rng(0)
    X = rng.uniform(10, 250, size=(8000, 1))
    y = rng.gamma(2, X[:, 0])
    model = KFCRegressor(loss=loss, **QUICK).fit(X[:3000], y[:3000])
    low = model.predict_quantiles(X[3000:], [0.01, 0.05])
    assert low.min() > 0
    assert 0.03 < np.mean(y[3000:] < low[:, 1]) < 0.07


def test_a_target_that_is_mostly_zero_has_a_median_of_zero():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4000, 2))
    y = rng.gamma(2, np.exp(X[:, 0] / 2)) * (rng.random(4000) < 0.1)
    model = KFCRegressor(**QUICK).fit(X, y)
    assert not model.predict_quantiles(X, [0.5]).any()
    assert 0.93 < covered(model, X, y) < 0.97


def test_an_interval_reaches_a_cap_on_which_most_targets_lie():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(8000, 4))
    y = np.minimum(14 + 3 * X[:, 0] + X[:, 1] ** 2 + rng.normal(size=8000) / 4, 10)
    model = KFCRegressor(random_state=0).fit(X[:4000], y[:4000])
    low, high = model.predict_quantiles(X[4000:]).T
    assert np.mean(y[4000:] > high) < 0.05
    assert np.mean(y[4000:] < low) < 0.06
