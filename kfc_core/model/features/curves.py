"""Features: each is a piecewise-linear curve of one column, or a look-up of a category's code."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from kfc_core.arrays import Array, Rows
from kfc_core.model import kernels
from kfc_core.model.features.scaler import Scaler
from kfc_core.model.records import Record


class Feature(NamedTuple):
    """The curve through ``heights`` at ``knots``, which is flat beyond them.

    Without knots, ``heights`` has the value of each code from -1, which means unseen, upward.
    """

    column: int
    knots: Array | None
    heights: Array

    def mapped(self, function: Callable[[Array], Array]) -> "Feature":
        """Return the feature whose heights are a function of these."""
        return Feature(self.column, self.knots, function(self.heights))


@dataclass
class Projection(Record):
    """A wide table's principal components: ``loadings``, (columns, components), of it, scaled."""

    scaler: Scaler
    loadings: Array


@dataclass
class Features(Record):
    """Features, packed for the kernel that evaluates them.

    A curve is its height at an anchor, plus Σ slope · (clip(x) - clip(anchor)) over its ramps.

    Attributes
    ----------
    width : int
        The number of columns of the table.
    columns : (features,)
        Each feature's column; from ``width`` on, a component of the ``projection``.
    anchors : (features, 2)
        A value of the column, and the feature's height there.
    ramps : (ramps, 3)
        Each ramp's low end, high end and slope. The ends may be infinite.
    tables : (entries,)
        The look-ups' heights. A code beyond its table is read as unseen.
    ramp_starts, table_starts : (features + 1,)
        Where each feature's part of those begins. One that has a table has no ramps.
    """

    width: int
    columns: Array
    anchors: Array
    ramp_starts: Array
    ramps: Array
    table_starts: Array
    tables: Array
    projection: Projection | None = None

    def __post_init__(self) -> None:
        self._read, places = np.unique(self.columns, return_inverse=True)
        self._places = places.astype(np.uint32)
        self._projected = self._read[self._read >= self.width] - self.width
        if not len(self._projected):
            self.projection = None

    @classmethod
    def of(cls, features: Sequence[Feature], width: int, projection: Projection | None) -> Self:
        """Pack features of a table of this width."""
        is_curve = np.array([feature.knots is not None for feature in features], dtype=bool)
        sizes = np.array([len(feature.heights) for feature in features], dtype=np.intp)
        curves = [feature for feature in features if feature.knots is not None]
        knots = joined([curve.knots for curve in curves], np.float64)
        heights = joined([curve.heights for curve in curves], np.float64)
        bounds = starts_of(sizes[is_curve]).astype(np.intp)
        anchors = np.zeros((len(features), 2))
        anchors[is_curve] = np.column_stack([knots[bounds[:-1]], heights[bounds[:-1]]])
        low = np.delete(np.arange(len(knots)), bounds[1:] - 1)  # each knot but a curve's last
        slopes = (heights[low + 1] - heights[low]) / (knots[low + 1] - knots[low])
        return cls(
            width,
            np.array([feature.column for feature in features], dtype=np.uint32),
            anchors,
            starts_of((sizes - 1) * is_curve),
            np.column_stack([knots[low], knots[low + 1], slopes]),
            starts_of(sizes * ~is_curve),
            joined([feature.heights for feature in features if feature.knots is None], np.float64),
            projection,
        )

    def unbounded(self) -> Self:
        """Let straight features, of one ramp each, go on without end."""
        ramps = self.ramps.copy()
        ramps[:, :2] = -np.inf, np.inf
        return self.replace(ramps=ramps)

    def __len__(self) -> int:
        return len(self.columns)

    def __call__(self, X: Rows) -> Array:
        """Return the features of a numeric table, (features, rows), in float64."""
        columns = self.columns
        if self.projection is not None or not isinstance(X, np.ndarray):
            X, columns = self._used_columns(X), self._places
        parts = self.anchors, self.ramp_starts, self.ramps, self.table_starts, self.tables
        return kernels.evaluate_features(np.require(X, np.float64, "A"), columns, *parts)

    def _used_columns(self, X: Rows) -> Array:
        """Return just the columns and components that the features read, as an array."""
        picked = X[:, self._read[: len(self._read) - len(self._projected)]]
        picked = picked.toarray() if sparse.issparse(picked) else picked
        if self.projection is None:
            return picked
        components = self.projection.scaler(X) @ self.projection.loadings
        return np.hstack([picked, components[:, self._projected]])


class FeatureList(NamedTuple):
    """One member's features, and the arguments of `Features.of` that say what they read."""

    features: list[Feature]
    width: int
    projection: Projection | None

    def pack(self, features: Sequence[Feature]) -> Features:
        """Pack these features of the same table."""
        return Features.of(features, self.width, self.projection)


def pack_used(tables: Sequence[FeatureList], used: Sequence[Array]) -> tuple[Features, list[Array]]:
    """Pack the features that members use, those that they share only once.

    ``used`` holds places in each member's list. Per member, this also returns the new place of
    each of its features.
    """
    kept: list[Feature] = []
    found: dict[tuple[int, bytes, bytes], int] = {}
    renumbered = []
    for table, places in zip(tables, used, strict=True):
        new_places = np.zeros(len(table.features), dtype=np.uint32)
        for place in np.flatnonzero(np.bincount(places)).tolist():
            feature = table.features[place]
            knots = b"" if feature.knots is None else feature.knots.tobytes()
            key = feature.column, knots, feature.heights.tobytes()
            if key not in found:
                found[key] = len(kept)
                kept.append(feature)
            new_places[place] = found[key]
        renumbered.append(new_places)
    return tables[0].pack(kept), renumbered


def joined(parts: Sequence[Any], dtype: Any) -> Array:
    """Return arrays one after the other, flat; also if there are none."""
    return np.concatenate([np.empty(0, dtype), *parts], axis=None, dtype=dtype, casting="unsafe")


def starts_of(sizes: Any) -> Array:
    """Return where each of consecutive parts of these sizes begins, and where the last ends."""
    starts = np.zeros(len(sizes) + 1, dtype=np.uint32)
    starts[1:] = np.cumsum(sizes)
    return starts
