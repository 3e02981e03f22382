import datetime
import io
import pickle
import re
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import Lasso

from kfc_core import EnsembleRegressor, KFCRegressor, TableEncoder

COLUMNS = {
    "age": [30, 40, None, 50, 60, 20],
    "city": ["Oslo", "Rome", "Oslo", None, "Rome", None],
    "member": [True, False, True, True, False, False],
    "id": list("abcdef"),
    "day": [datetime.date(2020, 1, day) for day in (1, 2, 3, 4, 5, 6)],
}


def encode(X):
    return TableEncoder().fit_transform(X)


def test_each_kind_of_column():
    encoder = TableEncoder().fit(pd.DataFrame(COLUMNS))
    table = pd.DataFrame(encoder.transform(pd.DataFrame(COLUMNS)))
    table.columns = encoder.get_feature_names_out()
    assert table.to_dict("list") == {
        "age": [30, 40, 40, 50, 60, 20],
        "age is missing": [0, 0, 1, 0, 0, 0],
        "city=Oslo": [1, 0, 1, 0, 0, 0],
        "city=Rome": [0, 1, 0, 0, 1, 0],
        "city is missing": [0, 0, 0, 1, 0, 1],
        "member": [1, 0, 1, 1, 0, 0],
        "day": list(range(18262, 18268)),
    }
    assert encoder.sources_.tolist() == [0, 0, 1, 1, 1, 2, 4]


@pytest.mark.parametrize(
    "variant",
    [
        lambda frame: frame.convert_dtypes(),
        lambda frame: frame.astype(object),
        lambda frame: frame.to_numpy(),
        lambda frame: frame.to_numpy().tolist(),
        lambda frame: frame.set_axis([9, 4, 7, 7, 0, 1]),
        lambda frame: frame.astype({"city": pd.CategoricalDtype(["Rome", "Bern", "Oslo"])}),
        lambda frame: frame.astype({"day": "datetime64[s]"}),
        lambda frame: frame.astype({"day": str}),
        lambda frame: frame.assign(age=["30", "40.0", None, "50", "6e1", "20"]),
        lambda frame: frame.assign(age=["30", " 40", "", "50", "60 ", "20"]),
        lambda frame: frame.assign(day=["2020-01-01T00:00Z", *frame["day"][1:].astype(str)]),
        lambda frame: pl.DataFrame(COLUMNS),
        lambda frame: pl.DataFrame(COLUMNS).with_columns(pl.col("city").cast(pl.Categorical)),
    ],
)
def test_the_form_of_a_table_does_not_matter(variant):
    frame = pd.DataFrame(COLUMNS)
    np.testing.assert_array_equal(encode(variant(frame)), encode(frame))
    if hasattr(variant(frame), "columns"):
        fitted = TableEncoder().fit(frame)
        np.testing.assert_array_equal(fitted.transform(variant(frame)), encode(frame))


def test_clean_input_is_left_as_it_is():
    X = np.random.default_rng(0).normal(size=(5, 3))
    assert encode(X) is X
    assert sparse.issparse(encode(sparse.coo_array(X)))


def test_a_word_for_a_missing_value_among_numbers():
    words = pd.DataFrame({"x": ["?", *map(str, range(20))]})
    np.testing.assert_array_equal(encode(words), encode(pd.DataFrame({"x": [None, *range(20)]})))


def test_new_missing_values_and_categories():
    encoder = TableEncoder().fit(pd.DataFrame({"x": [1, 2, 3, 9], "c": list("aabb")}))
    new = pd.DataFrame({"x": [np.nan, 5], "c": ["z", None]})
    assert encoder.transform(new).tolist() == [[2.5, 0, 0], [5, 0, 0]]


def test_many_categories_come_out_sparse():
    frame = pd.DataFrame({"c": [f"v{i % 400}" for i in range(800)], "x": np.arange(800.0)})
    table = encode(frame)
    assert sparse.issparse(table)
    np.testing.assert_array_equal(table.sum(axis=1), 1 + frame["x"])
    for model in (RandomForestRegressor(2), Lasso()):  # both refuse 64-bit indices
        model.fit(table, frame["x"]).predict(table)
    assert (
        KFCRegressor(["euclidean"], "lasso", n_clusters=2)
        .fit(frame, frame["x"])
        .score(frame, frame["x"])
        > 0.9
    )


