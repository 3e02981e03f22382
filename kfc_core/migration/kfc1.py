"""KFC models of format 1, and their steps, as the plain dicts that format 2 stored.

Format 1 clustered on all columns of a *core*: the chosen columns of the table and its principal
components, standardised. Its global model was linear in the core and in ramps of it.
"""

from typing import Any

import numpy as np

from kfc_core.migration.formats import State, converts
from kfc_core.model.base import BaseKFC
from kfc_core.model.fstep import FStep
from kfc_core.model.kstep import KStep
from kfc_core.model.losses import LogLoss, SquaredError

_ENDLESS = np.array([[-np.inf], [np.inf]])


@converts(KStep)
def _kstep(cls: type, state: State) -> None:
    if "ladders_" not in state:
        return
    old, width = state.pop("coordinates_"), state["n_features_in_"]
    features = _core(None if old is None else old.space, width)
    if old is not None:
        # Each coordinate was a line plus a few ramps, all of one column of the core.
        source = np.append(features["source"], old.ramps.columns)
        order = source.argsort(kind="stable")
        features |= {
            "offset": -old.centre,
            "n_ramps": np.bincount(source),
            "low": np.append(features["low"], old.ramps.start)[order],
            "high": np.append(features["high"], old.ramps.end)[order],
            "slope": np.append(old.slope, old.bends.sum(axis=0))[order],
        }
    ladders, every = state.pop("ladders_").values(), features["source"]
    state["partitions_"] = {
        "features": features,
        "spaces": [
            (None if ladder.raw else ladder.divergence, ladder.origin[:, None], ladder.step or 0)
            for ladder in ladders
        ],
        "members": [[("centres", every, A) for A in ladder.scorers] for ladder in ladders],
    }


@converts(FStep)
def _fstep(cls: type, state: State) -> None:
    for name in ("cv", "blend_", "temperature_", "n_rungs_"):
        state.pop(name, None)
    if (old := state.get("fitted_")) is None:
        return
    classes, n_members = old.target.classes, len(state["member_names_"])
    target = {
        "loss": SquaredError() if classes is None else LogLoss(classes),
        "classes": classes,
        "bounds": old.target.allowed,
        "scale": old.target.scale,
    }
    if hasattr(old, "local"):
        state["_means_"] = old.means
        state["fitted_"] = {
            "target": target,
            "overall": old.overall,
            "members": [list(rungs) for rungs in zip(*old.local, strict=True)],
            "shares": [old.shares] * n_members,
        }
        return
    core = _core(old.space, width := state["n_features_in_"])
    state["fitted_"] = {"target": target} | _rungs(old, core, n_members)
    wide, columns = core["sources"]["wide"], core["sources"]["columns"]
    state["_means_"] = np.zeros(width) if wide is None else wide["mean"].copy()
    state["_means_"][columns[columns < width]] = core["scaler"]["mean"][columns < width]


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


def _scaler(old: Any) -> State:
    if type(old).__name__ == "SparseScaler":
        ends = np.array([old.low, old.high], dtype=np.float64)
        mean = np.zeros(len(old.factor))
        return {"mean": mean, "factor": old.factor, "far": ends, "edge": ends, "is_sparse": True}
    far = edge = np.tile(_ENDLESS, len(old.mean))
    if old.bounds is not None:
        far, edge = old.bounds.far, old.bounds.near
    return {"mean": old.mean, "factor": old.factor, "far": far, "edge": edge, "is_sparse": False}


def _core(space: Any, width: int) -> State:
    """Return the core's columns as features; without a ``space``, the table's own."""
    columns, wide, components = np.arange(width), None, None
    if space is not None and space.wide is not None:
        columns = np.append(space.columns, width + np.arange(space.components.shape[1])).astype(int)
        wide, components = _scaler(space.wide), space.components if space.components.size else None
    count = len(columns)
    ends = np.tile(_ENDLESS, count)
    identity = {"mean": np.zeros(count), "factor": np.ones(count), "far": ends, "edge": ends}
    sources = {"width": width, "columns": columns, "tables": [None] * count}
    return {
        "sources": sources | {"wide": wide, "components": components},
        "scaler": identity if space is None else _scaler(space.scaler),
    } | _ramps(np.arange(count), *ends)


def _ramps(source: Any, low: Any, high: Any) -> State:
    """Return features that are each one ramp, of slope 1."""
    ones = np.ones(len(source), dtype=int)
    ramps = {"low": low, "high": high, "slope": ones}
    return {"source": source, "offset": 0 * ones, "n_ramps": ones} | ramps


def _rungs(old: Any, core: State, n_members: int) -> State:
    """The features are the core, its ramps, and the core within the local models' bounds."""
    ramps, scaler, count = old.overall.ramps, core["scaler"], len(core["source"])
    near = core["low"], core["high"]
    if old.space.scaler.bounds is not None:
        near = (scaler["edge"] - scaler["mean"]) * scaler["factor"]
    features = core | _ramps(
        np.concatenate([core["source"], ramps.columns, core["source"]]),
        np.concatenate([core["low"], ramps.start, near[0]]),
        np.concatenate([core["high"], ramps.end, near[1]]),
    )
    B, n_global = old.overall.coefficients, count + len(ramps.columns)
    wide, (rungs, limits) = core["sources"]["wide"], old.rungs.arguments
    slopes, members = n_global + np.arange(count), range(n_members)
    return {
        "features": features,
        "baseline": np.tile(old.target.mean + old.target.scale * B[0], (n_members, 1)),
        "linear": np.tile(np.pad(B[1 : 1 + n_global].T, ((0, 0), (0, count))), (n_members, 1, 1)),
        "members": [[(slopes, np.roll(rung[i], 1, axis=1)) for rung in rungs] for i in members],
        "limits": [[ends[i] for ends in limits] for i in members] if limits else None,
        "wide": wide,
        "wide_slopes": wide and np.tile(B[1 + n_global :].T, (n_members, 1, 1)),
    }
