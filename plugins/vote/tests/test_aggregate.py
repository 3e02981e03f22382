import numpy as np
import pandas as pd
import polars as pl
import pytest
from kfc_vote import DawidSkeneCombiner, MajorityVoteCombiner, aggregate_labels

from kfc_core import BaseTieBreaker

CLASSES = np.array(["bad", "fair", "good"])


def ratings(n_items=200, skills=(0.9, 0.8, 0.6, 0.5), keep=0.8, seed=0):
    rng = np.random.default_rng(seed)
    truth = rng.integers(3, size=n_items)
    cast = rng.random((n_items, len(skills))) < keep
    item, rater = np.nonzero(cast | ~cast.any(axis=1, keepdims=True))
    slips = rng.integers(1, 3, len(item)) * (rng.random(len(item)) > np.array(skills)[rater])
    items = np.array([f"q{number:04}" for number in range(n_items)])
    raters = np.array([f"r{number:02}" for number in range(len(skills))])
    label = CLASSES[(truth[item] + slips) % 3]
    table = pd.DataFrame({"item": items[item], "rater": raters[rater], "label": label})
    return table, pd.Series(CLASSES[truth], items)


def wide(table):
    return table.pivot(index="item", columns="rater", values="label")


def test_it_is_the_combiner_under_the_users_names():
    table, _ = ratings()
    named = table.set_axis(["prompt", "judge", "verdict"], axis=1)
    result = aggregate_labels(named, item="prompt", rater="judge", label="verdict")
    model = DawidSkeneCombiner().fit(votes := wide(table))
    assert result.labels.tolist() == model.predict(votes).tolist()
    assert np.allclose(result.probabilities, model.predict_proba(votes))
    assert np.allclose(result.raters["accuracy"], model.accuracy_)
    assert np.allclose(result.confusion.loc["r02"], model.confusion_[2])
    assert result.raters["count"].to_dict() == table["rater"].value_counts().to_dict()
    assert result.labels.index.tolist() == votes.index.tolist()
    assert (result.labels.name, result.labels.index.name) == ("verdict", "prompt")
    assert result.confusion.index.names == ["judge", "truth"]
    assert result.probabilities.columns.tolist() == CLASSES.tolist()


@pytest.mark.parametrize(
    "change",
    [
        lambda table: table.sample(frac=1, random_state=0),
        lambda table: table.astype("category"),
        lambda table: table.astype(object).set_axis([7] * len(table)),
        lambda table: pl.DataFrame(table.to_dict("list")),
        lambda table: pl.DataFrame(table.to_dict("list")).cast(pl.Categorical),
        lambda table: pd.concat([table, table[:9].assign(label=None)]),
    ],
)
def test_the_form_of_the_table_changes_nothing(change):
    table, truth = ratings()
    expected, result = (aggregate_labels(one, gold=truth[:9]) for one in (table, change(table)))
    assert result.labels.to_dict() == expected.labels.to_dict()
    assert np.allclose(result.probabilities.loc[truth.index], expected.probabilities)
    assert np.allclose(result.raters.loc[expected.raters.index], expected.raters)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_whole_numbers_stay_whole_beside_abstentions(frame):
    table = frame({"item": [5, 5, 3], "rater": [0, 1, 0], "label": [2, None, 1]})
    labels = aggregate_labels(table).labels
    assert (labels.to_dict(), labels.dtype.kind) == ({3: 1, 5: 2}, "i")


@pytest.mark.parametrize("method", ["dawid_skene", "majority_vote"])
def test_repeated_ratings_count(method):
    table, _ = ratings(skills=[0.8] * 4)
    extra = pd.DataFrame({"item": "new", "rater": ["r00", "r01", "r01", "r01"]})
    table = pd.concat([table, extra.assign(label=["bad", "good", "good", "good"])])
    result = aggregate_labels(table, method=method)
    assert result.probabilities.loc["new", "good"] >= 0.75
    assert result.raters["count"].sum() == len(table)


@pytest.mark.parametrize("method", ["dawid_skene", "majority_vote"])
def test_gold_is_kept_against_every_rater(method):
    table, _ = ratings()
    first = table["item"] == "q0000"
    table.loc[first, "label"] = "bad"
    result = aggregate_labels(table, gold={"q0000": "good", "q0001": None}, method=method)
    assert result.labels["q0000"] == "good"
    assert result.probabilities.loc["q0000"].tolist() == [0, 0, 1]


def test_gold_guides_the_fit():
    table, truth = ratings(600, [0.9, 0.9, 0.9, 0.9, 0.9], keep=1)
    backward = table["rater"] >= "r02"
    table.loc[backward, "label"] = table["label"].replace({"bad": "good", "good": "bad"})
    assert (aggregate_labels(table).labels == truth).mean() < 0.5
    assert (aggregate_labels(table, gold=truth[:20]).labels == truth).mean() > 0.95


def test_gold_on_the_items_that_the_vote_gets_wrong_overturns_nothing():
    table, truth = ratings(600, [0.75] * 3, keep=1)
    wrong = aggregate_labels(table).labels != truth
    labels = aggregate_labels(table, gold=truth[wrong][:30]).labels
    assert (labels == truth).mean() > 1 - wrong.mean()


