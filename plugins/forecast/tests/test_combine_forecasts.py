"""The replay: what it may know, what it must not depend on, and live use."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from kfc_forecast import ForecastDisplay, combine_forecasts
from matplotlib import pyplot as plt
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy.stats import norm

from kfc_core import BaseCombiner

LEVELS = [0.05, 0.25, 0.5, 0.75, 0.95]
KEYS = ["series", "origin", "time"]


class LeastError(BaseCombiner):
    """Stands for another plugin's combiner, of either category."""

    def _fit(self, P, y):
        errors = np.abs(P.reshape(*P.shape[:2], -1).mean(axis=2) - y[:, None])
        self.weights_ = np.eye(P.shape[1])[errors.mean(axis=0).argmin()]

    def combine(self, P):
        return np.tensordot(P, self.weights_, axes=(1, 0))


class LeastPointError(LeastError):
    reads = "values"


class LeastQuantileError(LeastError):
    reads = "quantiles"


every_way = pytest.mark.parametrize(
    ("quantiles", "combiner"),
    [
        (False, "auto"),
        (False, "ml_poly"),
        (False, LeastPointError()),
        (True, "auto"),
        (True, LeastQuantileError()),
    ],
    ids=str,
)
both_kinds = pytest.mark.parametrize("quantiles", [False, True])


def tables(quantiles, seed=0, n_origins=16, horizons=(1, 2)):
    """Three series and four models, of which one joins late and all skip some forecasts."""
    rng = np.random.default_rng(seed)
    truth = pd.MultiIndex.from_product([list("abc"), range(-2, n_origins + 3)]).to_frame(False)
    truth = truth.set_axis(["series", "time"], axis=1).assign(value=rng.normal(50, 5, len(truth)))
    spread = pd.DataFrame({"model": ["good", "fair", "poor", "late"], "spread": [1, 3, 6, 2]})
    rows = pd.concat(truth.assign(origin=truth["time"] - h) for h in horizons).merge(
        spread, "cross"
    )
    rows = rows[rows["origin"].between(0, n_origins - 1) & (rng.random(len(rows)) > 0.1)]
    rows = rows.query("model != 'late' or origin >= 9")
    rows = rows.assign(value=rng.normal(rows["value"], rows["spread"]))
    if quantiles:
        rows = rows.merge(pd.DataFrame({"quantile": LEVELS}), "cross")
        rows["value"] += rows["spread"] * norm.ppf(rows["quantile"])
    return rows.drop(columns="spread").reset_index(drop=True), truth


@every_way
@settings(max_examples=4)
@given(
    origin=st.integers(5, 13),
    delay=st.integers(0, 2),
    horizons=st.sampled_from([(1, 2), (0, 1), (-1, 0, 3)]),
)
def test_a_truth_counts_from_the_origin_that_knows_it(quantiles, combiner, origin, delay, horizons):
    forecasts, truth = tables(quantiles, origin, horizons=horizons)
    last_known = min(origin - delay, origin + horizons[0] - 1)

    def so_far(changed, combiner=combiner):
        noise = np.random.default_rng(0).normal(0, 100, len(truth))
        other = truth.assign(value=truth["value"] + changed * noise)
        result = combine_forecasts(forecasts, other, combiner=combiner, delay=delay)
        return result.forecasts.query(f"origin <= {origin}"), result.weights.loc[:origin]

    plain = so_far(False)
    for got, expected in zip(so_far(truth["time"] > last_known), plain, strict=True):
        assert_frame_equal(got, expected, check_exact=True)
    if combiner == "auto":
        assert not so_far(truth["time"] == last_known)[0].equals(plain[0])


def test_no_truth_is_learned_before_a_later_origin_forecasts_it():
    forecasts, truth = tables(False)
    backcast = forecasts.query("origin == 2 and time == 3").assign(origin=12)
    forecasts = pd.concat([forecasts, backcast])
    other = truth.assign(value=truth["value"] + 100 * (truth["time"] == 3))
    first, second = (combine_forecasts(forecasts, t).forecasts for t in (truth, other))
    assert_frame_equal(first.query("origin <= 12"), second.query("origin <= 12"))


