"""Merge identical rows in linear time."""

from functools import lru_cache

import numpy as np
import pandas as pd

from kfc_core import Array


def distinct(X: Array) -> tuple[Array, Array]:
    """Return the distinct rows of a float64 table, and each row's index among them."""
    index, hashes = pd.factorize(_hashes(X))
    if len(hashes) == len(X):
        return np.array(X, order="C"), index
    source = np.empty(len(hashes), dtype=np.intp)
    source[index] = np.arange(len(X))
    rows = X.take(source, axis=0)
    if not np.array_equal(rows.take(index, axis=0), X):  # two rows share a hash
        rows, index = np.unique(X, axis=0, return_inverse=True)
    return rows, index.ravel()


def _hashes(X: Array) -> Array:
    bits = (X + 0.0).view(np.uint64)  # -0.0 becomes 0.0
    bits ^= bits >> 32  # round numbers differ only in high bits, which a product would push out
    return np.einsum("nc,c->n", bits, _multipliers(X.shape[1]))


@lru_cache
def _multipliers(count: int) -> Array:
    return np.random.default_rng(0).integers(2**64, size=count, dtype=np.uint64) | 1
