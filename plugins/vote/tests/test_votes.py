import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from kfc_vote import MajorityVoteCombiner, WeightedVoteCombiner
from sklearn.datasets import load_iris
from sklearn.exceptions import NotFittedError
from sklearn.metrics import accuracy_score

import kfc_core
from kfc_core import BaseTieBreaker, CStep, PluginError, TieBreakerSpec
from kfc_core.registry import catalog
from kfc_core.testing import add_plugin, core_only  # noqa: F401

BOTH = [MajorityVoteCombiner, lambda: WeightedVoteCombiner([1, 1, 1])]


class Highest(BaseTieBreaker):
    def choose(self, tied, votes):
        return tied[-1]


class Says(BaseTieBreaker):
    def __init__(self, answer=None):
        self.answer = answer

    def choose_all(self, tied, codes, classes):
        return self.answer


@pytest.mark.parametrize("make", BOTH)
@pytest.mark.parametrize("pair", [("ash", "oak"), ("01", "02"), (False, True), (2**53, 2**53 + 1)])
def test_the_label_comes_out_in_its_own_dtype(make, pair):
    votes, truth = [[pair[0], pair[1], pair[1]]], np.array(pair[1:])
    for model in (make(), make().fit(votes * 2, list(pair))):
        answer = model.predict(votes)
        assert (answer.tolist(), answer.dtype) == (truth.tolist(), truth.dtype)
        assert accuracy_score(truth, answer) == 1


@pytest.mark.parametrize("make", BOTH)
def test_float_votes_become_classes_or_are_named(make):
    model = make().fit([[0, 1, 2]] * 3, [0, 1, 2])
    answer = model.predict([[2.0, 2.0, 0.0]])
    assert (answer.tolist(), answer.dtype.kind) == ([2], "i")
    with pytest.raises(ValueError, match=r"0\.4"):
        model.predict([[0.4, 1, 1]])
    with pytest.raises(ValueError, match=r"0\.4"):
        make().fit([[0.4, 1, 1]], [1], classes=[0, 1])


@pytest.mark.parametrize("make", BOTH)
def test_missing_votes_abstain_and_an_empty_row_is_named(make):
    assert make().predict([[np.nan, np.nan, 1]]).tolist() == [1]
    with pytest.raises(ValueError, match="row 1"):
        make().predict([["a", None, None], [None, None, None]])
    with pytest.raises(ValueError, match="row 0"):
        make().predict([[None, None, None]])


def test_probabilities_are_vote_shares_and_need_a_fit():
    votes = [["a", "a", "b", "c"], ["c", None, None, "b"]]
    with pytest.raises(NotFittedError):
        MajorityVoteCombiner().predict_proba(votes)
    proba = MajorityVoteCombiner().fit(votes).predict_proba(votes)
    assert proba.tolist() == [[0.5, 0.25, 0.25], [0, 0.5, np.nextafter(0.5, 1)]]


def test_a_tie_goes_to_the_first_seen_or_for_weights_to_the_first_class():
    assert MajorityVoteCombiner().predict([["b", "a"], ["a", "b"]]).tolist() == ["b", "a"]
    assert WeightedVoteCombiner([0.1, 0.2, 0.3]).predict([["b", "b", "a"]]).tolist() == ["a"]


@pytest.mark.parametrize("n_rows", [2, 5000])
def test_frames_give_the_answers_of_the_array(n_rows):
    votes = np.random.default_rng(0).choice(["a", "b", "c"], (n_rows, 4))
    frame = pd.DataFrame(votes).add_prefix("m")
    expected = MajorityVoteCombiner().predict(votes)
    for given in (frame, frame.astype("category"), pl.DataFrame(frame.to_dict("list"))):
        assert (MajorityVoteCombiner().predict(given) == expected).all()
        assert (CStep("majority_vote").fit(given, expected).predict(given) == expected).all()


def test_a_rule_as_an_instance_settles_only_the_ties():
    votes = [[0, 1, 2], [0, 0, 2], [1, 0, None]]
    model = MajorityVoteCombiner(Highest())
    assert not model.requires_fit
    assert model.predict(votes).tolist() == [2, 0, 1]
    assert model.fit(votes).predict_proba(votes).argmax(axis=1).tolist() == [2, 0, 1]
    assert WeightedVoteCombiner([1, 1, 2], tie_break=Highest()).predict(votes).tolist() == [2, 2, 1]