@every_way
def test_updates_give_what_one_call_gives(quantiles, combiner):
    forecasts, truth = tables(quantiles, n_origins=12)
    forecasts = forecasts.query("series != 'a' or origin >= 10")
    whole = combine_forecasts(forecasts, truth.query("time <= 11"), combiner=combiner)
    early = truth.query("time <= 8")
    live = combine_forecasts(forecasts.query("origin <= 8"), early, combiner=combiner)
    # Models and series that join later change nothing before they do.
    assert_frame_equal(live.forecasts, whole.forecasts.query("origin <= 8"), rtol=1e-9)
    live.update(truth=early.assign(value=0))
    for origin in 10, 9, 11:
        live = pickle.loads(pickle.dumps(live))
        live.update(forecasts.query(f"origin == {origin}"), truth.query(f"time == {origin}"))
    live.update(forecasts[:0], early)
    for name in "forecasts", "weights", "scores":
        assert_frame_equal(getattr(live, name), getattr(whole, name), check_exact=True)


def test_a_failed_update_changes_nothing():
    forecasts, truth = tables(False)
    live = combine_forecasts(forecasts.query("origin < 15"), truth)
    with pytest.raises(ValueError, match="duplicate"):
        live.update(forecasts.query("origin >= 14"), truth.assign(value=0))
    live.update(forecasts.query("origin == 15"))
    assert_frame_equal(live.forecasts, combine_forecasts(forecasts, truth).forecasts)


@every_way
def test_order_and_each_series_units_mean_nothing(quantiles, combiner):
    def moved(table):
        scale = table["series"].map({"a": 1e-6, "b": 1, "c": 1e9})
        return table.assign(value=(table["value"] + 1000) * scale)

    forecasts, truth = tables(quantiles)
    expected = moved(combine_forecasts(forecasts, truth, combiner=combiner).forecasts)
    forecasts["model"] = forecasts["model"].str[::-1]
    shuffled = [moved(table).sample(frac=1, random_state=0) for table in (forecasts, truth)]
    got = combine_forecasts(*shuffled, combiner=combiner).forecasts
    assert_frame_equal(got, expected, rtol=1e-8, atol=0)


@every_way
def test_it_learns_and_the_scores_say_so(quantiles, combiner):
    forecasts, truth = tables(quantiles, n_origins=40)
    result = combine_forecasts(forecasts, truth.query("time < 40"), combiner=combiner)
    assert_allclose(result.weights.sum(axis=1), 1)
    assert (result.weights.loc[:8, "late"] == 0).all()
    assert result.weights_for("b")[20:].mean().idxmax() == "good"
    assert result.scores.loc["mean", "scaled_ratio"] > 1.2

    late = forecasts.query("model == 'late' and time < 40").rename(columns={"value": "late"})
    rows = late.merge(truth.rename(columns={"value": "y"})).merge(result.forecasts)
    for column, name in ("late", "loss"), ("value", "combined_loss"):
        error, level = rows["y"] - rows[column], rows.get("quantile")
        loss = np.maximum(level * error, (level - 1) * error) if quantiles else error.abs()
        assert result.scores.loc["late", name] == pytest.approx(loss.mean())
    assert result.scores.loc["late", "rows"] == len(rows[KEYS].drop_duplicates())


@pytest.mark.parametrize(
    ("name", "statistic"),
    [("mean", "mean"), ("quantile_mean", "mean"), ("quantile_median", "median")],
)
def test_a_fixed_rule_needs_no_truth(name, statistic):
    forecasts, _ = tables(name != "mean")
    got = combine_forecasts(forecasts, combiner=name).forecasts
    keys = list(got.columns[:-1])
    assert_allclose(got.sort_values(keys)["value"], forecasts.groupby(keys)["value"].agg(statistic))


@every_way
def test_zeros_stay_zeros(quantiles, combiner):
    def counts(table):
        return table.assign(value=(table["value"] - 54).round().clip(0) * (table["series"] != "a"))

    combined = combine_forecasts(*map(counts, tables(quantiles)), combiner=combiner).forecasts
    assert (combined.query("series == 'a'")["value"] == 0).all()
    assert (combined["value"] >= -1e-12).all()
    assert not (combined.groupby(KEYS)["value"].diff() < 0).any()


