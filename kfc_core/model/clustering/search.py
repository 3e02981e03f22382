"""Score columns and cuts against the residuals, on a window of the training rows."""

import numpy as np
from scipy import sparse

from kfc_core.arrays import Array
from kfc_core.model import settings

#: Windows are drawn from this many rows, so that the basis stays small on a long table.
_POOL_ROWS = 2**16
#: Up to this many cells, a dense product is quicker than a sparse one.
_DENSE_CELLS = 16


class Search:
    """Score tests for a member's sources, from their even features ``U``, (sources, rows).

    Each source has three orthogonal basis functions: a line, a parabola and a wave. Their products
    with the residuals in the current cells say, in one matrix product, which source to cut next.
    """

    def __init__(self, U: Array, rng: np.random.Generator) -> None:
        self.U, self.rng = U[:, :_POOL_ROWS], rng
        share = int(settings.WINDOW_SHARE * U.shape[1])
        self.size = min(U.shape[1], int(np.clip(share, *settings.WINDOW_ROWS)))
        line = np.clip(self.U, -3, 3)
        basis = [line]
        for curve in (np.minimum(line * line, 6), np.sin(2.5 * line)):
            curve -= curve.mean(axis=1, keepdims=True)
            for other in basis:
                overlap, norm = (np.einsum("pn,pn->p", one, other) for one in (curve, other))
                curve -= (overlap / (norm + 1e-9))[:, None] * other
            basis.append(curve / np.maximum(curve.std(axis=1, keepdims=True), 0.1))
        self.basis = np.ascontiguousarray(np.concatenate(basis).T)
        self.low = U.min(axis=1)
        self.bin_width = (U.max(axis=1) - self.low + 1e-6) / (settings.BINS - 1)
        self.places = np.arange(self.size + 1)

    def look_at(self, descent: Array, hessian: Array) -> None:
        """Draw a window, and reduce several outputs to one direction that the sources explain."""
        start = self.rng.integers(self.U.shape[1] - self.size + 1)
        self.rows = rows = slice(start, start + self.size)
        self.window, residuals = self.basis[rows], descent[:, rows]
        self.residual = residuals[0]
        if len(residuals) > 1:
            moments = residuals @ self.window
            direction = moments @ (self.rng.standard_normal(len(moments), np.float32) @ moments)
            self.residual = direction / (np.abs(direction).max() + 1e-20) @ residuals
        self.hessian = hessian[rows]
        self.sums = self.residual.astype(np.float64), self.hessian.astype(np.float64)

    def scores(self, cells: Array, count: int) -> Array:
        """Return each source's gain within the window's cells, as a share of the best."""
        total, mass = (np.bincount(cells, one, count) for one in self.sums)
        centred = self.residual - self.hessian * (total / (mass + 1e-9)).astype(np.float32)[cells]
        by_cell: Array | sparse.csc_array
        if count <= _DENSE_CELLS:
            by_cell = np.zeros((count, self.size), dtype=np.float32)
            by_cell[cells, self.places[:-1]] = centred
        else:
            by_cell = sparse.csc_array((centred, cells, self.places), shape=(count, self.size))
        gains = (1 / (mass + settings.SEARCH_PENALTY)) @ np.square(by_cell @ self.window)
        gains = gains.reshape(-1, len(self.U)).sum(axis=0)
        return gains / (gains.max() + 1e-30)

    def pair_scores(self) -> Array:
        """Return a robust score test for the product of each two sources, (sources, sources)."""
        count = len(self.U)
        basis = self.window[:, : 2 * count]
        weighted = basis * (self.residual - self.residual.mean())[:, None]
        tests = np.square(weighted.T @ basis) / (np.square(weighted).T @ np.square(basis) + 1e-20)
        scores = tests.reshape(2, count, 2, count).sum(axis=(0, 2), dtype=np.float64)
        np.fill_diagonal(scores, 0)
        return scores / (scores.max() + 1e-30)

    def best_cut(self, source: int, cells: Array, count: int, sign: int = 0) -> np.float32:
        """Return the threshold on a source that gains most, summed over the window's cells.

        With a ``sign``, a cell gains only where the residuals step that way across the cut.
        """
        width, bins = self.bin_width[source], settings.BINS
        low = self.low[source] - width * np.float32(self.rng.random())  # no two searches alike
        places = ((self.U[source, self.rows] - low) / width).astype(np.intp)
        places += cells * (bins + 1)
        size = count * (bins + 1)
        sums = np.array([np.bincount(places, one, size) for one in self.sums])
        left = sums.reshape(2, count, -1).cumsum(axis=2)
        total, mass = np.concatenate([left, left[..., -1:] - left], axis=1)
        means = total / (mass + settings.SEARCH_PENALTY)
        gains = total * means
        if sign:
            uncut = gains[:count, -1:]
            right_way = sign * (means[count:] - means[:count]) > 0
            gains = np.where(right_way, gains[:count] + gains[count:], uncut)
        gains = gains.sum(axis=0)
        (best,) = (gains == gains.max()).nonzero()
        return np.float32(
            low + width * (best[len(best) // 2] + 1)
        )  # midway across an empty stretch
