"""The F-step: a model in each cluster, and for each member a blend of its rungs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from kfc_core.arrays import Array, Rows
from kfc_core.base import Estimator, atomic_fit
from kfc_core.features.scaler import spread_rows
from kfc_core.folds.rows import take_rows
from kfc_core.folds.splits import make_folds
from kfc_core.inputs.checks import check_sample_weight, check_target
from kfc_core.inputs.labels import as_labels, classes_of, encode_votes
from kfc_core.inputs.numeric import check_numeric, weighted_rows
from kfc_core.local_models.choice import is_batched, resolve_local_model
from kfc_core.local_models.linear import LinearModels
from kfc_core.local_models.per_cluster import ClusterModels
from kfc_core.members.fitting import weight_keyword
from kfc_core.numerics.blocks import row_blocks

Clusters = Mapping[str, Array]
_MOST_LABELS = 100_000


@dataclass(frozen=True)
class HeldOut:
    """Each stage's scores, (stages, members, rows, outputs), for rows that a fold did not see."""

    stages: Array
    y: Array
    weights: Array


class FStep(Estimator):
    """Fit a model in each cluster of each partition.

    Parameters
    ----------
    local_model : str or estimator, optional
        ``"logistic_regression"`` or ``"ridge"`` (the defaults, by task), the name of a plugin's or
        a scikit-learn estimator, or an instance.
    local_model_params : dict, optional
    task : {"classification", "regression"}, optional
        By default the task that the local model suits; with neither, regression if ``y`` is float.
    pooling : bool, default=True
        Blend the global models and the rungs, with weights learned out of fold. The core's own
        models are also shrunk toward the coarser ones. Otherwise each cluster stands alone, and
        the rungs are averaged.
    cv : int, splitter or list of splits, default=3
        The folds for the blend.
    n_jobs : int, optional
        Threads for a long table, through joblib. It never changes the result.
    random_state : int or RandomState, optional

    Attributes
    ----------
    models_ : dict
        Each member's models, per rung: estimators by cluster, or the core's array of coefficients.
    blend_ : dict of str to float
        The weight of each stage. The weights sum to 1, and the members share them.
    temperature_ : float
        What multiplies the blended class scores, to calibrate them.
    """

    def __init__(
        self,
        local_model: Any = None,
        local_model_params: Mapping[str, Any] | None = None,
        task: str | None = None,
        *,
        pooling: bool = True,
        cv: Any = 3,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.local_model = local_model
        self.local_model_params = local_model_params
        self.task = task
        self.pooling = pooling
        self.cv = cv
        self.n_jobs = n_jobs
        self.random_state = random_state

    @atomic_fit
    def fit(self, X: Rows, y: Rows, clusters: Clusters, sample_weight: Rows = None) -> Self:
        """Fit the local models, and the blend on folds of the same clusters.

        ``clusters`` maps each member's name to integer labels of shape (rows, rungs). A negative
        label, or one unseen at fit, means no cluster: the coarser models answer.
        """
        self.fit_unblended(X, y, clusters, sample_weight)
        if not self.pooling:
            return self
        X = check_numeric(self, X, reset=False)
        classes = getattr(self, "classes_", None)
        y = check_target(y, X.shape[0], labels=classes is not None)
        weights = check_sample_weight(sample_weight, len(y))
        folds = make_folds(
            self.cv, X, y, stratify=classes is not None, random_state=self.random_state
        )

        def part(rows: Array) -> tuple[Any, ...]:
            own = {name: np.asarray(labels)[rows] for name, labels in clusters.items()}
            return X[rows], y[rows], own, take_rows(weights, rows)

        held_out = []
        for train, test in folds.splits:
            fold = clone(self).fit_unblended(*part(train), classes=classes)
            held_out.append(fold.hold_out(*part(test[fold.blend_rows(y[test])])))
        self.set_blend(self.learn_blend(held_out))
        return self

    def predict(self, X: Rows, clusters: Clusters) -> Array:
        """Return each member's label or value, of shape (rows, members)."""
        outputs = self._outputs(X, clusters)
        return self.classes_[outputs.argmax(axis=2)] if self._classifies() else outputs[..., 0]

    @available_if(lambda step: step._classifies() is not False)
    def predict_proba(self, X: Rows, clusters: Clusters) -> Array:
        """Return each member's class probabilities, of shape (rows, members, classes)."""
        return self._outputs(X, clusters)

    @property
    def models_(self) -> dict[str, Any]:
        return {name: self.fitted_.by_member(i) for i, name in enumerate(self.member_names_)}

    # The pieces of fit follow. KFC calls them itself, as its folds have clusters of their own.

    def fit_unblended(
        self, X: Rows, y: Rows, clusters: Clusters, sample_weight: Rows = None, classes: Rows = None
    ) -> Self:
        """Fit the local models. With pooling, ``set_blend`` must follow."""
        classify = self._classifies()
        self.task_ = self._task(as_labels(y).dtype.kind != "f" if classify is None else classify)
        model = self.resolve_model(weighted=sample_weight is not None)
        X = check_numeric(self, X, reset=True)
        self.member_names_ = list(clusters)
        labels = self.stack(clusters, X.shape[0])
        self.n_rungs_ = len(labels)
        y = check_target(y, X.shape[0], labels=self.task_ == "classification")
        if self.task_ == "classification":
            self.classes_ = classes = classes_of(y) if classes is None else classes
        X, y, weights, rows = weighted_rows(X, y, sample_weight, labels=classes is not None)
        # Other estimators than the core's get the weights as the user gave them.
        given = None if sample_weight is None else np.asarray(sample_weight, float)[rows]
        kind: Any = LinearModels if is_batched(model) else ClusterModels
        self.fitted_: LinearModels | ClusterModels = kind.fit(
            model,
            X,
            y,
            labels[..., rows],
            weights if is_batched(model) else given,
            classes,
            self.pooling,
            self.n_jobs,
        )
        self.blend_ = dict.fromkeys(self._rung_names(), 1 / len(labels))
        self.temperature_ = 1.0
        return self

    def blend_rows(self, y: Array) -> Array | slice:
        """Return which of a fold's test rows, with these targets, are enough for a blend."""
        if not self._classifies():
            return spread_rows(len(y), 20_000)
        counts = np.bincount(encode_votes(y, self.classes_)[0])
        rarity = len(y) / max(len(y) - counts.max(), 1)
        return spread_rows(len(y), int(max(2500, 60_000 / len(self.classes_), 1000 * rarity)))

    def hold_out(self, X: Rows, y: Array, clusters: Clusters, weights: Array | None) -> HeldOut:
        """Return the stages' scores for rows that this step did not see."""
        stages = self.fitted_.stages(X, self.stack(clusters, len(y), self.n_rungs_))
        return HeldOut(stages, y, np.ones(len(y)) if weights is None else weights)

    def learn_blend(self, held_out: Sequence[HeldOut]) -> Array:
        """Return the stages' weights. With nothing held out, all goes to the plain global model."""
        count = len(self.fitted_.global_stages) + self.n_rungs_
        weights = np.concatenate([np.empty(0), *(part.weights for part in held_out)])
        if not weights.any():
            return np.eye(count)[len(self.fitted_.global_stages) // 2]
        stages = np.concatenate([_padded(part.stages, count).mean(axis=1) for part in held_out], 1)
        y = np.concatenate([part.y for part in held_out])
        return self.fitted_.learn_blend(stages, y, weights / weights[weights > 0].mean())

    def set_blend(self, shares: Array) -> None:
        """Multiply the stages' weights into the models."""
        names = [*self.fitted_.global_stages, *self._rung_names()]
        shares = np.bincount(np.minimum(np.arange(len(shares)), len(names) - 1), shares, len(names))
        self.fitted_ = self.fitted_.blended(shares)
        self.temperature_ = float(shares.sum())
        self.blend_ = dict(zip(names, (shares / shares.sum()).tolist(), strict=True))

    def blend_held_out(self, part: HeldOut) -> Array:
        """Return the held-out rows' values or probabilities, (members, rows, outputs)."""
        shares = np.array(list(self.blend_.values())) * self.temperature_
        scores = np.tensordot(
            shares.astype(part.stages.dtype), _padded(part.stages, len(shares)), 1
        )
        return self.fitted_.finish(scores.astype(np.float64))

    def resolve_model(self, *, weighted: bool = False) -> Any:
        """Check the parameters, and return a fresh local model."""
        if not isinstance(self.pooling, bool | np.bool_):
            raise ValueError(f"pooling must be True or False, got {self.pooling!r}.")
        classify = bool(self._classifies())
        default = "logistic_regression" if classify else "ridge"
        given = default if self.local_model is None else self.local_model
        params = self.local_model_params
        model = resolve_local_model(given, params, self._task(classify), self.random_state)
        if weighted and not is_batched(model):
            weight_keyword(model, "local_model")
        return model

    def stack(self, clusters: Clusters, n_rows: int, depth: int | None = None) -> Array:
        """Return the labels as (rungs, members, rows). A short ladder repeats its last rung."""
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
        ladders = [labels.T if labels.ndim == 2 else labels[None] for labels in ladders]
        if depth is None:
            depth = max(map(len, ladders))
            if max(labels.max() for labels in ladders) >= _MOST_LABELS:
                raise ValueError(f"Cluster labels must stay below the limit of {_MOST_LABELS:,}.")
        stacked = np.empty((depth, len(ladders), n_rows), np.result_type(np.int16, *ladders))
        for member, labels in enumerate(ladders):
            stacked[:, member] = _padded(labels, depth)
        return stacked

    def _outputs(self, X: Rows, clusters: Clusters) -> Array:
        check_is_fitted(self, "fitted_")
        X = check_numeric(self, X, reset=False)
        labels = self.stack(clusters, X.shape[0], self.fitted_.depth)
        shape = X.shape[0], labels.shape[1], len(self.classes_) if self._classifies() else 1
        outputs = np.empty(shape)
        for rows in row_blocks(X.shape[0], 1, cells=2**14):
            scores = self.fitted_.scores(X[rows], labels[..., rows])
            outputs[rows] = self.fitted_.finish(scores).transpose(1, 0, 2)
        return outputs

    def _rung_names(self) -> list[str]:
        return [f"rung {rung + 1}" for rung in range(self.n_rungs_)]

    def _classifies(self) -> bool | None:
        """Whether the task is classification, or None while nothing says."""
        task = vars(self).get("task_", self.task)
        if task not in (None, "classification", "regression"):
            raise ValueError(f"task must be 'classification' or 'regression', got {task!r}.")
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


def _padded(ladder: Array, length: int) -> Array:
    """Cut the first axis to a length, or repeat its last entry."""
    if len(ladder) >= length:
        return ladder[:length]
    return ladder[np.minimum(np.arange(length), len(ladder) - 1)]
