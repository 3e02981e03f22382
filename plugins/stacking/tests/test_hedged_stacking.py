import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from kfc_stacking import (
    HedgedStackingCombiner,
    SuperLearnerCombiner,
    WeightedMeanCombiner,
    penalised,
)
from scipy.optimize import minimize
from scipy.special import expit, log_softmax, softmax
from sklearn.metrics import log_loss

from kfc_core import CombinerFactory


def classifiers(seed, n_rows, n_classes, boldness=(1, 2, 0.5)):
    """Return noisy members of differing confidence, the labels, and the true probabilities."""
    rng = np.random.default_rng(seed)
    scores = rng.normal(size=(n_rows, n_classes)) * 1.5
    y = (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)
    noisy = scores[:, None] + rng.normal(size=(n_rows, len(boldness), n_classes)) * 0.7
    return softmax(noisy * np.array(boldness)[:, None], axis=2), y, softmax(scores, axis=1)


@settings(max_examples=6)
@given(st.integers(0, 99), st.integers(2, 4))
def test_the_logistic_stack_minimises_its_penalised_loss(seed, n_classes):
    P, y, _ = classifiers(seed, 150, n_classes)
    weights = np.arange(150) % 3 / 1.5  # the 100 rows that count have a mean weight of 1
    model = HedgedStackingCombiner(0).fit(P, y, weights, classes=range(n_classes))
    members = np.concatenate([P, (model.weights_ @ P)[:, None]], axis=1)
    features = np.concatenate([np.log(members + model.stack_.smoothing), members], axis=1)
    prior = np.r_[model.weights_ / 2, 0.5, np.zeros(4 + n_classes)]
    penalty = np.repeat([3, 0.9, 10], [4, 4, n_classes])

    def logs(point):
        return log_softmax(point[:8] @ features + point[8:], axis=1)

    def loss(point):
        cost = penalty @ (point - prior) ** 2 + 12 * (np.minimum(point[:4], 0) ** 2).sum()
        return cost / 2 - weights @ logs(point)[np.arange(150), y]

    found = np.append(model.stack_.coef, model.stack_.intercept)
    assert loss(found) < minimize(loss, prior).fun + 0.01
    np.testing.assert_allclose(model.predict_proba(P), np.exp(logs(found)))


@given(st.integers(0, 99))
def test_the_linear_stack_minimises_its_penalised_loss(seed):
    rng = np.random.default_rng(seed)
    P = rng.normal(size=(60, 3))
    y = P @ [1.5, -0.5, 0.3] + 2 + rng.normal(size=60)
    stack = HedgedStackingCombiner(hedge=0, loss="squared_error").fit(P, y)
    noise = np.var(y - P @ stack.weights_)

    def loss(line):
        cost = 3 * (line[:3] - stack.weights_) ** 2 + 12 * np.minimum(line[:3], 0) ** 2
        return ((y - P @ line[:3] - line[3]) ** 2).sum() / noise + cost.sum()

    best = minimize(loss, np.zeros(4)).x
    np.testing.assert_allclose([*stack.coef_, stack.intercept_], best, atol=1e-4)


def test_the_hedge_is_the_share_of_the_convex_weights():
    P, y, _ = classifiers(0, 300, 3)
    convex = SuperLearnerCombiner().fit(P, y).predict_proba(P)
    stack, auto = (
        HedgedStackingCombiner(hedge).fit(P, y).predict_proba(P) for hedge in (0, "auto")
    )
    np.testing.assert_allclose(auto, 0.25 * convex + 0.75 * stack)


@pytest.mark.parametrize("n_classes", [2, 50])
@pytest.mark.parametrize("boldness", [0.3, 3])
def test_timid_or_bold_members_come_out_calibrated(n_classes, boldness):
    P, y, truth = classifiers(0, 6000, n_classes, [boldness] * 3)
    model = HedgedStackingCombiner().fit(P[:3000], y[:3000], classes=range(n_classes))
    proba, truth = model.predict_proba(P[3000:]), truth[3000:]
    rows, best = np.arange(3000), proba.argmax(axis=1)
    said, real = proba[rows, best], truth[rows, best]
    assert all(abs((said - real)[part].mean()) < 0.05 for part in np.split(said.argsort(), 5))


def test_a_hundred_near_copies_of_one_member_do_no_harm_on_200_rows():
    P, y, _ = classifiers(0, 3200, 2)
    jitter = np.random.default_rng(0).normal(0, 0.05, (3200, 100, 2))
    crowded = np.concatenate([P, softmax(np.log(P[:, :1]) + jitter, axis=2)], axis=1)
    few, many = (
        log_loss(y[200:], HedgedStackingCombiner().fit(Q[:200], y[:200]).predict_proba(Q[200:]))
        for Q in (P, crowded)
    )
    assert many < 1.02 * few


def test_single_precision_gives_the_same_stack(monkeypatch):
    P, y, _ = classifiers(0, 500, 3)
    expected = HedgedStackingCombiner().fit(P, y).predict_proba(P)
    monkeypatch.setattr(penalised, "_MOST_DOUBLE_CELLS", 0)
    np.testing.assert_allclose(HedgedStackingCombiner().fit(P, y).predict_proba(P), expected, 1e-3)


def regressors(n_rows=2000, seed=0):
    rng = np.random.default_rng(seed)
    signal = rng.normal(size=n_rows) * 3
    return signal[:, None] + rng.normal(size=(n_rows, 4)) * [
        0.1,
        0.2,
        0.3,
        0.5,
    ], signal + rng.normal(size=n_rows)


