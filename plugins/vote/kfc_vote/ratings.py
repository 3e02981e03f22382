"""Read a table with a row per rating, and the known answers, for labels and for scores alike."""

from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from kfc_core import Array, Rows

#: A column's name, or several whose values together name an item or a rater.
Columns = Hashable | list[Hashable]


class Ratings(NamedTuple):
    """The ratings that were given, in the table's order, with positions among sorted names."""

    item: Array
    rater: Array
    answer: Array
    items: pd.Index
    raters: pd.Index
    #: The labels or scores that ``answer`` points to. Ordered categories keep their dtype.
    answers: pd.Index
    #: The known answers, indexed by their items' positions.
    gold: pd.Series

    def shares(self) -> Array:
        """Return each rating's share of the one vote that its rater has on its item."""
        pairs = self.item.astype(np.int64) * len(self.raters) + self.rater
        ordered = np.sort(pairs)  # several times faster than numbering all pairs
        repeated, repeats = np.unique(ordered[1:][ordered[1:] == ordered[:-1]], return_counts=True)
        return np.append(1 / (repeats + 1), 1)[pd.Index(repeated).get_indexer(pairs)]


def read_ratings(table: Rows, columns: dict[str, Columns], gold: Any) -> Ratings:
    """Check the table against ``gold``. ``columns`` names the item's, rater's and answer's."""
    item_columns, rater_columns, answer_columns = _check_columns(table, columns)
    (item, items), (rater, raters) = _names(table, item_columns), _names(table, rater_columns)
    name = answer_columns[0]
    if "score" in columns and table[name][:0].to_numpy().dtype.kind == "f":
        # Decimals seldom repeat, so numbering them would cost more than all the rest.
        answers = pd.Index(table[name].to_numpy(), name=name).dropna()
        answer = _positions(pd.notna(table[name].to_numpy()))
    else:
        answer, answers = _factorize(table, name)
    known = _read_gold({} if gold is None else gold, items)

    # A blank is an abstention, as it is when the table is read from a file.
    if not pd.api.types.is_numeric_dtype(answers):
        filled = np.array([bool(str(text).strip()) for text in answers], dtype=bool)
        answer, answers = _positions(np.append(filled, False))[answer], answers[filled]
    if not (given := answer >= 0).all():
        item, rater, answer = item[given], rater[given], answer[given]
        empty = np.bincount(item, minlength=len(items)) == 0
        empty[known.index] &= not given.any()
        if empty.any():
            raise ValueError(
                f"These items have no {list(columns)[-1]} in the column {answers.name!r}: "
                f"{listed(items[empty])}. Drop their rows, or give their answers in gold."
            )
    return Ratings(item, rater, answer, items, raters.to_flat_index(), answers, known)


def listed(names: pd.Index) -> str:
    """Return the first few names, for a message."""
    return f"{names[:10].tolist()}" + (f" and {len(names) - 10:,} more" if len(names) > 10 else "")


def _positions(kept: Array) -> Array:
    """Return each entry's position among those that are kept, or -1."""
    return np.where(kept, kept.cumsum(dtype=np.int32) - 1, -1)


def _check_columns(table: Rows, columns: dict[str, Columns]) -> list[list[Hashable]]:
    """Return the columns of each role as a list."""
    if not (hasattr(table, "shape") and hasattr(table, "columns")):
        raise TypeError(
            "table must be a pandas or polars DataFrame with a row per rating, got "
            f"{type(table).__name__}. For a column per rater, melt it or use DawidSkeneCombiner."
        )
    present = list(table.columns)
    groups: list[list[Any]] = [
        names if isinstance(names, list) and names and role in ("item", "rater") else [names]
        for role, names in columns.items()
    ]
    for role, names in zip(columns, groups, strict=True):
        for name in names:
            if (count := present.count(name)) != 1:
                raise ValueError(
                    f"The table has {count or 'no'} column(s) {name!r}. Pass {role}= the name of "
                    f"the column that holds each rating's {role}; the columns are {present[:20]}."
                )
    if len(set().union(*groups)) < sum(map(len, groups)):
        raise ValueError(f"The three roles need three different columns, got {columns}.")
    if not len(table):
        raise ValueError("The table has no rows.")
    return groups


def _factorize(table: Rows, name: Hashable) -> tuple[Array, pd.Index]:
    """Return each row's position among a column's sorted values, or -1, and those values."""
    column = table[name]
    numbered = isinstance(column.dtype, np.dtype) and column.dtype.kind == "i"
    if numbered and column.min() >= 0 and column.max() < 2 * len(column):
        used = np.bincount(column) > 0  # four times as fast as hashing
        codes, values = _positions(used)[column], pd.Index(np.flatnonzero(used), column.dtype)
    elif isinstance(column, pd.Series):
        try:
            codes, values = column.factorize(sort=True)
        except TypeError as error:
            raise ValueError(
                f"Each cell of {name!r} must be one name or number ({error})."
            ) from None
    else:  # polars, without an object for each row
        column = column.fill_nan(None) if column.dtype.is_float() else column
        distinct = column.drop_nulls().unique().sort()
        codes = column.replace_strict(distinct, np.arange(len(distinct)), default=-1).to_numpy()
        values = pd.Index(distinct.to_numpy())
        if type(column.dtype).__name__ == "Enum":  # its categories have an order
            values = pd.CategoricalIndex(values, column.dtype.categories.to_list(), ordered=True)
    if values.inferred_type.startswith("mixed") and (twice := values.map(str).duplicated()).any():
        raise ValueError(
            f"The column {name!r} holds {listed(values[twice])} both as text and as numbers. "
            "Give it one dtype, as with astype(str)."
        )
    return codes.astype(np.int32, copy=False), values.set_names([name])


def _names(table: Rows, columns: list[Hashable]) -> tuple[Array, pd.Index]:
    """Return each row's position among the sorted combinations of some columns, and those."""
    codes, levels = zip(*(_factorize(table, name) for name in columns), strict=True)
    for name, column in zip(columns, codes, strict=True):
        if column.min() < 0:
            raise ValueError(f"The column {name!r} has a missing value in row {column.argmin()}.")
    if len(columns) == 1:
        return codes[0], levels[0]
    shape = [len(level) for level in levels]
    positions, keys = pd.factorize(np.ravel_multi_index(codes, shape), sort=True)
    names = pd.MultiIndex(levels, np.unravel_index(keys, shape), names=columns)
    return positions.astype(np.int32), names


def _read_gold(gold: Any, items: pd.Index) -> pd.Series:
    """Return the known answers, indexed by their items' positions."""
    if not isinstance(gold, pd.Series | Mapping):
        raise TypeError(
            f"gold must be a pandas Series indexed by item, or a dict, got {type(gold).__name__}."
        )
    gold = (gold if isinstance(gold, pd.Series) else pd.Series(gold, dtype=object)).dropna()
    if gold.index.nlevels > 1 and set(gold.index.names) == set(items.names):
        gold = gold.reorder_levels(items.names)
    positions = items.get_indexer(gold.index)
    if (positions < 0).any():
        raise ValueError(
            f"gold has items that the table lacks: {listed(gold.index[positions < 0])}. Its index "
            f"must hold items, such as {listed(items[:3])}."
        )
    gold = gold.set_axis(positions)
    if not gold.index.is_unique and (clash := gold.groupby(level=0).nunique() > 1).any():
        raise ValueError(f"gold gives several labels to {listed(items[clash.index[clash]])}.")
    return gold[~gold.index.duplicated()]
