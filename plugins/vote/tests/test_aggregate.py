import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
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
        lambda table: table.assign(label=pd.Categorical(table["label"], CLASSES[::-1])),
        lambda table: pd.concat([table, table[:9].assign(label=None)]),
    ],
)
def test_the_form_of_the_table_changes_nothing(change):
    table, truth = ratings()
    expected, result = (aggregate_labels(frame, gold=truth[:9]) for frame in (table, change(table)))
    assert result.labels.to_dict() == expected.labels.to_dict()
    assert np.allclose(result.probabilities.loc[truth.index], expected.probabilities)
    assert np.allclose(result.raters.loc[expected.raters.index], expected.raters)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_whole_numbers_stay_whole_beside_abstentions(frame):
    table = frame({"item": [5, 5, 3], "rater": [0, 1, 0], "label": [2, None, 1]})
    labels = aggregate_labels(table).labels
    assert (labels.to_dict(), labels.dtype.kind) == ({3: 1, 5: 2}, "i")


@pytest.mark.parametrize("method", ["dawid_skene", "majority_vote"])
@settings(max_examples=25, deadline=None, derandomize=True)
@given(seed=st.integers(0, 1000), copies=st.integers(1, 6), n_items=st.integers(1, 60))
def test_a_copy_of_a_raters_ratings_changes_nothing(method, seed, copies, n_items):
    table, _ = ratings(n_items, seed=seed)
    copied = pd.concat([table, *[table[table["rater"] == f"r0{seed % 4}"]] * copies])
    expected, result = (aggregate_labels(frame, method=method) for frame in (table, copied))
    assert result.labels.equals(expected.labels)
    assert np.allclose(result.probabilities, expected.probabilities)
    assert np.allclose(result.agreement, expected.agreement, equal_nan=True)
    assert result.raters["count"].sum() == len(copied)


def test_a_weak_judge_sampled_five_times_has_one_vote():
    table, truth = ratings(1000, [0.9] * 2, keep=1)
    weak = np.where(np.random.default_rng(1).random(1000) < 0.6, truth, np.roll(truth, 1))
    samples = pd.DataFrame({"item": truth.index.repeat(5), "rater": "w", "label": weak.repeat(5)})
    samples["label"] = samples["label"].mask(np.arange(5000) % 11 == 0, "fair")
    result = aggregate_labels(pd.concat([table, samples]))
    assert (result.labels == truth).mean() > 0.92
    assert result.raters["accuracy"].idxmin() == "w"


@pytest.mark.parametrize(
    ("n_classes", "queue"),
    [
        (2, lambda truth: truth ^ (np.arange(len(truth)) % 10 == 0)),  # two teams
        (4, lambda truth: truth),  # specialists
        (2, lambda truth: np.arange(len(truth)) // 40),  # a sorted file, in batches
    ],
)
def test_teams_with_queues_of_their_own_are_as_good_as_the_vote(n_classes, queue):
    rng = np.random.default_rng(0)
    truth = np.sort(rng.integers(n_classes, size=1000))
    item, seat = np.divmod(np.arange(3000), 3)
    label = (truth[item] + rng.integers(1, n_classes, 3000) * (rng.random(3000) > 0.85)) % n_classes
    table = pd.DataFrame({"item": item, "rater": 3 * queue(truth)[item] + seat, "label": label})
    vote = aggregate_labels(table, method="majority_vote")
    assert (aggregate_labels(table).labels == truth).mean() >= (vote.labels == truth).mean()


def test_a_rater_who_serves_two_teams_does_not_overrule_them():
    truth = np.repeat([0, 1], 500)
    item, seat = np.divmod(np.arange(3000), 3)
    label = truth[item] ^ (np.random.default_rng(0).random(3000) > 0.85)
    table = pd.DataFrame({"item": item, "rater": 2 * truth[item] + seat, "label": label})
    assert (aggregate_labels(table).labels == truth).mean() > 0.92  # one rater has 0.85


def test_only_gold_overrules_raters_who_all_agree():
    table, truth = ratings(900, [0.95] * 3, keep=1)
    table["label"] = table["label"].mask(truth[table["item"]].to_numpy() == "fair", "good")
    agreed = wide(table).nunique(axis=1) == 1
    assert aggregate_labels(table).labels[agreed].equals(wide(table)["r00"][agreed])
    gold = truth[:300].replace("good", "fair")
    labels = aggregate_labels(table, gold=gold).labels
    assert (labels[agreed & (wide(table)["r00"] == "good")] == "fair").all()


def test_three_poor_raters_who_agree_win_narrowly():
    rng = np.random.default_rng(0)
    votes = (rng.random((1000, 1)) < 0.1) ^ (rng.random((1000, 6)) < np.repeat([0.45, 0.1], 3))
    model = DawidSkeneCombiner().fit(votes.astype(int))
    rows = [[1, 1, 1, None, None, None], [1, 1, None, None, None, None]]
    assert model.predict(rows).tolist() == [1, 0]
    assert np.isclose(model.predict_proba(rows)[0, 1], 0.5)


def test_scores_are_sent_to_aggregate_scores_and_numbered_classes_are_not():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"item": np.arange(300) // 3, "rater": np.arange(300) % 3})
    for scores in (table["item"] + rng.integers(5, size=300), rng.integers(5, size=300) / 2):
        with pytest.warns(UserWarning, match="aggregate_scores"):
            aggregate_labels(table.assign(label=scores))
    assert aggregate_labels(table.assign(label=table["item"] % 40)).agreement == 1


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_several_columns_name_an_item(frame):
    table, truth = ratings()
    table = table.assign(answer=table["item"].str[:4], criterion=table["item"].str[4])
    gold = {(name[:4], name[4]): label for name, label in truth[:9].items()}
    result = aggregate_labels(frame(table.to_dict("list")), item=["answer", "criterion"], gold=gold)
    assert result.labels.tolist() == aggregate_labels(table, gold=truth[:9]).labels.tolist()
    assert result.labels.index.names == ["answer", "criterion"]
    assert result.labels["q000", "3"] == truth["q0003"]


@pytest.mark.parametrize("rule", [None, "first", "lowest", "prior", "most_accurate"])
def test_ordered_labels_keep_their_order(rule):
    if rule not in (None, "first"):
        pytest.importorskip("kfc_tiebreak")
    table, truth = ratings()
    words, order = dict(zip(CLASSES, ["low", "mid", "high"], strict=True)), ["low", "mid", "high"]
    expected = aggregate_labels(table, gold=truth[:30], tie_break=rule).labels.map(words)
    table["label"] = pd.Categorical(table["label"].map(words), order, ordered=True)
    other = pl.DataFrame(table.to_dict("list")).cast({"label": pl.Enum(order)})
    for frame in (table, other):
        result = aggregate_labels(frame, gold=truth[:30].map(words), tie_break=rule)
        assert result.labels.tolist() == expected.tolist()
        assert result.labels.dtype == table["label"].dtype
        assert result.probabilities.columns.tolist() == order
        assert result.confusion.loc["r00"].index.tolist() == order


def test_raters_whom_nobody_checks_get_wide_intervals():
    table = ratings()[0].drop_duplicates("item")
    result = aggregate_labels(table)
    assert result.labels.tolist() == table["label"].tolist()
    assert (result.raters["accuracy_low"] < 0.5).all()
    assert np.isnan(result.agreement)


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
        (SMALL.assign(label=[["a"], ["a", "b"], []]), {}, "one name or number"),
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
        for frame in (table, pl.DataFrame(table.to_dict("list"))):
            with pytest.raises(ValueError, match="row per rating"):
                call(frame)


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
