"""The KFC estimators."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin, clone
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from kfc_core.arrays import Array, Rows
from kfc_core.clustering.kstep import DIVERGENCES, KStep, check_domains
from kfc_core.estimators.combined import (
    CombinedEstimator,
    MemberOutputs,
    Needs,
    Training,
    gather_folds,
    layout_rows,
)
from kfc_core.estimators.kfc_rounds import Round, fit_rounds
from kfc_core.estimators.limits import check_size, check_size_early
from kfc_core.folds.rows import take_rows
from kfc_core.inputs.table import TableEncoder
from kfc_core.inspection import explanation, summary
from kfc_core.local_models.choice import is_batched
from kfc_core.local_models.fstep import FStep
from kfc_core.numerics.blocks import row_blocks
from kfc_core.protocols import CStepProtocol, FStepProtocol, KStepProtocol

if TYPE_CHECKING:
    import pandas as pd


class _KFC(CombinedEstimator):
    """What the classifier and the regressor share. The defaults here are the classifier's."""

    def __init__(
        self,
        divergences: Any = DIVERGENCES,
        local_model: Any = "logistic_regression",
        combiner: Any = "soft_vote",
        *,
        n_clusters: Any = "auto",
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

    def explain(self, X: Rows, *, label: Any = None) -> explanation.Explanations:
        """Say for each row how its prediction came about.

        Parameters
        ----------
        X : table of shape (rows, columns)
        label : optional
            The class whose score is split into contributions. By default each row's prediction.

        Returns
        -------
        Explanations
            A sequence with one `Explanation` per row.
        """
        return explanation.explain(self, X, label)

    def summary(self) -> "pd.DataFrame":
        """Return a table of each divergence's out-of-fold score, rungs and blend weights.

        The score is accuracy or R², and is missing if nothing needed folds.
        """
        check_is_fitted(self, "member_names_")
        return summary.summary(self)

    @property
    def feature_importances_(self) -> Array:
        """Each of the user's columns' mean absolute contribution, as a share of all of them."""
        check_is_fitted(self, "member_names_")
        if self._importances_ is None:
            raise AttributeError("feature_importances_ needs linear local models.")
        return self._importances_

    def _check_training(self, X: Rows, y: Rows, sample_weight: Rows, groups: Rows) -> Training:
        check_size_early(X, y if self._task == "classification" else None)
        return super()._check_training(X, y, sample_weight, groups)

    def _fit_members(self, data: Training, needs: Needs) -> MemberOutputs:
        seed, classes = self._seed(), getattr(self, "classes_", None)
        kstep, fstep = self._make_steps(data, seed)
        check_size(data.X, classes)
        self.encoder_ = TableEncoder().fit(data.X)
        if not len(self.encoder_.sources_):
            raise ValueError(
                "No column can be learned from: each holds text in which no value occurs twice. "
                "Turn free text into numbers first, for instance with TfidfVectorizer."
            )
        data = replace(data, X=self._encode(data.X, kstep))
        folds = self._make_folds(data, needs, seed)
        final, tested = fit_rounds(
            kstep, fstep, data, classes, folds, needs.out_of_fold, self.n_jobs, self.verbose
        )
        self._round_ = replace(final, held_out=None)
        self.member_names_ = list(self.fstep_.models_)
        self._importances_ = explanation.importances(self, data.X, data.y, data.sample_weight)
        held_out = [one.held_out for one in tested if one.held_out is not None]
        self.oof_scores_ = summary.held_out_scores(self.fstep_, held_out)

        if not needs.out_of_fold and folds.refit:
            rows = layout_rows(data)
            predictions = final.read(data.X[rows], needs.reads, classes)
        else:
            rows, pairs = folds.rows, zip(tested, folds.splits, strict=True)
            parts = [one.read(data.X[test], needs.reads, classes) for one, (_, test) in pairs]
            predictions = gather_folds(folds, parts)
            if self.oof_scores_ is None:
                P, weights = next(iter(predictions.values())), take_rows(data.sample_weight, rows)
                self.oof_scores_ = summary.member_scores(P, data.y[rows], weights, classes)
        return MemberOutputs(predictions, data.X[rows] if needs.inputs else None, rows)

    def _predict_members(self, X: Rows, needs: Needs) -> MemberOutputs:
        return self._outputs(self._encode(X, self.kstep_), needs)

    def _output_blocks(self, X: Rows) -> Iterator[MemberOutputs]:
        """Predict in blocks, so that memory does not hold rows times members times classes."""
        X, width = self._encode(X, self.kstep_), len(getattr(self, "classes_", ()))
        step = X.shape[0] if self.cstep is not None else 2**14 if width <= 100 else 2**12
        for rows in row_blocks(X.shape[0], 1, step):
            yield self._outputs(X[rows], self._needs_)

    def _outputs(self, X: Rows, needs: Needs) -> MemberOutputs:
        predictions = self._round_.read(X, needs.reads, getattr(self, "classes_", None))
        return MemberOutputs(predictions, X if needs.inputs else None)

    @property
    def kstep_(self) -> Any:
        return self._final().kstep

    @property
    def fstep_(self) -> Any:
        return self._final().fstep

    def _final(self) -> Round:
        check_is_fitted(self, "_round_")
        return self._round_

    def _encode(self, table: Rows, kstep: Any) -> Rows:
        X = self.encoder_.transform(table)
        if isinstance(kstep, KStep) and kstep.scaling is None and hasattr(table, "columns"):
            # The K-step would refuse too, but it knows the columns only by number.
            divergences = getattr(kstep, "divergences_", None) or kstep.resolve_divergences()
            check_domains(divergences, X, self.encoder_.get_feature_names_out())
        return X

    def _make_steps(self, data: Training, seed: int | None) -> tuple[Any, Any]:
        """Return the unfitted K and F steps, with their parameters checked."""
        fstep, n_clusters = self._own_step("fstep", FStepProtocol), self.n_clusters
        if fstep is None:
            fstep = FStep(
                self.local_model,
                self.local_model_params,
                self._task,
                pooling=self.pooling,
                random_state=seed,
            )
        ladder = False
        if isinstance(fstep, FStep):
            fstep.set_params(task=self._task)
            model = fstep.resolve_model(weighted=data.sample_weight is not None)
            ladder = is_batched(model) and fstep.pooling
        if isinstance(n_clusters, str) and n_clusters == "auto" and not ladder:
            # Models that stand alone need many rows each: one short rung.
            n_clusters = int(np.clip(len(data.y) // 150, 2, 8))
        kstep = self._own_step("kstep", KStepProtocol)
        if kstep is None:
            kstep = KStep(
                self.divergences,
                n_clusters,
                scaling=self.scaling,
                task=self._task,
                random_state=seed,
            )
        if isinstance(kstep, KStep):
            kstep.set_params(task=self._task).resolve_divergences()
        return kstep, fstep

    def _make_cstep(self) -> Any:
        own = self._own_step("cstep", CStepProtocol)
        return super()._make_cstep() if own is None else own

    def _own_step(self, name: str, protocol: type) -> Any:
        """Return a clone of the step that the user gave, if any, seeded unless it has its own."""
        given = getattr(self, name)
        if given is None:
            return None
        if not isinstance(given, protocol) or isinstance(given, type):
            raise TypeError(
                f"{name} must be an object that meets {protocol.__name__}, got {given!r}."
            )
        step = clone(given, safe=False)
        params = step.get_params(deep=False) if hasattr(step, "get_params") else {}
        offered = {"random_state": self.random_state, "task": self._task}
        if unset := {key: item for key, item in offered.items() if params.get(key, False) is None}:
            step.set_params(**unset)
        return step

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags


class KFCClassifier(ClassifierMixin, _KFC):
    """Classify by the KFC procedure: partition, fit a model per cluster, and combine.

    It takes tables as they are: arrays, pandas or polars frames with text, dates and gaps, or
    sparse matrices. The published procedure (Has, Fischer and Mougeot) is ``n_clusters=3,
    scaling=None, pooling=False, cv=0.5``.

    Parameters
    ----------
    divergences : sequence of str or BaseDivergence
        One member for each.
    local_model : str or estimator, default="logistic_regression"
        The core's own batched model; or the name of a plugin's or a scikit-learn estimator, or an
        instance, which is cloned and fitted in each cluster.
    combiner : str or BaseCombiner, default="soft_vote"
    n_clusters : "auto", int or list of int, default="auto"
        The rungs of each divergence's ladder. ``"auto"`` is a ladder from coarse to fine for the
        core's pooled models, and one short rung for any other.
    scaling : {"learned", "standard", None}, default="learned"
        The coordinates to cluster in; see `KStep`.
    pooling : bool, default=True
        Blend the global models and the rungs out of fold; see `FStep`.
    cv : int, float, splitter or list of splits, default=3
        The folds for the blend and the combiner. An int gives shuffled, stratified folds, grouped
        if ``fit`` gets groups. A share such as 0.5 fits the members on that part, with no refit.
    combiner_params, local_model_params : dict, optional
    kstep, fstep, cstep : object, optional
        Your own step, which replaces that step and its parameters; see ``kfc_core.protocols``.
    n_jobs : int, optional
        Folds, or on a long table divergences, fitted at once through joblib.
        It never changes the model.
    verbose : bool, default=False
        Show a progress bar.
    random_state : int or RandomState, optional

    Attributes
    ----------
    encoder_ : TableEncoder
        Makes the numeric table that the steps take.
    kstep_, fstep_, cstep_
        The fitted steps.
    member_names_ : list of str
    oof_scores_ : array of shape (members,) or None
    feature_importances_ : array of shape (columns,)

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from kfc_core import KFCClassifier
    >>> X, y = load_wine(return_X_y=True)
    >>> KFCClassifier(random_state=0).fit(X, y).predict(X[[0, 100]])
    array([0, 1])
    """


class KFCRegressor(RegressorMixin, _KFC):
    """Regress by the KFC procedure: partition, fit a model per cluster, and combine.

    The parameters and attributes are those of `KFCClassifier`, with ``local_model="ridge"`` and
    ``combiner="mean"``. With pooling, the members' values are held within the range of the
    training targets, widened by a quarter on each side.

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
        super().__init__(
            divergences=divergences,
            local_model=local_model,
            combiner=combiner,
            n_clusters=n_clusters,
            scaling=scaling,
            pooling=pooling,
            cv=cv,
            combiner_params=combiner_params,
            local_model_params=local_model_params,
            kstep=kstep,
            fstep=fstep,
            cstep=cstep,
            n_jobs=n_jobs,
            verbose=verbose,
            random_state=random_state,
        )