def test_the_intervals_hold_the_raters_accuracy():
    skills = np.linspace(0.4, 0.95, 60)
    table, _ = ratings(1500, skills, keep=0.08)
    raters = aggregate_labels(table).raters
    assert ((raters["accuracy_low"] < skills) & (skills < raters["accuracy_high"])).mean() > 0.88
    assert (raters["accuracy_high"] - raters["accuracy_low"]).mean() < 0.25


class Highest(BaseTieBreaker):
    def choose(self, tied, votes):
        return max(tied)


RULES = [
    None,
    "first",
    "last",
    "lowest",
    "abstain",
    "priority",
    "prior",
    "most_accurate",
    Highest(),
]


@pytest.mark.parametrize("rule", RULES)
def test_the_vote_equals_the_combiner_with_every_rule(rule):
    if isinstance(rule, str) and rule != "first":
        pytest.importorskip("kfc_tiebreak")
    table, truth = ratings(skills=(0.5, 0.6, 0.9, 0.5))
    params = {"abstain": {"label": "?"}, "priority": {"order": ["fair", "good"]}}.get(rule)
    vote = MajorityVoteCombiner(rule, params).fit(wide(table)[:50], truth[:50])
    result = aggregate_labels(
        table, gold=truth[:50], method="majority_vote", tie_break=rule, tie_break_params=params
    )
    assert result.labels[50:].tolist() == vote.predict(wide(table)[50:]).tolist()
    assert np.allclose(result.probabilities[50:], vote.predict_proba(wide(table)[50:]))


def test_the_rule_raise_names_the_item():
    pytest.importorskip("kfc_tiebreak")
    table = pd.DataFrame({"item": ["x", "y", "y"], "rater": [0, 0, 1], "label": [1, 1, 2]})
    with pytest.raises(ValueError, match="row y is tied"):
        aggregate_labels(table, tie_break="raise")
    with pytest.raises(ValueError, match="pass gold="):
        aggregate_labels(table, tie_break="prior")


SMALL = pd.DataFrame({"item": ["x", "x", "y"], "rater": [0, 1, 0], "label": ["a", "a", "b"]})


@pytest.mark.parametrize(
    ("table", "settings", "cause"),
    [
        (SMALL.drop(columns="rater"), {}, "no column.*'rater'"),
        (SMALL, {"label": "verdict"}, "'verdict'.*label="),
        (SMALL, {"rater": "item"}, "three different"),
        (SMALL[:0], {}, "no rows"),
        (SMALL.assign(label=["a", "a", None]), {}, r"no label.*\['y'\]"),
        (SMALL.assign(item=["x", None, "y"]), {}, "'item' has a missing value in row 1"),
        (pl.DataFrame({"item": [1, None], "rater": [0, 1], "label": [0, 0]}), {}, "in row 1"),
        (SMALL, {"gold": pd.Series({"z": "a"})}, r"lacks: \['z'\]"),
        (SMALL, {"gold": pd.Series({"x": 1})}, "gold does not match"),
        (SMALL, {"gold": pd.Series(["a", "b"], ["x", "x"])}, r"several labels to \['x'\]"),
        (SMALL, {"gold": ["a", "b"]}, "indexed by item"),
        (SMALL, {"method": "vote"}, "method must be"),
        (SMALL, {"method": "dawid_skene", "tie_break": "first"}, "is a setting of"),
        (SMALL.to_numpy(), {}, "DataFrame"),
    ],
)
def test_bad_input_is_named(table, settings, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        aggregate_labels(table, **settings)


def test_doubtful_spellings_are_named():
    with pytest.warns(UserWarning, match="'A ' and 'a'"):
        aggregate_labels(SMALL.assign(label=["a", "A ", "b"]))
    with pytest.warns(UserWarning, match="no rater gives"):
        labels = aggregate_labels(SMALL, gold={"y": "0"}).labels
    assert labels.tolist() == ["a", "0"]


@pytest.mark.parametrize("table", [SMALL[:1], SMALL[:2], SMALL])
def test_tiny_tables_get_their_votes(table):
    assert aggregate_labels(table).labels.to_dict() == dict(table[["item", "label"]].to_numpy())


@pytest.mark.parametrize("names", [["item", "rater", "label"], ["doc", "who", "tag"]])
def test_a_vote_refuses_a_table_of_ratings(names):
    table = ratings(skills=[0.8] * 40, keep=0.1)[0].set_axis(names, axis=1)
    for call in (MajorityVoteCombiner().predict, DawidSkeneCombiner().fit):
        for given in (table, pl.DataFrame(table.to_dict("list"))):
            with pytest.raises(ValueError, match="row per rating"):
                call(given)


def test_votes_with_many_labels_are_not_taken_for_ratings():
    votes = pd.DataFrame(np.random.default_rng(0).integers(1000, size=(100, 3)))
    assert (MajorityVoteCombiner().predict(votes) == votes[0]).mean() > 0.9


@pytest.mark.parametrize("method", ["dawid_skene", "majority_vote"])
def test_a_blank_label_is_an_abstention(method):
    table = pd.DataFrame({"item": [1, 1, 1, 2], "rater": [*"abca"], "label": ["", " ", "y", "n"]})
    result = aggregate_labels(table, method=method)
    assert result.labels.tolist() == ["y", "n"]
    assert result.probabilities.columns.tolist() == ["n", "y"]


def test_one_item_as_text_and_as_a_number_is_refused():
    with pytest.raises(ValueError, match="both as text and as numbers"):
        aggregate_labels(SMALL.assign(item=[1, "1", 2]))