@pytest.mark.parametrize(
    ("new", "message"),
    [
        ({"x": ["many"], "t": ["2020-01-01"]}, "'x' held numbers.*many"),
        ({"x": [np.inf], "t": ["2020-01-01"]}, "'x' contains infinity"),
        ({"x": [1], "t": ["soon"]}, "'t' held dates"),
        ({"t": ["2020-01-01"], "x": [1]}, r"Out of place: \['t', 'x'\]"),
    ],
)
def test_errors_name_the_column(new, message):
    encoder = TableEncoder().fit(pd.DataFrame({"x": [1, 2], "t": ["2020-01-01", "2020-02-01"]}))
    with pytest.raises(ValueError, match=message):
        encoder.transform(pd.DataFrame(new))


def frame_of(values):
    return values if hasattr(values, "columns") else pd.DataFrame({"c": values})


MOMENTS = pd.date_range("2020-01-01", periods=40, freq="31h")
SUMMER = pd.date_range("2020-01-01", periods=200)
DAYS = pd.date_range("2020-01-01", periods=40)
MONTHS = pd.period_range("2020-01", periods=30, freq="M")
SPANS = pd.to_timedelta(np.arange(-3, 30) * 7, "h")
TIMES = [datetime.time(hour, 30) for hour in range(24)]


@pytest.mark.parametrize(
    "values",
    [
        ["01", "02", "A1", "1.10"] * 2,
        ["true", "false", "unknown"] * 2,
        ["TRUE", "FALSE", None],
        pd.Categorical(["007", "010", None] * 2),
        pd.Categorical([*DAYS[:2]] * 2),
        SPANS[:5],
        MOMENTS[:5].tz_localize("Asia/Tokyo"),
        MONTHS[:5],
    ],
)
def test_a_row_read_alone_from_csv_is_encoded_as_in_the_whole_table(values):
    frame = frame_of(values).assign(x=1)
    encoder = TableEncoder().fit(frame)
    for row, expected in enumerate(encoder.transform(frame)):
        alone = pd.read_csv(io.StringIO(frame.iloc[[row]].to_csv(index=False)))
        np.testing.assert_array_equal(encoder.transform(alone)[0], expected)


def test_spellings_that_training_told_apart_stay_apart():
    encoder = TableEncoder().fit(frame_of(["01", "1", "A"] * 2))
    assert encoder.transform(frame_of(["01", "1", "2"])).tolist() == [[1, 0, 0], [0, 1, 0], [0] * 3]


@pytest.mark.parametrize(
    ("raw", "clean"),
    [
        (["true", "False", "TRUE"], [True, False, True]),
        (SPANS.astype(str), SPANS),
        (TIMES, pd.to_timedelta(np.arange(24) * 60 + 30, "min")),
        ([f"{hour}:30" for hour in range(24)], TIMES),
        (MONTHS, MONTHS.to_timestamp()),
        (MONTHS.astype(str), MONTHS.to_timestamp()),
        (DAYS.strftime("%Y/%m/%d"), DAYS),
        (["unknown", " ", "0000-00-00", *MOMENTS.astype(str)], [None] * 3 + [*MOMENTS]),
        ([*map(str, range(200)), "?", "n/a", "-", "none"], [*range(200), *[None] * 4]),
        (
            pl.DataFrame({"c": MOMENTS.to_numpy()}).with_columns(
                pl.col("c").dt.replace_time_zone("Asia/Tokyo")
            ),
            MOMENTS.tz_localize("Asia/Tokyo"),
        ),
    ],
)
def test_times_and_numbers_in_other_forms_are_not_dropped_as_ids(raw, clean):
    raw, clean = frame_of(raw), frame_of(clean)
    assert np.ptp(encode(clean)[:, 0]) > 0
    np.testing.assert_allclose(encode(raw), encode(clean))
    np.testing.assert_allclose(TableEncoder().fit(raw).transform(clean), encode(clean))


@pytest.mark.parametrize("empty", [[np.nan] * 3, [None] * 3, [pd.NaT] * 3, ["", " ", None]])
@pytest.mark.parametrize("later", [["a"], [7.0], DAYS[:1]])
def test_a_column_that_was_empty_at_fit_is_ignored(empty, later):
    assert TableEncoder().fit(frame_of(empty)).transform(frame_of(later)).tolist() == [[0]]


