"""The numerics against slow, obvious twins, and the combiners when used alone."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from kfc_forecast.arrays import linear_pool, member_median, pinball, shares
from kfc_forecast.online import Batch
from kfc_forecast.ridge import Ridge
from numpy.testing import assert_allclose
from scipy.stats import norm
from sklearn.metrics import mean_pinball_loss

from kfc_core import CombinerFactory

LEVELS = np.array([0.025, 0.1, 0.25, 0.5, 0.75, 0.9, 0.975])
seeds = given(seed=st.integers(0, 10_000))


def ragged(rng, counts=False):
    P = rng.normal(0, 3, (6, 4, 1)) + rng.uniform(0.1, 2, (6, 4, 1)) * norm.ppf(LEVELS)
    P[:, 1:][rng.random((6, 3)) < 0.3] = np.nan
    return P.round().clip(min=0) if counts else P


@seeds
def test_the_median_and_the_loss_are_numpys_and_scikit_learns(seed):
    rng = np.random.default_rng(seed)
    P, y = ragged(rng), rng.normal(size=6)
    assert_allclose(member_median(P), np.nanmedian(P, axis=1))
    losses = [mean_pinball_loss(y, P[:, 0, k], alpha=level) for k, level in enumerate(LEVELS)]
    assert pinball(P, y, LEVELS)[:, 0].mean() == pytest.approx(np.mean(losses))


@pytest.mark.parametrize("counts", [False, True])
@seeds
def test_the_pool_inverts_the_mixtures_distribution_function(counts, seed):
    rng = np.random.default_rng(seed)
    P = ragged(rng, counts)
    weights = shares(rng.random((6, 4)), ~np.isnan(P[:, :, 0]))

    def cdf(row, x):
        total = 0
        for q, weight in zip(P[row], weights[row], strict=True):
            knots = np.r_[q[0] - (q[1] - q[0]) * 2 / 3, q, q[-1] + (q[-1] - q[-2]) * 2 / 3]
            total += weight and weight * np.interp(x, knots, np.r_[0, LEVELS, 1])
        return total

    for row, quantiles in enumerate(linear_pool(P, weights, LEVELS)):
        assert (cdf(row, quantiles - 1e-5) <= LEVELS + 1e-7).all()
        assert (cdf(row, quantiles + 1e-5) >= LEVELS - 1e-7).all()


def test_the_pool_of_two_normals_is_near_their_mixture():
    levels = np.r_[0.01, 0.025, np.arange(1, 20) / 20, 0.975, 0.99]
    P = [[norm.ppf(levels), norm.ppf(levels, 3, 2)]]
    pooled = CombinerFactory.create("linear_pool").fit(P, quantiles=levels).predict(P)[0]
    assert_allclose((norm.cdf(pooled) + norm.cdf(pooled, 3, 2)) / 2, levels, atol=0.004)


@pytest.mark.parametrize("loss", ["absolute_error", "squared_error"])
def test_ml_poly_follows_its_formula(loss):
    rng = np.random.default_rng(0)
    combiner, (regrets, squares) = CombinerFactory.create("ml_poly", loss=loss), np.zeros((2, 3))
    for step in range(60):
        y = rng.normal()
        row = y + rng.normal([0, 0.5, -1], [1, 0.3, 2])
        row[2] = np.nan if step % 3 == 1 else row[2]
        here = ~np.isnan(row)
        weights = (regrets.clip(min=0) / (squares + 1e-15))[here]
        forecast = np.average(row[here], weights=weights if weights.any() else None)
        if step:
            assert combiner.predict([row])[0] == pytest.approx(forecast)
        gradient = forecast - y if loss == "squared_error" else np.sign(forecast - y)
        regrets[here] += gradient * (forecast - row[here])
        squares[here] += (gradient * (forecast - row[here])) ** 2
        combiner.partial_fit([row], [y])


@seeds
def test_the_ridge_is_weighted_least_squares_on_faded_rows(seed):
    rng = np.random.default_rng(seed)
    X, y, weight = rng.normal(size=(3, 8, 2)), rng.normal(size=(3, 8)), rng.random((3, 8))
    group, wide = np.arange(8) % 2, np.zeros(8, int)
    ridge = Ridge(2, (1, 1), (2, 2))
    for k in range(3):
        ridge.learn(Batch(X[k], group, wide, np.ones(8)), wide, group, X[k], y[k], weight[k])

    def solve(rows, half_life, prior):
        root = np.sqrt(weight * 0.5 ** (np.array([[2], [1], [0]]) / half_life))[:, rows]
        A = np.vstack([*(X[:, rows] * root[..., None]), np.sqrt(10) * np.eye(2)])
        return np.linalg.lstsq(A, np.r_[(y[:, rows] * root).ravel(), np.sqrt(10) * prior])[0]

    shared = solve(wide == 0, 1, np.zeros(2))
    assert_allclose(ridge.coefficients(wide, group)[1], solve(group == 1, 2, shared))


@pytest.mark.parametrize("name", ["ml_poly", "online_stacking"])
def test_one_fit_on_many_rows_finds_the_weights(name):
    rng = np.random.default_rng(0)
    y = rng.normal(size=2000)
    P = y[:, None] + rng.normal(0, [0.2, 1, 2], (2000, 3))
    combiner = CombinerFactory.create(name).fit(P[:1000], y[:1000])
    assert np.abs(combiner.predict(P[1000:]) - y[1000:]).mean() < 0.19  # the best member: 0.16
    assert combiner.summary()["weight"].idxmax() == "member_0"


def test_later_batches_still_follow_a_change_of_the_best_member():
    rng = np.random.default_rng(0)
    combiner = CombinerFactory.create("online_stacking")
    for noise in [[0.2, 1, 2]] * 20 + [[2, 1, 0.2]] * 15:
        y = rng.normal(size=100)
        combiner.partial_fit(y[:, None] + rng.normal(0, noise, (100, 3)), y)
    assert combiner.n_samples_seen_ == 3500
    assert np.abs(combiner.predict(rng.normal(0, noise, (1000, 3)))).mean() < 0.35  # the mean: 0.6


def test_the_weighted_pool_follows_one_good_member_far_from_two_that_agree():
    rng = np.random.default_rng(0)
    P = np.tile(np.array([[0], [30], [31]]) + norm.ppf(LEVELS), (20, 1, 1))
    pool = CombinerFactory.create("weighted_pool")
    for _ in range(10):
        pool.partial_fit(P, rng.normal(size=20), quantiles=LEVELS)
    assert_allclose(pool.predict(P)[0], norm.ppf(LEVELS), atol=0.05)
