"""Checks of columns, targets and weights, shared by everything that fits."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_array, column_or_1d
from sklearn.utils.validation import validate_data

from kfc_core.arrays import Array, Rows
from kfc_core.data.frames import refuse_other_tables, values_of
from kfc_core.data.labels import as_labels, labels_and_classes

#: A weight this many times below the typical one switches its row off. It is no unit of counts.
_MOST_REPEATS = 100


def check_columns(estimator: Any, X: Rows, *, reset: bool) -> None:
    """Record the columns at fit (``reset``); later refuse others, or another order, by name."""
    if hasattr(type(X), "column_names"):  # Arrow's ``columns`` are the data, and not their names
        refuse_other_tables(X)
    names = None
    if (columns := getattr(X, "columns", None)) is not None:
        names = columns.tolist() if isinstance(columns, pd.Index) else list(columns)
    if reset:
        estimator._columns_ = names
        if names and len({name for name in names if type(name) is str}) == len(names):
            # What validate_data records; it takes longer than many a combiner's whole fit.
            estimator.feature_names_in_ = np.array(names, dtype=object)
            estimator.n_features_in_ = len(names)
            return
    known = getattr(estimator, "_columns_", None)
    if not reset and names == known:
        expected = getattr(estimator, "n_features_in_", None)
        if names is not None or getattr(X, "shape", ())[1:2] == (expected,):
            return
    if names and known and names != known and len(names) == len(known):
        moved = [name for name, old in zip(names, known, strict=True) if name != old]
        if set(names) == set(known):
            raise ValueError(
                "The feature names should match those that were passed during fit.\n"
                "Feature names must be in the same order as they were in fit.\n"
                f"Out of place: {moved[:20]}. The order at fit: {known[:20]}."
            )
    if not reset and hasattr(estimator, "n_features_in_"):  # else members may take records
        refuse_other_tables(X)
    validate_data(estimator, X, reset=reset, skip_check_array=True)
    if names and known and names != known:  # scikit-learn compares only names that are text
        raise ValueError(f"The columns are {names[:20]}, but at fit they were {known[:20]}.")


def check_target(y: Rows, n_rows: int, *, labels: bool) -> Array:
    """Return ``y`` as a 1-D array of ``n_rows`` labels or finite numbers."""
    return check_labels(y, n_rows)[0] if labels else as_finite(as_labels(_one_each(y, n_rows)), "y")


def check_labels(y: Rows, n_rows: int) -> tuple[Array, Array]:
    """Return ``y`` as a 1-D array of ``n_rows`` labels, and its sorted classes."""
    y, classes = labels_and_classes(_one_each(y, n_rows))
    if classes.dtype.kind == "f" and (classes != np.round(classes)).any():
        raise ValueError("Unknown label type: continuous. y holds fractions: use a regressor.")
    return y, classes


def _one_each(y: Rows, n_rows: int) -> Rows:
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    if not isinstance(y := values_of(y, coded=True), pd.api.extensions.ExtensionArray):
        y = as_labels(y)
        if y.ndim != 1 or y.dtype.kind == "c":
            y = column_or_1d(y, warn=True)
    if len(y) != n_rows:
        raise ValueError(f"Found inconsistent numbers of samples: {n_rows} rows, {len(y)} targets.")
    return y


def check_sample_weight(sample_weight: Rows, n_rows: int) -> Array | None:
    """Return one finite, non-negative weight per row, or None if none were given."""
    if sample_weight is None:
        return None
    return check_weights(sample_weight, n_rows, "sample_weight", "row")


def as_counts(weights: Array) -> Array:
    """Return checked row weights on the scale at which a weight of 1 stands for one row.

    Whole numbers are counts already, and whole multiples of the smallest weight are counts in
    another unit. The scale of any other weights means nothing, so the positive ones get mean 1.
    """
    if (weights == np.rint(weights)).all():
        return weights
    weights = weights / weights.max()
    positive = weights[weights > 0]
    if np.median(positive) < _MOST_REPEATS * positive.min():
        multiples = weights / positive.min()
        if np.allclose(multiples, np.rint(multiples), rtol=0, atol=1e-4):
            return np.rint(multiples)
    return weights / positive.mean()


def check_weights(given: Rows, length: int, name: str, unit: str) -> Array:
    weights = as_finite(np.full(length, given) if np.isscalar(given) else np.asarray(given), name)
    if weights.shape != (length,):
        raise ValueError(f"{name} needs one value per {unit} ({length}), got {weights.shape}.")
    if weights.min() < 0:
        raise ValueError(f"{name} must not be negative, got {weights.min()}.")
    if not weights.any():
        raise ValueError(f"{name} is all zero: at least one weight must be positive.")
    return weights


def as_finite(values: Array, name: str, check: bool = True) -> Array:
    """Return an array as floats, with NaN for None. With ``check``, refuse NaN and infinity."""
    if values.dtype == object:
        values = np.where(pd.isna(values), np.nan, values)
    if values.dtype.kind == "c":
        check_array(values)
    if values.dtype.kind in "mM":
        raise ValueError(f"{name} holds dates or durations. Convert them to numbers, such as days.")
    try:
        values = values.astype(np.float64, copy=False)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold numbers: {error}.") from None
    if check and not np.isfinite(values).all():
        where = np.argwhere(~np.isfinite(values))[0]
        cause = "NaN" if np.isnan(values[tuple(where)]) else "infinity"
        raise ValueError(f"Input {name} contains {cause}, first at {name}{where.tolist()}.")
    return values
