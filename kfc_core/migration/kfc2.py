"""The K and F steps of format 2, whose records are plain dicts, as today's tables."""

from typing import Any

import numpy as np

from kfc_core.arrays import Array
from kfc_core.migration.formats import State, converts
from kfc_core.migration.kfc_kept import CliffScaler, DomainCentres
from kfc_core.model.features.curves import Features, Projection, joined, starts_of
from kfc_core.model.features.scaler import Scaler
from kfc_core.model.fstep import FStep
from kfc_core.model.kstep import KStep
from kfc_core.model.local_models.per_cluster import ClusterModels
from kfc_core.model.local_models.rungs import PackedRungs, Rung, RungTable
from kfc_core.model.partitions.base import Partition, Partitions
from kfc_core.model.partitions.levels import Levels
from kfc_core.model.partitions.tree import Tree
from kfc_core.model.target import Target

#: A cliff is a ramp from one float to the next. At 0 it is this wide, so that its slope is finite.
_NARROWEST_RAMP = 1e-200


@converts(KStep, format=2)
def _kstep(cls: type, state: State) -> None:
    if (old := state.get("partitions_")) is None:
        return
    members = [
        [_partition(partition, space) for partition in member]
        for member, space in zip(old["members"], old["spaces"], strict=True)
    ]
    state["partitions_"] = Partitions(_features(old["features"]), members)


@converts(FStep, format=2)
def _fstep(cls: type, state: State) -> None:
    if (old := state.get("fitted_")) is None:
        return
    old["target"].pop("_record", None)
    target = Target(**old["target"])
    if "overall" in old:
        state["fitted_"] = ClusterModels(target, old["overall"], old["members"], old["shares"])
        return
    members = []
    for index, member in enumerate(old["members"]):
        limits = old["limits"][index] if old["limits"] else [None] * len(member)
        rungs = [Rung(at, B, ends) for (at, B), ends in zip(member, limits, strict=True)]
        members.append(PackedRungs.of(rungs, old["baseline"].shape[1], unknown=False))
    features, wide = _features(old["features"]), old["wide"] and _scaler(old["wide"])
    state["fitted_"] = RungTable(
        target, features, old["baseline"], old["linear"], members, wide, old["wide_slopes"]
    )


def _partition(old: tuple[str, Array, Any], space: tuple[Any, Any, float]) -> Partition:
    kind, features, parameters = old
    features = features.astype(np.uint32)
    if kind == "levels":
        return Levels(features, int(parameters))
    if kind == "centres":
        divergence, origin, step = space
        origin = origin[features] if np.ndim(origin) else origin
        return DomainCentres(features, parameters, divergence, origin, step)
    # A grid's label had a bit for each threshold, the last one's lowest. A tree that cuts every
    # leaf at each threshold, from the last to the first, numbers its leaves in the same way.
    n_leaves = 2 ** np.arange(len(features))
    parents = joined([np.arange(count) for count in n_leaves], np.int32)
    thresholds = parameters[::-1].repeat(n_leaves).astype(np.float32)
    return Tree(features[::-1].repeat(n_leaves), parents, thresholds)


def _scaler(old: State) -> Scaler:
    parts = old["far"][0], old["far"][1], old["mean"], old["factor"], old["is_sparse"]
    if np.array_equal(old["far"], old["edge"]):
        return Scaler(*parts)
    return CliffScaler(*parts, old["edge"])


def _features(old: State) -> Features:
    """A feature was an offset plus ramps of its *source*: a column or a look-up, standardised."""
    sources, bounds = old["sources"], starts_of(old["n_ramps"])
    all_ramps = np.column_stack([old["low"], old["high"], old["slope"]]).astype(np.float64)
    anchors, ramps, tables = np.zeros((len(old["source"]), 2)), [], []
    for index, source in enumerate(old["source"]):
        scale = [old["scaler"][name][..., source] for name in ("mean", "factor", "far", "edge")]
        curve = _Curve(old["offset"][index], all_ramps[bounds[index] : bounds[index + 1]], *scale)
        if (table := sources["tables"][source]) is None:
            anchors[index] = curve.mean, curve(curve.mean)
        ramps.append(curve.unscaled_ramps() if table is None else np.empty((0, 3)))
        tables.append(np.empty(0) if table is None else curve(table))
    projection = None
    if sources["components"] is not None:
        projection = Projection(_scaler(sources["wide"]), sources["components"])
    return Features(
        sources["width"],
        sources["columns"][old["source"]].astype(np.uint32),
        anchors,
        starts_of([len(part) for part in ramps]),
        joined(ramps, np.float64).reshape(-1, 3),
        starts_of([len(part) for part in tables]),
        joined(tables, np.float64),
        projection,
    )


class _Curve:
    """``offset`` + Σ slope · clip(z, low, high) over the ``ramps``, with z = (x - mean) · factor.

    An x beyond ``far`` was first replaced by ``edge``. Each of those has a low and a high end.
    """

    def __init__(self, offset: float, ramps: Array, *scale: Array) -> None:
        self.offset, self.ramps = offset, ramps
        self.mean, self.factor, self.far, self.edge = (part.astype(np.float64) for part in scale)

    def __call__(self, x: Array) -> Array:
        x = np.select([x < self.far[0], x > self.far[1]], list(self.edge), x)
        low, high, slope = self.ramps.T
        z = (x - self.mean) * self.factor
        return self.offset + (slope * np.clip(z[..., None], low, high)).sum(axis=-1)

    def unscaled_ramps(self) -> Array:
        """Return the ramps in the units of x, with one more for each cliff."""
        if not self.factor:
            return np.empty((0, 3))
        ends = np.clip(self.mean + self.ramps[:, :2] / self.factor, *self.far)
        ramps = [np.column_stack([ends, self.ramps[:, 2] * self.factor])]
        for outward, far, edge in zip((-1, 1), self.far, self.edge, strict=True):
            if far != edge and np.isfinite(far) and (jump := self(edge) - self(far)):
                beyond = far + outward * max(np.spacing(abs(far)), _NARROWEST_RAMP)
                ramps.append(np.array([[*sorted([far, beyond]), jump / (beyond - far)]]))
        return np.vstack(ramps)
