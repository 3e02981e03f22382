"""The bandwidth curve."""

from typing import Any, Self

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from kfc_core import Array
from kfc_core.plots import as_typed, axes, colours


class BandwidthDisplay:
    """The cross-validated loss at each bandwidth that a kernel rule tried, and its choice.

    Parameters
    ----------
    bandwidths, losses : array of shape (tried,)
        The bandwidths that were tried, and the loss at each.
    chosen : float
        The bandwidth in use.
    loss_name : str, default="loss"
        The label of the vertical axis.

    Attributes
    ----------
    ax_, figure_, line_, marker_
        The axes, the figure, the curve and the mark on it.

    Examples
    --------
    >>> from kfc_cobra import BandwidthDisplay, CobraClassifierCombiner
    >>> rule = CobraClassifierCombiner().fit([[0, 1], [1, 1], [0, 0]] * 10, [0, 1, 0] * 10)
    >>> BandwidthDisplay.from_estimator(rule).ax_.get_xscale()
    'log'
    """

    def __init__(
        self, bandwidths: Array, losses: Array, chosen: float, loss_name: str = "loss"
    ) -> None:
        self.bandwidths = bandwidths
        self.losses = losses
        self.chosen = chosen
        self.loss_name = loss_name

    @classmethod
    def from_estimator(
        cls, estimator: Any, *, ax: Any = None, name: str | None = None, **line: Any
    ) -> Self:
        """Plot the search of a fitted kernel rule, alone or inside KFC, an ensemble or a pipeline.

        The other arguments are those of `plot`.
        """
        rule = estimator[-1] if isinstance(estimator, Pipeline) else estimator
        check_is_fitted(rule)
        rule = getattr(rule, "cstep_", rule)
        rule = getattr(rule, "strategy_", rule)
        outputs = getattr(rule, "optimization_outputs_", None)
        if outputs is None or len(outputs["history"]["bandwidth"]) < 2:
            raise ValueError(
                f"{type(rule).__name__} searched for no bandwidth. The curve needs "
                "combined_classifier, cobra, gradientcobra or mixcobra, with its bandwidth tuned."
            )
        history = outputs["history"]
        display = cls(history["bandwidth"], history["score"], outputs["bandwidth"], outputs["loss"])
        return display.plot(ax=ax, name=name, **line)

    def plot(self, ax: Any = None, *, name: str | None = None, **line: Any) -> Self:
        """Draw the curve, with ``name`` in the legend. Other keywords go to ``Axes.plot``."""
        self.ax_ = ax = axes(ax)
        self.figure_ = ax.figure
        label = f"{'chosen' if name is None else as_typed(name)}: {self.chosen:.3g}"
        style = {"color": colours(8)[len(ax.collections) % 8]} | line
        (self.line_,) = ax.plot(self.bandwidths, self.losses, **style)
        least = np.interp(self.chosen, self.bandwidths, self.losses)
        self.marker_ = ax.scatter(self.chosen, least, color=self.line_.get_color(), label=label)
        ax.set_xscale("log")
        ax.set_xlabel("Bandwidth (larger is more local)")
        ax.set_ylabel(f"Cross-validated {as_typed(self.loss_name)}")
        ax.legend()
        return self
