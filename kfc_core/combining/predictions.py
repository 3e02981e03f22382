"""Bring the members' predictions from any common container into one array, by name and index."""

import warnings
from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from kfc_core.arrays import Array, Rows
from kfc_core.data.checks import check_columns, check_weights
from kfc_core.data.labels import CodedVotes, as_labels, stack_labels

#: Members that share any label show it within this many rows.
_FIRST_ROWS = 200
#: In fewer rows, two members may repeat no pair of labels by chance.
_FEWEST_RATINGS = 20


def check_member_weights(weights: Rows, n_members: int) -> Array:
    """Return one weight per member, summing to 1. None means equal weights."""
    if weights is None:
        return np.full(n_members, 1 / n_members)
    checked = check_weights(weights, n_members, "weights", "member")
    return checked / checked.sum()


def member_names(P: Rows) -> list[Any]:
    """Return a dict's keys or a frame's columns. An array has no names."""
    names = P if isinstance(P, Mapping) else getattr(P, "columns", ())
    return names.tolist() if isinstance(names, pd.Index) else list(names)


def side_by_side(P: Rows, labels: Rows = None) -> Rows:
    """Return an array with the members on its second axis. A frame stays as it is."""
    if isinstance(P, CodedVotes):
        return P
    if not isinstance(P, Mapping):
        return P if hasattr(P, "columns") and 0 not in P.shape else as_labels(P)
    members = [as_labels(member) for member in _aligned(_by_class(P, labels)).values()]
    # A lone NaN or None stands for a member that is absent from every row.
    shapes = {member.shape for member in members if member.ndim or not pd.isna(member)}
    if len(shapes) != 1:
        raise ValueError(f"The members' predictions must have one shape, got {sorted(shapes)}.")
    (shape,) = shapes
    members = [rows if rows.shape == shape else np.full(shape, np.nan) for rows in members]
    return np.stack(members, axis=1) if members[0].ndim > 1 else stack_labels(members)


def _index_of(rows: Rows) -> Any:
    """Return the pandas index of a column or a frame, or that of a dict's first such member."""
    parts = rows.values() if isinstance(rows, Mapping) else [rows]
    return next((part.index for part in parts if isinstance(part, pd.Series | pd.DataFrame)), None)


def _same_labels(index: pd.Index, other: pd.Index) -> bool:
    return len(index) == len(other) and index.is_unique and bool(index.isin(other).all())


def _aligned(members: Mapping[Any, Rows]) -> Mapping[Any, Rows]:
    """Return the members with their rows in the order of the first one's index."""
    indexes = {name: _index_of(rows) for name, rows in members.items()}
    indexes = {name: index for name, index in indexes.items() if index is not None}
    first = next(iter(indexes), None)
    moved = [name for name, index in indexes.items() if not index.equals(indexes[first])]
    for name in moved:
        if len(indexes) < len(members) or not _same_labels(indexes[first], indexes[name]):
            raise ValueError(
                f"The members {first!r} and {name!r} have different indexes. Rows are matched by "
                "index, so every member needs the same labels, each once. Use reindex to put NaN "
                "where a member has no prediction, or to_numpy() to match by position."
            )
    return {**members, **{name: members[name].reindex(indexes[first]) for name in moved}}


def _by_class(members: Mapping[Any, Rows], labels: Rows) -> Mapping[Any, Rows]:
    """Sort the columns of frames that name the ``labels``, or that differ only in their order."""
    frames = {name: rows for name, rows in members.items() if hasattr(rows, "columns")}
    orders = {tuple(rows.columns) for rows in frames.values()}
    if len({*map(frozenset, orders)}) != 1:
        return members
    names = set(next(iter(orders)))
    if len(orders) == 1 and (labels is None or names != {*as_labels(labels).ravel().tolist()}):
        return members
    return {**members, **{name: rows[sorted(names)] for name, rows in frames.items()}}


def warn_of_order(P: Rows, **columns: Rows) -> None:
    """Warn of a column that has the index of ``P`` in another order.

    Either may be right: a frame made of arrays is numbered from 0, and so was a shuffled ``y``.
    """
    if (index := _index_of(P)) is None:
        return
    for name, column in columns.items():
        other = _index_of(column)
        if other is not None and not other.equals(index) and _same_labels(index, other):
            warnings.warn(
                f"{name} has the index of the predictions in another order, and its rows are "
                f"matched by position. Pass {name}.loc[index] to match them by index, or "
                f"{name}.to_numpy() if the positions are right.",
                UserWarning,
                stacklevel=2,
            )


def match_members(combiner: Any, P: Rows, *, reset: bool, y: Rows = None) -> Rows:
    """Record the members at fit (``reset``). Later, order them as then, and refuse others."""
    names, known = member_names(P), vars(combiner).get("_columns_")
    if not reset and names and known and names != known:
        missing = [name for name in known if name not in names]
        unseen = [name for name in names if name not in known]
        if missing:
            raise ValueError(
                f"The members {missing} of the fit are missing. Pass NaN for a member that is "
                "absent." + (f" The members {unseen} were not in the fit." if unseen else "")
            )
        if not unseen and isinstance(P, Mapping):
            P = _aligned(P)  # before the members move, so that the first one given orders the rows
            P = {name: P[name] for name in known}
        elif not unseen:
            P = P[known]
    table = side_by_side(P, y if reset else vars(combiner).get("classes_"))
    if len(table.shape) > 1 and 0 not in table.shape:  # the kind's check explains other shapes
        named = pd.DataFrame(columns=list(P)) if isinstance(P, Mapping) else table
        check_columns(combiner, named, reset=reset)
    return table


def refuse_strangers(P: Rows) -> None:
    """Refuse a frame of votes whose members share no label, such as a table of ratings.

    A few rows of disagreement prove nothing: each member must vary, and one must repeat a label.
    """
    if not hasattr(P, "columns") or P.shape[0] < 3 or P.shape[1] < 2:
        return
    for rows in P[:_FIRST_ROWS], P:
        cells = as_labels(rows)
        codes = pd.factorize(cells.ravel())[0].reshape(cells.shape)
        counts = [Counter(column[column >= 0].tolist()) for column in codes.T]
        sizes = [len(count) for count in counts]
        shared = sum(sizes) > codes.max() + 1
        # Members that agree repeat their pairs of labels. An item and its rater never do.
        pairs = np.sort(codes[:, [np.argmax(sizes)]] * (codes.max() + 2) + codes, axis=0)
        keyed = len(codes) >= _FEWEST_RATINGS and np.diff(pairs, axis=0).all(axis=0).any()
        if shared and not keyed:
            return
    remedy = (
        "If this table has a row per rating, pivot it: a combiner takes a column per member. "
        "Otherwise give the labels one spelling, or pass P.to_numpy() to combine them as they are."
    )
    if not shared and min(sizes) > 1 and any(max(count.values()) > 1 for count in counts):
        raise ValueError(f"The members {member_names(P)} share no label. {remedy}")
    if keyed and len(sizes) > 2 and max(sizes) <= len(codes) / 2:
        found = f"Two of the members {member_names(P)} never repeat a pair of labels."
        warnings.warn(f"{found} {remedy}", UserWarning, stacklevel=2)
