"""Read the members' predictions in any common layout, as the kind that a combiner asks for."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from kfc_core.arrays import Array, Rows
from kfc_core.data.checks import as_finite, check_columns, check_weights
from kfc_core.data.labels import as_labels, encode_votes, stack_labels

#: What tables of ratings call their columns. Under other names, the first rows give them away.
_ITEM_NAMES = {"item", "task", "question", "example", "sample", "id"}
_RATER_NAMES = {"rater", "worker", "annotator", "judge", "voter", "labeler", "coder"}
_MOST_RATING_COLUMNS, _FEWEST_ROWS, _SAMPLE_ROWS = 6, 20, 200
#: With more distinct whole numbers in y, and no member right this often, the task is unclear.
_MANY_CLASSES, _SELDOM = 20, 0.2


def check_predictions(P: Rows, reads: str) -> Array:
    """Return the members' predictions as an array of the shape and kind that a combiner reads."""
    P = as_labels(P)
    ndim, shape = (
        (3, "rows, members, classes") if reads == "probabilities" else (2, "rows, members")
    )
    if P.ndim != ndim:
        raise ValueError(
            f"Expected {ndim}D array, got {P.ndim}D array of shape {P.shape}. "
            f"This combiner reads {reads} of shape ({shape})."
        )
    if 0 in P.shape:
        raise ValueError(f"Expected at least one of each of ({shape}), got shape {P.shape}.")
    if reads == "labels":
        return P
    P = as_finite(P, "P")
    if reads == "probabilities" and (P.min() < -1e-9 or P.max() > 1 + 1e-6):
        raise ValueError(f"Probabilities lie in [0, 1], got values from {P.min()} to {P.max()}.")
    return P


def check_member_weights(weights: Rows, n_members: int) -> Array:
    """Return one weight per member, summing to 1. None means equal weights."""
    given = np.ones(n_members) if weights is None else weights
    checked = check_weights(given, n_members, "weights", "member")
    return checked / checked.sum()


def member_names(P: Rows) -> list[Any]:
    """Return a dict's keys or a frame's columns. An array has no names."""
    names = P if isinstance(P, Mapping) else getattr(P, "columns", ())
    return names.tolist() if isinstance(names, pd.Index) else list(names)


def side_by_side(P: Rows) -> Rows:
    """Return an array with the members on its second axis. A frame stays as it is."""
    if not isinstance(P, Mapping):
        return P if hasattr(P, "columns") and 0 not in P.shape else as_labels(P)
    members = [as_labels(member) for member in P.values()]
    if len(shapes := {member.shape for member in members}) != 1:
        raise ValueError(f"The members' predictions must have one shape, got {sorted(shapes)}.")
    return np.stack(members, axis=1) if members[0].ndim > 1 else stack_labels(members)


def match_members(owner: Any, P: Rows, *, reset: bool) -> Rows:
    """Record the members at fit (``reset``). Later, order them as then, and refuse others."""
    names, known = member_names(P), getattr(owner, "_columns_", None)
    if not reset and known and names != known and set(names) == set(known):
        P = {name: P[name] for name in known} if isinstance(P, Mapping) else P[known]
    table = side_by_side(P)
    if len(table.shape) > 1 and 0 not in table.shape:  # check_predictions explains other shapes
        named = pd.DataFrame(columns=list(P)) if isinstance(P, Mapping) else table
        check_columns(owner, named, reset=reset)
    return table


def refuse_ratings(P: Rows) -> None:
    """Refuse a frame with a row per rating, whose items and raters would count as votes."""
    if not hasattr(P, "columns") or not 3 <= P.shape[1] <= _MOST_RATING_COLUMNS:
        return
    names = {str(name).lower().removesuffix("_id") for name in member_names(P)}
    if (names & _ITEM_NAMES and names & _RATER_NAMES) or _names_items(P[:_SAMPLE_ROWS]):
        raise ValueError(
            f"The columns {member_names(P)} look like a table with a row per rating, but a "
            "combiner takes a column per member. Use kfc_vote.aggregate_labels(table, item=..., "
            "rater=..., label=...). If each column does hold votes, pass P.to_numpy()."
        )


