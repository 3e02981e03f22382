"""Tell labels from values and from probabilities, where the data settle it."""

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from kfc_core.arrays import Array, Rows
from kfc_core.combining.predictions import side_by_side
from kfc_core.data.labels import as_labels, encode_votes

_NUMBERS = ("integer", "floating", "mixed-integer-float", "integer-na", "decimal")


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


def holds_probabilities(P: Rows, classes: Array | None) -> bool:
    """Whether ``P`` is 3-D, or holds fractions in [0, 1] beside two ``classes``."""
    if len(P.shape) != 2 or classes is None or len(classes) != 2:
        return len(P.shape) == 3
    if (floats := as_floats(P)) is None or (floats < 0).any() or (floats > 1).any():
        return False
    if np.count_nonzero((floats > 0) & (floats < 1)) < 2:  # a lone fraction is a faulty vote
        return False
    if floats.shape[1] == 2 and np.allclose(floats.sum(axis=1), 1):
        raise ValueError(
            "The two columns of P sum to 1, like the predict_proba of one model. Give one column "
            "per member, with its probability of the second class, or (rows, members, classes)."
        )
    return True


def refuse_scores(P: Rows, classes: Array | None) -> None:
    """Refuse numbers beside two classes, if they are no probabilities and most name neither."""
    if classes is None or len(classes) != 2:
        return
    codes, seen = encode_votes(P)
    named = np.array([label in classes.tolist() for label in seen.tolist()], dtype=bool)
    if seen.dtype.kind not in "iuf" or named.all() or named[codes[codes >= 0]].mean() >= 0.5:
        return
    if seen[0] < 0 or seen[-1] > 1:
        raise ValueError(
            f"y has the two classes {classes.tolist()}, but the members give numbers from "
            f"{seen[0]} to {seen[-1]}. If these are probabilities in percent, divide them by 100; "
            "other scores must become probabilities too. If they are labels, pass classes=, and "
            "if y holds values, task='regression'."
        )


def infer_task(P: Rows, y: Rows, default: str | None = None) -> str:
    """Return the task that the data show. Where they leave it open: ``default``, or an error."""
    if has_fractions(y):
        return "regression"
    P = side_by_side(P)
    named = isinstance(getattr(y, "dtype", None), pd.CategoricalDtype)
    if len(P.shape) != 2 or 0 in P.shape or named:
        return "classification"
    if y is not None and infer_dtype(as_labels(y).ravel()) not in _NUMBERS:
        return "classification"
    classes = None if y is None else encode_votes(y)[1]
    if holds_probabilities(P, classes):
        return "classification"
    refuse_scores(P, classes)
    if has_fractions(P):
        return "regression"
    seen = encode_votes(P)[1]
    n_distinct = len({*seen.tolist(), *([] if classes is None else classes.tolist())})
    if seen.dtype.kind not in "iuf" or n_distinct <= 2:
        return "classification"
    if default is None:
        raise ValueError(
            "The predictions are whole numbers, which may be labels or values. Say which: "
            "task='classification' or task='regression', when you create the combiner or its "
            "CStep, or in compare_predictions."
        )
    return default
