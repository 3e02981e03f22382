"""The graph of `TableEncoder`: from one input per column to the numeric table."""

from collections.abc import Sequence

import numpy as np

from kfc_core.data.cells import MISSING_WORDS
from kfc_core.data.columns import Column
from kfc_core.data.dates import CYCLES
from kfc_core.model.onnx.graph import Graph, Port, text
from kfc_core.model.onnx.words import MISSING, category_codes, lower_case, single_spaced

_SECONDS_IN_DAY = 86_400.0
_NUMBER = r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?"


def port(name: str, column: Column) -> Port:
    """Return a column's input: text if it holds categories or words, and else numbers."""
    is_text = column["kind"] == "category" or column["words"]
    return name, object if is_text else np.float64, ["rows", 1]


def encoded(g: Graph, columns: dict[str, Column]) -> str:
    """Return the table that ``TableEncoder("codes")`` makes, (rows, outputs)."""
    parts: list[str] = []
    # What each column of the parts holds: an input's name, and which of its outputs.
    held: list[tuple[str, str]] = []

    def add(part: str, outputs: Sequence[tuple[str, str]]) -> None:
        parts.append(part)
        held.extend(outputs)

    if names := [name for name, one in columns.items() if one.get("levels")]:
        codes = category_codes(g, g.join(names), [columns[name] for name in names])
        add(g.cast(codes, np.float64), [(name, "value") for name in names])
    for name in (name for name, one in columns.items() if one["kind"] == "empty"):
        add(g.filled(name, 0.0), [(name, "value")])

    amounts = {
        name: one for name, one in columns.items() if one["kind"] not in ("category", "empty")
    }
    if amounts:
        read = {name: _read(g, name, one) for name, one in amounts.items() if one["words"]}
        values = g.join([read[name][0] if name in read else name for name in amounts])
        values = g.unless(g("IsInf", values), values, "An input contains infinity")
        units = [1.0 if one["kind"] == "number" else _SECONDS_IN_DAY for one in amounts.values()]
        values = g("Div", values, units) if max(units) > 1 else values
        absent, medians = g("IsNaN", values), [one["median"] for one in amounts.values()]
        add(g("Where", absent, medians, values), [(name, "value") for name in amounts])
        for name, (_, marks) in read.items():
            add(marks, [(name, f"={word}") for word in ("", *amounts[name]["words"])])
        if any(one["flagged"] for one in amounts.values()):
            add(g.cast(absent, np.float64), [(name, "absent") for name in amounts])
        if cycles := [(name, cycle) for name, one in amounts.items() for cycle in one["cycles"]]:
            days = g.take(values, [list(amounts).index(name) for name, _ in cycles])
            turns = g("Div", days, [CYCLES[cycle] for _, cycle in cycles])
            angles = g("Mul", g("Sub", turns, g("Floor", turns)), 2 * np.pi)
            waves = g("Sin", g.join([angles, g("Add", angles, np.pi / 2)]))
            outputs = [(name, wave + cycle) for wave in ("sin", "cos") for name, cycle in cycles]
            add(g("Where", g("IsNaN", waves), 0.0, waves), outputs)

    places = {output: place for place, output in enumerate(held)}
    order = [places[name, output] for name, one in columns.items() for output in _outputs(one)]
    return g.join(parts) if order == list(range(len(held))) else g.take(g.join(parts), order)


def _outputs(column: Column) -> list[str]:
    if column["kind"] == "category":
        return ["value"] * bool(column["levels"])
    flag = ["=" if column["words"] else "absent"] * column["flagged"]
    waves = [wave + cycle for cycle in column["cycles"] for wave in ("sin", "cos")]
    return ["value", *flag, *(f"={word}" for word in column["words"]), *waves]


def _read(g: Graph, name: str, column: Column) -> tuple[str, str]:
    """Read numbers among words. Return them, and indicators of a missing value and of each word."""
    if column.get("decimal", ".") != ".":
        raise ValueError(
            f"to_onnx cannot write the column {name!r}, which mixes words with numbers that have a "
            "decimal comma. Convert it to numbers before the fit."
        )
    cells = single_spaced(g, name)
    codes = dict.fromkeys((*MISSING, *column["missing"]), 0)
    codes |= {word: code for code, word in enumerate(column["words"], 1)}
    found = g(
        "Max",
        g.look_up(cells, {" ".join(word.split()): code for word, code in codes.items()}, -1),
        g.look_up(lower_case(g, cells), dict.fromkeys(sorted(MISSING_WORDS), 0), -1),
    )
    is_number = g("RegexFullMatch", cells, pattern=_NUMBER)
    values = g.cast(g("Where", is_number, cells, text("NaN")), np.float64)
    unknown = g("And", g("Less", found, 0), g("Not", is_number))
    message = f"Column {name!r} holds text that is no plain number and none of {column['words']}"
    marks = g("Equal", found, np.arange(1 + len(column["words"])))
    return g.unless(unknown, values, message), g.cast(marks, np.float64)
