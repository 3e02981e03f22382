"""Format 1 to 2: each column's encoding, which was an object of its own class, is a plain dict."""

from typing import Any

from kfc_core.data.columns import DATE, DURATION, EMPTY, NUMBER, Column, category
from kfc_core.data.table import TableEncoder
from kfc_core.migration.formats import State, converts


@converts(TableEncoder)
def plain_columns(cls: type, state: State) -> None:
    if "columns_" not in state:
        return
    if state["columns_"] is not None:
        state["columns_"] = [_plain(column) for column in state["columns_"]]
    encoder = TableEncoder()
    encoder.__dict__ = state
    encoder._lay_out()


def _plain(column: Any) -> Column:
    kind = type(column).__name__
    if kind == "Empty":
        return dict(EMPTY)
    if kind == "Category":
        return category(list(column.positions))
    number = column if kind == "Number" else column.days
    fill = {"median": number.median, "flagged": number.flagged, "missing": number.markers}
    if kind == "Date":
        return DATE | fill | {"cycles": column.cycles, "zoned": column.zoned}
    return (NUMBER if kind == "Number" else DURATION) | fill
