"""What the built-in methods share: classify each row, then aggregate the scores of each bag."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np

from kfc_core import Array, Rows
from kfc_core.numerics import row_blocks
from kfc_quantify.bags import Bags
from kfc_quantify.base import BaseQuantifier, resamples
from kfc_quantify.scores import fit_classifier, out_of_fold_scores, read_scores


class Aggregative(BaseQuantifier, ABC):
    """A quantifier around a classifier."""

    #: Whether the scores are class codes (rows,), and not probabilities (rows, classes).
    _hard: ClassVar[bool] = False

    def __init__(self, classifier: Any = None) -> None:
        self.classifier = classifier

    @abstractmethod
    def _aggregate(self, scores: Array, bags: Bags) -> Array:
        """Return the shares of each bag, of shape (bags, classes)."""

    def _check_params(self) -> None:
        """Refuse bad parameters, before any classifier is fitted."""

    def _fit(self, X: Rows, y: Array, groups: Rows = None) -> None:
        self._check_params()
        self.classifier_ = fit_classifier(self.classifier, X, y)

    def _scores(self, X: Rows) -> Array:
        return read_scores(self.classifier_, X, self.classes_, hard=self._hard)

    def _count_scores(self, scores: Array, bags: Bags) -> Array:
        return bags.shares(scores, self.n_classes_) if self._hard else bags.means(scores)

    def _estimate(self, X: Rows, bags: Bags) -> Array:
        return self._aggregate(self._scores(X), bags)


class Calibrated(Aggregative):
    """A method that learns, out of fold, how each class scores."""

    def __init__(self, classifier: Any = None, *, cv: Any = 5, verbose: bool = False) -> None:
        self.classifier = classifier
        self.cv = cv
        self.verbose = verbose

    @abstractmethod
    def _calibrate(self, scores: Array, classes: Bags) -> None:
        """Learn from held-out scores; ``classes`` holds each class's rows of them as a bag."""

    def _fit(self, X: Rows, y: Array, groups: Rows = None) -> None:
        super()._fit(X, y)
        self.oof_scores_, self._codes_ = out_of_fold_scores(
            self.classifier,
            self.classifier_,
            self.cv,
            X,
            y,
            groups,
            hard=self._hard,
            verbose=self.verbose,
        )
        self._learn(Bags.by_class(self._codes_, self.n_classes_))

    def _learn(self, classes: Bags) -> None:
        self.confusion_ = self._count_scores(self.oof_scores_, classes).T
        self._calibrate(self.oof_scores_, classes)

    def _bootstrap(self, X: Rows, n_rows: int, count: int, rng: Any) -> Iterator[Array]:
        """Calibrate anew for every ten resamples: on a large bag, that error is the larger one."""
        scores, classes = self._scores(X), Bags.by_class(self._codes_, self.n_classes_)
        for part in row_blocks(count, 1, cells=10):
            redrawn = np.concatenate([rng.choice(rows, len(rows)) for rows in classes])
            twin = copy.copy(self)
            twin._learn(Bags(redrawn, classes.sizes))
            yield twin._aggregate(scores, resamples(n_rows, part.stop - part.start, rng))
