"""The graph of `Features`. As everywhere in this package, rows are on the first axis."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from kfc_core.arrays import Array
from kfc_core.model.features.curves import Features, Sources
from kfc_core.model.features.scaler import Scaler
from kfc_core.model.onnx.graph import Graph


def alike(sizes: Any) -> Iterator[Array]:
    """Yield the places of sizes within a factor of two: padded to one size, they share nodes."""
    classes = np.ceil(np.log2(np.maximum(sizes, 1)))
    return (np.flatnonzero(classes == one) for one in np.unique(classes))


def stacked(arrays: Sequence[Array], fill: float = 0) -> Array:
    """Stack arrays, padded at the end of each axis to the largest."""
    shape = np.max([one.shape for one in arrays], axis=0)
    result = np.full((len(arrays), *shape), fill, dtype=arrays[0].dtype)
    for place, one in zip(result, arrays, strict=True):
        place[tuple(map(slice, one.shape))] = one
    return result


def scaled(g: Graph, V: str, scaler: Scaler) -> str:
    """Return what the scaler makes of dense values."""
    for beyond, far, edge in zip(("Less", "Greater"), scaler.far, scaler.edge, strict=True):
        V = g("Where", g(beyond, V, far), edge, V)
    return g("Mul", g("Sub", V, scaler.mean), scaler.factor)


def feature_values(g: Graph, X: str, features: Features) -> str:
    """Return the features of the numeric table, (rows, features), and then a column of ones."""
    if not len(features):
        return g.filled(X, 1.0)
    Z = scaled(g, _source_values(g, X, features.sources), features.scaler)
    ends, groups = features.n_ramps.cumsum()[:-1], list(alike(features.n_ramps))
    curves = [
        np.split(one.astype(float), ends) for one in (features.low, features.high, features.slope)
    ]
    parts = []
    for group in groups:
        low, high, slope = (stacked([curve[i] for i in group]).T for curve in curves)
        ramps = g.clip(g.take(Z, features.source[group][None]), low, high)
        parts.append(g.sum(g("Mul", ramps, slope), axis=1))
    # The ones are any feature, times 0, plus 1.
    order = np.append(np.concatenate(groups).argsort(), 0)
    V = g("Mul", g.take(g.join(parts), order), np.append(np.ones(len(features)), 0))
    return g("Add", V, np.append(features.offset, 1.0))


def _source_values(g: Graph, X: str, sources: Sources) -> str:
    parts, places = [X], sources.columns.copy()
    width = sources.width
    if sources.wide is not None and sources.components is not None:
        parts.append(g("MatMul", scaled(g, X, sources.wide), sources.components.astype(float)))
        width += sources.components.shape[1]
    if tables := {i: table for i, table in enumerate(sources.tables) if table is not None}:
        coded, sizes = list(tables), np.array([len(table) for table in tables.values()])
        codes = g("Min", g.cast(g.take(X, places[coded]), np.int64), sizes - 2)
        cells = g("Add", codes, sizes.cumsum() - sizes + 1)
        parts.append(g.entries(np.concatenate([*tables.values()], dtype=float), cells))
        places[coded] = width + np.arange(len(coded))
    return g.take(g.join(parts), places)
