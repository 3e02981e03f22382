"""How each member of a fitted KFC model scored on held-out rows, and what it is made of."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from kfc_core.arrays import Array
from kfc_core.combining.scores import score_columns
from kfc_core.folds.rows import take_rows


def held_out_scores(
    held_out: Sequence[Any], y: Array, weights: Array | None, classes: Array | None
) -> dict[str, Array]:
    """Return the members' scores on the rows that they held out, by name; none if some have none.

    The first is ``oof_score``: accuracy or R².
    """
    found = []
    for part in held_out:
        own = take_rows(weights, part.rows)
        if not len(part.rows) or (own is not None and not own.any()):
            return {}
        P = part.predictions if classes is None else part.predictions[:, None]
        found.append(score_columns(P, y[part.rows], own, classes))
    columns = {name: np.concatenate([one[name] for one in found]) for name in (found or [{}])[0]}
    return {
        "oof_score" if name in ("accuracy", "r2") else name: one for name, one in columns.items()
    }


def summary(model: Any) -> pd.DataFrame:
    """Return one row per divergence: its held-out scores, and its number of ``rungs``."""
    scores = {"oof_score": np.nan} | model._held_out_scores_
    table = pd.DataFrame(scores, index=pd.Index(model.member_names_, name="divergence"))
    table["rungs"] = [
        len(own) if isinstance(own, list) else 1 for own in model.fstep_.models_.values()
    ]
    return table
