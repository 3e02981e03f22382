"""Each fast solver against a slow, obvious one, on scores that the test chooses."""

import kfc_quantify as kq
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import minimize, minimize_scalar
from scipy.spatial.distance import cdist
from scipy.special import xlogy
from sklearn.base import BaseEstimator, ClassifierMixin

seeds, class_counts = st.integers(0, 10**6), st.integers(2, 5)


class Echo(ClassifierMixin, BaseEstimator):
    """Its input is its probabilities."""

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        return self

    def predict_proba(self, X):
        return np.asarray(X)

    def predict(self, X):
        return self.classes_[np.argmax(X, axis=1)]


def sample(seed, n_classes):
    """Return training scores and labels, and a bag that often lacks some classes."""
    rng = np.random.default_rng(seed)
    sharpness = rng.uniform(1, 8)

    def scores(labels):
        return np.array([rng.dirichlet(0.7 + sharpness * np.eye(n_classes)[c]) for c in labels])

    y = np.repeat(range(n_classes), rng.integers(8, 25, n_classes))
    shares = rng.dirichlet(np.full(n_classes, 0.4))
    return scores(y), y, scores(rng.choice(n_classes, rng.integers(1, 40), p=shares))


def assert_minimal(loss, found, slack=1e-7):
    size = len(found)
    slow = minimize(
        loss,
        np.full(size, 1 / size),
        method="SLSQP",
        bounds=[(1e-12, 1)] * size,
        constraints={"type": "eq", "fun": lambda p: p.sum() - 1},
        tol=1e-12,
    ).x
    assert found.min() >= 0
    assert found.sum() == pytest.approx(1)
    assert loss(found) <= loss(slow / slow.sum()) + slack


def kernel(a, b, width):
    scale = (2 * np.pi * width**2) ** (a.shape[1] / 2)
    return np.exp(-cdist(a, b, "sqeuclidean") / (2 * width**2)) / scale


@pytest.mark.filterwarnings("ignore:The confusion matrix is singular")
@given(seeds, class_counts, st.booleans())
def test_adjusted_counts(seed, n_classes, hard):
    S, y, Q = sample(seed, n_classes)
    found = (kq.ACC if hard else kq.PACC)(Echo(), cv=2).fit(S, y).predict(Q)
    if hard:
        S, Q = (np.eye(n_classes)[part.argmax(axis=1)] for part in (S, Q))
    M = np.array([S[y == c].mean(axis=0) for c in range(n_classes)]).T
    assert_minimal(lambda p: np.sum((M @ p - Q.mean(axis=0)) ** 2), found, 1e-10)


@given(seeds, class_counts)
def test_em(seed, n_classes):
    S, y, Q = sample(seed, n_classes)
    p = prior = np.bincount(y) / len(y)
    for done in range(1, 1001):
        R = Q * p / prior
        before, p = p, (R / R.sum(axis=1, keepdims=True)).mean(axis=0)
        if done >= 12 and abs(p - before).mean() < 1e-4:
            break
    assert_allclose(kq.EM(Echo()).fit(S, y).predict(Q), p, atol=1e-12)


def mixture_distance(S, y, Q, n_bins, distance="hellinger"):
    h0, h1, t = (
        np.histogram(part[:, 1], n_bins, (0, 1))[0] / len(part)
        for part in (S[y == 0], S[y == 1], Q)
    )

    def loss(alpha):
        u = np.multiply.outer(alpha, h1) + np.multiply.outer(1 - alpha, h0)
        if distance == "hellinger":
            return np.sum((np.sqrt(u) - np.sqrt(t)) ** 2, axis=-1)
        return np.sum(xlogy(u, 2 * u) + xlogy(t, 2 * t) - xlogy(u + t, u + t))

    return loss


@given(seeds, st.sampled_from(["hellinger", "topsoe"]))
def test_dys(seed, distance):
    S, y, Q = sample(seed, 2)
    loss = mixture_distance(S, y, Q, 8, distance)
    found = kq.DyS(Echo(), distance=distance, tol=1e-12, cv=2).fit(S, y).predict(Q)[1]
    assert loss(found) <= minimize_scalar(loss, bounds=(0, 1), options={"xatol": 1e-9}).fun + 1e-6


@given(seeds)
def test_hdy_with_scores_on_the_edges_of_bins(seed):
    S, y, Q = sample(seed, 2)
    S, Q, grid = S.round(1), Q.round(1), np.linspace(0, 1, 101)
    losses = [mixture_distance(S, y, Q, n_bins)(grid) for n_bins in range(10, 111, 10)]
    expected = np.median([grid[loss <= loss.min() + 1e-13].mean() for loss in losses])
    assert kq.HDy(Echo(), cv=2).fit(S, y).predict(Q)[1] == pytest.approx(expected)


