"""Read a table with a row per rating, and the known labels, as integer codes."""

import warnings
from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from kfc_core import Array, Rows, as_labels, classes_of, encode_votes, warn_of_spellings


class Ratings(NamedTuple):
    """The ratings that have a label, in the table's order, as positions among sorted names."""

    item: Array
    rater: Array
    label: Array
    items: pd.Index
    raters: pd.Index
    classes: Array
    #: Each item's known class, or -1.
    gold: Array


def read_ratings(
    table: Rows, item: Hashable, rater: Hashable, label: Hashable, gold: Any = None
) -> Ratings:
    """Check the table and the known labels against each other."""
    _check_columns(table, {"item": item, "rater": rater, "label": label})
    (item_codes, items), (rater_codes, raters) = _names(table, item), _names(table, rater)
    labels, classes = _without_blanks(*encode_votes(table[label]))
    known = np.full(len(items), -1)
    if gold is not None:
        positions, truth = _read_gold(gold, items)
        if len(positions):
            try:
                given, classes = classes, classes_of(classes, truth)
            except ValueError as error:
                raise ValueError(f"gold does not match the column {label!r}. {error}") from None
            if len(classes) > len(given):
                extra = np.setdiff1d(classes, given).tolist()
                message = f"gold has the labels {extra[:10]}, which no rater gives. Misspelt?"
                warnings.warn(message, UserWarning, stacklevel=3)
                labels = np.append(encode_votes(given, classes)[0], [-1])[labels]
            known[positions] = encode_votes(truth, classes)[0]
    warn_of_spellings(classes)
    if not (cast := labels >= 0).all():
        item_codes, rater_codes, labels = item_codes[cast], rater_codes[cast], labels[cast]
        empty = (np.bincount(item_codes, minlength=len(items)) == 0) & (known < 0)
        if empty.any():
            raise ValueError(
                f"These items have no label in the column {label!r}: {_listed(items[empty])}. "
                "Drop their rows, or give their labels in gold."
            )
    return Ratings(item_codes, rater_codes, labels, items, raters, classes, known)


def _without_blanks(labels: Array, classes: Array) -> tuple[Array, Array]:
    """Make a blank label an abstention, as it is when the table is read from a file."""
    kept = np.array([not isinstance(one, str) or bool(one.strip()) for one in classes], dtype=bool)
    if kept.all():
        return labels, classes
    return np.append(np.where(kept, kept.cumsum() - 1, -1), [-1])[labels], classes[kept]


def _check_columns(table: Rows, names: dict[str, Hashable]) -> None:
    if not (hasattr(table, "shape") and hasattr(table, "columns")):
        raise TypeError(
            "aggregate_labels takes a pandas or polars DataFrame with a row per rating, got "
            f"{type(table).__name__}. For a column per rater, use DawidSkeneCombiner."
        )
    columns = list(table.columns)
    for role, name in names.items():
        if (count := columns.count(name)) != 1:
            raise ValueError(
                f"The table has {count or 'no'} column(s) {name!r}. Pass {role}= the name of the "
                f"column that holds each rating's {role}; the columns are {columns[:20]}."
            )
    if len(set(names.values())) < len(names):
        raise ValueError(f"item, rater and label must be three different columns, got {names}.")
    if not len(table):
        raise ValueError("The table has no rows.")


def _names(table: Rows, name: Hashable) -> tuple[Array, pd.Index]:
    """Return each row's position among a column's sorted values, and those."""
    column = table[name]
    if isinstance(column, pd.Series):
        codes, names = column.factorize(sort=True)
    else:  # polars, without an object for each row
        column = column.fill_nan(None) if column.dtype.is_float() else column
        distinct = column.drop_nulls().unique().sort()
        codes = column.replace_strict(distinct, np.arange(len(distinct)), default=-1).to_numpy()
        names = pd.Index(distinct.to_numpy())
    if codes.min() < 0:
        raise ValueError(f"The column {name!r} has a missing value in row {codes.argmin()}.")
    if names.inferred_type.startswith("mixed") and (twice := names.map(str).duplicated()).any():
        raise ValueError(
            f"The column {name!r} holds {_listed(names[twice])} both as text and as numbers. "
            "Give it one dtype, as with astype(str)."
        )
    return codes.astype(np.int32), names.set_names([name])


def _read_gold(gold: Any, items: pd.Index) -> tuple[Array, Array]:
    """Return the positions of the items whose label is known, and those labels."""
    if not isinstance(gold, pd.Series | Mapping):
        raise TypeError(
            "gold must be a pandas Series of labels indexed by item, or a dict, got "
            f"{type(gold).__name__}."
        )
    gold = (gold if isinstance(gold, pd.Series) else pd.Series(gold, dtype=object)).dropna()
    positions = items.get_indexer(gold.index)
    if (positions < 0).any():
        raise ValueError(
            f"gold has items that the column {items.name!r} lacks: "
            f"{_listed(gold.index[positions < 0])}. Its index must hold items, such as "
            f"{_listed(items[:3])}."
        )
    if not gold.index.is_unique and (clash := gold.groupby(positions).nunique() > 1).any():
        raise ValueError(f"gold gives several labels to {_listed(items[clash.index[clash]])}.")
    return positions, as_labels(gold)


def _listed(names: pd.Index) -> str:
    return f"{names[:10].tolist()}" + (f" and {len(names) - 10:,} more" if len(names) > 10 else "")
