"""Tables as users have them, and the messages for those that cannot be read."""

import io
from importlib.resources import files

import numpy as np
import pandas as pd
import polars as pl
import pytest
from kfc_forecast import combine_forecasts
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal

rng = np.random.default_rng(0)
PRODUCT = {"series": ["01", "02"], "origin": range(14), "model": ["a", "b", "c"], "step": [1, 2]}
POINTS = pd.MultiIndex.from_product(PRODUCT.values(), names=PRODUCT).to_frame(index=False)
POINTS = POINTS.assign(time=POINTS["origin"] + POINTS.pop("step"), value=rng.integers(9, size=168))
QUANTILES = pd.concat(POINTS.assign(quantile=q, value=POINTS.value + 10 * q) for q in (0.1, 0.9))
TRUTH = POINTS[["series", "time"]].drop_duplicates().assign(value=rng.integers(9, size=30))
EXPECTED = combine_forecasts(QUANTILES, TRUTH).forecasts["value"]
MONTHS = pd.date_range("2023-01-01", periods=16, freq="MS")
WEEKS = pd.date_range("2023-01-07", periods=16, freq="7D")


def timed(table, times):
    columns = table.columns.intersection(["origin", "time"])
    return table.assign(**{name: times[table[name]] for name in columns})


def csv(table):
    return io.StringIO(table.to_csv(index=False))


@pytest.mark.parametrize(
    "times",
    [
        MONTHS,
        MONTHS.date,
        MONTHS.to_period(),
        WEEKS.tz_localize("Europe/Paris"),
        WEEKS.tz_localize("Europe/Paris").astype(str),
        WEEKS.astype(str),
        WEEKS.strftime("%m/%d/%Y"),
        np.arange(16.0),
        np.arange(16).astype(str),
    ],
    ids=lambda times: repr(times[0]),
)
def test_the_kind_of_times_means_nothing(times):
    result = combine_forecasts(timed(QUANTILES, times), timed(TRUTH, times))
    assert_array_equal(result.forecasts["value"], EXPECTED)


@pytest.mark.parametrize("delay", ["14D", pd.Timedelta(days=8), pd.DateOffset(weeks=2)])
def test_a_delay_in_dates_equals_one_in_steps(delay):
    result = combine_forecasts(timed(POINTS, WEEKS), timed(TRUTH, WEEKS), delay=delay)
    expected = combine_forecasts(POINTS, TRUTH, delay=2)
    assert_array_equal(result.forecasts["value"], expected.forecasts["value"])


@pytest.mark.parametrize("time", [pl.Date, pl.Datetime("ms", "Asia/Tokyo")], ids=str)
@pytest.mark.parametrize("text", [pl.String, pl.Categorical], ids=str)
def test_polars_gives_polars_with_the_same_keys(time, text):
    forecasts, truth = (
        pl.read_csv(
            csv(timed(table, WEEKS)), try_parse_dates=True, schema_overrides={"series": text}
        ).with_columns(pl.col(pl.Date).cast(time))
        for table in (QUANTILES, TRUTH)
    )
    got = combine_forecasts(forecasts.cast({"quantile": pl.Float32}), truth).forecasts
    assert_array_equal(got["value"], EXPECTED)
    assert len(got.join(forecasts, on=["series", "origin", "time", "quantile"])) == len(forecasts)


def test_dtypes_and_rows_without_a_value_mean_nothing_and_the_tables_stay_as_they_are():
    empty = QUANTILES.assign(model="none", series="03", value=np.nan)
    forecasts = pd.concat([empty, QUANTILES]).convert_dtypes().astype({"model": "category"})
    forecasts["series"] = pd.Categorical(forecasts["series"], ["03", "02", "01"], ordered=True)
    truth = pd.concat([TRUTH, TRUTH, TRUTH.assign(value=np.nan)]).astype({"value": object})
    before = forecasts.copy(), truth.copy()
    assert_array_equal(combine_forecasts(forecasts, truth).forecasts["value"], EXPECTED)
    assert_frame_equal(forecasts, before[0])
    assert_frame_equal(truth, before[1])


def test_a_hubverse_file():
    names = {"model": "model_id", "series": "location", "origin": "reference_date"}
    names |= {"time": "target_end_date", "quantile": "output_type_id"}
    quantiles = timed(QUANTILES, WEEKS).rename(columns=names).assign(output_type="quantile")
    others = quantiles.assign(output_type="pmf", output_type_id="large_increase")
    hub = pd.read_csv(csv(pd.concat([quantiles, others])), dtype={"location": str})
    truth = timed(TRUTH, WEEKS).rename(columns=names)
    result = combine_forecasts(hub[hub.output_type == "quantile"], truth, **names)
    assert_array_equal(result.forecasts["value"], EXPECTED)
    with pytest.raises(ValueError, match=r"'output_type_id'.*'large_increase'"):
        combine_forecasts(hub, truth, **names)


def from_cross_validation(cv, models):
    forecasts = cv.melt(["unique_id", "cutoff", "ds"], models, var_name="model")
    truth = cv.rename(columns={"y": "value"})
    return combine_forecasts(forecasts, truth, series="unique_id", origin="cutoff", time="ds")


