"""Learn how one raw column becomes numbers, as a plain dict, and apply that."""

import re
import warnings
from collections import Counter
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype
from pandas.arrays import DatetimeArray, PeriodArray, TimedeltaArray

from kfc_core.arrays import Array, Rows
from kfc_core.data import dates
from kfc_core.data.amounts import number_styles, read_numbers
from kfc_core.data.cells import ERASED_WORDS, as_text, distinct, fold, means_missing, normal_form

#: The keys are described under ``columns_`` in `TableEncoder`.
Column = dict[str, Any]

EMPTY: Column = {"kind": "empty", "known": 0.0, "median": 0.0, "flagged": False}
EMPTY |= {"words": (), "missing": (), "cycles": ()}
NUMBER = EMPTY | {"kind": "number", "affixes": ("", ""), "decimal": "."}
DATE = EMPTY | {"kind": "date", "day_first": None}
DURATION = EMPTY | {"kind": "duration"}

_NUMERIC = {"integer", "floating", "mixed-integer-float", "decimal", "boolean"}
#: With fewer distinct values, a column loses nothing as categories, whatever its text means.
_FEW_LEVELS = 10
#: A column with more words than this among its numbers or dates mixes formats.
_MOST_WORDS = 10
#: A column is reported as lost in a batch of so many rows, if chance is less likely than this.
_BATCH, _CHANCE = 50, 1e-6
#: Numbers this many times smaller than the usual percentage are nearer to its fraction than to it.
_FAR_BELOW = 10
#: So many distinct words show whether a column is worth parsing; so many rows give its median.
_PROBE, MEDIAN_ROWS = 50, 20_000


def learn_column(name: Any, raw: Rows, counts: Array | None) -> Column:
    """Decide from a training column how to encode it. ``counts`` are the rows' weights."""
    if raw.dtype.kind == "c":
        raise ValueError(f"Complex data not supported (column {name!r}).")
    if _is_numeric(raw):
        return _with_statistics(NUMBER, name, raw)
    if isinstance(raw, DatetimeArray | PeriodArray | TimedeltaArray):
        return _with_statistics(DURATION if raw.dtype.kind == "m" else DATE, name, raw)
    try:
        found, values = distinct(raw)
    except TypeError as error:
        raise TypeError(f"Column {name!r}: argument must be a string or a number.") from error
    totals = np.bincount(found % len(values), counts, len(values)).tolist()
    rows: Counter[Any] = Counter()
    for word, count in zip(map(as_text, values), totals, strict=True):
        rows[word] = rows.get(word, 0) + count
    if not (words := [word for word in rows if word is not None]):
        return dict(EMPTY)
    if isinstance(raw, pd.Categorical):
        return _category(rows)
    if len(readings := _readings(words)) == 1:
        column, others = readings[0]
        rare = sorted(word for word in others if rows[word] < 2)
        if odd := next((word for word in rare if re.search("[1-9]", word)), None):
            _warn(name, f"{odd!r} is unlike the others, so it counts as missing")
        marks = {"words": tuple(sorted({*others} - {*rare})), "missing": tuple(rare)}
        return _with_statistics(column | marks, name, raw)
    column = _category(rows)
    if readings:
        _warn(name, f"{words[0]!r} can be read in two ways, so it is taken as categories")
    elif sum(rows[word] for word in words) > 2 * column["known"] * rows.total() and _digits(words):
        _warn(name, f"{words[0][:50]!r} and the others fit no format, so most of it is lost")
    return column


def _warn(name: Any, cause: str) -> None:
    warnings.warn(
        f"Column {name!r} looks like numbers or dates, but {cause}. Convert it first, as with "
        "pd.to_numeric or pd.to_datetime, or give it the dtype 'category' if it holds codes.",
        stacklevel=2,
    )


def _is_numeric(raw: Rows) -> bool:
    objects = type(raw) is np.ndarray and raw.dtype == object
    return infer_dtype(raw) in _NUMERIC if objects else raw.dtype.kind in "iufb"


def _digits(words: list[str]) -> bool:
    """Whether many words are mostly digits. A name and a serial number, as in ``C0017``, is not."""
    text = "".join(word for word in words[:_PROBE] if not re.fullmatch(r"\D*[^\d\s]\d+", word))
    digits = sum(map(str.isdigit, text))
    return len(words) >= _FEW_LEVELS and digits >= max(sum(map(str.isalpha, text)), _FEW_LEVELS)


