"""Read a column as its distinct values, so that each is looked at once."""

import re
import unicodedata
from collections.abc import Callable
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from kfc_core.arrays import Array, Rows

#: Up to this many rows, reading each cell is quicker than finding the distinct ones first.
FEW_ROWS = 16
MISSING_WORDS = {"", "?", "-", ".", "na", "n/a", "#n/a", "nan", "null", "missing", "unknown"}
#: A missing value, and the words that pandas' readers turn into one though they may be levels.
ERASED_WORDS = ("", "None", "NA", "N/A", "n/a", "NULL", "null")
TRUTH = {"true": "1", "false": "0"}
PLAIN_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e-\d\d?)?")


def distinct_words(
    column: Rows, read: Callable[[Any], Any] | None = None
) -> tuple[Array, list[str]]:
    """Return an index per row into the values' `as_text`, of which the last is a missing one's.

    Values that are not all text first pass through ``read``.
    """
    found, values = np.arange(len(column)), column
    if len(column) > FEW_ROWS:
        found, values = pd.factorize(column)
    listed = values.tolist()
    try:
        return found, [*map(str.strip, listed), ""]  # ten times as quick, where all are text
    except TypeError:
        return found, [*map(as_text, map(read, listed) if read else listed), ""]


def as_text(value: Any) -> str:
    """Spell a cell. A missing value is blank, and 3.0 is spelled as 3."""
    if type(value) is not str:
        if pd.isna(value) is True:
            return ""
        value = str(int(value) if isinstance(value, float) and value.is_integer() else value)
    return value.strip()


def tidy(word: str) -> str:
    """Return a word in one Unicode form, with single spaces."""
    return " ".join(unicodedata.normalize("NFKC", word).split())


def fold(word: str) -> str:
    return tidy(word).casefold()


def normal_form(word: str) -> str:
    """Return what a word shares with its other spellings: in any case, and ``01`` with ``1``.

    A reader that guesses types turns ``01`` into 1, ``true`` into True, or 0.1 into a float32.
    """
    word = fold(word).removesuffix(" 00:00:00")
    word = TRUTH.get(word, word)
    if not PLAIN_NUMBER.fullmatch(word):
        return word
    whole = Decimal(word).to_integral_value()
    return f"{whole:f}" if whole == Decimal(word) else str(np.float32(word))
