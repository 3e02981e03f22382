"""Like rungs stacked in arrays, so that few numpy calls score each on inputs of its own."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from kfc_core.arrays import Array, Rows
from kfc_core.model.clustering.lloyd import nearest
from kfc_core.model.clustering.partitions import Partitions
from kfc_core.model.local_models.rungs import FittedRungs

#: From this many points for each rung on, their nearest centres are found rung by rung.
_MANY_POINTS = 1000


class _Rung(NamedTuple):
    """``cut`` and ``sloped`` are the places in `rung_inputs` of its partition's and its lines'."""

    member: int
    cut: list[int]
    sloped: list[int]
    players: list[int]
    parameters: Any
    coefficients: Array
    limits: Array | None


def rung_inputs(partitions: Partitions, rungs: FittedRungs, X: Rows) -> Array:
    """Return all that the local rungs read, (inputs, rows).

    That is the partitions' features, each member's coordinates of them, the slopes' features, and
    a row of ones. Unless the coordinates need more, float32 serves, as it does in the model.
    """
    cut = partitions.features(X)
    every = np.arange(len(cut))
    spaced = [partitions.coordinates(cut, member, every) for member in range(len(rungs.members))]
    parts = [cut, *spaced, rungs.features(X), np.ones((1, X.shape[0]))]
    return np.concatenate(parts, dtype=np.result_type(*spaced))


def input_columns(partitions: Partitions, rungs: FittedRungs) -> Array:
    """Return the table column or component of each of `rung_inputs`, but for the ones."""
    cut = np.tile(partitions.features.columns, 1 + len(rungs.members))
    return np.append(cut, rungs.features.columns)


@dataclass
class Stack:
    """Rungs of one kind, with equally many players and about equally many clusters.

    Attributes
    ----------
    members : (rungs,)
    players : (rungs, players)
    inputs : (rungs, inputs)
        Places in `rung_inputs`: ``width`` for the partition, then the slopes'. Ones pad both.
    seats : (rungs, inputs)
        The place of each input's player in ``players``.
    parameters : (rungs, width) of thresholds, or (rungs, clusters, width) of planes
    first, last : (rungs,)
        Each rung's first place among the clusters of all, and its highest label.
    lines : (1 + slopes, clusters of all, outputs)
    limits : (2, clusters of all), or None
    """

    kind: str
    width: int
    members: Array
    players: Array
    inputs: Array
    seats: Array
    parameters: Array
    first: Array
    last: Array
    lines: Array
    limits: Array | None

    @classmethod
    def of(cls, kind: str, rungs: Sequence[_Rung], owners: Array) -> Self:
        """Stack rungs, given the player of each of `rung_inputs`."""
        width, n_slopes = max(len(one.cut) for one in rungs), max(len(one.sloped) for one in rungs)
        counts = np.array([len(one.coefficients) for one in rungs])
        first = counts.cumsum() - counts
        lines = np.zeros((counts.sum(), 1 + n_slopes, rungs[0].coefficients.shape[2]), np.float32)
        parameters = np.full((len(rungs), width), np.inf, dtype=np.float32)
        if kind == "centres":
            shape = len(rungs), max(len(one.parameters) for one in rungs), width
            parameters = np.zeros(shape, dtype=rungs[0].parameters.dtype)
        for one, start, own in zip(rungs, first.tolist(), parameters, strict=True):
            lines[start : start + len(one.coefficients), : 1 + len(one.sloped)] = one.coefficients
            if kind == "centres":
                own[:, -len(one.cut) :] = one.parameters[0]  # a repeat of the first never wins
                own[: len(one.parameters), -len(one.cut) :] = one.parameters
            elif kind == "grid":
                own[-len(one.cut) :] = one.parameters
        inputs = np.array(
            [
                [-1] * (width - len(one.cut))
                + [*one.cut, *one.sloped]
                + [-1] * (n_slopes - len(one.sloped))
                for one in rungs
            ]
        )
        players = np.array([one.players for one in rungs])
        limits = [one.limits for one in rungs if one.limits is not None]
        return cls(
            kind,
            width,
            np.array([one.member for one in rungs]),
            players,
            inputs,
            (owners[inputs][..., None] == players[:, None]).argmax(axis=2),
            parameters,
            first,
            counts - 1,
            lines.transpose(1, 0, 2).copy(),
            np.concatenate(limits).T.copy() if limits else None,
        )

    @property
    def cost(self) -> float:
        """The time to score one point, in units of about what one input takes."""
        return self.inputs.shape[1] + (self.kind == "centres") * self.last.mean() / 4

    def scores(self, rungs: Array, V: Array, outputs: Any) -> Array:
        """Return (rungs, points, rows) for these rungs' inputs, (rungs, inputs, points, rows)."""
        places = self._labels(rungs, V[:, : self.width]) + self.first[rungs, None, None]
        n_outputs = self.lines.shape[2]
        entries = places if n_outputs == 1 else places * n_outputs + outputs
        total = self.lines[0].take(entries, mode="wrap")
        for index, slopes in enumerate(self.lines[1:], self.width):
            term = slopes.take(entries, mode="wrap")
            term *= V[:, index]
            total += term
        if self.limits is not None:
            np.maximum(total, self.limits[0].take(places, mode="wrap"), out=total)
            np.minimum(total, self.limits[1].take(places, mode="wrap"), out=total)
        return total

    def _labels(self, rungs: Array, V: Array) -> Array:
        if self.kind == "levels":
            return np.minimum(V[:, 0].astype(np.intp), self.last[rungs, None, None])
        parameters = self.parameters[rungs]
        if self.kind == "grid":
            bits = (parameters[..., None, None] < V).view(np.uint8)
            labels = bits[:, 0].copy()
            for index in range(1, self.width):
                labels += labels
                labels += bits[:, index]
            return labels
        A = V.reshape(len(V), self.width, -1)
        if A.shape[2] >= _MANY_POINTS:
            labels = np.array(list(map(nearest, A, parameters)))
        else:
            labels = (A.transpose(0, 2, 1) @ parameters.transpose(0, 2, 1)).argmax(axis=2)
        return labels.reshape(len(V), *V.shape[2:])


def stack_rungs(partitions: Partitions, rungs: FittedRungs, owners: Array) -> list[Stack]:
    """Return all members' local rungs, given the player of each of `rung_inputs`."""
    alike, count, owner = defaultdict(list), len(partitions.features), owners.tolist()
    first_slope = count * (1 + len(rungs.members))
    for member, own in enumerate(rungs.members):
        for index, (features, coefficients) in enumerate(own):
            kind, spanned, parameters = partitions.members[member][index]
            shift = count * (1 + member) if kind == "centres" else 0
            cut = [shift + place for place in spanned.tolist()]
            sloped = [first_slope + place for place in features.tolist()]
            players = sorted({owner[place] for place in cut + sloped})
            cut += [-1] * (kind == "centres")  # the planes' constant
            limits = None if rungs.limits is None else rungs.limits[member][index]
            size = len(coefficients).bit_length() // 2 if kind == "centres" else 0
            if players:
                rung = _Rung(member, cut, sloped, players, parameters, coefficients, limits)
                alike[kind, len(players), size].append(rung)
    return [Stack.of(kind, group, owners) for (kind, *_), group in alike.items()]
