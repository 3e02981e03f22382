"""Which subspaces are tried."""

from bisect import bisect_right
from collections.abc import Iterable
from itertools import combinations
from math import comb
from typing import Any

import numpy as np

from kfc_core import Param
from kfc_subspace.training import Subspace

MOST_CANDIDATES = 1_000_000


def usable_sizes(subspace_size: Any, n_columns: int) -> list[int]:
    """Return the sizes that fit this many columns, ascending."""
    sizes = list(subspace_size) if np.iterable(subspace_size) else [subspace_size]
    if not sizes or not all(map(Param("A size.", int, low=1).accepts, sizes)):
        raise ValueError(
            f"subspace_size must be one or more ints of at least 1, got {subspace_size!r}."
        )
    if min(sizes) > n_columns:
        raise ValueError(
            f"subspace_size={subspace_size!r} needs more columns than n_features={n_columns}."
        )
    return sorted({int(size) for size in sizes if size <= n_columns})


def columns_to_keep(sizes: list[int], n_columns: int, max_candidates: int | None) -> int:
    """Return how many columns can be combined within ``max_candidates``."""
    kept = n_columns
    if max_candidates is not None:
        fitting = bisect_right(range(n_columns + 1), max_candidates, key=lambda m: count(sizes, m))
        kept = max(fitting - 1, sizes[-1])
    if (total := count(sizes, kept)) > MOST_CANDIDATES:
        shown = f"{total:,}" if total < 10**30 else f"over 2**{total.bit_length() - 1}"
        raise ValueError(
            f"subspace_size={sizes} on {kept} columns makes {shown} subspaces, and the limit is "
            f"{MOST_CANDIDATES:,}. Lower max_candidates (now {max_candidates}), or use fewer or "
            "smaller sizes."
        )
    return kept


def count(sizes: list[int], n_columns: int) -> int:
    """Return the number of subspaces of this many columns."""
    return sum(comb(n_columns, size) for size in sizes)


def subspaces_of(columns: Iterable[int], sizes: list[int]) -> list[Subspace]:
    """Return every subspace of these ascending columns: by size, then lexicographic."""
    return [subspace for size in sizes for subspace in combinations(map(int, columns), size)]
