"""Classify and count, plain and adjusted (Forman, 2005; Bella et al., 2010)."""

from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

from kfc_core import Array
from kfc_core.numerics import simplex_minimum
from kfc_quantify.aggregative import Aggregative, CrossFitted
from kfc_quantify.bags import Bags
from kfc_quantify.shares import normalised


class PCC(Aggregative):
    """Probabilistic classify and count: the mean predicted probabilities (Bella et al., 2010).

    Its fitted attributes are those of `BaseQuantifier`, and ``classifier_``.

    Parameters
    ----------
    classifier : classifier, optional
        By default, logistic regression on the encoded and scaled table.

    See Also
    --------
    PACC : Corrects the bias that this has under shift.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from kfc_quantify import PCC
    >>> X, y = load_iris(return_X_y=True)
    >>> PCC().fit(X, y).predict(X).round(2)
    array([0.33, 0.33, 0.33])
    """


class CC(Aggregative):
    """Classify and count: the shares of the predicted labels (Forman, 2005).

    Its fitted attributes are those of `BaseQuantifier`, and ``classifier_``.

    Parameters
    ----------
    classifier : classifier, optional
        By default, logistic regression on the encoded and scaled table.

    See Also
    --------
    ACC : Corrects the bias that this has under shift.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from kfc_quantify import CC
    >>> X, y = load_iris(return_X_y=True)
    >>> CC().fit(X, y).predict(X[:60]).round(1)
    array([0.8, 0.2, 0. ])
    """

    _hard = True


class _Adjusted(CrossFitted):
    """Minimises ‖confusion·p - counted‖² over the simplex."""

    def _fit_scores(self, scores: Array, classes: Bags) -> None:
        # Classes with identical columns are solved as one, which they then share equally.
        columns = self.confusion_.T
        first = (cdist(columns, columns, "chebyshev") < 1e-9).argmax(axis=1)
        distinct = np.unique(first)
        self._split_ = normalised((distinct[:, None] == first) * 1.0)
        self._matrix_ = self.confusion_[:, distinct]
        # With p = uniform + d and Σd = 0, least squares for d is one pseudo-inverse.
        self._centre_ = self._matrix_.mean(axis=1)
        self._inverse_ = np.linalg.pinv(self._matrix_ - self._centre_[:, None], rtol=1e-9)
        if len(distinct) < len(first):
            alike = self.classes_[np.bincount(first)[first] > 1].tolist()
            self._caveat_ = (
                f"The confusion matrix is singular: the classes {alike} have identical columns, "
                "so their shares are made uniform. Use a classifier that tells them apart."
            )
        elif round(np.trace(self._inverse_ @ self._matrix_)) < len(first) - 1:
            self._caveat_ = (
                "The confusion matrix is singular: several vectors of shares fit equally well. "
                "Use a classifier that predicts every class."
            )

    def _aggregate(self, scores: Array, bags: Bags) -> Array:
        counted = self._mean_scores(scores, bags)
        size = len(self._inverse_)
        shares = (counted - self._centre_) @ self._inverse_.T + 1 / size
        if size > 2:  # with two classes, clipping is exact
            for bag in np.flatnonzero(shares.min(axis=1) < -1e-12):
                residuals = self._matrix_ - counted[bag, :, None]
                shares[bag] = simplex_minimum(residuals.T @ residuals)
        return normalised(shares) @ self._split_


class ACC(_Adjusted):
    """Adjusted classify and count: undo the classifier's out-of-fold confusion.

    Classes that the classifier cannot tell apart get equal shares, with a warning.

    Parameters
    ----------
    classifier : classifier, optional
        By default, logistic regression on the encoded and scaled table.
    rebalance : bool, default=True
        Where a class has under a third of an equal share, first rescale the probabilities to equal
        class shares. False gives the published method.
    cv : int, splitter or list of splits, default=5
        The folds. An int gives unshuffled stratified ones, fewer where a class is rare.
    n_jobs : int, optional
        The number of folds fitted at once. It never changes the result.
    verbose : bool, default=False
        Show a progress bar over the folds.

    Attributes
    ----------
    classes_ : array of shape (classes,)
        The sorted labels: the order of every vector of shares. There are ``n_classes_`` of them.
    train_prevalence_ : array of shape (classes,)
        The class shares of the training rows.
    classifier_ : classifier
        A clone, fitted on every row.
    oof_scores_ : array
        The out-of-fold predictions: positions in ``classes_`` here, and probabilities in the other
        methods with folds.
    confusion_ : array of shape (classes, classes)
        Entry (i, j) is how much of class j is counted as i, out of fold.

    See Also
    --------
    PACC : Uses the probabilities, and so varies less.
    CC : The uncorrected count.

    References
    ----------
    G. Forman (2005). Counting positives accurately despite inaccurate classification. European
    Conference on Machine Learning.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from kfc_quantify import ACC
    >>> X, y = load_iris(return_X_y=True)
    >>> ACC().fit(X, y).predict_many([X[:50], X]).round(1)
    array([[1. , 0. , 0. ],
           [0.3, 0.3, 0.3]])
    """

    _hard = True


class PACC(_Adjusted):
    """Probabilistic adjusted classify and count: `ACC` with mean probabilities for counts.

    Its fitted attributes are those of `ACC`.

    Parameters
    ----------
    classifier : classifier, optional
        By default, logistic regression on the encoded and scaled table.
    cv, n_jobs, verbose
        As in `ACC`.

    See Also
    --------
    ACC : Uses the predicted labels.
    KDEyML : Uses the whole distribution of the probabilities.

    References
    ----------
    A. Bella, C. Ferri, J. Hernández-Orallo and M. J. Ramírez-Quintana (2010). Quantification via
    probability estimators. IEEE International Conference on Data Mining.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from kfc_quantify import PACC
    >>> X, y = load_iris(return_X_y=True)
    >>> PACC().fit(X, y).predict(X[:50]).round(1)
    array([1., 0., 0.])
    """

    def __init__(
        self,
        classifier: Any = None,
        *,
        cv: Any = 5,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.classifier = classifier
        self.cv = cv
        self.n_jobs = n_jobs
        self.verbose = verbose
