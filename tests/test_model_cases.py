"""Tables on which a model of this kind is known to go wrong, with the right result."""

import itertools

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris, make_blobs
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import Ridge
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
