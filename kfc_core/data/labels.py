"""Labels are names: any dtype goes in, integer codes do the work, the same dtype comes out."""

import numbers
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from pandas.api.extensions import ExtensionArray
from pandas.api.types import infer_dtype
from scipy import sparse

from kfc_core.arrays import Array, Rows
from kfc_core.data.distinct import factorize
from kfc_core.data.frames import cells_of, columns_of, is_frame, plain_dtypes, values_of

_PURE = ("string", "integer", "boolean", "floating", "mixed-integer-float")
#: Below this, a frame makes an object per vote faster than it hands out its columns.
_FEW_ROWS = 300


def as_labels(labels: Rows) -> Array:
    """Return labels or votes, of any shape, as an array, with no label changed on the way.

    ``np.asarray`` would turn ``["a", nan]`` into text and round ``[2**53 + 1, nan]``.
    """
    if isinstance(labels, np.ndarray):
        masked = type(labels) is np.ma.MaskedArray and labels.mask.any()
        return np.array(labels.tolist(), dtype=object) if masked else np.asarray(labels)
    if sparse.issparse(labels):
        raise TypeError("Sparse predictions are not supported: pass a dense array (.toarray()).")
    if _is_mixed_frame(labels):
        if len(labels) < _FEW_ROWS and infer_dtype((cells := cells_of(labels)).ravel()) == "string":
            return cells
        return stack_labels([as_labels(column) for column in columns_of(labels)])
    if isinstance(labels := values_of(labels), ExtensionArray) and np.any(labels.isna()):
        labels = labels.astype(object)
    if hasattr(labels, "__array__"):
        return np.asarray(labels)
    cells = np.array(labels, dtype=object)
    return np.array(labels) if infer_dtype(cells.ravel(), skipna=False) in _PURE[:-1] else cells


def _is_mixed_frame(labels: Rows) -> bool:
    """Whether this is a data frame, other than one of a single dtype of plain numbers."""
    return is_frame(labels) and 0 not in labels.shape and len(plain_dtypes(labels) or ()) != 1


def stack_labels(columns: list[Array]) -> Array:
    """Put members' labels side by side, (rows, members), exactly even if their dtypes differ."""
    same = len({column.dtype.kind for column in columns}) == 1
    return np.array(columns, dtype=None if same else object).T


def encode_votes(votes: Rows, classes: Array | None = None) -> tuple[Array, Array]:
    """Return each vote's index among the classes (-1 for None or NaN), and those classes.

    ``votes`` is an array, a list or a frame of any shape. The codes have that shape, and the
    smallest signed integer type that fits. ``classes`` are sorted labels, and a vote outside them
    is an error. By default they are the labels that occur. Among several members' votes, an empty
    string is missing too, unless it is one of the ``classes``.
    """
    if isinstance(votes, CodedVotes) and (classes is None or classes is votes.classes):
        return votes.codes, votes.classes
    votes = index_votes(votes)
    parts = votes.parts
    if classes is None:
        seen = _union(parts)
        classes = _sorted(seen if len(votes.shape) < 2 else _without_blank(seen))
        whole = classes.dtype.kind == "f" and ((classes % 1 == 0) & (abs(classes) <= 2**53)).all()
        if whole and any(found.min(initial=0) < 0 for found, _ in parts):
            classes = classes.astype(np.int64)  # only the NaN had made floats of them
    position = {label: code for code, label in enumerate(classes.tolist())}
    if len(votes.shape) > 1:
        position.setdefault("", -1)
    try:
        tables = [np.array([position[label] for label in seen.tolist()], int) for _, seen in parts]
    except KeyError as error:
        raise ValueError(
            f"Unknown label {error.args[0]!r}: the classes are {_listed(classes)}."
        ) from None
    dtype, recoded = np.min_scalar_type(-len(classes) - 1), []
    for (found, _), table in zip(parts, tables, strict=True):
        same = np.array_equal(table, np.arange(len(table)))
        recoded.append(found if same else np.append(table, [-1]).astype(dtype).take(found))
    codes = np.concatenate(recoded, dtype=dtype, casting="unsafe")
    return codes.reshape(votes.shape, order="F" if votes.by_column else "C"), classes


@dataclass(frozen=True)
class CodedVotes:
    """Votes as indices into the sorted ``classes``, with -1 for an absent one."""

    codes: Array
    classes: Array

    @property
    def shape(self) -> tuple[int, ...]:
        return self.codes.shape

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, index: Any) -> "CodedVotes":
        return CodedVotes(self.codes[index], self.classes)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        labels = self.classes
        if self.codes.min(initial=0) < 0:
            labels = np.array([*labels.tolist(), None], dtype=object)
        return np.asarray(labels.take(self.codes), dtype=dtype)


