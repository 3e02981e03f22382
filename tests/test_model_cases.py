"""Tables on which a model of this kind is known to go wrong, with the right result."""

import itertools
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import settings as examples
from hypothesis import strategies as st
from sklearn.datasets import load_iris, make_blobs
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.metrics import log_loss, mean_poisson_deviance, r2_score
from sklearn.model_selection import KFold, LeaveOneOut

from kfc_core import KFCClassifier, KFCRegressor


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def fitted(X, y, **arguments):
    return KFCRegressor(random_state=0).fit(X, y, **arguments)


def held_out_r2(X, y):
    n = 3 * len(y) // 4
    return fitted(X[:n], y[:n]).score(X[n:], y[n:])


def test_an_interaction_with_no_main_effect(rng):
    X = rng.uniform(-1.4, 1.4, (4000, 32))
    assert held_out_r2(X, X[:, 7] * np.cos(2.3 * X[:, 21])) > 0.96


def test_sharp_rules(rng):
    X = rng.normal(size=(4000, 10))
    rules = (X[:, 0] > 1) & (X[:, 1] < 0), (X[:, 2] < -1) & (X[:, 3] > 0.5), X[:, 4] * X[:, 5] > 1
    assert held_out_r2(X, np.dot([3, -3, 0.5], rules) + 0.2 * rng.normal(size=4000)) > 0.92


def test_rare_large_claims_keep_their_total(rng):
    X = np.column_stack([rng.normal(size=(10_000, 4)), rng.random(10_000) < 0.25])
    claims = (X[:, 4] > 0) & (rng.random(10_000) < 0.03)
    y = 200 + 20 * X[:, 0] + claims * rng.normal(100_000, 10_000, 10_000)
    predicted = fitted(X, y).predict(X)
    assert predicted.sum() == pytest.approx(y.sum(), rel=0.02)
    assert predicted[X[:, 4] > 0].mean() > 5 * predicted[X[:, 4] == 0].mean()


def test_only_a_lone_absurd_target_is_a_mistake(rng):
    X = rng.normal(size=(500, 3))
    y = X[:, 0].copy()
    y[17] = 1e9
    with pytest.warns(UserWarning, match=r"1e\+09 in row 17"):
        assert fitted(X, y).score(X, X[:, 0]) > 0.95
    assert y[17] == 1e9
    y[18] = 2e9
    assert fitted(X, y).predict(X).mean() == pytest.approx(y.mean(), rel=0.05)


def test_rare_large_amounts_keep_their_law(rng):
    amount = np.where(
        rng.random(4000) < 0.005, rng.uniform(1e4, 5e4, 4000), rng.normal(100, 20, 4000)
    )
    X = np.column_stack([amount, rng.normal(size=4000)])
    predicted = fitted(X, 0.03 * amount + 0.1 * rng.normal(size=4000)).predict(
        [[15e3, 0], [45e3, 0]]
    )
    np.testing.assert_allclose(predicted, [450, 1350], rtol=0.03)


def test_no_prediction_is_negative_or_zero_if_no_target_is_negative(rng):
    X = rng.normal(size=(3000, 3))
    for y in (np.exp(X[:, 0] + X[:, 1] + rng.normal(size=3000)), rng.poisson(np.exp(X[:, 0] - 1))):
        predicted = fitted(X[:1000], y[:1000]).predict(2 * X[1000:])
        assert predicted.min() > 0
        assert np.isfinite(mean_poisson_deviance(y[1000:], predicted))


def test_a_trend_is_followed_and_a_typo_is_not(rng):
    X = np.column_stack([np.linspace(0, 150, 1500), rng.normal(size=1500)])
    y = 2 * X[:, 0] + 5 * X[:, 1] + 3 * rng.normal(size=1500)
    model = fitted(X[:1000], y[:1000])
    assert r2_score(y[1000:], model.predict(X[1000:])) > 0.95
    assert model.predict([[1e9, 0]])[0] < 2 * y[:1000].max()


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"combiner": "hedged_stacking"},
        {"cv": 0.5},
        {"cv": KFold(3, shuffle=True, random_state=0)},
        {"class_weight": {0: 1.5, 1: 1.5}},
    ],
)
def test_a_table_of_counts_is_as_its_rows_written_out(rng, settings):
    cells = pd.DataFrame(itertools.product("abcd", "fm", ["old", "young"]), columns=[*"xyz"])
    chance = 0.15 + 0.5 * (cells.y == "f") + 0.2 * (cells.x == "a")
    sizes = rng.integers(5, 300, len(cells))
    yes = rng.binomial(sizes, chance)
    X, y, counts = pd.concat([cells, cells]), np.repeat([1, 0], len(cells)), [*yes, *(sizes - yes)]
    proba = (
        KFCClassifier(max_rungs=30, random_state=0, **settings).fit(X, y, counts).predict_proba(X)
    )
    best = log_loss(y, np.tile(chance, 2), sample_weight=counts)
    assert log_loss(y, proba, sample_weight=counts) < best + 0.005


