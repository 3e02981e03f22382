"""Labels are names: any dtype goes in, integer codes do the work, the same dtype comes out."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from kfc_core.arrays import Array, Rows

_PURE = ("string", "integer", "boolean", "floating", "mixed-integer-float")


def as_labels(labels: Rows) -> Array:
    """Return labels or votes, of any shape, as an array, with no label changed on the way.

    ``np.asarray`` would turn ``["a", nan]`` into text and round ``[2**53 + 1, nan]``.
    """
    if isinstance(labels, np.ndarray):
        return np.asarray(labels)
    if sparse.issparse(labels):
        raise TypeError("Sparse predictions are not supported: pass a dense array (.toarray()).")
    if hasattr(labels, "columns") and len(labels.columns):
        columns = labels.items() if isinstance(labels, pd.DataFrame) else enumerate(labels)
        return stack_labels([as_labels(column) for _, column in columns])
    if isinstance(labels, pd.Series | pd.Index | pd.api.extensions.ExtensionArray):
        exact = isinstance(labels.dtype, np.dtype) or not pd.isna(labels).any()
        return np.asarray(labels) if exact else np.asarray(labels.astype(object))
    if hasattr(labels, "null_count") and labels.null_count():
        return np.array(labels.to_list(), dtype=object)
    if hasattr(labels, "__array__"):
        return np.asarray(labels)
    cells = np.array(labels, dtype=object)
    pure = pd.api.types.infer_dtype(cells.ravel(), skipna=False) in _PURE[:-1]
    return np.array(labels) if pure else cells


def stack_labels(columns: list[Array]) -> Array:
    """Put members' labels side by side, (rows, members), exactly even if their dtypes differ."""
    same = len({column.dtype.kind for column in columns}) == 1
    return np.array(columns, dtype=None if same else object).T


def encode_votes(votes: Rows, classes: Array | None = None) -> tuple[Array, Array]:
    """Return each vote's index among the classes (-1 for None or NaN), and those classes.

    Parameters
    ----------
    votes : array-like of any shape
    classes : array, optional
        Sorted labels. A vote outside them is an error. By default, the labels that occur.

    Returns
    -------
    codes : array of the smallest signed integer type that fits, shaped as ``votes``
    classes : array of shape (classes,)
    """
    votes = as_labels(votes)
    if votes.ndim == 2 and votes.flags.f_contiguous and not votes.flags.c_contiguous:
        codes, classes = encode_votes(votes.T, classes)
        return codes.T, classes
    found, seen = _factorize(votes.ravel())
    if classes is None:
        classes = _sorted(seen)
    position = {label: code for code, label in enumerate(classes.tolist())}
    try:
        table = [position[label] for label in seen.tolist()]
    except KeyError as error:
        raise ValueError(
            f"Unknown label {error.args[0]!r}: the classes are {_listed(classes)}."
        ) from None
    dtype = np.min_scalar_type(-len(classes) - 1)
    if table == list(range(len(table))):
        return found.astype(dtype, copy=False).reshape(votes.shape), classes
    return np.array([*table, -1], dtype=dtype).take(found).reshape(votes.shape), classes


def classes_of(y: Array | None, votes: Array | None = None) -> Array:
    """Return the sorted labels of ``y``, with those that only the votes hold, in ``y``'s dtype."""
    if y is None:
        return encode_votes(votes)[1]
    codes, classes = encode_votes(y)
    if codes.min(initial=0) < 0:
        raise ValueError(f"y has a missing label (None or NaN) in row {codes.argmin()}.")
    if votes is None:
        return classes
    known = set(classes.tolist())
    extra = [label for label in _factorize(votes.ravel("K"))[1].tolist() if label not in known]
    for label in extra:
        if not _same_kind(label, classes):
            raise ValueError(f"Unknown label {label!r}: the classes are {_listed(classes)}.")
    dtype = None if classes.dtype.kind in "US" else classes.dtype
    return np.sort(np.array(classes.tolist() + extra, dtype=dtype)) if extra else classes


def _same_kind(label: Any, classes: Array) -> bool:
    if classes.dtype.kind in "iuf":
        return isinstance(label, int | float) and float(label).is_integer()
    return isinstance(label, type(classes.tolist()[0]))


def _factorize(flat: Array) -> tuple[Array, Array]:
    """Return an index per entry (-1 if missing) into the distinct values, and those values."""
    if flat.dtype.kind in "iub" and flat.size:
        numbers = flat.view(np.uint8) if flat.dtype.kind == "b" else flat
        low, high = int(numbers.min()), int(numbers.max())
        if high - low < 128:
            offsets = (numbers - numbers.dtype.type(low) if low else numbers).astype(np.int8)
            present = np.bincount(offsets[:4096], minlength=high - low + 1) > 0
            if not present.all():
                present = np.bincount(offsets) > 0
            seen = np.array([low + int(k) for k in np.flatnonzero(present)], dtype=flat.dtype)
            rank = (np.cumsum(present) - 1).astype(np.int8)
            return offsets if present.all() else rank.take(offsets), seen
    if flat.dtype.kind in "US":
        # Few labels repeat many times: search among those of a sample, then add what it missed.
        seen = np.unique(flat[:: flat.size // 2048 + 1])
        found = np.searchsorted(seen[:-1], flat)
        if (missed := seen[found] != flat).any():
            seen = np.union1d(seen, flat[missed])
            found = np.searchsorted(seen, flat)
        return found, seen
    try:
        found, seen = pd.factorize(flat)
    except TypeError as error:
        raise ValueError(f"Each label must be one name or number ({error}).") from None
    return found, np.asarray(seen)


def _sorted(seen: Array) -> Array:
    if seen.dtype == object:
        kind = pd.api.types.infer_dtype(seen)
        if kind == "mixed-integer-float" and all(float(label).is_integer() for label in seen):
            seen = np.array([int(label) for label in seen])
        elif kind in _PURE[1:]:  # scikit-learn's metrics refuse numbers in an object array
            seen = np.array(seen.tolist())
    if seen.dtype.kind == "f" and np.isinf(seen).any():
        raise ValueError("A label is infinite (inf). Use None or NaN for a missing vote.")
    try:
        return np.sort(seen)
    except TypeError:
        raise ValueError(f"The labels mix text and numbers: {_listed(seen)}.") from None


def _listed(labels: Array) -> str:
    return f"{labels[:10].tolist()}" + (f" and {len(labels) - 10} more" if len(labels) > 10 else "")
