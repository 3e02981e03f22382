"""Merge many stored rows into few, so that a Gaussian query's cost stops growing with them."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from kfc_cobra.lattice import Lattice
from kfc_cobra.search import sample
from kfc_cobra.window import Window, average
from kfc_core import Array
from kfc_core.numerics import gaussian_exponents, gaussian_sums

#: Below so many rows the exact sum is quick. Landmarks come from a sample of candidates.
_FEWEST_ROWS, _CANDIDATES, _PROBES = 4096, 8192, 500


@dataclass(frozen=True)
class Landmarks:
    """A few rows, with values chosen so that the sums at those rows are the exact ones.

    Under a wide window, sums are so smooth that this fixes them in between too, in any dimension.
    ``values`` holds a second solution, from half of the rows. Where the two disagree by more than
    ``allowed``, or no landmark is within the squared distance ``reach``, the sums are zero.
    """

    points: Array
    values: Array
    gamma: float
    anchor: float
    allowed: float
    reach: float

    @property
    def cost(self) -> int:
        return len(self.points)

    def sums(self, queries: Array) -> Array:
        both = gaussian_sums(queries, self.points, self.values, self.gamma)
        both[:, ::2] = np.maximum(both[:, ::2], 0)
        change = average(both[:, :2], self.anchor, 0) - average(both[:, 2:], self.anchor, 0)
        near = _nearest(queries, self.points)[:, None] <= self.reach
        return np.where(near & (np.abs(change) <= self.allowed), both[:, :2], 0)


@dataclass(frozen=True)
class Merged:
    """What stands for all rows, for a query whose total weight is ``least_mass`` or more.

    A query with less lies where rows are scarce, and gets the exact sum.
    """

    stand_in: Landmarks | Lattice
    stretch: Array
    least_mass: float

    def sums(self, queries: Array) -> tuple[Array, Array]:
        """Return the sums, and which of the queries need exact ones."""
        sums = self.stand_in.sums(queries * self.stretch)
        return sums, sums[:, 0] < self.least_mass


def merge_neighbours(
    window: Window, points: Array, values: Array, allowed: float, seed: int
) -> Merged | None:
    """Return the cheapest merge that moves no probe's answer by half of ``allowed``, if any.

    The probes are random rows, the same rows displaced, and the rows farthest from all others.
    """
    stretch = window.gaussian_stretch
    if len(points) < _FEWEST_ROWS or not allowed or stretch is None:
        return None
    rng, gamma, points = np.random.default_rng(seed), window.bandwidth, points * stretch
    spread = _farthest_first(points[sample(np.arange(len(points)), _CANDIDATES, rng)], 1024 + 256)
    usual = points[rng.choice(len(points), _PROBES, replace=False)]
    displaced = usual + rng.uniform(0, 0.5, (_PROBES, 1)) * (usual - rng.permutation(usual))
    # Between two outlying rows lies the hardest kind of place: near neither rows nor landmarks.
    between = spread[:256] * 0.8 + rng.permutation(spread[:256]) * 0.2
    probes = np.vstack([usual, displaced, between, spread[1024:]])
    exact = average(gaussian_sums(probes, points, values, gamma), window.anchor, 0)
    best, least_cost = None, len(points) / 2
    for stand_in in _stand_ins(points, values, spread[:1024], window, allowed):
        sums = stand_in.sums(probes)
        totals = sums[:, 0] = np.maximum(sums[:, 0], 0)
        wrong = np.abs(average(sums, window.anchor, 0) - exact)[:, 0] > allowed / 2
        least_total = max(1.0, 2 * totals[wrong].max(initial=0))
        exact_rows = len(points) * np.mean(totals[:_PROBES] < least_total)
        if stand_in.cost + exact_rows < least_cost:
            best = Merged(stand_in, stretch, float(least_total))
            least_cost = stand_in.cost + exact_rows
        if least_cost < 600 or (isinstance(stand_in, Lattice) and exact_rows < len(points) / 10):
            break
    return best


def _stand_ins(
    points: Array, values: Array, spread: Array, window: Window, allowed: float
) -> Iterator[Landmarks | Lattice]:
    """Yield the ways to merge, the cheapest to build first."""
    gamma = window.bandwidth

    def landmarks(chosen: Array) -> Landmarks:
        gram = gaussian_sums(chosen, chosen, np.eye(len(chosen)), gamma)
        gram[gram < 1e-30] = 0  # products of such weights are subnormal, and slow
        gram.flat[:: len(gram) + 1] += 1e-7
        sums, solved = gaussian_sums(chosen, points, values, gamma), np.zeros((len(chosen), 4))
        half = slice(len(chosen) // 2 if len(chosen) >= 256 else None)  # fewer: all that there are
        solved[:, :2] = np.linalg.solve(gram, sums)
        solved[half, 2:] = np.linalg.solve(gram[half, half], sums[half])
        reach = 2 * _nearest(points[:: len(points) // 2000 + 1], chosen).max() + 1e-9
        return Landmarks(chosen, solved, gamma, window.anchor, allowed / 2, float(reach))

    yield landmarks(spread[:256])
    if lattice := Lattice.build(points, values, gamma):
        yield lattice
    yield landmarks(spread)


def _nearest(queries: Array, points: Array) -> Array:
    """Return each query's squared distance to the nearest point."""
    blocks = gaussian_exponents(queries, points, 1)
    return -np.concatenate([block.max(axis=1) for _, block in blocks])


def _farthest_first(rows: Array, count: int) -> Array:
    """Return up to ``count`` distinct rows, each the farthest from those before it."""
    rows, norms = np.asfortranarray(rows), np.einsum("ij,ij->i", rows, rows)
    nearest, order = np.full(len(rows), np.inf), list[int]()
    while len(order) < count and nearest[row := int(nearest.argmax())] > 1e-12:
        order.append(row)
        np.minimum(nearest, rows @ (-2 * rows[row]) + norms + norms[row], out=nearest)
        nearest[row] = 0
    return rows[order]
