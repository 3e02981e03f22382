"""Read a raw column's cells as numbers, durations, dates or texts."""

import re
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from kfc_core.arrays import Array

ISO_DATE = re.compile(r"\d{4}([-/])\d{2}\1\d{2}|(19|20)\d{2}-\d{2}$")
#: A duration as pandas writes it, or a time of day.
DURATION = re.compile(r"-?\d+ days?( \+?[\d:.]+)?$|\d\d?:[0-5]\d(:[0-5]\d(\.\d+)?)?$")
_PLAIN_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)$")
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
#: Numbers with separators, a currency, a percent sign or a unit, and dates in any other order.
AMBIGUOUS = re.compile(
    r"(?=.*[,%$€£])[-+$€£ ]*\d[\d.,' ]*[%$€£]?$|-?\d+\.\d+ ?[a-z°/]+$"
    r"|\d\d?[/.-]\d\d?[/.-]\d{2,4}\b"
    rf"|(\w+,? )?(\d\d?[ -]?{_MONTH}|{_MONTH} \d\d?),?[ -]?\d{{2,4}}\b",
    re.IGNORECASE,
)
GAP_WORDS = {"?", "-", ".", "na", "n/a", "nan", "null", "missing", "unknown"}
TRUTH = {"true": "1", "false": "0"}
_NUMBERS = ("integer", "floating", "mixed-integer-float", "decimal", "boolean", "empty")


def meaning(word: str | None) -> Any:
    """Return the number or the moment that a word spells, or None."""
    if word is None:
        return None
    if _PLAIN_NUMBER.match(word := TRUTH.get(word.lower(), word)):
        return Decimal(word)
    moment = pd.to_datetime(word, errors="coerce") if ISO_DATE.match(word) else pd.NaT
    return None if moment is pd.NaT else moment


def misread(words: pd.Series) -> str | None:
    """Return an example, if nearly all the words are numbers or dates of some form."""
    plain = pd.to_numeric(words, errors="coerce").notna() | words.map(ISO_DATE.match).notna()
    formatted = words.map(AMBIGUOUS.match).notna()
    odd = words[formatted & ~plain] if (formatted & ~plain).any() else words[~plain]
    return odd.iloc[0] if len(odd) and (plain | formatted).mean() >= 0.9 else None


def as_numbers(column: pd.Series, markers: tuple[str, ...] = ()) -> Array:
    """Return a column as floats, with NaN for gaps. Refuse text and infinity, naming the column."""
    try:
        if column.dtype.kind in "iufb":
            values = column.to_numpy(np.float64, na_value=np.nan)
        elif _inferred(column) in _NUMBERS:
            values = np.where(column.isna(), np.nan, column.to_numpy()).astype(np.float64)
        else:
            found, words = distinct_texts(column)
            texts = ["nan" if word is None or word in markers else word for word in words]
            values = np.array([float(TRUTH.get(text.lower(), text)) for text in texts])[found]
    except (TypeError, ValueError) as error:
        raise ValueError(f"Column {column.name!r} held numbers at fit, but: {error}.") from None
    if np.isinf(values).any():
        raise ValueError(
            f"Column {column.name!r} contains infinity in row {np.isinf(values).argmax()}. "
            "Replace it with NaN or a finite value."
        )
    return values


def _inferred(column: pd.Series) -> str:
    return pd.api.types.infer_dtype(column) if column.dtype == object else ""


def kind_of(column: pd.Series) -> str:
    if column.dtype.kind == "c":
        raise ValueError(f"Complex data not supported (column {column.name!r}).")
    if isinstance(column.dtype, pd.CategoricalDtype):
        return "category"
    inferred = _inferred(column)
    if column.dtype.kind in "iufb" or inferred in _NUMBERS:
        return "number"
    if column.dtype.kind == "m" or inferred == "timedelta":
        return "duration"
    dates = column.dtype.kind == "M" or isinstance(column.dtype, pd.PeriodDtype)
    return "date" if dates or inferred in ("datetime", "datetime64", "date") else "text"


def is_zoned(column: pd.Series, days: Array) -> bool | None:
    """Whether the first date has an offset from UTC; None if that is zero, or there is no date."""
    if not len(rows := np.flatnonzero(~np.isnan(days))):
        return None
    first = column.iloc[rows[0]]
    offset = None if isinstance(first, pd.Period) else pd.Timestamp(first).utcoffset()
    return False if offset is None else bool(offset) or None


def as_duration(column: pd.Series) -> Array:
    if column.dtype.kind == "m" or _inferred(column) == "timedelta":
        return (pd.to_timedelta(column) / pd.Timedelta(days=1)).to_numpy(float, na_value=np.nan)
    found, words = distinct_texts(column)
    if odd := next((word for word in words if word and not DURATION.match(word)), None):
        raise ValueError(f"Column {column.name!r} held durations at fit, but now holds {odd!r}.")
    full = [f"{word}:00" if word and word.count(":") == 1 else word for word in words]
    return (pd.to_timedelta(full) / pd.Timedelta(days=1)).to_numpy(float)[found]


def as_days(column: pd.Series, markers: tuple[str, ...]) -> Array:
    try:
        if column.dtype.kind in "iufb" and column.notna().any():
            raise ValueError("it now holds numbers")
        if isinstance(column.dtype, pd.PeriodDtype):
            column = column.dt.to_timestamp()
        elif kind_of(column) in ("text", "category"):
            found, words = distinct_texts(column)
            texts = np.array([None if word in markers else word for word in words], dtype=object)
            column = pd.Series(texts[found], name=column.name, dtype=object)
        moments = pd.to_datetime(column, format="ISO8601", utc=True).dt.tz_localize(None)
    except (TypeError, ValueError) as error:
        cause = str(error).partition(". You might")[0]
        raise ValueError(f"Column {column.name!r} held dates at fit, but: {cause}.") from None
    return (moments.to_numpy("datetime64[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "D")


def distinct_texts(column: pd.Series) -> tuple[Array, list[Any]]:
    """Return an index per row into the distinct values as text, where None is a gap or a blank."""
    try:
        found, values = pd.factorize(column)
    except TypeError as error:
        raise TypeError(
            f"Column {column.name!r}: each argument must be a string, a number or a date ({error})."
        ) from None
    texts = [*map(_as_text, values.tolist()), None]
    merged = {text: index for index, text in enumerate(dict.fromkeys(texts))}
    return np.array([merged[text] for text in texts])[found], list(merged)


def _as_text(value: Any) -> str | None:
    """Spell 3.0 as 3: one gap turns a column of integers into floats."""
    whole = isinstance(value, float) and value.is_integer()
    return str(int(value) if whole else value).strip() or None
