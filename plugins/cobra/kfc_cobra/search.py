"""Choose the bandwidth, and the anchor's weight, with the least cross-validated loss."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import optimize

from kfc_cobra.distances import Metric
from kfc_cobra.kernels import Kernel
from kfc_cobra.losses import Loss
from kfc_cobra.profiles import Profile, count_levels
from kfc_cobra.window import Window
from kfc_core import Array, make_folds

_GRID_SIZES = {"auto": 24, "grid": 100, "gradient": 5}
_ROUNDING = 1e-9
_MOST_QUERIES, _MOST_WORK, _MOST_CELLS = 2000, 1.3e8, 2**23


@dataclass(frozen=True)
class Settings:
    """A rule's checked parameters. ``bandwidths`` is None for a free search."""

    kernel: Kernel
    loss: Loss
    bandwidths: Array | None
    anchors: Sequence[float]
    optimizer: str
    n_cv: Any
    seed: int
    verbose: bool

    @property
    def anchored(self) -> bool:
        return self.anchors[0] > 0

    @property
    def slack(self) -> float:
        """The share of the loss that a narrower window, or a later metric, must save.

        Where an anchor leaves little to correct, all windows do about alike, and a wide one is
        the steadiest and merges best.
        """
        return 1e-3 if self.anchored and self.bandwidths is None else _ROUNDING

    def splits(self, metrics: Sequence[Metric], y: Array, groups: Any) -> list[tuple[Array, Array]]:
        """Return the inner folds, or none if there is nothing to choose or nothing to hold out."""
        fixed = self.bandwidths is not None and len(self.bandwidths) == 1
        if fixed and len(self.anchors) == len(metrics) == 1:
            return []
        if groups is not None and (groups == groups[0]).all():
            groups = None
        return make_folds(self.n_cv, y, y, groups, stratify=False, random_state=self.seed).splits

    def untuned(self, metric: Metric) -> "Choice":
        bandwidth = 1.0 if self.bandwidths is None else float(self.bandwidths[0])
        window = Window(metric, self.kernel, bandwidth, self.anchors[len(self.anchors) // 2])
        return Choice(window, np.nan, np.empty(0), np.empty(0))


@dataclass(frozen=True)
class Choice:
    """The best window, its loss, and the loss at each bandwidth that was tried, ascending."""

    window: Window
    score: float
    bandwidths: Array
    losses: Array


def sample_sizes(metrics: Sequence[Metric], outputs: int) -> tuple[int, int]:
    """Return the most held-out rows, and stored rows for each, that a search looks at."""
    pairs = _MOST_WORK / (4 + max(metric.cost for metric in metrics))
    cells = (1 + outputs) * max(map(count_levels, metrics))
    queries = max(50, int(min(_MOST_QUERIES, np.sqrt(pairs), _MOST_CELLS / cells)))
    return queries, int(pairs / queries)


def sample(rows: Array, size: float, rng: np.random.Generator) -> Array:
    """Return at most about ``size`` of the rows."""
    return rows if len(rows) <= size else rng.choice(rows, int(np.ceil(size)), replace=False)


def best_of(choices: Sequence[Choice], settings: Settings) -> Choice:
    """Return the first choice that no other clearly beats."""
    return choices[_first_least([choice.score for choice in choices], settings.slack)]


def search(
    metric: Metric, profile: Profile, settings: Settings, loss: Callable[[Array, float], float]
) -> Choice:
    """Minimise ``loss(kernel sums, anchor)`` over the logarithm of the bandwidth.

    The range comes from the distances seen, so the search is free of the data's units.
    """
    tried: dict[float, tuple[float, float]] = {}

    def score(bandwidth: float) -> float:
        if bandwidth not in tried:
            sums = profile.sums(settings.kernel, bandwidth, relative=not settings.anchored)
            losses = [loss(sums, anchor) for anchor in settings.anchors]
            best = _first_least(losses)
            tried[bandwidth] = losses[best], settings.anchors[best]
        return tried[bandwidth][0]

    grid = settings.bandwidths
    if grid is None:
        grid = np.geomspace(*profile.span(), _GRID_SIZES[settings.optimizer])
    best = _first_least([score(bandwidth) for bandwidth in grid], settings.slack)
    bandwidth, unit = grid[best], abs(score(grid[best]))
    if settings.bandwidths is None and settings.optimizer != "grid" and unit and np.ptp(grid):
        logs = np.log(grid)
        found = _refine(lambda log: score(np.exp(log)) / unit, logs, best, settings.optimizer)
        # Rounded, so that the last digits of a loss cannot move the answer.
        refined = np.exp(np.round(found, 2))
        if _first_least([score(bandwidth), score(refined)], settings.slack):
            bandwidth = refined
    least, anchor = tried[bandwidth]
    order = sorted(tried)
    window = Window(metric, settings.kernel, float(bandwidth), anchor)
    return Choice(window, least, np.array(order), np.array([tried[one][0] for one in order]))


def _refine(loss: Callable[[float], float], logs: Array, best: int, optimizer: str) -> float:
    if optimizer == "gradient":
        options = {"eps": 1e-4, "gtol": 1e-6, "maxiter": 50}
        bounds = [(logs[0], logs[-1])]
        return optimize.minimize(
            lambda x: loss(x[0]), logs[best], bounds=bounds, options=options
        ).x[0]
    around = logs[max(best - 1, 0)], logs[min(best + 1, len(logs) - 1)]
    return optimize.minimize_scalar(loss, bounds=around, options={"xatol": 0.03}).x


def _first_least(losses: Sequence[float], slack: float = _ROUNDING) -> int:
    """Return the first of the losses that is within a share ``slack`` of the least."""
    least = min(losses)
    return next(i for i, loss in enumerate(losses) if loss <= least + slack * abs(least))
