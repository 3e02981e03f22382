"""Numbers on which the published formulas and the peers agree."""

import kfc_quantify as kq
import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer, load_wine
from sklearn.linear_model import LogisticRegression

LOGISTIC = LogisticRegression(tol=1e-10, max_iter=10000)


def problem(load, counts):
    X, y = load(return_X_y=True)
    X_test, y_test = X[1::2, :2], y[1::2]
    bag = np.concatenate([X_test[y_test == code][:count] for code, count in enumerate(counts)])
    return X[::2, :2], y[::2], bag


CANCER, WINE = problem(load_breast_cancer, (70, 30)), problem(load_wine, (5, 10, 20))
CASES = [
    (kq.CC(LOGISTIC), 0.5100, (0.2000, 0.3143, 0.4857), 1e-4),
    (kq.PCC(LOGISTIC), 0.4934, (0.2261, 0.3214, 0.4526), 1e-4),
    (kq.ACC(LOGISTIC), 0.4440, (0.1143, 0.2000, 0.6857), 1e-4),
    (kq.PACC(LOGISTIC), 0.4388, (0.0072, 0.1875, 0.8053), 1e-4),
    (kq.EM(LOGISTIC), 0.4330, (0.0503, 0.2093, 0.7404), 1e-3),
    (kq.EM(LOGISTIC, tol=1e-10), 0.4330, (0.0503, 0.2093, 0.7404), 1e-4),
    (kq.DyS(LOGISTIC), 0.4469, None, 1e-4),
    (kq.DyS(LOGISTIC, distance="topsoe"), 0.4465, None, 1e-4),
    (kq.HDy(LOGISTIC), 0.4900, None, 1e-4),
    (kq.KDEyML(LOGISTIC), 0.4520, (0.1228, 0.2933, 0.5839), 1e-4),
    (kq.KDEyCS(LOGISTIC), 0.4358, (0.1201, 0.2825, 0.5974), 1e-4),
    (kq.KDEyHD(LOGISTIC, random_state=0), 0.442, (0.114, 0.319, 0.567), 1e-2),
]


@pytest.mark.parametrize(
    ("quantifier", "cancer", "wine", "tolerance"), CASES, ids=[type(c[0]).__name__ for c in CASES]
)
def test_single_methods(quantifier, cancer, wine, tolerance):
    quantifier = clone(quantifier)
    X, y, bag = CANCER
    assert_allclose(quantifier.fit(X, y).predict(bag), [1 - cancer, cancer], atol=tolerance)
    X, y, bag = WINE
    if wine is None:
        with pytest.raises(ValueError, match=f"{type(quantifier).__name__} is a binary method"):
            quantifier.fit(X, y)
    else:
        assert_allclose(quantifier.fit(X, y).predict(bag), wine, atol=tolerance)


def test_ensembles_of_cc():
    X, y, bag = CANCER
    average, ptr = [], []
    for seed in range(20):
        model = kq.EoQ(kq.CC(LOGISTIC), selection_policy="ptr", red_size=10, random_state=seed)
        ptr.append(model.fit(X, y).predict(bag)[1])
        # Both policies train the same members, so one fit serves the two numbers.
        P = [[member.predict(bag) for member in model.estimators_]]
        average.append(kq.AveragePolicy().predict(P)[0, 1])
    plain = kq.EoQ(kq.CC(LOGISTIC), random_state=19).fit(X, y)
    assert plain.predict(bag)[1] == pytest.approx(average[-1])
    assert np.mean(average) == pytest.approx(0.455, abs=0.02)
    assert np.mean(ptr) == pytest.approx(0.459, abs=0.01)


@pytest.mark.parametrize(
    ("kernel", "expected"),
    [
        ("gaussian", (0.225117, 0.142125)),
        ("tophat", (0.333333, 0.166667)),
        ("linear", (0.333333, 0.166667)),
        ("epanechnikov", (0.319444, 0.1875)),
        ("exponential", (0.213513, 0.127735)),
        ("cosine", (0.320637, 0.185120)),
    ],
)
def test_kde_representation(kernel, expected):
    fitted = kq.KDERepresentation(1.5, kernel).fit([0, 1, 2, 4], [0, 0, 1, 1])
    assert_allclose(fitted.class_likelihoods([1.25])[:, 0], expected, atol=1e-6)


def test_cosine_constant_in_two_dimensions():
    fitted = kq.KDERepresentation(1.0, "cosine").fit([[0, 0]], [0])
    assert fitted.class_likelihoods([[0, 0]])[0, 0] == pytest.approx(0.687985, abs=1e-6)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("ae", 0.066667),
        ("mae", 0.066667),
        ("rae", 0.177773),
        ("nae", 0.125),
        ("kld", 0.025266),
        ("nkld", 0.012632),
    ],
)
def test_metrics(name, expected):
    for metric in kq.get_metric(name), getattr(kq, name):
        assert metric([0.5, 0.3, 0.2], [0.4, 0.4, 0.2]) == pytest.approx(expected, abs=1e-6)
