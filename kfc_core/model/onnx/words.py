"""Read text in a graph as `TableEncoder` does: in any letter case, and with any spacing."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from kfc_core.data.cells import ERASED_WORDS, MISSING_WORDS, PLAIN_NUMBER, TRUTH, normal_form
from kfc_core.data.columns import Column
from kfc_core.model.onnx.graph import Graph, text

#: A blank, and what ``str`` makes of Python's missing values, as onnxruntime does with objects.
MISSING = ("", "nan", "None", "<NA>", "NaT")
_SPACES = "\t\n\r\N{NO-BREAK SPACE}\N{IDEOGRAPHIC SPACE} "
_SINGLE_SPACED = f"([^{_SPACES}]+( [^{_SPACES}]+)*)?"
_NOT_FOUND = -2


def category_codes(g: Graph, words: str, columns: Sequence[Column]) -> str:
    """Return the codes of text of shape (rows, columns), with -1 for an unseen level.

    One look-up serves all columns. Only if it fails somewhere is the text respelled.
    """
    tags = [f"{index}:" for index in range(len(columns))]
    exact: dict[str, int] = {}
    tidy: dict[str, int] = {}
    lower: dict[str, int] = {}
    for tag, column in zip(tags, columns, strict=True):
        levels, forms = column["levels"], column["spellings"]
        absent = forms.get("", -1)
        named = {word: forms.get(normal_form(word), absent) for word in MISSING} | levels
        exact |= {tag + word: code for word, code in named.items()}
        tidy |= {tag + word: code for word, code in named.items() if word == " ".join(word.split())}
        for level in filter(None, (*levels, *ERASED_WORDS)):
            for word in _spellings(level):
                if (code := forms.get(normal_form(word))) is not None:
                    lower[tag + _as_in_graph(word)] = code

    def look_up(graph: Graph, keys: str, codes: dict[str, int], default: int) -> str:
        return graph.look_up(graph("StringConcat", text(tags), keys), codes, default)

    found = look_up(g, words, exact, _NOT_FOUND)
    fast, slow = g.inner(), g.inner()
    spaced = _single_spaced(slow, words)
    known = look_up(slow, spaced, tidy, _NOT_FOUND)
    forms = [form for column in columns for form in column["spellings"]]
    respelled = _normal_numbers(slow, _lower_case(slow, spaced), forms)
    folded = look_up(slow, respelled, lower or {"": -1}, -1)
    for better in (known, found):
        folded = slow("Where", slow("Equal", better, _NOT_FOUND), folded, better)
    return g(
        "If",
        g("Equal", g("ReduceMin", found, keepdims=0), _NOT_FOUND),
        then_branch=slow.proto([], [(folded, np.int64, None)]),
        else_branch=fast.proto([], [(fast("Identity", found), np.int64, None)]),
    )


def case_codes(g: Graph, words: str, cases: dict[str, int]) -> str:
    """Return the code of each word's exact letter case, or -1."""
    ways: Any = ("NFC", "NFD")
    keys = {unicodedata.normalize(way, word): code for word, code in cases.items() for way in ways}
    return g.look_up(_single_spaced(g, words), keys, -1)


def numbers_among_words(g: Graph, name: str, column: Column) -> tuple[str, str]:
    """Read a column of text. Return its numbers, or NaN; and the codes of its words, or -1."""
    pattern = _number_pattern(column) if column["kind"] == "number" else ""
    if not pattern or not re.fullmatch(pattern, _as_in_graph(column["example"] or "0")):
        raise ValueError(
            f"to_onnx cannot write the column {name!r}, which holds words beside {column['kind']}s "
            "in a spelling that only Python reads. State its kind by dtype before the fit, as with "
            "pd.to_numeric or pd.to_datetime."
        )
    cells = _single_spaced(g, name)
    lower = _lower_case(g, cells)
    words = {" ".join(word.split()): code for word, code in column["words"].items()}
    codes = g.look_up(cells, words, -1)
    is_number = g("RegexFullMatch", lower, pattern=pattern)

    # The text that may be no number. With other characters, such as full-width digits, it could be
    # a number that only Python reads.
    absent = "|".join(re.escape(word.lower()) for word in sorted({*MISSING, *MISSING_WORDS}))
    harmless = r"[ -~°\p{Sc}\p{Pd}\p{Sm}\p{Ll}\p{Lo}]*"
    stray = harmless if column["lenient"] else f"{harmless}[0-9]{harmless}"
    expected = g("RegexFullMatch", lower, pattern=f"{absent}|{stray}")
    unknown = g("Not", g("Or", g("Or", is_number, expected), g("GreaterOrEqual", codes, 0)))

    decimal = column["decimal"]
    thousands = "," if decimal == "." else "."
    removed = dict.fromkeys(filter(None, (*column["affixes"], thousands, "'")), "")
    changes = TRUTH | removed | {decimal: ".", "−": "-", " ": ""}
    numbers = g("Where", is_number, lower, text("NAN"))
    bare = r"NAN|[-+]?\d+" + r"(\.\d*)?" * (decimal == ".")
    numbers = _unless_all(g, numbers, bare, changes)
    message = f"Column {name!r} holds text that is no number and none of its words"
    return g.unless(unknown, g.cast(numbers, np.float64), message), codes


