"""The commonest patterns of votes, and how often the members agree."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from kfc_core.arrays import Array, Rows
from kfc_core.combining.tasks import infer_task
from kfc_core.data.labels import encode_votes
from kfc_core.evaluation.precomputed import Precomputed, read_fitted, read_precomputed
from kfc_core.numerics.patterns import distinct_patterns
from kfc_core.numerics.votes import tally
from kfc_core.plots.canvas import as_typed, axes, colours, ink_on

#: The letters that fit an inch of the axes. With more in the cells, a legend names the classes.
_LETTERS_PER_INCH = 13


@dataclass(eq=False, repr=False)
class VotePatternDisplay:
    """A row per pattern of votes, commonest first, and a bar for the rows that show it.

    Given the truth, the dark part of a bar counts the rows where the label with the most votes is
    right; a tie among k labels that holds the truth counts 1/k. After ``plot`` it has ``ax_``
    and ``figure_``.

    Parameters
    ----------
    patterns : integer array of shape (patterns, members)
        Each vote's index in ``classes``, or -1 where a member abstains.
    counts, right : arrays of shape (patterns,)
        The number of rows with each pattern and, optionally, how many the most votes get right.
    names, classes : list and array
        The members' names, and the sorted labels.

    Attributes
    ----------
    agreement_ : float
        The share of rows in which all votes cast are the same.
    """

    patterns: Array
    counts: Array
    names: list[Any]
    classes: Array
    right: Array | None = None

    @classmethod
    def from_estimator(
        cls, model: Any, X: Rows, y: Rows = None, *, ax: Any = None, top: int = 15
    ) -> Self:
        """Plot the ``top`` patterns of a fitted KFC or Ensemble classifier's members."""
        return cls._count(*read_fitted(model, X, y)).plot(ax, top=top)

    @classmethod
    def from_predictions(cls, P: Rows, y: Rows = None, *, ax: Any = None, top: int = 15) -> Self:
        """Plot precomputed votes or probabilities, laid out as for `compare_predictions`."""
        task = infer_task(P, y, default="classification")
        return cls._count(*read_precomputed(P, y, task)).plot(ax, top=top)

    @classmethod
    def _count(cls, given: Precomputed, y: Array | None) -> Self:
        if given.classes is None:
            raise ValueError("Vote patterns need class labels, and these members predict values.")
        codes = given.codes()
        first, ids = distinct_patterns(codes)
        counts = np.bincount(ids)
        order, right = np.argsort(-counts, kind="stable"), None
        if y is not None:
            votes = tally(codes[first], len(given.classes))
            winners = (votes == votes.max(axis=1, keepdims=True)) & (votes > 0)
            hits = winners[ids, encode_votes(y, given.classes)[0]]
            right = (np.bincount(ids, hits) / np.maximum(winners.sum(axis=1), 1))[order]
        return cls(codes[first[order]], counts[order], given.names, given.classes, right)

    def plot(self, ax: Any = None, *, top: int = 15) -> Self:
        """Draw the ``top`` commonest patterns, on ``ax`` or in a new figure."""
        if top < 1:
            raise ValueError(f"top must be 1 or more, got {top!r}.")
        highest = self.patterns.max(axis=1, keepdims=True)
        agreed = ((self.patterns == highest) | (self.patterns < 0)).all(axis=1)
        self.agreement_ = float(self.counts @ (agreed & (highest[:, 0] >= 0)) / self.counts.sum())
        height, width = self.patterns[:top].shape
        self.ax_ = ax = axes(ax, (4.6 + min(0.95 * width, 9.5), 2.2 + 0.3 * height))
        self.figure_ = ax.figure
        self._draw_votes(self.patterns[:top])
        self._draw_counts(height, width)
        slant = {"rotation": 30, "ha": "right", "rotation_mode": "anchor"}
        labels = [as_typed(name) for name in self.names]
        ax.set_xticks(range(width), labels, fontsize=min(10, 400 / width), **slant)
        ax.set(yticks=[], xlim=(-0.5, width + _reach(width) * 1.35), ylim=(height - 0.5, -0.5))
        ax.spines[:].set_visible(False)
        ax.set_title(
            f"The members agree in {self.agreement_:.1%} of {self.counts.sum():,} rows\n"
            f"{height} of {len(self.counts):,} patterns shown"
        )
        if ax.get_legend_handles_labels()[0]:
            ax.legend(loc="lower left", bbox_to_anchor=(1, 0), frameon=False, fontsize=8)
        return self

    def _draw_votes(self, patterns: Array) -> None:
        shown = np.unique(patterns[patterns >= 0])
        longest = max((len(str(label)) for label in self.classes[shown]), default=0)
        cells_across = patterns.shape[1] + 0.5 + 1.35 * _reach(patterns.shape[1])
        cell_inches = self.ax_.bbox.width / self.ax_.figure.dpi / cells_across
        labelled = longest <= min(20, cell_inches * _LETTERS_PER_INCH)
        for code, colour in zip(shown, colours(len(shown)), strict=True):
            rows, columns = np.nonzero(patterns == code)
            label = as_typed(self.classes[code])
            name = None if labelled else label
            cells = self.ax_.barh(rows, 0.96, 0.9, columns - 0.48, color=colour, label=name)
            style = {"color": ink_on(cells[0].get_facecolor()), "ha": "center", "va": "center"}
            size = max(5, min(9, 100 / max(len(label), 1)))
            for row, column in zip(rows, columns, strict=True) if labelled else ():
                self.ax_.text(column, row, label, fontsize=size, **style)

    def _draw_counts(self, height: int, width: int) -> None:
        counts, left = self.counts[:height], width - 0.5 + 0.04 * _reach(width)
        unit = _reach(width) / counts.max()
        name = None if self.right is None else "most votes: wrong"
        bars = self.ax_.barh(range(height), counts * unit, 0.7, left, color="0.75", label=name)
        self.ax_.bar_label(bars, [f"{count:,}" for count in counts], padding=3)
        if self.right is not None:
            right = self.right[:height] * unit
            self.ax_.barh(range(height), right, 0.7, left, color="0.25", label="most votes: right")


def _reach(n_members: int) -> float:
    """Return the length of the longest bar, in cells."""
    return max(2.5, 0.3 * n_members)
