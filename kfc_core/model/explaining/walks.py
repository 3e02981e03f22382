"""Shapley values of the rungs that have a partition, estimated by *walks*.

A walk starts from a background row. The columns that its rung reads, its *players*, take the
explained row's values, one in each *move*, and each is credited with the change that it makes. Each
walk has its own background row and order, so their errors mostly cancel.
"""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from kfc_core.arrays import Array
from kfc_core.model import kernels
from kfc_core.model.local_models.rungs import PackedRungs
from kfc_core.model.partitions.base import Partition, labeller_of
from kfc_core.model.partitions.bisection import Bisection
from kfc_core.model.partitions.tree import Tree
from kfc_core.numerics.blocks import row_blocks

#: A member's moves for one row, which go to its largest rungs. Each gets one walk at least.
_MOVES, _MOST_WALKS = 3000, 32
#: The background rows on which a rung's size is measured, and on which a walk is centred.
_SAMPLE_ROWS = 32
#: The rows that are walked at once, and about the cells for each of them. These stay in the cache.
_BLOCK_ROWS, _CHUNK_CELLS = 128, 2**12
#: These kinds round their features to float32, and get them so, which saves a third of the time.
_ROUNDING = (Tree, Bisection)


@dataclass
class Walks:
    """The walks through one member's rungs.

    Tables are (features, rows): the slopes' features, and from ``first_cut`` on the partitions'.
    ``owners`` has each feature's player. The ``background`` is in random order.
    """

    partitions: list[Partition]
    rungs: PackedRungs
    first_cut: int
    owners: Array
    n_players: int
    background: Array
    rng: np.random.Generator

    def __post_init__(self) -> None:
        # The first rows come again at the end, so that a sample may begin at any row.
        self.background = np.pad(self.background, [(0, 0), (0, _SAMPLE_ROWS - 1)], "wrap")
        self.centres: dict[int, Array] = {}
        self.reads = np.zeros((len(self.rungs), len(self.owners)), dtype=bool)
        for reads, partition, rung in zip(self.reads, self.partitions, self.rungs, strict=False):
            reads[rung.features[rung.coefficients[:, 1:].any(axis=2)]] = True
            reads[self.first_cut + partition.features] = True
        rungs, features = self.reads.nonzero()
        self.plays = np.zeros((len(self.rungs), self.n_players), dtype=bool)
        self.plays[rungs, self.owners[features]] = True

        n_moves = self.plays.sum(axis=1)
        self.counts = self._count_walks(n_moves)
        alike: dict[tuple[int, bool], list[int]] = defaultdict(list)
        for index in np.flatnonzero(n_moves).tolist():
            single = type(self.partitions[index]) in _ROUNDING
            alike[n_moves[index], single] += [index] * self.counts[index]
        self.chunks = [
            self._chunk(np.array(chosen[part]), single)
            for (count, single), chosen in alike.items()
            for part in row_blocks(len(chosen), count**2, _CHUNK_CELLS)
        ]

    def __call__(self, V: Array, outputs: Array) -> Array:
        """Return (players, rows) in the rungs' unit, for one output of each row."""
        blocks = row_blocks(len(outputs), 1, _BLOCK_ROWS)
        shares = np.hstack([self._credits(V[:, rows].copy(), outputs[rows]) for rows in blocks])
        # The exact credits of background rows have mean 0, so the mean of theirs is an error.
        for output in np.unique(outputs).tolist():
            if output not in self.centres:
                credits = self._credits(self.background, np.full(_SAMPLE_ROWS, output))
                self.centres[output] = credits.mean(axis=1, keepdims=True)
            shares[:, outputs == output] -= self.centres[output]
        return shares

    def _credits(self, V: Array, outputs: Array) -> Array:
        """Walk to the rows of ``V``. If it has more than ``outputs``, each walk has its own."""
        credits, outputs = np.zeros((self.n_players, len(outputs))), outputs.astype(np.uint32)
        for add_credits in self.chunks:
            add_credits(V, outputs, credits)
        return credits

    def _count_walks(self, n_moves: Array) -> Array:
        """Give each rung walks by its size over the root of its cost, for the least error."""
        V, sizes = self.background[:, :_SAMPLE_ROWS].copy(), np.zeros(len(n_moves))
        labels = labeller_of(self.partitions)(V[self.first_cut :])
        for index in np.flatnonzero(n_moves > 1):  # one walk is exact for a lone player
            values = np.zeros((_SAMPLE_ROWS, self.rungs.coefficients.shape[1]))
            self.rungs.replace(layout=self.rungs.layout[[index]]).add(V, labels[[index]], values)
            sizes[index] = np.linalg.norm(values) / np.sqrt(n_moves[index])
        return np.rint(_MOVES * sizes / (sizes @ n_moves or 1)).clip(1, _MOST_WALKS).astype(int)

    def _chunk(self, chosen: Array, single: bool) -> Callable[[Array, Array, Array], None]:
        """Draw a walk for each of these rungs, which have equally many players."""
        rungs, first_cut, background = self.rungs, self.first_cut, self.background
        players = self.plays[chosen].nonzero()[1].reshape(len(chosen), -1)
        players = self.rng.permuted(players.astype(np.uint32), axis=1)
        # A rung's next walk goes in the reverse order, which cancels most of the order's effect.
        pairs = 2 * np.flatnonzero(chosen[:-1:2] == chosen[1::2])
        players[pairs + 1] = players[pairs, ::-1]
        moves = np.zeros((len(chosen), self.n_players), dtype=np.int32)
        np.put_along_axis(moves, players, np.arange(players.shape[1]), axis=1)
        moves = np.where(self.reads[chosen], moves[:, self.owners], -1)
        slope_moves, cut_moves = moves[:, :first_cut].copy(), moves[:, first_cut:].copy()
        starts = self.rng.integers(background.shape[1], size=len(chosen), dtype=np.uint32)
        windows = self.rng.integers(2**31, size=len(chosen), dtype=np.uint32)

        # Each walk's partition is pointed at rows of its own, in one mixed matrix.
        places = (cut_moves >= 0).cumsum(dtype=np.uint32).reshape(cut_moves.shape) - 1
        pointed = zip((self.partitions[index] for index in chosen), places, strict=True)
        label = labeller_of([old.replace(features=new[old.features]) for old, new in pointed])
        shape = np.count_nonzero(cut_moves >= 0), players.shape[1]
        dtype = np.float32 if single else np.float64
        packed = rungs.layout[chosen], rungs.features, rungs.coefficients, rungs.limits
        weights = 1 / self.counts[chosen]

        def add_credits(V: Array, outputs: Array, out: Array) -> None:
            n_rows = len(outputs)
            firsts, mixed = windows % (V.shape[1] - n_rows + 1), np.empty((*shape, n_rows), dtype)
            cut_walks = V[first_cut:], firsts, background[first_cut:], starts, cut_moves
            kernels.mix_walks(*cut_walks, mixed)
            labels = label(mixed.reshape(shape[0], shape[1] * n_rows)).reshape(*players.shape, -1)
            walks = V, firsts, background, starts, slope_moves
            kernels.credit_walks(*walks, labels, *packed, outputs, players, weights, out)

        return add_credits
