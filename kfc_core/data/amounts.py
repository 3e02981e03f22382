"""Read text as numbers, which may carry one prefix and one suffix that their column shares."""

import re
import unicodedata
from collections import Counter
from typing import Any

import numpy as np

from kfc_core.arrays import Array
from kfc_core.data.cells import PLAIN_NUMBER, TRUTH, fold

#: A sign, a prefix, digits with their separators, and a suffix.
_PARTS = re.compile(r"([-+]?)(\D*?)(-?(?:(?<!\w)\.)?\d(?:[\d.,' ]*\d)?(?:e[-+]?\d+)?)(\D*[23]?)")
#: By decimal mark, a number whose other separators stand between thousands (or lakhs).
_GROUPED = {
    mark: re.compile(rf"[-+]?(\d*|[1-9]\d?\d?({sep}\d\d\d?)*{sep}\d{{3}})(\{mark}\d+)?(e.+)?")
    for mark, sep in {".": "[,' ]", ",": "[.' ]"}.items()
}
#: From so many distinct fractions on, an unknown prefix is taken for a unit.
_FEW_NAMES = 20
#: Among so many numbers with a point, a decimal would hardly have three digits after it every time.
_MANY_POINTS = 20
_CURRENCY = re.compile(r"usd|eur|gbp|jpy|cny|inr|chf|cad|aud|brl|mxn|[sdn][eko]k|pln|rs\.?|kr\.?")


def split_number(word: str) -> tuple[tuple[str, str], str] | None:
    """Return a word's prefix and suffix, and its signed digits: ``-$5`` is ``("$", ""), "-5"``."""
    match = _PARTS.fullmatch(fold(word).replace("−", "-"))
    return match and ((match[2].strip(), match[4].strip()), match[1] + match[3])


def read_numbers(words: list[str], affixes: tuple[str, str], decimal: str) -> Array:
    """Return each word's number, or NaN. It has the column's prefix and suffix, or neither."""

    def read(word: str) -> float:
        if decimal == "." and PLAIN_NUMBER.fullmatch(word):
            return float(word)
        parts = split_number(word)
        if parts and parts[0] in (affixes, ("", "")) and _GROUPED[decimal].fullmatch(parts[1]):
            return float(re.sub(rf"[^-e\d{decimal}]", "", parts[1]).replace(",", "."))
        return float(TRUTH.get(word.casefold(), "nan"))

    return np.array([read(word) for word in words], dtype=np.float64)


def number_styles(words: list[str]) -> list[dict[str, Any]]:
    """Return the arguments of `read_numbers` that suit the words: none, one, or two if unclear."""
    split = [parts for word in words if (parts := split_number(word))]
    affixes = Counter(own for own, _ in split).most_common(1)[0][0] if split else ("", "")
    digits, prefix = [number for own, number in split if own == affixes], affixes[0]
    money = _CURRENCY.fullmatch(prefix) or "Sc" in map(unicodedata.category, prefix)
    whole = all(number.lstrip("-").isdigit() for number in digits)
    if prefix and not money and (whole or len(digits) < _FEW_NAMES):
        return []  # a name, such as "shop 12" or "v1.2"
    if affixes == ("", "") and any(re.fullmatch(r"0\d+", number) for number in digits):
        return []  # a code, such as a ZIP code
    if affixes[1] and any(own == ("", "") and number != "0" for own, number in split):
        return []  # the units differ, as in 1.2k and 500
    fits = {mark: sum(bool(form.fullmatch(n)) for n in digits) for mark, form in _GROUPED.items()}
    marks = ["," if fits[","] > fits["."] else "."]
    commas = sum("," in number for number in digits)
    # 1,234 has a decimal comma too, unless it is money or stands beside numbers with no comma.
    if fits[","] == fits["."] and commas == len(digits) > 0 and not money:
        marks.append(",")
    # Beside 950 and 875, 1.050 has thousands; for certain, if no point of many has fewer digits.
    points = sum("." in number for number in digits)
    hundreds = sum(bool(re.fullmatch(r"-?\d{3}", number)) for number in digits)
    if fits[","] == fits["."] and points and hundreds > 1 and not commas:
        marks = [","] if points >= _MANY_POINTS else [".", ","]
    return [{"affixes": affixes, "decimal": mark} for mark in marks]
