"""The graph of `TableEncoder`: from one input per column to the numeric table."""

from collections.abc import Iterable

import numpy as np

from kfc_core.data.columns import FEW_LEVELS, Column, outputs_of
from kfc_core.data.dates import CYCLES
from kfc_core.model.onnx.graph import Graph, Port
from kfc_core.model.onnx.words import case_codes, category_codes, numbers_among_words

_SECONDS_IN_DAY = 86_400.0


def port(name: str, column: Column) -> Port:
    """Return a column's input: text if it holds categories or words, and else numbers."""
    is_text = column["kind"] == "category" or column["words"]
    return name, object if is_text else np.float64, ["rows", 1]


class _Outputs:
    """Parts of the numeric table, in any order. A column is known by its input and its suffix."""

    def __init__(self, g: Graph) -> None:
        self.g = g
        self.parts: list[str] = []
        self.held: list[tuple[str, str]] = []

    def add(self, part: str, outputs: Iterable[tuple[str, str]]) -> None:
        self.parts.append(self.g.cast(part, np.float64))
        self.held.extend(outputs)

    def table(self, wanted: list[tuple[str, str]]) -> str:
        """Return these columns side by side. Of two with one name, the later one counts."""
        places = {output: place for place, output in enumerate(self.held)}
        joined = self.g.join(self.parts)
        if wanted == self.held:
            return joined
        return self.g.take(joined, [places[output] for output in wanted])


def encoded(g: Graph, columns: dict[str, Column]) -> str:
    """Return the table that ``TableEncoder("codes")`` makes, (rows, outputs)."""
    outputs = _Outputs(g)
    if categories := {name: column for name, column in columns.items() if column.get("levels")}:
        _add_categories(g, categories, outputs)
    kinds = ("number", "date", "duration")
    if amounts := {name: column for name, column in columns.items() if column["kind"] in kinds}:
        _add_amounts(g, amounts, outputs)
    for name in (name for name, column in columns.items() if column["kind"] == "empty"):
        outputs.add(g.filled(name, 0.0), [(name, "")])
    return outputs.table([(name, end) for name in columns for end, _ in outputs_of(columns[name])])


def _add_categories(g: Graph, columns: dict[str, Column], outputs: _Outputs) -> None:
    codes = category_codes(g, g.join(list(columns)), list(columns.values()))
    outputs.add(codes, [(name, "") for name in columns])
    for place, (name, column) in enumerate(columns.items()):
        if n_ranks := column["ranks"]:
            code = g.take(codes, [place])
            ranked = g("And", g("GreaterOrEqual", code, 0), g("Less", code, n_ranks))
            outputs.add(g("Where", ranked, code, n_ranks // 2), [(name, " rank")])
        if column["cases"]:
            outputs.add(case_codes(g, name, column["cases"]), [(name, " as typed")])


def _add_amounts(g: Graph, columns: dict[str, Column], outputs: _Outputs) -> None:
    read = {
        name: numbers_among_words(g, name, column)
        for name, column in columns.items()
        if column["words"]
    }
    values = g.join([read[name][0] if name in read else name for name in columns])
    values = g.unless(g("IsInf", values), values, "An input contains infinity")
    units = [1.0 if column["kind"] == "number" else _SECONDS_IN_DAY for column in columns.values()]
    values = g("Div", values, units) if max(units) > 1 else values
    absent, medians = g("IsNaN", values), [column["median"] for column in columns.values()]
    outputs.add(g("Where", absent, medians, values), [(name, "") for name in columns])
    if any(column["flagged"] for column in columns.values()):
        outputs.add(absent, [(name, " is missing") for name in columns])
    for name, (numbers, codes) in read.items():
        words = columns[name]["words"]
        outputs.add(g("And", g("IsNaN", numbers), g("Less", codes, 0)), [(name, " is missing")])
        if len(words) > FEW_LEVELS:
            outputs.add(codes, [(name, " as text")])
        else:
            marks = g("Equal", codes, np.arange(len(words)))
            outputs.add(marks, [(name, f"={word}") for word in words])
    if cycles := [(name, cycle) for name, column in columns.items() for cycle in column["cycles"]]:
        days = g.take(values, [list(columns).index(name) for name, _ in cycles])
        phases = g("Div", days, [CYCLES[cycle] for _, cycle in cycles])
        angles = g("Mul", g("Sub", phases, g("Floor", phases)), 2 * np.pi)
        waves = g("Sin", g.join([angles, g("Add", angles, np.pi / 2)]))
        names = [(name, f" {wave}({cycle})") for wave in ("sin", "cos") for name, cycle in cycles]
        outputs.add(g("Where", g("IsNaN", waves), 0.0, waves), names)
