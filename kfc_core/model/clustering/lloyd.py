"""Lloyd's algorithm for any Bregman divergence, on plain arrays.

For any point m, D(x, c) = D(x, m) + D(m, c) - (x - m)·(φ'(c) - φ'(m)). The nearest centre is
therefore the argmax of one matrix product, and with m amid the data nothing large cancels.
"""

import numpy as np
from scipy import sparse

from kfc_core.arrays import Array
from kfc_core.model.divergences import BaseDivergence
from kfc_core.numerics.blocks import row_blocks


def inside(centres: Array, divergence: BaseDivergence) -> Array:
    """Move centres off the domain's bounds, where φ' is infinite. Rows may lie there."""
    low, high = divergence.domain
    if low > -np.inf:
        centres = np.where(centres > low, centres, low + max(1e-100, 1e-12 * abs(low)))
    if high < np.inf:
        centres = np.where(centres < high, centres, high - max(1e-100, 1e-12 * abs(high)))
    return centres


def lifted(X: Array, origin: Array, dtype: type = np.float64) -> Array:
    """Return ``X - origin`` transposed, above a row of ones: (columns + 1, rows)."""
    A = np.ones((X.shape[1] + 1, len(X)), dtype=dtype)
    for rows in row_blocks(len(X), X.shape[1], cells=2**15):
        A[:-1, rows] = (X[rows] - origin).T
    return A


def planes(centres: Array, origin: Array, divergence: BaseDivergence) -> Array:
    """Return (centres, columns + 1); times ``lifted`` rows, that is D(x, origin) - D(x, c)."""
    centres = inside(centres, divergence)
    result = np.empty((len(centres), len(origin) + 1))
    result[:, :-1] = divergence.gradient(centres) - divergence.gradient(origin)
    result[:, -1] = -divergence(origin, centres)
    return result


def nearest(A: Array, scorer: Array) -> Array:
    """Return the argmax of ``scorer @ A`` for each column of ``A``; the first on a tie."""
    count, n_rows = len(scorer), A.shape[1]
    labels = np.empty(n_rows, dtype=np.intp)
    if count > 100 or n_rows < 400:
        for rows in row_blocks(n_rows, count, cells=2**17):
            (A[:, rows].T @ scorer.T).argmax(axis=1, out=labels[rows])
        return labels
    # argmax is slow over short rows; these three passes run along the long axis instead.
    countdown = np.arange(count, 0, -1, dtype=np.uint8)[:, None]
    for rows in row_blocks(n_rows, max(count, 48), cells=48 * 2**13):
        scores = scorer @ A[:, rows]
        best = (scores == scores.max(axis=0)).view(np.uint8)
        best *= countdown
        labels[rows] = count - best.max(axis=0)
    return labels


def _sums(X: Array, labels: Array, weights: Array, count: int) -> Array:
    if count * len(X) < 50_000:
        return ((labels == np.arange(count)[:, None]) * weights) @ X
    members = sparse.csc_array((weights, labels, np.arange(len(X) + 1)), shape=(count, len(X)))
    return members @ X


def seed_centres(
    X: Array, count: int, divergence: BaseDivergence, weights: Array, rng: np.random.RandomState
) -> Array:
    """Return starting centres by greedy k-means++, with the divergence as the squared distance."""
    origin = inside(weights @ X / weights.sum(), divergence)
    A, to_origin = lifted(X, origin), divergence(X, origin)
    chosen, closest, odds = [], np.full(len(X), np.inf), weights
    for step in range(count):
        edges = np.cumsum(odds if odds.any() else weights)
        draws = rng.uniform(size=2 + int(np.log(count)) if step else 1) * edges[-1]
        tried = np.searchsorted(edges, draws, side="right").clip(max=len(X) - 1)
        costs = np.clip(to_origin - planes(X[tried], origin, divergence) @ A, 0, closest)
        best = (costs @ weights).argmin()
        chosen.append(tried[best])
        closest = costs[best]
        odds = closest * weights
    return X[chosen]


