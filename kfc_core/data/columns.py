"""Learn how one raw column becomes numbers, as a plain dict, and apply that.

What a user should know of a column goes into ``notes``, in words that follow the column's name.
"""

import re
from collections import Counter
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype
from pandas.arrays import DatetimeArray, PeriodArray, TimedeltaArray

from kfc_core.arrays import Array, Rows
from kfc_core.data import cells, dates
from kfc_core.data.amounts import number_styles, read_numbers

#: The keys are described under ``columns_`` in `TableEncoder`.
Column = dict[str, Any]

EMPTY: Column = {"kind": "empty", "format": "as given", "example": None, "unread": 0.0}
EMPTY |= {
    "known": 1.0,
    "median": 0.0,
    "flagged": False,
    "words": {},
    "lenient": False,
    "cycles": (),
}
NUMBER = EMPTY | {"kind": "number", "affixes": ("", ""), "decimal": "."}
DATE = EMPTY | {"kind": "date", "day_first": None, "zoned": None}
DURATION = EMPTY | {"kind": "duration", "pattern": dates.CLOCK}
CATEGORY = EMPTY | {"kind": "category", "ranks": 0, "cases": {}, "erasable": {}}

_STYLES: Any = (DURATION, dates.duration_styles), (NUMBER, number_styles), (DATE, dates.date_styles)
_READERS = {"duration": dates.read_durations, "number": read_numbers, "date": dates.read_dates}
_NUMERIC = {"integer", "floating", "mixed-integer-float", "decimal", "boolean"}
#: With fewer distinct values, a column loses nothing as categories, whatever its text means.
FEW_LEVELS = 10
#: So many distinct words show what a column holds; so many rows give its median.
_PROBE, MEDIAN_ROWS = 50, 20_000
#: Amounts and dates use no more words than this, such as units and months. Addresses do.
_MOST_UNITS = 24
#: A name that is no month, and a serial number: "shop 12", "C17x" and "v1.2", but not "CZK 15".
_MONTH = "(jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec)(r?uary|ch|il|e|y|ust|t|t?ember|ober)?"
_SERIAL = rf"(?!{_MONTH}[\W\d])([a-z]\D{{4,}}|\D*[a-z#_]-?)\d\w*(\.\d\d?)*|#\S+"
#: A number with words on both sides is part of a name, as in "no. 260 high street".
_SERIAL += r"|[a-z]\D*\d+( [a-z]+){2,}"
#: A column is reported as lost in a batch of so many rows, if chance is less likely than this.
BATCH, _CHANCE = 50, 1e-6


def learn_column(name: Any, raw: Rows, counts: Array | None, notes: list[str]) -> Column:
    """Decide from a training column how to encode it. ``counts`` are the rows' weights."""
    if _is_numeric(raw):
        return _with_statistics(NUMBER, raw)
    if isinstance(raw, DatetimeArray | PeriodArray | TimedeltaArray):
        return _with_statistics(DURATION if raw.dtype.kind == "m" else DATE, raw)
    found, spelled = cells.distinct_words(raw)
    merged, words = pd.factorize(np.array(spelled, dtype=object))  # as 3 and "3 " are
    totals = np.bincount(merged[found], counts, len(words))
    rows = Counter(dict(zip(words[totals > 0].tolist(), totals[totals > 0].tolist(), strict=True)))
    if not any(rows):
        return dict(EMPTY)
    if isinstance(raw, pd.Categorical):
        return _category(rows, [*map(cells.as_text, raw.categories)] if raw.ordered else [])
    if amounts := _as_amounts(rows, notes):
        return _with_statistics(amounts, raw)
    column = _category(rows, [])
    notes[:] = notes or _doubts(name, [*filter(None, rows)], column["known"])
    return column


def _is_numeric(raw: Rows) -> bool:
    if raw.dtype.kind == "c":
        raise ValueError("is refused: Complex data not supported")
    objects = type(raw) is np.ndarray and raw.dtype == object
    return infer_dtype(raw) in _NUMERIC if objects else raw.dtype.kind in "iufb"