def test_a_category_on_one_heavy_row_is_kept(rng):
    X = pd.DataFrame({"x": rng.normal(size=300), "kind": ["rare", *rng.choice([*"abc"], 299)]})
    y, weights = X.x + 10 * (X.kind == "rare"), np.where(X.kind == "rare", 1000, 1)
    assert fitted(X, y, sample_weight=weights).predict(X[:1])[0] == pytest.approx(y[0], abs=1)


@pytest.mark.parametrize("first", [True, False])
def test_a_noise_category_and_a_lone_outlier_cost_little(rng, first):
    X = pd.DataFrame(rng.normal(size=(2400, 50))).add_prefix("x")
    y = X.x0 + X.x1 * X.x2 + np.sin(2 * X.x3) + 0.4 * rng.normal(size=2400)
    clean = held_out_r2(X, y)
    X.insert(
        0 if first else 50, "noise", [f"level {code}" for code in rng.integers(400, size=2400)]
    )
    X["mostly zero"] = np.where(np.arange(2400) == 5, 1e9, rng.random(2400) < 0.05)
    assert held_out_r2(X, y) > clean - 0.02 > 0.85


def test_target_statistics_of_pure_noise_stay_at_chance(rng):
    X = pd.DataFrame({"id": rng.integers(2000, size=8000), "x": rng.normal(size=8000)})
    X, y = X.astype({"id": "category"}), rng.normal(size=8000)
    model = fitted(X[:6000], y[:6000])
    assert model.encoder_.transform(X).shape[1] == 2
    assert abs(model.oof_scores_.mean()) < 0.02
    assert abs(model.score(X[6000:], y[6000:])) < 0.01


def test_repeated_entities_scored_on_new_ones():
    found = []
    for rng in map(np.random.default_rng, range(8)):
        entity, X = np.arange(3600) // 20, rng.normal(size=(3600, 7))
        X[:, :4] = rng.normal(size=(180, 4))[entity]
        y = 1.5 * rng.normal(size=180)[entity] + X[:, 0] + X[:, 4] + 0.3 * rng.normal(size=3600)
        train = X[:600], y[:600]
        forest = RandomForestRegressor(30, random_state=0).fit(*train)
        models = fitted(*train), forest, fitted(*train, groups=entity[:600]), Ridge().fit(*train)
        found.append([model.score(X[600:], y[600:]) for model in models])
    plain, forest, grouped, ridge = np.mean(found, axis=0)
    assert plain >= forest
    assert grouped >= ridge - 0.01


def test_a_hundred_classes_are_calibrated():
    X, y = make_blobs(4000, 10, centers=100, cluster_std=3, random_state=0)
    proba = (
        KFCClassifier(["gkl"], max_rungs=12, random_state=0)
        .fit(X[:3000], y[:3000])
        .predict_proba(X[3000:])
    )
    assert proba.max(axis=1).mean() == pytest.approx(
        np.mean(proba.argmax(axis=1) == y[3000:]), abs=0.05
    )


def test_survey_weights_on_discrete_columns_are_no_counts(rng):
    X = rng.integers(6, size=(1500, 4))
    y = X[:, 0] / 2 + rng.normal(size=1500)
    model = fitted(X[:500], y[:500], sample_weight=rng.integers(10, 100, 500))
    assert model.score(X[500:], y[500:]) > 0.35
    assert model.oof_scores_.mean() < 0.55


def test_few_groups(rng):
    X = rng.normal(size=(600, 3))
    y = X[:, 0] * X[:, 1] + 0.3 * rng.normal(size=600)
    model = KFCRegressor(max_rungs=30, random_state=0)
    assert model.fit(X, y, groups=np.arange(600) % 4).oof_scores_.min() > 0.7
    assert (
        model.set_params(combiner="weighted_mean").fit(X, y, groups=X[:, 2] > 0).score(X, y) > 0.7
    )
    with pytest.raises(ValueError, match="two groups or more"):
        fitted(X, y, groups=np.zeros(600))