@pytest.mark.parametrize("at_fit", [False, True])
def test_with_absent_members_it_stays_ahead_of_their_mean(at_fit):
    absent = np.random.default_rng(1).random((2000, 4)) < 0.25
    absent[absent[:, :3].all(axis=1)] = False
    P, y = regressors()
    P += [2, -1, 0, 1]
    gappy = np.where(absent, np.nan, P)
    model = HedgedStackingCombiner().fit((gappy if at_fit else P)[:1000], y[:1000])
    errors = model.predict(gappy[1000:]) - y[1000:], np.nanmean(gappy, axis=1) - y
    assert errors[0].std() < 1.05 < errors[1].std()

    P, y, _ = classifiers(0, 2000, 3)
    gappy = np.where(absent[:, :3, None], np.nan, P)
    model = HedgedStackingCombiner().fit((gappy if at_fit else P)[:1000], y[:1000])
    ours, mean = model.predict_proba(gappy[1000:]), np.nanmean(gappy[1000:], axis=1)
    assert log_loss(y[1000:], ours) < log_loss(y[1000:], mean)


def test_heavy_weights_and_copies_are_no_evidence_but_counts_are():
    P, y, _ = classifiers(0, 150, 2)
    weights = np.random.default_rng(0).integers(500, 5000, 150)
    whole, other = (HedgedStackingCombiner().fit(P, y, weights + more) for more in (0, 0.5))
    np.testing.assert_allclose(whole.predict_proba(P), other.predict_proba(P), atol=1e-3)
    copied = HedgedStackingCombiner().fit(np.tile(P, (9, 1, 1)), np.tile(y, 9))
    assert copied.hedge_ == whole.hedge_ == pytest.approx(100 / 250)
    one_more = HedgedStackingCombiner().fit(np.r_[P, P[:1]], [*y, 1 - y[0]], [*weights, 1])
    assert one_more.hedge_ == pytest.approx(whole.hedge_, abs=0.03)
    cells = HedgedStackingCombiner().fit(P[[0, 0, 1, 1]], [0, 1, 0, 1], [900, 100, 200, 800])
    assert cells.hedge_ == pytest.approx(100 / 2100)


@pytest.mark.parametrize(("level", "shift"), [(0.9, 1.28), (0.25, -0.67)])
def test_members_that_are_quantiles_stay_so_and_are_told_the_way_to_blend_them(level, shift):
    P, y = regressors()
    with pytest.warns(UserWarning, match="'weighted_mean' with loss='quantile'"):
        kept = HedgedStackingCombiner().fit(P + shift, y)
    assert (y < kept.predict(P + shift)).mean() == pytest.approx(level, abs=0.02)
    centred = HedgedStackingCombiner(loss="squared_error").fit(P + shift, y)
    blend = WeightedMeanCombiner(loss="quantile", quantile=level).fit(P + shift, y)
    assert (y < centred.predict(P + shift)).mean() == pytest.approx(0.5, abs=0.05)
    assert (y < blend.predict(P + shift)).mean() == pytest.approx(level, abs=0.02)


@pytest.mark.parametrize("bias", [-1.5, 1, 2, 5])
def test_a_bias_beside_the_members_own_noise_is_corrected(bias):
    rng = np.random.default_rng(0)
    y = rng.normal(0, 5, 1000)
    P = y[:, None] + rng.normal(bias, 1, (1000, 4))
    assert abs(np.mean(HedgedStackingCombiner().fit(P, y).predict(P) - y)) < abs(bias) / 5


def test_whether_members_are_quantiles_does_not_depend_on_the_order_of_the_rows():
    P, y = regressors(8000)
    P += np.resize([0.2, 2], 8000)[:, None]
    for rows in slice(None), slice(None, None, -1):
        with pytest.warns(UserWarning, match="as if fitted for a quantile"):
            HedgedStackingCombiner().fit(P[rows], y[rows])


def test_means_of_a_target_that_is_mostly_zero_are_no_quantiles():
    rng = np.random.default_rng(0)
    means = rng.uniform(0.05, 0.2, 3000)
    y = rng.poisson(means) * rng.exponential(size=3000)
    model = HedgedStackingCombiner().fit(means[:, None] * rng.uniform(0.8, 1.2, (3000, 3)), y)
    assert model.predict([[0.1] * 3]) == pytest.approx(0.1, abs=0.03)


@pytest.mark.parametrize("name", ["hedged_stacking", "weighted_mean"])
def test_a_poor_member_that_is_lucky_on_its_one_row_gets_little_weight(name):
    rng = np.random.default_rng(0)
    y = rng.normal(100, 10, 2000)
    P = y[:, None] + rng.normal(size=(2000, 3)) * [3, 4, 10]
    seen = P.copy()
    seen[:, 2] = np.nan
    seen[np.abs(P[:, :2].mean(axis=1) - y).argsort()[1500], 2] = 0
    seen[:, 2] += y
    answers = CombinerFactory.create(name).fit(seen, y).predict(P)
    assert np.std(answers - y) < 3  # the better of the others


def test_without_the_best_member_the_runner_up_answers():
    rng = np.random.default_rng(0)
    log_odds = rng.normal(0, 2, 2000)
    y = rng.random(2000) < expit(log_odds)
    P = expit(log_odds[:, None] * [1, 0.7, 0] + rng.normal(size=(2000, 3)) * [0.3, 1, 3])
    proba = HedgedStackingCombiner().fit(P, y).predict_proba(P * [np.nan, 1, 1])
    assert log_loss(y, proba) < 1.04 * log_loss(y, P[:, 1])
