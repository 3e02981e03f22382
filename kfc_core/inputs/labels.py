"""Labels are names: any dtype goes in, integer codes do the work, the same dtype comes out."""

import functools
import numbers
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionArray
from scipy import sparse

from kfc_core.arrays import Array, Rows
from kfc_core.inputs.distinct import SAMPLE, factorize, group, relabel
from kfc_core.numerics.blocks import row_blocks

_PURE = ("string", "integer", "boolean", "floating", "mixed-integer-float")
#: Below this, pandas makes an object per vote faster than it hands out its columns.
_FEW_ROWS = 300


def as_labels(labels: Rows) -> Array:
    """Return labels or votes, of any shape, as an array, with no label changed on the way.

    ``np.asarray`` would turn ``["a", nan]`` into text and round ``[2**53 + 1, nan]``.
    """
    if isinstance(labels, np.ndarray):
        return np.asarray(labels)
    if sparse.issparse(labels):
        raise TypeError("Sparse predictions are not supported: pass a dense array (.toarray()).")
    if _needs_columns(labels):
        if isinstance(labels, pd.DataFrame) and all(map(_is_text, labels.dtypes.tolist())):
            return labels.to_numpy(dtype=object)
        return stack_labels([as_labels(column) for column in _columns(labels)])
    if isinstance(labels, pd.Series | pd.Index | ExtensionArray):
        exact = isinstance(labels.dtype, np.dtype) or not pd.isna(labels).any()
        return np.asarray(labels) if exact else np.asarray(labels.astype(object))
    if hasattr(labels, "has_nulls") and labels.has_nulls():
        return np.array(labels.to_list(), dtype=object)
    if hasattr(labels, "__array__"):
        return np.asarray(labels)
    cells = np.array(labels, dtype=object)
    pure = pd.api.types.infer_dtype(cells.ravel(), skipna=False) in _PURE[:-1]
    return np.array(labels) if pure else cells


def _needs_columns(labels: Rows) -> bool:
    """Whether this is a data frame, other than one of a single dtype of plain numbers."""
    if not hasattr(labels, "columns") or not labels.shape[1]:
        return False
    first, *others = labels.dtypes
    if hasattr(type(labels), "get_columns"):  # polars
        plain = (first.is_integer() or first.is_float()) and all(first == one for one in others)
        return not plain or any(column.has_nulls() for column in labels.get_columns())
    plain = isinstance(first, np.dtype) and first.kind != "O"
    return not (plain and all(isinstance(dtype, np.dtype) and dtype == first for dtype in others))


def _is_text(dtype: Any) -> bool:
    plain = dtype.categories.dtype if isinstance(dtype, pd.CategoricalDtype) else dtype
    return isinstance(plain, pd.StringDtype) or plain == np.dtype(object)


def _columns(frame: Rows) -> list[Rows]:
    return [one for _, one in frame.items()] if isinstance(frame, pd.DataFrame) else list(frame)


def _values(column: Rows) -> Rows:
    """Return the array inside a pandas column, whose own methods cost far less to call."""
    if not isinstance(column, pd.Series):
        return column
    return column.to_numpy() if isinstance(column.dtype, np.dtype) else column.array


def _long_columns(frame: Rows) -> list[Rows]:
    """Return a frame's columns; joined end to end if short and alike, as each has a fixed cost."""
    columns = [_values(column) for column in _columns(frame)]
    first, *others = columns
    dtype = first.dtype
    if len(frame) > 8 * SAMPLE:
        return columns
    if isinstance(dtype, pd.CategoricalDtype):
        if not all(_same_categories(column.dtype, dtype) for column in others):
            return columns
        codes = np.concatenate([column.codes for column in columns])
        return [pd.Categorical.from_codes(codes, dtype=dtype, validate=False)]
    if any(column.dtype != dtype for column in others):
        return columns
    if isinstance(first, np.ndarray):
        return [np.concatenate(columns)]
    if isinstance(first, ExtensionArray):
        return [first._concat_same_type(columns)]  # documented, despite the underscore
    return [functools.reduce(lambda joined, column: joined.append(column), others, first.clone())]


def _same_categories(dtype: Any, other: pd.CategoricalDtype) -> bool:
    """Whether both have the same categories in the same order, which ``==`` does not ask."""
    return isinstance(dtype, pd.CategoricalDtype) and dtype.categories.equals(other.categories)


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
    votes = index_votes(votes)
    parts = votes.parts
    if classes is None:
        classes = _sorted(_union(parts))
    position = {label: code for code, label in enumerate(classes.tolist())}
    try:
        tables = [np.array([position[one] for one in seen.tolist()], int) for _, seen in parts]
    except KeyError as error:
        raise ValueError(
            f"Unknown label {error.args[0]!r}: the classes are {_listed(classes)}."
        ) from None
    codes = np.concatenate(
        [relabel(found, table) for (found, _), table in zip(parts, tables, strict=True)],
        dtype=np.min_scalar_type(-len(classes) - 1),
    )
    return codes.reshape(votes.shape, order="F" if votes.by_column else "C"), classes


