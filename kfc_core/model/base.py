"""What the KFC classifier and regressor share: the fit, and the members' predictions."""

import numbers
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.utils import Tags, check_random_state, check_scalar
from sklearn.utils.validation import check_is_fitted

from kfc_core.arrays import Array, Rows
from kfc_core.combining.reading import one_hot
from kfc_core.data.rows import take_rows
from kfc_core.data.splits import Folds, group_numbers, is_share
from kfc_core.data.table import TableEncoder, periods_of
from kfc_core.ensembles.combined import (
    CombinedEstimator,
    MemberOutputs,
    Needs,
    Training,
    gather_folds,
    layout_rows,
)
from kfc_core.ensembles.intervals import MOST_NOISE_COLUMNS
from kfc_core.ensembles.residuals import of_members
from kfc_core.model.constraints import monotonic_signs
from kfc_core.model.draws import written_out
from kfc_core.model.explaining.background import learn_background
from kfc_core.model.explaining.explain import explain
from kfc_core.model.explaining.explanations import Explanations
from kfc_core.model.explaining.importances import importances
from kfc_core.model.explaining.summary import held_out_scores, summary
from kfc_core.model.fstep import FStep
from kfc_core.model.kstep import KStep
from kfc_core.model.limits import check_size, check_size_early
from kfc_core.model.losses import BaseLoss
from kfc_core.model.numeric import is_auto
from kfc_core.model.steps import FittedSteps, HeldOut, StepsPlan, can_grow, fresh_step
from kfc_core.numerics.blocks import dense
from kfc_core.numerics.jobs import map_rows, run_jobs
from kfc_core.protocols import CStepProtocol, FStepProtocol, KStepProtocol

if TYPE_CHECKING:
    import pandas as pd

#: Local models that stand alone get one cluster for this many rows, and between these numbers.
_ROWS_PER_MODEL, _SEPARATE_CLUSTERS = 150, (2, 8)


