"""The graph of `Partitions` and `RungTable`: each member's scores."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from kfc_core.arrays import Array
from kfc_core.model.features.curves import starts_of
from kfc_core.model.local_models.rungs import Rung, RungTable
from kfc_core.model.onnx.features import feature_values, scaled
from kfc_core.model.onnx.graph import Graph
from kfc_core.model.onnx.labels import alike, stacked
from kfc_core.model.partitions.base import Partitions, by_kind

#: Rungs with up to this many terms share nodes: padding them costs less than more nodes would.
_FEW_TERMS = 4


def member_scores(g: Graph, X: str, partitions: Partitions, table: RungTable) -> str:
    """Return the scores of the numeric table, (rows, members, outputs)."""

    def linear(values: str, slopes: Array) -> str:
        flat = slopes.reshape(table.baseline.size, -1).T.astype(np.float64)
        return g("Reshape", g("MatMul", values, flat), [0, *table.baseline.shape])

    V = feature_values(g, X, table.features)
    total = linear(V, np.pad(table.linear, ((0, 0), (0, 0), (0, 1))))
    if table.wide is not None and table.wide_slopes is not None:
        total = g("Add", total, linear(scaled(g, X, table.wide), table.wide_slopes))
    if any(table.members):
        for part in _rung_sums(g, V, *_labels(g, X, partitions), table):
            total = g("Add", total, part)
    return g("Add", g("Mul", total, float(table.target.scale)), table.baseline)


def _labels(g: Graph, X: str, partitions: Partitions) -> tuple[str, Array]:
    """Return the labels, (rows, rungs), and the column of each rung, member after member."""
    V = feature_values(g, X, partitions.features)
    listed = [partition for member in partitions.members for partition in member]
    groups = by_kind(listed)
    parts = [kind.onnx(g, V, [listed[i] for i in places]) for kind, places in groups.items()]
    return g.join(parts), np.concatenate(list(groups.values())).argsort()


def _rung_sums(g: Graph, V: str, labels: str, columns: Array, table: RungTable) -> Iterator[str]:
    """Yield what the rungs of like width add to each member, (rows, members, outputs)."""
    rungs = [rung for member in table.members for rung in member]
    n_members, n_outputs = table.baseline.shape
    owners = np.repeat(np.arange(n_members), [len(member) for member in table.members])
    # As in the kernel, a negative label wraps around, and so becomes the last.
    labels = g.cast(labels, np.uint32)
    for group in alike([max(rung.coefficients.shape[1], _FEW_TERMS) for rung in rungs]):
        starts, terms = _one_table([rungs[i] for i in group], len(table.features))
        # A member with fewer of these rungs than another is padded with the table's last cluster.
        slots = stacked([np.flatnonzero(owners[group] == m) for m in range(n_members)], -1)
        known = g("Min", g.take(labels, columns[group][slots]), np.diff(starts)[slots] - 1)
        clusters = g("Add", g.cast(known, np.int32), starts[:-1][slots].astype(np.int32))

        read = g("Gather", g.cast(terms.features, np.int32), clusters)
        values = g("GatherElements", V, g("Flatten", read), axis=1)
        by_cluster = terms.coefficients.reshape(starts[-1], -1)
        coefficients = g.cast(g("Gather", by_cluster, clusters), np.float64)
        if n_outputs > 1:
            values = g("Reshape", values, [0, n_members, 1, -1])
            coefficients = g("Reshape", coefficients, [0, n_members, -1, n_outputs])
            yield g("Squeeze", g("MatMul", values, coefficients), [2])
            continue
        added = g.sum(g("Mul", g("Reshape", values, [0, *slots.shape, -1]), coefficients), axis=3)
        low, high = (g.cast(g.entries(end, clusters), np.float64) for end in terms.limits.T)
        yield g("ReduceSum", g.clip(added, low, high), [2])


def _one_table(rungs: Sequence[Rung], ones: int) -> tuple[Array, Any]:
    """Return where each rung's clusters start, and all clusters as one rung, with a last of zeros.

    An intercept is here a slope too, in the feature ``ones``.
    """
    starts = starts_of([*(len(rung.coefficients) for rung in rungs), 1])
    n_terms, n_outputs = np.max([rung.coefficients.shape[1:] for rung in rungs], axis=0)
    features = np.full((starts[-1], n_terms), ones, np.min_scalar_type(ones))  # for a small file
    coefficients = np.zeros((starts[-1], n_terms, n_outputs), np.float32)
    limits = np.zeros((starts[-1], 2), np.float32)
    for start, end, rung in zip(starts, starts[1:], rungs, strict=False):
        width = rung.coefficients.shape[1]
        features[start:end, 1:width] = rung.features
        coefficients[start:end, :width] = rung.coefficients
        limits[start:end] = rung.limits
    return starts, Rung(features, coefficients, limits)
