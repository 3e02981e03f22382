"""The graph of `Partitions`: each row's cluster in every rung."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from kfc_core.arrays import Array
from kfc_core.model.clustering.partitions import Partition, Partitions, coordinates
from kfc_core.model.onnx.features import alike, feature_values, stacked
from kfc_core.model.onnx.graph import Graph

#: The cells per unit of a feature that are tried for a table of its coordinates.
_RESOLUTIONS = 2.0 ** np.arange(8, 17)
#: Enough halvings of a cell to reach neighbouring floats.
_HALVINGS = 40


def cluster_labels(g: Graph, X: str, partitions: Partitions) -> tuple[str, Array]:
    """Return the labels, (rows, rungs), and the column of each rung, member after member."""
    rungs = [one for own in partitions.members for one in own]
    owners = np.repeat(np.arange(len(partitions.members)), [*map(len, partitions.members)])
    grids, levels, centres = (
        np.flatnonzero([one[0] == kind for one in rungs]) for kind in ("grid", "levels", "centres")
    )
    V = g.cast(feature_values(g, X, partitions.features), np.float32)
    parts, order = [], [grids, levels]
    if len(grids):
        parts.append(_grid_labels(g, V, [rungs[i] for i in grids]))
    if len(levels):
        parts.append(g.cast(g.take(V, [rungs[i][1][0] for i in levels]), np.int64))
    if len(centres):
        used = np.unique(np.concatenate([rungs[i][1] for i in centres]))
        A = _coordinates(g, V, partitions, used)
        for group in (
            centres[at] for at in alike([max(len(rungs[i][2]), 4) ** 0.5 for i in centres])
        ):
            # The last coordinate is 1. A padded plane repeats the first, and so never wins.
            at = [
                np.append(owners[i] * len(used) + used.searchsorted(rungs[i][1]), -1) for i in group
            ]
            count = max(len(rungs[i][2]) for i in group)
            planes = [rungs[i][2][np.arange(count) % len(rungs[i][2])].T for i in group]
            scores = g(
                "MatMul", g("Transpose", g.take(A, stacked(at)), perm=[1, 0, 2]), stacked(planes)
            )
            parts.append(g("Transpose", g("ArgMax", scores, axis=2, keepdims=0)))
            order.append(group)
    return g.join(parts), np.concatenate(order).argsort()


def _grid_labels(g: Graph, V: str, grids: Sequence[Partition]) -> str:
    cut = stacked([features[::-1] for _, features, _ in grids]).T
    thresholds = stacked([values[::-1].astype(np.float32) for *_, values in grids], np.inf).T
    above = g.cast(g("Greater", g.take(V, cut), thresholds), np.float32)
    bits = 2 ** np.arange(len(cut), dtype=np.float32)
    return g.cast(g("MatMul", bits, above), np.int64)


def _coordinates(g: Graph, V: str, partitions: Partitions, used: Array) -> str:
    """Return each member's coordinates of the used features, side by side, and then a 1.

    A runtime's exp and tanh differ from numpy's in the last bit, which would move some rows to
    another cluster. But a coordinate is a whole number that rises with its feature, so a table of
    where it steps up gives it without them, for any divergence.
    """
    own = partitions.features.take(used)
    reach = np.abs(own.offset) + np.add.reduceat(
        np.abs(own.slope) * np.maximum(-own.low, own.high), own.n_ramps.cumsum() - own.n_ramps
    )
    tables = []
    for divergence, origin, step in partitions.spaces:
        staircase = partial(coordinates, divergence=divergence, origin=origin, step=step)
        if (table := _steps(staircase, float(np.ceil(reach.max())))) is None:
            raise ValueError(
                f"to_onnx cannot write the divergence {type(divergence).__name__}: its into_domain "
                "jumps, or does not rise."
            )
        tables.append(table)
    resolutions, starts, steps = zip(*tables, strict=True)
    sizes = np.array([len(one) for one in starts])
    values = g.take(V, np.tile(used, len(tables)))
    cells = g("Floor", g("Mul", values, np.repeat(resolutions, len(used)).astype(np.float32)))
    cells = g("Add", g.cast(cells, np.int64), (sizes.cumsum() - sizes // 2).repeat(len(used)))
    stepped = g("GreaterOrEqual", values, g.entries(np.concatenate(steps), cells))
    A = g("Add", g.entries(np.concatenate(starts), cells), g.cast(stepped, np.float32))
    return g.join([A, g.take(V, [-1])])


def _steps(staircase: Callable[[Array], Array], reach: float) -> tuple[float, Array, Array] | None:
    """Cut the range ±``reach`` into cells that hold one step at most.

    Return the cells per unit, the value at the start of each cell, and where it rises by 1.
    """
    for resolution in _RESOLUTIONS:
        half = int(reach * resolution) + 1
        edges = (np.arange(-half, half + 1) / resolution).astype(np.float32)
        heights = staircase(edges[None])[0]
        if np.isin(np.diff(heights), (0, 1)).all():
            break
    else:
        return None
    low, high = edges[:-1], edges[1:]
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        risen = staircase(middle[None])[0] > heights[:-1]
        low, high = np.where(risen, low, middle), np.where(risen, middle, high)
    return resolution, heights[:-1], high
