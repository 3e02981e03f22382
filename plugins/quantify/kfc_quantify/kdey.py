"""Match the bag with a mixture of kernel densities of the scores (Moreo, González and del Coz)."""

import numbers
from typing import Any

import numpy as np
from scipy.special import logsumexp
from sklearn.utils import check_random_state, check_scalar

from kfc_core import Array, Rows
from kfc_core.numerics import distinct_rows, gaussian_sums, row_blocks, simplex_minimum
from kfc_quantify.aggregative import CrossFitted
from kfc_quantify.bags import Bags
from kfc_quantify.densities import Density, check_kernel
from kfc_quantify.shares import normalised
from kfc_quantify.solvers import convex_minima

#: The most kernel values that one call computes: some minutes of work.
MOST_PAIRS = 10**11
#: The automatic bandwidth is at most the published one. As a part of the scores' spread it is
#: _RATE · rows^(-1 / (classes + 1)), down to a tenth, where its bias is about 1%.
_WIDEST, _RATE, _LEAST_PART = 0.1, 2.5, 0.1


def _auto_bandwidth(scores: Array, classes: Bags) -> float:
    """Narrow the kernel as rows grow. It blurs the classes' scores but not the bag's, which
    pushes the estimate outward by about (bandwidth / spread)² of its distance from the centre.
    """
    variance = classes.means(scores**2).mean(axis=0) - classes.means(scores).mean(axis=0) ** 2
    part = max(_RATE * len(scores) ** (-1 / (len(classes) + 1)), _LEAST_PART)
    return min(_WIDEST, part * np.sqrt(max(variance.sum(), 1e-12)))


def _merged(scores: Array, bandwidth: float) -> Density:
    """Return the scores' density, with those in one cell of width h/100 merged at their mean.

    The first-order error cancels, and two classes then keep a bounded number of points.
    """
    cells = distinct_rows(np.rint(scores * (100 / bandwidth)))
    merged = Bags.by_class(cells, cells.max() + 1)
    return Density(merged.means(scores), merged.sizes, bandwidth, "gaussian")


class _KDEy(CrossFitted):
    bandwidth: Any

    def _check_params(self) -> None:
        check_kernel(self.bandwidth)

    def _fit_scores(self, scores: Array, classes: Bags) -> None:
        auto = self.bandwidth == "auto"
        self.bandwidth_ = _auto_bandwidth(scores, classes) if auto else self.bandwidth
        self.densities_ = [_merged(scores[rows], self.bandwidth_) for rows in classes]

    def _check_work(self, n_rows: int, n_points: int = 0) -> None:
        n_points = n_points or sum(len(density.points) for density in self.densities_)
        if n_rows * n_points > MOST_PAIRS:
            raise ValueError(
                f"{type(self).__name__} would compare {n_rows:,} scores with {n_points:,}, and its "
                f"limit is {MOST_PAIRS:.0e} pairs. Take a sample of the rows, or use PACC or EM."
            )

    def _log_densities(self, points: Array, floor: float) -> Array:
        """Return ln(f_c + floor) at each point, of shape (points, classes)."""
        self._check_work(len(points))
        # Logs throughout: with many classes, h^-classes overflows.
        logs = [density.log_density(points, least=floor * 1e-17) for density in self.densities_]
        return np.logaddexp(logs, np.log(floor)).T


