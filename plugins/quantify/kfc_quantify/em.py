"""Expectation maximisation of the class shares (Saerens, Latinne and Decaestecker, 2002)."""

import numbers
from typing import Any

import numpy as np
from sklearn.utils import check_scalar

from kfc_core import Array, Rows
from kfc_quantify.aggregative import Aggregative
from kfc_quantify.bags import Bags
from kfc_quantify.intervals import KeptRows

#: The shares may move slowly at first, so the tolerance counts only from this round on.
_LEAST_ROUNDS = 12


class EM(Aggregative):
    """Reweight the probabilities by the current shares, average them, and repeat.

    It needs no folds, and is only as good as the classifier's calibration. Its fitted attributes
    are those of `BaseQuantifier`, and ``classifier_``. It also keeps up to 2,500 training rows per
    class, for ``predict_interval``.

    Parameters
    ----------
    classifier : classifier, optional
        By default, logistic regression on the encoded and scaled table.
    tol : float, default=1e-4
        After 12 rounds, a bag stops once its shares move less than this, on average.
    max_iter : int, default=1000
        The most rounds for a bag.

    See Also
    --------
    PACC, KDEyML : Need no calibrated classifier.

    References
    ----------
    M. Saerens, P. Latinne and C. Decaestecker (2002). Adjusting the outputs of a classifier to new
    a priori probabilities: a simple procedure. Neural Computation 14(1), 21-41.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from kfc_quantify import EM
    >>> X, y = load_iris(return_X_y=True)
    >>> EM().fit(X, y).predict(X[:100]).round(1)
    array([0.5, 0.5, 0. ])
    """

    def __init__(self, classifier: Any = None, *, tol: float = 1e-4, max_iter: int = 1000) -> None:
        self.classifier = classifier
        self.tol = tol
        self.max_iter = max_iter

    def _check_params(self) -> None:
        check_scalar(self.tol, "tol", numbers.Real, min_val=0)
        check_scalar(self.max_iter, "max_iter", numbers.Integral, min_val=1)

    def _fit(self, X: Rows, y: Array, groups: Rows = None) -> None:
        super()._fit(X, y)
        if not self._is_member:
            self._kept_ = KeptRows(self.classifier, X, y, groups)

    def _aggregate(self, scores: Array, bags: Bags) -> Array:
        shares = np.empty((len(bags), self.n_classes_))
        for block, ratios, weights in bags.padded(scores / self.train_prevalence_):
            shares[block] = self._iterate(ratios, weights)
        return shares

    def _iterate(self, ratios: Array, weights: Array) -> Array:
        """Run the rounds on ``ratios`` of shape (bags, classes, rows); each bag stops alone."""
        p = np.tile(self.train_prevalence_, (len(ratios), 1, 1))
        shares, moving = np.empty_like(p), np.arange(len(p))
        for done in range(1, self.max_iter + 1):
            before, p = p, p * ((weights / (p @ ratios)) @ ratios.mT)
            if done < _LEAST_ROUNDS:
                continue
            going = abs(p - before).sum(axis=(1, 2)) >= self.tol * self.n_classes_
            if not going.all():
                shares[moving] = p
                moving, p = moving[going], p[going]
                ratios, weights = ratios[going], weights[going]
                if not len(moving):
                    break
        shares[moving] = p
        return shares[:, 0]
