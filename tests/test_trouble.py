"""Ordinary trouble must not spoil the defaults."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import make_friedman1
from sklearn.linear_model import Ridge
from sklearn.metrics import roc_auc_score

from kfc_core import KFCClassifier, KFCRegressor

N = 800


def scores(X, y, n_train=N):
    """Return R², and the accuracy on the target cut at its median, on the rows after n_train."""
    rows = X.iloc if isinstance(X, pd.DataFrame) else X
    train, test, above = rows[:n_train], rows[n_train:], y > np.median(y)
    value = KFCRegressor(random_state=0).fit(train, y[:n_train])
    label = KFCClassifier(random_state=0).fit(train, above[:n_train])
    return np.array([value.score(test, y[n_train:]), label.score(test, above[n_train:])])


def friedman(n_rows=N + 1000):
    return make_friedman1(n_rows, 6, noise=1, random_state=0)


@pytest.fixture(scope="module")
def clean():
    found = scores(*friedman())
    assert (found > 0.89).all()
    return found


def with_cell(array, place, value):
    array = array.astype(float)
    array[place] = value
    return array


def with_column(X, **columns):
    return pd.DataFrame(X).add_prefix("x").assign(**columns)


def noise(X, width):
    return np.random.default_rng(0).normal(size=(len(X), width))


TROUBLE = {
    "skewed": (lambda X, y: (np.exp(8 * X), y), 0.06),
    "heavy tails": (lambda X, y: (np.tan(3.1 * (X - 0.5)), y), 0.06),
    "outlier in training": (lambda X, y: (with_cell(X, (3, 0), 1e9), y), 0.02),
    "outlier at predict": (lambda X, y: (with_cell(X, (-3, 3), -1e300), y), 0.02),
    "huge and tiny units": (
        lambda X, y: (X * [1e150, 1e-150, 1, 1, 1, 1] + [0, 0, 1e9, 0, 0, 0], y),
        0.02,
    ),
    "constant and duplicate": (lambda X, y: (np.c_[X, 0 * y, 0 * y + 0.1, X], y), 0.02),
    "100 noise columns": (lambda X, y: (np.c_[X, noise(X, 100)], y), 0.03),
    "more columns than rows": (lambda X, y: (np.c_[X, noise(X, 1000)], y), 0.05),
    "IDs": (lambda X, y: (with_column(X, n=np.arange(len(y)), s=[f"#{v}" for v in y]), y), 0.03),
    "unseen categories": (
        lambda X, y: (with_column(X, c=[f"c{i // 300}" for i in range(len(y))]), y),
        0.03,
    ),
    "missing values": (lambda X, y: (np.where(noise(X, 6) > 2.3, np.nan, X), y), 0.05),
}


@pytest.mark.parametrize("name", TROUBLE)
def test_scores_stay_near_those_on_the_clean_table(clean, name):
    spoil, allowed = TROUBLE[name]
    assert (scores(*spoil(*friedman())) > clean - allowed).all()


def test_a_linear_law_on_heavy_tails_is_followed_beyond_the_training_range():
    rng = np.random.default_rng(2)
    X = rng.lognormal(0, 1.5, (N + 3000, 4))
    assert (X[N:].max(axis=0) > 2 * X[:N].max(axis=0)).any()
    assert scores(X, X.sum(axis=1) + rng.normal(size=len(X)))[0] > 0.99


def test_a_pure_interaction_among_noise():
    X = np.random.default_rng(0).normal(size=(N + 1000, 30))
    assert (scores(X, X[:, 3] * X[:, 17]) > 0.85).all()


def test_text_with_thousands_of_values():
    X, y = friedman(17_000)
    rng = np.random.default_rng(0)
    codes = rng.integers(5000, size=len(y))
    frame, y = with_column(X, town=[f"t{c}" for c in codes]), y + 4 * rng.normal(size=5000)[codes]
    model = KFCRegressor(random_state=0).fit(frame[:15_000], y[:15_000])
    assert model.score(frame[15_000:], y[15_000:]) > 0.72  # without the towns, 0.58 at best


def test_dates():
    rng = np.random.default_rng(0)
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(1000, size=N + 500), "D")
    y = (
        2.0 * (days.day_of_week >= 5)
        + np.cos(days.day_of_year.to_numpy() / 58)
        + 0.1 * noise(days, 1)[:, 0]
    )
    assert (scores(pd.DataFrame({"day": days}), y) > 0.9).all()


def test_one_percent_positives():
    X, y = friedman(8000)
    rare = y > np.quantile(y, 0.99)
    proba = KFCClassifier(random_state=0).fit(X[:3000], rare[:3000]).predict_proba(X[3000:])[:, 1]
    assert roc_auc_score(rare[3000:], proba) > 0.97
    assert proba.mean() == pytest.approx(0.01, abs=0.005)


def test_twenty_rows():
    X, y = friedman(1020)
    assert scores(X, y, 20)[0] > Ridge().fit(X[:20], y[:20]).score(X[20:], y[20:]) - 0.05


@pytest.mark.parametrize("n_rows", [1, 2, 3, 5])
def test_a_handful_of_rows(n_rows):
    X, y = friedman(n_rows)
    assert np.abs(KFCRegressor().fit(X, y).predict(X) - y).max() <= np.ptp(y) + 1e-9
    assert set(KFCClassifier().fit(X, np.arange(n_rows) % 3).predict(X)) <= {0, 1, 2}


def test_a_table_that_says_nothing():
    X, y = pd.DataFrame({"id": [f"#{i}" for i in range(30)]}), np.arange(30) % 3 > 0
    with pytest.raises(ValueError, match="no value occurs twice"):
        KFCClassifier().fit(X, y)
    for table in (np.ones((30, 2)), np.ones((30, 200)), sparse.csr_array((30, 200))):
        proba = KFCClassifier(random_state=0).fit(table, y).predict_proba(table)
        np.testing.assert_allclose(proba[:, 1], 2 / 3, atol=0.05)


def test_copies_of_a_row_do_not_reward_memorising():
    X, y = friedman(1200)
    y = y + 4 * np.random.default_rng(0).normal(size=len(y))
    rows = np.r_[np.repeat(np.arange(200), 4), 200:1200]
    assert scores(X[rows], y[rows])[0] > scores(X, y, 200)[0] - 0.04
    assert KFCRegressor(random_state=0).fit(X[rows[:N]], y[rows[:N]]).oof_scores_.max() < 0.7


def test_a_few_natural_patterns_are_learned_by_heart():
    X = np.random.default_rng(0).integers(2, size=(N + 200, 4))
    assert scores(X, X.sum(axis=1) % 2 + 0.01 * X[:, 0])[0] > 0.95


@pytest.mark.parametrize(("n_values", "dtype"), [(20, int), (300, "category")])
def test_the_repeats_of_a_lone_column_are_no_copies(n_values, dtype):
    rng = np.random.default_rng(0)
    codes = rng.integers(n_values, size=2400)
    y = rng.normal(size=n_values)[codes] + 0.3 * rng.normal(size=len(codes))
    model = KFCRegressor(random_state=0).fit(pd.DataFrame({"c": codes}, dtype=dtype), y)
    assert model.oof_scores_.min() > 0.7


def test_a_rare_large_effect_is_learned_and_a_typo_beside_it_is_not():
    rng = np.random.default_rng(0)
    X, rare = rng.normal(size=(1200, 3)), np.arange(1200) % 100 == 0
    y = X[:, 0] + 200 * rare + rng.normal(size=1200)
    X = np.column_stack([X, rare])
    model = KFCRegressor(random_state=0)
    assert model.fit(X[:600], y[:600]).score(X[600:], y[600:]) > 0.95
    with pytest.warns(UserWarning, match="row 7"):
        model.fit(X[:600], with_cell(y[:600], 7, 1e9))
    assert model.score(X[600:], y[600:]) > 0.85


@pytest.mark.parametrize("unit", [1e-100, 1e100])
def test_the_target_may_have_any_unit(unit, clean):
    X, y = friedman()
    assert scores(X, y * unit) == pytest.approx(clean, abs=0.005)


def test_other_numbered_columns_and_a_target_of_dates_are_refused():
    X, y = friedman(50)
    model = KFCRegressor().fit(pd.DataFrame(X), y)
    with pytest.raises(ValueError, match="at fit they were"):
        model.predict(pd.DataFrame(X, columns=[2, 1, 7, 3, 4, 5]))
    with pytest.raises(ValueError, match="dates or durations"):
        model.fit(X, pd.Series(pd.to_timedelta(y, unit="D")))