def _as_amounts(rows: Counter[str], notes: list[str]) -> Column | None:
    """Return the format of text that spells durations, numbers or dates, or else None."""
    words = [word for word in rows if word.casefold() not in cells.MISSING_WORDS]
    if not (readings := _readings(words, rows)):
        return None
    column, values = readings[0]
    if (differ := abs(values - readings[-1][1]) > 0).any():
        word, value = words[differ.argmax()], values[differ.argmax()]
        taken = f"{value:g}" if column["kind"] == "number" else "a category"
        notes.append(f"holds {word!r}, which can be read in two ways, and is taken as {taken}")
        if column["kind"] != "number":  # a wrong guess would shuffle dates, not just rescale
            return None
    unread = sorted(compress(words, np.isnan(values)))
    repeated = _coded({word: rows[word] for word in unread})
    lenient = len(repeated) < len(unread)
    if column.get("affixes") == ("", ""):  # with a unit, they are amounts
        repeated = _coded({word: rows[word] for word in [*unread, *_padded(words, rows)]})
    share = sum(rows[word] for word in unread) / rows.total()
    # Two words that recur, such as "<20" and ">80", are the ends of a scale: nothing is amiss.
    odd = [word for word in unread if re.search("[1-9]", word) or len(unread) > FEW_LEVELS]
    if len(odd) > 2 or not all(word in repeated for word in odd):
        notes.append(f"holds {column['kind']}s, but {share:.1%} are not read, such as {odd[0]!r}")
    # A few numbers that recur may as well be levels, as "0_no" and "1st" are, with others to come.
    if column["kind"] == "number" and len(words) < min(FEW_LEVELS, rows.total() / 2):
        column["may_be_levels"] = True
    return column | {"words": repeated, "lenient": lenient, "unread": share}


def _padded(words: list[str], rows: Counter[str]) -> list[str]:
    """Return the decimals that only add a 0 to another that recurs, as version 3.10 does to 3.1.

    That 0 may mean something or not, so the model gets both the number and the word.
    """
    return [w for w in words if w[-1] == "0" and "." in w[:-2] and rows[w[:-1]] >= 2]


