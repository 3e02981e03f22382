"""Labels of any kind, odd tables and bad input."""

import numpy as np
import pandas as pd
import pytest
from kfc_cobra import (
    CobraClassifierCombiner,
    CobraCombiner,
    GradientCobraCombiner,
    MixCobraCombiner,
)
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from kfc_core import CombinerFactory, CStep

rng = np.random.default_rng(0)
LABELS = rng.choice(3, size=300, p=[0.2, 0.55, 0.25])
VOTES = np.where(rng.random((300, 3)) < 0.8, LABELS[:, None], rng.integers(3, size=(300, 3)))
Y = rng.uniform(0, 100, 300)
P = Y[:, None] + 5 * rng.normal(size=(300, 3))
X = rng.normal(size=(300, 2))

class_rules = pytest.mark.parametrize(
    "rule", [CobraClassifierCombiner(), MixCobraCombiner(task="classification")], ids=repr
)
value_rules = pytest.mark.parametrize(
    "rule",
    [CobraCombiner(), GradientCobraCombiner(), MixCobraCombiner(task="regression")],
    ids=repr,
)


@class_rules
@pytest.mark.parametrize(
    "names",
    [[0, 100, 1], ["oak", "ash", "elm"], ["01", "02", "1"], [2**53, 2**53 + 1, 0]],
    ids=str,
)
def test_renaming_classes_only_renames_the_answers(rule, names):
    names = np.array(names)
    plain = clone(rule).fit(VOTES, LABELS, inputs=X)
    renamed = clone(rule).fit(names[VOTES], names[LABELS], inputs=X)
    found = renamed.predict(names[VOTES], inputs=X)
    assert renamed.bandwidth_ == plain.bandwidth_
    assert found.dtype == names.dtype
    assert (found == names[plain.predict(VOTES, inputs=X)]).all()


@class_rules
def test_probabilities_differ_by_row_and_agree_with_predict(rule):
    rule = clone(rule).fit(VOTES > 0, LABELS > 0, inputs=X)
    proba, found = rule.predict_proba(VOTES > 0, inputs=X), rule.predict(VOTES > 0, inputs=X)
    assert found.dtype == bool
    assert np.ptp(proba[:, 0]) > 0.5
    assert (rule.classes_[proba.argmax(axis=1)] == found).all()


def test_odd_votes():
    rule = CobraClassifierCombiner().fit(VOTES, LABELS)
    assert rule.predict([[2.0, 2.0, 2.0], [np.nan, np.nan, 2], [None, 0, None]]).tolist() == [
        2,
        2,
        0,
    ]
    with pytest.raises(ValueError, match=r"0\.4"):
        rule.predict([[0.4, 1, 1]])


def test_categorical_frames_equal_arrays():
    names = np.array(["ash", "elm", "oak"])
    frame = pd.DataFrame(names[VOTES], columns=list("abc"), index=rng.permutation(300))
    frame = frame.astype("category")
    rule = CobraClassifierCombiner().fit(frame, names[LABELS])
    expected = CobraClassifierCombiner().fit(VOTES, LABELS).predict_proba(VOTES)
    np.testing.assert_allclose(rule.predict_proba(frame), expected)
    np.testing.assert_allclose(rule.predict_proba(frame[["b", "a", "c"]]), expected)


@pytest.mark.parametrize("members", [3, 100])
def test_many_classes_do_as_well_as_the_vote(members):
    y = rng.integers(130, size=900)
    shape = 900, members
    votes = np.where(rng.random(shape) < 0.9, y[:, None], rng.integers(130, size=shape))
    rule = CobraClassifierCombiner().fit(votes[:400], y[:400], classes=np.arange(130))
    assert np.mean(rule.predict(votes[400:]) == y[400:]) > 0.95


def test_members_that_are_always_wrong_in_one_way_are_corrected():
    with pytest.warns(UserWarning, match="worse than chance"):
        rule = CobraClassifierCombiner().fit((VOTES + 1) % 3, LABELS)
    assert np.mean(rule.predict((VOTES + 1) % 3) == LABELS) > 0.9
    for given in (P + 40, -P, P / 50, P**3):
        found = GradientCobraCombiner().fit(given[:200], Y[:200]).predict(given[200:])
        assert np.std(found - Y[200:]) < 0.2 * Y.std()


@value_rules
def test_far_beyond_the_targets_is_near_the_largest(rule):
    rule = clone(rule).fit(P, Y, inputs=X)
    far = np.array([[600.0] * 3, [1e300] * 3])
    assert (np.abs(rule.predict(far, inputs=X[:2]) - Y.max()) < 15).all()
    assert (np.abs(rule.predict(-far, inputs=X[:2]) - Y.min()) < 15).all()


