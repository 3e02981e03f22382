"""MixCOBRA, as a combiner for both tasks."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.decomposition import TruncatedSVD
from sklearn.preprocessing import StandardScaler

from kfc_cobra.base import FARTHEST, KernelCombiner, positive_numbers
from kfc_cobra.distances import Metric, Mixed, Numeric, Votes
from kfc_cobra.kernels import Kernel
from kfc_core import Array, Rows, TableEncoder

#: The inputs' part of a typical distance, against the predictions' part, that a search tries.
_BALANCES = (0.0, 0.03, 0.3, 3.0, 30.0)
_MOST_COLUMNS, _COMPONENTS = 256, 64


class MixCobraCombiner(KernelCombiner):
    """A kernel rule that compares the rows' inputs as well as the members' predictions.

    Row i weighs k(α·e_i² + β·d_i²). Here e_i is the distance between standardised inputs, and d_i²
    is that of `GradientCobraCombiner` or, for classification, the number of differing votes. KFC
    and the ensembles supply the inputs; alone, pass ``inputs=`` to every method. More than 256
    input columns are projected on their 64 main directions. The rule is Fischer and Mougeot's
    MixCOBRA (2019).

    Parameters
    ----------
    bandwidth : "auto", float or list of float, default="auto"
        β, an inverse width: larger is more local. Of a list, the best is taken.
    input_weight : "auto" or float, default="auto"
        α / β. 1 is the one-parameter form, and 0 ignores the inputs.
    distance, kernel, n_cv, anchor, loss, optimizer, verbose, random_state
        As in `GradientCobraCombiner`. For classification the anchor is the members' vote, and
        ``"mse"`` is the Brier score.
    distance_params, kernel_params, loss_params : dict, optional
        Keyword arguments of the distance, the kernel and the loss.
    tolerance : float, default=0.001
        The error allowed for speed on 4,096 rows or more: a share of the target's standard
        deviation, or a probability. 0 keeps every sum exact.
    task : {"classification", "regression"}, optional
        By default that of the estimator, or else inferred from the data.

    Attributes
    ----------
    alpha_, beta_, input_weight_, bandwidth_, anchor_ : float
        The values in use, given or tuned.
    optimization_outputs_ : dict
        The record of the search, as in `GradientCobraCombiner`.

    See Also
    --------
    MixCOBRARegressor : This rule as an estimator that fits its own members.
    GradientCobraCombiner, CobraClassifierCombiner : Compare the predictions alone.

    Examples
    --------
    >>> from kfc_cobra import MixCobraCombiner
    >>> votes, inputs, y = [["a", "b"]] * 20, [[0.0], [1.0]] * 10, ["a", "b"] * 10
    >>> rule = MixCobraCombiner().fit(votes, y, inputs=inputs)
    >>> rule.predict(votes[:2], inputs=[[0.9], [0.1]]).tolist()
    ['b', 'a']
    """

    def __init__(
        self,
        distance: Any = "euclidean",
        kernel: Any = "rbf",
        n_cv: Any = 5,
        *,
        bandwidth: Any = "auto",
        input_weight: Any = "auto",
        anchor: Any = "auto",
        loss: Any = "mse",
        optimizer: str = "auto",
        tolerance: float = 0.001,
        distance_params: Mapping[str, Any] | None = None,
        kernel_params: Mapping[str, Any] | None = None,
        loss_params: Mapping[str, Any] | None = None,
        task: str | None = None,
        verbose: bool = False,
        random_state: Any = None,
    ) -> None:
        self.distance = distance
        self.kernel = kernel
        self.n_cv = n_cv
        self.bandwidth = bandwidth
        self.input_weight = input_weight
        self.anchor = anchor
        self.loss = loss
        self.optimizer = optimizer
        self.tolerance = tolerance
        self.distance_params = distance_params
        self.kernel_params = kernel_params
        self.loss_params = loss_params
        self.task = task
        self.verbose = verbose
        self.random_state = random_state

    def _fit(
        self,
        P: Array,
        y: Array,
        sample_weight: Array | None = None,
        groups: Any = None,
        inputs: Rows = None,
    ) -> None:
        if self.task_ == "regression":
            self._learn_units(P, sample_weight)
        self._learn_inputs(_required(inputs), sample_weight)
        rows = self._joined(P, inputs)
        kernel = Kernel.resolve(self.kernel, self.kernel_params)
        metrics = self._metrics(rows, P.shape[1], kernel)
        bandwidths = positive_numbers("bandwidth", self.bandwidth)
        self._learn(rows, y, sample_weight, groups, metrics, kernel, bandwidths)
        self.input_weight_ = getattr(self.smoother_.choice.window.metric, "input_weight", 0.0)
        self.alpha_, self.beta_ = self.bandwidth_ * self.input_weight_, self.bandwidth_

    def combine(self, P: Array, inputs: Rows = None) -> Array:
        return self._answer(self._joined(P, inputs))

    def _proba(self, P: Array, inputs: Rows = None) -> Array:
        return self.smoother_.proba(self._joined(P, inputs))

    def _quantiles(self, P: Array, quantiles: Array, inputs: Rows = None) -> Array:
        return self.smoother_.quantiles(self._joined(P, inputs), quantiles)

    def _metrics(self, rows: Array, members: int, kernel: Kernel) -> list[Metric]:
        given = self.distance, self.distance_params, kernel
        inputs = Numeric.resolve(rows.shape[1] - members, *given)
        predictions: Numeric | Votes = Numeric.resolve(members, *given)
        if self.task_ == "classification":
            predictions = Votes.counting(members)
        weights = [self.input_weight]
        if self.input_weight == "auto":
            P, X = np.hsplit(rows[:: len(rows) // 200 + 1], [members])
            apart = predictions(P, P).mean(), inputs(X, X).mean()
            ratio = apart[0] / apart[1] if min(apart) > 1e-12 else 1.0
            weights = [float(ratio * balance) for balance in _BALANCES]
        return [Mixed(predictions, inputs, weight) if weight else predictions for weight in weights]

    def _learn_inputs(self, inputs: Rows, weights: Array | None) -> None:
        self.encoder_ = TableEncoder().fit(inputs)
        X = self._encoded(inputs)
        self.scaler_ = StandardScaler(with_mean=False).set_output(transform="default")
        self.scaler_.fit(X, sample_weight=weights)
        self.directions_ = None
        if X.shape[1] > _MOST_COLUMNS:
            some = self.scaler_.transform(X[:: X.shape[0] // 20_000 + 1])
            svd = TruncatedSVD(min(_COMPONENTS, X.shape[0]), random_state=self._seed())
            with np.errstate(invalid="ignore", divide="ignore"):  # constant inputs explain 0 / 0
                self.directions_ = (svd.fit(some).components_ / self.scaler_.scale_).T

    def _encoded(self, inputs: Rows) -> Rows:
        X = self.encoder_.transform(inputs)
        if not X.shape[1]:  # only columns of IDs
            return np.zeros((X.shape[0], 1))
        return X.toarray() if sparse.issparse(X) and X.shape[1] <= _MOST_COLUMNS else X

    def _joined(self, P: Array, inputs: Rows) -> Array:
        """Return the members' predictions followed by the standardised inputs."""
        X, mean = self._encoded(_required(inputs)), self.scaler_.mean_
        if self.directions_ is None:
            Z = (X - mean) / self.scaler_.scale_
        else:
            Z = X @ self.directions_ - mean @ self.directions_
        return np.hstack([self._rows(P), np.clip(Z, -FARTHEST, FARTHEST, out=Z)])


def _required(inputs: Rows) -> Rows:
    if inputs is None:
        raise ValueError(
            "mixcobra compares the rows' inputs too: pass them as inputs=. With predictions "
            "alone, use gradientcobra or combined_classifier."
        )
    return inputs
