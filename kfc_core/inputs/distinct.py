"""Find the distinct labels of a long array, without comparing the labels themselves.

Each function returns an index per entry into the distinct values, and those values.
"""

import numpy as np
import pandas as pd

from kfc_core.arrays import Array

#: So many entries usually show every label; fewer are not worth a shortcut.
SAMPLE = 2048


def factorize(flat: Array) -> tuple[Array, Array]:
    """Index a 1-D array of any dtype. None and NaN get -1."""
    if len(flat) > SAMPLE:
        if flat.dtype.kind in "iub":
            return _integers(flat)
        if flat.dtype.kind in "US":
            return _text(np.ascontiguousarray(flat))
        # Predictions mostly repeat the same few objects, and addresses are quick to hash.
        if flat.dtype == object and len(np.unique(_addresses(flat[:SAMPLE]))) < SAMPLE // 2:
            found, examples = group(_addresses(flat))
            inner, seen = _plain(flat[examples])
            return relabel(found, inner), seen
    return _plain(flat)


def group(keys: Array) -> tuple[Array, Array]:
    """Index integer keys; in place of each distinct key, return a position where it stands."""
    found, seen = _integers(keys)
    examples = np.full(len(seen), -1)
    for stop in (SAMPLE, len(found)):
        if examples.min() < 0:
            examples[found[:stop]] = np.arange(min(stop, len(found)))
    return found, examples


def relabel(found: Array, table: Array) -> Array:
    """Return ``table[found]`` in the smallest signed type that fits, with -1 kept as it is."""
    dtype = np.min_scalar_type(-int(table.max(initial=0)) - 1)
    if np.array_equal(table, np.arange(len(table))):
        return found.astype(dtype, copy=False)
    return np.append(table, -1).astype(dtype).take(found)


def _addresses(objects: Array) -> Array:
    return np.frombuffer(objects.tobytes(), dtype=np.intp)


def _plain(flat: Array) -> tuple[Array, Array]:
    if flat.dtype.kind in "iubUS":
        seen, found = np.unique(flat, return_inverse=True)
        return found, seen
    try:
        found, seen = pd.factorize(flat.astype(object) if flat.dtype.kind == "T" else flat)
    except TypeError as error:
        raise ValueError(f"Each label must be one name or number ({error}).") from None
    return found, np.asarray(seen)


def _integers(flat: Array) -> tuple[Array, Array]:
    numbers = flat.view(np.uint8) if flat.dtype.kind == "b" else flat
    head = numbers[:SAMPLE]
    if int(head.max()) - int(head.min()) < 128:
        low, high = int(numbers.min()), int(numbers.max())
        if high - low < 128:
            offsets = numbers.astype(np.uint8)  # both sides wrap around, so the difference is right
            if low:
                offsets -= np.uint8(low % 256)
            present = np.bincount(offsets[:SAMPLE], minlength=high - low + 1) > 0
            if not present.all():
                known = np.flatnonzero(present).astype(np.uint8).tobytes()
                present[np.frombuffer(offsets.tobytes().translate(None, known), np.uint8)] = True
            seen = np.array([low + k for k in np.flatnonzero(present).tolist()], dtype=flat.dtype)
            return relabel(offsets.view(np.int8), np.cumsum(present) - 1), seen
    return pd.factorize(flat.astype(flat.dtype.newbyteorder("="), copy=False), size_hint=SAMPLE)


def _text(flat: Array) -> tuple[Array, Array]:
    """Group fixed-width text by a checksum of its bytes, then make sure that none collided."""
    word = next(size for size in (8, 4, 1) if flat.itemsize % size == 0)
    words = flat.view(f"u{word}").reshape(len(flat), -1)
    factors = pd.util.hash_array(np.arange(1, words.shape[1] + 1)) | np.uint64(1)
    found, examples = group(np.einsum("nk,k->n", words, factors, dtype=np.uint64))
    if np.array_equal(words[examples].take(found, axis=0), words):
        return found, flat[examples]
    return _plain(flat)
