"""Which partition a growing member tries next."""

import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from kfc_core.arrays import Array
from kfc_core.model import settings
from kfc_core.model.partitions.bisection import Bisection
from kfc_core.model.partitions.levels import Levels
from kfc_core.model.partitions.search import Search
from kfc_core.model.partitions.tree import Tree
from kfc_core.model.protocols import Proposal, Step

#: A local rung can only steepen a constrained column, so the global model must often undo that.
_CONSTRAINED_EVERY = 8
#: Up to so many early rounds are bisections, which are right where a table has real groups.
_OPENING = 3
#: A running mean of gains covers about this many rungs.
_MEMORY = 8
#: Trees have this range of sizes, and each is within this factor of the typical size.
_LEAVES, _LEAVES_SPREAD = (4, 256), 2.5
#: With this many held-out rows, their gains move the size of the trees at half the full rate.
_SURE_ROWS = 4000
#: A category without evidence keeps these odds, against 1 for one with two standard errors of it.
_LEAST_ODDS = 0.05
#: Its held-out gain, over that of a tree, multiplies them within these bounds.
_ODDS_FACTOR = (0.2, 3.0)
#: The damped steps on each given partition. Shrinkage ends them sooner where the signal is spent.
PASSES = 6


class MixedProposer:
    """Proposes the global model, trees, bisections and levels, in a mix that follows the gains."""

    def __init__(self, search: Search, max_leaf_nodes: int | None) -> None:
        self.search, table = search, search.table
        self.count = self.next_global = 0
        self.global_again = False
        self.level_odds, self.category = np.ones(len(table.codes)), 0
        self.mean_gains: dict[type, float] = {Tree: 0.0, Bisection: 0.0}
        self.most_leaves = max_leaf_nodes or _LEAVES[1]
        self.leaves = max(settings.LEAVES * math.sqrt(table.n_train / 10_000), 1.5 * _LEAVES[0])
        n_held_out = table.values.shape[1] - table.n_train
        self.drift = settings.LEAVES_DRIFT * n_held_out / (n_held_out + _SURE_ROWS)
        if max_leaf_nodes:  # the user has set the size
            self.leaves, self.drift = max_leaf_nodes / math.sqrt(_LEAVES_SPREAD), 0.0

    def propose(self, residuals: Array, hessian: Array, fine: bool) -> Proposal | None:
        search, rng, (n_outputs, n_train) = self.search, self.search.rng, hessian.shape
        can_bisect = not search.signs.all()  # a plane would not keep a constraint
        if fine:
            most = settings.FINE_CLUSTERS / math.sqrt(n_outputs)
            n_cells = min(n_train / self._between(*settings.FINE_ROWS), most)
            return Bisection.propose(search, max(int(n_cells), 2), fine) if can_bisect else None
        if self.global_again:
            return Proposal()
        self.count += 1
        if self.count > self.next_global:
            every = _CONSTRAINED_EVERY if search.signs.any() else settings.GLOBAL_EVERY
            self.next_global += min(2 + self.count, every)
            search.credit_products(residuals)
            return Proposal()
        opening = can_bisect and self.count <= 1 + _OPENING
        levels_share = settings.LEVELS_SHARE * min(self.level_odds.max(initial=0), 1)
        if not opening and rng.random() < levels_share:
            self.category = int(search.draw(self.level_odds, 1)[0])
            return Levels.propose(search, self.category)
        if opening or (can_bisect and rng.random() < self._bisection_share()):
            most = min(n_train / settings.COARSE_CLUSTERS, settings.COARSE_CLUSTERS)
            return Bisection.propose(search, self._between(3, max(most, 3)), fine)
        leaves = self._between(self.leaves / _LEAVES_SPREAD, self.leaves * _LEAVES_SPREAD)
        return Tree.propose(search, residuals, hessian, min(max(leaves, 2), self.most_leaves))

    def observe(self, proposal: Proposal, step: Step, gain: float) -> None:
        """Raise the odds of the kind, the size and the category that gained."""
        partition = proposal.partition
        self.global_again = partition is None and gain > settings.GLOBAL_GAIN
        if isinstance(partition, Levels):
            odds = min(_LEAST_ODDS + max(step.evidence, 0) / 2, 1)
            beside_trees = gain / max(self.mean_gains[Tree], 1e-9)
            odds *= min(max(beside_trees, _ODDS_FACTOR[0]), _ODDS_FACTOR[1])
            self.level_odds[self.category] = (self.level_odds[self.category] + odds) / 2
        if not isinstance(partition, Tree | Bisection):
            return
        usual = self.mean_gains[type(partition)]
        self.mean_gains[type(partition)] += (gain - usual) / _MEMORY
        if isinstance(partition, Tree) and usual > 0:
            surprise = min(max(gain / usual - 1, -1), 1)
            self.leaves *= (partition.n_clusters / self.leaves) ** (self.drift * surprise)
            self.leaves = min(max(self.leaves, _LEAVES[0]), self.most_leaves)

    def _bisection_share(self) -> float:
        trees, bisections = (max(gain, 1e-12) for gain in self.mean_gains.values())
        low, high = settings.BISECTION_SHARE
        return min(max(bisections / (bisections + trees), low), high)

    def _between(self, low: float, high: float) -> int:
        """Draw a size, evenly on the log scale."""
        return round(low * (high / low) ** self.search.rng.random())


class FixedProposer:
    """Proposes the global model a few times, and then each of a fixed list in turn.

    ``make`` gives that list, from the first residuals and Hessian.
    """

    def __init__(self, make: Callable[[Array, Array], Sequence[Proposal]]) -> None:
        self.make = make
        self.queue: Iterator[Proposal] | None = None

    def propose(self, residuals: Array, hessian: Array, fine: bool) -> Proposal | None:
        if self.queue is None:
            given = list(self.make(residuals, hessian))
            self.queue = iter([Proposal()] * PASSES + given * PASSES)
        return None if fine else next(self.queue, None)

    def observe(self, proposal: Proposal, step: Step, gain: float) -> None:
        pass
