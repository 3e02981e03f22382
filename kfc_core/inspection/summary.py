"""How each member of a fitted KFC model scored out of fold, and what it is made of."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from kfc_core.arrays import Array
from kfc_core.local_models.fstep import FStep, HeldOut


def member_scores(P: Array, y: Array, weights: Array | None, classes: Array | None) -> Array | None:
    """Return each member's accuracy or R², from labels, values or probabilities."""
    if weights is not None and not weights.any():
        return None
    if classes is not None:
        labels = classes[P.argmax(axis=2)] if P.ndim == 3 else P
        return np.average(labels == y[:, None], axis=0, weights=weights)
    variance = np.average((y - np.average(y, weights=weights)) ** 2, weights=weights)
    return 1 - np.average((P - y[:, None]) ** 2, axis=0, weights=weights) / (variance or np.nan)


def held_out_scores(fstep: FStep, held_out: Sequence[HeldOut]) -> Array | None:
    """Return each member's score on the rows that the blend was learned from."""
    if not held_out:
        return None
    classes = getattr(fstep, "classes_", None)
    P = np.concatenate([fstep.blend_held_out(part) for part in held_out], axis=1).transpose(1, 0, 2)
    y, weights = (
        np.concatenate([getattr(part, key) for part in held_out]) for key in ("y", "weights")
    )
    return member_scores(P[..., 0] if classes is None else P, y, weights, classes)


def summary(model: Any) -> pd.DataFrame:
    """Return one row per divergence: ``oof_score``, ``rungs``, and a weight for each stage."""
    table = pd.DataFrame(index=pd.Index(model.member_names_, name="divergence"))
    table["oof_score"] = np.nan if model.oof_scores_ is None else model.oof_scores_
    table["rungs"] = [tuple(getattr(model.kstep_, "n_clusters_", ()))] * len(table)
    blend = getattr(model.fstep_, "blend_", {})
    return table.assign(**{f"weight: {stage}": share for stage, share in blend.items()})
