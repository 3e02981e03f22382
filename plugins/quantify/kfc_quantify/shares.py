"""Check and normalise class shares, of shape (bags, classes)."""

from typing import Any

import numpy as np

from kfc_core import Array


def as_shares(answer: Any, shape: tuple[int, int], author: str) -> Array:
    """Check what a third party's quantifier or policy returned, and make each row sum to 1."""
    shares = np.asarray(answer, dtype=np.float64)
    if shares.shape != shape:
        raise ValueError(
            f"{author} returned shape {shares.shape}; expected (bags, classes) = {shape}."
        )
    if not np.isfinite(shares).all() or shares.min() < -1e-9:
        raise ValueError(f"{author} returned shares that are negative, NaN or infinite.")
    return normalised(shares)


def normalised(shares: Array) -> Array:
    """Scale each row to sum to 1. A row of zeros says nothing, and becomes uniform."""
    shares = np.maximum(shares, 0)
    shares[~shares.any(axis=1)] = 1
    return shares / shares.sum(axis=1, keepdims=True)
