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
#: Among so many numbers with a point, a decimal would hardly have three digits after it every time.
_MANY_POINTS = 20
_CURRENCY = re.compile(r"usd|eur|gbp|jpy|cny|inr|chf|cad|aud|brl|mxn|[sdn][eko]k|pln|rs\.?|kr\.?")


def split_number(word: str) -> tuple[tuple[str, str], str] | None:
    """Return a word's prefix and suffix, and its signed digits: ``-$5`` is ``("$", ""), "-5"``."""
    match = _PARTS.fullmatch(fold(word).replace("−", "-"))
    return match and ((match[2].strip(), match[4].strip()), match[1] + match[3])


def read_numbers(words: list[str], style: dict[str, Any]) -> Array:
    """Return each word's number, or NaN. It has the column's prefix and suffix, or neither."""
    affixes, decimal = style["affixes"], style["decimal"]

    def read(word: str) -> float:
        if decimal == "." and PLAIN_NUMBER.fullmatch(word):
            return float(word)
        parts = split_number(word)
        if parts and parts[0] in (affixes, ("", "")) and _GROUPED[decimal].fullmatch(parts[1]):
            return float(re.sub(rf"[^-e\d{decimal}]", "", parts[1]).replace(",", "."))
        return float(TRUTH.get(word.casefold(), "nan"))

    return np.array([read(word) for word in words], dtype=np.float64)


def number_styles(words: list[str]) -> list[dict[str, Any]]:
    """Return the styles for `read_numbers` that suit the words. Of two, the first is likelier."""
    split = [parts for word in words if (parts := split_number(word))]
    affixes = Counter(pair for pair, _ in split).most_common(1)[0][0] if split else ("", "")
    digits, (prefix, suffix) = [number for pair, number in split if pair == affixes], affixes
    # Any other prefix may be a name or a sign, as in "shop 12", "(5)" or "–5"; and so may "5-".
    symbols = {unicodedata.category(char) for char in prefix if not char.isalpha()}
    if (prefix and symbols != {"Sc"} and not _CURRENCY.fullmatch(prefix)) or suffix in ("-", "–"):
        return []
    if affixes == ("", "") and any(re.fullmatch(r"0\d+|\d{17,}", number) for number in digits):
        return []  # a code, such as a ZIP code, or one that a float would round
    if suffix[:1] == "m" and {"m", "M"} <= {*re.findall(r"\d ?([mM])[A-Z]", " ".join(words))}:
        return []  # milli beside mega, as in mW and MW
    if suffix and any(pair == ("", "") and number != "0" for pair, number in split):
        return []  # the units differ, as in 1.2k and 500
    return [
        {"affixes": affixes, "decimal": mark, "format": f"{prefix}1234{mark}5 {suffix}".strip()}
        for mark in _decimal_marks(digits, is_money=bool(prefix))
    ]


def _decimal_marks(numbers: list[str], is_money: bool) -> str:
    """Return the decimal mark that fits most numbers; or both, if 1.234 or 1,234 leaves it open."""
    by_point, by_comma = (sum(map(bool, map(_GROUPED[mark].fullmatch, numbers))) for mark in ".,")
    if by_point != by_comma:
        return "." if by_point > by_comma else ","
    points, commas = (sum(mark in number for number in numbers) for mark in ".,")
    if not points:  # beside numbers with no comma, and in money, a comma stands between thousands
        return ".," if commas == len(numbers) > 0 and not is_money else "."
    if sum(bool(re.fullmatch(r"-?\d{3}", number)) for number in numbers) < 2:
        return ".,"
    return "," if points >= _MANY_POINTS else ",."  # 1.050 beside 950 and 875