def test_a_fitted_vote_needs_no_registry(add_plugin, monkeypatch):  # noqa: F811
    add_plugin(TieBreakerSpec(name="highest", target=Highest, api=1))
    model = pickle.loads(pickle.dumps(MajorityVoteCombiner("highest").fit([[0, 1]])))
    monkeypatch.delattr(catalog, "plugins")
    assert model.predict([[0, 1]]).tolist() == [1]
    assert model.predict_proba([[0, 1]]).argmax() == 1
    assert not model.requires_fit


@pytest.mark.parametrize("answer", [["c"], ["z"], [None], ["a", "a"]])
def test_a_rule_that_gives_no_tied_label_is_named(answer):
    with pytest.raises(PluginError, match="Says must return one of the tied"):
        MajorityVoteCombiner(Says(answer)).predict([["a", "a", "b", "b", "c"]])


@pytest.mark.parametrize(
    ("params", "cause"),
    [
        ({"tie_break": "nonsense"}, "Unknown tie rule"),
        ({"tie_break_params": {"label": 1}}, "names no rule"),
        ({"tie_break": Says(), "tie_break_params": {"anwser": 1}}, "Did you mean 'answer'"),
    ],
)
def test_a_wrong_rule_is_refused_even_without_a_tie(params, cause):
    with pytest.raises(PluginError, match=cause):
        MajorityVoteCombiner(**params).predict([[1, 1]])


def test_given_weights_need_no_fit_and_give_shares():
    model = WeightedVoteCombiner([3, 1, 1])
    assert not model.requires_fit
    assert np.allclose(model.fit([[0, 1, 1]]).predict_proba([[0, 1, 1]]), [[0.6, 0.4]])
    with pytest.raises(ValueError, match="one value per member"):
        WeightedVoteCombiner([1, 1]).predict([[0, 1, 1]])
    with pytest.raises(ValueError, match="row 0"):
        WeightedVoteCombiner([1, 0]).predict([[None, 1]])


def test_learned_weights_follow_the_formula():
    y = np.arange(98) % 3
    votes = np.column_stack([np.where(np.arange(98) < n, y, (y + 1) % 3) for n in (89, 49, 9)])
    with pytest.raises(NotFittedError):
        WeightedVoteCombiner().predict(votes)
    odds = np.log([18, 2, 1])
    model = WeightedVoteCombiner().fit(votes, y)
    assert np.allclose(model.weights_, odds / odds.sum(), atol=1e-6)
    assert model.predict([[None, None, 2]]).tolist() == [2]
    plain = WeightedVoteCombiner(weighting="accuracy").fit(votes, y)
    assert np.allclose(plain.weights_, np.array([0.9, 0.5, 0.1]) / 1.5)


@pytest.mark.parametrize("divergences", [["euclidean"], ["euclidean", "gkl", "logistic", "is"]])
@pytest.mark.parametrize("combiner", ["majority_vote", MajorityVoteCombiner()])
def test_in_kfc(combiner, divergences):
    X, y = load_iris(return_X_y=True)
    y = np.array(["x", "y", "z"])[y]
    model = kfc_core.KFCClassifier(divergences, combiner=combiner, random_state=42).fit(X, y)
    P = model.fstep_.predict(X, model.kstep_.predict(X))
    assert (model.cstep_.predict(P) == model.predict(X)).all()
    assert (model.classes_[model.predict_proba(X).argmax(axis=1)] == model.predict(X)).all()
    assert model.score(X, y) > 0.9


@pytest.mark.parametrize("make", BOTH)
def test_without_y_or_classes_a_vote_is_stateless(make):
    assert make().fit([[0, 0, 1]]).predict([[2, 2, 1]]).tolist() == [2]
    for model in (make().fit([[0, 0, 1]], [0]), make().fit([[0, 0, 1]], classes=[0, 1])):
        with pytest.raises(ValueError, match="Unknown label 2"):
            model.predict([[2, 2, 1]])


def test_the_default_rule_has_a_name():
    votes = np.random.default_rng(0).integers(4, size=(200, 4))
    named = MajorityVoteCombiner("first").predict(votes)
    assert (named == MajorityVoteCombiner().predict(votes)).all()


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize("n_copies", [1, 400])
def test_whole_numbers_stay_whole_beside_missing_votes(frame, n_copies):
    votes = frame({"a": [1, None] * n_copies, "b": [1, 2] * n_copies, "c": [None, 2] * n_copies})
    for model in (MajorityVoteCombiner(), CStep("dawid_skene").fit(votes)):
        answer = model.predict(votes)
        assert (answer[:2].tolist(), answer.dtype.kind) == ([1, 2], "i")
