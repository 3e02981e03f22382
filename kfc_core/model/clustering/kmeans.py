"""Bregman k-means as a scikit-learn estimator."""

import numbers
from typing import Any, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.utils import Tags, check_array, check_random_state, check_scalar
from sklearn.utils.validation import check_is_fitted, validate_data

from kfc_core.arrays import Array, Rows
from kfc_core.base import Estimator, atomic_fit
from kfc_core.data.checks import check_columns, check_sample_weight
from kfc_core.model.clustering.lloyd import Lloyd, inside, lifted, nearest, planes
from kfc_core.model.divergences import BaseDivergence, resolve_divergence
from kfc_core.numerics.blocks import row_blocks


class BregmanKMeans(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, Estimator):
    """K-means for any Bregman divergence (Banerjee et al., 2005).

    Parameters
    ----------
    n_clusters : int, default=8
        The number of centres.
    divergence : str or BaseDivergence, default="euclidean"
        ``"euclidean"``, ``"gkl"``, ``"logistic"``, ``"is"``, ``"exponential"``, ``"polynomial"``,
        a plugin's name, or an instance. Values outside its domain are refused.
    init : {"k-means++", "random"} or array of shape (n_clusters, columns), default="k-means++"
        How the first centres are drawn, or the centres themselves.
    n_init : int or "auto", default="auto"
        Starts, of which the best is kept. ``"auto"`` is 3 for k-means++ and 10 for random rows.
    max_iter : int, default=300
        The most rounds of Lloyd's algorithm in one start.
    tol : float, default=1e-4
        Stop when a round lowers the distortion by less than this share.
    random_state : int or RandomState, optional
        Seeds the first centres.

    Attributes
    ----------
    cluster_centers_ : array of shape (n_clusters, columns)
        The mean of each cluster.
    labels_ : array of shape (rows,)
        Each training row's cluster.
    inertia_ : float
        The weighted sum of each row's divergence from its centre.
    n_iter_ : int
        The rounds of the start that was kept.
    divergence_ : BaseDivergence
        The divergence that was used.

    See Also
    --------
    KStep : Partitions a table once per divergence.
    BaseDivergence : For a divergence of your own.

    References
    ----------
    A. Banerjee, S. Merugu, I. Dhillon and J. Ghosh, "Clustering with Bregman Divergences", Journal
    of Machine Learning Research 6, 2005.

    Examples
    --------
    >>> from kfc_core import BregmanKMeans
    >>> X = [[1.0], [3.0], [100.0], [300.0]]
    >>> BregmanKMeans(2, divergence="is", init=[[1.0], [100.0]]).fit(X).cluster_centers_
    array([[  2.],
           [200.]])
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        divergence: str | BaseDivergence = "euclidean",
        init: Any = "k-means++",
        n_init: int | str = "auto",
        max_iter: int = 300,
        tol: float = 1e-4,
        random_state: Any = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.divergence = divergence
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state

    @atomic_fit
    def fit(self, X: Rows, y: Rows = None, sample_weight: Rows = None) -> Self:
        """Find the centres. ``y`` is ignored."""
        check_scalar(self.n_clusters, "n_clusters", numbers.Integral, min_val=1)
        check_scalar(self.max_iter, "max_iter", numbers.Integral, min_val=1)
        check_scalar(self.tol, "tol", numbers.Real, min_val=0)
        if self.n_init != "auto":
            check_scalar(self.n_init, "n_init", numbers.Integral, min_val=1)
        self.divergence_ = resolve_divergence(self.divergence)
        X = self._checked(X, reset=True)
        weights = self._weights(sample_weight, X)
        used = slice(None) if weights.all() else np.flatnonzero(weights)
        if len(weights[used]) < self.n_clusters:
            raise ValueError(
                f"n_samples={len(weights[used])} should be >= n_clusters={self.n_clusters}."
            )
        lloyd = Lloyd(X[used], self.divergence_, weights[used])
        self.cluster_centers_, _, self.n_iter_ = self._search(lloyd)
        self._n_features_out = self.n_clusters
        self.labels_ = self._assign(X)
        self.inertia_ = lloyd.distortion(self.labels_[used], self.cluster_centers_)
        return self

    def predict(self, X: Rows) -> Array:
        """Return the index of each row's nearest centre."""
        return self._assign(self._checked(X, reset=False))

    def transform(self, X: Rows) -> Array:
        """Return each row's divergence from each centre, of shape (rows, n_clusters)."""
        X = self._checked(X, reset=False)
        origin, scorer = self._planes()
        return np.maximum(self.divergence_(X, origin)[:, None] - (scorer @ lifted(X, origin)).T, 0)

    def score(self, X: Rows, y: Rows = None, sample_weight: Rows = None) -> float:
        """Return minus the summed divergence of the rows from their nearest centres."""
        X = self._checked(X, reset=False)
        centres = self.cluster_centers_[self._assign(X)]
        return -float(self._weights(sample_weight, X) @ self.divergence_(X, centres))

    def _search(self, lloyd: Lloyd) -> tuple[Array, float, int]:
        rng, limits = check_random_state(self.random_state), (self.max_iter, self.tol)
        if not isinstance(self.init, str):
            start = check_array(self.init, dtype=np.float64, input_name="init")
            if start.shape != (shape := (self.n_clusters, self.n_features_in_)):
                raise ValueError(f"init must have shape {shape}, got {start.shape}.")
            self.divergence_.check(start)
            return lloyd.run(start, *limits, rng)
        defaults = {"k-means++": 3, "random": 10}
        if self.init not in defaults:
            raise ValueError(f"init must be 'k-means++', 'random' or an array, got {self.init!r}.")
        starts = defaults[self.init] if self.n_init == "auto" else int(self.n_init)
        if self.init == "k-means++":
            return lloyd.best_of(self.n_clusters, starts, *limits, rng)
        draws = [rng.choice(len(lloyd.X), self.n_clusters, replace=False) for _ in range(starts)]
        return min((lloyd.run(lloyd.X[rows], *limits, rng) for rows in draws), key=lambda r: r[1])

    def _planes(self) -> tuple[Array, Array]:
        origin = inside(self.cluster_centers_.mean(axis=0), self.divergence_)
        return origin, planes(self.cluster_centers_, origin, self.divergence_)

    def _assign(self, X: Array) -> Array:
        origin, scorer = self._planes()
        blocks = row_blocks(len(X), X.shape[1], cells=2**15)
        return np.concatenate([nearest(lifted(X[rows], origin), scorer) for rows in blocks])

    def _checked(self, X: Rows, *, reset: bool) -> Array:
        if not reset:
            check_is_fitted(self, "cluster_centers_")
        if hasattr(X, "columns"):
            check_columns(self, X, reset=reset)
        X = validate_data(self, X, reset=reset, dtype=np.float64, order="C" if reset else None)
        self.divergence_.check(X, getattr(self, "feature_names_in_", None))
        return X

    @staticmethod
    def _weights(sample_weight: Rows, X: Array) -> Array:
        weights = check_sample_weight(sample_weight, len(X))
        return np.ones(len(X)) if weights is None else weights

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = self.divergence in ("gkl", "logistic", "is")
        return tags
