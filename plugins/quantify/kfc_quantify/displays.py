"""Plots of an evaluation, in scikit-learn's Display style."""

import itertools
import numbers
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, Self

from sklearn.utils import check_scalar

from kfc_core import Rows, encode_votes
from kfc_core.plots import as_typed, axes, colours
from kfc_quantify.evaluation import Evaluation, evaluate_fitted
from kfc_quantify.metrics import get_metric, title_of


class _EvaluationDisplay(ABC):
    def __init__(self, evaluation: Evaluation) -> None:
        self.evaluation = evaluation

    @abstractmethod
    def plot(self, ax: Any = None) -> Self:
        """Draw, and set ``ax_`` and ``figure_``."""

    @classmethod
    def from_evaluation(cls, evaluation: Evaluation, *, ax: Any = None, **options: Any) -> Self:
        """Draw the result of `evaluate`. ``options`` go to ``plot``."""
        return cls(evaluation).plot(ax, **options)

    @classmethod
    def from_estimator(
        cls,
        quantifiers: Any,
        X: Rows,
        y: Rows,
        *,
        n_bags: int = 200,
        bag_size: int = 250,
        random_state: Any = None,
        ax: Any = None,
        **options: Any,
    ) -> Self:
        """Draw one or more fitted quantifiers, on bags from rows that they never saw."""
        evaluation = evaluate_fitted(
            quantifiers, X, y, n_bags=n_bags, bag_size=bag_size, random_state=random_state
        )
        return cls(evaluation).plot(ax, **options)

    def _styles(self) -> Iterator[tuple[str, dict[str, Any]]]:
        names = self.evaluation.estimates
        for name, colour, marker in zip(names, colours(len(names)), itertools.cycle("os^Dv")):
            yield name, {"label": as_typed(name), "color": colour, "marker": marker}

    def _finish(self, ax: Any) -> Self:
        ax.grid(alpha=0.3)
        ax.legend(loc="upper left")
        self.ax_, self.figure_ = ax, ax.figure
        return self


class DiagonalDisplay(_EvaluationDisplay):
    """The estimated share of one class against the true one, with a point per bag.

    A slope below 1 shows an estimate that is biased toward the training share.

    Parameters
    ----------
    evaluation : Evaluation
        The result of `evaluate` or `evaluate_fitted`.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from kfc_quantify import CC, DiagonalDisplay, evaluate
    >>> display = DiagonalDisplay.from_evaluation(evaluate(CC(), *load_wine(return_X_y=True)))
    """

    def plot(self, ax: Any = None, *, label: Any = None) -> Self:
        """Draw the class ``label``; by default, the last."""
        result = self.evaluation
        code = -1 if label is None else encode_votes([label], result.classes)[0][0]
        ax = axes(ax, (5.4, 5.2))
        ax.plot([0, 1], [0, 1], color="black", linewidth=1, label="Perfect")
        ax.axvline(result.train_prevalence[code], color="grey", ls="--", label="Training share")
        for name, style in self._styles():
            shares = result.estimates[name][:, code]
            ax.scatter(result.true[:, code], shares, s=16, alpha=0.7, linewidths=0, **style)
        shown = as_typed(result.classes[code])
        ax.set(xlabel=f"True share of {shown}", ylabel=f"Estimated share of {shown}")
        ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), aspect="equal")
        return self._finish(ax)


class ErrorByShiftDisplay(_EvaluationDisplay):
    """The mean error, with its standard error, against the bags' shift from the training shares.

    Parameters
    ----------
    evaluation : Evaluation
        The result of `evaluate` or `evaluate_fitted`.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from kfc_quantify import CC, ErrorByShiftDisplay, evaluate
    >>> display = ErrorByShiftDisplay.from_evaluation(evaluate(CC(), *load_wine(return_X_y=True)))
    """

    def plot(self, ax: Any = None, *, metric: Any = "ae", n_bins: int = 8) -> Self:
        """Draw ``metric`` for ``n_bins`` equally large groups of bags, in order of shift."""
        check_scalar(n_bins, "n_bins", numbers.Integral, min_val=1)
        result, metric = self.evaluation, get_metric(metric)
        shifts = abs(result.true - result.train_prevalence).mean(axis=1)
        bins = shifts.argsort().argsort() * n_bins // len(shifts)
        grouped = result.errors(metric).groupby(bins)
        means, spreads = grouped.mean(), grouped.sem()
        centres = [shifts[bins == number].mean() for number in means.index]
        ax = axes(ax)
        for name, style in self._styles():
            ax.errorbar(centres, means[name], spreads[name], capsize=2, markersize=5, **style)
        ax.set_xlabel("Shift: mean absolute difference from the training shares")
        ax.set_ylabel(f"Mean {as_typed(title_of(metric))}")
        ax.set_ylim(bottom=min(0, means.min(axis=None)))
        return self._finish(ax)