@both_kinds
def test_a_slip_of_one_model_does_bounded_harm(quantiles):
    forecasts, truth = tables(quantiles, n_origins=30)
    clean = combine_forecasts(forecasts, truth).scores.loc["combined", "loss"]
    in_company = forecasts.groupby(KEYS)["model"].transform("nunique") >= 3
    forecasts.loc[in_company & forecasts.eval("model == 'fair' and origin == 12"), "value"] *= 1e6
    assert combine_forecasts(forecasts, truth).scores.loc["combined", "loss"] < 1.4 * clean


def test_an_error_that_all_models_share_is_carried_forward():
    forecasts, truth = tables(False, n_origins=80)
    truth["value"] += 10 * np.sin(truth["time"] / 8)
    auto, plain = (
        combine_forecasts(forecasts, truth, combiner=name).scores.loc["combined", "loss"]
        for name in ("auto", "online_stacking")
    )
    assert auto < 0.6 * plain


@both_kinds
def test_the_display_draws_one_series_and_its_weights(quantiles):
    forecasts, truth = tables(quantiles, horizons=(1,))
    result = combine_forecasts(forecasts.replace({"model": {"good": "_$a$"}}), truth)
    display = ForecastDisplay(result).plot("b")
    display.figure_.canvas.draw()
    top, bottom = display.axes_
    shown = result.forecasts.query("series == 'b'").groupby("time")["value"].median()
    assert_allclose(top.lines[0].get_xydata(), shown.reset_index())
    assert_allclose(top.lines[1].get_ydata(), truth.query("series == 'b' and 0 < time < 17").value)
    assert len(top.collections) == 2 * quantiles
    assert len(bottom.get_legend().get_texts()) == 4
    plt.close(display.figure_)
    with pytest.raises(ValueError, match="series must be one such as"):
        ForecastDisplay(result).plot()
    with pytest.raises(ValueError, match="horizon"):
        ForecastDisplay(result).plot("b", horizon=2)


def test_a_median_that_is_right_but_for_rounding_stays_right():
    truth = pd.DataFrame({"time": range(30), "value": np.arange(30) / 10})
    rows = truth.assign(origin=truth["time"] - 1)
    forecasts = pd.concat(rows.assign(model=k, value=rows["value"] + k) for k in (-3, -1, 1, 3))
    combined = combine_forecasts(forecasts, truth).forecasts
    assert_allclose(combined["value"][10:], truth["value"][10:], atol=1e-3)


@both_kinds
def test_a_slip_in_the_truth_is_not_carried_forward(quantiles):
    forecasts, truth = tables(quantiles)
    truth.loc[truth["time"] == 10, "value"] = 1e6
    assert combine_forecasts(forecasts, truth).forecasts["value"].between(20, 80).all()


def test_a_refused_window_leaves_the_earlier_fit_but_a_first_refusal_is_an_error():
    class Choosy(LeastPointError):
        def __init__(self, most):
            self.most = most

        def _fit(self, P, y):
            if P.shape[1] > self.most:
                raise ValueError("Too many members.")
            super()._fit(P, y)

    with pytest.warns(UserWarning, match="Too many members"):
        result = combine_forecasts(*tables(False), combiner=Choosy(3))
    assert result.weights.iloc[-1].idxmax() == "good"
    with pytest.raises(ValueError, match="Too many members"):
        combine_forecasts(*tables(False), combiner=Choosy(2))


@pytest.mark.parametrize("cause", ["a slip in the truth", "a fall of the level"])
def test_one_series_large_errors_do_not_spoil_its_later_forecasts(cause):
    forecasts, truth = tables(False, n_origins=60)
    for table in (truth, forecasts):
        table["value"] += 10 * np.sin(table["time"] / 8) * (table is truth)  # a shared error
        if cause == "a fall of the level":
            table.loc[table.eval("series == 'a' and time <= 30"), "value"] *= 1000
    if cause == "a slip in the truth":
        truth.loc[truth.eval("series == 'a' and time == 30"), "value"] *= 1000
    later = combine_forecasts(forecasts, truth).forecasts.query("series == 'a' and origin > 32")
    assert later["value"].between(10, 90).all()
