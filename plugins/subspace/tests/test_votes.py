"""The fast votes against the definition, one query at a time."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from kfc_subspace import bands, merging
from kfc_subspace.cells import Cells, Rule
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.neighbors import KNeighborsClassifier


def slow_vote(X, y, weights, query, rule):
    distances = np.zeros(len(X))
    for gaps in np.abs(X - query).T:
        if rule.metric == "chebyshev":
            distances = np.maximum(distances, gaps)
        elif rule.metric == "hamming":
            distances += (gaps > 0) / X.shape[1]
        else:
            distances += gaps**2 if rule.metric == "minkowski" else gaps
    order = distances.argsort()
    enough = weights[order].cumsum() >= rule.k
    shares = np.ones(len(X))
    if enough.any():
        radius = distances[order][enough.argmax()]
        a, b = weights[distances < radius].sum(), weights[distances == radius].sum()
        shares = (distances < radius) + (distances == radius) * (rule.k - a) / b
    if rule.by_distance and distances.min() == 0:
        shares = distances == 0
    elif rule.by_distance:
        shares /= np.sqrt(distances) if rule.metric == "minkowski" else distances
    totals = np.bincount(y, shares * weights, 3)
    return totals / totals.sum()


def compare(X, y, weights, queries, rule, rows):
    cells = Cells(X, y, weights, 3, rule)
    without = [
        slow_vote(*(np.delete(part, row, axis=0) for part in (X, y, weights)), X[row], rule)
        for row in rows
    ]
    assert_allclose(cells.leave_one_out()[rows], without, atol=1e-12)
    expected = [slow_vote(X, y, weights, query, rule) for query in queries[rows]]
    assert_allclose(cells.votes(queries)[rows], expected, atol=1e-12)


@pytest.mark.parametrize("metric", ["minkowski", "manhattan", "chebyshev", "hamming"])
@pytest.mark.parametrize("by_distance", [False, True])
@given(st.integers(0, 2**32 - 1))
def test_heavily_tied_rows(metric, by_distance, seed):
    rng = np.random.default_rng(seed)
    n, size, levels = rng.integers(2, 40), rng.integers(1, 4), rng.integers(1, 9)
    X = rng.integers(levels, size=(n, size)) * rng.choice([1, 0.1])
    X[: rng.integers(n // 2 + 1)] = X[0]  # often more than k copies of one point
    weights = rng.choice([0.25, 1, 3.5], n) if rng.random() < 0.4 else np.ones(n)
    queries = X + rng.choice([0, 0, 0.05, 0.5], X.shape)
    rule = Rule(int(rng.integers(1, min(n, 9))), by_distance, metric)
    compare(X, rng.integers(3, size=n), weights, queries, rule, np.arange(n))


def test_copies_beyond_k_all_share():
    y = np.array([0] * 9 + [1] * 3 + [2])
    cells = Cells(np.r_[np.zeros(12), 1.0][:, None], y, np.ones(13), 3, Rule(5, False, "l2"))
    expected = [[8 / 11, 3 / 11, 0], [9 / 11, 2 / 11, 0], [0.75, 0.25, 0]]
    assert_array_equal(cells.leave_one_out()[[0, 9, 12]], expected)
    assert_array_equal(cells.votes(np.ones((1, 1))), [[0.6, 0.2, 0.2]])


@pytest.mark.parametrize("collide", [False, True])
def test_identical_rows_merge(collide, monkeypatch):
    if collide:
        monkeypatch.setattr(merging, "_hashes", lambda X: np.zeros(len(X), dtype=np.uint64))
    X = np.random.default_rng(0).choice([0.0, -0.0, 1, 1 + 2**-52], (200, 2))
    rows, index = merging.distinct(X)
    assert len(rows) == 9
    assert_array_equal(rows[index], X)


SHAPES = {
    "normal": lambda Z: Z,
    "grid": lambda Z: np.round(Z * 12) * 0.1,
    "correlated": lambda Z: Z @ [[1, 1], [0, 0.01]],
    "heavy tails": lambda Z: np.exp(6 * Z),
    "far from zero": lambda Z: Z + 1e9,
    "tight clumps": lambda Z: Z * 1e-7 + np.sign(Z),
    "unequal scales": lambda Z: Z * [1e8, 1e-3],
    "huge": lambda Z: Z * 1e140,
    "one constant": lambda Z: Z * [0, 1],
    "two lines": lambda Z: np.c_[Z[:, 0], Z[:, 1] > 0],
}


@pytest.mark.parametrize("shape", SHAPES)
def test_many_points_in_a_plane(shape, monkeypatch):
    monkeypatch.setattr(bands, "FEWEST", 200)
    rng = np.random.default_rng(0)
    X, queries = (SHAPES[shape](rng.normal(size=(900, 2))) for _ in range(2))
    weights = rng.choice([0.5, 1, 2], 900) if shape == "grid" else np.ones(900)
    rule = Rule(5, shape == "normal", "minkowski")
    compare(X, rng.integers(3, size=900), weights, queries, rule, np.arange(0, 900, 6))


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("n_queries", [0, 500])
def test_bands_leave_out_nothing_within_their_reach(shape, n_queries):
    rng = np.random.default_rng(1)
    known = np.unique(SHAPES[shape](rng.normal(size=(700, 2))), axis=0)
    points = np.vstack([known, SHAPES[shape](rng.normal(size=(n_queries, 2)) / 5 + 1.5)])
    found, reach = bands.propose(points, len(known), np.arange(len(points)), 7)
    distances = cdist(points, known)
    sixth = np.sort(distances)[:, 5]
    np.put_along_axis(distances, found, np.inf, axis=1)
    assert (distances.min(axis=1) >= reach).all()
    if shape in ("normal", "far from zero", "huge") and not n_queries:
        assert (reach > sixth).mean() > 0.9


@pytest.mark.parametrize("metric", ["minkowski", "manhattan", "cosine", "canberra"])
@pytest.mark.parametrize("weights", ["uniform", "distance"])
def test_without_ties_it_is_scikit_learn(metric, weights):
    rng = np.random.default_rng(0)
    X, y = rng.uniform(1, 2, (80, 3)), rng.integers(3, size=60)
    cells = Cells(X[:60], y, np.ones(60), 3, Rule(4, weights == "distance", metric))
    knn = KNeighborsClassifier(4, weights=weights, metric=metric).fit(X[:60], y)
    assert_allclose(cells.votes(X[60:]), knn.predict_proba(X[60:]))
    assert_allclose(cells.leave_one_out(), knn.predict_proba(None))
