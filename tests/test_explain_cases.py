"""Contributions against exact Shapley values, and on tables that are easy to explain wrongly."""

import copy
import pickle
from dataclasses import dataclass
from math import comb

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from kfc_core import KFCClassifier, KFCRegressor
from kfc_core.model.explaining.background import learn_background
from kfc_core.model.partitions.base import Partition, labeller_of


def correlated(n_classes, n_rows=1200, width=6):
    rng = np.random.default_rng(0)
    X = 0.95 * rng.normal(size=(n_rows, 1)) + 0.31 * rng.normal(size=(n_rows, width))
    y = X[:, 0] * X[:, 1] + np.sin(2 * X[:, 2]) + X[:, 3] + rng.normal(0, 0.3, n_rows)
    return X, pd.qcut(y, n_classes, labels=False) if n_classes else y


@pytest.fixture(scope="module", params=[0, 2, 3])
def fitted(request):
    X, y = correlated(request.param)
    model = (KFCClassifier if request.param else KFCRegressor)(max_rungs=50, random_state=0)
    return model.fit(X, y), X, request.param - 1 if request.param else None


def exact_shapley(model, row, background):
    """Score every subset of the columns, with the others taken from each background row."""
    width = len(row)
    subsets = (np.arange(2**width)[:, None] >> np.arange(width)) % 2 == 1
    mixed = np.where(subsets[:, None], row, background).reshape(-1, width)
    scores = model.fstep_.scores(mixed, model.kstep_.predict(mixed))[..., -1]
    worth, values = scores.reshape(len(subsets), -1).mean(axis=1), np.zeros(width)
    for index, subset in enumerate(subsets):
        for column in np.flatnonzero(~subset):
            gain = worth[index + 2**column] - worth[index]
            values[column] += gain / (width * comb(width - 1, int(subset.sum())))
    return values


def test_contributions_follow_exact_shapley_values(fitted):
    model, X, label = fitted
    exact = [exact_shapley(model, row, X[-150:]) for row in X[:24]]
    found = model.explain(X[:24], label=label).to_frame().to_numpy()
    assert np.corrcoef(found.ravel(), np.ravel(exact))[0, 1] > 0.97


@dataclass
class Plain(Partition):
    """A kind that has nothing but `label`."""

    inner: Partition

    @property
    def n_clusters(self):
        return self.inner.n_clusters

    def label(self, V):
        assert V.dtype == np.float64
        return labeller_of([self.inner.replace(features=np.arange(len(V)))])(V)[0]


def test_a_new_kind_of_partition_explains():
    X, y = correlated(0)
    model = KFCRegressor(["gkl"], max_rungs=20, random_state=0).fit(X, y)
    other, partitions = copy.deepcopy(model), model.kstep_.partitions_
    members = [[Plain(one.features, one) for one in partitions.members[0]]]
    other.kstep_.partitions_ = partitions.replace(members=members)
    found, expected = (one.explain(X[:20]).contributions.ravel() for one in (other, model))
    assert np.corrcoef(found, expected)[0, 1] > 0.98


def test_contributions_average_zero_from_one_baseline(fitted):
    model, X, label = fitted
    why = model.explain(X, label=label)
    assert (why.intercepts == why.intercepts[0]).all()
    assert why.to_frame().mean().abs().max() < 0.1 * why.to_frame().std().max()


def test_contributions_do_not_depend_on_the_batch_or_a_pickle(fitted):
    model, X, _ = fitted
    whole, other = model.explain(X[:300]).contributions, pickle.loads(pickle.dumps(model))
    alone = [other.explain(X[[row]]).contributions[0] for row in (299, 5, 0)]
    np.testing.assert_allclose(alone, whole[[299, 5, 0]], atol=1e-9)


def test_a_refit_is_explained_afresh():
    X = np.random.default_rng(0).normal(size=(200, 2))
    model = KFCRegressor(max_rungs=5, random_state=0)
    for column in (0, 1):
        assert model.fit(X, X[:, column]).explain(X).to_frame().std().argmax() == column


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_the_background_keeps_correlations_and_no_row(form):
    X = correlated(0, 500)[0]
    background = learn_background(form(X), None, np.zeros(6))[0]
    np.testing.assert_allclose(np.corrcoef(background.T), np.corrcoef(X.T), atol=0.05)
    assert not {*map(tuple, X)} & {*map(tuple, background)}


@pytest.mark.parametrize(("n_flagged", "text"), [(30, False), (5, False), (4, False), (4, True)])
def test_a_rare_flag_leads(n_flagged, text):
    rng = np.random.default_rng(0)
    x, flag = rng.normal(size=10_000), rng.permutation(10_000) < n_flagged
    column = np.where(flag, "b", rng.choice(["a", "c"], len(x))) if text else flag
    model = KFCRegressor(max_rungs=12, random_state=0)
    model.fit(pd.DataFrame({"x": x, "flag": column}), 50 * flag + 0.5 * x)
    assert model.feature_importances_.argmax() == 1


def test_xor_is_shared_equally_and_named_as_a_pair():
    X = pd.DataFrame(np.random.default_rng(0).integers(2, size=(1000, 4)), columns=[*"abcd"])
    summary = KFCClassifier(max_rungs=30, random_state=0).fit(X, X.a ^ X.b).summary()
    np.testing.assert_allclose(summary.importances[["a", "b"]], 0.5, atol=0.06)
    assert {*summary.pairs.index[0]} == {"a", "b"}


def test_a_high_rate_raises_a_low_risk_and_a_state_does_nothing():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"rate": rng.gamma(6, 2, 4000), "debt": rng.normal(size=4000)})
    X["state"] = rng.integers(50, size=len(X)).astype(str).astype(object) + "a"
    y = np.where(0.2 * X.rate + X.debt + rng.logistic(size=len(X)) > 5.5, "risky", "good")
    model = KFCClassifier(random_state=0).fit(X, y)
    frame = model.explain(X[X.rate > 20]).to_frame()
    assert frame.attrs["class"] == "risky"
    assert (frame["rate"] > 0).all()
    assert model.feature_importances_[2] < 0.12
