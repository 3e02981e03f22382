"""Text that spells numbers and dates gives the clean table, or a message that names the column."""

import datetime
import io
import re

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from kfc_core import TableEncoder

rng = np.random.default_rng(0)
AMOUNTS = np.round(rng.lognormal(7, 3, 60), 2)
MOMENTS = pd.Timestamp("2019-01-01") + pd.to_timedelta(rng.integers(10**6, size=60), "min")


def column(values):
    return pd.DataFrame({"c": values})


def assert_read_as(words, clean):
    """Whole or row by row, and whichever of the two forms the fit saw."""
    encoder, expected = (
        TableEncoder().fit(column(words)),
        TableEncoder().fit_transform(column(clean)),
    )
    assert_allclose(encoder.transform(column(words)), expected, atol=1e-9)
    assert_allclose(encoder.transform(column(clean)), expected, atol=1e-9)
    alone = [encoder.transform(column([word]))[0] for word in words[:12]]
    assert_allclose(alone, expected[:12], atol=1e-9)


@pytest.mark.parametrize(
    "form",
    [
        "{} kg",
        "{}KG",
        "USD {:.2f}",
        "₹{}",
        "${:,.2f}",
        "{} %",
        "Rs.{}",
        "{:,} m2",
        "R$ {}/h",
        "{:e}",
    ],
)
@pytest.mark.parametrize("whole", [False, True])
def test_numbers_with_a_shared_prefix_or_suffix(form, whole):
    clean = (AMOUNTS % 10_000).astype(int) if whole else AMOUNTS.clip(0, 99_999)
    assert_read_as([form.format(value) for value in clean], clean)


@pytest.mark.parametrize("marks", [",.", ".,", " ,", "\u202f,", "'."])
def test_separators_and_signs(marks):
    clean = AMOUNTS * rng.choice([-1, 1], 60)
    table = str.maketrans(",.", marks)
    assert_read_as([f"{value:,.2f} €".translate(table) for value in clean], clean)
    assert_read_as([f"{'-' * (value < 0)}${abs(value)}" for value in clean.tolist()], clean)


@pytest.mark.parametrize(
    "form",
    [
        "%Y-%m-%d %H:%M:%S UTC",
        "%Y-%m-%dT%H:%M:%S.%fZ",
        "%Y/%m/%d %H:%M",
        "%d/%m/%Y %H:%M",
        "%m/%d/%Y %I:%M %p",
        "%a, %d %b %Y %H:%M:%S GMT",
        "%d.%m.%Y",
        "%m-%d-%Y",
        "%d %b %Y",
        "%B %d, %Y",
        "%b %Y",
    ],
)
@pytest.mark.parametrize(
    "spell", [str, lambda word: re.sub(r"(?<![\d:.])0(?=\d)", "", word).upper()]
)
def test_dates_in_any_spelling(form, spell):
    words = MOMENTS.strftime(form)
    clean = pd.to_datetime(words, format=form)
    assert_read_as([spell(word) for word in words], clean)


def test_spellings_of_dates_may_be_mixed_and_may_change():
    days = MOMENTS.normalize()
    mixed = np.where(np.arange(60) % 2, days.strftime("%d %b %Y"), days.strftime("%Y-%m-%d"))
    assert_read_as(mixed, days)
    encoder = TableEncoder().fit(column(days))
    assert_array_equal(encoder.transform(column(mixed)), encoder.transform(column(days)))
    with pytest.raises(ValueError, match=r"'c' held dates.*01/02/2024"):
        encoder.transform(column(["01/02/2024"]))


@pytest.mark.parametrize("spell", [str, lambda day: f"{day:%m/%d/%Y}", lambda day: day])
def test_a_date_at_the_end_of_time(spell):
    days = [*MOMENTS.date, datetime.date.max]
    table = TableEncoder().fit_transform(column([spell(day) for day in days]))
    assert table[:, 0].tolist() == [(day - datetime.date(1970, 1, 1)).days for day in days]


