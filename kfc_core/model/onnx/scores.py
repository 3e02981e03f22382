"""The graph of `FittedRungs`: each member's scores."""

from collections.abc import Iterator

import numpy as np

from kfc_core.arrays import Array
from kfc_core.model.clustering.partitions import Partitions
from kfc_core.model.local_models.rungs import FittedRungs
from kfc_core.model.onnx.clusters import cluster_labels
from kfc_core.model.onnx.features import alike, feature_values, scaled, stacked
from kfc_core.model.onnx.graph import Graph


def member_scores(g: Graph, X: str, partitions: Partitions, fitted: FittedRungs) -> str:
    """Return the scores of the numeric table, (rows, members, outputs)."""
    V, shape = feature_values(g, X, fitted.features), fitted.baseline.shape

    def linear(values: str, slopes: Array) -> str:
        flat = slopes.reshape(fitted.baseline.size, -1).T.astype(float)
        return g("Reshape", g("MatMul", values, flat), [0, *shape])

    total = linear(V, np.pad(fitted.linear, ((0, 0), (0, 0), (0, 1))))
    if fitted.wide is not None and fitted.wide_slopes is not None:
        total = g("Add", total, linear(scaled(g, X, fitted.wide), fitted.wide_slopes))
    if any(fitted.members):
        for part in _rung_sums(g, V, *cluster_labels(g, X, partitions), fitted):
            total = g("Add", total, part)
    return g("Add", g("Mul", total, float(fitted.target.scale)), fitted.baseline)


def _rung_sums(g: Graph, V: str, labels: str, columns: Array, fitted: FittedRungs) -> Iterator[str]:
    """Yield what the rungs of like width add to each member, (rows, members, outputs).

    A member with fewer of them than another is padded with zeros.
    """
    rungs, n_members = [one for own in fitted.members for one in own], len(fitted.members)
    owners = np.repeat(np.arange(n_members), [*map(len, fitted.members)])
    limits = [one for own in fitted.limits or [] for one in own]
    for group in alike([max(B.shape[1], 4) for _, B in rungs]):
        slots = stacked([np.flatnonzero(owners[group] == one) for one in range(n_members)], -1)
        # The ones come last among the features, and the intercept first among the coefficients.
        features = stacked([np.append(-1, rungs[i][0]) for i in group])
        width, counts = features.shape[1], np.array([len(rungs[i][1]) for i in group])
        tables = [rungs[i][1] for i in group]
        table = np.concatenate(
            [np.pad(B, ((0, 0), (0, width - B.shape[1]), (0, 0))) for B in tables]
        )
        # A rung's last cluster adds nothing: a label beyond it goes there, as padding does.
        last = counts.cumsum()[slots] - 1
        first = np.where(slots < 0, last, last + 1 - counts[slots])
        cells = g("Min", g("Add", g.take(labels, columns[group][slots]), first), last)
        if table.shape[2] > 1:
            B = g("Reshape", g("Gather", table, cells), [0, 0, -1, table.shape[2]])
            terms = g.take(V, features[slots].reshape(n_members, 1, -1))
            yield g("Squeeze", g("MatMul", terms, g.cast(B, np.float64)), [2])
            continue
        B = g.cast(g("Gather", table[..., 0], cells), np.float64)
        added = g.sum(g("Mul", g.take(V, features[slots]), B), axis=3)
        if limits:
            ends = np.concatenate([limits[i] for i in group], dtype=float).T
            added = g.clip(added, *(g.entries(end, cells) for end in ends))
        yield g("ReduceSum", added, [2])
