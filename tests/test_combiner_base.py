"""BaseCombiner, and the two combiners that the core ships."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from kfc_core import (
    BaseCombiner,
    CombinerFactory,
    MeanCombiner,
    PluginError,
    ProbabilityCombiner,
    SoftVoteCombiner,
    encode_votes,
)


class First(BaseCombiner):
    def combine(self, P):
        return P[:, 0]


class Shifted(BaseCombiner):
    reads = "values"

    def _fit(self, P, y, sample_weight=None):
        self.shift_ = np.average(y - P[:, 0], weights=sample_weight)

    def combine(self, P):
        return P[:, 0] + self.shift_


class OwnFit(BaseCombiner):
    def fit(self, X, y=None):
        self.column_ = 0
        return self

    def combine(self, P):
        return P[:, self.column_]


@given(st.integers(1, 9), st.integers(2, 5), st.integers(0, 99))
def test_the_averages_equal_numpy_and_ignore_the_batch(members, classes, seed):
    rng = np.random.default_rng(seed)
    P, weights = rng.dirichlet(np.ones(classes), (20, members)), rng.random(members) + 0.1
    vote, mean = SoftVoteCombiner(weights).fit(P), MeanCombiner(weights)
    proba = vote.predict_proba(P)
    np.testing.assert_allclose(proba, np.average(P, axis=1, weights=weights))
    np.testing.assert_allclose(mean.predict(P[:, :, 0]), proba[:, 0])
    np.testing.assert_array_equal(vote.predict(P), proba.argmax(axis=1))
    np.testing.assert_array_equal(vote.predict_proba(P[7:8]), proba[7:8])


def test_soft_vote():
    P = [[[0.9, 0.1], [0.6, 0.4]], [[0.0, 1.0], [1.0, 0.0]]]
    vote = SoftVoteCombiner()
    assert vote.predict(P).tolist() == [0, 0]
    with pytest.raises(NotFittedError):
        vote.predict_proba(P)
    vote.fit(P, ["yes", "no"])
    np.testing.assert_allclose(vote.predict_proba(P), [[0.75, 0.25], [0.5, 0.5]])
    assert vote.predict(P).tolist() == ["no", "no"]


def test_classes_that_y_lacks_are_given():
    P = [[[0.2, 0.0, 0.8]]]
    with pytest.raises(ValueError, match="classes="):
        SoftVoteCombiner().fit(P, ["a"])
    assert SoftVoteCombiner().fit(P, ["a"], classes=["c", "a", "b"]).predict(P) == ["c"]


@pytest.mark.parametrize(
    ("combiner", "P", "message"),
    [
        (MeanCombiner(), [1.0, 2.0], "Expected 2D array, got 1D"),
        (MeanCombiner(), np.ones((2, 2, 2)), "Expected 2D array, got 3D"),
        (MeanCombiner(), np.ones((2, 0)), "at least one"),
        (MeanCombiner(), [[1.0, 2.0], [np.nan, None]], "no prediction in row 1"),
        (MeanCombiner(), [[np.nan, np.inf]], r"infinity, first at P\[0, 1\]"),
        (SoftVoteCombiner(), [[[90.0, 10.0]]], "percent"),
        (SoftVoteCombiner(), [[[0.9, 0.8, 0.5]]], "sum to 2.2.*multilabel"),
        (MeanCombiner(), [["a"]], "must hold numbers"),
        (MeanCombiner([1, 2, 3]), [[1, 2]], "one value per member"),
        (MeanCombiner([1, -1]), [[1, 2]], "negative"),
        (MeanCombiner("equal"), [[1, 2]], "weights must be list"),
        (SoftVoteCombiner(), [[0.5, 0.5]], "Expected 3D array, got 2D"),
        (SoftVoteCombiner(), [[[2.0, -1.0]]], r"lie in \[0, 1\]"),
    ],
)
@pytest.mark.parametrize("method", ["fit", "predict"])
def test_bad_input_is_refused(combiner, P, message, method):
    with pytest.raises(ValueError, match=message):
        getattr(combiner, method)(P)


@pytest.mark.parametrize(
    "labels",
    [["ash", "oak"], ["01", "02"], [False, True], [2**53, 2**53 + 1], np.array([3, 9], np.uint8)],
)
def test_labels_come_out_as_they_went_in(labels):
    labels = np.asarray(labels)
    P = labels[[[1, 0], [0, 1]]]
    for combiner in (First(), First().fit(P, labels)):
        np.testing.assert_array_equal(combiner.predict(P), labels[::-1], strict=True)


def test_votes_are_matched_to_the_classes():
    first = First().fit([[0], [1], [2]], [0, 1, 2])
    np.testing.assert_array_equal(first.predict([[2.0]]), np.array([2]), strict=True)
    with pytest.raises(ValueError, match=r"0\.4"):
        first.predict([[0.4]])


def test_members_must_stay_the_same():
    frame = pd.DataFrame({"a": [1.0], "b": [2.0]})
    with pytest.raises(ValueError, match=r"\['b'\] of the fit are missing. Pass NaN.*\['c'\]"):
        MeanCombiner().fit(frame).predict({"a": [1.0], "c": [2.0]})
    with pytest.raises(ValueError, match="expecting 2 features"):
        MeanCombiner().fit([[1, 2]]).predict([[1, 2, 3]])


@pytest.mark.parametrize("combiner", [Shifted(), OwnFit()])
def test_use_before_a_needed_fit(combiner):
    assert combiner.requires_fit
    with pytest.raises(NotFittedError):
        combiner.predict([[1.0]])


def test_fit_passes_on_only_what_is_taken():
    extras = {"groups": [1, 2], "inputs": np.ones((2, 3))}
    assert Shifted().fit([[0], [0]], [1, 5], [3, 1], **extras).shift_ == 2
    assert not Shifted().needs_inputs


def test_a_failed_refit_keeps_the_old_fit():
    combiner = Shifted().fit([[0.0]], [2.0])
    with pytest.raises(ValueError, match="requires y"):
        combiner.fit([[0.0, 1.0]])
    assert combiner.predict([[1.0]]) == [3]


def test_methods_exist_only_where_written():
    assert not hasattr(First(), "predict_proba")
    assert not hasattr(MeanCombiner(), "predict_proba")
    assert not hasattr(MeanCombiner(), "predict_quantiles")
    assert hasattr(SoftVoteCombiner(), "predict_proba")


def test_a_declared_regression_combiner_reads_values_before_any_fit(core_only):
    combiner = CombinerFactory.register("x", {"regression"})(First)()
    assert combiner.reads == "values"
    with pytest.raises(ValueError, match="NaN"):
        combiner.predict([[np.nan]])
    assert combiner.fit([[1]], [1]).task_ == "regression"


@pytest.mark.parametrize(
    ("P", "y", "task"),
    [
        ([[1]], [1], "classification"),
        ([["a", None]], ["a"], "classification"),
        ([[1.0, np.nan]], [1.0], "classification"),
        ([[1, 1.5]], [1], "regression"),
        ([[1]], [1.5], "regression"),
    ],
)
def test_an_unstated_task_is_read_from_the_data(P, y, task):
    assert First().fit(P, y).task_ == task


def test_probabilities_may_depend_on_the_inputs():
    class Local(ProbabilityCombiner):
        reads = "probabilities"

        def _proba(self, P, inputs):
            return P[np.arange(len(P)), inputs[:, 0]]

    P = np.tile(np.eye(2), (2, 1, 1))
    local = Local().fit(P, ["a", "b"])
    assert local.needs_inputs
    assert local.predict(P, inputs=np.array([[1], [0]])).tolist() == ["b", "a"]
    with pytest.raises(ValueError, match="inputs="):
        local.predict(P)


def test_coded_votes_come_from_any_frame():
    class Coded(BaseCombiner):
        handles_absent = True

        def combine(self, P):
            return self.classes_[encode_votes(P, self.classes_)[0][:, 0]]

    frame = pd.DataFrame({"a": ["x", "y"]}, dtype="category")
    assert Coded().fit(frame, ["x", "y"]).predict(frame).tolist() == ["x", "y"]


def test_clone_keeps_the_settings_and_drops_the_fit():
    copy = clone(MeanCombiner([1, 3]).fit([[1, 2]]))
    assert vars(copy) == {"weights": [1, 3]}


def test_an_own_fit_keeps_what_it_set_before_calling_the_base():
    class Column(BaseCombiner):
        def fit(self, P, y=None):
            self.column_ = np.shape(P)[1] - 1
            return super().fit(P, y)

        def combine(self, P):
            return P[:, self.column_]

    combiner = Column().fit(pd.DataFrame({"a": ["x"], "b": ["y"]}), ["x"])
    assert combiner.column_ == 1
    assert combiner.fit([[0.5, 1.5, 2.5]], [1.5]).predict([[1.0, 2.0, 3.0]]) == [3]
    assert not hasattr(combiner, "classes_")
    assert not hasattr(combiner, "feature_names_in_")


@pytest.mark.parametrize("method", ["predict", "predict_proba", "combine"])
@pytest.mark.parametrize(
    ("proba", "message"),
    [
        (lambda P: np.full(P[:, 0].shape, np.nan), "NaN"),
        (lambda P: P.mean(axis=2), r"shape \(2, 3\)"),
        (lambda P: P.sum(axis=1), "sum to 1"),
    ],
)
def test_faulty_probabilities_never_become_a_label(proba, message, method):
    class Faulty(ProbabilityCombiner):
        reads = "probabilities"
        _proba = staticmethod(proba)

    P = np.full((2, 3, 2), 0.5)
    with pytest.raises(PluginError, match=f"Faulty.*{message}"):
        getattr(Faulty().fit(P, [0, 1]), method)(P)


def test_one_models_two_columns_are_not_taken_for_two_members():
    with pytest.raises(ValueError, match="predict_proba of one model"):
        SoftVoteCombiner().fit([[0.2, 0.8], [0.7, 0.3]], [1, 0])


def test_a_row_that_is_switched_off_sets_no_unit_for_the_weights():
    class Keeps(First):
        def _fit(self, P, y, sample_weight=None):
            self.total_ = sample_weight.sum()

    assert Keeps().fit([[0]] * 4, [0] * 4, [1e-6, 1, 1, 1]).total_ == pytest.approx(4)
    assert Keeps().fit([[0]] * 4, [0] * 4, [0, 0.01, 0.01, 0.05]).total_ == 7
