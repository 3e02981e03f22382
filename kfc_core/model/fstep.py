"""The F-step: a model in each cluster of each partition."""

import functools
import numbers
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from sklearn.utils import check_scalar
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from kfc_core.arrays import Array, Rows
from kfc_core.base import atomic_fit
from kfc_core.data.checks import check_target
from kfc_core.data.labels import as_labels, classes_of
from kfc_core.ensembles.members.choice import is_batched, resolve_local_model
from kfc_core.ensembles.members.fitting import weight_keyword
from kfc_core.model import settings
from kfc_core.model.features.design import MemberTable
from kfc_core.model.local_models.fitter import RungFitter
from kfc_core.model.local_models.given import pooled_rungs, separate_rungs
from kfc_core.model.local_models.per_cluster import ClusterModels
from kfc_core.model.local_models.rungs import RungTable
from kfc_core.model.losses import BaseLoss, LogLoss, SquaredError
from kfc_core.model.numeric import check_numeric, is_auto, weighted_rows
from kfc_core.model.records import RecordEstimator
from kfc_core.model.target import Target
from kfc_core.registry.specs import check_task

Clusters = Mapping[str, Array]
_MOST_LABELS = 100_000


class FStep(RecordEstimator):
    """Fit a model in each cluster of each partition.

    Inside a KFC model with the default parameters, it fits one rung at a time; see
    `GrowingFStepProtocol`. ``fit`` takes partitions that are all given.

    Parameters
    ----------
    local_model : str or estimator, optional
        ``"logistic_regression"`` or ``"ridge"`` (the defaults, by task) are the core's linear
        models, fitted in all clusters at once. Any other name, of a plugin's or a scikit-learn
        estimator, or an instance, is cloned for each cluster. So ``"Ridge"`` is scikit-learn's.
    local_model_params : dict, optional
        Parameters of the local model, such as ``{"alpha": 3}``.
    task : {"classification", "regression"}, optional
        By default the task that the local model suits; with neither, regression if ``y`` is float.
    learning_rate : "auto" or float, default="auto"
        The share of a Newton step that a rung of the core's pooled models takes.
    pooling : bool, default=True
        Let the clusters draw on a model of all rows: the core's models correct it, rung after
        rung, and any other model is averaged with it. Otherwise each cluster stands alone, and the
        rungs are averaged.
    n_jobs : int, optional
        Partitions whose scikit-learn models are fitted at once. It never changes the result.
    random_state : int or RandomState, optional
        Seeds a local model that has no seed of its own.

    Attributes
    ----------
    models_ : dict
        Each member's models, per rung: estimators by cluster, or the core's array of coefficients,
        (clusters, 1 + slopes, outputs).
    member_names_ : list of str
    classes_ : array of shape (classes,)
        For classification.

    See Also
    --------
    KStep : Makes the partitions.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from kfc_core import FStep
    >>> X, y = load_diabetes(return_X_y=True)
    >>> clusters = {"by sex": X[:, 1] > 0}
    >>> FStep("ridge").fit(X, y, clusters).predict(X, clusters).shape
    (442, 1)
    """

    def __init__(
        self,
        local_model: Any = None,
        local_model_params: Mapping[str, Any] | None = None,
        task: str | None = None,
        *,
        learning_rate: float | str = "auto",
        pooling: bool = True,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.local_model = local_model
        self.local_model_params = local_model_params
        self.task = task
        self.learning_rate = learning_rate
        self.pooling = pooling
        self.n_jobs = n_jobs
        self.random_state = random_state

    @atomic_fit
    def fit(
        self,
        X: Rows,
        y: Rows,
        clusters: Clusters,
        sample_weight: Rows = None,
        *,
        loss: BaseLoss | None = None,
    ) -> Self:
        """Fit the local models.

        ``clusters`` maps each member's name to integer labels of shape (rows, rungs). A negative
        label, or one unseen at fit, means no cluster: the coarser models answer. ``loss`` replaces
        the squared error of the core's pooled ridge.
        """
        classify = self._classifies()
        self.task_ = self._task(as_labels(y).dtype.kind != "f" if classify is None else classify)
        model = self._resolve_model()
        if sample_weight is not None and not is_batched(model):
            weight_keyword(model, "local_model")
        if loss is not None and not self.can_grow():
            raise ValueError("Another loss than 'squared_error' needs 'ridge' with pooling=True.")
        X = check_numeric(self, X, reset=True)
        self.member_names_ = list(clusters)
        labels = self._labels(clusters, X.shape[0])
        if not all(len(ladder) and ladder.max() < _MOST_LABELS for ladder in labels):
            raise ValueError(f"Each member needs labels, below the limit of {_MOST_LABELS:,}.")
        y, classes = check_target(y, X.shape[0], labels=self.task_ == "classification"), None
        if self.task_ == "classification":
            self.classes_ = classes = classes_of(y)
        X, y, weights, rows = weighted_rows(X, y, sample_weight, labels=classes is not None)
        labels = [ladder[:, rows].astype(np.intp) for ladder in labels]
        loss = loss or (SquaredError() if classes is None else LogLoss(classes))
        Y = loss.targets(y)
        target = Target.learn(loss, classes, Y, weights)
        if not self.pooling:
            target = target.replace(bounds=(-np.inf, np.inf))
        self.fitted_: RungTable | ClusterModels
        if is_batched(model) and self.pooling:
            fitter = functools.partial(self._fitter, model.strength, settings.MAX_RUNGS)
            self.fitted_ = pooled_rungs(target, X, Y, weights, labels, fitter)
            return self
        if is_batched(model):
            self.fitted_ = separate_rungs(target, X, Y, weights, labels, model.strength)
            return self
        if self.pooling and classes is None:  # such models see raw columns, typos and all
            low, high = target.bounds
            reach = max(low, Y.min() - np.ptp(Y)), min(high, Y.max() + np.ptp(Y))
            target = target.replace(bounds=reach)
        # Other estimators than the core's get the weights as the user gave them.
        given = None if sample_weight is None else np.asarray(sample_weight, float)[rows]
        self.fitted_ = ClusterModels.fit(
            target, model, X, y, given, labels, self.pooling, self.n_jobs
        )
        return self

    def predict(self, X: Rows, clusters: Clusters) -> Array:
        """Return each member's label or value, of shape (rows, members)."""
        outputs = self._outputs(X, clusters)
        return self.classes_[outputs.argmax(axis=2)] if self._classifies() else outputs[..., 0]

    @available_if(lambda step: step._classifies() is not False)
    def predict_proba(self, X: Rows, clusters: Clusters) -> Array:
        """Return each member's class probabilities, of shape (rows, members, classes)."""
        return self._outputs(X, clusters)

    def scores(self, X: Rows, clusters: Clusters) -> Array:
        """Return each member's scores before the link and any clipping: (rows, members, outputs).

        Two classes have one output. A scikit-learn classifier's scores are its probabilities.
        """
        return self.fitted_.scores(*self._checked(X, clusters)).T

    @property
    def models_(self) -> dict[str, Any]:
        return {name: self.fitted_.by_member(i) for i, name in enumerate(self.member_names_)}

    def can_grow(self) -> bool:
        """Whether the local model is the core's, and pooled."""
        return is_batched(self._resolve_model()) and bool(self.pooling)

    def start(self) -> None:
        """Check the parameters."""
        self._strength_ = self._resolve_model().strength

    def fitter(self, table: MemberTable, max_rungs: int) -> RungFitter:
        """Return the object that fits one member's rungs."""
        return self._fitter(self._strength_, max_rungs, table)

    def keep(self, target: Target, members: Mapping[str, Any]) -> Self:
        """Store the baselines and the rungs of grown members."""
        self.task_ = self._task(target.classes is not None)
        if target.classes is not None:
            self.classes_ = target.classes
        self.member_names_ = list(members)
        self.fitted_ = RungTable.of(target, list(members.values()))
        self.n_features_in_, self._columns_ = self.fitted_.features.width, None
        return self

    def shift(self, amounts: Array) -> None:
        """Add ``amounts``, (members, outputs), to the baselines of grown members."""
        assert isinstance(self.fitted_, RungTable)
        self.fitted_.baseline += amounts

    def _fitter(self, strength: float, max_rungs: int, table: MemberTable) -> RungFitter:
        if not is_auto(self.learning_rate):
            return RungFitter(table, strength, float(self.learning_rate))
        # Few rungs must each do more, and on a long table their partitions owe less to luck.
        urgency = max(settings.MAX_RUNGS / max_rungs, 1)
        urgency *= max(table.n_train / settings.LONG_TABLE, 1)
        return RungFitter(table, strength, settings.LEARNING_RATE * urgency**settings.RATE_POWER)

    def _resolve_model(self) -> Any:
        """Check the parameters, and return a fresh local model."""
        if not isinstance(self.pooling, bool | np.bool_):
            raise ValueError(f"pooling must be True or False, got {self.pooling!r}.")
        if not is_auto(self.learning_rate):
            limits = {"min_val": 0, "max_val": 1, "include_boundaries": "right"}
            check_scalar(self.learning_rate, "learning_rate", numbers.Real, **limits)
        classify = bool(self._classifies())
        default = "logistic_regression" if classify else "ridge"
        given = default if self.local_model is None else self.local_model
        params = self.local_model_params
        return resolve_local_model(given, params, self._task(classify), self.random_state)

    def _labels(self, clusters: Clusters, n_rows: int) -> list[Array]:
        """Return each member's labels as (rungs, rows)."""
        if not clusters or set(clusters) != set(self.member_names_):
            raise ValueError(
                f"clusters must have the keys {self.member_names_}, got {[*clusters]}."
            )
        ladders = [np.asarray(clusters[name]) for name in self.member_names_]
        for name, labels in zip(self.member_names_, ladders, strict=True):
            if labels.dtype.kind not in "iub" or labels.ndim not in (1, 2) or len(labels) != n_rows:
                raise ValueError(
                    f"clusters[{name!r}] must be integers of shape ({n_rows}, rungs), got "
                    f"{labels.dtype} of shape {labels.shape}."
                )
        return [labels.T if labels.ndim == 2 else labels[None] for labels in ladders]

    def _outputs(self, X: Rows, clusters: Clusters) -> Array:
        X, labels = self._checked(X, clusters)
        return self.fitted_.predictions(X, labels).T

    def _checked(self, X: Rows, clusters: Clusters) -> tuple[Rows, list[Array]]:
        check_is_fitted(self, "fitted_")
        X = check_numeric(self, X, reset=False)
        labels, depths = self._labels(clusters, X.shape[0]), [*map(len, self.fitted_.members)]
        if any(len(ladder) < depth for ladder, depth in zip(labels, depths, strict=True)):
            raise ValueError(f"The members have {depths} rungs, got {[*map(len, labels)]}.")
        return X, [ladder[:depth] for ladder, depth in zip(labels, depths, strict=True)]

    def _classifies(self) -> bool | None:
        """Whether the task is classification, or None while nothing says."""
        task = vars(self).get("task_", self.task)
        check_task(task)
        if task is not None or self.local_model is None:
            return None if task is None else task == "classification"
        suits = []
        for classify in (True, False):
            try:
                resolve_local_model(self.local_model, None, self._task(classify))
            except ValueError:
                continue
            suits.append(classify)
        return suits[0] if len(suits) == 1 else None

    @staticmethod
    def _task(classify: bool) -> str:
        return "classification" if classify else "regression"