class Lloyd:
    """Runs of Bregman k-means on one float64 table, which share their set-up.

    Large tables are scored in float32, while its rounding is far below the divergence between any
    two centres. Centres are always exact means.
    """

    def __init__(self, X: Array, divergence: BaseDivergence, weights: Array) -> None:
        self.X, self.divergence, self.weights = X, divergence, weights
        self.total_weight = weights.sum()
        self.origin = inside(weights @ X / self.total_weight, divergence)
        single = len(X) > 20_000
        with np.errstate(over="ignore"):
            self.A = lifted(X, self.origin, np.float32 if single else np.float64)
        self.reach = np.maximum(self.A.max(axis=1), -self.A.min(axis=1))
        blocks = row_blocks(len(X), X.shape[1], cells=2**15)
        self.total = sum(float(weights[at] @ divergence(X[at], self.origin)) for at in blocks)

    def run(
        self,
        centres: Array,
        max_iter: int,
        tol: float,
        rng: np.random.RandomState,
    ) -> tuple[Array, float, int]:
        """Return the centres, their summed distortion and the number of rounds."""
        X, weights, count = self.X, self.weights, len(centres)
        labels, distortion, rounds = None, self.total, 0
        while rounds < max_iter:
            rounds += 1
            new = nearest(*self._operands(centres))
            moved = np.arange(len(X)) if labels is None else np.flatnonzero(new != labels)
            if not len(moved):
                break
            if labels is None or len(moved) > max(len(X) // 4 - 2000, 0):
                sums = _sums(X, new, weights, count)
            else:  # late rounds move few rows
                part, shares = X.take(moved, axis=0), weights.take(moved)
                sums += _sums(part, new.take(moved), shares, count)
                sums -= _sums(part, labels.take(moved), shares, count)
            labels, sizes = new, np.bincount(new, weights, count)
            empty = np.flatnonzero(sizes == 0)
            centres = sums / np.where(sizes > 0, sizes, 1)[:, None]
            if len(empty):
                centres[empty] = X[rng.randint(len(X), size=len(empty))]
            explained = sizes @ self.divergence(inside(centres, self.divergence), self.origin)
            before, distortion = distortion, self.total - float(explained)
            if tol and rounds > 1 and not len(empty) and before - distortion <= tol * before:
                break
        return inside(centres, self.divergence), distortion, rounds

    def _operands(self, centres: Array) -> tuple[Array, Array]:
        scorer = planes(centres, self.origin, self.divergence)
        if self.A.dtype == np.float32:
            at_centres = scorer @ lifted(centres, self.origin)
            apart = np.diag(at_centres) - at_centres
            largest = (np.abs(scorer) @ self.reach).max()
            closest = apart[apart > 0].min(initial=np.inf)
            if not (1e-25 < largest < 1e30 and 1e-7 * largest < 1e-3 * closest):
                self.A = lifted(self.X, self.origin)
        return self.A, scorer.astype(self.A.dtype, copy=False)

    def distortion(self, labels: Array, centres: Array) -> float:
        """Return the weighted sum of D(x, c) over the rows, for any centres and labels."""
        count = len(centres)
        sizes = np.bincount(labels, self.weights, count)
        offsets = _sums(self.X, labels, self.weights, count) - sizes[:, None] * self.origin
        scorer = planes(centres, self.origin, self.divergence)
        distortion = self.total - (scorer * np.column_stack([offsets, sizes])).sum()
        if distortion > 1e-6 * self.total:
            return float(distortion)
        return float(self.weights @ self.divergence(self.X, centres[labels]))  # above, all cancels

    def best_of(
        self, count: int, starts: int, max_iter: int, tol: float, rng: np.random.RandomState
    ) -> tuple[Array, float, int]:
        """Return the best of several runs, each from k-means++ on a sample of the rows."""
        runs = []
        for _ in range(starts):
            size = max(2000, 30 * count)
            rows = slice(None) if len(self.X) <= size else rng.randint(len(self.X), size=size)
            start = seed_centres(self.X[rows], count, self.divergence, self.weights[rows], rng)
            runs.append(self.run(start, max_iter, tol, rng))
        return min(runs, key=lambda run: run[1])