@pytest.mark.parametrize(
    "words",
    [
        [f"{k % 12 + 1:02}/{k // 12 + 2:02}/2024" for k in range(60)],
        ["01/02/2024", "01/03/2024"] * 30,
        [f"{k + 1},{k + 100}" for k in range(60)],
        [f"{k} {'kg' if k % 2 else 'lb'}" for k in range(100, 160)],
        [f"{k}.5k" if k % 3 else str(k) for k in range(1, 60)],
        [f"{k // 12 + 4}'{k % 12}\"" for k in range(40)],
        [f"555-01{k:02}-{k}" for k in range(60)],
        [f"{k:05}" for k in range(60)],
        ["12 lb", *(f"{k} kg" for k in range(60))],
        [*MOMENTS.strftime("%d-%b-%y")] * 5,
        [*MOMENTS.strftime("%m/%d/%y")] * 5,
        [*MOMENTS.strftime("%b-%y")] * 5,
        [f"${k}{'K' if k % 2 else '.5M'}" for k in range(20)] * 5,
        [*MOMENTS.strftime("%B %y")] * 5,
        [f"CZK {k}" for k in range(100, 160)],
        [f"–{k}.9" if k % 5 else f"{k}.5" for k in range(1, 60)] * 2,
        [f"({k}.25)" if k % 5 else f"{k}.25" for k in range(1, 60)],
        [f"{k} {'mW' if k % 2 else 'MW'}" for k in range(60)],
        [f"{k}.25-" for k in range(60)],
        [f"{k}:59" if k < 60 else f"1:{k - 60:02}:01" for k in range(10, 70)],
        [f"{k}.000 €" for k in range(250, 300)],
    ],
    ids=lambda words: words[0],
)
def test_what_cannot_be_read_is_named_with_an_example_and_a_remedy(words):
    with pytest.warns(UserWarning, match=f"'c'.*{re.escape(repr(words[0]))}.*Convert it"):
        TableEncoder().fit(column(words))


@pytest.mark.parametrize("form", ["0{}", "shop {}", "A{}", "#{}", "SKU-{}", "9" * 14 + "{}"])
def test_codes_are_categories(form):
    words = [form.format(2100 + k % 30) for k in range(90)]
    assert TableEncoder("codes").fit(column(words)).n_levels_.tolist() == [30]


def test_quarters_are_dates():
    quarters = pd.period_range("2001Q1", periods=30, freq="Q")
    for form in ("%YQ%q", "Q%q %Y"):
        assert_read_as(list(quarters.strftime(form)), quarters.to_timestamp())


def test_a_trailing_zero_is_given_both_ways():
    words = np.array(["3.1", "3.10", "3.2", "2.50"] * 5, dtype=object)[:, None]
    encoder = TableEncoder().fit(words)
    assert encoder.get_feature_names_out().tolist() == ["x0", "x0=3.10"]
    assert encoder.transform(words[:4]).tolist() == [[3.1, 0], [3.1, 1], [3.2, 0], [2.5, 0]]
    with pytest.warns(UserWarning, match="held '3.10' at fit"):
        encoder.transform([[3.1]])


def test_versions_are_categories():
    words = [f"v1.{k % 12}" for k in range(24)]
    assert TableEncoder("codes").fit(column(words)).n_levels_.tolist() == [12]


def test_part_numbers_are_no_dates():
    words = [f"{4500 + k % 6}-0{k % 5 + 1}" for k in range(90)]
    assert TableEncoder("codes").fit(column(words)).n_levels_.tolist() == [30]


def test_zip_codes_are_found_after_a_reader_dropped_their_zeros():
    encoder = TableEncoder("codes").fit(column(["02134", "10001", "02139"] * 2))
    assert encoder.transform(column([2139, 10001, 7])).ravel().tolist() == [1, 2, -1]


def test_serial_numbers_vanish_in_silence():
    frame = pd.DataFrame({"id": [f"C{k:06}" for k in range(60)], "x": AMOUNTS})
    assert TableEncoder().fit(frame).get_feature_names_out().tolist() == ["x"]