def _readings(words: list[str]) -> list[tuple[Column, list[str]]]:
    """Return each way to read words as durations, numbers or dates, with the words it leaves."""
    words = [word for word in words if not means_missing(word)]
    most_left = min(max(len(words) // 10, 3), _MOST_WORDS, max(len(words) - _FEW_LEVELS, 0))

    def tried(base: Column, some: list[str]) -> list[tuple[Column, list[str]]]:
        styles: list[Column] = number_styles(some) if base is NUMBER else [{}]
        if base is DATE:
            styles = [{"day_first": order} for order in dates.day_orders(some)]
        columns = [base | style for style in styles]
        return [(one, [*compress(some, np.isnan(_parse(one, some)))]) for one in columns]

    probe = words[:: len(words) // _PROBE + 1]
    for base in (DURATION, NUMBER, DATE):
        if any(len(left) < len(probe) / 2 for _, left in tried(base, probe)):
            return [(one, left) for one, left in tried(base, words) if len(left) <= most_left]
    return []


def _category(rows: Counter[Any]) -> Column:
    """Keep the levels of two rows or more, each under its commonest spelling."""
    if any(word and len(word) > 2 for word in rows):  # in short codes, as Aa and aa, case counts
        spelling: dict[Any, Any] = {}
        for word, _ in rows.most_common():
            if word and (usual := spelling.setdefault(fold(word), word)) != word:
                rows[usual] += rows.pop(word)
    levels = sorted(word for word, count in rows.items() if word and count >= 2)
    known = sum(rows[word] for word in levels) / rows.total()
    column: Column = category([*levels, *[None] * (rows[None] >= 2)]) | {"known": known}
    # A CSV or Excel file turns words such as None into missing values: each stands for the other.
    erased, codes = [word for word in ERASED_WORDS if word in levels], column["levels"]
    if None in codes:
        column["spellings"] = (
            dict.fromkeys(map(fold, ERASED_WORDS), codes[None]) | column["spellings"]
        )
    elif len(erased) == 1:
        column["spellings"][None] = codes[erased[0]]
        erased = []  # a missing value reads as that word, so there is no loss to warn of
    return column | {"erasable": {word: rows[word] / rows.total() for word in erased}}


def category(levels: list[Any]) -> Column:
    """Return the encoding of a column with these levels, where None stands for a missing value."""
    codes = {level: code for code, level in enumerate(levels)}
    forms = {normal_form(level): code for level, code in codes.items() if level is not None}
    return {"kind": "category", "levels": codes, "spellings": forms, "known": 0.0}


def _with_statistics(column: Column, name: Any, raw: Rows) -> Column:
    values, marks = _read(column, name, raw)
    seen = values[known := ~np.isnan(values)]
    if not len(seen):
        return dict(EMPTY)
    median = float(np.median(seen[:: len(seen) // MEDIAN_ROWS + 1]))
    flagged = len(seen) + int(sum(map(np.sum, marks))) < len(values)
    column = column | {"median": median, "flagged": flagged, "known": len(seen) / len(values)}
    if column["kind"] == "date":
        spanned = {cycle: days for cycle, days in dates.CYCLES.items() if np.ptp(seen) > days}
        cycles = tuple(cycle for cycle, days in spanned.items() if np.ptp(seen % days) > 1e-6)
        zoned = dates.has_zone(raw[known.argmax()], column["day_first"])
        column |= {"cycles": cycles, "zoned": zoned}
    return column


def suffixes(column: Column) -> list[str]:
    """Return what each output adds to the column's name; for a category, each indicator."""
    if column["kind"] == "category":
        return [" is missing" if level is None else f"={level}" for level in column["levels"]]
    waves = [f" {wave}({cycle})" for cycle in column["cycles"] for wave in ("sin", "cos")]
    return ["", *[" is missing"] * column["flagged"], *(f"={w}" for w in column["words"]), *waves]


def encode_column(column: Column, name: Any, raw: Rows) -> list[Array]:
    """Return a column's outputs. That of a category is its codes, with -1 for no level."""
    if column["kind"] == "empty":
        return [np.zeros(len(raw))]
    if column["kind"] == "category":
        return [_codes(column, name, raw)] if column["levels"] else []
    values, marks = _read(column, name, raw)
    absent = np.isnan(values)
    n_absent = np.count_nonzero(absent)
    if n_absent == len(raw) >= _BATCH and not any(map(np.any, marks)):
        _warn_if_lost(column, name, raw)
    flag = [absent > sum(marks) if marks else absent] if column["flagged"] else []
    outputs = [np.where(absent, column["median"], values) if n_absent else values, *flag, *marks]
    if column.get("zoned") is not None and n_absent < len(raw):
        zoned = dates.has_zone(raw[absent.argmin()], column["day_first"])
        if zoned not in (None, column["zoned"]):
            raise ValueError(
                f"Column {name!r} had {'no' if zoned else 'a'} time zone at fit, and now has "
                f"{'one' if zoned else 'none'}. Use tz_localize to make them agree."
            )
    if column["cycles"]:
        turns = values / np.array([[dates.CYCLES[cycle]] for cycle in column["cycles"]])
        waves = np.where(absent, 0, np.exp(2j * np.pi * (turns - np.floor(turns))))
        outputs += [part for wave in waves for part in (wave.imag, wave.real)]
    return outputs


def _codes(column: Column, name: Any, raw: Rows) -> Array:
    levels, spellings = column["levels"], column["spellings"]
    found, values = distinct(raw)
    codes = [
        levels[word] if word in levels else spellings.get(word and normal_form(word), -1)
        for word in map(as_text, values)
    ]
    if len(raw) >= _BATCH and {*codes} <= {-1, levels.get(None)}:
        _warn_if_lost(column, name, raw)
    for word, share in column.get("erasable", {}).items():
        if levels[word] not in codes and (1 - share) ** len(raw) < _CHANCE and pd.isna(raw).any():
            warnings.warn(
                f"Column {name!r} held {word!r} in {share:.0%} of the rows at fit, and now never. "
                "pandas reads that word as a missing value, unless you pass keep_default_na=False.",
                stacklevel=2,
            )
    return np.array(codes)[found]


def _warn_if_lost(column: Column, name: Any, raw: Rows) -> None:
    if (1 - column["known"]) ** len(raw) < _CHANCE:
        warnings.warn(
            f"Column {name!r} is missing or unseen in all {len(raw)} rows (the first holds "
            f"{raw[0]!r}), but was known in {column['known']:.0%} of the rows at fit. It cannot "
            "inform these predictions: check that it is filled and spelled as in training.",
            stacklevel=2,
        )


def _warn_of_fractions(column: Column, name: Any, values: Array) -> None:
    if 0 < (largest := np.fmax.reduce(np.abs(values))) < abs(column["median"]) / _FAR_BELOW:
        warnings.warn(
            f"Column {name!r} held percentages around {column['median']:g}% at fit, and now holds "
            f"numbers up to {largest:g}, read as {largest:g}%. If they are fractions, as a "
            "spreadsheet stores percentages, multiply them by 100.",
            stacklevel=2,
        )


def _parse(column: Column, words: list[str]) -> Array:
    if column["kind"] == "number":
        return read_numbers(words, column["affixes"], column["decimal"])
    if column["kind"] == "date":
        return dates.read_dates(words, column["day_first"])
    return dates.read_durations(words)


def _read(column: Column, name: Any, raw: Rows) -> tuple[Array, list[Array]]:
    """Return a column as floats, NaN where it has none, and where each of its ``words`` stands."""
    kind, marks = column["kind"], [np.zeros(len(raw), bool) for _ in column["words"]]
    if kind != "number" and isinstance(raw, DatetimeArray if kind == "date" else TimedeltaArray):
        return dates.as_days(raw), marks
    if kind == "number" and _is_numeric(raw):
        try:
            values = np.asarray(raw, dtype=np.float64)
        except (TypeError, ValueError):  # pd.NA
            values = pd.Series(raw).to_numpy(np.float64, na_value=np.nan)
        if column["affixes"][1] == "%":
            _warn_of_fractions(column, name, values)
    else:
        found, cells = distinct(raw)
        words = [as_text(getattr(cell, "start_time", cell)) or "nan" for cell in cells]  # periods
        values = _parse(column, words)
        for word in compress(words, np.isnan(values)):
            if word not in column["words"] + column["missing"] and not means_missing(word):
                raise ValueError(f"Column {name!r} held {kind}s at fit, but now holds {word!r}.")
        values = values[found]
        marks = [np.array([word == mark for word in words])[found] for mark in column["words"]]
    if np.count_nonzero(np.isinf(values)):
        raise ValueError(
            f"Column {name!r} contains infinity in row {np.isinf(values).argmax()}. Replace it "
            "with NaN or a finite value."
        )
    return values, marks
