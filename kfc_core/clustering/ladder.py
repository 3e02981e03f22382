"""One divergence's ladder: partitions of the same rows, from coarse to fine."""

import numbers
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from kfc_core.arrays import Array
from kfc_core.clustering.divergences import BaseDivergence
from kfc_core.clustering.lloyd import Lloyd, lifted, nearest, planes
from kfc_core.features.space import MOST_COLUMNS

MOST_CLUSTERS = 10_000


def rung_sizes(n_clusters: Any, n_rows: int, n_columns: int = 1) -> list[int]:
    """Return the number of clusters on each rung, coarse to fine for ``"auto"``."""
    if isinstance(n_clusters, str) and n_clusters == "auto":
        # A cluster needs more rows where it has more slopes to fit.
        finest = n_rows / (6 + 0.2 * min(n_columns, MOST_COLUMNS))
        finest = min(finest, float(np.clip(n_rows / 200, 512, 1024)))
        # Each rung costs a pass over the table, so wider tables get fewer, farther apart.
        count = int(np.clip(np.log(finest / 4) / np.log(2.8) + 1.5, 1, 6 if n_columns <= 8 else 4))
        sizes = np.geomspace(finest, min(max(4, finest / 100), finest), count)[::-1]
        return [min(max(round(size), 2), n_rows) for size in sizes]
    given = list(n_clusters) if np.iterable(n_clusters) else [n_clusters]
    whole = all(isinstance(k, numbers.Integral) and not isinstance(k, bool) for k in given)
    if not given or not whole or min(given) < 1 or max(given) > MOST_CLUSTERS:
        raise ValueError(
            f"n_clusters must be 'auto', an int from 1 to the limit of {MOST_CLUSTERS:,}, or a "
            f"list of such ints, got {n_clusters!r}."
        )
    return [min(int(k), n_rows) for k in given]


def rows_needed(count: int, quick: bool) -> int:
    """Return how many rows place this many centres well enough, however long the table is."""
    return max(1000, 12 * count) if quick else max(5000, 30 * count)


@dataclass(frozen=True)
class Ladder:
    """One divergence's partitions, each stored as the planes whose argmax is the cluster.

    If ``step`` is set, rows are rounded to multiples of it and the planes are whole numbers, small
    enough for float32 to multiply and add exactly. That is twice as fast as float64, and still no
    row's cluster depends on the order in which BLAS sums, and so on its batch.
    """

    divergence: BaseDivergence
    origin: Array
    scorers: list[Array]
    step: float | None
    raw: bool

    @classmethod
    def learn(
        cls,
        divergence: BaseDivergence,
        points: Array,
        weights: Array,
        sizes: list[int],
        seed: int,
        *,
        quick: bool,
        raw: bool,
    ) -> Self:
        """Cluster shuffled ``points`` (columns, rows), which are mapped first unless ``raw``.

        ``quick`` takes a round or four from random rows. Where rungs correct each other, their
        variety is worth as much as convergence.
        """
        rng = np.random.RandomState(seed)
        X = np.array((points if raw else divergence.into_domain(points)).T, np.float64, order="C")
        lloyd = Lloyd(X, divergence, weights, quick=quick and not raw)
        rungs = []
        for count in sizes:
            if quick:
                start = X[rng.choice(len(X), count, replace=False)]
                run = lloyd.run(start, 1 if count > 20 else 4, 0, rng, rows_needed(count, quick))
            else:
                run = lloyd.best_of(count, 3 if count <= 16 else 1, 100, 1e-4, rng)
            rungs.append(run[0])
        if not lloyd.quick:
            scorers = [planes(centres, lloyd.origin, divergence) for centres in rungs]
            return cls(divergence, lloyd.origin, scorers, None, raw)
        # With both norms under 2500, a dot product and its offset stay under 2^24.
        step = float(np.linalg.norm(lloyd.A[:-1], axis=0).max()) / 2500 or 1.0
        scorers = [_whole_planes(centres, lloyd.origin, divergence, step) for centres in rungs]
        return cls(divergence, lloyd.origin.astype(np.float32), scorers, step, raw)

    def assign(self, U: Array, out: Array) -> None:
        """Write the clusters of ``U`` (columns, rows) into ``out`` (rungs, rows)."""
        U = U if self.raw else self.divergence.into_domain(U)
        if self.step is None:
            A = lifted(U.T, self.origin)
        else:
            A = np.empty((len(U) + 1, U.shape[1]), dtype=np.float32)
            np.subtract(U, self.origin[:, None], out=A[:-1])
            A[-1] = self.step
            A *= 1 / self.step
            np.rint(A, out=A)
        for labels, scorer in zip(out, self.scorers, strict=False):
            labels[:] = nearest(A, scorer)


def _whole_planes(centres: Array, origin: Array, divergence: BaseDivergence, step: float) -> Array:
    """Round the planes to whole numbers, shifting each so that it stays right at its own centre."""
    exact = planes(centres, origin, divergence)
    exact /= np.linalg.norm(exact[:, :-1], axis=1).max() / 2500 or 1.0
    slopes = np.rint(exact[:, :-1])
    levels = (exact[:, -1] + ((exact[:, :-1] - slopes) * (centres - origin)).sum(axis=1)) / step
    return np.column_stack([slopes, np.rint(levels)]).astype(np.float32)