@pytest.mark.parametrize("method", [kq.DyS, kq.HDy])
def test_one_against_rest_is_the_binary_method_renormalised(method):
    S, y, Q = sample(1, 3)
    each = []
    for c in range(3):
        train, bag = (np.column_stack([1 - part[:, c], part[:, c]]) for part in (S, Q))
        each.append(method(Echo()).fit(train, y == c).predict(bag)[1])
    assert_allclose(method(Echo(), multiclass="ovr").fit(S, y).predict(Q), each / np.sum(each))


@given(seeds, class_counts, st.sampled_from([0.01, 0.1, 0.5]))
def test_kdey_ml(seed, n_classes, h):
    S, y, Q = sample(seed, n_classes)
    f = np.array([kernel(Q, S[y == c], h).mean(axis=1) for c in range(n_classes)])
    found = kq.KDEyML(Echo(), bandwidth=h, cv=2).fit(S, y).predict(Q)
    assert_minimal(lambda p: -np.log(p @ f + 1e-12).mean(), found)


@given(seeds, class_counts, st.sampled_from([0.02, 0.1, 0.5]))
def test_kdey_hd(seed, n_classes, h):
    S, y, Q = sample(seed, n_classes)
    model = kq.KDEyHD(Echo(), bandwidth=h, montecarlo_trials=300, cv=2, random_state=0).fit(S, y)
    z = model.points_
    f = np.array([kernel(z, S[y == c], h).mean(axis=1) for c in range(n_classes)]) + 1e-10
    g = kernel(z, Q, h).mean(axis=1) + 1e-10
    assert_minimal(
        lambda p: np.mean((np.sqrt(p @ f) - np.sqrt(g)) ** 2 / f.mean(axis=0)), model.predict(Q)
    )


@given(seeds, class_counts, st.sampled_from([0.02, 0.1, 0.5]))
def test_kdey_cs(seed, n_classes, h):
    S, y, Q = sample(seed, n_classes)
    parts = [S[y == c] for c in range(n_classes)]
    a = np.array([kernel(part, Q, h * 2**0.5).mean() for part in parts])
    B = np.array([[kernel(part, other, h * 2**0.5).mean() for part in parts] for other in parts])
    found = kq.KDEyCS(Echo(), bandwidth=h, cv=2).fit(S, y).predict(Q)
    assert_minimal(lambda p: np.log(p @ B @ p) / 2 - np.log(a @ p), found)


def test_kdey_merges_close_scores_at_no_cost():
    rng = np.random.default_rng(0)
    y = np.repeat([0, 1], 5000)
    positive = rng.beta(1 + 2 * y, 3 - 2 * y)
    S = np.column_stack([1 - positive, positive])
    model = kq.KDEyML(Echo(), bandwidth=0.1).fit(S, y)
    assert len(model.densities_[1].points) <= 1001
    exact = kernel(S[::100], S[y == 1], 0.1).mean(axis=1)
    assert_allclose(np.exp(model.densities_[1].score_samples(S[::100])), exact, rtol=1e-4)


@pytest.mark.parametrize("method", [kq.KDEyML, kq.KDEyCS, kq.KDEyHD])
def test_kdey_refuses_too_many_pairs(method, monkeypatch):
    S, y, _ = sample(0, 3)
    model = method(Echo()).fit(S, y)
    monkeypatch.setattr("kfc_quantify.kdey.MOST_PAIRS", 100)
    with pytest.raises(ValueError, match=r"limit is 1e\+02 pairs"):
        model.predict(S)


@pytest.mark.parametrize("method", [kq.ACC, kq.PACC, kq.DyS, kq.HDy])
def test_a_blind_classifier_warns_and_gives_uniform_shares(method):
    model = method(Echo()).fit(np.tile([0.7, 0.3], (30, 1)), np.arange(30) < 10)
    with pytest.warns(UserWarning, match="identical"):
        assert_allclose(model.predict([[0.7, 0.3], [0.1, 0.9]]), [0.5, 0.5])


def test_only_the_confused_classes_share_equally():
    y = np.repeat(["a", "b", "c"], 10)
    model = kq.ACC(Echo()).fit(np.eye(3)[np.repeat([0, 1, 1], 10)], y)
    with pytest.warns(UserWarning, match=r"singular: the classes \['b', 'c'\]"):
        assert_allclose(model.predict(np.eye(3)[[0, 0, 0, 1]]), [0.75, 0.125, 0.125])


def test_a_class_that_is_never_predicted_warns():
    predicted = np.concatenate([np.zeros(10, int), np.ones(10, int), np.arange(10) % 2])
    model = kq.ACC(Echo()).fit(np.eye(3)[predicted], np.repeat([0, 1, 2], 10))
    with pytest.warns(UserWarning, match="singular: several"):
        assert_allclose(model.predict(np.eye(3)[[0, 0]]), [1, 0, 0], atol=1e-6)
