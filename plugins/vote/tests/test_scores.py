from itertools import permutations

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from kfc_vote import aggregate_labels, aggregate_scores


def ratings(
    n_items=400, offsets=(0.8, -0.5, 0.0, -0.3), noise=(0.3, 0.5, 1.5, 0.5), keep=0.8, seed=0
):
    rng = np.random.default_rng(seed)
    truth = rng.normal(size=n_items)
    cast = rng.random((n_items, len(offsets))) < keep
    item, rater = np.nonzero(cast | ~cast.any(axis=1, keepdims=True))
    score = truth[item] + rng.normal(np.take(offsets, rater), np.take(noise, rater))
    return pd.DataFrame({"item": item, "rater": rater, "score": score}), pd.Series(truth)


def rmse(scores, truth):
    return np.sqrt(np.mean((scores - truth) ** 2))


def mean(table):
    return table.groupby("item")["score"].mean()


def test_it_finds_the_raters_and_beats_the_mean():
    table, truth = ratings(3000)
    result = aggregate_scores(table)
    assert np.allclose(result.raters["offset"], [0.8, -0.5, 0.0, -0.3], atol=0.07)
    assert np.allclose(result.raters["noise"], [0.3, 0.5, 1.5, 0.5], atol=0.07)
    assert rmse(result.scores, truth) < 0.7 * rmse(mean(table), truth)
    assert 0.93 < (abs(result.scores - truth) < 1.96 * result.errors).mean() < 0.97


def test_a_score_is_a_weighted_mean_of_ratings_less_their_offsets():
    table, _ = ratings(50)
    result = aggregate_scores(table)
    for item, rows in table.join(result.raters, on="rater").groupby("item"):
        shares = rows["weight"] / rows["weight"].sum()
        assert np.isclose(result.scores[item], shares @ (rows["score"] - rows["offset"]))
        assert np.isclose(result.errors[item], np.linalg.norm(shares * rows["noise"]))


def test_teams_keep_the_levels_of_their_queues():
    table, truth = ratings(offsets=[0] * 3, noise=[0.5] * 3, keep=1)
    table["rater"] += 3 * (truth[table["item"]] > 0).to_numpy()
    assert rmse(aggregate_scores(table).scores, truth) < 1.02 * rmse(mean(table), truth)


def test_raters_who_never_vary_are_not_followed():
    table, _ = ratings(offsets=[0] * 5, noise=[0.7] * 5, keep=1)
    result = aggregate_scores(table.assign(score=table["score"] * (table["rater"] > 1)))
    assert result.raters["weight"][:2].max() < 0.1


@pytest.mark.parametrize(("shift", "stretch"), [(0, 1), (50, 20), (0, -0.1)])
def test_gold_sets_the_scale(shift, stretch):
    table, truth = ratings()
    truth = shift + stretch * truth
    result = aggregate_scores(table, gold=truth[:50])
    assert result.scores[:50].tolist() == truth[:50].tolist()
    assert not result.errors[:50].any()
    assert rmse(result.scores[50:], truth[50:]) < 0.37 * abs(stretch)
    assert (abs(result.scores - truth) < 1.96 * result.errors)[50:].mean() > 0.88


@pytest.mark.parametrize("n_gold", [1, 2, 3])
def test_a_few_gold_items_do_not_upset_the_scale(n_gold):
    table, truth = ratings()
    golds = (truth.sample(n_gold, random_state=seed) for seed in range(10))
    assert max(rmse(aggregate_scores(table, gold=gold).scores, truth) for gold in golds) < 0.8


@settings(max_examples=25, deadline=None, derandomize=True)
@given(seed=st.integers(0, 1000), n_items=st.integers(1, 40), unit=st.sampled_from([1e-9, 7, 1e9]))
def test_order_copies_and_units_change_nothing(seed, n_items, unit):
    table, truth = ratings(n_items, seed=seed)
    gold = truth[: seed % 5]
    changed = pd.concat([table, *[table[table["rater"] == 0]] * 2]).sample(frac=1, random_state=0)
    changed["score"] = (changed["score"] + 1000) * unit
    expected = aggregate_scores(table, gold=gold)
    result = aggregate_scores(changed, gold=(gold + 1000) * unit)
    assert np.allclose(result.scores / unit - 1000, expected.scores, atol=1e-4)
    assert np.allclose(result.agreement, expected.agreement, equal_nan=True)


