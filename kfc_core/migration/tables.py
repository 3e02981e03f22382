"""The encodings of columns: objects of their own classes in format 1, and plain dicts since."""

from typing import Any

from kfc_core.data.cells import normal_form
from kfc_core.data.columns import CATEGORY, DATE, DURATION, EMPTY, NUMBER, Column
from kfc_core.data.table import TableEncoder
from kfc_core.migration.formats import State, converts

#: Format 2 read any two parts, up to 99:59, as hours and minutes.
_ANY_CLOCK = r"(-?\d+ days?,? ?\+?)?(\d\d?:[0-5]\d(:[0-5]\d(\.\d+)?)?)?"
_DEFAULTS: dict[str, Column] = {
    "empty": EMPTY,
    "number": NUMBER,
    "date": DATE,
    "category": CATEGORY,
}
_DEFAULTS["duration"] = DURATION | {"pattern": _ANY_CLOCK}


@converts(TableEncoder)
def plain_columns(cls: type, state: State) -> None:
    if state.get("columns_") is not None:
        state["columns_"] = [_plain(column) for column in state["columns_"]]


def _plain(column: Any) -> Column:
    kind = type(column).__name__.lower()
    if kind == "empty":
        return {"kind": kind}
    if kind == "category":
        codes = {level: code for code, level in enumerate(column.positions)}
        spellings = {level: code for level, code in codes.items() if level is not None}
        return {"kind": kind, "levels": codes, "spellings": spellings}
    number = column if kind == "number" else column.days
    plain = {"median": number.median, "flagged": number.flagged, "missing": number.markers}
    calendar = {"cycles": column.cycles, "zoned": column.zoned} if kind == "date" else {}
    return {"kind": kind} | plain | calendar


@converts(TableEncoder, format=2)
def text_keys(cls: type, state: State) -> None:
    if "columns_" not in state:
        return
    if state["columns_"] is not None:
        state["columns_"] = [_with_text_keys(column) for column in state["columns_"]]
    for name in ("plain_", "_levels_"):
        state.pop(name, None)
    encoder = TableEncoder()
    encoder.__dict__ = state
    encoder._lay_out()


def _with_text_keys(column: Column) -> Column:
    """Spell a missing level as "". The format and the share not read were not recorded."""
    column = _DEFAULTS[column["kind"]] | column
    column |= {"format": None, "unread": float("nan")}
    column["words"] = {word: code for code, word in enumerate(column["words"])}
    column["lenient"] = bool(column.pop("missing", ()))
    if column["kind"] == "category":
        levels = {level or "": code for level, code in column["levels"].items()}
        forms = {normal_form(word or ""): code for word, code in column["spellings"].items()}
        column |= {"levels": levels, "spellings": forms}
    return column
