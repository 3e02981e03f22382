from functools import partial

import numpy as np
import pytest
from kfc_stacking import StackingRegressorCombiner, WeightedMeanCombiner
from scipy.optimize import linprog
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import mean_pinball_loss
from sklearn.neighbors import KNeighborsRegressor

from kfc_core import CStep

RNG = np.random.default_rng(0)
Y = RNG.normal(size=200)
P = Y[:, None] * [1, 0.5, -1] + RNG.normal(size=(200, 3)) * [0.3, 0.4, 1] + [0, 1, 0]
WEIGHTS = RNG.integers(0, 4, size=200)
NAMES = ["stacking_regressor", "weighted_mean", "super_learner", "hedged_stacking"]


@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("constraint", ["non_negative", None])
def test_free_weights_equal_linear_regression(constraint, intercept):
    ours = WeightedMeanCombiner(constraint, intercept).fit(P, Y, WEIGHTS)
    theirs = LinearRegression(positive=bool(constraint), fit_intercept=intercept).fit(P, Y, WEIGHTS)
    np.testing.assert_allclose(ours.weights_, theirs.coef_, atol=1e-9)
    np.testing.assert_allclose(ours.predict(P), theirs.predict(P), atol=1e-9)


def test_convex_weights_and_an_intercept_are_recovered():
    combiner = WeightedMeanCombiner(fit_intercept=True).fit(P, P @ [0.25, 0.75, 0] + 3)
    np.testing.assert_allclose(combiner.weights_, [0.25, 0.75, 0], atol=1e-6)
    assert combiner.intercept_ == pytest.approx(3)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(("scale", "shift"), [(1, 1e5), (1e3, 0), (1e-6, 0)])
def test_units_change_nothing_else(name, scale, shift):
    plain = CStep(name, task="regression").fit(P, Y).predict(P)
    moved = CStep(name, task="regression").fit(P * scale + shift, Y * scale + shift)
    np.testing.assert_allclose((moved.predict(P * scale + shift) - shift) / scale, plain, atol=1e-6)


@pytest.mark.parametrize("name", NAMES)
def test_weights_equal_repeated_rows(name):
    weighted = CStep(name, task="regression").fit(P, Y, WEIGHTS)
    repeated = CStep(name, task="regression").fit(P.repeat(WEIGHTS, axis=0), Y.repeat(WEIGHTS))
    np.testing.assert_allclose(weighted.predict(P), repeated.predict(P), atol=1e-8)


@pytest.mark.parametrize("name", NAMES)
def test_members_that_nearly_agree_do_not_amplify_noise(name):
    rng = np.random.default_rng(1)
    close = P[:30, :1] + 1e-4 * rng.normal(size=(30, 4))
    step = CStep(name, task="regression").fit(close, Y[:30])
    apart = P[:, :1] + 0.05 * rng.normal(size=(200, 4))
    assert np.abs(step.predict(apart) - P[:, 0]).max() < 1


@pytest.mark.parametrize("name", NAMES)
def test_one_row_and_constant_members_fit_and_infinity_is_named(name):
    step = CStep(name, task="regression")
    assert step.fit([[2.0, 2.0]], [2.0]).predict([[2.0, 2.0]]) == pytest.approx(2)
    assert step.fit(np.ones((5, 2)), np.arange(-1, 4)).predict([[1, 1]]) == pytest.approx(1)
    with pytest.raises(ValueError, match="infinity"):
        step.fit([[1, np.inf]], [1])


def test_any_regressor_is_a_meta_model():
    meta = KNeighborsRegressor(1)
    np.testing.assert_allclose(StackingRegressorCombiner(meta).fit(P, Y).predict(P), Y)
    assert not hasattr(meta, "n_features_in_")
    with pytest.raises(ValueError, match=r"KNeighborsRegressor.*takes none"):
        StackingRegressorCombiner(meta).fit(P, Y, WEIGHTS)
    with pytest.raises(ValueError, match="regression model"):
        StackingRegressorCombiner(LogisticRegression()).fit(P, Y)


@pytest.mark.parametrize("level", [0.1, 0.5, 0.9])
@pytest.mark.parametrize("convex", [False, True])
def test_the_pinball_loss_is_that_of_the_linear_programme(level, convex):
    rng = np.random.default_rng(0)
    P, weights = rng.normal(size=(200, 3)) + rng.normal(size=(200, 1)), rng.integers(1, 4, 200)
    y = P @ [0.7, 0.4, -0.1] + rng.standard_t(3, 200)
    # The unknowns are the members' weights, and the residuals' parts above and below 0.
    rows, right = np.hstack([P, np.eye(200), -np.eye(200)]), y
    if convex:
        rows, right = np.vstack([rows, np.arange(403) < 3]), np.append(y, 1)
    costs = np.r_[0, 0, 0, level * weights, (1 - level) * weights] / weights.sum()
    bounds = [(0 if convex else None, None)] * 3 + [(0, None)] * 400
    least = linprog(costs, A_eq=rows, b_eq=right, bounds=bounds).fun
    model = WeightedMeanCombiner("convex" if convex else None, loss="quantile", quantile=level)
    found = model.fit(P, y, weights).predict(P)
    loss = partial(mean_pinball_loss, y, alpha=level, sample_weight=weights)
    assert loss(found) == pytest.approx(least, rel=1e-3)
    np.testing.assert_allclose(model.summary()["loss"], [loss(member) for member in P.T])


@pytest.mark.parametrize("loss", ["squared_error", "absolute_error"])
def test_a_member_is_judged_where_it_is_present(loss):
    rng = np.random.default_rng(0)
    y = rng.normal(size=400)
    P = y[:, None] + rng.normal(size=(400, 4)) * [0.1, 0.5, 5, 0]
    P[100:, 0] = P[:, 3] = np.nan
    model = WeightedMeanCombiner(loss=loss).fit(P, y)
    assert model.weights_[0] > 0.8
    assert model.weights_[3] == 0
    assert np.std(model.predict(P[100:]) - y[100:]) < 0.55
