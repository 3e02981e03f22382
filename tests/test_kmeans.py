import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

from kfc_core import BaseDivergence, BregmanKMeans, GeneralisedKL, Logistic, Polynomial
from kfc_core.model.clustering.lloyd import nearest
from kfc_core.model.divergences import resolve_divergence

FORMULAS = {
    "euclidean": lambda x, c: (x - c) ** 2,
    "gkl": lambda x, c: x * np.log(x / c) - x + c,
    "logistic": lambda x, c: x * np.log(x / c) + (1 - x) * np.log((1 - x) / (1 - c)),
    "is": lambda x, c: x / c - np.log(x / c) - 1,
    "exponential": lambda x, c: np.exp(x) - np.exp(c) * (1 + x - c),
    "polynomial": lambda x, c: x**3 - c**3 - (x - c) * 3 * c**2,
}


def slow_kmeans(X, centres, name, rounds, weights):
    def distances(centres):
        return FORMULAS[name](X[:, None], centres[None]).sum(axis=2)

    for _ in range(rounds):
        labels = distances(centres).argmin(axis=1)
        groups = [labels == k for k in range(len(centres))]
        centres = np.array([np.average(X[rows], axis=0, weights=weights[rows]) for rows in groups])
    return centres, distances(centres)


def test_reference_values():
    assert Logistic()(0.2, 0.7) == pytest.approx(0.534111, abs=1e-6)
    assert Polynomial(3)(-2, -1) == pytest.approx(4)
    assert GeneralisedKL()(0, 0.5) == pytest.approx(0.5)


@pytest.mark.parametrize("name", FORMULAS)
@given(seed=st.integers(0, 999), k=st.integers(1, 4), n=st.sampled_from([60, 500]))
def test_equals_plain_lloyd(name, seed, k, n):
    rng = np.random.default_rng(seed)
    X, weights = rng.uniform(0.02, 0.98, (n, 3)), rng.uniform(0.5, 2, n)
    model = BregmanKMeans(k, divergence=name, init=X[:k], max_iter=4, tol=0)
    model.fit(X, sample_weight=weights)
    centres, distances = slow_kmeans(X, X[:k], name, 4, weights)
    np.testing.assert_allclose(model.cluster_centers_, centres)
    np.testing.assert_allclose(model.transform(X), distances, atol=1e-10)
    np.testing.assert_array_equal(model.labels_, distances.argmin(axis=1))
    assert model.inertia_ == pytest.approx(weights @ distances.min(axis=1))
    assert model.score(X, sample_weight=weights) == pytest.approx(-model.inertia_)


@pytest.mark.parametrize("name", ["euclidean", "is"])
def test_long_tables_follow_plain_lloyd(name):
    X = np.random.default_rng(0).uniform(0.02, 0.98, (30_000, 4))
    model = BregmanKMeans(5, divergence=name, init=X[:5], max_iter=8, tol=0).fit(X)
    centres, _ = slow_kmeans(X, X[:5], name, 8, np.ones(len(X)))
    np.testing.assert_allclose(model.cluster_centers_, centres, atol=1e-3)


def test_close_clusters_far_from_others_stay_apart():
    centres = np.array([[0.0], [1e6], [1e6 + 10]]) + 1e9
    X, truth = make_blobs(30_000, centers=centres, random_state=0)
    labels = BregmanKMeans(3, init=centres + 2, tol=0).fit_predict(X)
    assert adjusted_rand_score(truth, labels) > 0.999


@given(seed=st.integers(0, 999), k=st.sampled_from([1, 7, 100, 300]), n=st.sampled_from([5, 900]))
def test_nearest_is_argmax_with_ties_to_the_first(seed, k, n):
    rng = np.random.default_rng(seed)
    A, scorer = rng.integers(3, size=(3, n)) * 1.0, rng.integers(3, size=(k, 3)) * 1.0
    np.testing.assert_array_equal(nearest(A, scorer), (scorer @ A).argmax(axis=0))


@pytest.mark.parametrize("init", ["k-means++", "random"])
def test_finds_blobs(init):
    X, truth = make_blobs(400, centers=4, cluster_std=0.3, random_state=3)
    labels = BregmanKMeans(4, init=init, random_state=0).fit_predict(X)
    assert adjusted_rand_score(truth, labels) == 1


@pytest.mark.parametrize("name", ["gkl", "logistic"])
def test_rows_may_lie_on_the_bounds(name):
    X = np.repeat([[0.0, 1.0], [1.0, 0.0]], 10, axis=0)
    model = BregmanKMeans(2, divergence=name, random_state=0).fit(X)
    assert adjusted_rand_score(X[:, 0], model.labels_) == 1
    assert model.inertia_ == pytest.approx(0, abs=1e-8)


def test_a_value_outside_the_domain_names_its_column():
    X = pd.DataFrame({"fine": [1.0, 2, 3], "debt": [1.0, 0, 3]})
    with pytest.raises(ValueError, match=r"'debt' holds 0.*Rescale"):
        BregmanKMeans(2, divergence="is").fit(X)


@pytest.mark.parametrize("name", FORMULAS)
def test_the_map_into_a_domain_rises_and_stays_inside(name):
    divergence = resolve_divergence(name)
    mapped = divergence.into_domain(np.array([[-1e4, -3, 0, 3, 1e4]], dtype=np.float32))
    assert (np.diff(mapped) >= 0).all()
    assert np.isfinite(divergence.gradient(mapped)).all()


def test_an_own_divergence():
    class Square(BaseDivergence):
        def phi(self, X):
            return X**2

        def gradient(self, X):
            return 2 * X

    X = np.random.default_rng(0).normal(size=(100, 2))
    own, known = (BregmanKMeans(3, divergence=d, random_state=0) for d in (Square(), "euclidean"))
    np.testing.assert_array_equal(own.fit_predict(X), known.fit_predict(X))