def _readings(words: list[str], rows: Counter[str]) -> list[tuple[Column, Array]]:
    """Return each way to read most of the words or rows, with the words' values."""
    probe = words[:_PROBE] + words[_PROBE :: len(words) // _PROBE + 1]
    if not re.search(r"(?i)\d|true|false", "".join(probe)):
        return []
    for base, styles in _STYLES:
        parse, readings = _READERS[base["kind"]], []
        if all(np.isnan(parse(probe, style)).mean() > 3 / 4 for style in styles(probe)):
            continue  # not worth parsing in full
        for style in styles(words):
            read = ~np.isnan(values := parse(words, style))
            share = max(read.mean(), np.average(read, weights=[rows[word] for word in words]))
            if read.all() or (share > 1 / 2 and read.sum() >= FEW_LEVELS):
                readings.append((base | style, values))
        if readings:
            return readings
    return []


def _doubts(name: Any, words: list[str], known: float) -> list[str]:
    """Return a note if text that became categories is mostly amounts, dates or sentences."""
    probe = [cells.fold(word) for word in words[:: len(words) // _PROBE + 1]]
    n_words = len(re.findall(r"(?<!\S)[^\W\d]|[\u3040-\u9fff]", " ".join(probe)))  # or ideographs
    if len(words) >= FEW_LEVELS and known < 1 / 2 and n_words >= 3 * len(probe):
        return [
            f"holds free text, as {words[0][:50]!r}, which is not read. To learn from it, use "
            f"make_pipeline(make_column_transformer((TfidfVectorizer(), {name!r}), "
            "remainder=TableEncoder()), model)"
        ]
    # Bare digits that recur are codes, such as 02134 and 4500-01.
    code = rf"{_SERIAL}|\d+|\d{{4,}}-\d\d?" if known > 1 / 2 else _SERIAL
    amounts = [word for word in probe if re.search(r"\d", word) and not re.fullmatch(code, word)]
    units = set(re.findall(r"[^\W\d]+", " ".join(amounts)))
    if len(amounts) >= max(len(probe) / 2, FEW_LEVELS) and len(units) <= _MOST_UNITS:
        return [f"seems to hold amounts or dates, as {words[0]!r}, but is read as categories"]
    return []


def _category(rows: Counter[str], ordered: list[str]) -> Column:
    """Keep the levels of two rows or more, each under its commonest spelling; or all if ordered."""
    usual: dict[str, str] = {}
    totals, cases = Counter[str](), Counter[str]()
    for word in sorted(sorted(filter(None, rows)), key=rows.__getitem__, reverse=True):
        level = word if ordered else usual.setdefault(cells.fold(word), word)
        totals[level] = totals.get(level, 0) + rows[word]
        # Letter case may be noise, as in Yes and YES, or not, as in mW and MW: the model gets both.
        if word != level and cells.tidy(word) != cells.tidy(level):
            cases[cells.tidy(word)] += rows[word]
    levels = [*dict.fromkeys(filter(None, ordered))] or [*_coded(totals)]
    kept = sum(totals[level] for level in levels)
    codes = {level: code for code, level in enumerate(levels + [""] * (rows[""] >= 2))}
    spellings = {cells.normal_form(level): code for level, code in codes.items()}
    # A CSV or Excel file turns words such as None into missing values: each stands for the other.
    erased = [word for word in cells.ERASED_WORDS if word in codes]
    stand_ins = {word.casefold(): codes[erased[0]] for word in cells.ERASED_WORDS if erased}
    return CATEGORY | {
        "format": f"{len(levels)} {'ordered levels' if ordered else 'levels'}",
        "levels": codes,
        "spellings": stand_ins | spellings,
        "ranks": len(levels) if ordered else 0,
        "cases": _coded(cases),
        "erasable": {word: totals[word] / rows.total() for word in erased[1:]},
        "example": max(levels, key=totals.__getitem__, default=None),
        "known": kept / rows.total(),
        "unread": (totals.total() - kept) / rows.total(),
    }


def _coded(rows: dict[str, int]) -> dict[str, int]:
    """Number the words of two rows or more, in their sorted order."""
    return {word: code for code, word in enumerate(sorted(w for w in rows if rows[w] >= 2))}


def _with_statistics(column: Column, raw: Rows) -> Column:
    values, codes = _read(column, raw, [])
    seen = values[known := ~np.isnan(values)]
    if not len(seen):
        return dict(EMPTY)
    median = float(np.median(seen[:: len(seen) // MEDIAN_ROWS + 1]))
    flagged = len(seen) + np.count_nonzero(codes >= 0) < len(values)
    column = column | {"median": median, "flagged": bool(flagged), "known": len(seen) / len(values)}
    if column["kind"] == "date":
        spanned = {cycle: days for cycle, days in dates.CYCLES.items() if np.ptp(seen) > days}
        cycles = tuple(cycle for cycle, days in spanned.items() if np.ptp(seen % days) > 1e-6)
        zoned = max(dates.zones(raw, known, column["day_first"]), default=None)
        column |= {"cycles": cycles, "zoned": zoned}
    return column | {"example": cells.as_text(raw[known.argmax()])}


def outputs_of(column: Column) -> list[tuple[str, Any]]:
    """Return what each output adds to the column's name, and its levels if it holds codes."""
    if column["kind"] == "category":
        coded = [("", column["levels"]), (" as typed", column["cases"])]
        return [(" rank", {})] * bool(column["ranks"]) + [part for part in coded if part[1]]
    words = column["words"]
    marks = [(" as text", words)] if len(words) > FEW_LEVELS else [(f"={w}", {}) for w in words]
    waves = [f" {wave}({cycle})" for cycle in column["cycles"] for wave in ("sin", "cos")]
    return [("", {}), *[(" is missing", {})] * column["flagged"], *marks, *((w, {}) for w in waves)]


def encode_column(column: Column, raw: Rows, notes: list[str]) -> list[Array]:
    """Return a column's outputs, as `outputs_of` lists them. The code of no level is -1."""
    if column["kind"] == "empty":
        return [np.zeros(len(raw))]
    if column["kind"] == "category":
        return _codes(column, raw, notes) if column["levels"] else []
    values, codes = _read(column, raw, notes)
    absent, n_words = np.isnan(values), len(column["words"])
    if len(raw) >= BATCH and absent.all() and codes.max() < 0:
        _note_if_lost(column, raw, notes)
    outputs = [np.where(absent, column["median"], values)]
    outputs += [absent & (codes < 0)] if column["flagged"] else []
    outputs += [codes] if n_words > FEW_LEVELS else [codes == code for code in range(n_words)]
    if (zoned := column.get("zoned")) is not None:
        if (zones := dates.zones(raw, ~absent, column["day_first"])) == {not zoned}:
            raise ValueError(f"had {'a' if zoned else 'no'} time zone at fit: use tz_localize")
        if len(zones) > 1:
            notes.append("mixes times that have a time zone with others, which are taken as UTC")
    for phase in (values / dates.CYCLES[cycle] for cycle in column["cycles"]):
        wave = np.where(absent, 0, np.exp(2j * np.pi * (phase - np.floor(phase))))
        outputs += [wave.imag, wave.real]
    return outputs


def _codes(column: Column, raw: Rows, notes: list[str]) -> list[Array]:
    levels, spellings, cases = column["levels"], column["spellings"], column["cases"]
    found, words = cells.distinct_words(raw)
    codes = [levels[w] if w in levels else spellings.get(cells.normal_form(w), -1) for w in words]
    if len(raw) >= BATCH and {*codes} <= {-1, levels.get("")}:
        _note_if_lost(column, raw, notes)
    for word, share in column["erasable"].items():
        if levels[word] not in codes and (1 - share) ** len(raw) < _CHANCE and pd.isna(raw).any():
            notes.append(f"has lost {word!r}: pandas erases it, unless keep_default_na=False")
    outputs = [codes]
    if n_ranks := column["ranks"]:  # a value with no rank gets the middle one
        outputs.insert(0, [code if 0 <= code < n_ranks else n_ranks // 2 for code in codes])
    if cases:
        outputs.append([cases.get(cells.tidy(word), -1) for word in words])
    return [np.array(output, dtype=np.float64)[found] for output in outputs]


def _note_if_lost(column: Column, raw: Rows, notes: list[str]) -> None:
    if (1 - column["known"]) ** len(raw) < _CHANCE:
        notes.append(f"is missing or unseen in all {len(raw)} rows, as {raw[0]!r}, unlike at fit")


def _read(column: Column, raw: Rows, notes: list[str]) -> tuple[Array, Array]:
    """Return a column as floats, NaN where it has none; and the codes of its ``words``, or -1."""
    kind, known, codes = column["kind"], column["words"], np.full(len(raw), -1)
    if kind != "number" and isinstance(raw, DatetimeArray if kind == "date" else TimedeltaArray):
        return dates.as_days(raw), codes
    if kind == "number" and _is_numeric(raw):
        try:
            values = np.asarray(raw, dtype=np.float64)
        except (TypeError, ValueError):  # pd.NA
            values = pd.Series(raw).to_numpy(np.float64, na_value=np.nan)
        if known and (lost := np.isin(read_numbers([*known], column), values)).any():
            word = [*known][lost.argmax()]
            notes.append(f"held {word!r} at fit, whose last 0 a number lacks. Read it as text")
        if column["affixes"][1] == "%" and 0 < np.fmax.reduce(abs(values)) < column["median"] / 10:
            notes.append("held percentages at fit. If these are fractions, multiply them by 100")
    else:
        found, words = cells.distinct_words(raw, lambda cell: getattr(cell, "start_time", cell))
        values = _READERS[kind](words, column)
        for word in compress(words, np.isnan(values)):
            # Training shows what to expect: stray values, or other amounts beside its own words.
            expected = column["lenient"] or word in known or (known and re.search("[0-9]", word))
            if expected or word.casefold() in cells.MISSING_WORDS:
                continue
            if not column.get("may_be_levels"):
                raise ValueError(f"held {kind}s at fit, but now holds {word!r}")
            notes.append(f"held a few numbers at fit, so {word!r} is taken as missing")
            break
        values = values[found]
        if known:
            codes = np.array([known.get(word, -1) for word in words])[found]
    if np.count_nonzero(infinite := np.isinf(values)):
        raise ValueError(f"contains infinity in row {infinite.argmax()}. Replace it, as with NaN")
    return values, codes
