"""How each member of a fitted KFC model scored on held-out rows, and what it is made of."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from kfc_core.arrays import Array
from kfc_core.combining.scores import score_columns
from kfc_core.data.rows import take_rows
from kfc_core.model.explaining.contributions import explainer_of
from kfc_core.model.explaining.explanations import Printed, displayed
from kfc_core.model.explaining.importances import importances, pair_strengths

#: A summary prints this many columns and pairs.
_COLUMNS, _PAIRS = 10, 5


class Summary(Printed, pd.DataFrame):
    """A table by divergence, which prints the leading ``importances`` and ``pairs`` below itself.

    Those are Series, largest first, and empty unless the local models are linear.
    """

    _metadata = ["importances", "pairs"]  # noqa: RUF012  (pandas' list of a subclass's attributes)

    def _printed(self) -> tuple[pd.DataFrame, str]:
        columns, pairs = self.importances.head(_COLUMNS), self.pairs.head(_PAIRS)
        pairs = pairs.set_axis([f"{a} & {b}" for a, b in pairs.index])
        sections = [
            "\n".join([title, *(f"{share:6.1%}  {name}" for name, share in shares.items())])
            for title, shares in [
                ("Columns, by importance", columns),
                ("Pairs, by interaction", pairs),
            ]
            if len(shares)
        ]
        return pd.DataFrame(self).map(displayed), "\n\n".join(sections)


def held_out_scores(
    held_out: Sequence[Any], y: Array, weights: Array | None, classes: Array | None
) -> dict[str, Array]:
    """Return the members' scores on the rows that they held out, by name; none if some have none.

    The first is ``oof_score``: accuracy or R².
    """
    found = []
    for part in held_out:
        row_weights = take_rows(weights, part.rows)
        if not len(part.rows) or (row_weights is not None and not row_weights.any()):
            return {}
        P = part.predictions if classes is None else part.predictions[:, None]
        found.append(score_columns(P, y[part.rows], row_weights, classes))
    renamed = {"accuracy": "oof_score", "r2": "oof_score"}
    return {
        renamed.get(name, name): np.concatenate([scores[name] for scores in found])
        for name in (found[0] if found else ())
    }


def summary(model: Any) -> pd.DataFrame:
    """Return one row per divergence: its held-out scores, and its number of ``rungs``."""
    scores = {"oof_score": np.nan} | model._held_out_scores_
    table = Summary(scores, index=pd.Index(model.member_names_, name="divergence"))
    table["rungs"] = [
        len(rungs) if isinstance(rungs, list) else 1 for rungs in model.fstep_.models_.values()
    ]
    table.importances = table.pairs = pd.Series(dtype=float)
    if explainer_of(model) is not None:
        shares = pd.Series(importances(model), model.encoder_.input_names(), name="importance")
        table.importances = shares.sort_values(ascending=False, kind="stable")
        table.pairs = pair_strengths(model)
    return table