@dataclass(frozen=True)
class IndexedVotes:
    """Votes that have been read once: ``encode_votes`` need not look at their labels again.

    Each of ``parts`` covers a run of the flattened votes, as indices and their distinct labels.
    """

    given: Rows
    shape: tuple[int, ...]
    by_column: bool
    parts: list[tuple[Array, Array]]

    def __len__(self) -> int:
        return self.shape[0]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(as_labels(self.given), dtype=dtype, copy=copy)


def index_votes(votes: Rows) -> IndexedVotes:
    """Find the distinct labels of votes in any container, by the quickest way for that one."""
    if isinstance(votes, IndexedVotes):
        return votes
    if not isinstance(votes, np.ndarray):
        if is_series(votes) and len(votes) > _FEW_ROWS:
            return IndexedVotes(votes, (len(votes),), False, [_factorize_column(_values(votes))])
        short = isinstance(votes, pd.DataFrame) and len(votes) < _FEW_ROWS
        if not short and _needs_columns(votes) and len(votes):
            parts = [_factorize_column(column) for column in _long_columns(votes)]
            return IndexedVotes(votes, votes.shape, True, parts)
    votes = as_labels(votes)
    parts = _factorize_blocks(votes.ravel("F" if votes.flags.fnc else "C"))
    return IndexedVotes(votes, votes.shape, votes.flags.fnc, parts)


def is_series(labels: Rows) -> bool:
    """Whether this is a pandas or a polars column."""
    return isinstance(labels, pd.Series) or hasattr(labels, "to_physical")


def labels_and_classes(y: Rows) -> tuple[Array, Array]:
    """Return a 1-D truth in its classes' dtype, and the sorted classes. No label may be missing."""
    indexed = index_votes(y)
    codes, classes = encode_votes(indexed)
    if codes.min(initial=0) < 0:
        raise ValueError(f"y has a missing label (None or NaN) in row {codes.argmin()}.")
    ready = isinstance(indexed.given, np.ndarray) and indexed.given.dtype == classes.dtype
    return indexed.given if ready else classes.take(codes), classes


def _factorize_blocks(flat: Array) -> list[tuple[Array, Array]]:
    """Factorize in blocks that stay in the cache, and keep only small indices of each."""
    parts = (
        factorize(flat[block]) for block in row_blocks(max(len(flat), 1), flat.itemsize, 2**21)
    )
    return [(relabel(found, np.arange(len(seen))), seen) for found, seen in parts]


def _factorize_column(column: Rows) -> tuple[Array, Array]:
    """Factorize a pandas array or a polars column, with no Python object made per entry."""
    if isinstance(column, np.ndarray):
        found, seen = factorize(column)
        return relabel(found, np.arange(len(seen))), seen
    if isinstance(column, pd.Categorical):
        found, used = factorize(column.codes)
        present = used >= 0
        table = np.where(present, present.cumsum() - 1, -1)
        return relabel(found, table), np.asarray(column.categories)[used[present]]
    if isinstance(column, ExtensionArray):
        found, few = column.factorize()
        if isinstance(column.dtype, pd.StringDtype):  # its gaps are -1 already
            return relabel(found, np.arange(len(few))), np.asarray(few, dtype=object)
    elif len(column) <= _FEW_ROWS:
        return factorize(as_labels(column))
    else:
        keys = column.to_physical()
        plain = keys.dtype.is_integer() and not keys.has_nulls()
        found, examples = group((keys if plain else column.hash()).to_numpy())
        few = column.gather(examples)
    inner, seen = factorize(as_labels(few))
    return relabel(found, inner), seen


def _union(parts: list[tuple[Array, Array]]) -> Array:
    seen = [labels for _, labels in parts]
    if len(seen) == 1:
        return seen[0]
    same = len({labels.dtype.kind for labels in seen}) == 1
    return factorize(np.concatenate(seen, dtype=None if same else object))[1]


def classes_of(y: Array | None, votes: Rows = None) -> Array:
    """Return the sorted labels of ``y``, with those that only the votes hold, in ``y``'s dtype."""
    if y is None:
        return encode_votes(votes)[1]
    _, classes = labels_and_classes(y)
    if votes is None:
        return classes
    known = set(classes.tolist())
    voted = _union(index_votes(votes).parts)
    extra = [label for label in voted.tolist() if label not in known]
    for label in extra:
        if not _same_kind(label, classes):
            raise ValueError(f"Unknown label {label!r}: the classes are {_listed(classes)}.")
    dtype = None if classes.dtype.kind in "US" else classes.dtype
    return np.sort(np.array(classes.tolist() + extra, dtype=dtype)) if extra else classes


def _same_kind(label: Any, classes: Array) -> bool:
    if classes.dtype.kind in "iuf":
        if not isinstance(label, numbers.Real) or not float(label).is_integer():
            return False
        limits = np.finfo(classes.dtype) if classes.dtype.kind == "f" else np.iinfo(classes.dtype)
        return float(limits.min) <= float(label) <= float(limits.max)
    return isinstance(label, type(classes.tolist()[0]))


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