def test_scores_may_be_text_or_ordered_categories():
    table, _ = ratings()
    table["score"] = table["score"].round().clip(-1, 1).astype(int) + 1
    order = ["poor", "fair", "good"]
    words = pd.Categorical.from_codes(table["score"], order, ordered=True)
    expected = aggregate_scores(table, gold={0: 2, 1: 0}).scores
    for other, gold in [
        (table.assign(score=words), {0: "good", 1: "poor"}),
        (
            pl.DataFrame(table.assign(score=words).to_dict("list")).cast({"score": pl.Enum(order)}),
            {0: 2, 1: 0},
        ),
        (pd.concat([table.astype({"score": str}), table[:5].assign(score=" ")]), {0: 2, 1: 0}),
        (pd.concat([table, table[:5].assign(score=np.nan)]), {0: 2, 1: 0, 2: None}),
        (pd.concat([table, table[:5].assign(score=np.nan)]).convert_dtypes(), {0: 2, 1: 0}),
    ]:
        assert np.allclose(aggregate_scores(other, gold=gold).scores, expected)


SMALL = pd.DataFrame({"item": ["x", "x", "y"], "rater": [0, 1, 0], "score": [1.0, 2.0, 4.0]})


@pytest.mark.parametrize(
    ("table", "settings", "cause"),
    [
        (SMALL.assign(score=["low", "1", "2"]), {}, r"holds \['low'\].*ordered Categorical"),
        (SMALL.assign(score=[1, np.inf, 2]), {}, r"holds \[inf\]"),
        (SMALL.assign(score=pd.Timestamp("2020-01-01")), {}, "finite numbers"),
        (SMALL.assign(score=[1, 2, np.nan]), {}, r"no score.*\['y'\]"),
        (SMALL, {"gold": {"x": "high"}}, r"gold holds \['high'\]"),
        (SMALL, {"score": "grade"}, "'grade'.*score="),
    ],
)
def test_bad_input_is_named(table, settings, cause):
    with pytest.raises(ValueError, match=cause):
        aggregate_scores(table, **settings)


def test_tables_with_little_to_learn_from():
    assert aggregate_scores(SMALL[:1]).scores.to_dict() == {"x": 1}
    assert aggregate_scores(SMALL.assign(score=3), gold={"x": 4}).scores.to_dict() == {
        "x": 4,
        "y": 4,
    }
    result = aggregate_scores(SMALL.assign(score=[1, 2, None]), gold={"y": 9})
    assert result.scores.to_dict() == {"x": 1.5, "y": 9}


def test_agreement_equals_the_published_example():
    # K. Krippendorff (2011), Computing Krippendorff's Alpha-Reliability: four observers, 12 units.
    observers = ["123321412...", "1233224125.3", ".3332342251.", "12332441251."]
    rows = [
        (unit, observer, int(value))
        for observer, values in enumerate(observers)
        for unit, value in enumerate(values)
        if value != "."
    ]
    table = pd.DataFrame(rows, columns=["item", "rater", "score"])
    assert round(aggregate_labels(table, label="score").agreement, 3) == 0.743
    assert round(aggregate_scores(table).agreement, 3) == 0.849


@pytest.mark.parametrize("seed", range(3))
def test_agreement_equals_the_sum_over_pairs(seed):
    table = ratings(20, keep=0.5, seed=seed)[0].round()
    units = [list(unit) for _, unit in table.groupby("item")["score"] if len(unit) > 1]
    values = [value for unit in units for value in unit]
    for result, distance in [
        (aggregate_labels(table, label="score"), lambda a, b: a != b),
        (aggregate_scores(table), lambda a, b: (a - b) ** 2),
    ]:
        within = sum(distance(*two) / (len(u) - 1) for u in units for two in permutations(u, 2))
        between = sum(distance(*two) for two in permutations(values, 2)) / (len(values) - 1)
        assert np.isclose(result.agreement, 1 - within / between)


def test_a_judge_who_answers_at_random_does_not_confirm_itself():
    rng = np.random.default_rng(0)
    truth = rng.normal(75, 8, 500)
    judges = [rng.normal(truth, 3), rng.normal(truth, 3), rng.uniform(0, 100, 500)]
    item, rater = np.tile(np.arange(500), 3), np.arange(3).repeat(500)
    found = aggregate_scores(
        pd.DataFrame({"item": item, "rater": rater, "score": np.ravel(judges)})
    )
    assert np.std(found.scores - truth) < 2.5
    np.testing.assert_allclose(found.raters["noise"], [3, 3, 29], rtol=0.2)


def test_equal_raters_who_hardly_agree_count_about_equally():
    rng = np.random.default_rng(0)
    item, rater = np.arange(300).repeat(5), [*range(5)] * 300
    ratios = []
    for truth in rng.normal(0, 0.2, (20, 300)):
        table = pd.DataFrame({"item": item, "rater": rater, "score": rng.normal(truth[item])})
        mean = table.groupby("item")["score"].mean()
        ratios.append(np.std(aggregate_scores(table).scores - truth) / np.std(mean - truth))
    assert np.mean(ratios) < 1.03
