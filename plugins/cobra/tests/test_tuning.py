"""The search: its losses against refitting by hand, its optimisers, folds and units."""

import numpy as np
import pytest
from kfc_cobra import (
    CobraClassifierCombiner,
    CobraCombiner,
    GradientCobraCombiner,
    MixCobraCombiner,
)
from scipy import stats
from sklearn import metrics
from sklearn.base import clone
from sklearn.model_selection import GroupKFold, KFold, TimeSeriesSplit

rng = np.random.default_rng(0)
Y = 8 + rng.normal(size=300)
P = Y[:, None] + 0.5 * rng.normal(size=(300, 3))
X = rng.normal(size=(300, 2))
WEIGHTS = np.ceil(rng.uniform(0.5, 3, 300))
LABELS = rng.integers(3, size=300)
VOTES = np.where(rng.random((300, 4)) < 0.6, LABELS[:, None], rng.integers(3, size=(300, 4)))
CV = KFold(3)


def mean(losses):
    return np.average(losses, weights=WEIGHTS)


def huber(f):
    gap, delta = np.abs(Y - f), 0.3 * Y.std()
    return mean(np.where(gap <= delta, gap**2 / 2, delta * (gap - delta / 2)))


def rare_mse(f):
    return np.average((Y - f) ** 2, weights=WEIGHTS / stats.gaussian_kde(Y)(Y))


@pytest.mark.parametrize(
    ("loss", "params", "expected"),
    [
        ("mse", None, lambda f: mean((Y - f) ** 2)),
        ("l1", None, lambda f: mean(np.abs(Y - f))),
        ("huber", {"delta": 0.3}, huber),
        ("quantile", {"tau": 0.9}, lambda f: mean(np.where(f < Y, 0.9, -0.1) * (Y - f))),
        ("mape", None, lambda f: mean(np.abs(1 - f / Y))),
        ("weighted_mse", None, rare_mse),
        (metrics.mean_absolute_error, None, lambda f: mean(np.abs(Y - f))),
        (lambda y, f, p: np.abs(y - f) ** p, {"p": 3}, lambda f: mean(np.abs(Y - f) ** 3)),
    ],
)
def test_value_losses_are_those_of_the_folds(loss, params, expected):
    rule = GradientCobraCombiner(n_cv=CV, anchor=None, loss=loss, loss_params=params)
    rule.fit(P, Y, WEIGHTS)
    squares = ((P[:, None] - P) ** 2).sum(axis=2) / rule.scale_**2
    fold = np.arange(300) // 100
    W = np.exp(-rule.bandwidth_ * squares) * WEIGHTS * (fold[:, None] != fold)
    score = rule.optimization_outputs_["score"]
    assert score == pytest.approx(expected(W @ Y / W.sum(axis=1)), rel=0.01)


def margin(proba):
    return proba[range(300), LABELS] - np.where(np.eye(3)[LABELS], 0, proba).max(axis=1)


@pytest.mark.parametrize("anchor", [None, "auto"])
@pytest.mark.parametrize(
    ("loss", "expected"),
    [
        ("brier", lambda proba: mean(((proba - np.eye(3)[LABELS]) ** 2).sum(axis=1))),
        ("log_loss", lambda proba: metrics.log_loss(LABELS, proba, sample_weight=WEIGHTS)),
        (metrics.log_loss, lambda proba: metrics.log_loss(LABELS, proba, sample_weight=WEIGHTS)),
        ("hinge", lambda proba: mean(1 - margin(proba))),
        ("error", lambda proba: mean((margin(proba) < 0) + (margin(proba) == 0) / 2)),
    ],
)
def test_class_losses_are_exactly_those_of_the_folds(loss, expected, anchor):
    rule = CobraClassifierCombiner(n_cv=CV, anchor=anchor, loss=loss, bandwidth=[1, 2, 4])
    rule.fit(VOTES, LABELS, WEIGHTS)
    fixed = CobraClassifierCombiner(bandwidth=rule.bandwidth_, anchor=rule.anchor_ or None)
    proba = [
        fixed.fit(VOTES[train], LABELS[train], WEIGHTS[train]).predict_proba(VOTES[test])
        for train, test in CV.split(VOTES)
    ]
    outputs = rule.optimization_outputs_
    assert outputs["score"] == pytest.approx(expected(np.vstack(proba)))
    assert outputs["history"]["bandwidth"].tolist() == [1, 2, 4]
    assert outputs["score"] == pytest.approx(outputs["history"]["score"].min())


def test_cobra_tunes_its_threshold_and_share_on_the_folds():
    rule = CobraCombiner(n_cv=CV, anchor=None).fit(P, Y)
    fixed = CobraCombiner(rule.threshold_, rule.share_, anchor=None)
    errors = [Y[b] - fixed.fit(P[a], Y[a]).predict(P[b]) for a, b in CV.split(P)]
    assert rule.optimization_outputs_["score"] == pytest.approx(np.mean(np.square(errors)), rel=0.1)
    assert np.mean(np.square(errors)) < 0.13


@pytest.mark.parametrize(
    ("kind", "given", "y"),
    [(GradientCobraCombiner, P, Y), (CobraClassifierCombiner, VOTES, LABELS)],
)
def test_the_optimisers_find_the_same_least_loss(kind, given, y):
    dense = kind(anchor=None, bandwidth=np.geomspace(0.01, 1000, 400)).fit(given, y)
    for optimizer in ("auto", "grid", "gradient"):
        outputs = kind(anchor=None, optimizer=optimizer).fit(given, y).optimization_outputs_
        assert outputs["score"] == pytest.approx(dense.optimization_outputs_["score"], rel=2e-3)


