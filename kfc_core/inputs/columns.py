"""How one raw column becomes numbers: as a number, a date or a category."""

import re
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from kfc_core.arrays import Array

_ISO_DATE = re.compile(r"\d{4}-\d{2}-\d{2}")
#: Numbers with separators, a currency or a percent sign, and dates with day and month in any order.
_AMBIGUOUS = re.compile(r"(?=.*[,%$€£])[-+$€£ ]*\d[\d.,' ]*[%$€£]?$|\d\d?[/.-]\d\d?[/.-]\d{2,4}\b")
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
class Date:
    """Days since 1970, and the place in each cycle that training covered and varied in."""

    days: Number
    cycles: tuple[str, ...]

    @property
    def suffixes(self) -> list[str]:
        waves = [f" {wave}({cycle})" for cycle in self.cycles for wave in ("sin", "cos")]
        return self.days.suffixes + waves

    def encode(self, column: pd.Series) -> list[Array]:
        days = _as_days(column)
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
        return np.array([self.positions.get(value, -1) for value in values])[found]


Column = Number | Date | Category


def learn_column(column: pd.Series) -> Column:
    """Decide from a training column how to encode it."""
    kind = _kind(column)
    if kind == "number":
        return _number(as_numbers(column))
    if kind == "date":
        return _date(_as_days(column))
    found, values = _factorize(column)
    counts = np.bincount(found, minlength=len(values))
    words = pd.Series([value for value in values if value is not None], dtype=object)
    if kind == "text":
        probe = words[:100]
        if len(probe) and probe.map(_ISO_DATE.match).notna().all():
            if pd.to_datetime(words, format="ISO8601", utc=True, errors="coerce").notna().all():
                return _date(_as_days(column))
        elif pd.to_numeric(probe, errors="coerce").isna().sum() <= 3:
            markers = tuple(words[pd.to_numeric(words, errors="coerce").isna()])
            plain = not any(map(_AMBIGUOUS.match, markers))
            if not markers or (plain and len(markers) <= 3 and len(words) >= 10 + len(markers)):
                return _number(as_numbers(column, markers), markers)
        if len(words) >= 10 and (odd := _misread(probe)):
            warnings.warn(
                f"Column {column.name!r} looks like numbers or dates, such as {odd!r}, in a form "
                "that could be read in several ways, so it is taken as categories. Convert it "
                "first, or give it the dtype 'category' if that is meant.",
                stacklevel=2,
            )
    common = [value for value, count in zip(values, counts, strict=True) if count > 1]
    ordered = sorted(common, key=lambda value: (value is None, value))
    return Category({value: position for position, value in enumerate(ordered)})


def _misread(words: pd.Series) -> str | None:
    """Return an example, if nearly all the words are numbers or dates of some form."""
    plain = pd.to_numeric(words, errors="coerce").notna() | words.map(_ISO_DATE.match).notna()
    formatted = words.map(_AMBIGUOUS.match).notna()
    odd = words[~plain]
    return odd.iloc[0] if len(odd) and (plain | formatted).mean() >= 0.9 else None


def as_numbers(column: pd.Series, markers: tuple[str, ...] = ()) -> Array:
    """Return a column as floats, with NaN for gaps. Refuse text and infinity, naming the column."""
    if column.dtype.kind == "m" or _inferred(column) == "timedelta":
        return (pd.to_timedelta(column) / pd.Timedelta(days=1)).to_numpy(float, na_value=np.nan)
    try:
        if column.dtype.kind in "iufb":
            values = column.to_numpy(np.float64, na_value=np.nan)
        elif _inferred(column) in _NUMBERS:
            values = np.where(column.isna(), np.nan, column.to_numpy()).astype(np.float64)
        else:
            found, words = _factorize(column)
            parsed = [np.nan if word is None or word in markers else float(word) for word in words]
            values = np.array(parsed)[found]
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
    if column.dtype.kind in "iufbm" or inferred in (*_NUMBERS, "timedelta"):
        return "number"
    dates = column.dtype.kind == "M" or inferred in ("datetime", "datetime64", "date")
    return "date" if dates else "text"


def _number(values: Array, markers: tuple[str, ...] = ()) -> Number:
    seen = values[~np.isnan(values)]
    median = float(np.median(seen[:: len(seen) // 20_000 + 1])) if len(seen) else 0.0
    return Number(median, 0 < len(seen) < len(values), markers)


def _date(days: Array) -> Date:
    seen = days[~np.isnan(days)]
    cycles = [
        name
        for name, length in _CYCLES.items()
        if len(seen) and np.ptp(seen) > length and np.ptp(seen % length) > 1e-6
    ]
    return Date(_number(days), tuple(cycles))


def _as_days(column: pd.Series) -> Array:
    try:
        if column.dtype.kind in "iufb" and column.notna().any():
            raise ValueError("it now holds numbers")
        moments = pd.to_datetime(column, format="ISO8601", utc=True).dt.tz_localize(None)
    except (TypeError, ValueError) as error:
        raise ValueError(f"Column {column.name!r} held dates at fit, but: {error}.") from None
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