class _FilledVotes(np.ndarray):
    """Labels with their gaps filled in. An array that is made from this one has no ``votes``."""

    votes: CodedVotes | None = None

    def __reduce_ex__(self, protocol: Any) -> Any:
        return np.asarray(self).__reduce_ex__(protocol)


def filled_votes(votes: CodedVotes, codes: Array) -> Array:
    """Return the labels of ``codes``, in which `encode_votes` still finds the gaps of ``votes``."""
    labels = votes.classes.take(codes).view(_FilledVotes)
    labels.votes = votes
    return labels


@dataclass(frozen=True)
class IndexedVotes:
    """Votes that have been read once: ``encode_votes`` need not look at their labels again.

    Each of ``parts`` covers a run of the flattened votes, as indices and their distinct labels.
    """

    given: Rows
    shape: tuple[int, ...]
    by_column: bool
    parts: list[tuple[Array, Array]]


def index_votes(votes: Rows) -> IndexedVotes:
    """Find the distinct labels of votes in any container, by the quickest way for that one."""
    if isinstance(votes, IndexedVotes):
        return votes
    if isinstance(votes, _FilledVotes) and votes.votes is not None:
        votes = votes.votes
    if isinstance(votes, CodedVotes):
        return IndexedVotes(votes, votes.shape, False, [(votes.codes.ravel(), votes.classes)])
    if _is_mixed_frame(votes) and len(votes) >= _FEW_ROWS:
        parts = [factorize(column) for column in columns_of(votes, coded=True)]
        return IndexedVotes(votes, votes.shape, True, parts)
    if isinstance(votes := values_of(votes, coded=True), ExtensionArray):
        return IndexedVotes(votes, votes.shape, False, [factorize(votes)])
    votes = as_labels(votes)
    parts = [factorize(votes.ravel("F" if votes.flags.fnc else "C"))]
    return IndexedVotes(votes, votes.shape, votes.flags.fnc, parts)


def labels_and_classes(y: Rows) -> tuple[Array, Array]:
    """Return a 1-D truth in its classes' dtype, and the sorted classes. No label may be missing."""
    indexed = index_votes(y)
    codes, classes = encode_votes(indexed)
    if codes.min(initial=0) < 0:
        raise ValueError(f"y has a missing label (None or NaN) in row {codes.argmin()}.")
    as_is = isinstance(indexed.given, np.ndarray) and indexed.given.dtype == classes.dtype
    return indexed.given if as_is else classes.take(codes), classes


def _union(parts: list[tuple[Array, Array]]) -> Array:
    seen = [labels for _, labels in parts]
    dtype = None if len({labels.dtype.kind for labels in seen}) == 1 else object
    return factorize(np.concatenate(seen, dtype=dtype))[1] if seen[1:] else seen[0]


def _without_blank(labels: Array) -> Array:
    return labels[labels != ""] if labels.dtype.kind in "OUT" else labels


def classes_of(y: Array | None, votes: Rows = None) -> Array:
    """Return the sorted labels of ``y``, with those that only the votes hold, in ``y``'s dtype."""
    if y is None:
        return encode_votes(votes)[1]
    _, classes = labels_and_classes(y)
    if votes is None:
        return classes
    known = set(classes.tolist())
    voted = _without_blank(_union(index_votes(votes).parts))
    extra = [label for label in voted.tolist() if label not in known]
    for label in extra:
        if not _same_kind(label, classes):
            raise ValueError(f"Unknown label {label!r}: the classes are {_listed(classes)}.")
    dtype = None if classes.dtype.kind in "US" else classes.dtype
    return np.sort(np.array(classes.tolist() + extra, dtype=dtype)) if extra else classes


def warn_of_spellings(classes: Array) -> None:
    """Warn of a blank class, or of two that differ only in letter case or surrounding spaces."""
    seen: dict[str, str] = {}
    for label in (name for name in classes.tolist() if isinstance(name, str)):
        if not label.strip():
            message = f"The blank label {label!r} counts as a class. If it is none, drop its rows."
        elif (first := seen.setdefault(label.strip().casefold(), label)) != label:
            message = (
                f"The labels {first!r} and {label!r} differ only in letter case or spaces, and "
                "count as two classes. If they are one, give them one spelling."
            )
        else:
            continue
        warnings.warn(message, UserWarning, stacklevel=2)
        return


def _same_kind(label: Any, classes: Array) -> bool:
    if classes.dtype.kind in "iuf":
        if not isinstance(label, numbers.Real) or not float(label).is_integer():
            return False
        limits = np.finfo(classes.dtype) if classes.dtype.kind == "f" else np.iinfo(classes.dtype)
        return float(limits.min) <= float(label) <= float(limits.max)
    return isinstance(label, type(classes.tolist()[0]))


def _sorted(seen: Array) -> Array:
    if seen.dtype == object:
        kind = infer_dtype(seen)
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
