"""The user's columns and a model's score, as a picture names them."""

import numbers
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from kfc_core.arrays import Array, Rows
from kfc_core.data.columns import NUMBER, Column
from kfc_core.model.explaining.explanations import displayed
from kfc_core.numerics.blocks import dense
from kfc_core.plots.canvas import pyplot

_MISSING, _UNSEEN = "(missing)", "(rare or unseen)"


@dataclass
class ColumnValues:
    """One of the user's columns as the model read it.

    Each row has one of ``numbers``, or else NaN there and one of ``words``: a level, a word such as
    "<20", or "(missing)". Dates and durations are in days.
    """

    name: Any
    kind: str
    numbers: Array
    words: Array

    @classmethod
    def of(cls, encoder: Any, table: Rows, place: int) -> Self:
        """Read the user's column at this place from a table that the encoder gave."""
        column: Column = NUMBER if encoder.columns_ is None else encoder.columns_[place]
        outputs = dense(table[:, np.flatnonzero(encoder.sources_ == place)]).astype(np.float64)
        is_category, flagged = column["kind"] == "category", column["flagged"]
        words = [level or _MISSING for level in column["levels" if is_category else "words"]]
        # The words come after the number and the flag of a missing one: as codes, or indicators.
        marks = outputs[:, bool(column["ranks"]) if is_category else 1 + flagged :]
        if encoder.n_levels_[encoder.sources_ == place].any():
            marks = marks[:, :1] == np.arange(len(words))
        marks = np.column_stack([outputs[:, 1 : 1 + flagged], marks[:, : len(words)]])
        first = np.where(is_category | marks.any(axis=1), np.nan, outputs[:, 0])
        found = np.column_stack([marks, np.ones(len(outputs))]).argmax(axis=1)
        labels = np.array([*[_MISSING] * flagged, *words, _UNSEEN], dtype=object)[found]
        return cls(encoder.input_names()[place], column["kind"], first, labels)

    @property
    def is_continuous(self) -> bool:
        """Whether it has more than two numbers."""
        return len(np.unique(self.numbers[~np.isnan(self.numbers)])) > 2

    def groups(self, most: int) -> dict[str, Array]:
        """Return masks of the rows, by name: up to ``most`` ranges, and the commonest words."""
        known = ~np.isnan(self.numbers)
        groups: dict[str, Array] = {}
        tops = np.unique(x := self.numbers[known])
        if len(tops) > most:
            ends = np.quantile(x, np.arange(1, most) / most, method="lower")
            tops = np.unique(np.append(np.minimum(ends, tops[-2]), tops[-1]))
        for index in range(len(tops)):
            rows = known & (tops.searchsorted(self.numbers) == index)
            low, high = (self._text(end(self.numbers[rows])) for end in (np.min, np.max))
            name = low if low == high else f"{low} to {high}"
            groups[name] = groups.get(name, False) | rows
        words = pd.Series(self.words[~known]).value_counts().index
        common = words if len(words) <= most + 1 else words[:most]
        groups |= {word: ~known & (self.words == word) for word in common}
        if len(common) < len(words):
            groups[f"({len(words) - most} others)"] = ~known & ~np.isin(self.words, common)
        return groups

    def _text(self, number: float) -> str:
        return str(np.datetime64(int(number), "D")) if self.kind == "date" else displayed(number)


def panels_for(ax: Any, count: int, across: int) -> Array:
    """Return the given axes, or those of a new figure whose panels share their vertical scale."""
    if ax is None:
        down = -(-count // across)
        figure = pyplot().figure(figsize=(3.4 * across + 0.6, 3 * down + 0.6), layout="constrained")
        ax, unused = np.split(np.ravel(figure.subplots(down, across, sharey=True)), [count])
        for panel in unused:
            panel.remove()
    if np.size(ax) != count:
        raise ValueError(f"ax must hold {count} axes, one per panel, got {np.size(ax)}.")
    return np.ravel(ax)


def place_of(column: Any, names: Sequence[Any]) -> int:
    """Return the place of a column that is given by name or by position."""
    if column in names:
        return names.index(column)
    if isinstance(column, numbers.Integral) and 0 <= int(column) < len(names):
        return int(column)
    raise ValueError(f"features must be columns of X, such as {names[:5]}, got {column!r}.")


def score_name(model: Any, label: Any) -> str:
    """Return what a model's contributions add up to."""
    if label is not None:
        return f"the {'log odds' if len(model.classes_) == 2 else 'score'} of {label}"
    at_zero = model.fstep_.fitted_.target.loss.inverse_link(np.zeros((1, 1)))
    return "the log of the prediction" if at_zero.item() == 1 else "the prediction"
