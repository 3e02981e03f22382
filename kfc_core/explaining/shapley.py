"""Contributions: each rung's output, shared among its own few columns by their Shapley values.

Shapley values add up over the terms of a sum, so those of a member are the sum of its rungs'. The
global model's are exact. A local rung's are estimated: starting from a background row, its columns
take the explained row's values one at a time, and each is credited with the change that it makes.
The errors of hundreds of rungs, each with background rows and orders of its own, mostly cancel.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from kfc_core.arrays import Array, Rows
from kfc_core.clustering.partitions import Partitions, label
from kfc_core.local_models.rungs import FittedRungs
from kfc_core.numerics.blocks import dense, row_blocks

#: A rung of average size gets this many background rows, and none gets more than the second number.
_WALKS, _MOST_WALKS = 6, 64
#: The background rows on which a rung's mean and size are measured.
_MEASURED_ROWS = 512
#: A model whose rungs cannot be taken apart is walked through whole, up to this many columns.
MOST_WHOLE_COLUMNS, _WHOLE_WALKS = 256, 32

#: Scores (..., rows) for inputs (inputs, rows), and each row's output.
Function = Callable[[Array, Array], Array]


@dataclass
class Term:
    """A function of a few inputs, each of which belongs to one of the ``players``."""

    function: Function
    inputs: Array
    background: Array
    players: Array

    def on_background(self, output: int) -> Array:
        """Return the function's values for the first rows of the background."""
        sample = self.background[:, :_MEASURED_ROWS]
        return self.function(sample, np.full(sample.shape[1], output))

    def shares(self, outputs: Array, n_walks: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """Return the distinct players, and their shares (..., players, rows).

        They add up to the function's value less its mean over the background rows that were drawn.
        """
        players, owner = np.unique(self.players, return_inverse=True)
        count, n_rows = len(players), self.inputs.shape[1]
        # Each order is also walked backward, and each input's background values span its range.
        turns = rng.permuted(np.tile(np.arange(count), (n_walks // 2, 1)), axis=1)
        turns = np.concatenate([turns, count - 1 - turns])
        starts = np.empty((len(owner), n_walks))
        for player in range(count):
            own = self.background[owner == player]
            places = (np.arange(n_walks // 2) + rng.random()) * (own.shape[1] / n_walks)
            places = rng.permutation(np.append(places.astype(np.intp), -1 - places.astype(np.intp)))
            starts[owner == player] = own[:, own[0].argsort(kind="stable")[places]]
        taken = turns.T[owner, :, None] < np.arange(count + 1)
        parts = []
        for rows in row_blocks(n_rows, taken.size, cells=2**18):
            mixed = np.where(
                taken[..., None], self.inputs[:, None, None, rows], starts[..., None, None]
            )
            wanted = np.broadcast_to(outputs[rows], mixed.shape[1:]).ravel()
            values = self.function(mixed.reshape(len(mixed), -1), wanted)
            changes = np.diff(values.reshape(*values.shape[:-1], *mixed.shape[1:]), axis=-2)
            parts.append(changes[..., np.arange(n_walks)[:, None], turns, :].mean(axis=-3))
        return players, np.concatenate(parts, axis=-1)


def rung_terms(
    partitions: Partitions, rungs: FittedRungs, sources: Array, X: Rows, background: Rows
) -> Iterator[tuple[int, Term]]:
    """Yield each local rung, with its member. The players are the ``sources`` of ``X``'s columns.

    A principal component is a player too, numbered after those.
    """
    n_rows = X.shape[0]
    cut, sloped = (
        np.hstack([features(X), features(background)])
        for features in (partitions.features, rungs.features)
    )
    owners = _owners(sources, rungs, partitions)
    cut_players, slope_players = (owners[one.features.columns] for one in (partitions, rungs))
    for member, own in enumerate(rungs.members):
        spaced = partitions.coordinates(cut, member, np.arange(len(cut)))
        for index, (features, coefficients) in enumerate(own):
            partition = kind, spanned, _ = partitions.members[member][index]
            limits = None if rungs.limits is None else rungs.limits[member][index]
            values = np.concatenate(
                [(spaced if kind == "centres" else cut)[spanned], sloped[features]]
            )
            players = np.append(cut_players[spanned], slope_players[features])
            function = _rung_function(partition, coefficients, limits)
            yield member, Term(function, values[:, :n_rows], values[:, n_rows:], players)


def _rung_function(partition: Any, coefficients: Array, limits: Array | None) -> Function:
    table = coefficients.transpose(1, 0, 2).reshape(coefficients.shape[1], -1).astype(np.float64)
    width = len(partition[1])

    def function(values: Array, outputs: Array) -> Array:
        cells = np.minimum(label(partition, values[:width]), len(coefficients) - 1)
        lines = table.take(cells * coefficients.shape[2] + outputs, axis=1)
        scores = lines[0] + np.einsum("fn,fn->n", lines[1:], values[width:])
        return scores if limits is None else np.clip(scores, *limits[cells].T)

    return function


def _owners(sources: Array, *parts: Any) -> Array:
    """Return the player of each encoded column, and then of each component."""
    count = max(
        (
            one.features.sources.components is not None and one.features.sources.components.shape[1]
            for one in parts
        ),
        default=0,
    )
    return np.append(sources, sources.max() + 1 + np.arange(count))


def rung_contributions(
    partitions: Partitions,
    rungs: FittedRungs,
    sources: Array,
    X: Rows,
    background: Rows,
    outputs: Array,
) -> Array:
    """Return (members, sources, rows), measured from the background's mean score."""
    owners, n_sources = _owners(sources, rungs, partitions), sources.max() + 1
    shares = np.zeros((len(rungs.members), owners.max() + 1, X.shape[0]))
    offsets = rungs.features(X) - rungs.features(background).mean(axis=1, keepdims=True)
    by_owner = sparse.eye_array(shares.shape[1], format="csc")
    for total, slopes in zip(shares, rungs.linear, strict=True):
        total += by_owner[:, owners[rungs.features.columns]] @ (slopes[outputs].T * offsets)
    if rungs.wide is not None and rungs.wide_slopes is not None:
        offsets = _wide_offsets(rungs.wide, X, background)
        for total, slopes in zip(shares, rungs.wide_slopes, strict=True):
            total += by_owner[:, sources] @ (slopes[outputs].T * offsets)

    terms = list(rung_terms(partitions, rungs, sources, X, background))
    wanted, place = np.unique(outputs, return_inverse=True)
    # The walks are shared out by the first output, so that no row's result depends on its batch.
    sizes = np.array([term.on_background(0).std() for _, term in terms])
    pairs = np.ceil(_WALKS / 2 * sizes / (sizes.sum() / max(len(sizes), 1) + 1e-30))
    rng = np.random.default_rng(0)
    for (member, term), count in zip(terms, pairs.clip(1, _MOST_WALKS // 2), strict=True):
        if not len(term.players):
            continue
        players, own = term.shares(outputs, 2 * int(count), rng)
        means = np.array([term.on_background(output).mean() for output in wanted])
        excess = term.function(term.inputs, outputs) - means[place] - own.sum(axis=0)
        shares[member, players] += own + excess / len(players)

    for one in (rungs, partitions):
        if (components := one.features.sources.components) is not None:
            offsets = _wide_offsets(one.features.sources.wide, X, background)
            for index in np.flatnonzero(shares[:, n_sources:].any(axis=(0, 2))):
                parts = by_owner[:, sources] @ _component_parts(components[:, [index]], offsets)
                shares += shares[:, None, n_sources + index] * parts
            break
    return shares[:, :n_sources] * rungs.target.scale


def _wide_offsets(scaler: Any, X: Rows, background: Rows) -> Array:
    return dense(scaler(X)).T - np.asarray(scaler(background).mean(axis=0))[:, None]


def _component_parts(loadings: Array, offsets: Array) -> Array:
    """Return each column's part in a component, (columns, rows); a row's parts add up to 1.

    They follow the columns' terms in it, and where those nearly cancel, their squares.
    """
    terms = loadings * offsets
    squares, total = terms * terms + 1e-30 * loadings.astype(np.float64) ** 2, terms.sum(axis=0)
    parts = terms * total + squares / 10
    return parts / parts.sum(axis=0)


def whole_contributions(
    scores: Callable[[Array], Array], sources: Array, X: Rows, background: Rows, outputs: Array
) -> Array:
    """As `rung_contributions`, for any ``scores`` of a table that are (outputs, members, rows)."""

    def function(values: Array, wanted: Array) -> Array:
        return scores(np.ascontiguousarray(values.T))[wanted, :, np.arange(len(wanted))].T

    term = Term(function, dense(X).T.astype(np.float64), dense(background).T, sources)
    players, own = term.shares(outputs, _WHOLE_WALKS, np.random.default_rng(0))
    shares = np.zeros((len(own), sources.max() + 1, X.shape[0]))
    shares[:, players] = own
    return shares
