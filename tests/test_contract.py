"""The combiners' contract: absent members, quantiles, updates, and users' containers."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.metrics import log_loss, mean_pinball_loss

from kfc_core import (
    BaseCombiner,
    CStep,
    MeanCombiner,
    PluginError,
    SoftVoteCombiner,
    as_labels,
    compare_predictions,
    encode_votes,
)

LEVELS = [0.1, 0.5, 0.9]


class First(BaseCombiner):
    def __init__(self, task=None):
        self.task = task

    def combine(self, P):
        self.seen = P
        return P[:, 0]


class Running(BaseCombiner):
    """The first member, less its mean error so far."""

    reads = "values"

    def _partial_fit(self, P, y, sample_weight=None):
        if not hasattr(self, "sums_"):
            self.sums_ = np.zeros(2)
        weights = np.ones(len(y)) if sample_weight is None else sample_weight
        self.sums_ += [weights @ (P[:, 0] - y), weights.sum()]
        if (y > 1e6).any():
            raise OverflowError

    def combine(self, P):
        return P[:, 0] - self.sums_[0] / self.sums_[1]


class Backwards(BaseCombiner):
    reads = "quantiles"

    def combine(self, P):
        return P.mean(axis=1)[:, ::-1]


@given(st.integers(0, 99))
def test_averages_use_the_members_that_are_present(seed):
    rng = np.random.default_rng(seed)
    P, weights = rng.dirichlet(np.ones(3), (30, 4)), rng.random(4) + 0.1
    P[:, 1:][rng.random((30, 3)) < 0.4] = np.nan
    expected = np.ma.average(np.ma.masked_invalid(P), axis=1, weights=weights)
    assert_allclose(SoftVoteCombiner(weights).fit(P).predict_proba(P), expected)
    assert_allclose(MeanCombiner(weights).predict(P[..., 0]), expected[:, 0])


def test_members_without_weight_answer_where_the_others_are_absent():
    assert MeanCombiner([1, 0, 0]).predict([[np.nan, 1, 3], [5, 1, None]]).tolist() == [2, 5]


def test_the_core_fills_in_for_a_combiner_that_does_not_ask():
    P = np.array([[np.nan, 1, 3]])
    assert First("regression").predict(P) == [2]
    assert np.isnan(P[0, 0])
    first = First("classification")
    assert first.predict([[None, "ash", "oak", "oak"]]) == ["oak"]
    assert encode_votes(first.seen)[0].tolist() == [[-1, 0, 1, 1]]
    assert type(pickle.loads(pickle.dumps(first.seen))) is np.ndarray


def test_a_combiner_that_asks_sees_the_gaps():
    class Last(BaseCombiner):
        handles_absent = True

        def combine(self, P):
            assert as_labels(P).tolist() == [[None, "oak"]]
            return as_labels(P)[:, -1]

    last = Last().fit([["ash", "oak"]], ["ash"])
    assert last.predict([[np.nan, "oak"]]) == last.predict([[[np.nan] * 2, [0.2, 0.8]]]) == ["oak"]


def test_quantiles_never_cross_and_members_may_be_absent():
    P = np.array([[[1, 2, 3], [5, 4, 3], [np.nan] * 3]])
    step = CStep(Backwards()).fit(P, [2.5], quantiles=LEVELS)
    assert step.task_ == step.reads == "quantiles"
    assert step.predict(P).tolist() == Backwards().predict(P).tolist() == [[2, 3, 4]]
    losses = [mean_pinball_loss([2.5], [q], alpha=a) for q, a in zip(P[0, 0], LEVELS, strict=True)]
    assert step.summary()["loss"].iloc[0] == pytest.approx(np.mean(losses))


@pytest.mark.parametrize(
    ("P", "levels", "message"),
    [
        ([[[1, 2, 3]]], None, "Pass the levels"),
        ([[[1, 2, 3]]], [10, 50, 90], r"in \[0, 1\]"),
        ([[[1, 2, 3]]], LEVELS[::-1], "ascending"),
        ([[[1, 2]]], LEVELS, "2 levels, but quantiles has 3"),
        ([[[1, np.nan, 3]]], LEVELS, "only some of its levels in row 0"),
        ([[1, 2, 3]], LEVELS, r"\(rows, members, levels\)"),
    ],
)
def test_bad_quantiles_are_refused(P, levels, message):
    with pytest.raises(ValueError, match=message):
        Backwards().fit(P, quantiles=levels)


@pytest.mark.parametrize("make", [Running, lambda: CStep(Running())])
def test_batches_equal_one_fit_and_a_bad_one_changes_nothing(make):
    rng = np.random.default_rng(0)
    P, y, weights = pd.DataFrame(rng.random((9, 2)), columns=["a", "b"]), *rng.random((2, 9))
    whole, stepwise = make().fit(P, y, weights), make()
    with pytest.raises(OverflowError):
        stepwise.partial_fit(P[["b"]], y + 1e7)
    stepwise.partial_fit(P[:2], y[:2], weights[:2])
    for bad in [(P, y + 1e7), (P[["a"]], y), (P, y[:3]), (P, None), (P * np.nan, y)]:
        with pytest.raises((ValueError, OverflowError)):
            stepwise.partial_fit(*bad)
    stepwise.partial_fit(P[2:][["b", "a"]], y[2:], weights[2:])
    assert_allclose(stepwise.predict(P), whole.predict(P))
    pd.testing.assert_frame_equal(stepwise.summary(), whole.summary())


def test_partial_fit_exists_only_where_written_and_keeps_the_classes():
    class Votes(First):
        def _partial_fit(self, P, y, classes):
            assert classes.tolist() == ["a", "b", "c"]

    assert not hasattr(MeanCombiner(), "partial_fit")
    assert not hasattr(CStep("mean"), "partial_fit")
    votes = Votes().partial_fit([["a"]], ["a"], classes=list("abc")).partial_fit([["b"]], ["c"])
    with pytest.raises(ValueError, match="Unknown label 'd'"):
        votes.partial_fit([["b"]], ["d"])


def test_summary_names_each_member_with_its_weight_and_loss():
    table = MeanCombiner([3, 1]).fit({"a": [1, 2], "b": [np.nan, 5]}, [1, 3]).summary()
    assert table.to_dict("index") == {
        "a": {"weight": 0.75, "loss": 0.5, "rows": 2},
        "b": {"weight": 0.25, "loss": 4, "rows": 1},
    }
    P, y = np.array([[0.2, 0.6], [0.7, 0.9]]), ["no", "yes"]
    assert_allclose(SoftVoteCombiner().fit(P, y).summary()["loss"], [log_loss(y, p) for p in P.T])


def test_series_are_matched_by_index():
    a = pd.Series([1.0, 2.0, 3.0], index=list("zxy"))
    for mean in MeanCombiner(), MeanCombiner().fit({"b": a, "a": a}):
        assert mean.predict({"a": a, "b": a.sort_index()}).tolist() == [1, 2, 3]
    with pytest.raises(ValueError, match="'a' and 'b' have different indexes"):
        MeanCombiner().predict({"a": a, "b": a.rename({"x": "w"})})
    with pytest.warns(UserWarning, match="y has the index of the predictions in another order"):
        MeanCombiner().fit({"a": a}, a.sort_index())


@pytest.fixture(scope="module")
def churn():
    rng = np.random.default_rng(0)
    P = np.clip(rng.random((200, 1)) + rng.normal(0, 0.05, (200, 3)), 0, 1)
    return P, (rng.random(200) < P[:, 0]).astype(int)


@pytest.mark.parametrize("rounded", [False, True])
def test_percent_is_refused_by_name(churn, rounded):
    P, y = churn
    P = np.round(100 * P) if rounded else 100 * P
    for fit in (
        First().fit,
        First("classification").fit,
        SoftVoteCombiner().fit,
        compare_predictions,
    ):
        with pytest.raises(ValueError, match="percent"):
            fit(P, y)


def test_members_that_are_all_worse_than_chance_get_a_warning(churn):
    P, y = churn
    with pytest.warns(UserWarning, match=r"worse than chance.*1 - P"):
        SoftVoteCombiner().fit(P, np.where(y, "churn", "stay"))
    SoftVoteCombiner().fit(np.c_[P, 1 - P], y)


def test_whole_numbers_need_a_task():
    P, y = [[1, 2], [3, 3]], [1, 3]
    for fit in First().fit, CStep(First()).fit, compare_predictions:
        with pytest.raises(ValueError, match="Say which: task="):
            fit(P, y)
    assert First().fit([[0, 1], [1, 1]], [0, 1]).task_ == "classification"
    assert First().fit(P, pd.Categorical(y)).task_ == "classification"


def test_frames_of_votes_are_judged_by_their_labels_and_not_their_names():
    votes = pd.DataFrame({"question": list("abab"), "judge": list("abbb"), "gpt": list("aaab")})
    assert First().predict(votes).tolist() == list("abab")
    with pytest.raises(ValueError, match=r"share no label.*row per rating"):
        First().predict(votes.assign(question=list("1122"), judge=list("xyxy")))


def test_a_table_of_ratings_in_integers_is_named():
    table = pd.DataFrame([(i, j, i * j % 2) for i in range(90) for j in range(3)])
    with pytest.warns(UserWarning, match="row per rating"):
        First().predict(table.sample(frac=1, random_state=0))


@pytest.mark.parametrize("absent", [np.nan, None, np.ma.masked_equal([-99, -99], -99)])
def test_other_ways_to_write_an_absent_member(absent):
    mean = CStep("mean", task="regression").fit({"a": [1, 2], "b": [3, 4]})
    assert mean.predict({"a": [1, 2], "b": absent}).tolist() == [1, 2]
    assert clone(mean).fit([[1, 2]]).predict(np.ma.masked_equal([[1, -99]], -99)).tolist() == [1]


@pytest.mark.parametrize("order", [["low", "mid", "high"], ["mid", "high", "low"]])
def test_frames_of_probabilities_are_matched_by_class(order):
    y = ["low", "mid", "high"]
    sure = pd.DataFrame(np.eye(3), columns=y)
    P = {"a": sure[order], "b": sure}
    assert CStep("soft_vote").fit(P, y).predict(P).tolist() == y


def test_a_misspelt_kind_is_refused():
    with pytest.raises(PluginError, match="Did you mean 'probabilities'"):
        type("Typo", (First,), {"reads": "probabilites"})().fit([[[0.5, 0.5]]])


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_compare_predictions_takes_absent_members(churn, task):
    P, y = churn
    gappy = P.copy()
    gappy[::2, 0] = gappy[1::4, 1] = np.nan
    name = "mean" if task == "regression" else "soft_vote"
    full, part = (compare_predictions(one, y, [name], task=task) for one in (P, gappy))
    assert part["error"].isna().all()
    assert part.loc[name, "score"] == pytest.approx(full.loc[name, "score"], abs=0.03)
    assert part.loc["member_0", "score"] < full.loc["member_0", "score"]