def test_each_word_among_numbers_has_its_own_column():
    encoder = TableEncoder().fit(column(["<20", ">80", "?"] * 2 + [*map(str, range(20, 81))]))
    assert encoder.get_feature_names_out().tolist() == ["c", "c is missing", "c=<20", "c=>80"]
    new = encoder.transform(column(["<20", ">80", None, "33"]))
    assert new.tolist() == [[50, 0, 1, 0], [50, 0, 0, 1], [50, 1, 0, 0], [33, 0, 0, 0]]
    assert encoder.transform(column([33])).tolist() == [[33, 0, 0, 0]]


def test_another_unit_at_predict_is_refused():
    with pytest.raises(ValueError, match=r"'c' held numbers.*3 lb"):
        TableEncoder().fit(column(["1 kg", "2 kg"])).transform(column(["3 lb"]))


@pytest.mark.parametrize(
    "words", [["0_no", "1_yes"], ["1", "2", "3+"], ["2 doors", "4 doors", "1 door"]]
)
def test_a_rare_level_beside_levels_that_spell_numbers(words):
    encoder = TableEncoder().fit(column(words[:-1] * 5))
    with pytest.warns(UserWarning, match="'c'.*is taken as missing"):
        assert encoder.transform(column(words[-1:])) == encoder.transform(column([None]))


def test_unicode_forms_and_spaces_do_not_matter():
    words = ["São Paulo", "Sa\u0303o Paulo", "São\u00a0Paulo", "São  Paulo"]
    assert TableEncoder("codes").fit_transform(column(words)).tolist() == [[0]] * 4
    assert TableEncoder().fit_transform(column(["－１．５", "2"])).tolist() == [[-1.5], [2]]


@pytest.mark.parametrize("dtype", [str, "category"])
@pytest.mark.parametrize(
    "words", [["AA", "Aa", "aa", "unknown"], ["mW", "MW", "kWh"], ["Yes", "yes", "YES", "No"]]
)
def test_letter_case_is_given_both_ways(words, dtype):
    table = column(words * 2).astype(dtype)
    encoder = TableEncoder("codes").fit(table)
    codes = encoder.transform(table)[: len(words)]
    assert len(np.unique(codes, axis=0)) == len(words)
    assert len({*codes[:-1, 0]}) == 1
    assert encoder.transform(column([words[0].swapcase()]))[0, 0] == codes[0, 0]


def test_numbers_are_used_beside_many_other_values():
    ranges = [f"{k} - {k + 90}" for k in range(900, 920)] * 2
    with pytest.warns(UserWarning, match="2.0% are not read, such as '900 - 990'"):
        encoder = TableEncoder("codes").fit(column([*map(str, range(980))] * 2 + ranges))
    new = encoder.transform(column(["1500", "901 - 991", "5 - 7"]))
    assert new.tolist() == [[1500, -1], [489.5, 1], [489.5, -1]]


def test_what_training_took_as_missing_is_missing_at_predict():
    with pytest.warns(UserWarning, match="16.5 km/kg"):
        encoder = TableEncoder().fit(column([*(f"{k} kmpl" for k in range(21)), "16.5 km/kg"]))
    assert encoder.transform(column(["13 km/kg", "13 kmpl"])).tolist() == [[10, 1], [13, 0]]


@pytest.mark.parametrize(("fitted", "later"), [("59:59", "1:00:01"), ("1:00:01", "59:59")])
def test_minutes_are_not_taken_for_hours_at_predict(fitted, later):
    with pytest.raises(ValueError, match="'c' held durations"):
        TableEncoder().fit(column([fitted] * 2)).transform(column([later]))


