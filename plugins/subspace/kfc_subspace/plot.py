"""Draw each member of a fitted classifier in its own columns."""

from dataclasses import dataclass
from itertools import cycle
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_scalar

from kfc_core import Array, Rows, check_target, encode_votes
from kfc_core.plots import as_typed, colours, pyplot
from kfc_subspace.classifier import SubspaceKNNClassifier
from kfc_subspace.member import Member, check_rows

_STAR = {"marker": "*", "s": 260, "color": "black", "edgecolors": "white", "zorder": 3}
_SPACE = {"projection": "3d", "computed_zorder": False}  # keeps the star in front
_MARKERS = "os^Dv"


def plot_subspaces(
    estimator: SubspaceKNNClassifier,
    X: Rows,
    y: Rows,
    *,
    sample: Rows = None,
    n_subspaces: int | None = None,
    grid_resolution: int = 100,
    panel_size: float = 4.0,
) -> Any:
    """Draw one panel per member, heaviest first.

    One column gives a strip per class over the decision intervals; two, a scatter over the
    decision regions; three, a 3-D scatter; more, a scatter of the first two.

    Parameters
    ----------
    estimator : SubspaceKNNClassifier
        Fitted.
    X, y : array-like
        The rows to show, usually the training rows, and their classes.
    sample : array-like of shape (columns,), optional
        A row to mark: a black star, or in strips a dashed line.
    n_subspaces : int, optional
        Show only this many members.
    grid_resolution : int, default=100
        Points per axis at which the regions are computed.
    panel_size : float, default=4.0
        The side of a panel, in inches.

    Returns
    -------
    matplotlib.figure.Figure
        Not yet shown.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from kfc_subspace import SubspaceKNNClassifier, plot_subspaces
    >>> X, y = load_iris(return_X_y=True)
    >>> model = SubspaceKNNClassifier().fit(X, y)
    >>> len(plot_subspaces(model, X, y, sample=X[70], n_subspaces=2).axes)
    2
    """
    plt = pyplot()
    if not isinstance(estimator, SubspaceKNNClassifier):
        raise TypeError(
            f"Expected a SubspaceKNNClassifier, got {type(estimator).__name__}. For a pipeline, "
            "pass pipeline[-1] and pipeline[:-1].transform(X)."
        )
    if n_subspaces is not None:
        check_scalar(n_subspaces, "n_subspaces", Integral, min_val=1)
    check_scalar(grid_resolution, "grid_resolution", Integral, min_val=2)
    check_scalar(panel_size, "panel_size", Real, min_val=0, include_boundaries="neither")
    X, names = estimator._check_new(X), estimator._column_names()
    codes, classes = encode_votes(check_target(y, len(X), labels=True), estimator.classes_)
    marked = X[:0] if sample is None else _check_sample(sample, estimator)
    labels, palette = [as_typed(label) for label in classes.tolist()], colours(len(classes))

    shown = estimator.subspaces_[:n_subspaces]
    figure = plt.figure(figsize=(panel_size * len(shown), panel_size), layout="constrained")
    for index, subspace in enumerate(shown):
        size = len(subspace)
        drawn = subspace if size <= 3 else subspace[:2]
        ax = figure.add_subplot(1, len(shown), index + 1, **(_SPACE if size == 3 else {}))
        panel = _Panel(ax, X[:, drawn], codes, marked[:, drawn], labels, palette)
        panel.frame([as_typed(names[column]) for column in drawn])
        if size <= 2:
            panel.shade(estimator.estimators_[index], grid_resolution)
        handles = panel.strips() if size == 1 else panel.scatter()
        title = _lines([names[column] for column in subspace], int(panel_size * 11))
        weight, score = estimator.subspace_weights_[index], estimator.subspace_scores_[index]
        title += [f"(first two of {size} shown)"] * (size > 3)
        title.append(f"weight {weight:.2f}, score {score:.3f}")
        ax.set_title("\n".join(map(as_typed, title)), fontsize="medium")
    fitting = int(figure.get_figwidth() / (0.6 + 0.08 * max(map(len, labels))))
    columns = int(np.clip(fitting, 1, len(labels)))
    figure.legend(handles, labels, loc="outside lower center", ncols=columns, frameon=False)
    return figure