def test_what_statsforecast_wrote():
    cv = pd.read_csv(files("kfc_forecast") / "employment.csv", parse_dates=["ds", "cutoff"])
    result = from_cross_validation(cv, ["AutoETS", "Theta", "SeasonalNaive", "RWD"])
    assert len(result.forecasts.merge(cv)) == len(cv)
    assert result.scores.loc["Theta", "loss"] == pytest.approx((cv.Theta - cv.y).abs().mean())
    assert result.scores.index[0] == "combined"


@pytest.mark.filterwarnings("ignore")
def test_statsforecast_itself():
    models = pytest.importorskip("statsforecast.models")
    from statsforecast import StatsForecast

    history = timed(TRUTH, MONTHS).set_axis(["unique_id", "ds", "y"], axis=1).astype({"y": float})
    forecaster = StatsForecast([models.Naive(), models.HistoricAverage()], freq="MS")
    cv = forecaster.cross_validation(df=history, h=2, n_windows=8)
    scores = from_cross_validation(cv, ["Naive", "HistoricAverage"]).scores
    assert_allclose(scores.loc["Naive", "loss"], (cv["Naive"] - cv["y"]).abs().mean())


def test_one_series_whose_truth_ends_before_the_forecasts():
    forecasts = POINTS.query("series == '01' and origin == 9").drop(columns="series")
    truth = TRUTH.query("series == '01' and time <= 9").drop(columns="series")
    result = combine_forecasts(forecasts.replace({"model": {"a": "mean"}}), truth)
    assert list(result.forecasts) == ["origin", "time", "value"]
    assert result.forecasts["value"].notna().all()
    assert result.scores.loc[["mean", "mean (model)"], "rows"].tolist() == [0, 0]


IS_B = QUANTILES["model"] == "b"
DATED = timed(POINTS, WEEKS)
FAULTS = {
    "Model 'b'.* duplicate": (pd.concat([QUANTILES, QUANTILES[IS_B][:1]]), TRUTH),
    "Model 'b'.* crossing": (QUANTILES.assign(value=QUANTILES.value * (1 - 2 * IS_B)), TRUTH),
    r"Model 'b'.* levels \[0.1\]": (QUANTILES.query("model != 'b' or quantile < 0.5"), TRUTH),
    r"Model 'b'.* levels \[0.1, 0.9, 0.95\]": (
        pd.concat([QUANTILES, QUANTILES[IS_B].tail(56).assign(quantile=0.95)]),
        TRUTH,
    ),
    "'quantile' must hold levels": (QUANTILES.assign(quantile=QUANTILES["quantile"] * 100), TRUTH),
    "matches no forecast.* 'series'": (POINTS, TRUTH.astype({"series": int})),
    "matches no forecast.* 'time'": (DATED, timed(TRUTH, WEEKS + pd.Timedelta(days=1))),
    "whole numbers in column 'time' of the truth": (DATED, TRUTH),
    "whole numbers in column 'origin'": (DATED.assign(origin=POINTS["origin"]), None),
    "time zone in column 'time' of the truth": (DATED, timed(TRUTH, WEEKS.tz_localize("UTC"))),
    "'time' must hold times of one": (POINTS.assign(time=[WEEKS[0], *POINTS["time"][1:]]), None),
    "'origin' must hold times of one": (POINTS.assign(origin="01/02/2023"), None),
    "truth has duplicate.* 01 at time 1": (POINTS, pd.concat([TRUTH, TRUTH.assign(value=-1)])),
    "no column 'series' in the truth": (POINTS, TRUTH.drop(columns="series")),
    "'model' is empty": (POINTS.assign(model=POINTS["model"].where(POINTS.index > 0)), TRUTH),
    "'value' of the forecasts needs numbers": (POINTS.assign(value="many"), TRUTH),
    "'value' of the truth needs numbers": (POINTS, pl.read_csv(csv(TRUTH.assign(value="many")))),
    "'value' of the truth is infinite": (POINTS, TRUTH.assign(value=np.inf)),
    "no row with a number": (POINTS[:0], TRUTH),
}


@pytest.mark.parametrize("message", FAULTS)
def test_a_fault_is_named(message):
    with pytest.raises(ValueError, match=message):
        combine_forecasts(*FAULTS[message])


@pytest.mark.parametrize(
    ("forecasts", "options", "message"),
    [
        (POINTS, {"delay": -1}, "delay"),
        (DATED, {"delay": 7}, "delay"),
        (DATED, {"delay": "14"}, "such as '7D'"),
        (DATED, {"delay": "-7D"}, "delay"),
        (POINTS, {"window": 0}, "window"),
        (POINTS, {"series": "state"}, "no column 'state'"),
        (POINTS, {"combiner": "linear_pool"}, "regression"),
        (QUANTILES, {"combiner": "ml_poly"}, "quantiles"),
    ],
)
def test_a_bad_argument_is_named(forecasts, options, message):
    with pytest.raises(ValueError, match=message):
        combine_forecasts(forecasts, **options)


def test_series_that_the_truth_spells_otherwise_are_reported():
    with pytest.warns(UserWarning, match=r"\['02'\].*\['2'\]"):
        combine_forecasts(POINTS, TRUTH.replace({"series": {"02": "2"}}))


@pytest.mark.parametrize(("n", "message"), [(500, "Stacking takes up to"), (30_000, "limits are")])
def test_too_much_is_refused(n, message):
    table = pd.DataFrame(
        {"model": range(n), "series": range(n), "origin": 0, "time": 1, "value": 1}
    )
    with pytest.raises(ValueError, match=message):
        combine_forecasts(table)
