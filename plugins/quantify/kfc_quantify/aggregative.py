"""What the built-in methods share: classify each row, then aggregate the scores of each bag."""

import copy
from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np

from kfc_core import Array, Rows
from kfc_core.numerics import row_blocks
from kfc_quantify.bags import Bags
from kfc_quantify.base import BaseQuantifier
from kfc_quantify.intervals import balanced, unbiased_draws
from kfc_quantify.scores import balancing_factors, fit_classifier, out_of_fold_scores, read_scores
from kfc_quantify.shares import normalised

#: A class with less than this part of an equal share is rare. Its probabilities then crowd near 0,
#: inside one bin or kernel, and it is hardly ever the predicted label.
_RARE = 1 / 3
#: The bootstrap resamples the training rows anew after so many resamples of the bag.
_RESAMPLES_PER_FIT = 10


class Aggregative(BaseQuantifier):
    """A quantifier around a classifier. As it stands, it averages the scores of each bag."""

    #: Whether the scores are class codes (rows,), and not probabilities (rows, classes).
    _hard: ClassVar[bool] = False

    def __init__(self, classifier: Any = None) -> None:
        self.classifier = classifier

    def _check_params(self) -> None:
        """Refuse bad parameters, before any classifier is fitted."""

    def _fit(self, X: Rows, y: Array, groups: Rows = None) -> None:
        self._check_params()
        self.classifier_ = fit_classifier(self.classifier, X, y)

    def _scores(self, X: Rows) -> Array:
        return read_scores(self.classifier_, X, self.classes_, hard=self._hard)

    def _mean_scores(self, scores: Array, bags: Bags) -> Array:
        return bags.shares(scores, self.n_classes_) if self._hard else bags.means(scores)

    def _aggregate(self, scores: Array, bags: Bags) -> Array:
        """Return the shares of each bag, of shape (bags, classes)."""
        return self._mean_scores(scores, bags)

    def _estimate(self, X: Rows, bags: Bags) -> Array:
        return self._aggregate(self._scores(X), bags)


class CrossFitted(Aggregative, ABC):
    """A method that learns, out of fold, how each class scores."""

    #: What multiplies each class's probability, where a class is rare and the method rebalances.
    _factors_: Array | None = None

    def __init__(
        self,
        classifier: Any = None,
        *,
        rebalance: bool = True,
        cv: Any = 5,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.classifier = classifier
        self.rebalance = rebalance
        self.cv = cv
        self.n_jobs = n_jobs
        self.verbose = verbose

    @abstractmethod
    def _fit_scores(self, scores: Array, classes: Bags) -> None:
        """Learn from held-out scores; ``classes`` holds each class's rows of them as a bag."""

    def _fit(self, X: Rows, y: Array, groups: Rows = None) -> None:
        super()._fit(X, y)
        rebalance = (
            getattr(self, "rebalance", False)  # PACC has no such parameter
            and self.train_prevalence_.min() < _RARE / self.n_classes_
            and hasattr(self.classifier_, "predict_proba")
        )
        self.oof_scores_, self._codes_, _ = out_of_fold_scores(
            self.classifier,
            self.classifier_,
            X,
            y,
            groups,
            cv=self.cv,
            hard=self._hard and not rebalance,
            verbose=self.verbose,
            n_jobs=self.n_jobs,
        )
        if rebalance:
            self._factors_ = balancing_factors(self.oof_scores_)
            self.oof_scores_ = self._rebalanced(self.oof_scores_)
        self._learn(Bags.by_class(self._codes_, self.n_classes_))

    def _scores(self, X: Rows) -> Array:
        if self._factors_ is None:
            return super()._scores(X)
        return self._rebalanced(read_scores(self.classifier_, X, self.classes_))

    def _rebalanced(self, probabilities: Array) -> Array:
        scaled = probabilities * self._factors_
        return scaled.argmax(axis=1) if self._hard else normalised(scaled)

    def _learn(self, classes: Bags) -> None:
        self.confusion_ = self._mean_scores(self.oof_scores_, classes).T
        self._fit_scores(self.oof_scores_, classes)

    def _bootstrap(self, X: Rows, n_rows: int, count: int, rng: Any) -> Array:
        """Resample the held-out scores too: on a large bag, their error is the larger one."""
        scores = self._scores(X)
        classes = Bags.by_class(self._codes_, self.n_classes_)
        draws = np.empty((count, self.n_classes_))
        for block in row_blocks(count, 1, cells=_RESAMPLES_PER_FIT):
            redrawn = np.concatenate([rng.choice(rows, len(rows)) for rows in classes])
            refitted = copy.copy(self)
            refitted._learn(Bags(redrawn, classes.sizes))
            resamples = Bags.resamples(n_rows, block.stop - block.start, rng)
            draws[block] = refitted._aggregate(scores, resamples)
        return draws

    def _unbiased_draws(self, X: Rows, count: int, rng: Any) -> Array:
        held_out, scores = self.oof_scores_, self._scores(X)
        if self._hard:
            held_out, scores = (np.eye(self.n_classes_)[codes] for codes in (held_out, scores))
        elif self._factors_ is None:
            held_out, scores = balanced(held_out, scores)
        return unbiased_draws(held_out, self._codes_, scores, count, rng)