def test_the_message_about_sentences_has_lines_that_work():
    good = np.arange(40) % 2
    table = column([f"order {k}x was very {['bad', 'good'][k % 2]}" for k in range(40)])
    with pytest.warns(UserWarning, match="'c' holds free text") as caught:
        TableEncoder().fit(table := table.assign(x=1.0))
    lines = re.search(r"make_pipeline.*model\)", str(caught[0].message))[0]
    tools = (make_pipeline, make_column_transformer, TfidfVectorizer, TableEncoder)
    names = {tool.__name__: tool for tool in tools} | {"model": LogisticRegression()}
    assert eval(lines, names).fit(table, good).score(table, good) == 1


@pytest.mark.parametrize(
    ("fitted", "lost"),
    [
        (["Oslo", "Lima"] * 30, "OSL"),
        (["Oslo", "Lima"] * 30, None),
        (AMOUNTS, np.nan),
        (MOMENTS, None),
    ],
)
def test_a_column_that_a_batch_has_lost_is_named(fitted, lost):
    encoder = TableEncoder().fit(column(fitted))
    encoder.transform(column([lost] * 49))
    with pytest.warns(
        UserWarning, match=f"'c' is missing or unseen in all 50 rows.*{lost or 'None'}"
    ):
        encoder.transform(column([lost] * 50))
    rare = TableEncoder().fit(column([*fitted[:4], *[None] * 96]))
    rare.transform(column([lost] * 50))  # as in training


@pytest.mark.parametrize("categories", ["indicators", "codes"])
def test_few_rows_and_polars_are_encoded_as_the_long_frame_is(categories):
    frame = pd.DataFrame(
        {
            "amount": np.where(AMOUNTS > 50, AMOUNTS, np.nan).astype(np.float32),
            "count": pd.array([None, *range(59)], dtype="Int64"),
            "city": rng.choice(np.array(["Oslo", "Lima", None]), 60),
            "code": pd.Categorical(rng.choice(["7", "8"], 60)),
            "when": MOMENTS.where(AMOUNTS > 9),
            "zoned": MOMENTS.tz_localize("Asia/Tokyo"),
            "span": MOMENTS - MOMENTS[0],
            "flag": AMOUNTS > 99,
        }
    )
    encoder = TableEncoder(categories).fit(frame)
    expected = encoder.transform(frame)
    for table in (frame, pl.from_pandas(frame), frame.convert_dtypes(dtype_backend="pyarrow")):
        assert_allclose(TableEncoder(categories).fit_transform(table), expected, atol=1e-9)
        pieces = [encoder.transform(table[start : start + 5]) for start in range(0, 60, 5)]
        assert_allclose(np.vstack(pieces), expected, atol=1e-9)


def test_points_beside_whole_hundreds_are_thousands():
    prices = np.arange(700, 2500, 25)
    assert_read_as([f"{price:,} €".replace(",", ".") for price in prices], prices)
    with pytest.warns(UserWarning, match="two ways"):
        TableEncoder().fit(column(["950 €", "875 €", "1.050 €"]))
    assert_read_as(["1.459 €", "1.52 €", "2 €"], [1.459, 1.52, 2])


def test_fractions_after_percentages_are_named():
    encoder = TableEncoder().fit(column(["12%", "20.9%", "31%"]))
    assert encoder.transform(column([20.9])).item() == 20.9
    with pytest.warns(UserWarning, match="multiply them by 100"):
        encoder.transform(column([0.209]))


@pytest.mark.parametrize("word", ["None", "NA", "N/A"])
def test_a_level_that_a_file_turns_into_a_missing_value(word):
    typed = pd.DataFrame({"c": [word, "Basic", "Full"] * 30, "other": 1.0})
    read = pd.read_csv(io.StringIO(typed.to_csv(index=False)))
    assert read["c"].isna().any()
    for table in typed, read:
        encoder = TableEncoder().fit(table)
        assert_array_equal(encoder.transform(typed), encoder.transform(read))
    typed.loc[1:2, "c"] = None  # beside true missing values, it cannot be told from them
    with pytest.warns(UserWarning, match="keep_default_na"):
        TableEncoder().fit(typed).transform(read)
