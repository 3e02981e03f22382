"""How one raw column becomes numbers: as a number, a duration, a date or a category."""

import re
import warnings
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from kfc_core.arrays import Array

_ISO_DATE = re.compile(r"\d{4}([-/])\d{2}\1\d{2}|(19|20)\d{2}-\d{2}$")
#: A duration as pandas writes it, or a time of day.
_DURATION = re.compile(r"-?\d+ days?( \+?[\d:.]+)?$|\d\d?:[0-5]\d(:[0-5]\d(\.\d+)?)?$")
_PLAIN_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)$")
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
#: Numbers with separators, a currency, a percent sign or a unit, and dates in any other order.
_AMBIGUOUS = re.compile(
    r"(?=.*[,%$€£])[-+$€£ ]*\d[\d.,' ]*[%$€£]?$|-?\d+\.\d+ ?[a-z°/]+$"
    r"|\d\d?[/.-]\d\d?[/.-]\d{2,4}\b"
    rf"|(\w+,? )?(\d\d?[ -]?{_MONTH}|{_MONTH} \d\d?),?[ -]?\d{{2,4}}\b",
    re.IGNORECASE,
)
_TRUTH = {"true": "1", "false": "0"}
_NUMBERS = ("integer", "floating", "mixed-integer-float", "decimal", "boolean", "empty")
#: Cycles that a date may follow, with their length in days.
_CYCLES = {"year": 365.2425, "week": 7.0, "day": 1.0}


@dataclass(frozen=True)
class Number:
    """A numeric column. Gaps get the median, and a flag if training had any.

    ``markers`` are the few words, such as ``"?"``, that stood for a gap in training.
    """

    median: float
    flagged: bool
    markers: tuple[str, ...] = ()

    @property
    def suffixes(self) -> list[str]:
        return ["", " is missing"][: 1 + self.flagged]

    def encode(self, column: pd.Series) -> list[Array]:
        return self.fill(as_numbers(column, self.markers))

    def fill(self, values: Array) -> list[Array]:
        gaps = np.isnan(values)
        return [np.where(gaps, self.median, values), gaps][: 1 + self.flagged]


@dataclass(frozen=True)
class Duration:
    """A length of time, or a time of day, in days."""

    days: Number

    @property
    def suffixes(self) -> list[str]:
        return self.days.suffixes

    def encode(self, column: pd.Series) -> list[Array]:
        return self.days.fill(_as_duration(column))


@dataclass(frozen=True)
class Empty:
    """A column with no value in training. It is 0, whatever it holds later."""

    @property
    def suffixes(self) -> list[str]:
        return [""]

    def encode(self, column: pd.Series) -> list[Array]:
        return [np.zeros(len(column))]


@dataclass(frozen=True)
class Date:
    """Days since 1970, and the place in each cycle that training covered and varied in.

    ``zoned`` says whether training had a time zone. It is None for UTC, which suits both.
    """

    days: Number
    cycles: tuple[str, ...]
    zoned: bool | None

    @property
    def suffixes(self) -> list[str]:
        waves = [f" {wave}({cycle})" for cycle in self.cycles for wave in ("sin", "cos")]
        return self.days.suffixes + waves

    def encode(self, column: pd.Series) -> list[Array]:
        days = _as_days(column, self.days.markers)
        if {self.zoned, _zoned(column, days)} == {True, False}:
            raise ValueError(
                f"Column {column.name!r} had {'a' if self.zoned else 'no'} time zone at fit, and "
                f"now has {'none' if self.zoned else 'one'}. Use tz_localize to make them agree."
            )
        angles = [2 * np.pi * (days / _CYCLES[cycle] % 1) for cycle in self.cycles]
        waves = [np.nan_to_num(wave(angle)) for angle in angles for wave in (np.sin, np.cos)]
        return self.days.fill(days) + waves


@dataclass(frozen=True)
class Category:
    """One indicator per value seen twice or more; a gap is a value. Others get all zeros."""

    positions: dict[str | None, int]

    @property
    def suffixes(self) -> list[str]:
        return [" is missing" if value is None else f"={value}" for value in self.positions]

    def codes(self, column: pd.Series) -> Array:
        found, values = _factorize(column)
        places = [self.positions.get(value, -1) for value in values]
        unseen = {i: _meaning(values[i]) for i, place in enumerate(places) if place < 0}
        if unseen := {i: meaning for i, meaning in unseen.items() if meaning is not None}:
            # A reader that guesses types turns "01" into 1, or "true" into True, in some batches.
            known = {_meaning(value): place for value, place in self.positions.items()}
            for i, meaning in unseen.items():
                places[i] = known.get(meaning, -1)
        return np.array(places)[found]


Column = Number | Duration | Empty | Date | Category


def learn_column(column: pd.Series) -> Column:
    """Decide from a training column how to encode it."""
    kind = _kind(column)
    if column.isna().all():
        return Empty()
    if kind == "number":
        return _number(as_numbers(column))
    if kind == "duration":
        return Duration(_number(_as_duration(column)))
    if kind == "date":
        return _date(column)
    found, values = _factorize(column)
    words = pd.Series([value for value in values if value is not None], dtype=object)
    if not len(words):
        return Empty()
    if kind == "text" and (parsed := _learn_text(column, words)):
        return parsed
    counts = np.bincount(found, minlength=len(values))
    common = [value for value, count in zip(values, counts, strict=True) if count > 1]
    ordered = sorted(common, key=lambda value: (value is None, value))
    return Category({value: position for position, value in enumerate(ordered)})


