"""Read dates and durations as days. pandas parses them; only the day's place is settled here."""

import re
import statistics
from datetime import timedelta
from typing import Any

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from kfc_core.arrays import Array, Rows
from kfc_core.data.cells import FEW_ROWS

#: Cycles that a date may follow, with their length in days.
CYCLES = {"year": 365.2425, "week": 7.0, "day": 1.0}
#: A duration as pandas and Python write it, or a time of day.
CLOCK = r"(-?\d+ days?,? ?\+?)?(\d\d?:[0-5]\d:[0-5]\d(\.\d+)?|([01]?\d|2[0-4]):[0-5]\d)?"
#: Hours and minutes, or minutes and seconds. Only a longer time beside them would tell which.
_TWO_PARTS = r"\d\d?:[0-5]\d"
_YEAR_LAST = re.compile(r"(?<![\d/.-])(\d\d?)[/.-](\d\d?)[/.-](\d{4})(?!\d)")
_YEAR = re.compile(r"(?<![\d:])\d{4}(?!\d)")
_USUAL_YEAR = re.compile(r"(?<!\d)(1[6-9]|2[01])\d\d(?!\d)")
_ORDERS = {True: "day first", False: "month first", None: "year first, or a named month"}
_LONGEST = 60  # characters of a date
_MICROSECONDS = 86_400e6  # in a day


def as_days(times: Rows) -> Array:
    """Return a pandas array of durations in days, or one of dates in days since 1970 in UTC."""
    exact = np.asarray(times, dtype=f"{times.dtype.kind}8[us]")
    return np.where(np.isnat(exact), np.nan, exact.view(np.int64) / _MICROSECONDS)


def duration_styles(words: list[str]) -> list[dict[str, Any]]:
    """Return the pattern of a column's durations, or none for a mix of 59:59 and 1:00:01."""
    short = [word for word in words if re.fullmatch(_TWO_PARTS, word)]
    if short and any(word.count(":") == 2 for word in words):
        return []
    pattern = CLOCK if all(re.fullmatch(CLOCK, word) for word in short) else _TWO_PARTS
    return [{"pattern": pattern, "format": "hours first"}]


def read_durations(words: list[str], style: dict[str, Any]) -> Array:
    """Return each word's duration or time of day in days, or NaN."""
    fitting = [word if re.fullmatch(style["pattern"], word) else "" for word in words]
    return as_days(pd.to_timedelta([word + ":00" * (word.count(":") == 1) for word in fitting]))


def date_styles(words: list[str]) -> list[dict[str, Any]]:
    """Return whether the day comes first in dates like 01/02/2024: both if unclear, or None."""
    if 2 * sum(bool(_USUAL_YEAR.search(word)) for word in words[:100]) <= len(words[:100]):
        return []  # codes, such as 4521-01
    if not (found := _YEAR_LAST.findall("\n".join(w for w in words if not w[:4].isdigit()))):
        return [{"day_first": None, "format": _ORDERS[None]}]
    firsts, seconds = (max(int(parts[side]) for parts in found) for side in (0, 1))
    orders = [firsts > 12] if (firsts > 12) != (seconds > 12) else [True, False]
    return [{"day_first": order, "format": _ORDERS[order]} for order in orders]


def read_dates(words: list[str], style: dict[str, Any]) -> Array:
    """Return each word's days since 1970, or NaN."""
    days, day_first = np.full(len(words), np.nan), style["day_first"]
    if step := len(words) // (FEW_ROWS + 1):  # most words share a format, which is read at once
        texts = words if day_first is None else [_year_first(word, day_first) for word in words]
        form = statistics.mode(map(_format, texts[:: step * 4]))
        found = as_days(pd.to_datetime(texts, format=form, utc=True, errors="coerce").array)
        expected = [_days(word, day_first) for word in words[::step]]
        if not (abs(found[::step] - expected) > 0).any():  # a guess can be wrong
            days = found
    for index in np.flatnonzero(np.isnan(days)):
        days[index] = _days(words[index], day_first)
    return days


def zones(raw: Rows, known: Array, day_first: bool | None) -> set[bool]:
    """Return whether some ``known`` rows have a time zone. UTC suits both kinds: it is left out."""
    values = [raw[row] for row in np.flatnonzero(known)[:: known.sum() // FEW_ROWS + 1]]
    moments = [_timestamp(cell, day_first) if isinstance(cell, str) else cell for cell in values]
    found = [getattr(moment, "tzinfo", None) for moment in moments]
    # Only a zone that never changes its clocks has an offset without a date.
    return {zone is not None for zone in found if not zone or zone.utcoffset(None) != timedelta(0)}


def _year_first(word: str, day_first: bool | None) -> str:
    """Spell 01/02/2024 with its year first. Return "" for what is no date, or an unclear one."""
    if len(word) > _LONGEST or word.isdigit() or not (year := _YEAR.search(word)):
        return ""
    if quarter := re.fullmatch("[-/ ]?[Qq]([1-4])[-/ ]?", word.replace(year[0], "")):
        return f"{year[0]}-{3 * int(quarter[1]) - 2:02}"
    if not (match := _YEAR_LAST.search(word)):
        return word
    day, month = match.group(1, 2) if day_first else match.group(2, 1)
    if day_first is None or int(month) > 12:
        return ""
    return f"{word[: match.start()]}{match[3]}-{month:0>2}-{day:0>2}{word[match.end() :]}"


def _format(text: str) -> str:
    """Guess a date's format. The guess knows months only in title case, and only the morning."""
    text = re.sub("(?i)(?!utc|gmt)\\b[a-z]{3,}", lambda word: word[0].title(), text)
    return guess_datetime_format(text.replace("PM", "AM")) or "ISO8601"


def _timestamp(word: str, day_first: bool | None) -> pd.Timestamp | None:
    try:
        moment = pd.Timestamp(text) if (text := _year_first(word, day_first)) else None
    except (ValueError, OverflowError):
        return None
    return moment if moment and f"{moment.year:04}" in text else None


def _days(word: str, day_first: bool | None) -> float:
    moment = _timestamp(word, day_first)
    return int(moment.asm8.astype("M8[us]").view(np.int64)) / _MICROSECONDS if moment else np.nan
