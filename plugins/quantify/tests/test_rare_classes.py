"""Estimates and intervals of every quantifier, where a class is rare or the classifier is poor."""

import kfc_quantify as kq
import numpy as np
import pytest
from joblib import parallel_config
from sklearn.dummy import DummyClassifier
from sklearn.naive_bayes import GaussianNB

METHODS = {
    **{kind.__name__: kind() for kind in (kq.ACC, kq.PACC, kq.EM, kq.DyS, kq.HDy)},
    "KDEyML": kq.KDEyML(),
    "KDEyCS": kq.KDEyCS(),
    "KDEyHD": kq.KDEyHD(montecarlo_trials=1000, random_state=0),
    "EoQ": kq.EoQ(kq.EM(), 3, random_state=0),
}


def draw(n_rows, share, seed, apart=1.0):
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.arange(n_rows) < share * n_rows).astype(int)
    return rng.normal(size=(n_rows, 2)) + apart * y[:, None] * [1, 0], y


@pytest.mark.parametrize("name", METHODS)
def test_a_class_that_was_rare_in_training_is_found(name):
    model = METHODS[name].fit(*draw(20_000, 0.05, 0))
    assert model.predict(draw(20_000, 0.15, 1)[0])[1] == pytest.approx(0.15, abs=0.02)


def test_the_published_method_loses_it():
    model = kq.KDEyML(bandwidth=0.1, rebalance=False).fit(*draw(5000, 0.05, 0))
    assert model.predict(draw(2000, 0.15, 1)[0])[1] < 0.05


@pytest.mark.parametrize("name", METHODS)
def test_an_interval_allows_for_a_class_that_the_bag_happens_to_lack(name):
    model = METHODS[name].fit(*draw(400, 0.05, 0, apart=20))
    low, high = model.predict_interval(draw(100, 0, 1)[0], n_resamples=100, random_state=0)
    assert low[1] < 1e-3
    assert 0.01 < high[1] < 0.15


@pytest.mark.parametrize("method", [kq.EM(GaussianNB()), kq.EoQ(kq.EM(GaussianNB()), 3)])
def test_an_interval_covers_the_bias_of_an_overconfident_classifier(method):
    (X, y), (bag, _) = draw(3000, 0.5, 0), draw(3000, 0.1, 1)
    method.fit(np.tile(X, 8), y)  # naive Bayes counts each column eight times
    low, high = method.predict_interval(np.tile(bag, 8), n_resamples=100, random_state=0)
    assert method.predict(np.tile(bag, 8))[1] > 0.2
    assert low[1] < 0.1 < high[1]


def test_a_classifier_that_knows_nothing_gives_the_whole_range():
    X, y = draw(200, 0.3, 0)
    low, high = kq.EM(DummyClassifier()).fit(X, y).predict_interval(X, random_state=0)
    assert (high - low > 0.95).all()


def test_an_ensemble_keeps_its_rows_once():
    model = kq.EoQ(kq.EM(), 3).fit(*draw(6000, 0.05, 0))
    assert [member._kept_ for member in model.estimators_] == [None] * 3
    assert np.bincount(model._kept_.y).tolist() == [1900, 300]


@pytest.mark.parametrize("kind", [kq.ACC, kq.PACC, kq.DyS, kq.HDy, kq.KDEyML, kq.KDEyCS, kq.KDEyHD])
def test_parallel_folds_change_nothing(kind):
    X, y = draw(300, 0.1, 0, apart=2)
    with parallel_config("threading"):
        parallel = kind(n_jobs=2).fit(X, y)
    assert (parallel.oof_scores_ == kind().fit(X, y).oof_scores_).all()
