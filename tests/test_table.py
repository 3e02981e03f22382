import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

from kfc_core import TableEncoder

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


def test_a_word_for_a_gap_among_numbers():
    words = pd.DataFrame({"x": ["?", *map(str, range(20))]})
    np.testing.assert_array_equal(encode(words), encode(pd.DataFrame({"x": [None, *range(20)]})))


@pytest.mark.parametrize("form", ["{},5", "${}", "{}%", "{}/02/2024"])
def test_ambiguous_numbers_and_dates_are_named(form):
    with pytest.warns(UserWarning, match="'x' looks like numbers or dates"):
        encode(pd.DataFrame({"x": [form.format(value) for value in range(1, 20)]}))


def test_new_gaps_and_categories():
    encoder = TableEncoder().fit(pd.DataFrame({"x": [1, 2, 3, 9], "c": list("aabb")}))
    new = pd.DataFrame({"x": [np.nan, 5], "c": ["z", None]})
    assert encoder.transform(new).tolist() == [[2.5, 0, 0], [5, 0, 0]]


def test_many_categories_come_out_sparse():
    frame = pd.DataFrame({"c": [f"v{i % 400}" for i in range(800)], "x": np.arange(800.0)})
    table = encode(frame)
    assert sparse.issparse(table)
    np.testing.assert_array_equal(table.sum(axis=1), 1 + frame["x"])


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
