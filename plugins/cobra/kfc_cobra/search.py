"""Choose the metric, the bandwidth and the anchor's weight with the least cross-validated loss."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import optimize

from kfc_cobra.distances import Metric, Votes
from kfc_cobra.kernels import Kernel
from kfc_cobra.losses import Loss
from kfc_cobra.profiles import Profile, count_levels
from kfc_cobra.window import Window
from kfc_core import Array, count_draws, make_folds

_GRID_SIZES = {"auto": 24, "grid": 100, "gradient": 5}
#: Losses this close, relative to their size, are equal.
_ROUNDING = 1e-9
#: Limits that keep a search to about a second: held-out rows, passes over a number, and sums kept.
_MOST_QUERIES, _MOST_WORK, _MOST_CELLS = 2000, 1.3e8, 2**23

#: The held-out loss, from the kernel sums and the anchor's weight.
Objective = Callable[[Array, float], float]


@dataclass(frozen=True)
class Choice:
    """The best window, its loss, and the loss at each bandwidth that was tried, ascending."""

    window: Window
    score: float
    bandwidths: Array
    losses: Array


@dataclass(frozen=True)
class Search:
    """The windows that a rule tries, and how. ``bandwidths`` is None where any may be taken."""

    metrics: Sequence[Metric]
    kernel: Kernel
    bandwidths: Array | None
    anchors: Sequence[float]
    loss: Loss
    optimizer: str
    n_cv: Any
    seed: int
    verbose: bool

    @property
    def anchored(self) -> bool:
        return self.anchors[0] > 0

    @property
    def on_votes_alone(self) -> bool:
        return isinstance(self.metrics[-1], Votes)

    @property
    def least_gain(self) -> float:
        """The share of the loss that a narrower window, or a later metric, must save.

        Where an anchor leaves little to correct, all windows do about alike, and a wide one is
        the steadiest and merges best.
        """
        return 1e-3 if self.anchored and self.bandwidths is None else _ROUNDING

    def splits(self, rows: Array, y: Array, groups: Any) -> list[tuple[Array, Array]]:
        """Return the inner folds, or none if there is nothing to choose or nothing to hold out."""
        fixed = self.bandwidths is not None and len(self.bandwidths) == 1
        if fixed and len(self.anchors) == len(self.metrics) == 1:
            return []
        # A held-out row's copy would predict it exactly, and draw the search to a tiny window.
        # Equal votes, though, are what a rule on votes learns from.
        may_leak = groups is None and not hasattr(self.n_cv, "split") and not self.on_votes_alone
        if may_leak and (counted := count_draws(rows, y)):
            cases, draws = counted
            groups = cases * draws.max() + np.arange(len(y)) % draws[cases]
        if groups is not None and (groups == groups[0]).all():
            groups = None
        return make_folds(self.n_cv, y, y, groups, stratify=False, random_state=self.seed).splits

    def sample_sizes(self, outputs: int) -> tuple[int, int]:
        """Return the most held-out rows, and stored rows for each, that the search looks at."""
        pairs = _MOST_WORK / (4 + max(metric.cost for metric in self.metrics))
        cells = (1 + outputs) * max(map(count_levels, self.metrics))
        queries = max(50, int(min(_MOST_QUERIES, np.sqrt(pairs), _MOST_CELLS / cells)))
        return queries, int(pairs / queries)

    def untuned(self) -> Choice:
        bandwidth = 1.0 if self.bandwidths is None else float(self.bandwidths[0])
        anchor = self.anchors[len(self.anchors) // 2]
        window = Window(self.metrics[0], self.kernel, bandwidth, anchor)
        return Choice(window, np.nan, np.empty(0), np.empty(0))

    def best(self, profiles: Iterable[Profile], objective: Objective) -> Choice:
        """Tune the metric of each profile, and return the first that no other clearly beats."""
        choices = [self._tune(profile, objective) for profile in profiles]
        return choices[_first_least([choice.score for choice in choices], self.least_gain)]

    def _tune(self, profile: Profile, objective: Objective) -> Choice:
        """Search the bandwidth on a log scale, over a range that follows from the distances."""
        losses: dict[float, float] = {}
        anchors: dict[float, float] = {}

        def loss(bandwidth: float) -> float:
            if bandwidth not in losses:
                sums = profile.sums(self.kernel, bandwidth, relative=not self.anchored)
                by_anchor = [objective(sums, anchor) for anchor in self.anchors]
                best = _first_least(by_anchor)
                losses[bandwidth], anchors[bandwidth] = by_anchor[best], self.anchors[best]
            return losses[bandwidth]

        grid = self.bandwidths
        if grid is None:
            grid = np.geomspace(*profile.span(), _GRID_SIZES[self.optimizer])
        best = _first_least([loss(bandwidth) for bandwidth in grid], self.least_gain)
        bandwidth, unit = grid[best], abs(loss(grid[best]))
        if self.bandwidths is None and self.optimizer != "grid" and unit and np.ptp(grid):
            found = self._refine(lambda log: loss(np.exp(log)) / unit, np.log(grid), best)
            # Rounded, so that the last digits of a loss cannot move the answer.
            refined = np.exp(np.round(found, 2))
            if _first_least([loss(bandwidth), loss(refined)], self.least_gain):
                bandwidth = refined
        window = Window(profile.metric, self.kernel, float(bandwidth), anchors[bandwidth])
        tried = sorted(losses)
        return Choice(window, loss(bandwidth), np.array(tried), np.array(list(map(loss, tried))))

    def _refine(self, loss: Callable[[float], float], logs: Array, best: int) -> float:
        if self.optimizer == "gradient":
            options = {"eps": 1e-4, "gtol": 1e-6, "maxiter": 50}
            bounds = [(logs[0], logs[-1])]
            return optimize.minimize(
                lambda x: loss(x[0]), logs[best], bounds=bounds, options=options
            ).x[0]
        around = logs[max(best - 1, 0)], logs[min(best + 1, len(logs) - 1)]
        return optimize.minimize_scalar(loss, bounds=around, options={"xatol": 0.03}).x


def sample(rows: Array, size: float, rng: np.random.Generator) -> Array:
    """Return at most about ``size`` of the rows."""
    return rows if len(rows) <= size else rng.choice(rows, int(np.ceil(size)), replace=False)


def _first_least(losses: Sequence[float], share: float = _ROUNDING) -> int:
    """Return the first of the losses that is within this share of the least."""
    least = min(losses)
    return next(i for i, loss in enumerate(losses) if loss <= least + share * abs(least))