def _lines(names: list[str], width: int) -> list[str]:
    """Join names with commas, breaking lines only between them."""
    lines = names[:1]
    for name in names[1:]:
        joined = f"{lines[-1]}, {name}"
        lines[-1:] = [joined] if len(joined) <= width else [f"{lines[-1]},", name]
    return lines


def _check_sample(sample: Rows, estimator: SubspaceKNNClassifier) -> Array:
    """Return the row to mark as (1, columns). One with names must have the fitted ones."""
    if np.size(np.asarray(sample)) != estimator.n_features_in_:
        raise ValueError(
            f"sample must be one row of {estimator.n_features_in_} values, got {np.shape(sample)}."
        )
    if isinstance(sample, pd.Series) and all(isinstance(name, str) for name in sample.index):
        sample = sample.to_frame().T
    if hasattr(sample, "columns") and hasattr(estimator, "feature_names_in_"):
        return estimator._check_new(sample)
    return check_rows(np.reshape(np.asarray(sample), (1, -1)), "sample")


@dataclass(frozen=True)
class _Panel:
    """One member's axes, with the rows and the marked row (none or one) in its drawn columns."""

    ax: Any
    points: Array
    codes: Array
    marked: Array
    labels: list[str]
    palette: list[Any]

    def frame(self, names: list[str]) -> None:
        for axis, name, values in zip(
            "xyz", names, np.vstack([self.points, self.marked]).T, strict=False
        ):
            pad = 0.05 * np.ptp(values) or 0.5
            limits = values.min() - pad, values.max() + pad
            self.ax.set(**{f"{axis}label": name, f"{axis}lim": limits})
        if len(names) == 3:
            self.ax.set_box_aspect(None, zoom=0.85)  # room for the labels
            self.ax.locator_params(nbins=4)
        else:
            self.ax.set_box_aspect(1)

    def shade(self, member: Member, resolution: int) -> None:
        """Colour the background by the member's prediction at the centre of each pixel."""
        size = self.points.shape[1]
        if size == 1:
            self.ax.set_ylim(len(self.labels) - 0.5, -0.5)
        limits = self.ax.get_xlim(), self.ax.get_ylim()
        centres = [np.linspace(low, high, 2 * resolution + 1)[1::2] for low, high in limits[:size]]
        grid = np.stack(np.meshgrid(*centres), axis=-1).reshape(-1, size)
        winners = member.predict_proba(grid).argmax(axis=1).reshape(-1, resolution)
        pixels = pyplot().matplotlib.colors.to_rgba_array(self.palette, alpha=0.22)[winners]
        extent = *limits[0], *limits[1]
        self.ax.imshow(
            pixels, extent=extent, origin="lower", aspect="auto", interpolation="nearest"
        )

    def strips(self) -> list[Any]:
        # Steps of the golden ratio spread equal values evenly across a strip, without chance.
        ranks = np.lexsort([self.points[:, 0], self.codes]).argsort()
        jitter = (ranks * 0.618034 % 1 - 0.5) * 0.5
        self.ax.set_yticks(range(len(self.labels)), self.labels)
        for value in self.marked[:, 0]:
            self.ax.axvline(value, color="black", linestyle="--")
        return self._dots(np.column_stack([self.points, self.codes + jitter]))

    def scatter(self) -> list[Any]:
        handles = self._dots(self.points)
        if len(self.marked):
            self.ax.scatter(*self.marked.T, **_STAR)
        return handles

    def _dots(self, points: Array) -> list[Any]:
        style = {"s": 22, "edgecolors": "white", "linewidths": 0.4}
        return [
            self.ax.scatter(*points[self.codes == code].T, color=colour, marker=marker, **style)
            for (code, colour), marker in zip(enumerate(self.palette), cycle(_MARKERS))
        ]
