"""Show which class shares an ensemble's bags cover."""

import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.utils import check_scalar

from kfc_core import Array, Rows
from kfc_core.plots import as_typed, axes, colours


def prevalence_coverage_plot(
    prevalences: Rows,
    labels: Sequence[Any] | str | None = None,
    class_name: str = "positive class",
    train_prevalence: Rows = None,
    n_bins: int = 20,
    show_rug: bool = True,
    show_stats: bool = True,
    density: bool = False,
    title: str = "Prevalence Coverage",
    ax: Any = None,
    *,
    colors: Sequence[Any] | None = None,
    fig_size: tuple[float, float] = (8, 5),
    font_size: float = 11,
    legend_font_size: float | None = None,
    bar_alpha: float = 0.65,
    rug_height: float = 0.04,
    grid: bool = True,
) -> Any:
    """Draw histograms of one class's share over bags, and return the figure.

    Parameters
    ----------
    prevalences : 1-D array, or a list of them
        Shares in [0, 1], such as ``model.member_train_prevalences_[:, 1]``.
    labels : sequence, optional
        One name per series.
    class_name : str, default="positive class"
        Names the class on the horizontal axis.
    train_prevalence : float or sequence of float, optional
        Each is drawn as a dashed line.
    n_bins : int, default=20
        The bins between 0 and 1.
    show_rug : bool, default=True
        Draw a tick per bag beneath the bars.
    show_stats : bool, default=True
        Give each series' min, max, mean and the fraction of bins that hold a bag.
    density : bool, default=False
        Scale each histogram to an area of 1.
    title : str, default="Prevalence Coverage"
        The title above the axes.
    ax : Axes, optional
        Where to draw. By default a new figure.
    colors : sequence of colours, optional
        One per series.
    fig_size : (float, float), default=(8, 5)
        The size of a new figure, in inches.
    font_size, legend_font_size
        The size of the text, 11 points by default, and that of the legend, by default 2 less.
    bar_alpha : float, default=0.65
        The bars' opacity.
    rug_height : float, default=0.04
        The share of the axes' height that each series' ticks take.
    grid : bool, default=True
        Draw grid lines.

    Examples
    --------
    >>> from kfc_quantify import prevalence_coverage_plot
    >>> figure = prevalence_coverage_plot([0.1, 0.4, 0.8], train_prevalence=0.3)
    """
    several = isinstance(prevalences, list | tuple) and any(map(np.ndim, prevalences))
    series = [_shares(part, "prevalences") for part in (prevalences if several else [prevalences])]
    if labels is None:
        labels = [f"Series {at + 1}" for at in range(len(series))] if several else ["Bags"]
    names = [labels] if isinstance(labels, str) else list(labels)
    if len(names) != len(series):
        raise ValueError(f"Got {len(names)} labels for {len(series)} series of prevalences.")
    marks = np.empty(0)
    if train_prevalence is not None:
        marks = _shares(np.atleast_1d(train_prevalence), "train_prevalence")
    check_scalar(n_bins, "n_bins", numbers.Integral, min_val=1)
    palette = colours(len(series)) if colors is None else list(colors)
    if len(palette) < len(series):
        raise ValueError(f"Got {len(palette)} colors for {len(series)} series of prevalences.")

    ax, tallest, notes = axes(ax, fig_size), 0.0, []
    for shares, name, color in zip(series, map(as_typed, names), palette, strict=False):
        style = {"color": color, "alpha": bar_alpha, "edgecolor": "white", "label": name}
        heights = ax.hist(shares, n_bins, range=(0, 1), density=density, zorder=2, **style)[0]
        tallest = max(tallest, heights.max())
        notes.append(
            f"{name}: min {shares.min():.2f}, max {shares.max():.2f}, mean {shares.mean():.2f}, "
            f"coverage {np.mean(heights > 0):.0%} of bins"
        )
    strip = rug_height * tallest if show_rug else 0.0
    for at, shares in enumerate(series if show_rug else []):
        ax.vlines(shares, -(at + 1) * strip, -(at + 0.2) * strip, color=palette[at], linewidth=1)
    for at, mark in enumerate(marks):
        color = palette[at] if len(marks) == len(series) > 1 else "black"
        ax.axvline(mark, color=color, linestyle="--", zorder=3, label=f"Training share {mark:.2f}")

    small = font_size - 2 if legend_font_size is None else legend_font_size
    if show_stats:  # beneath the axis label, where it hides no bar
        place = {"xycoords": ax.xaxis.label, "xytext": (0, -8), "textcoords": "offset points"}
        ax.annotate("\n".join(notes), (0.5, 0), ha="center", va="top", fontsize=small, **place)
    ax.locator_params(axis="y", integer=not density)
    ax.set(xlim=(0, 1), ylim=(-strip * (len(series) + 0.2), 1.25 * tallest))
    ax.set_yticks([tick for tick in ax.get_yticks() if 0 <= tick <= 1.25 * tallest])
    ax.set_xlabel(f"Share of {as_typed(class_name)}", fontsize=font_size)
    ax.set_ylabel("Density" if density else "Bags", fontsize=font_size)
    ax.set_title(as_typed(title), fontsize=font_size + 2)
    ax.tick_params(labelsize=font_size - 1)
    ax.grid(grid, **({"alpha": 0.3} if grid else {}))
    ax.legend(fontsize=small)
    return ax.figure


def _shares(given: Rows, name: str) -> Array:
    shares = np.asarray(given, dtype=float)
    if shares.ndim != 1 or not shares.size:
        raise ValueError(
            f"{name} must be 1-D and not empty, got shape {shares.shape}. Pick one class: [:, 1]."
        )
    if not (inside := (shares >= 0) & (shares <= 1)).all():
        raise ValueError(f"{name} must lie in [0, 1], got {shares[~inside][0]}.")
    return shares