@pytest.mark.parametrize("cv", [KFold(3), LeaveOneOut()], ids=repr)
def test_a_split_that_cannot_judge_is_passed_over(cv):
    X, y = load_iris(return_X_y=True)  # sorted by class
    assert KFCClassifier(cv=cv, random_state=0).fit(X, y).score(X, y) > 0.96


def test_a_combiner_that_learns_keeps_counts_positive(rng):
    X = rng.normal(size=(600, 2))
    model = KFCRegressor(combiner="stacking_regressor", max_rungs=8, random_state=0)
    assert model.fit(X, rng.poisson(np.exp(2 * X[:, 0] - 2))).predict(3 * X).min() > 0


@pytest.mark.parametrize("n_rows", [400, 2000])
def test_the_days_between_two_dates_are_learned(rng, n_rows):
    start, nights = rng.integers(1500, size=n_rows), rng.integers(1, 15, n_rows)
    day, one = np.datetime64("2020-01-01"), np.timedelta64(1, "D")
    X = pd.DataFrame({"arrival": day + start * one, "departure": day + (start + nights) * one})
    assert held_out_r2(X, 100 * nights + 20 * rng.normal(size=n_rows)) > 0.98


def test_a_rounded_copy_of_a_column_gets_no_opposite_slope(rng):
    celsius = rng.normal(15, 10, 500)
    X = np.column_stack([celsius, np.round(1.8 * celsius + 32, 1)])
    model = fitted(X, celsius + 3 * rng.normal(size=500))
    assert 13 < model.predict([[25, 59]])[0] < 27  # the two disagree: 25 and 15 degrees


def test_a_late_outage_is_not_repeated_every_week(rng):
    hours = np.arange(1400)
    X = pd.DataFrame({"time": pd.date_range("2021", periods=1400, freq="h")})
    y = 100 + 5 * np.sin(hours * 2 * np.pi / 24) + rng.normal(size=1400)
    y[960:980] = 30
    assert np.abs(fitted(X[:1050], y[:1050]).predict(X[1050:]) - y[1050:]).max() < 25


def test_doubtful_labels_are_named(rng):
    for labels, message in (["good", "Good "], "letter case"), (["good", ""], "blank label"):
        with pytest.warns(UserWarning, match=message):
            KFCClassifier(max_rungs=2).fit(rng.normal(size=(40, 2)), labels * 20)


def counted(rng):
    """Sixteen cells, with their sizes and the number of each that said yes."""
    cells = pd.DataFrame(itertools.product("abcd", "fm", ["old", "young"]), columns=[*"xyz"])
    chance = np.where(cells.y == "f", np.where(cells.x == "d", 0.45, 0.95), 0.2)
    sizes = rng.integers(30, 400, len(cells))
    return cells, sizes, rng.binomial(sizes, chance)


@examples(max_examples=4)
@given(st.integers(0, 1000), st.sampled_from(["x", "xy", "xyz"]), st.booleans())
def test_counts_are_their_rows_whatever_is_left_out_or_split(seed, columns, split):
    cells, sizes, yes = counted(np.random.default_rng(seed))
    X, y = pd.concat([cells, cells])[[*columns]], np.repeat([1, 0], 16)
    counts = np.r_[yes, sizes - yes]
    rows = np.r_[:32, 0] if split else np.arange(32)
    weights = np.r_[counts[0] - 1, counts[1:], 1] if split else counts
    model, every = KFCClassifier(max_rungs=60, random_state=0), np.arange(32).repeat(counts)
    written_out = model.fit(X.iloc[every], y[every]).predict_proba(X)
    found = model.fit(X.iloc[rows], y[rows], weights).predict_proba(X)
    np.testing.assert_allclose(found, written_out, atol=0.05)


@pytest.mark.parametrize("loss", ["squared_error", "poisson"])
def test_rates_with_their_counts_are_fitted_as_well_as_by_a_linear_model(rng, loss):
    cells, sizes, yes = counted(rng)
    rates, indicators = yes / sizes, pd.get_dummies(cells)
    ours = KFCRegressor(loss=loss, max_rungs=30, random_state=0).fit(cells, rates, sizes)
    linear = LinearRegression().fit(indicators, rates, sizes)
    assert ours.score(cells, rates, sizes) > linear.score(indicators, rates, sizes)