def _learn_text(column: pd.Series, words: pd.Series) -> Column | None:
    """Return an encoding if a text column's distinct ``words`` are numbers, dates or durations."""
    probe = words[:100]
    if all(word.lower() in _TRUTH for word in words):
        return _number(as_numbers(column))
    if all(map(_DURATION.match, words)):
        return Duration(_number(_as_duration(column)))
    if probe.map(_ISO_DATE.match).notna().mean() > 0.5:
        moments = pd.to_datetime(words, format="ISO8601", utc=True, errors="coerce")
        markers = tuple(words[moments.isna()])
        if _stand_for_gaps(markers, words) and not re.search("[1-9]", "".join(markers)):
            return _date(column, markers)
    elif pd.to_numeric(probe, errors="coerce").notna().mean() > 0.5:
        markers = tuple(words[pd.to_numeric(words, errors="coerce").isna()])
        if _stand_for_gaps(markers, words) and not any(map(_AMBIGUOUS.match, markers)):
            return _number(as_numbers(column, markers), markers)
    if len(words) >= 10 and (odd := _misread(words[:: len(words) // 1000 + 1])):
        warnings.warn(
            f"Column {column.name!r} looks like numbers or dates, such as {odd!r}, in a form "
            "that could be read in several ways, so it is taken as categories. Convert it "
            "first, or give it the dtype 'category' if that is meant.",
            stacklevel=2,
        )
    return None


def _stand_for_gaps(markers: tuple[str, ...], words: pd.Series) -> bool:
    """Whether the words that could not be read are few, beside many that could."""
    most = np.clip(len(words) // 10, 3, 10)
    return not markers or bool(len(markers) <= most and len(words) >= 10 + len(markers))


def _meaning(word: str | None) -> Any:
    """Return the number or the moment that a word spells, or None."""
    if word is None:
        return None
    if _PLAIN_NUMBER.match(word := _TRUTH.get(word.lower(), word)):
        return Decimal(word)
    moment = pd.to_datetime(word, errors="coerce") if _ISO_DATE.match(word) else pd.NaT
    return None if moment is pd.NaT else moment


def _misread(words: pd.Series) -> str | None:
    """Return an example, if nearly all the words are numbers or dates of some form."""
    plain = pd.to_numeric(words, errors="coerce").notna() | words.map(_ISO_DATE.match).notna()
    formatted = words.map(_AMBIGUOUS.match).notna()
    odd = words[~plain]
    return odd.iloc[0] if len(odd) and (plain | formatted).mean() >= 0.9 else None


def as_numbers(column: pd.Series, markers: tuple[str, ...] = ()) -> Array:
    """Return a column as floats, with NaN for gaps. Refuse text and infinity, naming the column."""
    try:
        if column.dtype.kind in "iufb":
            values = column.to_numpy(np.float64, na_value=np.nan)
        elif _inferred(column) in _NUMBERS:
            values = np.where(column.isna(), np.nan, column.to_numpy()).astype(np.float64)
        else:
            found, words = _factorize(column)
            texts = ["nan" if word is None or word in markers else word for word in words]
            values = np.array([float(_TRUTH.get(text.lower(), text)) for text in texts])[found]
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


def _kind(column: pd.Series) -> str:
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


def _number(values: Array, markers: tuple[str, ...] = ()) -> Number:
    seen = values[~np.isnan(values)]
    median = float(np.median(seen[:: len(seen) // 20_000 + 1])) if len(seen) else 0.0
    return Number(median, 0 < len(seen) < len(values), markers)


def _date(column: pd.Series, markers: tuple[str, ...] = ()) -> Date:
    days = _as_days(column, markers)
    seen = days[~np.isnan(days)]
    cycles = [
        name
        for name, length in _CYCLES.items()
        if len(seen) and np.ptp(seen) > length and np.ptp(seen % length) > 1e-6
    ]
    return Date(_number(days, markers), tuple(cycles), _zoned(column, days))


def _zoned(column: pd.Series, days: Array) -> bool | None:
    """Whether the first date has an offset from UTC; None if that is zero, or there is no date."""
    if not len(rows := np.flatnonzero(~np.isnan(days))):
        return None
    first = column.iloc[rows[0]]
    offset = None if isinstance(first, pd.Period) else pd.Timestamp(first).utcoffset()
    return False if offset is None else bool(offset) or None


def _as_duration(column: pd.Series) -> Array:
    if column.dtype.kind == "m" or _inferred(column) == "timedelta":
        return (pd.to_timedelta(column) / pd.Timedelta(days=1)).to_numpy(float, na_value=np.nan)
    found, words = _factorize(column)
    if odd := next((word for word in words if word and not _DURATION.match(word)), None):
        raise ValueError(f"Column {column.name!r} held durations at fit, but now holds {odd!r}.")
    full = [f"{word}:00" if word and word.count(":") == 1 else word for word in words]
    return (pd.to_timedelta(full) / pd.Timedelta(days=1)).to_numpy(float)[found]


def _as_days(column: pd.Series, markers: tuple[str, ...]) -> Array:
    try:
        if column.dtype.kind in "iufb" and column.notna().any():
            raise ValueError("it now holds numbers")
        if isinstance(column.dtype, pd.PeriodDtype):
            column = column.dt.to_timestamp()
        elif _kind(column) in ("text", "category"):
            found, words = _factorize(column)
            texts = np.array([None if word in markers else word for word in words], dtype=object)
            column = pd.Series(texts[found], name=column.name, dtype=object)
        moments = pd.to_datetime(column, format="ISO8601", utc=True).dt.tz_localize(None)
    except (TypeError, ValueError) as error:
        cause = str(error).partition(". You might")[0]
        raise ValueError(f"Column {column.name!r} held dates at fit, but: {cause}.") from None
    return (moments.to_numpy("datetime64[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "D")


def _factorize(column: pd.Series) -> tuple[Array, list[Any]]:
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
