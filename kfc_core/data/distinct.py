"""Find an array's distinct labels. Each shortcut here makes a whole vote at least twice as fast."""

import numpy as np
import pandas as pd

from kfc_core.arrays import Array, Rows
from kfc_core.numerics.blocks import row_blocks

#: So many entries usually show every label; fewer are not worth a shortcut.
_SAMPLE = 2048
#: Up to this many passes are quicker than hashing. A label takes one per word of it, and two more.
_PASSES = 18


def factorize(flat: Rows) -> tuple[Array, Array]:
    """Return an index per entry (-1 for None or NaN) into the distinct values, and those."""
    if isinstance(flat, pd.Categorical) and len(flat) and flat.codes.min() >= 0:
        found, used = factorize(flat.codes)
        return found, np.asarray(flat.categories)[used]
    if isinstance(flat, np.ndarray) and len(flat) > _SAMPLE:
        if flat.dtype.kind in "iub" and (few := _small_integers(flat)):
            return few
        if flat.dtype.kind in "US":  # group by a checksum, then make sure that none collided
            size = next(size for size in (8, 4, 1) if flat.itemsize % size == 0)
            words = np.ascontiguousarray(flat).view(f"u{size}").reshape(len(flat), -1)
            if few := _by_comparison(words):
                return few[0], flat[few[1]]
            factors = pd.util.hash_array(np.arange(1, words.shape[1] + 1)) | np.uint64(1)
            found, examples = group(np.einsum("nk,k->n", words, factors, dtype=np.uint64))
            if np.array_equal(words[examples].take(found, axis=0), words):
                return found, flat[examples]
        # Predictions mostly repeat the same few objects, and addresses are quick to hash.
        if flat.dtype == object and len({*map(id, flat[:256])}) < 128:
            found, examples = group(np.frombuffer(flat.tobytes(), dtype=np.intp))
            inner, seen = _by_value(flat[examples])
            return inner[found], seen
    return _by_value(flat)


def _by_value(flat: Rows) -> tuple[Array, Array]:
    if isinstance(flat, np.ndarray) and (flat.dtype.kind in "US" or not flat.dtype.isnative):
        return np.unique(flat, return_inverse=True)[::-1]
    try:
        found, seen = pd.factorize(flat.astype(object) if flat.dtype.kind == "T" else flat)
    except TypeError as error:
        raise ValueError(f"Each label must be one name or number ({error}).") from None
    return found, np.asarray(seen)


def group(keys: Array) -> tuple[Array, Array]:
    """Index integer keys; in place of each distinct key, return a position where it stands."""
    if len(keys) > _SAMPLE and (few := _by_comparison(keys[:, None])):
        return few
    found, seen = pd.factorize(keys, size_hint=_SAMPLE)
    # They are numbered as they first occur, so the first few entries usually hold each.
    head = found[:_SAMPLE] if found[:_SAMPLE].max() + 1 == len(seen) else found
    return found, np.searchsorted(np.maximum.accumulate(head), np.arange(len(seen)))


def _by_comparison(words: Array) -> tuple[Array, Array] | None:
    """As `group`, for rows of integers, in a pass per distinct row. None if those are many."""
    for part in words[:_SAMPLE], words:
        columns, left = np.ascontiguousarray(part.T), np.ones(len(part), dtype=bool)
        found, examples = np.zeros(len(part), dtype=np.int8), []
        while left[first := left.argmax()]:
            examples.append(first)
            if len(examples) * (len(columns) + 2) > _PASSES:
                return None
            left &= (columns != columns[:, [first]]).any(axis=0)
            found += left.view(np.int8)
    return found, np.array(examples)


def _small_integers(flat: Array) -> tuple[Array, Array] | None:
    """As `factorize`, if the integers span less than 128. Each block is read from memory once."""
    wrapped, present = np.empty(len(flat), dtype=np.uint8), np.unique(flat[:_SAMPLE])
    low, high, usual = int(present[0]), int(present[-1]), present.astype(np.uint8).tobytes()
    for rows in row_blocks(len(flat), 1, 2**15):
        low, high = min(low, int(flat[rows].min())), max(high, int(flat[rows].max()))
        if high - low >= 128:
            return None
        wrapped[rows] = flat[rows]
        if len(usual) <= high - low:  # some value in the range has not occurred yet
            usual += bytes({*wrapped[rows].tobytes().translate(None, usual)})
    wrapped -= np.uint8(low % 256)  # both wrap, so the difference is right
    offsets = sorted((byte - low) % 256 for byte in usual)
    if offsets[-1] >= len(offsets):
        wrapped = np.searchsorted(offsets, np.arange(128)).astype(np.uint8).take(wrapped)
    return wrapped.view(np.int8), np.array([low + offset for offset in offsets], dtype=flat.dtype)
