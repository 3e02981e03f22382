"""Read text in a graph as `TableEncoder` does: in any letter case, and with any spacing."""

import unicodedata
from collections.abc import Iterator, Sequence

import numpy as np

from kfc_core.data.cells import ERASED_WORDS, PLAIN_NUMBER, TRUTH, normal_form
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
        absent = levels.get(None, forms.get(None, -1))
        named = {word: forms.get(normal_form(word), absent) for word in MISSING} | levels
        named.pop(None, None)
        exact |= {tag + word: code for word, code in named.items()}
        tidy |= {tag + word: code for word, code in named.items() if word == " ".join(word.split())}
        for level in (*filter(None, levels), *ERASED_WORDS):
            for word in _spellings(level):
                if (code := forms.get(normal_form(word))) is not None:
                    lower[tag + " ".join(word.encode().lower().decode().split())] = code

    def look_up(graph: Graph, keys: str, codes: dict[str, int], default: int) -> str:
        return graph.look_up(graph("StringConcat", text(tags), keys), codes, default)

    found = look_up(g, words, exact, _NOT_FOUND)
    fast, slow = g.inner(), g.inner()
    spaced = single_spaced(slow, words)
    known = look_up(slow, spaced, tidy, _NOT_FOUND)
    folded = look_up(slow, _whole_numbers(slow, lower_case(slow, spaced)), lower or {"": -1}, -1)
    for better in (known, found):
        folded = slow("Where", slow("Equal", better, _NOT_FOUND), folded, better)
    return g(
        "If",
        g("Equal", g("ReduceMin", found, keepdims=0), _NOT_FOUND),
        then_branch=slow.proto([], [(folded, np.int64, None)]),
        else_branch=fast.proto([], [(fast("Identity", found), np.int64, None)]),
    )


def _spellings(level: str) -> Iterator[str]:
    """Yield spellings that the graph cannot derive: it changes the case of A to Z alone."""
    form = normal_form(level)
    yield from (word for word, digit in TRUTH.items() if digit == form)
    if form[-1:].isdigit():
        yield from (
            [f"{form}0", f"{form}00"] if PLAIN_NUMBER.fullmatch(form) else [f"{form} 00:00:00"]
        )
    for word in (level, form):
        for cased in (word, word.lower(), word.upper(), word.title(), word.capitalize()):
            yield from (cased, *(unicodedata.normalize(way, cased) for way in ("NFC", "NFD")))


def single_spaced(g: Graph, words: str) -> str:
    """Return text with one space between its words, and none around them."""
    tidy = g.cast(g("RegexFullMatch", words, pattern=_SINGLE_SPACED), np.int64)
    same, other = g.inner(), g.inner()
    return g(
        "If",
        g.cast(g("ReduceMin", tidy, keepdims=0), bool),
        then_branch=same.proto([], [(same("Identity", words), object, None)]),
        else_branch=other.proto([], [(_respaced(other, words), object, None)]),
    )


def _respaced(g: Graph, words: str) -> str:
    for space in _SPACES:
        g.node("StringSplit", [words], [parts := g.name(), g.name()], delimiter=space)
        body, so_far, part = g.inner(), g.name(), g.name()
        alone = body("Or", body("Equal", so_far, text("")), body("Equal", part, text("")))
        apart = body("StringConcat", body("StringConcat", so_far, text(" ")), part)
        # StringConcat must not come last: onnxruntime would append to a scan's earlier state.
        longer = body("Where", alone, body("StringConcat", so_far, part), apart)
        step = body.proto([(so_far, object, None), (part, object, None)], [(longer, object, None)])
        blank = g("Expand", text(""), g("Shape", words))
        # Blank text has no parts, and a scan needs one.
        parts = g("Concat", parts, g("Unsqueeze", blank, [2]), axis=2)
        words = g("Scan", blank, parts, body=step, num_scan_inputs=1, scan_input_axes=[2])
    return words


def lower_case(g: Graph, words: str) -> str:
    """Lower A to Z. Other letters would need a locale, which the runtime's machine may lack."""
    flat = g("StringNormalizer", g("Reshape", words, [-1]), case_change_action="LOWER", locale="C")
    return g("Reshape", flat, g("Shape", words))


def _whole_numbers(g: Graph, words: str) -> str:
    """Spell ``007`` and ``7.0`` as ``7``."""
    whole = g("RegexFullMatch", words, pattern=r"[-+]?\d{1,15}(\.0*)?")
    values = g.cast(g("Where", whole, words, text("0")), np.float64)
    return g("Where", whole, g.cast(g.cast(values, np.int64), object), words)