class KDEyML(_KDEy):
    """The mixture of the classes' score densities under which the bag is most likely.

    Parameters
    ----------
    classifier : classifier, optional
        By default, logistic regression on the encoded and scaled table.
    bandwidth : "auto" or float, default="auto"
        The width of the Gaussian kernel on the probabilities. "auto" is the published 0.1, or less
        where the rows are many or their probabilities close together: a wide kernel pushes the
        estimate toward 0 or 1.
    rebalance, cv, n_jobs, verbose
        As in `ACC`.

    Attributes
    ----------
    bandwidth_ : float
        The bandwidth in use.
    densities_ : list
        Each class's density of out-of-fold probabilities. The other attributes are those of `ACC`.

    See Also
    --------
    KDEyHD, KDEyCS : Match the same densities by a divergence.
    ACC : Describes what all methods with folds share.

    References
    ----------
    A. Moreo, P. González and J. J. del Coz. Kernel density estimation for multiclass
    quantification. arXiv:2401.00490.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from kfc_quantify import KDEyML
    >>> X, y = load_iris(return_X_y=True)
    >>> KDEyML().fit(X, y).predict(X[:100]).round(1)
    array([0.5, 0.5, 0. ])
    """

    def __init__(
        self,
        classifier: Any = None,
        *,
        bandwidth: Any = "auto",
        rebalance: bool = True,
        cv: Any = 5,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        super().__init__(classifier, rebalance=rebalance, cv=cv, n_jobs=n_jobs, verbose=verbose)
        self.bandwidth = bandwidth

    def _check_params(self) -> None:
        if self.bandwidth != "auto":
            super()._check_params()

    def _aggregate(self, scores: Array, bags: Bags) -> Array:
        logs = self._log_densities(scores, 1e-12)
        relative = np.exp(logs - logs.max(axis=1, keepdims=True))
        shares = np.empty((len(bags), self.n_classes_))
        for block, likelihoods, weights in bags.padded(relative):
            shares[block] = convex_minima(_log_loss, self.n_classes_, likelihoods, weights)
        return shares


def _log_loss(p: Array, likelihoods: Array, weights: Array) -> tuple[Array, Array]:
    """Return the derivatives of -Σ_i w_i·ln f_p(i); ``likelihoods`` is (bags, classes, rows)."""
    mixture = p[:, None] @ likelihoods
    first = weights / mixture
    return -(first @ likelihoods.mT)[:, 0], (likelihoods * (first / mixture)) @ likelihoods.mT


class KDEyHD(_KDEy):
    """The mixture of score densities that is nearest to the bag's, by Hellinger distance.

    Parameters
    ----------
    classifier : classifier, optional
        By default, logistic regression on the encoded and scaled table.
    bandwidth : float, default=0.1
        The width of the Gaussian kernel on the probabilities.
    montecarlo_trials : int, default=10000
        The number of points, drawn at fit, over which the distance is integrated.
    random_state : int or RandomState, optional
        Seeds those points.
    rebalance, cv, n_jobs, verbose
        As in `ACC`.

    Attributes
    ----------
    points_ : array of shape (montecarlo_trials, classes)
        The points of the integral. The other attributes are those of `KDEyML`.

    See Also
    --------
    KDEyML : Matches the same densities without random points, and cites the paper.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from kfc_quantify import KDEyHD
    >>> X, y = load_iris(return_X_y=True)
    >>> KDEyHD(random_state=0).fit(X, y).predict(X[:100]).round(1)
    array([0.5, 0.5, 0. ])
    """

    def __init__(
        self,
        classifier: Any = None,
        *,
        bandwidth: float = 0.1,
        montecarlo_trials: int = 10000,
        rebalance: bool = True,
        cv: Any = 5,
        n_jobs: int | None = None,
        verbose: bool = False,
        random_state: Any = None,
    ) -> None:
        super().__init__(classifier, rebalance=rebalance, cv=cv, n_jobs=n_jobs, verbose=verbose)
        self.bandwidth = bandwidth
        self.montecarlo_trials = montecarlo_trials
        self.random_state = random_state

    def _check_params(self) -> None:
        super()._check_params()
        trials = self.montecarlo_trials
        check_scalar(trials, "montecarlo_trials", numbers.Integral, min_val=self.n_classes_)

    def _fit(self, X: Rows, y: Array, groups: Rows = None) -> None:
        # Kept, so that the refits of a bootstrap draw the same noise.
        self._seed_ = check_random_state(self.random_state).randint(2**31 - 1)
        super()._fit(X, y, groups)

    def _fit_scores(self, scores: Array, classes: Bags) -> None:
        super()._fit_scores(scores, classes)
        rng = np.random.default_rng(self._seed_)
        count = self.montecarlo_trials // len(classes)
        # Evenly spaced ranks draw every kernel its due number of times, which lowers the variance.
        ranks = (np.arange(count) + rng.random()) / count
        centres = [d.points[np.cumsum(d.weights)[:-1].searchsorted(ranks)] for d in self.densities_]
        self.points_ = rng.normal(np.concatenate(centres), self.bandwidth)
        logs = self._log_densities(self.points_, 1e-10)
        self._log_reference_ = logsumexp(logs, axis=1) - np.log(len(classes))
        self._ratios_ = np.ascontiguousarray(np.exp(logs.T - self._log_reference_))

    def _aggregate(self, scores: Array, bags: Bags) -> Array:
        self._check_work(len(scores), len(self.points_))
        scale = np.exp(-self.densities_[0].log_scale - self._log_reference_)
        floor = 1e-10 * np.exp(-self._log_reference_)
        shares = []
        for part in row_blocks(len(bags), max(len(scores), len(self.points_)), cells=2**22):
            roots = np.sqrt(self._kernel_means(scores, bags[part]) * scale + floor)
            for block in row_blocks(len(roots), self._ratios_.size, cells=2**18):
                shares.append(convex_minima(self._hellinger, self.n_classes_, roots[block]))
        return np.concatenate(shares)

    def _kernel_means(self, scores: Array, bags: Bags) -> Array:
        """Return each bag's mean kernel at each point, of shape (bags, points)."""
        scores, bags = bags.compact(scores)
        gamma = 0.5 / self.densities_[0].bandwidth ** 2
        # Where bags share rows, compute each kernel once: it costs about 50 multiplications.
        if len(bags.rows) > len(scores) * (1 + len(bags) / 50):
            weights = bags.weights(len(scores)).toarray().T
            return gaussian_sums(self.points_, scores, weights, gamma).T
        each = [(scores[rows], np.full(len(rows), 1 / len(rows))) for rows in bags]
        return np.array([gaussian_sums(self.points_, *bag, gamma) for bag in each])

    def _hellinger(self, p: Array, roots: Array) -> tuple[Array, Array]:
        """Return the derivatives of mean_z (√(f_p/r) - roots)², where roots = √(g/r)."""
        ratios, count = self._ratios_, self._ratios_.shape[1]
        mixture = p @ ratios
        first = roots / np.sqrt(mixture)
        hessian = (ratios * (first / mixture)[:, None]) @ ratios.T
        return (1 - first) @ ratios.T / count, hessian / (2 * count)


class KDEyCS(_KDEy):
    """The mixture of score densities that is nearest to the bag's, by Cauchy-Schwarz divergence.

    Its fitted attributes are those of `KDEyML`.

    Parameters
    ----------
    classifier : classifier, optional
        By default, logistic regression on the encoded and scaled table.
    bandwidth : float, default=0.1
        The width of the Gaussian kernel on the probabilities.
    rebalance, cv, n_jobs, verbose
        As in `ACC`.

    See Also
    --------
    KDEyML : Matches the same densities by likelihood, and cites the paper.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from kfc_quantify import KDEyCS
    >>> X, y = load_iris(return_X_y=True)
    >>> KDEyCS().fit(X, y).predict(X[:50]).round(1)
    array([1., 0., 0.])
    """

    def __init__(
        self,
        classifier: Any = None,
        *,
        bandwidth: float = 0.1,
        rebalance: bool = True,
        cv: Any = 5,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        super().__init__(classifier, rebalance=rebalance, cv=cv, n_jobs=n_jobs, verbose=verbose)
        self.bandwidth = bandwidth

    def _fit_scores(self, scores: Array, classes: Bags) -> None:
        super()._fit_scores(scores, classes)
        self._check_work(sum(len(density.points) for density in self.densities_))
        self._gram_ = np.array([d.weights @ self._overlaps(d.points) for d in self.densities_])
        self._inverse_ = np.linalg.pinv(self._gram_, rtol=1e-10, hermitian=True)

    def _overlaps(self, scores: Array) -> Array:
        """Return each row's mean kernel of width h√2 with each class, of shape (rows, classes)."""
        self._check_work(len(scores))
        gamma = 0.25 / self.densities_[0].bandwidth ** 2
        sums = [gaussian_sums(scores, d.points, d.weights, gamma) for d in self.densities_]
        return np.column_stack(sums)

    def _aggregate(self, scores: Array, bags: Bags) -> Array:
        overlaps = np.maximum(normalised(bags.means(self._overlaps(scores))), 1e-30)
        # The divergence ignores the scale of p, so its free minimum is gram⁻¹·overlaps.
        shares = overlaps @ self._inverse_
        for bag in np.flatnonzero(shares.min(axis=1) < 0):
            a = overlaps[bag]  # fixing aᵀp = 1 leaves a quadratic in a·p, on the simplex
            shares[bag] = simplex_minimum(self._gram_ / np.outer(a, a)) / a
        return normalised(shares)