@pytest.mark.parametrize(
    ("fitted", "later", "message"),
    [
        (MOMENTS.tz_localize("Asia/Tokyo"), MOMENTS, "'c' had a time zone"),
        (MOMENTS, MOMENTS.tz_localize("Asia/Tokyo").astype(str), "'c' had no time zone"),
        (SUMMER.tz_localize("Europe/London"), MOMENTS, "'c' had a time zone"),
        (MOMENTS.tz_localize("Europe/London"), MOMENTS, "'c' had a time zone"),
        (SUMMER.tz_localize("Europe/London").astype(str), MOMENTS, "'c' had a time zone"),
        (SPANS, [3600], "'c' held durations"),
        ([1, 2], SPANS, "'c' held numbers"),
    ],
)
def test_a_change_of_clock_or_unit_is_refused(fitted, later, message):
    with pytest.raises(ValueError, match=message):
        TableEncoder().fit(frame_of(fitted)).transform(frame_of(later))


def test_times_with_and_without_a_zone_are_named():
    with pytest.warns(UserWarning, match="'c' mixes times"):
        encode(frame_of(["2020-01-01 10:00", "2020-01-02 10:00+05:00"]))


@pytest.mark.parametrize(
    ("table", "message"),
    [(pl.LazyFrame({"c": [1]}), "collect"), (pl.DataFrame({"c": [{"a": 1, "b": 2}]}), "'c' holds")],
)
def test_lazy_frames_and_nested_columns_are_named(table, message):
    with pytest.raises(TypeError, match=message):
        encode(table)


def test_a_frame_comes_out_on_request():
    encoder = clone(TableEncoder().set_output(transform="pandas"))
    assert encoder.fit_transform(frame_of(list("aabb"))).columns.tolist() == ["c=a", "c=b"]
    assert encoder.fit_transform(frame_of([f"v{k}" for k in range(300)] * 2)).shape == (600, 300)


def test_a_short_scale_with_a_mark_for_missing_values_stays_a_number():
    ratings = pd.DataFrame({"rating": ["1", "2", "3", "?", "5"] * 2})
    encoder = TableEncoder().fit(ratings)
    new = pd.DataFrame({"rating": ["4.5", "?"]})
    assert encoder.transform(new).tolist() == [[4.5, 0], [2.5, 1]]


def test_codes_give_one_column_per_category():
    encoder = TableEncoder(categories="codes").fit(pd.DataFrame(COLUMNS))
    names = ["age", "age is missing", "city", "member", "day"]
    assert encoder.get_feature_names_out().tolist() == names
    assert encoder.n_levels_.tolist() == [0, 0, 3, 0, 0]
    assert encoder.sources_.tolist() == [0, 0, 1, 2, 4]
    new = pd.DataFrame(COLUMNS | {"city": ["Oslo", "Rome", None, "Bern", "Rome", ""]})
    assert encoder.transform(new)[:, 2].tolist() == [0, 1, 2, -1, 1, 2]
    assert TableEncoder(categories="codes").fit_transform([[1], [2]]).dtype == float


@pytest.mark.parametrize(
    ("weights", "kept"),
    [([1, 1, 1000, 1, 0, 0], "ab"), ([1e-6] * 6, "ad"), ([0.3, 0.4, 0.5, 0.3, 0, 0], "a")],
)
def test_whole_weights_count_as_rows(weights, kept):
    encoder = TableEncoder().fit(frame_of(list("aabcdd")), sample_weight=weights)
    assert encoder.get_feature_names_out().tolist() == [f"c={level}" for level in kept]


def test_a_pickle_names_no_private_class_and_nothing_of_pandas():
    encoder = TableEncoder().fit(pd.DataFrame(COLUMNS).assign(t=MOMENTS[:6], s=SPANS[:6]))
    modules = set(re.findall(rb"c([a-z_.]+)\n\w+\n", pickle.dumps(encoder, protocol=2)))
    assert {name for name in modules if name.startswith((b"kfc", b"pandas"))} == {b"kfc_core"}


@pytest.mark.parametrize("types", [(np.float64, np.float32), (np.float32, np.float64)])
def test_levels_are_the_same_in_either_precision(types):
    fitted, later = (np.array([0.1, 1 / 3, 1e-5, 2] * 5, one) for one in types)
    encoder = TableEncoder("codes").fit(frame_of(pd.Categorical(fitted)))
    expected = encoder.transform(frame_of(fitted))
    assert {*expected.ravel()} == {0, 1, 2, 3}
    np.testing.assert_array_equal(encoder.transform(frame_of(later)), expected)