def _number_pattern(column: Column) -> str:
    """Return a pattern for the words, in lower case, that `read_numbers` reads."""
    prefix, suffix = map(re.escape, column["affixes"])
    sign = "([-+−] ?)?"
    fraction, apart = (r"\.\d+", "[,' ]") if column["decimal"] == "." else (r",\d+", "[.' ]")
    whole = rf"(\d+|[1-9]\d?\d?({apart}\d\d\d?)*{apart}\d\d\d)"
    digits = rf"({whole}({fraction})?|{fraction})(e[-+]?\d+)?"
    plain = r"|[-+]?\d+\." * (column["decimal"] == ".")
    return f"{sign}{digits}|({sign}{prefix} ?|{prefix} ?[-−]){digits} ?{suffix}|true|false{plain}"


def _as_in_graph(word: str) -> str:
    return " ".join(word.encode().lower().decode().split())


def _spellings(level: str) -> Iterator[str]:
    """Yield spellings that the graph cannot derive: it changes the case of A to Z alone."""
    form = normal_form(level)
    yield from (word for word, digit in TRUTH.items() if digit == form)
    yield f"{form} 00:00:00" if form[-1:].isdigit() else form
    for word in (level, form):
        for cased in (word, word.lower(), word.upper(), word.title(), word.capitalize()):
            yield from (cased, *(unicodedata.normalize(way, cased) for way in ("NFC", "NFD")))


def _single_spaced(g: Graph, words: str) -> str:
    """Return text with one space between its words, and none around them."""
    return _unless_all(g, words, _SINGLE_SPACED, dict.fromkeys(_SPACES, " "))


def _unless_all(g: Graph, words: str, pattern: str, changes: dict[str, str]) -> str:
    """Return text with these replacements made, which are skipped if all words fit the pattern."""
    fitting = g.cast(g("RegexFullMatch", words, pattern=pattern), np.int64)
    same, other, changed = g.inner(), g.inner(), words
    for old, new in changes.items():
        changed = _replaced(other, changed, old, new)
    return g(
        "If",
        g.cast(g("ReduceMin", fitting, keepdims=0), bool),
        then_branch=same.proto([], [(same("Identity", words), object, None)]),
        else_branch=other.proto([], [(changed, object, None)]),
    )


def _replaced(g: Graph, words: str, old: str, new: str) -> str:
    """Split at ``old``, and join the parts that are not blank by ``new``."""
    if new.strip():  # such text must not vanish at the ends of a word, as spaces do
        words = g("StringConcat", g("StringConcat", text(" "), words), text(" "))
    g.node("StringSplit", [words], [parts := g.name(), g.name()], delimiter=old)
    body, so_far, part = g.inner(), g.name(), g.name()
    alone = body("Or", body("Equal", so_far, text("")), body("Equal", part, text("")))
    apart = body("StringConcat", body("StringConcat", so_far, text(new)), part)
    # StringConcat must not come last: onnxruntime would append to a scan's earlier state.
    longer = body("Where", alone, body("StringConcat", so_far, part), apart)
    step = body.proto([(so_far, object, None), (part, object, None)], [(longer, object, None)])
    blank = g("Expand", text(""), g("Shape", words))
    # Blank text has no parts, and a scan needs one.
    parts = g("Concat", parts, g("Unsqueeze", blank, [2]), axis=2)
    return g("Scan", blank, parts, body=step, num_scan_inputs=1, scan_input_axes=[2])


def _lower_case(g: Graph, words: str) -> str:
    """Lower A to Z. Other letters would need a locale, which the runtime's machine may lack."""
    flat = g("StringNormalizer", g("Reshape", words, [-1]), case_change_action="LOWER", locale="C")
    return g("Reshape", flat, g("Shape", words))


def _normal_numbers(g: Graph, words: str, forms: list[str]) -> str:
    """Spell ``007`` and ``7.0`` as ``7``, and a fraction as its float32 is spelled in ``forms``."""
    whole = g("RegexFullMatch", words, pattern=r"[-+]?\d{1,15}(\.0*)?")
    plain = g("RegexFullMatch", words, pattern=r"[-+]?(\d{1,15}\.?|\d{0,15}\.\d+)(e-\d\d?)?")
    values = g.cast(g("Where", plain, words, text("0")), np.float64)
    if fractions := sorted({f for f in forms if PLAIN_NUMBER.fullmatch(f) and float(f) % 1}):
        table = {"keys_floats": [*map(float, fractions)], "values_strings": fractions}
        found = g("LabelEncoder", g.cast(values, np.float32), domain="ai.onnx.ml", **table)
        words = g("Where", g("Equal", found, text("_Unused")), words, found)
    return g("Where", whole, g.cast(g.cast(values, np.int64), object), words)