@pytest.mark.parametrize("form", ["copied", "numbered", "weighted"])
def test_copies_are_no_evidence(rng, form):
    X = rng.normal(size=(3400, 4))
    y, drawn = rng.logistic(size=3400) < X[:, 0], rng.integers(400, size=1600)
    model = KFCClassifier(random_state=0)
    distinct = np.unique(drawn)
    plain = log_loss(y[400:], model.fit(X[distinct], y[distinct]).predict_proba(X[400:]))
    if form == "weighted":
        found = model.fit(X[:400], y[:400], rng.integers(500, 5000, 400)).predict_proba(X[400:])
    else:
        table = np.vstack([X[drawn], X[400:]])
        table = np.column_stack([table, np.arange(4600)]) if form == "numbered" else table
        found = model.fit(table[:1600], y[drawn]).predict_proba(table[1600:])
    assert log_loss(y[400:], found) < plain + 0.03


def test_a_price_goes_on_beyond_the_quantities_seen_without_a_step(rng):
    quantity = rng.integers(1, 11, (500, 1))
    model = fitted(quantity, 9.99 * quantity[:, 0])
    assert model.predict([[15]])[0] == pytest.approx(150, abs=1)
    np.testing.assert_allclose(model.predict_quantiles([[15]]), 150, atol=2)
    steps = np.diff(model.predict(np.arange(10, 100, 0.1)[:, None]))
    assert 0 <= steps.min() <= steps.max() < 1.1


@pytest.mark.parametrize("days", [500, 800, 1200])
def test_an_event_does_not_return_and_a_season_does(rng, days):
    X = pd.DataFrame({"day": pd.date_range("2020", periods=days + 365)})
    y = 100 + 2 * rng.normal(size=len(X))
    event = 60 * (np.abs(np.arange(days) - days // 2) < 8)
    assert np.abs(fitted(X[:days], y[:days] + event).predict(X[days:]) - 100).max() < 4
    season = 60 * ((X.day.dt.month == 2) & (X.day.dt.day < 15))
    assert fitted(X[:days], (y + season)[:days]).score(X[days:], (y + season)[days:]) > 0.75


@pytest.mark.parametrize("loss", ["poisson", "tweedie"])
def test_heavy_tails_beside_many_levels_keep_their_total(rng, loss):
    X = pd.DataFrame({"kind": pd.Categorical(rng.integers(100, size=1500)), "x": rng.random(1500)})
    y = rng.poisson(np.exp(X.x + 1.8 * rng.normal(size=1500)))
    model = KFCRegressor(loss=loss, random_state=0).fit(X, y)
    assert model.predict(X).sum() == pytest.approx(y.sum(), rel=0.02)


def test_the_median_of_the_one_group_that_is_mostly_not_zero(rng):
    X = np.column_stack([rng.random(3000) < 0.175, rng.normal(size=(3000, 2))])
    y = X[:, 0] * (rng.random(3000) < 0.8) * rng.normal(100, 15, 3000)
    group, median = X[X[:, 0] > 0], np.median(y[X[:, 0] > 0])
    direct = KFCRegressor(loss="absolute_error", random_state=0).fit(X, y).predict(group)
    for found in (direct, fitted(X, y).predict_quantiles(group, [0.5])):
        assert found.mean() == pytest.approx(median, rel=0.12)


def test_quantiles_keep_a_constraint_where_the_noise_steps_up(rng):
    X = rng.uniform(-1, 1, (4000, 2))
    y = X[:, 0] + np.where(X[:, 0] > 0, 2, 0.2) * rng.normal(size=4000)
    model = KFCRegressor(monotonic_cst=[1, 0], random_state=0).fit(X, y)
    sweep = np.column_stack([np.linspace(-2, 2, 400), np.zeros(400)])
    found = model.predict_quantiles(sweep, [0.05, 0.5, 0.95])
    assert np.diff(found, axis=0).min() > -1e-12 and np.diff(found).min() >= 0


def test_a_level_that_few_rows_cannot_support_is_named(rng):
    X = rng.normal(size=(20, 2))
    with pytest.warns(UserWarning, match="support only quantiles from 0.0"):
        fitted(X, X[:, 0] + rng.normal(size=20)).predict_quantiles(X, [0.005, 0.995])


def test_balanced_weights_find_a_rare_class_as_a_linear_model_does():
    recalls = []
    for rng in map(np.random.default_rng, range(6)):
        X = rng.normal(size=(20_000, 6))
        y = rng.logistic(size=20_000) < X[:, 0] - 4
        models = KFCClassifier(random_state=0), LogisticRegression()
        fits = [one.set_params(class_weight="balanced").fit(X[:1500], y[:1500]) for one in models]
        recalls.append([one.predict(X[1500:][y[1500:]]).mean() for one in fits])
    ours, linear = np.mean(recalls, axis=0)
    assert ours > linear - 0.08


def test_threads_that_ask_for_quantiles_leave_the_warnings_alone(rng):
    X = pd.DataFrame({"x": rng.normal(size=200), "kind": rng.choice([*"abc"], 200)})
    model, before = fitted(X, X.x + rng.normal(size=200)), list(warnings.filters)
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(model.predict_quantiles, [X] * 64))
    assert warnings.filters == before


def test_the_size_can_be_set(rng):
    X = rng.normal(size=(600, 3))
    y = np.sign(X).prod(axis=1) + X[:, 0] ** 2

    def sizes(**settings):
        model = KFCRegressor(["gkl"], random_state=0, **settings).fit(X, y)
        partitions = model.kstep_.partitions_.members[0]
        return [one.n_clusters for one in partitions if type(one).__name__ == "Tree"]

    assert max(sizes(max_leaf_nodes=3)) == 3 < max(sizes(max_leaf_nodes=20)) <= 20
    assert len(sizes(learning_rate=0.05)) > 1.5 * len(sizes(learning_rate=0.5))
    for wrong in ({"learning_rate": 0}, {"learning_rate": "fast"}, {"max_leaf_nodes": 1}):
        with pytest.raises((ValueError, TypeError), match=next(iter(wrong))):
            sizes(**wrong)


def test_large_counts_in_many_cells_give_each_its_share():
    rng = np.random.default_rng(0)
    shops, shares = pd.DataFrame({"shop": [f"s{i}" for i in range(400)]}), rng.beta(2, 6, 400)
    hits = rng.binomial(5000, shares)
    model = KFCClassifier(["euclidean"], random_state=0)
    model.fit(pd.concat([shops, shops]), [1] * 400 + [0] * 400, np.append(hits, 5000 - hits))
    assert np.std(model.predict_proba(shops)[:, 1] - shares) < 0.025  # they vary by 0.14


def test_threads_change_no_prediction():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(25_000, 3))
    model = KFCRegressor(max_rungs=20, random_state=0).fit(X[:500], np.sin(X[:500].prod(axis=1)))
    np.testing.assert_array_equal(model.predict(X), model.set_params(n_jobs=2).predict(X))


