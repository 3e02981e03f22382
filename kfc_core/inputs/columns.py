"""How one raw column becomes numbers: as a number, a duration, a date or a category."""

import re
import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd

from kfc_core.arrays import Array
from kfc_core.inputs.cells import (
    AMBIGUOUS,
    DURATION,
    GAP_WORDS,
    ISO_DATE,
    TRUTH,
    as_days,
    as_duration,
    as_numbers,
    distinct_texts,
    is_zoned,
    kind_of,
    meaning,
    misread,
)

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
        return self.days.fill(as_duration(column))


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
        days = as_days(column, self.days.markers)
        if {self.zoned, is_zoned(column, days)} == {True, False}:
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
        found, values = distinct_texts(column)
        places = [self.positions.get(value, -1) for value in values]
        unseen = {i: meaning(values[i]) for i, place in enumerate(places) if place < 0}
        if unseen := {i: sense for i, sense in unseen.items() if sense is not None}:
            # A reader that guesses types turns "01" into 1, or "true" into True, in some batches.
            known = {meaning(value): place for value, place in self.positions.items()}
            for i, sense in unseen.items():
                places[i] = known.get(sense, -1)
        return np.array(places)[found]


Column = Number | Duration | Empty | Date | Category


def learn_column(column: pd.Series, counts: Array | None) -> Column:
    """Decide from a training column how to encode it."""
    kind = kind_of(column)
    if column.isna().all():
        return Empty()
    if kind == "number":
        return _number(as_numbers(column))
    if kind == "duration":
        return Duration(_number(as_duration(column)))
    if kind == "date":
        return _date(column)
    found, values = distinct_texts(column)
    words = pd.Series([value for value in values if value is not None], dtype=object)
    if not len(words):
        return Empty()
    if kind == "text" and (parsed := _learn_text(column, words)):
        return parsed
    counts = np.bincount(found, counts, minlength=len(values))
    common = [value for value, count in zip(values, counts, strict=True) if count >= 2]
    ordered = sorted(common, key=lambda value: (value is None, value))
    return Category({value: position for position, value in enumerate(ordered)})


def _learn_text(column: pd.Series, words: pd.Series) -> Column | None:
    """Return an encoding if a text column's distinct ``words`` are numbers, dates or durations."""
    probe = words[:100]
    if all(word.lower() in TRUTH for word in words):
        return _number(as_numbers(column))
    if all(map(DURATION.match, words)):
        return Duration(_number(as_duration(column)))
    if probe.map(ISO_DATE.match).notna().mean() > 0.5:
        moments = pd.to_datetime(words, format="ISO8601", utc=True, errors="coerce")
        markers = tuple(words[moments.isna()])
        if _stand_for_gaps(markers, words) and not re.search("[1-9]", "".join(markers)):
            return _date(column, markers)
    elif pd.to_numeric(probe, errors="coerce").notna().mean() > 0.5:
        markers = tuple(words[pd.to_numeric(words, errors="coerce").isna()])
        if _stand_for_gaps(markers, words) and not any(map(AMBIGUOUS.match, markers)):
            return _number(as_numbers(column, markers), markers)
    if len(words) >= 10 and (odd := misread(words[:: len(words) // 1000 + 1])):
        warnings.warn(
            f"Column {column.name!r} looks like numbers or dates, but {odd!r} is none, or "
            "could be read in several ways, so it is taken as categories. Convert it "
            "first, or give it the dtype 'category' if that is meant.",
            stacklevel=2,
        )
    return None


def _stand_for_gaps(markers: tuple[str, ...], words: pd.Series) -> bool:
    """Whether the words that could not be read all mean a gap, or are few beside many others."""
    most = np.clip(len(words) // 10, 3, 10)
    few = bool(len(markers) <= most and len(words) >= 10 + len(markers))
    return few or all(marker.lower() in GAP_WORDS for marker in markers)


def _number(values: Array, markers: tuple[str, ...] = ()) -> Number:
    seen = values[~np.isnan(values)]
    median = float(np.median(seen[:: len(seen) // 20_000 + 1])) if len(seen) else 0.0
    return Number(median, 0 < len(seen) < len(values), markers)


def _date(column: pd.Series, markers: tuple[str, ...] = ()) -> Date:
    days = as_days(column, markers)
    seen = days[~np.isnan(days)]
    cycles = [
        name
        for name, length in _CYCLES.items()
        if len(seen) and np.ptp(seen) > length and np.ptp(seen % length) > 1e-6
    ]
    return Date(_number(days, markers), tuple(cycles), is_zoned(column, days))
