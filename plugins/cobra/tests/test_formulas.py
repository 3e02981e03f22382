"""Every rule against its formula, written the slow and obvious way."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from kfc_cobra import (
    CobraClassifierCombiner,
    CobraCombiner,
    GradientCobraCombiner,
    MixCobraCombiner,
)
from kfc_cobra.blend import linear_blend
from kfc_cobra.names import DISTANCES, KERNELS
from scipy.spatial.distance import cdist
from sklearn.linear_model import LinearRegression

from kfc_core.numerics import simplex_least_squares

SHAPES = {
    "gaussian": lambda t: np.exp(-t),
    "exponential": lambda t: np.exp(-t),
    "reverse_cosh": lambda t: 1 / np.cosh(t),
    "cauchy": lambda t: 1 / (1 + t),
    "epanechnikov": lambda t: np.clip(1 - t, 0, None),
    "biweight": lambda t: np.clip(1 - t, 0, None) ** 2,
    "triweight": lambda t: np.clip(1 - t, 0, None) ** 3,
    "triangular": lambda t: np.clip(1 - t, 0, None),
    "truncated_gaussian": lambda t: np.where(t <= 3, np.exp(-t), 0),
    "uniform": lambda t: 1.0 * (t <= 1),
    "naive": lambda t: 1.0 * (t <= 1),
    "cobra": lambda t: 1.0 * (t < 0.5),
}
seeds = st.integers(0, 999)


def values(seed=0, rows=60, members=3):
    rng = np.random.default_rng(seed)
    y = 5 + 2 * rng.normal(size=rows + 15)
    P = y[:, None] + rng.normal(size=(len(y), members))
    return P[:rows], y[:rows], rng.integers(1, 4, rows), P[rows:]


def votes(seed=0, rows=60, members=4, classes=3, queries=15):
    rng = np.random.default_rng(seed)
    y = np.arange(rows + queries) % classes
    shape = len(y), members
    P = np.where(rng.random(shape) < 0.6, y[:, None], rng.integers(classes, size=shape))
    return P[:rows], y[:rows], rng.integers(1, 4, rows), P[rows:]


def standard(P, weights, Q):
    means = np.average(P, axis=0, weights=weights)
    scale = np.sqrt(np.average((P - means) ** 2, axis=0, weights=weights).mean())
    return (Q - means.mean()) / scale, (P - means.mean()) / scale


def weighted_mean(W, weights, targets):
    rows = [row * weights if row.any() else weights for row in W]
    return np.array([np.average(targets, axis=0, weights=row) for row in rows])


def differing(Q, P):
    return (Q[:, None] != P).sum(axis=2)


@pytest.mark.parametrize("kernel", KERNELS)
def test_gradientcobra_with_every_kernel(kernel):
    P, y, weights, Q = values()
    d = cdist(*standard(P, weights, Q), "chebyshev" if kernel == "naive" else "euclidean")
    W = SHAPES[KERNELS[kernel]](3 * d ** (1 if KERNELS[kernel] == "triangular" else 2))
    rule = GradientCobraCombiner(kernel=kernel, bandwidth=3, anchor=None).fit(P, y, weights)
    np.testing.assert_allclose(rule.predict(Q), weighted_mean(W, weights, y))


@pytest.mark.parametrize("distance", DISTANCES)
def test_gradientcobra_with_every_distance(distance):
    P, y, weights, Q = values()
    P, Q = P.round(), Q.round()
    A, B = standard(P, weights, Q)
    gaps, norms = np.abs(A[:, None] - B), np.outer(*(np.linalg.norm(Z, axis=1) for Z in (A, B)))
    s = {
        "euclidean": (gaps**2).sum(axis=2),
        "manhattan": gaps.sum(axis=2) ** 2,
        "minkowski": (gaps**3).sum(axis=2) ** (2 / 3),
        "chebyshev": gaps.max(axis=2) ** 2,
        "cosine": (1 - A @ B.T / norms) ** 2,
        "hamming": (gaps > 0).sum(axis=2),
    }[DISTANCES[distance]]
    rule = GradientCobraCombiner(distance, bandwidth=2, anchor=None).fit(P, y, weights)
    np.testing.assert_allclose(rule.predict(Q), weighted_mean(np.exp(-2 * s), weights, y))


@pytest.mark.parametrize(
    ("params", "weigh"),
    [
        ({"kernel": "exponential", "kernel_params": {"q": 2}}, lambda d: np.exp(-(d**4))),
        ({"kernel": "reverse_cosh", "kernel_params": {"q": 2}}, lambda d: np.cosh(d**2) ** -2),
        ({"kernel": "cobra", "kernel_params": {"threshold": 2}}, lambda d: d**2 < 2),
        ({"distance": "lp", "distance_params": {"p": 2}}, lambda d: np.exp(-(d**2))),
        ({"kernel": lambda t, a: a**-t, "kernel_params": {"a": 3}}, lambda d: 3 ** -(d**2)),
        ({"distance": lambda A, B: 2 * cdist(A, B)}, lambda d: np.exp(-4 * d**2)),
    ],
)
def test_arguments_and_callables(params, weigh):
    P, y, weights, Q = values()
    rule = GradientCobraCombiner(bandwidth=1, anchor=None, **params).fit(P, y, weights)
    W = weigh(cdist(*standard(P, weights, Q)))
    np.testing.assert_allclose(rule.predict(Q), weighted_mean(W, weights, y))


@given(seeds, st.integers(1, 5), st.sampled_from([1, 2, 0.3]), st.sampled_from([0.2, 0.6, 1]))
def test_cobra_counts_a_distance_equal_to_the_threshold(seed, members, threshold, share):
    P, y, weights, Q = values(seed, members=members)
    P, Q = P.round(), Q.round()
    W = (np.abs(Q[:, None] - P) <= threshold).sum(axis=2) >= share * members - 1e-9
    rule = CobraCombiner(threshold, share, anchor=None).fit(P, y, weights)
    np.testing.assert_allclose(rule.predict(Q), weighted_mean(W, weights, y))
    assert rule.threshold_ == pytest.approx(threshold)


@given(seeds, st.sampled_from([1, 4, 70]), st.sampled_from([2, 5]), st.floats(0.1, 5))
def test_combined_classifier(seed, members, classes, bandwidth):
    P, y, weights, Q = votes(seed, members=members, classes=classes)
    W, one_hot = np.exp(-bandwidth * differing(Q, P)), np.eye(classes)
    rule = CobraClassifierCombiner(bandwidth=bandwidth, anchor=None).fit(P, y, weights)
    expected = weighted_mean(W, weights, one_hot[y])
    np.testing.assert_allclose(rule.predict_proba(Q), expected, atol=1e-11)

    rule.set_params(anchor=3).fit(P, y, weights)
    counts = (W * weights) @ one_hot[y] + 3 * one_hot[Q].mean(axis=1)
    np.testing.assert_allclose(rule.predict_proba(Q), counts / counts.sum(axis=1, keepdims=True))


@pytest.mark.parametrize("kernel", ["rbf", "naive", "cauchy", "epanechnikov", "uniform"])
def test_combined_classifier_with_many_patterns_of_few_members(kernel):
    P, y, weights, Q = votes(rows=2500, members=3, classes=30, queries=2500)
    H = differing(Q[:200], P)
    W = H == 0 if kernel == "naive" else SHAPES[KERNELS[kernel]](0.7 * H)
    rule = CobraClassifierCombiner(kernel=kernel, bandwidth=0.7, anchor=None).fit(P, y, weights)
    expected = weighted_mean(W, weights, np.eye(30)[y])
    np.testing.assert_allclose(rule.predict_proba(Q)[:200], expected, atol=1e-11)


@pytest.mark.parametrize(("distance", "power"), [("euclidean", 1), ("manhattan", 2)])
def test_other_distances_compare_one_hot_votes(distance, power):
    P, y, weights, Q = votes()
    rule = CobraClassifierCombiner(distance, bandwidth=0.2, anchor=None).fit(P, y, weights)
    W = np.exp(-0.2 * (2 * differing(Q, P)) ** power)
    np.testing.assert_allclose(rule.predict_proba(Q), weighted_mean(W, weights, np.eye(3)[y]))


@pytest.mark.parametrize("kernel", ["gaussian", "cauchy"])
@pytest.mark.parametrize("task", ["classification", "regression"])
def test_mixcobra(task, kernel):
    P, y, weights, Q = votes() if task == "classification" else values()
    X = np.random.default_rng(1).normal(size=(75, 2)) * [1, 100]
    spread = np.sqrt(np.cov(X[:60].T, aweights=weights, ddof=0).diagonal())
    e2 = cdist(X[60:] / spread, X[:60] / spread) ** 2
    rule = MixCobraCombiner(kernel=kernel, bandwidth=2, input_weight=0.25, anchor=None, task=task)
    rule.fit(P, y, weights, inputs=X[:60])
    assert (rule.alpha_, rule.beta_) == (0.5, 2)
    if task == "classification":
        d2, targets, found = differing(Q, P), np.eye(3)[y], rule.predict_proba(Q, inputs=X[60:])
    else:
        d2, targets = cdist(*standard(P, weights, Q)) ** 2, y
        found = rule.predict(Q, inputs=X[60:])
    W = SHAPES[kernel](0.5 * e2 + 2 * d2)
    np.testing.assert_allclose(found, weighted_mean(W, weights, targets))


def test_the_anchored_rule_corrects_a_blend_by_the_neighbours_errors():
    P, y, weights, Q = values()
    blend = GradientCobraCombiner(bandwidth=2, anchor=1e15).fit(P, y, weights).predict
    W = np.exp(-2 * cdist(*standard(P, weights, Q)) ** 2) * weights
    expected = np.clip(blend(Q) + W @ (y - blend(P)) / (W.sum(axis=1) + 3), y.min(), y.max())
    rule = GradientCobraCombiner(bandwidth=2, anchor=3).fit(P, y, weights)
    np.testing.assert_allclose(rule.predict(Q), expected)


@given(seeds, st.sampled_from(["gaussian", "epanechnikov"]))
def test_quantiles_are_those_of_the_weighted_targets(seed, kernel):
    P, y, weights, Q = values(seed)
    levels = [0, 0.05, 0.5, 0.9]
    W = SHAPES[kernel](2 * cdist(*standard(P, weights, Q)) ** 2) * weights
    expected = [
        np.quantile(y[row > 0], levels, weights=row[row > 0], method="inverted_cdf")
        for row in np.where(W.any(axis=1, keepdims=True), W, weights)
    ]
    rule = GradientCobraCombiner(kernel=kernel, bandwidth=2, anchor=None).fit(P, y, weights)
    np.testing.assert_allclose(rule.predict_quantiles(Q, levels), expected)


@pytest.mark.parametrize("kernel", ["rbf", "exponential", "reverse_cosh"])
def test_a_far_query_gets_its_nearest_rows_although_weights_underflow(kernel):
    rule = GradientCobraCombiner(kernel=kernel, bandwidth=1, anchor=None)
    rule.fit([[0, 0], [1, 1], [2, 2]], [5, 6, 7])
    np.testing.assert_allclose(rule.predict([[600, 600], [-1e300, -1e300]]), [7, 5])
    rule = CobraClassifierCombiner(kernel=kernel, bandwidth=1000, anchor=None)
    rule.fit([[0, 0, 0], [0, 0, 0], [1, 1, 1]], [0, 0, 1])
    np.testing.assert_allclose(rule.predict_proba([[1, 1, 0]]), [[0, 1]], atol=1e-12)


@pytest.mark.parametrize(
    ("kind", "data", "anchor"),
    [
        (CobraClassifierCombiner, votes, None),
        (CobraClassifierCombiner, votes, 2),
        (GradientCobraCombiner, values, None),  # its anchored blend holds out single rows
    ],
)
def test_integer_weights_equal_repeated_rows_in_any_order(kind, data, anchor):
    P, y, _, Q = data()
    times = np.arange(len(y)) % 4
    rows = np.random.default_rng(0).permutation(np.repeat(np.arange(len(y)), times))
    weighted = kind(bandwidth=1, anchor=anchor).fit(P, y, times)
    repeated = kind(bandwidth=1, anchor=anchor).fit(P[rows], y[rows])
    method = "predict_proba" if data is votes else "predict"
    np.testing.assert_allclose(getattr(weighted, method)(Q), getattr(repeated, method)(Q))


@pytest.mark.parametrize("seed", range(3))
def test_the_blend_goes_toward_least_squares_as_far_as_left_out_rows_agree(seed):
    P, y, weights, Q = values(seed, rows=30)
    convex = simplex_least_squares(P, y, weights)
    errors = y - P @ convex
    left_out = np.array(
        [
            LinearRegression().fit(P[keep], errors[keep], weights[keep]).predict(P[~keep])[0]
            for keep in ~np.eye(30, dtype=bool)
        ]
    )
    share = np.clip((weights * left_out) @ errors / (weights @ left_out**2), 0, 1)
    expected = Q @ convex + share * LinearRegression().fit(P, errors, weights).predict(Q)
    coef, intercept = linear_blend(P, y, weights)
    np.testing.assert_allclose(Q @ coef + intercept, expected)
