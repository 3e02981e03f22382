"""How each member of a fitted KFC model scored on held-out rows, and what it is made of."""

import html
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from kfc_core.arrays import Array
from kfc_core.combining.scores import score_columns
from kfc_core.data.rows import take_rows
from kfc_core.model.explaining.contributions import has_contributions
from kfc_core.model.explaining.importances import importances, pair_strengths

#: A summary prints this many columns and pairs, and this many characters of a name.
_COLUMNS, _PAIRS, _NAME_WIDTH = 10, 5, 30


class Summary(pd.DataFrame):
    """A table by divergence, which prints the leading columns and pairs below itself.

    Attributes
    ----------
    importances, pairs : Series
        By column and by pair of columns, largest first. Empty unless the local models are linear.
    """

    _metadata = ["importances", "pairs"]  # noqa: RUF012  (pandas' list of a subclass's attributes)

    def __repr__(self) -> str:
        return "\n\n".join([self.to_string(float_format="{:.4g}".format), *self._sections()])

    def _repr_html_(self) -> str:
        sections = "".join(f"<pre>{html.escape(text)}</pre>" for text in self._sections())
        return str(self.to_html(float_format="{:.4g}".format)) + sections

    def _sections(self) -> Iterator[str]:
        def short(name: Any) -> str:
            text = str(name)
            return text if len(text) <= _NAME_WIDTH else f"{text[: _NAME_WIDTH - 11]}~{text[-10:]}"

        columns = [(short(name), one) for name, one in self.importances.iloc[:_COLUMNS].items()]
        if len(rest := self.importances.iloc[_COLUMNS:]):
            columns.append((f"the other {len(rest)}", rest.sum()))
        pairs = [
            (f"{short(a)} & {short(b)}", one) for (a, b), one in self.pairs.iloc[:_PAIRS].items()
        ]
        width = max((len(name) for name, _ in columns + pairs), default=0)
        for title, lines in ("Columns, by importance", columns), ("Pairs, by interaction", pairs):
            if lines:
                yield "\n".join([title, *(f"{name:{width}}  {one:6.1%}" for name, one in lines)])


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
    table = Summary(scores, index=pd.Index(model.member_names_, name="divergence"))
    table["rungs"] = [
        len(own) if isinstance(own, list) else 1 for own in model.fstep_.models_.values()
    ]
    table.importances = table.pairs = pd.Series(dtype=float)
    if has_contributions(model):
        shares = pd.Series(importances(model), model.encoder_.input_names(), name="importance")
        table.importances = shares.sort_values(ascending=False, kind="stable")
        table.pairs = pair_strengths(model)
    return table
