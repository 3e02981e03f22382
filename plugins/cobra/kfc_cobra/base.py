"""What the kernel rules share: standard units, the search, and what they show after a fit."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from kfc_cobra.class_smoother import ClassSmoother
from kfc_cobra.distances import Metric
from kfc_cobra.kernels import Kernel
from kfc_cobra.losses import Loss
from kfc_cobra.search import Search
from kfc_cobra.value_smoother import ValueSmoother
from kfc_core import Array, BaseCombiner, encode_votes

#: The anchor's weights that a search tries, in rows, the most cautious first.
ANCHORS = (256.0, 64.0, 16.0, 4.0, 1.0, 0.1)
#: No row counts as farther than this many standard deviations, so that squares stay exact enough.
FARTHEST = 1e6
MOST_MEMBERS = 1000


def positive_numbers(name: str, given: Any) -> Array | None:
    """Return a number or a list as an ascending array, or None for ``"auto"``."""
    if isinstance(given, str):
        return None
    numbers = np.unique(np.asarray(given, dtype=np.float64))
    if not len(numbers) or not (np.isfinite(numbers) & (numbers > 0)).all():
        raise ValueError(f"{name} must be 'auto', or finite positive numbers, got {given!r}.")
    return numbers


class KernelCombiner(BaseCombiner):
    """A combiner that weighs stored rows by how near their predictions are to the query's."""

    #: Votes hardly vary when a class is rare, so the members' probabilities get a real say.
    probability_share = 0.25

    anchor: Any
    loss: Any
    loss_params: Any
    optimizer: str
    n_cv: Any
    random_state: Any
    verbose: bool
    smoother_: Any
    #: For a rule that has no such parameter, whose sums are always exact.
    tolerance: float = 0.0

    @property
    def handles_absent(self) -> bool:  # type: ignore[override]
        return self.reads == "labels"

    def combine(self, P: Array) -> Array:
        return self._answer(self._rows(P))

    def _rows(self, P: Array) -> Array:
        """Return votes as class codes, and values in standard units."""
        if self.task_ == "classification":
            return encode_votes(P, self.classes_)[0]
        rows = np.clip(P - self.origin_, -FARTHEST * self.scale_, FARTHEST * self.scale_)
        rows /= self.scale_
        return rows

    def _learn_units(self, P: Array, weights: Array | None) -> None:
        """Choose one origin and scale for all members: they predict the same thing."""
        means = np.average(P, axis=0, weights=weights)
        spread = np.sqrt(np.average((P - means) ** 2, axis=0, weights=weights).mean())
        self.origin_ = float(means.mean())
        constant = spread <= 1e-14 * np.abs(means).max()
        self.scale_ = float(np.abs(means).max() or 1) if constant else float(spread)

    def _learn(
        self,
        rows: Array,
        y: Array,
        weights: Array | None,
        groups: Any,
        metrics: Sequence[Metric],
        kernel: Kernel,
        bandwidths: Array | None,
    ) -> None:
        """Choose among the metrics and bandwidths, and store the rows."""
        members = self.n_features_in_
        if members > MOST_MEMBERS:
            raise ValueError(f"A kernel rule takes up to {MOST_MEMBERS} members, got {members}.")
        weights = np.ones(len(y)) if weights is None else weights
        groups = None if groups is None else encode_votes(groups)[0]
        if not (live := weights > 0).all():
            rows, y, weights = rows[live], y[live], weights[live]
            groups = None if groups is None else groups[live]
        # With weights of mean 1, an anchor counts in rows.
        unit = float(weights.mean())
        training = rows, y, weights / unit, groups
        search = self._search(metrics, kernel, bandwidths, unit)
        if self.task_ == "classification":
            classes = self.classes_
            self.smoother_ = ClassSmoother(*training, search, members, self.tolerance, classes)
        else:
            units = self.origin_, self.scale_
            self.smoother_ = ValueSmoother(*training, search, members, self.tolerance, units)
        choice = self.smoother_.choice
        self.bandwidth_ = choice.window.bandwidth
        self.anchor_ = choice.window.anchor * unit
        self.optimization_outputs_ = {
            "optimizer": self.optimizer,
            "loss": getattr(search.loss.name, "__name__", str(search.loss.name)),
            "bandwidth": self.bandwidth_,
            "score": choice.score,
            "history": {"bandwidth": choice.bandwidths, "score": choice.losses},
        }

    def _search(
        self, metrics: Sequence[Metric], kernel: Kernel, bandwidths: Array | None, unit: float
    ) -> Search:
        loss = Loss.resolve(self.loss, self.loss_params, self.task_)
        if self.optimizer == "gradient" and (kernel.steps or loss.name == "error"):
            raise ValueError(
                "optimizer='gradient' needs a loss with a slope, and a 0/1 kernel or the error "
                "rate gives none. Use optimizer='auto' or 'grid'."
            )
        if not (hasattr(self.n_cv, "split") or isinstance(self.n_cv, int | np.integer)):
            raise ValueError(f"n_cv must be a number of folds or a splitter, got {self.n_cv!r}.")
        anchors = ANCHORS if self.anchor == "auto" else ((self.anchor or 0) / unit,)
        options = self.optimizer, self.n_cv, self._seed(), self.verbose
        return Search(metrics, kernel, bandwidths, anchors, loss, *options)

    def _seed(self) -> int:
        """Return the seed of the folds and samples. None is a fixed seed, so that fits repeat."""
        return int(check_random_state(self.random_state or 0).randint(2**31 - 1))

    def _answer(self, rows: Array) -> Array:
        if self.task_ == "classification":
            return self.classes_[self.smoother_.winners(rows)]
        return self.smoother_.predict(rows)
