"""The KFC estimators."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin

from kfc_core.arrays import Array, Rows
from kfc_core.ensembles.combined import Training
from kfc_core.model.base import BaseKFC
from kfc_core.model.constraints import class_weights, without_mistake
from kfc_core.model.kstep import DIVERGENCES
from kfc_core.model.losses import BaseLoss, LogLoss, resolve_loss


class KFCClassifier(ClassifierMixin, BaseKFC):
    """Classify by the KFC procedure: partition, fit a model per cluster, and combine.

    Each member is gradient boosting whose base learners are clusterwise linear models. Each round
    adds a *rung*: a partition by a few columns, with a small linear model in each cluster. It takes
    tables as they are: arrays, pandas or polars frames with categories, dates and missing values,
    or sparse matrices. The published procedure is
    ``n_clusters=3, scaling=None, pooling=False, cv=0.5``.

    Parameters
    ----------
    divergences : sequence of str or BaseDivergence, default=("euclidean", "gkl", "logistic", "is")
        One member for each. A member's clusters are those of its divergence.
    local_model : str or estimator, default="logistic_regression"
        The model in each cluster. The default is the core's own, which grows rung by rung. Any
        other name, of a plugin's or a scikit-learn estimator, or an instance, is cloned and fitted
        in each cluster of one partition.
    combiner : str or BaseCombiner, default="soft_vote"
        Turns the members' predictions into one; ``kfc plugins`` lists the names. One that learns
        is fitted on the folds of ``cv``, each of which costs another fit.
    n_clusters : "auto", int or list of int, default="auto"
        ``"auto"`` lets the residuals choose each rung. An int gives one partition of all columns
        into that many clusters, and a list one partition of each size.
    max_rungs : "auto" or int, default="auto"
        The most rungs that a member may try; held-out rows stop it sooner. A small number takes
        longer steps, and is faster. ``"auto"`` is a few hundred, and fewer with many classes.
    learning_rate : "auto" or float, default="auto"
        The share of its Newton step that a tree takes, from 0 to 1; other rungs take theirs in
        proportion. A smaller one gives more rungs, and often a slightly better model.
    max_leaf_nodes : "auto" or int, default="auto"
        The most leaves of a tree. ``"auto"`` follows the number of rows.
    class_weight : dict or "balanced", optional
        Multiplies the weight of each class's rows. The probabilities shift with it.
    monotonic_cst : dict or array-like of shape (columns,), optional
        For two classes: 1 where the probability of ``classes_[1]`` may only rise with a numeric
        column, -1 where it may only fall, and 0 elsewhere. A dict goes by column name.
    scaling : {"learned", "standard", None}, default="learned"
        The coordinates to cluster in; see `KStep`. Only the default grows rung by rung.
    pooling : bool, default=True
        Whether the clusters' models draw on a model of all rows; see `FStep`.
    cv : int, float, splitter or list of splits, default=3
        The folds for a combiner that learns; an int gives shuffled ones, grouped if ``fit`` gets
        groups. A share such as 0.5 fits the members on that part, with no refit. A splitter's last
        split also tells the members when to stop: pass ``TimeSeriesSplit`` for rows in time order.
    combiner_params, local_model_params : dict, optional
        Parameters of the combiner and of the local model.
    kstep, fstep, cstep : object, optional
        Your own step, which replaces that step and its parameters; see `KStepProtocol`.
    n_jobs : int, optional
        Members, or folds, fitted at once through joblib, and threads that predict a long table.
        It never changes an answer.
    verbose : bool, default=False
        Show a progress bar.
    random_state : int or RandomState, optional
        Seeds the partitions and the held-out rows.

    Attributes
    ----------
    classes_ : array of shape (classes,)
        The sorted labels.
    encoder_ : TableEncoder
        Makes the numeric table that the steps take.
    kstep_, fstep_, cstep_
        The fitted steps.
    member_names_ : list of str
        The divergences' names.
    oof_scores_ : array of shape (members,) or None
        Each member's accuracy on the rows that it held out, if any.
    feature_importances_ : array of shape (columns,)
        Each column's share of the contributions; see ``explain``.
    n_features_in_ : int
        The number of columns at fit.
    feature_names_in_ : array of shape (columns,)
        If the columns have names, all text.

    See Also
    --------
    KFCRegressor : The same for regression.
    EnsembleClassifier : Combine models of your own.

    References
    ----------
    S. Has, A. Fischer and M. Mougeot, "KFC: A clusterwise supervised learning procedure based on
    the aggregation of distances", Journal of Statistical Computation and Simulation, 2021.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from kfc_core import KFCClassifier
    >>> X, y = load_wine(return_X_y=True)
    >>> KFCClassifier(random_state=0).fit(X, y).predict(X[[0, 100]])
    array([0, 1])
    """

    def __init__(
        self,
        divergences: Any = DIVERGENCES,
        local_model: Any = "logistic_regression",
        combiner: Any = "soft_vote",
        *,
        n_clusters: Any = "auto",
        max_rungs: int | str = "auto",
        learning_rate: float | str = "auto",
        max_leaf_nodes: int | str = "auto",
        class_weight: Any = None,
        monotonic_cst: Any = None,
        scaling: str | None = "learned",
        pooling: bool = True,
        cv: Any = 3,
        combiner_params: Mapping[str, Any] | None = None,
        local_model_params: Mapping[str, Any] | None = None,
        kstep: Any = None,
        fstep: Any = None,
        cstep: Any = None,
        n_jobs: int | None = None,
        verbose: bool = False,
        random_state: Any = None,
    ) -> None:
        self.divergences = divergences
        self.local_model = local_model
        self.combiner = combiner
        self.n_clusters = n_clusters
        self.max_rungs = max_rungs
        self.learning_rate = learning_rate
        self.max_leaf_nodes = max_leaf_nodes
        self.class_weight = class_weight
        self.monotonic_cst = monotonic_cst
        self.scaling = scaling
        self.pooling = pooling
        self.cv = cv
        self.combiner_params = combiner_params
        self.local_model_params = local_model_params
        self.kstep = kstep
        self.fstep = fstep
        self.cstep = cstep
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.random_state = random_state

    def _make_loss(self) -> BaseLoss:
        return LogLoss(self.classes_)

    def _weights(self, data: Training) -> Array | None:
        if self.class_weight is None:
            return data.sample_weight
        given = np.ones(len(data.y)) if data.sample_weight is None else data.sample_weight
        return given * class_weights(self.class_weight, data.y, self.classes_, given)


class KFCRegressor(RegressorMixin, BaseKFC):
    """Regress by the KFC procedure: partition, fit a model per cluster, and combine.

    Each member is gradient boosting whose base learners are clusterwise linear models. Each round
    adds a *rung*: a partition by a few columns, with a small linear model in each cluster. It takes
    tables as they are: arrays, pandas or polars frames with categories, dates and missing values,
    or sparse matrices. The published procedure is
    ``n_clusters=3, scaling=None, pooling=False, cv=0.5``.

    Parameters
    ----------
    divergences : sequence of str or BaseDivergence, default=("euclidean", "gkl", "logistic", "is")
        One member for each. A member's clusters are those of its divergence.
    local_model : str or estimator, default="ridge"
        The model in each cluster. The default is the core's own, which grows rung by rung. Any
        other name, of a plugin's or a scikit-learn estimator, or an instance, is cloned and fitted
        in each cluster of one partition.
    combiner : str or BaseCombiner, default="mean"
        Turns the members' predictions into one; ``kfc plugins`` lists the names. One that learns
        is fitted on the folds of ``cv``, each of which costs another fit.
    n_clusters : "auto", int or list of int, default="auto"
        ``"auto"`` lets the residuals choose each rung. An int gives one partition of all columns
        into that many clusters, and a list one partition of each size.
    max_rungs : "auto" or int, default="auto"
        The most rungs that a member may try; held-out rows stop it sooner. A small number takes
        longer steps, and is faster. ``"auto"`` is a few hundred.
    learning_rate : "auto" or float, default="auto"
        The share of its Newton step that a tree takes, from 0 to 1; other rungs take theirs in
        proportion. A smaller one gives more rungs, and often a slightly better model.
    max_leaf_nodes : "auto" or int, default="auto"
        The most leaves of a tree. ``"auto"`` follows the number of rows.
    loss : str or BaseLoss, default="squared_error"
        ``"squared_error"``, ``"absolute_error"``, ``"quantile"``, or with a log link
        ``"poisson"``, ``"gamma"`` or ``"tweedie"``.
    loss_params : dict, optional
        ``{"quantile": 0.9}`` for the quantile loss, or ``{"power": 1.5}`` for Tweedie's.
    monotonic_cst : dict or array-like of shape (columns,), optional
        1 where the prediction may only rise with a numeric column,
        -1 where it may only fall, and 0 elsewhere. A dict goes by column name.
    scaling : {"learned", "standard", None}, default="learned"
        The coordinates to cluster in; see `KStep`. Only the default grows rung by rung.
    pooling : bool, default=True
        Whether the clusters' models draw on a model of all rows; see `FStep`.
    cv : int, float, splitter or list of splits, default=3
        The folds for a combiner that learns; an int gives shuffled ones, grouped if ``fit`` gets
        groups. A share such as 0.5 fits the members on that part, with no refit. A splitter's last
        split also tells the members when to stop: pass ``TimeSeriesSplit`` for rows in time order.
    combiner_params, local_model_params : dict, optional
        Parameters of the combiner and of the local model.
    kstep, fstep, cstep : object, optional
        Your own step, which replaces that step and its parameters; see `KStepProtocol`.
    n_jobs : int, optional
        Members, or folds, fitted at once through joblib, and threads that predict a long table.
        It never changes an answer.
    verbose : bool, default=False
        Show a progress bar.
    random_state : int or RandomState, optional
        Seeds the partitions and the held-out rows.

    Attributes
    ----------
    encoder_ : TableEncoder
        Makes the numeric table that the steps take.
    kstep_, fstep_, cstep_
        The fitted steps.
    member_names_ : list of str
        The divergences' names.
    oof_scores_ : array of shape (members,) or None
        Each member's R² on the rows that it held out, if any.
    feature_importances_ : array of shape (columns,)
        Each column's share of the contributions; see ``explain``.
    n_features_in_ : int
        The number of columns at fit.
    feature_names_in_ : array of shape (columns,)
        If the columns have names, all text.

    See Also
    --------
    KFCClassifier : The same for classification.
    EnsembleRegressor : Combine models of your own.

    References
    ----------
    S. Has, A. Fischer and M. Mougeot, "KFC: A clusterwise supervised learning procedure based on
    the aggregation of distances", Journal of Statistical Computation and Simulation, 2021.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from kfc_core import KFCRegressor
    >>> X, y = load_diabetes(return_X_y=True)
    >>> KFCRegressor(random_state=0).fit(X, y).predict(X[:3]).shape
    (3,)
    """

    def __init__(
        self,
        divergences: Any = DIVERGENCES,
        local_model: Any = "ridge",
        combiner: Any = "mean",
        *,
        n_clusters: Any = "auto",
        max_rungs: int | str = "auto",
        learning_rate: float | str = "auto",
        max_leaf_nodes: int | str = "auto",
        loss: str | BaseLoss = "squared_error",
        loss_params: Mapping[str, Any] | None = None,
        monotonic_cst: Any = None,
        scaling: str | None = "learned",
        pooling: bool = True,
        cv: Any = 3,
        combiner_params: Mapping[str, Any] | None = None,
        local_model_params: Mapping[str, Any] | None = None,
        kstep: Any = None,
        fstep: Any = None,
        cstep: Any = None,
        n_jobs: int | None = None,
        verbose: bool = False,
        random_state: Any = None,
    ) -> None:
        self.divergences = divergences
        self.local_model = local_model
        self.combiner = combiner
        self.n_clusters = n_clusters
        self.max_rungs = max_rungs
        self.learning_rate = learning_rate
        self.max_leaf_nodes = max_leaf_nodes
        self.loss = loss
        self.loss_params = loss_params
        self.monotonic_cst = monotonic_cst
        self.scaling = scaling
        self.pooling = pooling
        self.cv = cv
        self.combiner_params = combiner_params
        self.local_model_params = local_model_params
        self.kstep = kstep
        self.fstep = fstep
        self.cstep = cstep
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.random_state = random_state

    def _combine(self, method: str, X: Rows, *args: Any) -> Array:
        values = super()._combine(method, X, *args)
        if self._bounds_ is None or method != "predict":
            return values
        return np.clip(values, *self._bounds_)

    def _make_loss(self) -> BaseLoss:
        return resolve_loss(self.loss, self.loss_params)

    def _check_training(self, X: Rows, y: Rows, sample_weight: Rows, groups: Rows) -> Training:
        data = super()._check_training(X, y, sample_weight, groups)
        loss = self._make_loss()
        loss.targets(data.y)
        learns = getattr(self._make_cstep(), "requires_fit", True)
        if learns and not loss.predicts_mean:
            raise ValueError(
                f"A combiner that learns aims at the mean, and so would undo loss={self.loss!r}. "
                "Use 'mean' or 'median'."
            )
        y = without_mistake(data.y)
        # The members keep within the target's bounds, but a combiner that learns may not.
        self._bounds_ = loss.bounds(loss.targets(y)) if learns and self.pooling else None
        self._target_deviation_ = float(y.std()) or 1.0
        return replace(data, y=y)
