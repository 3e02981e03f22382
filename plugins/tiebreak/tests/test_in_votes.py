"""The rules as users reach them: by name, through the votes of kfc-vote."""

import numpy as np
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.exceptions import NotFittedError

from kfc_core import CombinerFactory, CStep, EnsembleClassifier

pytestmark = pytest.mark.skipif(
    "majority_vote" not in CombinerFactory.available(), reason="needs kfc-vote"
)


def vote(rule, **params):
    return CombinerFactory.create("majority_vote", tie_break=rule, tie_break_params=params)


def test_prior_wins_in_either_column_order_and_needs_a_fit():
    ties = [["a", "b"], ["b", "a"]]
    assert vote("prior").requires_fit
    with pytest.raises(NotFittedError):
        vote("prior").predict(ties)
    model = vote("prior").fit([["a", "a"]] * 10, list("bbbbbbbaaa"))
    assert model.predict(ties).tolist() == ["b", "b"]
    assert model.predict_proba(ties).argmax(axis=1).tolist() == [1, 1]


@pytest.mark.parametrize(
    ("classes", "label"),
    [(["a", "b"], "undecided"), ([0, 1], -1), ([0.0, 1.0], 9), (["a", "b"], "b")],
)
@pytest.mark.parametrize("dtype", [None, object])
def test_abstain_leaves_with_its_label_and_tied_shares(classes, label, dtype):
    votes = np.array([classes, classes[:1] * 2], dtype=dtype)
    expected = [label, classes[0]]
    assert vote("abstain", label=label).predict(votes).tolist() == expected
    step = CStep(vote("abstain", label=label)).fit(votes, np.array(classes, dtype=dtype))
    assert step.predict(votes).tolist() == expected
    assert step.predict(votes).dtype.kind == step.classes_.dtype.kind
    assert step.predict_proba(votes).tolist() == [[0.5, 0.5], [1, 0]]


def test_abstain_in_an_ensemble():
    members = [(name, DummyClassifier(strategy="constant", constant=name)) for name in "ab"]
    params = {"tie_break": "abstain", "tie_break_params": {"label": "unsure"}}
    model = EnsembleClassifier(members, "majority_vote", combiner_params=params)
    assert model.fit(np.eye(4), list("abab")).predict(np.eye(4)).tolist() == ["unsure"] * 4


@pytest.mark.parametrize(
    ("votes", "label"),
    [
        ([["a", "a"]], None),
        ([["a", "a"]], -1),
        ([[1, 1]], "tie"),
        ([[1, 1]], 0.5),
        ([[1.0, 1.0]], np.nan),
        ([[True, True]], -1),
        (np.ones((1, 2), np.uint8), -1),
    ],
)
def test_abstain_refuses_a_label_of_another_dtype_before_any_tie(votes, label):
    for use in (vote("abstain", label=label).fit, vote("abstain", label=label).predict):
        with pytest.raises(ValueError, match="same dtype as the classes"):
            use(votes)


def test_raise_names_the_row_and_the_labels():
    assert vote("raise").predict([["a", "a"]]).tolist() == ["a"]
    with pytest.raises(ValueError, match=r"row 2 is tied between \['a', 'b'\]"):
        vote("raise").predict([["a", "a"], ["c", "c"], ["b", "a"]])


@pytest.mark.parametrize("order", [None, [], ["a", "a"], ["a", "B"]])
def test_priority_refuses_a_bad_order(order):
    with pytest.raises(ValueError, match="priority"):
        vote("priority", order=order).fit([["a", "b"]])


def test_priority_may_be_short_or_name_classes_that_are_absent():
    assert vote("priority", order=["z", "b", "a"]).predict([["a", "b"]]).tolist() == ["b"]
    assert vote("priority", order=["b"]).predict([["a", "b"]]).tolist() == ["b"]
    assert vote("priority", order=["b"]).predict([["c", "a"]]).tolist() == ["c"]


def test_random_does_not_depend_on_the_batch_and_takes_the_votes_seed():
    votes = np.random.default_rng(0).integers(9, size=(40, 4))
    model = vote("random").set_params(random_state=1)
    together = model.predict(votes)
    assert together.tolist() == [model.predict(row[None])[0] for row in votes]
    assert (model.fit(votes).predict(votes) == together).all()
    assert (model.set_params(random_state=2).fit(votes).predict(votes) != together).any()