def test_without_a_neighbour_the_published_rules_give_the_training_mean():
    assert CobraCombiner(anchor=None).fit(P, Y).predict([[600] * 3]) == pytest.approx(Y.mean())
    exact = CobraClassifierCombiner(kernel="naive", anchor=None)
    exact.fit([[0, 0], [1, 1], [1, 1], [1, 1]], [0, 1, 1, 1])
    assert exact.predict_proba([[0, 1], [0, 0]]).tolist() == [[0.25, 0.75], [1, 0]]


@value_rules
@pytest.mark.parametrize("anchor", ["auto", None])
def test_one_row_and_constants(rule, anchor):
    rule = clone(rule).set_params(anchor=anchor)
    assert rule.fit(P[:1], Y[:1], inputs=X[:1]).predict(P, inputs=X) == pytest.approx(Y[0])
    assert rule.fit(P, np.full(300, 7.0), inputs=X).predict(P, inputs=X) == pytest.approx(7)
    flat = np.full((300, 3), 0.1)
    found = rule.fit(flat, Y, inputs=flat).predict(flat, inputs=flat)
    assert found == pytest.approx(Y.mean(), rel=0.01)
    mixed = np.column_stack([P, flat])
    assert np.std(rule.fit(mixed, Y, inputs=X).predict(mixed, inputs=X) - Y) < 6


@value_rules
def test_one_outlying_prediction_spoils_no_other_row(rule):
    outlying = P.copy()
    outlying[0] = 1e7
    rule = clone(rule).fit(outlying[:200], Y[:200], inputs=X[:200])
    assert np.sqrt(np.mean((rule.predict(P[200:], inputs=X[200:]) - Y[200:]) ** 2)) < 5


@class_rules
def test_one_row_of_votes(rule):
    rule = clone(rule).fit([["a", "a"]], ["a"], inputs=X[:1])
    assert rule.predict_proba([["a", "a"]], inputs=X[1:2]).tolist() == [[1]]


@value_rules
def test_bad_input_names_its_cause_and_keeps_the_model(rule):
    with pytest.raises(NotFittedError):
        clone(rule).predict(P, inputs=X)
    rule = clone(rule).fit(P, Y, inputs=X)
    before = rule.predict(P, inputs=X)
    for bad, message in [(P[:, 0], "Expected 2D"), (np.where(P > 90, np.inf, P), "infinity")]:
        with pytest.raises(ValueError, match=message):
            rule.fit(bad, Y, inputs=X)
    with pytest.raises(ValueError, match="up to 1000 members"):
        rule.fit(np.zeros((300, 1001)), Y, inputs=X)
    with pytest.raises(ValueError, match="3 features"):
        rule.predict(P[:, :2], inputs=X)
    assert (rule.predict(P, inputs=X) == before).all()


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"kernel": "gausian"}, "gaussian"),
        ({"kernel_params": {"q": 2}}, "kernel_params.*'q'"),
        ({"kernel": "exponential", "kernel_params": {"q": -1}}, "positive"),
        ({"distance": "lp", "distance_params": {"pp": 2}}, "takes: p"),
        ({"loss": "huber", "loss_params": {"detla": 2}}, "takes: delta"),
        ({"loss": "quantile", "loss_params": {"tau": 2}}, "tau"),
        ({"loss": "log_loss"}, "loss for regression"),
        ({"bandwidth": [1, -1]}, "positive"),
        ({"anchor": 0}, "anchor"),
        ({"n_cv": 0.5}, "n_cv"),
        ({"kernel": "uniform", "optimizer": "gradient"}, "slope"),
        ({"kernel": lambda t: -t - 1}, "non-negative weight"),
        ({"distance": lambda A, B: 1.0}, "cdist"),
        ({"loss": lambda y, f: np.nan}, "finite number"),
    ],
)
def test_bad_parameters(params, message):
    with pytest.raises(ValueError, match=message):
        CStep("mixcobra", params, "regression").fit(P, Y, inputs=X)


def test_mixcobra_asks_for_its_inputs():
    with pytest.raises(ValueError, match="inputs="):
        CombinerFactory.create("mixcobra").fit(P, Y)


@pytest.mark.parametrize("columns", [5, 400])
def test_mixcobra_takes_sparse_inputs_like_dense_ones(columns):
    inputs = sparse.random_array((300, columns), density=0.1, format="csr", random_state=0)
    rule = MixCobraCombiner(bandwidth=1, input_weight=0.1, anchor=None)
    found = [rule.fit(P, Y, inputs=Z).predict(P, inputs=Z) for Z in (inputs, inputs.toarray())]
    np.testing.assert_allclose(*found)


def test_mixcobra_takes_text_and_missing_values_among_its_inputs():
    inputs = pd.DataFrame({"town": np.array(["a", "b", "c"])[LABELS], "age": X[:, 0]})
    inputs.loc[::7, "age"] = np.nan
    y = Y + 40 * LABELS
    rule = MixCobraCombiner().fit(P[:200], y[:200], inputs=inputs[:200])
    assert np.std(rule.predict(P[200:], inputs=inputs[200:]) - y[200:]) < 10