def test_an_arrow_dictionary_is_a_category():
    codes = pd.arrays.ArrowExtensionArray(pa.array([7, 30, None] * 10).dictionary_encode())
    np.testing.assert_array_equal(
        encode(frame_of(codes)), encode(frame_of(pd.Categorical([7, 30, None] * 10)))
    )


SIZES = ["S", "M", "L", "XL", "XXL"]


@pytest.mark.parametrize(
    "ordered",
    [
        lambda words: frame_of(pd.Categorical(words, SIZES, ordered=True)),
        lambda words: pl.DataFrame({"c": pl.Series(words, dtype=pl.Enum(SIZES))}),
    ],
)
def test_an_ordered_category_has_a_rank_that_carries_a_constraint(ordered):
    words = ["XL", "S", "M", "XXL", None] * 60
    encoder = TableEncoder("codes").fit(ordered(words))
    assert encoder.n_levels_.tolist() == [0, 6]
    assert encoder.transform(frame_of([*SIZES, None]))[:, 0].tolist() == [0, 1, 2, 3, 4, 2]
    y = np.tile([1.0, 0, 3, 5, 2], 60)  # falls from M to XL
    model = KFCRegressor(monotonic_cst={"c": 1}, random_state=0).fit(ordered(words), y)
    answers = model.predict(ordered(SIZES))
    assert np.diff(answers).min() > -1e-9
    assert answers[-1] > answers[0] + 3


def test_a_numeric_array_is_encoded_as_its_columns_are():
    X = np.random.default_rng(0).normal(size=(30, 4))
    X[::4, [1, 3]] = np.nan
    encoder = TableEncoder().fit(X)
    X[::5, 0] = np.nan
    np.testing.assert_array_equal(encoder.transform(X), encoder.transform(X.astype(object)))


def test_messages_can_be_left_out_without_touching_the_filters(monkeypatch):
    frame = pd.DataFrame(COLUMNS).iloc[[*range(6)] * 10].assign(t="2020-01-01 10:00")
    encoder = TableEncoder("codes").fit(frame.assign(id=[f"{k}'2" for k in range(60)]), warn=False)
    with pytest.warns(UserWarning, match="'city' is missing or unseen.*dtype"):
        expected = encoder.transform(frame := frame.assign(city="Bern"))
    monkeypatch.delattr(warnings, "catch_warnings")
    table = encoder.transform(frame, warn=False)
    monkeypatch.undo()
    np.testing.assert_array_equal(table, expected)


def test_the_summary_tells_how_each_column_was_read():
    frame = pd.DataFrame(
        {
            "price": [*(f"{k},5 €" for k in range(18)), "free", "free"],
            "day": DAYS[10:30].strftime("%d/%m/%Y"),
            "city": [*["Oslo"] * 15, "Lima", "Lima", None, None, "Rome"],
        }
    )
    summary = TableEncoder().fit(frame).summary()
    assert summary.columns.tolist() == ["kind", "format", "example", "unread"]
    assert summary.T.to_dict("list") == {
        "price": ["number", "1234,5 €", "0,5 €", 0.1],
        "day": ["date", "day first", "11/01/2020", 0],
        "city": ["category", "2 levels", "Oslo", 0.05],
    }


@pytest.mark.parametrize("model", [KFCRegressor(max_rungs=2), EnsembleRegressor(["ridge"], "mean")])
def test_records_and_arrow_tables_are_told_what_to_pass(model):
    X = pd.DataFrame({"a": np.arange(30.0), "b": np.arange(30.0) % 3})
    model = clone(model).fit(X, X["a"])
    for other in (X.iloc[0].to_dict(), X.to_dict("records"), pa.table(X)):
        with pytest.raises(TypeError, match=r"pd.DataFrame\(\[row\]\).*to_pandas"):
            model.predict(other)
    with pytest.raises(TypeError, match="to_pandas"):
        model.fit(pa.table(X), X["a"])


def test_threads_that_read_frames_leave_the_warning_filters():
    frame = pd.DataFrame(COLUMNS)
    encoder = TableEncoder().fit(frame)
    before, interval = list(warnings.filters), sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(encoder.transform, [frame] * 1000))
    finally:
        sys.setswitchinterval(interval)
    assert warnings.filters == before