class BaseKFC(CombinedEstimator):
    """The KFC procedure. A subclass has the parameters, and says which loss it minimises."""

    _how_to_hold_out = (
        "on enough rows; and with another local_model, scaling or pooling, set cv to a "
        "splitter, such as KFold(3, shuffle=True)"
    )

    divergences: Any
    local_model: Any
    local_model_params: Any
    n_clusters: Any
    max_rungs: Any
    learning_rate: Any
    max_leaf_nodes: Any
    scaling: str | None
    pooling: bool
    monotonic_cst: Any
    cstep: Any

    def explain(self, X: Rows, *, label: Any = None) -> Explanations:
        """Share each row's score out among the columns, from one baseline.

        Parameters
        ----------
        X : table of shape (rows, columns)
            The rows to explain, with the columns of the fit.
        label : optional
            The class whose score is explained. By default ``classes_[1]`` of two classes, and each
            row's prediction among more.

        Returns
        -------
        Explanations
            A sequence with one `Explanation` per row; see its ``to_frame`` and ``baseline``.
        """
        self._check_new(X)
        return explain(self, X, label)

    def summary(self) -> "pd.DataFrame":
        """Return a table of each member's held-out scores and number of rungs.

        ``oof_score`` is accuracy or R², and is missing if no rows were held out. The table has two
        more attributes, and prints their leading entries below itself: ``importances``, by column,
        and ``pairs``, the strongest interactions.
        """
        check_is_fitted(self, "member_names_")
        return summary(self)

    @property
    def feature_importances_(self) -> Array:
        """Each of the user's columns' root mean square contribution, as a share of all of them."""
        check_is_fitted(self, "member_names_")
        return importances(self)

    def _make_loss(self) -> BaseLoss:
        raise NotImplementedError

    def _check_training(self, X: Rows, y: Rows, sample_weight: Rows, groups: Rows) -> Training:
        check_size_early(X, y if self._task == "classification" else None)
        if not is_auto(self.max_rungs):
            check_scalar(self.max_rungs, "max_rungs", numbers.Integral, min_val=1)
        data = super()._check_training(X, y, sample_weight, groups)
        check_size(data.X, getattr(self, "classes_", None))
        if groups is not None and not group_numbers(groups, len(data.y)).any():
            raise ValueError("groups needs two groups or more.")
        return data

    def _weights(self, data: Training) -> Array | None:
        """Return how much each row matters, which may be more than its count."""
        return data.sample_weight

    def _fit_members(self, data: Training, needs: Needs) -> tuple[Training, MemberOutputs]:
        seed, classes = self._seed(), getattr(self, "classes_", None)
        kstep, fstep = self._make_steps(seed)
        grows = can_grow(kstep) and can_grow(fstep)

        # Encode
        self._fit_encoders(data, needs, "codes" if grows else "indicators")
        self._signs_ = self._check_constraints(grows)
        inputs = self._inputs(data.X) if needs.inputs else None
        data, origins = self._encoded_draws(data, kstep)

        # K and F: on all rows, and on each fold whose predictions are needed
        if self.kstep is None and is_auto(self.n_clusters) and not can_grow(fstep):
            # Models that stand alone need many rows each: one short rung.
            kstep.n_clusters = int(np.clip(len(data.y) // _ROWS_PER_MODEL, *_SEPARATE_CLUSTERS))
        by_splitter = not (self.cv is None or isinstance(self.cv, numbers.Real))
        for_intervals = by_splitter and not grows and classes is None
        tests_folds = needs.out_of_fold or is_share(self.cv) or for_intervals
        folds = self._make_folds(data, needs, seed) if tests_folds or by_splitter else Folds([])
        plan = StepsPlan(
            kstep,
            fstep,
            grows,
            data,
            classes,
            loss=self._make_loss(),
            n_levels=np.where(self._signs_, 0, self.encoder_.n_levels_),
            signs=self._signs_,
            periods=periods_of(self.encoder_),
            max_rungs=self.max_rungs,
            user_splits=folds.splits if by_splitter else [],
            seed=int(check_random_state(seed).randint(2**31 - 1)),
        )
        tested = folds.splits if tests_folds else []
        fits = self._fit_steps(plan, [None] * folds.refit + [train for train, _ in tested])
        self._keep(fits[0], data)

        # What C learns from
        if tested:
            outputs = self._from_folds(fits[folds.refit :], folds, data, needs)
        else:
            outputs = self._from_one_fit(fits[0], data, needs)
        return data, replace(outputs, inputs=take_rows(take_rows(inputs, origins), outputs.rows))

    def _fit_encoders(self, data: Training, needs: Needs, categories: str) -> None:
        """Learn the encoding, which never looks at the target."""
        self.encoder_ = TableEncoder(categories).fit(data.X, sample_weight=data.sample_weight)
        if not len(self.encoder_.sources_):
            raise ValueError(
                "No column can be learned from: each holds text in which no value occurs twice. "
                "Turn free text into numbers first, for instance with TfidfVectorizer."
            )
        self._input_encoder_ = self.encoder_
        if needs.inputs and self.encoder_.n_levels_.any():
            # A combiner that measures distances between rows must not take codes for amounts.
            self._input_encoder_ = TableEncoder().fit(data.X, None, data.sample_weight, warn=False)

    def _encoded_draws(self, given: Training, kstep: Any) -> tuple[Training, Array | None]:
        """Return an encoded row for each independent draw, and the given row that it comes from."""
        data = Training(self._encode(given.X, kstep), given.y, self._weights(given), given.groups)
        if given.groups is not None:  # they say which rows belong together
            return data, None
        # A list of splits, like PredefinedSplit, names the rows as they were given.
        by_position = np.iterable(self.cv) or hasattr(self.cv, "test_fold")
        is_category = self.encoder_.n_levels_ > 0
        return written_out(data, given.sample_weight, is_category, in_place=by_position)

    def _keep(self, final: FittedSteps, data: Training) -> None:
        self.kstep_, self.fstep_, self._known_classes_ = final.kstep, final.fstep, final.classes
        self.member_names_ = list(self.fstep_.models_)
        self._mean_scores_ = final.mean_scores
        self._importances_: list[float] = []
        self._background_, self._rare_values_ = learn_background(
            data.X, data.sample_weight, self.encoder_.n_levels_
        )

    def _from_folds(
        self, fits: list[FittedSteps], folds: Folds, data: Training, needs: Needs
    ) -> MemberOutputs:
        """Return the members' out-of-fold predictions, and score the members on them."""
        classes = getattr(self, "classes_", None)
        parts = [
            steps.read(data.X[test], needs.reads, classes)
            for steps, (_, test) in zip(fits, folds.splits, strict=True)
        ]
        predictions = gather_folds(folds, parts)
        P = predictions.get("probabilities", next(iter(predictions.values())))
        if P.ndim == 2:
            P = P[..., None] if classes is None else one_hot(P, classes)
        self._score_members([HeldOut(folds.rows, member) for member in P.swapaxes(0, 1)], data)
        return MemberOutputs(predictions, rows=folds.rows, held_out=True)

    def _from_one_fit(self, steps: FittedSteps, data: Training, needs: Needs) -> MemberOutputs:
        """Without folds, scores and residuals come from the rows that each member held out."""
        classes, rows = getattr(self, "classes_", None), layout_rows(data)
        self._score_members(steps.held_out or [], data)
        residuals = None
        if steps.held_out and classes is None:
            residuals = of_members(
                steps.held_out,
                data.y,
                lambda at: steps.read(data.X[at], ["values"], None)["values"],
            )
        predictions = steps.read(data.X[rows], needs.reads, classes)
        return MemberOutputs(predictions, rows=rows, residuals=residuals)

    def _score_members(self, held_out: list[HeldOut], data: Training) -> None:
        classes = getattr(self, "classes_", None)
        self._held_out_scores_ = held_out_scores(held_out, data.y, data.sample_weight, classes)
        self.oof_scores_ = self._held_out_scores_.get("oof_score")

    def _noise_columns(self, X: Rows, fit: bool = False) -> tuple[Array, Array]:
        table = X if fit else self.encoder_.transform(X, warn=False)
        if table.shape[1] > MOST_NOISE_COLUMNS:
            return np.empty((table.shape[0], 0)), np.arange(0)
        table = dense(table)
        if fit:  # no step in a constrained column may enter the scale of the noise
            table = table * (self._signs_ == 0)
        return table, self.encoder_.n_levels_

    def _is_constrained(self) -> bool:
        return bool(self._signs_.any())

    def _fit_steps(self, plan: StepsPlan, trains: list[Array | None]) -> list[FittedSteps]:
        """Fit the steps on each set of rows. A lone fit has the jobs for its members."""
        title = "Fitting KFC" if self.verbose else None
        if len(trains) == 1 and plan.grows:
            return [plan.fit(trains[0], self.n_jobs, title)]
        jobs = [(plan, train, 1, None) for train in trains]
        return run_jobs(StepsPlan.fit, jobs, n_jobs=self.n_jobs, progress=title)

    def _check_constraints(self, grows: bool) -> Array:
        signs = monotonic_signs(self.monotonic_cst, self.encoder_)
        if not signs.any():
            return signs
        if len(getattr(self, "classes_", ())) > 2:
            raise ValueError(f"monotonic_cst needs two classes, and y has {len(self.classes_)}.")
        if not grows:
            raise ValueError("monotonic_cst needs the default scaling, pooling and local_model.")
        if not getattr(cstep := self._make_cstep(), "keeps_order", False):
            raise ValueError(
                "monotonic_cst needs a combiner whose answer never falls when a member's rises, "
                f"such as 'mean' or 'soft_vote', got {getattr(cstep, 'combiner', cstep)!r}."
            )
        return signs

    def _predict_members(self, X: Rows, needs: Needs) -> MemberOutputs:
        blocks = list(self._read_blocks(X, needs))
        joined = {kind: np.concatenate([block[kind] for block in blocks]) for kind in needs.reads}
        return MemberOutputs(joined, self._inputs(X) if needs.inputs else None)

    def _output_blocks(self, X: Rows) -> Iterable[MemberOutputs]:
        needs = self._needs_
        if needs.inputs or self.cstep is not None:  # the user's step may look at the whole batch
            return [self._predict_members(X, needs)]
        return map(MemberOutputs, self._read_blocks(X, needs))

    def _read_blocks(self, table: Rows, needs: Needs) -> Iterable[dict[str, Array]]:
        steps = FittedSteps(self.kstep_, self.fstep_, self._known_classes_)
        read = partial(steps.read, reads=needs.reads, classes=getattr(self, "classes_", None))
        return map_rows(read, self._encode(table, self.kstep_), self.n_jobs)

    def _inputs(self, table: Rows) -> Rows:
        return self._input_encoder_.transform(table, warn=False)

    def _encode(self, table: Rows, kstep: Any) -> Rows:
        X = self.encoder_.transform(table)
        # The K-step would refuse a value too, but it knows the columns only by number.
        if getattr(kstep, "scaling", "") is None and hasattr(kstep, "check_table"):
            named = hasattr(table, "columns")
            kstep.check_table(X, self.encoder_.get_feature_names_out() if named else None)
        return X

    def _make_steps(self, seed: int | None) -> tuple[Any, Any]:
        """Return the unfitted K and F steps."""
        fstep = self._users_step("fstep", FStepProtocol) or FStep(
            self.local_model,
            self.local_model_params,
            self._task,
            learning_rate=self.learning_rate,
            pooling=self.pooling,
            random_state=seed,
        )
        kstep = self._users_step("kstep", KStepProtocol) or KStep(
            self.divergences,
            self.n_clusters,
            max_leaf_nodes=self.max_leaf_nodes,
            scaling=self.scaling,
            task=self._task,
            random_state=seed,
        )
        return kstep, fstep

    def _make_cstep(self) -> Any:
        given = self._users_step("cstep", CStepProtocol)
        return super()._make_cstep() if given is None else given

    def _users_step(self, name: str, protocol: type) -> Any:
        """Return a clone of the step that the user gave, if any, seeded unless it has its own."""
        given = getattr(self, name)
        if given is None:
            return None
        if isinstance(given, type) or not all(
            hasattr(given, method) for method in ("fit", "predict")
        ):
            raise TypeError(
                f"{name} must be an object that meets {protocol.__name__}, got {given!r}."
            )
        step = fresh_step(given)
        params = step.get_params(deep=True) if hasattr(step, "get_params") else {}
        offered = {"random_state": self.random_state, "task": self._task}
        # A wrapper's parameters end in those of the step inside it.
        unset = {
            key: offered[last]
            for key, value in params.items()
            if value is None and (last := key.rpartition("__")[2]) in offered
        }
        if unset:
            step.set_params(**unset)
        return step

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags
