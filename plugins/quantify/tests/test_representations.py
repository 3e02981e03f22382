import pickle

import numpy as np
import pytest
from kfc_quantify import BaseRepresentation, HistogramRepresentation, KDERepresentation
from numpy.testing import assert_allclose
from scipy.special import gamma
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.neighbors import KernelDensity

KERNELS = ["gaussian", "exponential", "tophat", "epanechnikov", "linear", "cosine"]
rng = np.random.default_rng(0)
X, y, weights = rng.normal(size=(30, 3)), np.arange(30) % 2, rng.integers(0, 4, 30)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("d", [1, 2, 3, 4, 6, 11])
def test_the_density_integrates_to_one(kernel, d):
    edges = np.linspace(0, 30 if kernel in KERNELS[:2] else 0.7, 2001)
    radii = (edges[1:] + edges[:-1]) / 2
    fitted = KDERepresentation(0.7, kernel).fit(np.zeros((1, d)), [0])
    density = fitted.class_likelihoods(radii[:, None] * np.eye(d)[0])[0]
    shells = np.pi ** (d / 2) / gamma(d / 2 + 1) * np.diff(edges**d)
    assert density @ shells == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize("kernel", KERNELS)
def test_weights_equal_repeated_rows_and_scikit_learn(kernel):
    fitted = KDERepresentation(1.5, kernel).fit(X, y, sample_weight=weights)
    repeated = [KernelDensity(bandwidth=1.5, kernel=kernel) for _ in range(2)]
    expected = [
        np.exp(kde.fit(np.repeat(X[y == c], weights[y == c], axis=0)).score_samples(X))
        for c, kde in enumerate(repeated)
    ]
    assert_allclose(pickle.loads(pickle.dumps(fitted)).class_likelihoods(X), expected, atol=1e-12)


def test_far_points_keep_their_log_density():
    density = KDERepresentation(0.1).fit([0.0], [0]).class_representations_[0]
    assert (density.bandwidth, density.kernel) == (0.1, "gaussian")
    assert density.score_samples([[100.0]])[0] == pytest.approx(-5e5 - np.log(0.1 * 2.506628))


def test_the_given_order_of_classes_and_set_params():
    model = KDERepresentation().set_params(bandwidth=2.0)
    turned = clone(model).fit(X, y, classes=[1, 0])
    assert turned.classes_.tolist() == [1, 0]
    assert_allclose(turned.class_likelihoods(X), model.fit(X, y).class_likelihoods(X)[::-1])


def test_transform_needs_no_fit_but_likelihoods_do():
    assert KDERepresentation().transform([[1, 2]]).dtype == np.float64
    with pytest.raises(NotFittedError):
        KDERepresentation().class_likelihoods(X)


@pytest.mark.parametrize(
    ("params", "arguments", "message"),
    [
        ({}, (X, y[:3]), "inconsistent"),
        ({}, (1.0, [0]), "scalar"),
        ({}, (X, y, [0, 1, 2]), "class 2 is empty"),
        ({}, (X, y, None, y), "class 0 is empty"),
        ({}, (X, y, [0]), "Unknown label 1"),
        ({}, (X, y, [0, 1, 1]), "repeats"),
        ({"bandwidth": 0}, (X, y), "bandwidth"),
        ({"kernel": "box"}, (X, y), "Unknown kernel"),
    ],
)
def test_bad_input(params, arguments, message):
    with pytest.raises(ValueError, match=message):
        KDERepresentation(**params).fit(*arguments)


def test_a_subclass_must_set_its_representations():
    class Forgetful(BaseRepresentation):
        def _fit(self, X, y, sample_weight=None):
            pass

        def transform(self, X):
            return X

    with pytest.raises(AttributeError, match="class_representations_"):
        Forgetful().fit(X, y)


def test_histograms_are_numpys_by_class_column_and_size():
    rng = np.random.default_rng(0)
    X, y, weights = rng.random((60, 2)), rng.choice(["a", "b"], 60), rng.integers(1, 4, 60)
    model = HistogramRepresentation(bins=(3, 5)).fit(X, y, ["b", "a"], weights)
    for found, label in zip(model.class_representations_, "ba", strict=True):
        rows = X[y == label].repeat(weights[y == label], axis=0)
        counts = [np.histogram(column, size, (0, 1))[0] for column in rows.T for size in (3, 5)]
        assert np.allclose(found, np.concatenate(counts) / len(rows))
        assert np.allclose(model.transform(rows), found)
    with pytest.raises(ValueError, match="beyond range"):
        model.transform(X + 1)
    with pytest.raises(ValueError, match="at fit it had 2"):
        model.transform(X[:, 0])
    with pytest.raises(ValueError, match="bins must be"):
        HistogramRepresentation(bins=0).fit(X, y)
