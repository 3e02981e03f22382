"""The regression rules as stand-alone estimators, over members or precomputed predictions."""

from collections.abc import Mapping
from typing import Any

from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score

from kfc_cobra.mixcobra import MixCobraCombiner
from kfc_cobra.regressors import GradientCobraCombiner
from kfc_cobra.stand_alone import KernelEnsemble
from kfc_core import Array, Rows


class _Regressor(RegressorMixin, KernelEnsemble):
    def predict_quantiles(
        self, X: Rows, quantiles: Rows = (0.05, 0.95), *, inputs: Rows = None
    ) -> Array:
        """Return quantiles of the target, (rows, quantiles)."""
        return self._ask("predict_quantiles", X, inputs, quantiles)


class GradientCOBRA(_Regressor):
    """Predict by a kernel average over the training rows with similar predictions.

    Parameters
    ----------
    estimators : list of estimators or of (name, estimator), or dict, optional
        The members. A string is a name that KFC's ``local_model`` takes, such as ``"ridge"``. By
        default ridge, a tree, a random forest and extra trees, which take raw tables.
    distance, kernel, n_cv, bandwidth, anchor, loss, optimizer, tolerance
        The rule's parameters, as in `GradientCobraCombiner`.
    distance_params, kernel_params, loss_params : dict, optional
        Keyword arguments of the distance, the kernel and the loss.
    as_predictions : bool, default=False
        Whether ``X`` holds precomputed predictions. ``fit`` takes the same switch.
    cv : int, float, splitter or list of splits, default=5
        The folds of the members' predictions. 0.5 is the published split into halves.
    n_jobs : int, optional
        Members and folds fitted at once, through joblib.
    verbose : bool, default=False
        Show progress bars for the members and for the tuning.
    random_state : int or RandomState, optional
        Seeds the folds, the default members and those given by name.

    Attributes
    ----------
    bandwidth_, anchor_ : float
        The values in use, given or tuned.
    optimization_outputs_ : dict
        ``optimizer``, ``loss``, the best ``bandwidth`` and its ``score``, and the ``history``.
    combiner_ : GradientCobraCombiner
        The fitted rule.
    ensemble_ : EnsembleRegressor or None
        The fitted ensemble; None with ``as_predictions=True``.
    estimators_ : list of estimators
        The fitted members, unless ``as_predictions=True``.

    See Also
    --------
    GradientCobraCombiner : The same rule, for any ensemble or KFC model.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import Ridge
    >>> from sklearn.neighbors import KNeighborsRegressor
    >>> from kfc_cobra import GradientCOBRA
    >>> X, y = load_diabetes(return_X_y=True)
    >>> model = GradientCOBRA([Ridge(), KNeighborsRegressor()], random_state=0).fit(X, y)
    >>> model.predict_quantiles(X[:3], [0.05, 0.95]).shape
    (3, 2)
    """

    _rule = GradientCobraCombiner

    def __init__(
        self,
        estimators: Any = None,
        *,
        distance: Any = "euclidean",
        kernel: Any = "rbf",
        n_cv: Any = 5,
        bandwidth: Any = "auto",
        anchor: Any = "auto",
        loss: Any = "mse",
        optimizer: str = "auto",
        tolerance: float = 0.001,
        distance_params: Mapping[str, Any] | None = None,
        kernel_params: Mapping[str, Any] | None = None,
        loss_params: Mapping[str, Any] | None = None,
        as_predictions: bool = False,
        cv: Any = 5,
        n_jobs: int | None = None,
        verbose: bool = False,
        random_state: Any = None,
    ) -> None:
        self.estimators = estimators
        self.distance = distance
        self.kernel = kernel
        self.n_cv = n_cv
        self.bandwidth = bandwidth
        self.anchor = anchor
        self.loss = loss
        self.optimizer = optimizer
        self.distance_params = distance_params
        self.kernel_params = kernel_params
        self.loss_params = loss_params
        self.as_predictions = as_predictions
        self.cv = cv
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.random_state = random_state
        self.tolerance = tolerance


class MixCOBRARegressor(_Regressor):
    """Predict by a kernel average over the training rows with similar predictions and inputs.

    With ``as_predictions=True``, pass the inputs to each method as ``inputs=``.

    Parameters
    ----------
    estimators, as_predictions, cv, n_jobs, verbose, random_state
        The members and their folds, as in `GradientCOBRA`.
    distance, kernel, n_cv, bandwidth, input_weight, anchor, loss, optimizer, tolerance
        The rule's parameters, as in `MixCobraCombiner`.
    distance_params, kernel_params, loss_params : dict, optional
        Keyword arguments of the distance, the kernel and the loss.

    Attributes
    ----------
    alpha_, beta_ : float
        What multiplies the squared distances of the inputs and of the predictions.
    bandwidth_, anchor_, optimization_outputs_, combiner_, ensemble_, estimators_
        The tuned values, the fitted rule and the members, as in `GradientCOBRA`.

    See Also
    --------
    MixCobraCombiner : The same rule, for any ensemble or KFC model.
    GradientCOBRA : Compares the predictions alone.

    Examples
    --------
    >>> from kfc_cobra import MixCOBRARegressor
    >>> P, X, y = [[5.0, 5.0]] * 20, [[0.0], [1.0]] * 10, [2.0, 8.0] * 10
    >>> model = MixCOBRARegressor().fit(P, y, as_predictions=True, inputs=X)
    >>> model.predict(P[:2], inputs=X[:2]).round()
    array([2., 8.])
    """

    _rule = MixCobraCombiner

    def __init__(
        self,
        estimators: Any = None,
        *,
        distance: Any = "euclidean",
        kernel: Any = "rbf",
        n_cv: Any = 5,
        bandwidth: Any = "auto",
        input_weight: Any = "auto",
        anchor: Any = "auto",
        loss: Any = "mse",
        optimizer: str = "auto",
        tolerance: float = 0.001,
        distance_params: Mapping[str, Any] | None = None,
        kernel_params: Mapping[str, Any] | None = None,
        loss_params: Mapping[str, Any] | None = None,
        as_predictions: bool = False,
        cv: Any = 5,
        n_jobs: int | None = None,
        verbose: bool = False,
        random_state: Any = None,
    ) -> None:
        self.estimators = estimators
        self.distance = distance
        self.kernel = kernel
        self.n_cv = n_cv
        self.bandwidth = bandwidth
        self.anchor = anchor
        self.loss = loss
        self.optimizer = optimizer
        self.distance_params = distance_params
        self.kernel_params = kernel_params
        self.loss_params = loss_params
        self.as_predictions = as_predictions
        self.cv = cv
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.random_state = random_state
        self.input_weight = input_weight
        self.tolerance = tolerance

    def score(self, X: Rows, y: Rows, sample_weight: Rows = None, *, inputs: Rows = None) -> float:
        """Return R²."""
        return r2_score(y, self.predict(X, inputs=inputs), sample_weight=sample_weight)
