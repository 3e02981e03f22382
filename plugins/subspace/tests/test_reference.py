"""The figures of subspaceknn's user guide, extended by an independent implementation."""

import numpy as np
import pytest
from kfc_subspace import SubspaceKNNClassifier
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.model_selection import train_test_split

iris = load_iris(as_frame=True)
Xa, Xb, ya, yb = train_test_split(
    iris.data, iris.target_names[iris.target], random_state=0, stratify=iris.target
)


@pytest.fixture(scope="module")
def model():
    return SubspaceKNNClassifier(subspace_size=(1, 2), n_subspaces=4).fit(Xa, ya)


def test_members(model):
    assert model.score(Xb, yb) == 36 / 38
    assert model.subspaces_ == [(3,), (0, 2)]
    assert_allclose(model.subspace_scores_, [0.9556, 0.9289], atol=5e-5)
    assert_array_equal(model.subspace_weights_, [0.8, 0.2])
    assert_allclose(model.feature_scores_, [0.9289, 0, 0.9289, 0.9556], atol=5e-5)


def test_selection_path(model):
    subspaces, losses = zip(*model.selection_path_, strict=True)
    assert subspaces == ((3,), (3,), (0, 2), (3,), (3,))
    assert_allclose(losses, [0.070670, 0.070670, 0.068986, 0.067720, 0.067500], atol=5e-7)


def test_candidates(model):
    pairs = [(0, 1), (0, 2), (0, 3), (1, 2), (1, 3), (2, 3)]
    assert model.candidate_subspaces_ == [(0,), (1,), (2,), (3,), *pairs]
    assert {type(j) for subspace in model.candidate_subspaces_ for j in subspace} == {int}
    scores = [0.6685, 0.5339, 0.9200, 0.9556, 0.8319, 0.9289, 0.9378, 0.9022, 0.9468, 0.9556]
    assert_allclose(model.candidate_scores_, scores, atol=5e-5)
    assert model.screened_features_.tolist() == [0, 1, 2, 3]
    assert model.feature_screening_scores_ is None


def test_explanation_of_a_miss(model):
    explanations = model.explain(Xb)
    row = explanations[9]
    assert (yb[9], row.prediction) == ("virginica", "versicolor")
    assert_allclose(row.probabilities, [0, 0.6044, 0.3956], atol=5e-5)
    assert_allclose(row.votes[0].probabilities, [0, 0.7556, 0.2444], atol=5e-5)
    assert_array_equal(row.votes[1].probabilities, [0, 0, 1])
    agreement = np.array([why.agreement() for why in explanations])
    assert agreement.min() == 0.8
    assert np.flatnonzero(agreement == 0.8).tolist() == [9, 24]
    assert_array_equal([why.probabilities for why in explanations], model.predict_proba(Xb))
    assert [why.prediction for why in explanations] == model.predict(Xb).tolist()


def test_records(model):
    row = model.explain(Xb)[9]
    assert row.votes[1].features == (0, 2)
    assert row.to_records()[1] == {
        "features": "sepal length (cm), petal length (cm)",
        "score": model.subspace_scores_[1],
        "weight": 0.2,
        "prediction": "virginica",
        "agrees": False,
        "p(setosa)": 0,
        "p(versicolor)": 0,
        "p(virginica)": 1,
    }
    for frozen in (row, row.votes[0]):
        with pytest.raises(AttributeError):
            frozen.prediction = "setosa"


def test_twenty_shuffles_give_one_model(model):
    for seed in range(20):
        order = np.random.default_rng(seed).permutation(len(ya))
        other = clone(model).fit(Xa.iloc[order], ya[order])
        assert other.selection_path_ == model.selection_path_
        assert_array_equal(other.candidate_scores_, model.candidate_scores_)
        assert_array_equal(other.predict_proba(Xb), model.predict_proba(Xb))