@pytest.mark.parametrize(
    ("columns", "mislabelled"),
    [
        (["shop"], 0),
        (["shop", "row"], 0),
        (["shop", "size", "cents"], 0),
        (["shop", "size"], 0.03),
    ],
)
def test_rows_that_repeat_because_a_category_has_few_levels_are_no_copies(columns, mislabelled):
    rng = np.random.default_rng(0)
    shop, cents = rng.integers(80, size=2000), rng.choice(10**7, 2000, replace=False)
    X = pd.DataFrame({"shop": shop.astype(str), "row": range(2000), "cents": cents})
    X = X.assign(size=rng.normal(size=80)[shop]).astype({"shop": "category"})[columns]
    truth = (rng.random(80) < 0.5)[shop]
    y = truth ^ (rng.random(2000) < mislabelled)
    assert KFCClassifier(["euclidean"], random_state=0).fit(X, y).score(X, truth) > 0.97


def test_a_group_for_each_row_says_that_repeated_facts_are_no_copies(rng):
    shop = rng.integers(80, size=2000)
    X = pd.DataFrame({"shop": pd.Categorical(shop.astype(str)), "size": rng.normal(size=80)[shop]})
    y = (rng.random(80) < 0.5)[shop]
    model = KFCClassifier(["euclidean"], random_state=0).fit(X, y, groups=range(len(X)))
    assert model.score(X, y) > 0.97


def test_weights_on_evenly_spaced_rows_are_no_counts(rng):
    age = np.arange(300.0)[:, None]
    truth = np.sin(age[:, 0] / 50)
    model = KFCRegressor(random_state=0).fit(age, rng.normal(truth), np.full(300, 50))
    assert np.std(model.predict(age) - truth) < 0.35


def test_noisy_rates_in_every_cell_of_a_tariff_are_smoothed(rng):
    cells = np.indices((6, 6, 6)).reshape(3, -1).T
    X = pd.DataFrame(cells).astype("category")
    truth = rng.normal(size=6)[cells].sum(axis=1)
    model = KFCRegressor(random_state=0).fit(X, rng.normal(truth), np.full(len(X), 200))
    assert np.std(model.predict(X) - truth) < 0.5