@pytest.mark.parametrize(("shift", "scale"), [(1e5, 1), (0, 1e3), (0, 1e-9)])
@pytest.mark.parametrize(
    "rule",
    [
        GradientCobraCombiner(),
        GradientCobraCombiner(anchor=None, optimizer="gradient", loss="huber"),
        CobraCombiner(),
        MixCobraCombiner(),
    ],
    ids=repr,
)
def test_predictions_follow_the_units(rule, shift, scale):
    plain = clone(rule).fit(P, Y, inputs=X)
    moved = clone(rule).fit(P * scale + shift, Y * scale + shift, inputs=X * scale + shift)
    for method in ("predict", "predict_quantiles"):
        found = getattr(moved, method)(P[::-1] * scale + shift, inputs=X * scale + shift)
        expected = getattr(plain, method)(P[::-1], inputs=X)
        np.testing.assert_allclose((found - shift) / scale, expected, atol=1e-6)


def test_the_scale_of_the_weights_does_not_matter():
    first, second = (GradientCobraCombiner().fit(P, Y**2, WEIGHTS * size) for size in (1, 1e-6))
    np.testing.assert_allclose(first.predict(P), second.predict(P))


@pytest.mark.parametrize("n_cv", [5, GroupKFold(3)])
def test_groups_keep_copies_of_a_row_out_of_its_neighbours(n_cv):
    groups = np.tile(np.arange(100), 3)
    noise = np.random.default_rng(1).normal(size=100)[groups]
    leaky = GradientCobraCombiner(n_cv=CV, anchor=None).fit(P[groups], noise)
    honest = GradientCobraCombiner(n_cv=n_cv, anchor=None).fit(P[groups], noise, groups=groups)
    assert leaky.optimization_outputs_["score"] < 0.3 * noise.var()
    assert honest.optimization_outputs_["score"] > 0.9 * noise.var()


@pytest.mark.parametrize("n_rows", [450, 600, 3000])
def test_copied_rows_do_not_narrow_the_window(n_rows):
    rows = np.arange(n_rows) % 300
    noise = np.random.default_rng(1).normal(size=300)[rows]
    rule = GradientCobraCombiner(anchor=None).fit(P[rows], noise)
    assert rule.optimization_outputs_["score"] > 0.9 * noise.var()
    rule = MixCobraCombiner(anchor=None, input_weight=1, task="classification")
    rule.fit(VOTES[rows] > 0, noise > 0, inputs=X[rows])
    assert rule.optimization_outputs_["score"] > 0.45  # the Brier score of a guess is 0.5


def test_the_anchored_score_adds_two_standard_errors_of_the_gain():
    y = Y + np.sin(3 * Y)
    rule = GradientCobraCombiner(n_cv=CV).fit(P, y)
    start = GradientCobraCombiner(bandwidth=1, anchor=1e15).fit(P, y).predict(P)
    squares = ((P[:, None] - P) ** 2).sum(axis=2) / rule.scale_**2
    fold = np.arange(300) // 100
    W = np.exp(-rule.bandwidth_ * squares) * (fold[:, None] != fold)
    losses = (y - start - W @ (y - start) / (W.sum(axis=1) + rule.anchor_)) ** 2
    expected = losses.mean() + 2 * stats.sem(losses - (y - start) ** 2, ddof=0)
    assert rule.optimization_outputs_["score"] == pytest.approx(expected, rel=0.005)


def test_time_order_predicts_only_from_the_past():
    rule = GradientCobraCombiner(n_cv=TimeSeriesSplit(3), anchor=None)
    rule.fit(np.zeros((4, 2)), [0.0, 2.0, 4.0, 6.0])
    assert rule.optimization_outputs_["score"] == pytest.approx((2**2 + 3**2 + 4**2) / 3)


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_mixcobra_uses_the_inputs_where_they_help(task):
    given, y = (P, Y + 3 * np.sign(X[:, 0])) if task == "regression" else (VOTES, X[:, 0] > 0)
    given = given if task == "regression" else given > 0
    rule = MixCobraCombiner(task=task).fit(given[:200], y[:200], inputs=X[:200])
    errors = rule.predict(given[200:], inputs=X[200:]).astype(float) - y[200:]
    assert np.mean(errors**2) < 0.35 * y.var()
    assert rule.alpha_ > 0


@pytest.mark.parametrize("kind", [GradientCobraCombiner, CobraCombiner, MixCobraCombiner])
def test_intervals_cover_and_widen_with_the_noise(kind):
    rng = np.random.default_rng(2)
    signal = rng.uniform(0, 10, 1600)
    y = signal + rng.normal(size=1600) * (0.1 + signal / 10)
    given = signal[:, None] + 0.05 * rng.normal(size=(1600, 2))
    rule = kind().fit(given[:600], y[:600], inputs=given[:600])
    low, high = rule.predict_quantiles(given[600:], inputs=given[600:]).T
    assert 0.86 < np.mean((low <= y[600:]) & (y[600:] <= high)) < 0.94
    assert (high - low)[signal[600:] > 7].mean() > 2 * (high - low)[signal[600:] < 3].mean()