def _names_items(head: Rows) -> bool:
    """Whether one column has many labels, most of them its own, and no two columns mostly agree."""
    if len(head) < _FEWEST_ROWS or has_fractions(head):
        return False
    cells = as_labels(head)
    codes = pd.factorize(cells.ravel())[0].reshape(cells.shape)
    labels = sorted((set(column) - {-1} for column in codes.T.tolist()), key=len)
    own = labels[-1].difference(*labels[:-2])  # raters, next in number, may be numbered as items
    cast = codes >= 0
    agreement = ((codes[:, :, None] == codes[:, None]) & cast[:, None]).sum(axis=0)
    np.fill_diagonal(agreement, 0)
    many = len(own) > len(labels[-1]) / 2 >= _FEWEST_ROWS / 4 and len(own) > 2 * len(labels[0])
    return many and cast.mean() > 0.9 and agreement.max() < len(head) / 2


def as_floats(given: Rows) -> Array | None:
    """Return an array if these are floats, even as objects beside missing values, or else None."""
    if hasattr(given, "columns") and infer_dtype(as_labels(given[:1]).ravel()) == "string":
        return None  # without making an object of each vote
    cells = as_labels(given)
    if cells.dtype == object and infer_dtype(cells.ravel()) in ("floating", "mixed-integer-float"):
        return np.where(pd.isna(cells), np.nan, cells).astype(np.float64)
    return cells if cells.dtype.kind == "f" else None


def has_fractions(given: Rows) -> bool:
    """Whether any entry is a number that is not whole."""
    floats = as_floats(given)
    return floats is not None and bool((np.abs(np.modf(floats)[0]) > 0).any())


def holds_probabilities(P: Rows, labels: Rows) -> bool:
    """Whether ``P`` is 3-D, or holds fractions in [0, 1] beside ``labels`` of two classes."""
    if len(P.shape) != 2 or labels is None:
        return len(P.shape) == 3
    if (floats := as_floats(P)) is None or (floats < 0).any() or (floats > 1).any():
        return False
    if np.count_nonzero((floats > 0) & (floats < 1)) < 2:  # a lone fraction is a faulty vote
        return False
    if has_fractions(labels) or len(encode_votes(labels)[1]) != 2:
        return False
    if floats.shape[1] == 2 and np.allclose(floats.sum(axis=1), 1):
        raise ValueError(
            "The two columns of P sum to 1, like the predict_proba of one model. Give one column "
            "per member, with its probability of the second class, or (rows, members, classes)."
        )
    return True


def infer_task(P: Rows, y: Rows, combiner: object = None) -> str:
    """Return the task where nothing states it.

    It follows from what the combiner's class reads, if that is fixed. Otherwise fractions in ``y``
    mean regression, and so do fractions in ``P`` that are no probabilities, if ``y`` is numeric.
    """
    if isinstance(reads := getattr(type(combiner), "reads", None), str):
        return "regression" if reads == "values" else "classification"
    if has_fractions(y):
        return "regression"
    P = side_by_side(P)
    if not has_fractions(P):
        _refuse_rounded_values(P, y)
        return "classification"
    if holds_probabilities(P, y):
        return "classification"
    text = y is not None and infer_dtype(as_labels(y).ravel()) == "string"
    return "classification" if text else "regression"


def _refuse_rounded_values(P: Rows, y: Rows) -> None:
    """Refuse whole numbers that are too varied, and too seldom right, to pass for class labels."""
    if y is None or len(P.shape) != 2 or (y := as_labels(y)).shape != (len(P),):
        return
    if infer_dtype(y) in ("integer", "floating") and len(pd.unique(y)) > _MANY_CLASSES:
        votes = as_labels(P)
        if (np.where(pd.isna(votes), np.nan, votes) == y[:, None]).mean(axis=0).max() < _SELDOM:
            raise ValueError(
                f"y holds {len(pd.unique(y))} distinct whole numbers, which the members seldom "
                "hit. Say whether they are values or labels: task='regression' or 'classification'."
            )


def class_probabilities(P: Rows, classes: Array) -> Array:
    """Return checked probabilities, (rows, members, classes). A 2-D ``P`` is the second class's."""
    if len(P.shape) == 2:
        second = check_predictions(P, "values")
        P = np.stack([1 - second, second], axis=2)
    P = check_predictions(P, "probabilities")
    if P.shape[2] != len(classes):
        raise ValueError(
            f"P has probabilities for {P.shape[2]} classes, but there are {len(classes)}. "
            "If y lacks some, pass them all to a combiner's fit as classes=."
        )
    return P


def likeliest(P: Array, classes: Array) -> Array:
    """Return each member's likeliest class as its vote: None where it gives no probability."""
    votes, cast = classes[P.argmax(axis=2)], P.any(axis=2)
    return votes if cast.all() else np.where(cast, votes.astype(object), np.array(None))
