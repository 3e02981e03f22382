"""Shapley values of a member's score, against background rows.

They add up over the terms of a sum, so those of a member are the sum of its rungs'. The global
model's are exact. A local rung's come from *walks*: starting from a background row, its columns
take the explained row's values one at a time, then give them back in the same order, and each is
credited with the mean of the two changes that it makes. For its background row, one walk is exact
up to interactions of two columns. Each has its own row and order, so their errors mostly cancel.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from kfc_core.arrays import Array, Rows
from kfc_core.model.clustering.partitions import Partitions
from kfc_core.model.explaining.stacks import Stack, input_columns, rung_inputs, stack_rungs
from kfc_core.model.local_models.rungs import FittedRungs
from kfc_core.numerics.blocks import dense, row_blocks

#: The work for one row, in `Stack.cost`. It goes to the rungs that are large and quick to score;
#: each gets one walk at least, and at most `_MOST_WALKS`.
_BUDGET, _MOST_WALKS = 100_000, 32
#: The background rows on which a rung's size is measured, and those on which a walk is centred.
_SIZING_ROWS, _CENTRING_ROWS = 48, 16
#: A model whose rungs cannot be taken apart is walked through whole, up to this many columns.
MOST_WHOLE_COLUMNS, _WHOLE_WALKS = 256, 16
#: The rows and the cells that are walked at once, which keep the working arrays in the cache.
_BLOCK_ROWS, _BLOCK_CELLS = 256, 2**18


def _taken(turns: Array, n_players: int) -> Array:
    """Return whether a player with each turn has the row's value, at each point of a walk."""
    return (np.arange(2 * n_players) - turns[..., None] - 1) % (2 * n_players) < n_players


def _credits(values: Array) -> Array:
    """Return each turn's credit, (..., turns, rows), from a walk's values, (..., points, rows)."""
    count = values.shape[-2] // 2
    gaps = values[..., :count, :] - values[..., count:, :]
    return (np.concatenate([gaps[..., 1:, :], -gaps[..., :1, :]], axis=-2) - gaps) / 2


class _Walks:
    """The walks through one stack: ``counts`` for each rung, from the columns of ``starts``.

    ``members``, ``players`` and ``weights`` say what becomes of each credit.
    """

    def __init__(
        self, stack: Stack, counts: Array, starts: Array, rng: np.random.Generator
    ) -> None:
        self.stack, self.rungs = stack, np.arange(len(counts)).repeat(counts)
        self.inputs, n_players = stack.inputs[self.rungs], stack.players.shape[1]
        order = rng.random((len(self.rungs), n_players)).argsort(axis=1)
        turns = np.take_along_axis(order.argsort(axis=1), stack.seats[self.rungs], axis=1)
        self.taken = _taken(turns, n_players)[..., None].astype(starts.dtype)
        # The first of each walk's background rows is its start; it is centred on the others.
        self.rows = rng.integers(starts.shape[1], size=(len(self.rungs), 1, 1 + _CENTRING_ROWS))
        self.kept = starts[self.inputs[..., None], self.rows[..., :1]][..., None] * (1 - self.taken)
        self.players = np.take_along_axis(stack.players[self.rungs], order, axis=1).ravel()
        self.members = stack.members[self.rungs].repeat(n_players)
        self.weights = 1 / counts[self.rungs].repeat(n_players)

    def credits(self, V: Array, outputs: Any) -> Array:
        """Return (walks · turns, rows) for each walk's inputs, (walks, inputs, rows)."""
        values = np.empty((len(V), self.taken.shape[2], V.shape[2]), dtype=np.float32)
        cells = int(self.stack.cost * values[0].size)
        for part in row_blocks(len(V), cells, _BLOCK_CELLS):
            mixed = V[part, :, None] * self.taken[part]
            mixed += self.kept[part]
            values[part] = self.stack.scores(self.rungs[part], mixed, outputs)
        return _credits(values).reshape(-1, V.shape[2])


