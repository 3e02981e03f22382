"""With the core: a combiner over the members, a local model by name, an ensemble's member."""

import numpy as np
import pytest
from kfc_subspace import SubspaceKNNClassifier
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_iris
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV

import kfc_core
from kfc_core import BaseCombiner, CombinerFactory, EnsembleClassifier, PluginError

X, codes = load_iris(return_X_y=True)
y = np.array(["ash", "elm", "oak"])[codes]


class LastMember(BaseCombiner):
    def _fit(self, P, y, sample_weight=None, inputs=None):
        self.seen_ = P, y, sample_weight, inputs

    def combine(self, P):
        return P[:, -1]


def test_a_combiner_replaces_the_weighted_vote():
    plain = SubspaceKNNClassifier().fit(X, y)
    weights = {"weights": plain.subspace_weights_}
    same = SubspaceKNNClassifier(combiner="soft_vote", combiner_params=weights).fit(X, y)
    assert_allclose(same.predict_proba(X), plain.predict_proba(X))
    equal = SubspaceKNNClassifier(combiner="soft_vote").fit(X, y)
    for row in equal.explain(X[60:90]):
        assert_allclose(row.probabilities, np.mean([v.probabilities for v in row.votes], axis=0))


def test_a_combiner_learns_from_held_out_votes():
    rng = np.random.default_rng(0)
    noise, weights = rng.normal(size=(150, 3)), rng.uniform(1, 2, 150)
    model = SubspaceKNNClassifier(n_neighbors=1, combiner=LastMember()).fit(noise, y, weights)
    P, truth, seen_weights, inputs = model.cstep_.strategy_.seen_
    assert P.shape == (150, len(model.subspaces_))
    assert (truth[:, None] == P).mean() < 0.5  # in-sample, one neighbour is always right
    back, forth = seen_weights.argsort(), weights.argsort()
    assert_array_equal(inputs[back], noise[forth])
    assert_array_equal(truth[back], y[forth])
    last = model.estimators_[-1].predict(X[:, model.subspaces_[-1]])
    assert_array_equal(model.predict(X[:, :3]), last)
    assert model.explain(noise)[0].probabilities is None
    assert not hasattr(model, "predict_proba")
    assert not hasattr(SubspaceKNNClassifier(combiner=LastMember()), "predict_proba")


@pytest.mark.parametrize("name", CombinerFactory.available_by_category("classification"))
def test_every_installed_combiner(name):
    model = SubspaceKNNClassifier(combiner=name).fit(X[::2], y[::2])
    assert model.score(X[1::2], y[1::2]) > 0.85


def test_a_wrong_combiner_is_refused():
    with pytest.raises(PluginError, match="regression"):
        SubspaceKNNClassifier(combiner="mean").fit(X, y)
    with pytest.raises(PluginError, match="Did you mean 'weights'"):
        SubspaceKNNClassifier(combiner="soft_vote", combiner_params={"weight": 1}).fit(X, y)


def test_a_grid_search_reaches_the_combiner():
    model = SubspaceKNNClassifier(combiner="soft_vote", selection="ranked", n_subspaces=2)
    search = GridSearchCV(model, {"combiner__weights": [[1, 0], [0, 1]]}, cv=2).fit(X, y)
    strategy = search.best_estimator_.cstep_.strategy_
    assert strategy.weights == search.best_params_["combiner__weights"]


def test_as_an_ensemble_member():
    members = [SubspaceKNNClassifier(), LogisticRegression(max_iter=500)]
    assert EnsembleClassifier(members).fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.9


@pytest.mark.parametrize("n_clusters", ["auto", 12])
def test_as_a_local_model(n_clusters):
    model = kfc_core.KFCClassifier(
        local_model="subspace_knn",
        local_model_params={"n_subspaces": 2},
        n_clusters=n_clusters,
        random_state=0,
    )
    assert model.fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.9
    with pytest.raises(PluginError, match="n_neighbors"):
        model.set_params(local_model_params={"n_neighbors": 0}).fit(X, y)
