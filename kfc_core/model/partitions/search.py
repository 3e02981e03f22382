"""What the kinds of partition share while one member grows: its table, and its columns' odds."""

import functools

import numpy as np

from kfc_core.arrays import Array
from kfc_core.model import kernels, settings
from kfc_core.model.divergences import BaseDivergence
from kfc_core.model.features.design import MemberTable

#: Coordinates are whole numbers below this, so that float32 finds a plane's side exactly.
LATTICE = 4096
#: The training rows from which the bins' edges are taken.
_EDGE_ROWS = 8192
#: The training rows on which the products of sources are tested.
_PRODUCT_ROWS = 2048


class Search:
    """A member's sources as the kinds of partition read them.

    Attributes
    ----------
    importance : array of shape (sources,)
        What the cuts of each source have gained beyond chance.
    shares : array of shape (sources,)
        Their shares of that, with a floor so that none is left out.
    """

    def __init__(self, table: MemberTable, divergence: BaseDivergence, seed: int) -> None:
        self.table, self.divergence = table, divergence
        self.rng = np.random.default_rng(seed)
        self.ranked = table.values[: len(table.ranked)]
        self.signs = table.signs[: len(table.ranked)]
        self.importance = np.full(len(table.ranked), 1e-3)
        self.credit(np.arange(0), np.empty(0))

    def credit(self, sources: Array, gains: Array) -> None:
        """Count the gains of some cuts, in units of the noise."""
        count = len(self.importance)
        self.importance += np.bincount(sources, np.maximum(gains - settings.CHANCE_GAIN, 0), count)
        self.shares = self.importance / self.importance.sum() + settings.LEAST_SHARE / max(count, 1)

    def credit_products(self, residuals: Array) -> None:
        """Count what the product of two sources would gain. No single cut shows that."""
        rows = slice(min(self.table.n_train, _PRODUCT_ROWS))
        U = self.ranked[:, rows]
        weighted = U * residuals[self.rng.integers(len(residuals)), rows]
        tests = np.square(weighted @ U.T) / (np.square(weighted) @ np.square(U).T + 1e-20)
        # Among all pairs the best gains about this much by chance, and only a clear one counts.
        gains = tests.max(axis=1) - 4 * np.log(len(U)) - settings.CHANCE_GAIN
        self.credit(np.arange(len(U)), gains)

    def scale(self) -> Array:
        """Return the sources' places on the scale for the next rung's slopes.

        The standard scale suits a linear law and the ranked one a skewed column, so both are used.
        """
        return self.table.standard if self.rng.random() < 0.5 else self.table.ranked

    def draw(self, odds: Array, count: int) -> Array:
        """Return up to ``count`` distinct places, drawn by their odds; none whose odds are 0."""
        keys = odds / self.rng.standard_exponential(len(odds))
        best = (-keys).argsort()[:count]
        return best[odds[best] > 0].astype(np.uint32)

    @functools.cached_property
    def edges(self) -> tuple[Array, Array]:
        """The upper edges of the sources' bins, (sources, 256), and how many bins each has."""
        n_train = self.table.n_train
        most = int(np.clip(settings.BINS_PER_ROOT * np.sqrt(n_train), 32, kernels.MOST_BINS))
        edges = np.full((len(self.ranked), kernels.MOST_BINS), np.inf, dtype=np.float32)
        n_bins = np.empty(len(self.ranked), dtype=np.uint32)
        for source, ordered in enumerate(np.sort(self.ranked[:, : min(n_train, _EDGE_ROWS)])):
            gaps = np.flatnonzero(ordered[1:] > ordered[:-1])
            if len(gaps) >= most:
                # Half by rows and half by distinct values, and no two members' alike.
                ranks = gaps / len(ordered) + np.arange(len(gaps)) / len(gaps)
                ranks = (ranks - ranks[0]) / np.ptp(ranks)
                steps = np.floor(ranks * (most - 2) + self.rng.random())
                gaps = gaps[np.append(True, steps[1:] > steps[:-1])]
            edges[source, : len(gaps)] = (ordered[gaps] + ordered[gaps + 1]) / 2
            n_bins[source] = len(gaps) + 1
        return edges, n_bins

    @functools.cached_property
    def bins(self) -> tuple[Array, Array]:
        """The sources' bins: (sources, rows) to label the rows, and (rows, sources) to sum them."""
        by_source = kernels.bin_values(self.ranked, self.edges[0])
        return by_source, np.ascontiguousarray(by_source.T)

    @functools.cached_property
    def coordinates(self) -> tuple[Array, Array, Array]:
        """The sources in the divergence's domain, on the lattice: their places and values.

        Third come the slope and the height of the divergence's convex function at each point of
        the lattice, (points, 2).
        """
        divergence = self.divergence
        low, high = divergence.into_domain(np.array([-1.0, 1.0]) * settings.RANKED_LIMIT)
        step = (high - low) / (LATTICE - 1)

        def on_lattice(heights: Array) -> Array:
            return np.clip((divergence.into_domain(heights) - low) / step, 0, LATTICE - 1)

        places, values = self.table.add([on_lattice] * len(self.ranked))
        points = np.linspace(low, high, LATTICE)
        tangents = np.column_stack([divergence.gradient(points) * step, divergence.phi(points)])
        return places, values, tangents.astype(np.float64)
