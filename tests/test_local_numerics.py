"""The fast routines of the F-step, each against a slow and obvious twin."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression, Ridge

from kfc_core.features.ramps import Ramps
from kfc_core.features.scaler import extremes
from kfc_core.local_models.blend import blend_scores, blend_values
from kfc_core.local_models.glm import fit_glm
from kfc_core.local_models.links import link_for, probabilities
from kfc_core.local_models.rungs import Rungs
from kfc_core.numerics.cluster_ridge import cluster_ridge

seeds = st.integers(0, 999)


@given(seeds, st.sampled_from([1, 3, 40]), st.sampled_from([2, 12]), st.sampled_from([1, 5]))
def test_cluster_ridge_equals_a_ridge_per_cluster(seed, count, width, outputs):
    rng = np.random.default_rng(seed)
    X, Y = rng.normal(size=(150, width)), rng.normal(size=(150, outputs))
    w, labels = rng.uniform(0.2, 2, 150), rng.integers(count, size=150)
    B, fitted = cluster_ridge(X, w[:, None] * Y, w, labels, count + 1, slope_penalty=0.3, floor=0.1)
    assert not B[-1].any()
    for cluster in np.unique(labels):
        rows = labels == cluster
        centred = X[rows] - np.average(X[rows], axis=0, weights=w[rows])
        spread = np.average((centred**2).sum(axis=1), weights=w[rows])
        slow = Ridge(0.3 * (0.1 + spread)).fit(X[rows], Y[rows], sample_weight=w[rows])
        expected = slow.predict(X[rows]).reshape(-1, outputs)
        np.testing.assert_allclose(fitted[rows], expected, atol=2e-3)
        np.testing.assert_allclose(X[rows] @ B[cluster, :-1] + B[cluster, -1], expected, atol=2e-3)


@pytest.mark.parametrize("n_classes", [None, 2, 4])
@pytest.mark.parametrize("n_sparse", [0, 4])
def test_glm_equals_scikit_learn(n_classes, n_sparse):
    rng = np.random.default_rng(0)
    X, w = rng.normal(size=(300, 7)), rng.uniform(0.5, 2, 300)
    scores = X @ rng.normal(size=(7, n_classes or 1)) + rng.normal(size=(300, n_classes or 1))
    if n_classes:
        y = scores.argmax(axis=1)
        Y = np.eye(n_classes)[y][:, n_classes == 2 :]
        slow = LogisticRegression(tol=1e-10, max_iter=999).fit(X, y, sample_weight=w / 2)
    else:
        Y, slow = scores, Ridge(2).fit(X, scores, sample_weight=w)
    link = link_for(n_classes and np.arange(n_classes))
    narrow = np.column_stack([np.ones(300), X[:, : 7 - n_sparse]])
    wide = sparse.csr_array(X[:, 7 - n_sparse :]) if n_sparse else None
    penalty, start = np.r_[1e-9, np.full(7, 2.0)], np.zeros((8, Y.shape[1]))
    B = fit_glm(link, narrow, Y, w, penalty, start, wide, max_iter=200, tol=1e-14)
    np.testing.assert_allclose(B[1:].T, slow.coef_.reshape(-1, 7), atol=1e-4)


@given(seeds, st.sampled_from([3, 400, 1300]), st.sampled_from([(2, 1), (5, 3), (30, 6)]))
def test_rung_scores_equal_a_loop(seed, n_rows, shape):
    rng, (width, outputs) = np.random.default_rng(seed), shape
    tables = [rng.normal(size=(2, k + 1, width + 1, outputs)).astype(np.float32) for k in (2, 7)]
    Z = rng.normal(size=(n_rows, width))
    labels = np.array([rng.integers(-1, k + 3, size=(2, n_rows)) for k in (2, 7)])
    limits = [rng.random((2, k + 1, 2), np.float32) * np.float32([-2, 2]) for k in (2, 7)]
    limits = limits if outputs == 1 and seed % 2 else []
    expected = np.zeros((2, n_rows, outputs))
    for rung, member, row in np.ndindex(labels.shape):
        ladder = tables[rung][member]
        cluster = min(labels[rung, member, row], len(ladder) - 1)
        free = Z[row] @ ladder[cluster, :-1] + ladder[cluster, -1]
        expected[member, row] += free.clip(*limits[rung][member, cluster]) if limits else free
    scores, rungs = np.zeros_like(expected), pickle.loads(pickle.dumps(Rungs(tables, limits)))
    rungs.add_scores(Z, labels, [0, 1], scores)
    np.testing.assert_allclose(scores, expected, atol=1e-10)
    lines = rungs.lines(Z, labels, np.zeros(n_rows, int))
    np.testing.assert_allclose((lines[..., :-1] * Z).sum(2) + lines[..., -1], expected[..., 0])


@pytest.mark.parametrize("scale", [1, 1e4])
def test_probabilities_equal_softmax(scale):
    scores = scale * np.random.default_rng(0).normal(size=(50, 3))
    np.testing.assert_allclose(probabilities(scores, 3), softmax(scores, axis=1), atol=1e-12)
    two = softmax(scores[:, :2] * [0, 1], axis=1)
    np.testing.assert_allclose(probabilities(scores[:, 1:2], 2), two, atol=1e-12)


def test_a_blend_finds_the_good_stage_and_its_temperature():
    rng = np.random.default_rng(0)
    truth = 2 * rng.normal(size=(5000, 1))
    Y = (rng.logistic(size=truth.shape) < truth).astype(np.float32)
    stages = np.array([rng.normal(size=truth.shape), truth / 2, rng.normal(size=truth.shape)])
    np.testing.assert_allclose(blend_scores(stages, Y, np.ones(5000), 1), [0, 2, 0], atol=0.12)


def test_a_rung_that_adds_nothing_is_dropped():
    rng = np.random.default_rng(0)
    y, error = rng.normal(size=(2, 200))
    P = np.column_stack([np.zeros(200), y + 0.1 * error, y + 0.1 * error])
    assert blend_values(P, y, np.ones(200), 1)[-1] == 0


@given(seeds, st.sampled_from([3, 700]), st.integers(2, 9))
def test_ramps_times_coefficients_equal_the_plain_product(seed, n_rows, pieces):
    rng = np.random.default_rng(seed)
    Z = rng.normal(size=(n_rows, 5))
    Z[:, 1], Z[:, 2], Z[:, 3] = Z[:, 1] > 0, Z[:, 2].round(), np.maximum(Z[:, 3], 0)
    ramps = Ramps.learn(Z, pieces)
    B = rng.normal(size=(len(ramps.columns), 3))
    np.testing.assert_allclose(ramps.times(3 * Z, B), ramps(3 * Z).T @ B, atol=1e-10)


@given(seeds, st.sampled_from([5, 4096, 4133]), st.integers(1, 4), st.sampled_from("CF"))
def test_extremes_equal_numpys(seed, n_rows, width, order):
    X = np.random.default_rng(seed).normal(size=(n_rows, width)).copy(order)
    X[-1, 0] = 9
    np.testing.assert_array_equal(extremes(X), [X.min(axis=0), X.max(axis=0)])
