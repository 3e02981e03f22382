"""The graph of `Features`. As everywhere in this package, rows are on the first axis."""

import numpy as np

from kfc_core.arrays import Array
from kfc_core.model.features.curves import Features
from kfc_core.model.features.scaler import Scaler
from kfc_core.model.onnx.graph import Graph
from kfc_core.model.onnx.labels import alike, stacked


def scaled(g: Graph, X: str, scaler: Scaler) -> str:
    """Return what the scaler makes of a dense table."""
    return g("Mul", g("Sub", g.clip(X, scaler.low, scaler.high), scaler.mean), scaler.factor)


def feature_values(g: Graph, X: str, features: Features) -> str:
    """Return the features of the numeric table, (rows, features), and then a column of ones."""
    if (projection := features.projection) is not None:
        loadings = projection.loadings.astype(np.float64)
        X = g.join([X, g("MatMul", scaled(g, X, projection.scaler), loadings)])
    is_look_up = np.diff(features.table_starts) > 0
    curves, look_ups = np.flatnonzero(~is_look_up), np.flatnonzero(is_look_up)
    groups = [curves[group] for group in alike(np.diff(features.ramp_starts)[curves] + 1)]
    parts = [_curves(g, X, features, group) for group in groups]
    if len(look_ups):
        parts.append(_look_ups(g, X, features, look_ups))
    order = np.concatenate([*groups, look_ups, [len(features)]]).argsort()
    return g.take(g.join([*parts, g.filled(X, 1.0)]), order)


def _curves(g: Graph, X: str, features: Features, group: Array) -> str:
    """Add up the ramps in the kernel's order: the last bit can decide a row's side of a cut."""
    terms, starts = [], features.ramp_starts
    for feature in group:
        anchor, height = features.anchors[feature]
        ramps = features.ramps[starts[feature] : starts[feature + 1]]
        anchored = np.column_stack([ramps, np.clip(anchor, ramps[:, 0], ramps[:, 1])])
        # The first term is always the height.
        terms.append(np.vstack([[1, 1, height, 0], anchored]))
    low, high, slope, origin = stacked(terms).T
    values = g.clip(g.take(X, features.columns[group][None]), low, high)
    sums = g("CumSum", g("Mul", g("Sub", values, origin), slope), 1)
    return g("Gather", sums, -1, axis=1)


def _look_ups(g: Graph, X: str, features: Features, group: Array) -> str:
    """The encoder gives no code beyond a table, and -1 for an unseen level."""
    codes = g.cast(g.take(X, features.columns[group]), np.int64)
    places = g("Add", codes, features.table_starts[group].astype(np.int64) + 1)
    return g.entries(features.tables, places)