class RungShares:
    """The Shapley values of a model's rungs. Its players are the user's columns.

    On a wide table a principal component is a player too, and passes its share on to the columns.
    ``sources`` holds the user's column of each encoded one.
    """

    def __init__(
        self,
        partitions: Partitions,
        rungs: FittedRungs,
        sources: Array,
        n_columns: int,
        background: Rows,
    ) -> None:
        self.partitions, self.rungs, self.n_columns = partitions, rungs, n_columns
        both = [one.features.sources for one in (rungs, partitions)]
        self.components = next((one.components for one in both if one.components is not None), None)
        self.wide = rungs.wide or both[0].wide or both[1].wide
        if self.wide is not None:
            self.wide_means = np.asarray(self.wide(background).mean(axis=0))[:, None]
        n_components = 0 if self.components is None else self.components.shape[1]
        owners = np.append(sources, n_columns + np.arange(n_components))
        self.n_players = n_columns + n_components
        self.by_feature = _sums(owners[rungs.features.columns], self.n_players)
        self.by_source = _sums(sources, n_columns)
        self.means = rungs.features(background).mean(axis=1, keepdims=True)

        self.starts, rng = rung_inputs(partitions, rungs, background), np.random.default_rng(0)
        stacks = stack_rungs(partitions, rungs, owners[input_columns(partitions, rungs)])
        pairs = zip(stacks, self._count_walks(stacks, rng), strict=True)
        self.walks = [_Walks(stack, counts, self.starts, rng) for stack, counts in pairs]
        places = [one.members * self.n_players + one.players for one in self.walks]
        self.by_credit = _sums(
            np.concatenate([np.arange(0), *places]),
            len(rungs.members) * self.n_players,
            np.concatenate([np.empty(0), *(one.weights for one in self.walks)]),
        )
        self.centres: dict[int, Array] = {}

    def _count_walks(self, stacks: list[Stack], rng: np.random.Generator) -> list[Array]:
        """Give each rung walks by its size over the root of its cost, for the least error."""
        outputs, worths, costs = np.arange(_SIZING_ROWS) % self.rungs.baseline.shape[1], [], []
        for stack in stacks:
            rows = rng.integers(self.starts.shape[1], size=_SIZING_ROWS)
            V = self.starts[:, rows][stack.inputs][:, :, None]
            values = stack.scores(np.arange(len(V)), V, outputs)[:, 0].astype(np.float64)
            costs.append(stack.cost * 2 * stack.players.shape[1])
            worths.append(np.linalg.norm(values, axis=1) / np.sqrt(costs[-1]))
        total = sum(worth.sum() * cost for worth, cost in zip(worths, costs, strict=True)) or 1
        return [np.rint(one / total * _BUDGET).clip(1, _MOST_WALKS).astype(int) for one in worths]

    def __call__(self, X: Rows, outputs: Array) -> Array:
        """Return (members, the user's columns, rows), for one output of each row."""
        rungs = self.rungs
        shares = np.zeros((len(rungs.members), self.n_players, X.shape[0]))
        if self.walks:
            self._add_local(X, outputs, shares.reshape(-1, X.shape[0]))
        offsets = rungs.features(X) - self.means
        for total, slopes in zip(shares, rungs.linear, strict=True):
            total += self.by_feature @ (slopes[outputs].T * offsets)
        if self.wide is not None:
            self._add_wide(dense(self.wide(X)).T - self.wide_means, outputs, shares)
        return shares[:, : self.n_columns] * rungs.target.scale

    def _add_local(self, X: Rows, outputs: Array, shares: Array) -> None:
        inputs = rung_inputs(self.partitions, self.rungs, X)
        for rows in row_blocks(len(outputs), 1, _BLOCK_ROWS):
            block = inputs[:, rows]
            credits = [one.credits(block[one.inputs], outputs[rows]) for one in self.walks]
            shares[:, rows] = self.by_credit @ np.concatenate(credits, dtype=np.float64)
        for output in np.unique(outputs).tolist():
            shares[:, outputs == output] -= self._centre(output)

    def _centre(self, output: int) -> Array:
        """Return the mean credits of background rows. Exact ones are 0, so this is their error."""
        if output not in self.centres:
            credits = [
                one.credits(self.starts[one.inputs[..., None], one.rows[..., 1:]], output)
                for one in self.walks
            ]
            self.centres[output] = self.by_credit @ np.concatenate(credits).mean(1, keepdims=True)
        return self.centres[output]

    def _add_wide(self, offsets: Array, outputs: Array, shares: Array) -> None:
        """Add the slopes of all columns, and the components' shares.

        A column's part in a component follows its term t in it; where those nearly cancel, their
        squares. It is t · Σt + t² / 10, over the sum of that.
        """
        loadings, slopes = self.components, self.rungs.wide_slopes
        if slopes is not None:
            for total, own in zip(shares, slopes, strict=True):
                total[: self.n_columns] += self.by_source @ (own[outputs].T * offsets)
        if loadings is None:
            return
        loadings = loadings.astype(np.float64)
        sums, squares, weights = loadings.T @ offsets, offsets**2 / 10 + 1e-30, loadings**2
        whole = sums**2 + weights.T @ squares + 1e-300
        for total in shares:
            own = total[self.n_columns :] / whole
            parts = offsets * (loadings @ (own * sums)) + squares * (weights @ own)
            total[: self.n_columns] += self.by_source @ parts


def _sums(places: Array, count: int, weights: Array | None = None) -> Any:
    """Return the sparse matrix that adds up rows by their places."""
    cells = np.ones(len(places)) if weights is None else weights, places, np.arange(len(places) + 1)
    return sparse.csc_array(cells, shape=(count, len(places)))


def whole_shares(
    scores: Callable[[Array], Array],
    sources: Array,
    n_columns: int,
    background: Rows,
    X: Rows,
    outputs: Array,
) -> Array:
    """As `RungShares`, for any ``scores`` of a table that are (outputs, members, rows)."""
    rng, X, total = np.random.default_rng(0), dense(X), 0
    # Random rows would miss each column's mean by a quarter of its spread; its quantiles do not.
    levels = (np.arange(_WHOLE_WALKS) + 0.5) / _WHOLE_WALKS
    starts = np.quantile(dense(background), levels, axis=0, method="nearest")
    for start in rng.permuted(starts, axis=0):
        turns, parts = rng.permutation(n_columns), []
        taken = _taken(turns[sources], n_columns).T[:, None]
        for rows in row_blocks(len(X), taken.size, 2**21):
            mixed = np.where(taken, X[rows], start)
            values = scores(mixed.reshape(-1, X.shape[1]))
            values = values.reshape(*values.shape[:2], *mixed.shape[:2])
            own = np.take_along_axis(values, outputs[None, None, None, rows], axis=0)[0]
            parts.append(_credits(own)[:, turns])
        total += np.concatenate(parts, axis=2) / _WHOLE_WALKS
    return np.asarray(total)
