"""Many bags as positions in one table, and the sums over them that every method needs."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from kfc_core import Array, Rows, count_rows, take_rows
from kfc_core.numerics import row_blocks


class Bags:
    """Bags laid end to end: ``rows`` holds their positions in a table, ``sizes`` their lengths."""

    def __init__(self, rows: Array, sizes: Array) -> None:
        self.rows, self.sizes = rows, sizes

    @classmethod
    def consecutive(cls, sizes: Sequence[int]) -> Self:
        """Return the bags of a table that holds one after the other."""
        _refuse_empty(sizes)
        return cls(np.arange(sum(sizes)), np.array(sizes))

    @classmethod
    def by_class(cls, codes: Array, n_classes: int) -> Self:
        """Return one bag per class."""
        return cls(np.argsort(codes, kind="stable"), np.bincount(codes, minlength=n_classes))

    @classmethod
    def resamples(cls, n_rows: int, count: int, rng: Any) -> Self:
        """Return ``count`` bootstrap resamples of a table."""
        return cls(rng.randint(n_rows, size=count * n_rows), np.full(count, n_rows))

    @classmethod
    def from_indices(cls, indices: Rows, n_rows: int) -> Self:
        """Check one array of positions per bag against a table of ``n_rows`` rows."""
        parts = [np.asarray(part) for part in indices]
        _refuse_empty([part.size for part in parts])
        for number, part in enumerate(parts):
            if part.ndim != 1 or part.dtype.kind not in "iu":
                raise ValueError(
                    f"indices needs one array of integer row positions per bag, but bag {number} "
                    f"has shape {part.shape} and dtype {part.dtype}."
                )
        rows = np.concatenate(parts, dtype=np.intp, casting="unsafe")
        if rows.min() < 0 or rows.max() >= n_rows:
            raise ValueError(
                f"indices run from {rows.min()} to {rows.max()}, but X has rows 0 to {n_rows - 1}. "
                "They are positions, not index labels."
            )
        return cls(rows, np.array([len(part) for part in parts]))

    def __len__(self) -> int:
        return len(self.sizes)

    def __iter__(self) -> Iterator[Array]:
        return iter(np.split(self.rows, self._bounds[1:-1]))

    def __getitem__(self, part: slice) -> "Bags":
        return Bags(self.rows[self._bounds[part.start] : self._bounds[part.stop]], self.sizes[part])

    @cached_property
    def _bounds(self) -> Array:
        return np.concatenate([[0], np.cumsum(self.sizes)])

    def compact(self, X: Rows) -> tuple[Rows, "Bags"]:
        """Return the rows of ``X`` that some bag holds, and the same bags as positions in those."""
        held = np.zeros(count_rows(X), dtype=bool)
        held[self.rows] = True
        if held.all():
            return X, self
        positions = np.cumsum(held) - 1
        return take_rows(X, np.flatnonzero(held)), Bags(positions.take(self.rows), self.sizes)

    def weights(self, n_rows: int) -> sparse.csr_array:
        """Return each row's share of each bag, of shape (bags, rows)."""
        shares = np.repeat(1 / self.sizes, self.sizes)
        return sparse.csr_array((shares, self.rows, self._bounds), shape=(len(self), n_rows))

    def means(self, values: Array) -> Array:
        """Return each bag's mean of ``values`` (rows, k), of shape (bags, k)."""
        if len(self) == 1:  # building the sparse matrix would cost more than the sum
            return np.einsum("nk->k", values.take(self.rows, axis=0))[None] / len(self.rows)
        return self.weights(len(values)) @ values

    def shares(self, codes: Array, n_codes: int) -> Array:
        """Return each bag's shares of the integer ``codes`` (rows,), of shape (bags, n_codes)."""
        cells = np.arange(0, len(self) * n_codes, n_codes).repeat(self.sizes)
        cells += codes.take(self.rows)
        counts = np.bincount(cells, minlength=len(self) * n_codes)
        return counts.reshape(-1, n_codes) / self.sizes[:, None]

    def padded(self, values: Array) -> Iterator[tuple[Array, Array, Array]]:
        """Yield blocks of bags of similar size, for solvers that look at every row.

        Each is the bags' numbers, their ``values`` (rows, k) laid out as (bags, k, longest), and
        weights (bags, 1, longest) that sum to 1 and are 0 on the padding.
        """
        columns = np.ascontiguousarray(values.T)
        octaves = np.frexp(self.sizes)[1]  # within an octave, padding at most doubles a bag
        for octave in set(octaves.tolist()):
            similar = np.flatnonzero(octaves == octave)
            steps = np.arange(self.sizes[similar].max())
            for block in row_blocks(len(similar), len(steps) * len(columns)):
                numbers = similar[block]
                sizes = self.sizes[numbers, None]
                rows = self.rows.take(self._bounds[numbers, None] + np.minimum(steps, sizes - 1))
                weights = (steps < sizes) / sizes
                yield numbers, columns.take(rows, axis=1).swapaxes(0, 1), weights[:, None]


def _refuse_empty(sizes: Sequence[int]) -> None:
    if not sizes:
        raise ValueError("No bag was given: pass one or more.")
    if 0 in sizes:
        raise ValueError(f"Bag {sizes.index(0)} is empty: class shares need at least one row.")


def stack_rows(tables: Sequence[Rows]) -> Rows:
    """Return tables one below the other, in the container that they came in."""
    if all(isinstance(table, pd.DataFrame | pd.Series) for table in tables):
        return pd.concat(tables, ignore_index=True)
    if any(sparse.issparse(table) for table in tables):
        return sparse.vstack([sparse.csr_array(table) for table in tables], format="csr")
    if all(isinstance(table, list | tuple) for table in tables):
        return [row for table in tables for row in table]
    if all(hasattr(table, "vstack") for table in tables):
        import polars

        return polars.concat(tables, how="vertical_relaxed")  # one bag's floats may all be whole
    return np.concatenate(tables)
