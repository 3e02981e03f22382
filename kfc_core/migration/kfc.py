"""KFC models of format 1, and their steps, as today's features, partitions and rungs.

Format 1 clustered on all columns of a *core*: the chosen columns of the table and its principal
components, standardised. Its global model was linear in the core and in ramps of it.
"""

from typing import Any

import numpy as np

from kfc_core.arrays import Array
from kfc_core.migration.formats import State, converts
from kfc_core.model.base import BaseKFC
from kfc_core.model.clustering.partitions import Partitions
from kfc_core.model.features.curves import Features, Sources
from kfc_core.model.features.scaler import Scaler
from kfc_core.model.fstep import FStep
from kfc_core.model.kstep import KStep
from kfc_core.model.local_models.per_cluster import ClusterModels
from kfc_core.model.local_models.rungs import FittedRungs
from kfc_core.model.local_models.target import Target
from kfc_core.model.losses import LogLoss, SquaredError


@converts(KStep)
def _kstep(cls: type, state: State) -> None:
    if "ladders_" not in state:
        return
    old, width = state.pop("coordinates_"), state["n_features_in_"]
    if old is None:
        features = Features.linear(Sources.plain(width), Scaler.identity(width))
    else:
        # Each coordinate was a line plus a few ramps, all of one column of the core.
        core, ramps = _core(old.space, width), old.ramps
        source = np.append(core.source, ramps.columns)
        order = source.argsort(kind="stable")
        features = core.replace(
            offset=-old.centre.astype(np.float64),
            n_ramps=np.bincount(source),
            low=np.append(core.low, ramps.start)[order],
            high=np.append(core.high, ramps.end)[order],
            slope=np.append(old.slope, old.bends.sum(axis=0)).astype(np.float64)[order],
        )
    ladders, every = state.pop("ladders_").values(), np.arange(len(features))
    state["partitions_"] = Partitions(
        features,
        [
            (None if one.raw else one.divergence, one.origin[:, None], one.step or 0)
            for one in ladders
        ],
        [[("centres", every, planes) for planes in one.scorers] for one in ladders],
    )


@converts(FStep)
def _fstep(cls: type, state: State) -> None:
    for name in ("cv", "blend_", "temperature_", "n_rungs_"):
        state.pop(name, None)
    if (old := state.get("fitted_")) is None:
        return
    classes, n_members = old.target.classes, len(state["member_names_"])
    loss = SquaredError() if classes is None else LogLoss(classes)
    target = Target(loss, classes, old.target.allowed, old.target.scale)
    if isinstance(old, ClusterModels):
        own = vars(old)
        members = [list(rungs) for rungs in zip(*own["local"], strict=True)]
        state["fitted_"] = ClusterModels(
            target, own["overall"], members, [own["shares"]] * n_members
        )
        state["_means_"] = own["means"]
        return
    core = _core(old.space, state["n_features_in_"])
    state["fitted_"] = _rungs(old, target, core, n_members)
    wide, plain = core.sources.wide, core.sources.columns < core.sources.width
    state["_means_"] = np.zeros(core.sources.width) if wide is None else wide.mean.copy()
    state["_means_"][core.sources.columns[plain]] = core.scaler.mean[plain]


@converts(BaseKFC)
def _kfc(cls: type, state: State) -> None:
    if (final := state.pop("_round_", None)) is None:
        return
    fstep, importances, scores = final.fstep, state["_importances_"], state["oof_scores_"]
    means = getattr(fstep, "_means_", np.zeros(len(state["encoder_"].sources_)))
    state |= {
        "kstep_": final.kstep,
        "fstep_": fstep,
        "_known_classes_": final.classes,
        "_input_encoder_": state["encoder_"],
        "_importances_": [] if importances is None else importances.tolist(),
        # Format 1 knew only the columns' means, so contributions are measured from there.
        "_background_": means[None],
        "_rare_values_": (np.arange(0), np.empty(0), np.empty(0)),
        "_mean_scores_": None,
        "_bounds_": None,
        "_held_out_scores_": {} if scores is None else {"oof_score": scores},
        "_target_deviation_": fstep.fitted_.target.scale if isinstance(fstep, FStep) else 1.0,
    }


def _scaler(old: Any) -> Scaler:
    if type(old).__name__ == "SparseScaler":
        ends = np.array([old.low, old.high], dtype=np.float64)
        return Scaler(np.zeros(len(old.factor)), old.factor, ends, ends, is_sparse=True)
    scaler = Scaler.identity(len(old.mean)).replace(mean=old.mean, factor=old.factor)
    return (
        scaler if old.bounds is None else scaler.replace(far=old.bounds.far, edge=old.bounds.near)
    )


def _core(space: Any, width: int) -> Features:
    sources = Sources.plain(width)
    if space.wide is not None:
        columns = np.append(space.columns, width + np.arange(space.components.shape[1])).astype(int)
        components = space.components if space.components.size else None
        sources = Sources(width, columns, [None] * len(columns), _scaler(space.wide), components)
    return Features.linear(sources, _scaler(space.scaler))


def _rungs(old: Any, target: Target, core: Features, n_members: int) -> FittedRungs:
    """The features are the core, its ramps, and the core within the local models' bounds."""
    ramps, scaler, count = old.overall.ramps, core.scaler, len(core)
    near: Array = np.array([core.low, core.high])
    if old.space.scaler.bounds is not None:
        near = (scaler.edge - scaler.mean) * scaler.factor
    source = np.concatenate([core.source, ramps.columns, core.source])
    ones = np.ones(len(source))
    low = np.concatenate([core.low, ramps.start, near[0]])
    high = np.concatenate([core.high, ramps.end, near[1]])
    features = Features(core.sources, scaler, source, 0 * ones, ones.astype(int), low, high, ones)

    B, n_global = old.overall.coefficients, count + len(ramps.columns)
    linear = np.tile(np.pad(B[1 : 1 + n_global].T, ((0, 0), (0, count))), (n_members, 1, 1))
    baseline = np.tile(old.target.mean + target.scale * B[0], (n_members, 1))
    wide = core.sources.wide
    wide_slopes = None if wide is None else np.tile(B[1 + n_global :].T, (n_members, 1, 1))
    rungs, limits = old.rungs.arguments
    slopes, places = n_global + np.arange(count), range(n_members)
    members = [[(slopes, np.roll(rung[i], 1, axis=1)) for rung in rungs] for i in places]
    ends = [[one[i] for one in limits] for i in places] if limits else None
    return FittedRungs(target, features, baseline, linear, members, wide, wide_slopes, ends)
