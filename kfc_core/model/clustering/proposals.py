"""The K-step of a growing member: partitions of the columns that the residuals point to."""

import numpy as np

from kfc_core.arrays import Array
from kfc_core.model import settings
from kfc_core.model.clustering.divergences import BaseDivergence
from kfc_core.model.clustering.lloyd import nearest
from kfc_core.model.clustering.partitions import PLANE_NORM, coordinates, lattice
from kfc_core.model.clustering.search import Search
from kfc_core.protocols import MemberTable, Proposal, Step


class PartitionProposer:
    """Proposes the global model, k-means clusters, grids and categories' levels, in a mix.

    The mix, and the odds of each column, follow what has gained so far.
    """

    def __init__(self, divergence: BaseDivergence, table: MemberTable, seed: int) -> None:
        self.table, self.divergence, self.rng = table, divergence, np.random.default_rng(seed)
        self.U = table.values[: len(table.even)]
        self.search = Search(self.U[:, : table.n_train], self.rng)
        self.origin, self.step = lattice(divergence)
        self.domain = divergence.into_domain(np.array([-1.0, 1.0]) * settings.EVEN_LIMIT)
        self.A = np.ones((len(self.U) + 1, self.U.shape[1]), dtype=np.float32)
        self.A[:-1] = coordinates(self.U, divergence, self.origin, self.step)
        self.signs = table.signs[table.even]
        self.timing = table.timing[table.even]
        self.takes_turns = np.ptp(self.timing) == 2 and not self.signs.any()
        self.open: Array | bool = True  # the sources that the next partition may use
        self.codes = [_small(table.values[place]) for place in table.codes]
        self.importance = np.full(len(self.U), settings.IMPORTANCE_PRIOR / len(self.U))
        self.level_odds = np.ones(len(self.codes))
        self.gains = {"centres": 0.0, "grid": 0.0}
        self.global_gain = 0.0
        self.sources: list[int] = []  # those of the last proposal
        self.count = self.grids = self.category = 0

    def propose(self, descent: Array, hessian: Array, fine: bool) -> Proposal:
        """Return the next partition."""
        again = len(descent) > 1 and self.global_gain > settings.GLOBAL_GAIN
        turn, rng, table = self.count - again, self.rng, self.table
        self.count += not again
        early = self.takes_turns and turn < settings.TIMING_APART
        self.open = self.timing != (1 if turn % 2 else -1) if early else True
        free = not self.signs.all()
        if fine and free:
            return self._fine(descent)
        turn -= 0 if table.wide is None else settings.WIDE_STEPS - 1
        every = settings.CONSTRAINED_EVERY if self.signs.any() else settings.GLOBAL_EVERY
        if turn < 0 or turn % every == 0:
            return Proposal("global", np.zeros(self.U.shape[1], np.uint8), 1, table.linear)
        if turn <= settings.OPENING_RUNGS and free:
            return self._centres()
        if rng.random() < settings.LEVELS_SHARE * min(self.level_odds.sum(), 1):
            return self._levels(descent, hessian)
        centres, grid = (max(gain, 1e-12) for gain in self.gains.values())
        low, high = settings.CENTRES_SHARE
        if free and rng.random() < min(max(centres / (centres + grid), low), high):
            return self._centres()
        return self._grid(descent, hessian)

    def observe(self, proposal: Proposal, step: Step, gain: float) -> None:
        """Raise the odds of the columns, the category and the kind of partition that gained."""
        self.global_gain = gain if proposal.kind == "global" and self.table.wide is None else 0
        if proposal.kind in ("global", "fine"):
            return
        evidence, memory = np.maximum(step.evidence, 0), settings.IMPORTANCE_MEMORY
        if proposal.kind == "levels":
            odds = self.level_odds[self.category]
            self.level_odds[self.category] = (
                odds + min(settings.LEVELS_FLOOR + evidence.max() / 2, 1)
            ) / 2
            evidence[0] = 0
        else:
            self.gains[proposal.kind] += (gain - self.gains[proposal.kind]) / settings.GAIN_MEMORY
        sources = self.sources
        own = evidence[0] + (evidence[1:] if len(evidence) > 1 else 0)
        least, most = settings.EVIDENCE_RANGE
        own = np.minimum(least + own, most) ** settings.EVIDENCE_POWER
        self.importance *= memory
        self.importance[sources] += (1 - memory) * own / max(len(sources), 1)
        self.importance += settings.IMPORTANCE_DRIFT / len(self.importance)

    def _draw(self, odds: Array, count: int) -> Array:
        """Return up to ``count`` distinct places, drawn by their odds; none whose odds are 0."""
        keys = odds / self.rng.standard_exponential(len(odds))
        best = (-keys).argsort()[:count]
        return best[odds[best] > 0]

    def _next_source(self, cells: Array, count: int) -> list[int]:
        """Draw a source that the residuals in these cells point to. It may be in use already."""
        odds = (self.search.scores(cells, count) + 1e-3) ** settings.GREED
        odds *= self.importance**settings.IMPORTANCE_POWER * self.open
        return self._draw(odds, 1).tolist()

    def _grid(self, descent: Array, hessian: Array) -> Proposal:
        search, sources = self.search, []
        search.look_at(descent, hessian)
        width = settings.GRID_COLUMNS[self.rng.integers(len(settings.GRID_COLUMNS))]
        if self.grids % settings.PAIR_EVERY == 0 and len(self.U) > 1:
            scores = search.pair_scores() * np.outer(self.open, self.open)
            odds = scores.ravel() ** (2 * settings.GREED)
            sources = [j for at in self._draw(odds, 1) for j in divmod(int(at), len(self.U))]
        self.grids += 1
        labels = np.zeros(self.U.shape[1], dtype=np.uint8)
        cells, cut, thresholds = np.zeros(search.size, dtype=np.intp), [], []
        for depth in range(settings.GRID_CUTS):
            if len(sources) == depth < width:
                sources += self._next_source(cells, 2**depth)
            cut.append(sources[depth % len(sources)])
            thresholds.append(search.best_cut(cut[-1], cells, 2**depth, self.signs[cut[-1]]))
            labels += labels
            labels += (self.U[cut[-1]] > thresholds[-1]).view(np.uint8)
            cells = labels[search.rows].astype(np.intp)
        order, count = tuple(self.signs[cut].tolist()), 2 ** len(cut)
        # Across a cut of a constrained column, only constants can be kept in order.
        self.sources = sources + ([] if any(order) else self._next_source(cells, count))
        self.sources = list(dict.fromkeys(self.sources))
        slopes = self.table.even[[] if any(order) else self.sources]
        partition = "grid", self.table.ids[cut], np.array(thresholds)
        return Proposal("grid", labels, count, slopes, partition, order)

    def _levels(self, descent: Array, hessian: Array) -> Proposal:
        self.category = int(self._draw(self.level_odds, 1)[0])
        labels = self.codes[self.category]
        count = int(labels.max()) + 1
        self.search.look_at(descent, hessian)
        self.sources = self._next_source(labels[self.search.rows].astype(np.intp), count)
        partition = "levels", self.table.ids[self.table.codes[[self.category]]], count
        return Proposal("levels", labels, count, self.table.even[self.sources], partition)

    def _centres(self) -> Proposal:
        """Run a few rounds of k-means on important columns, from random rows."""
        rng, n_rows = self.rng, min(self.table.n_train, settings.LLOYD_ROWS)
        most = max(self.table.n_train / settings.ROWS_PER_CENTRE, settings.CENTRES[0])
        sizes = [size for size in settings.CENTRES if size <= most]
        count = sizes[rng.integers(len(sizes))]
        spanned, weights = self._span(settings.CENTRES_COLUMNS, settings.CENTRES_JITTER)
        A = self.A[np.append(spanned, -1)]
        start = rng.integers(self.table.n_train - n_rows + 1)
        sample = A[:, start : start + n_rows]
        centres = sample[:-1, rng.integers(n_rows, size=count)].T
        for _ in range(settings.LLOYD_ROUNDS):
            scores = self._planes(centres, weights) @ sample
            sums = (scores == scores.max(axis=0)).astype(np.float32) @ sample.T
            centres = np.where(sums[:, -1:], sums[:, :-1] / np.maximum(sums[:, -1:], 1), centres)
        return self._around("centres", spanned, A, self._planes(centres, weights), self.table.near)

    def _fine(self, descent: Array) -> Proposal:
        """Centre many small clusters on rows with large residuals."""
        rng, size = self.rng, settings.FINE_ROWS[self.rng.integers(len(settings.FINE_ROWS))]
        count = min(
            max(self.table.n_train // size, 2),
            settings.MOST_FINE_CLUSTERS,
            max(settings.FINE_CELLS // len(descent), 8),
        )
        spanned, weights = self._span(settings.FINE_COLUMNS, settings.FINE_JITTER)
        weights *= np.sqrt(self.importance[spanned])
        A, edges = self.A[np.append(spanned, -1)], np.abs(descent).sum(axis=0).cumsum(dtype=float)
        centres = A[:-1, edges.searchsorted(rng.random(count) * edges[-1])].T
        self.sources = self.sources[: settings.FINE_SLOPES]
        return self._around("fine", spanned, A, self._planes(centres, weights), self.table.even)

    def _span(self, widths: tuple[int, int], jitter: float) -> tuple[Array, Array]:
        """Draw the slopes' sources. Return those that may span clusters, and their weights."""
        odds = self.importance**settings.IMPORTANCE_POWER * self.open
        sources = self._draw(odds, int(self.rng.integers(*widths, endpoint=True)))
        sources = sources[odds[sources] >= settings.FAINT * odds[sources].max()]
        if self.signs[sources].all():
            sources = np.append(sources, self._draw(odds * (self.signs == 0), 1))
        self.sources = sources.tolist()
        spanned = sources[self.signs[sources] == 0]
        return spanned, np.exp(jitter * self.rng.standard_normal(len(spanned)))

    def _around(self, kind: str, spanned: Array, A: Array, planes: Array, scale: Array) -> Proposal:
        partition = "centres", self.table.ids[spanned], planes
        labels = nearest(A, planes).astype(np.min_scalar_type(len(planes)))
        return Proposal(kind, labels, len(planes), scale[self.sources], partition)

    def _planes(self, centres: Array, weights: Array) -> Array:
        """Return whole planes whose argmax is the centre of least weighted divergence.

        D(x, c) is a term in x alone, less (x - c)·φ'(c) + φ(c). Each rounded plane is placed so
        that it is exact at its own centre.
        """
        low, high = self.domain
        points = np.minimum(np.maximum(self.origin + self.step * centres, low), high)
        points = np.concatenate([points, np.full((1, len(weights)), self.origin)], dtype=float)
        gradient, phi = self.divergence.gradient(points), self.divergence.phi(points)
        slopes = (gradient[:-1] - gradient[-1]) * weights
        centres = (points[:-1] - self.origin) / self.step
        heights = ((phi[:-1] - phi[-1]) / self.step - centres * gradient[-1]) @ weights
        factor = PLANE_NORM / (np.abs(slopes).sum(axis=1).max() + 1e-30)
        planes = np.empty((len(slopes), len(weights) + 1), dtype=np.float32)
        planes[:, :-1] = slopes = np.rint(factor * slopes)
        planes[:, -1] = np.rint(factor * heights - (slopes * centres).sum(axis=1))
        return planes


def _small(codes: Array) -> Array:
    return codes.astype(np.min_scalar_type(int(codes.max())))
