"""How both ensembles fit their members and read them."""

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from joblib import cpu_count, effective_n_jobs
from sklearn.base import is_classifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import FeatureUnion, make_pipeline
from sklearn.utils import Bunch, Tags, get_tags
from sklearn.utils.validation import check_is_fitted, check_memory

from kfc_core.arrays import Array, Rows
from kfc_core.base import atomic_fit
from kfc_core.cloning import fresh_copy
from kfc_core.combining.reading import probability_method, read_member
from kfc_core.data.frames import refuse_other_tables
from kfc_core.data.labels import stack_labels
from kfc_core.data.rows import count_rows, take_rows
from kfc_core.data.splits import Folds, is_share
from kfc_core.data.table import TableEncoder
from kfc_core.ensembles import ensemble_summary
from kfc_core.ensembles.cache import key_of
from kfc_core.ensembles.combined import (
    CombinedEstimator,
    MemberOutputs,
    Needs,
    Training,
    gather_folds,
    layout_rows,
)
from kfc_core.ensembles.intervals import MOST_NOISE_COLUMNS
from kfc_core.ensembles.members.choice import resolve_local_model
from kfc_core.ensembles.members.fold_average import FoldAverage
from kfc_core.ensembles.members.given import (
    check_names,
    has_tags,
    may_do,
    named_members,
    shared_classes,
)
from kfc_core.ensembles.members.jobs import Result, blaming, run_member
from kfc_core.ensembles.members.routing import consumed, route
from kfc_core.numerics.blocks import dense
from kfc_core.numerics.jobs import run_jobs


def _side_by_side(columns: list[Array], kind: str) -> Array:
    # Each member stays contiguous: that is a plain copy, and sums over members run fastest on it.
    return stack_labels(columns) if kind == "labels" else np.stack(columns).swapaxes(0, 1)


def _abstains(answer: Array) -> bool:
    return bool(pd.isna(answer).any() if answer.ndim == 1 else not answer.any(axis=1).all())


def _member_by_name(name: str, task: str, seed: int | None) -> Any:
    """Return the model that ``local_model`` means by a name, behind an encoder for raw tables."""
    model = resolve_local_model(name, None, task, seed)
    if not hasattr(model, "predict"):  # the core's own linear models exist only inside KFC
        model = Ridge() if task == "regression" else LogisticRegression(max_iter=1000)
    return make_pipeline(TableEncoder(), model)


def _cache_folder(memory: Any) -> Path | None:
    """Return a folder inside joblib's own, so that ``Memory.clear`` empties it."""
    memory = check_memory(os.fspath(memory) if isinstance(memory, os.PathLike) else memory)
    store = getattr(memory, "store_backend", None)
    return store and Path(store.location, "kfc").absolute()


class BaseEnsemble(CombinedEstimator):
    _how_to_hold_out = "with refit=False, or with a combiner that learns, such as 'hedged_stacking'"

    estimators: Any
    refit: bool
    memory: Any

    @atomic_fit
    def fit(
        self, X: Rows, y: Rows, sample_weight: Rows = None, groups: Rows = None, **params: Any
    ) -> Self:
        """Fit the members, and the combiner on their out-of-fold predictions.

        Parameters
        ----------
        X : table of shape (rows, columns)
            Whatever the members take.
        y : array-like of shape (rows,)
            The labels or values.
        sample_weight : array-like of shape (rows,), optional
            They reach every member, or a pipeline's last step, and a combiner that takes them.
        groups : array-like of shape (rows,), optional
            Rows of one group never straddle a fold, nor a member's split for early stopping.
        **params
            ``name__parameter=value`` goes to that member's ``fit``. A value with one entry per row
            is cut to each fold. With metadata routing on, members also get what they request.
        """
        if isinstance(X, Mapping):
            refuse_other_tables(X)
        try:
            return self._fit_all(X, y, sample_weight, groups, params)
        except TypeError:  # only now, since a member may take records, as DictVectorizer does
            refuse_other_tables(X)
            raise

    def summary(self) -> pd.DataFrame:
        """Return a table with a row for each member.

        The scores and ``loss_increase`` need out-of-fold predictions. They are missing if the
        combiner learns nothing, unless ``refit=False``.

        Returns
        -------
        DataFrame
            ``log_loss``, ``roc_auc`` and ``accuracy``, or ``rmse`` and ``r2``, are the member's
            out-of-fold scores; the first two need a combiner that reads probabilities. ``weight``
            is its weight, if the combiner has one for each member. ``loss_increase`` is how much
            the ensemble's RMSE, log loss or, on votes, error rate rises without the member,
            with the combiner cross-validated on the out-of-fold rows. ``seconds`` is the
            time that all its fits took. Notes below the table, and in ``attrs["notes"]``, say
            which members ``memory`` cannot keep, and why.
        """
        check_is_fitted(self, "cstep_")
        return ensemble_summary.summary(self)

    @property
    def named_estimators(self) -> Bunch:
        """The unfitted members by name."""
        return Bunch(**dict(named_members(self.estimators)))

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        params = super().get_params(deep)
        for name, member in named_members(self.estimators) if deep else []:
            params.setdefault(name, member)
            if hasattr(member, "get_params") and not isinstance(member, type):
                params |= {f"{name}__{key}": item for key, item in member.get_params().items()}
        return params

    def set_params(self, **params: Any) -> Self:
        self.estimators = params.pop("estimators", self.estimators)
        if any(name in params for name, _ in named_members(self.estimators)):
            self.estimators = [
                (name, params.pop(name, old)) for name, old in named_members(self.estimators)
            ]
        return super().set_params(**params)

    def get_metadata_routing(self) -> Any:
        """Return the ensemble's own requests, and for ``fit`` those of its members too."""
        routing = super().get_metadata_routing()
        for _, member in named_members(self.estimators):
            for source in consumed(member):
                if routing.fit.requests.get(source) is None:
                    routing.fit.add_request(param=source, alias=True)
                if routing.score.requests.get(source, False) is None:
                    routing.score.add_request(param=source, alias=False)
        return routing

    def _seed(self) -> int | None:
        # Folds that changed with every fit would never be found in the cache.
        unseeded = self.random_state is None and self.memory is not None
        return 0 if unseeded else super()._seed()

    def _members(self, seed: int | None) -> dict[str, Any]:
        """Return the checked, unfitted members by name."""
        given = named_members(self.estimators)
        check_names([name for name, _ in given], self.get_params(deep=False))
        members = {
            name: _member_by_name(member, self._task, seed) if isinstance(member, str) else member
            for name, member in given
            if member != "drop"
        }
        if not members:
            raise ValueError("estimators must list one or more estimators or (name, estimator).")
        for name, member in members.items():
            usable = hasattr(member, "fit") and not isinstance(member, type)
            if not usable or not may_do(member, self._task):
                raise ValueError(f"The member {name!r} is no {self._task} model: {member!r}.")
        return members

    def _fit_members(self, data: Training, needs: Needs) -> tuple[Training, MemberOutputs]:
        if not isinstance(self.refit, bool | np.bool_):
            raise ValueError(f"refit must be True or False, got {self.refit!r}.")
        seed = self._seed()
        members = self._members(seed)
        if is_classifier(self):
            self.classes_ = shared_classes(self.classes_, members)
        needs = replace(needs, out_of_fold=needs.out_of_fold or not self.refit)
        held_out = is_share(self.cv) or needs.out_of_fold
        folds = self._make_folds(data, needs, seed) if held_out else Folds([])
        refit = self.refit and folds.refit
        fits: list[tuple[Any, Any, bool]] = [(*split, not refit) for split in folds.splits]
        if refit:
            fits.append((None, None if held_out else layout_rows(data), True))
        results = self._run(members, data, needs, fits)

        self.member_names_ = list(members)
        self.estimators_ = [self._final_model(runs) for runs in results]
        self.named_estimators_ = Bunch(**dict(zip(members, self.estimators_, strict=True)))
        self.fit_seconds_ = np.array([sum(run.seconds for run in runs) for runs in results])
        self._why_uncached_ = [max(run.why_uncached for run in runs) for runs in results]
        self._methods_ = [probability_method(model) for model in self.estimators_]
        parts = [
            {
                kind: _side_by_side([run.predictions[kind] for run in row], kind)
                for kind in needs.reads
            }
            for row in zip(*results, strict=True)
            if row[0].predictions
        ]
        rows = folds.rows if held_out else layout_rows(data)
        inputs = None
        if needs.inputs:
            self.encoder_ = TableEncoder().fit(data.X)
            inputs = self.encoder_.transform(take_rows(data.X, rows))
        self.oof_indices_ = rows if held_out else None
        truth = (take_rows(part, rows) for part in (data.y, data.sample_weight, data.groups))
        self._held_out_ = (inputs, *truth) if held_out else None
        predictions = gather_folds(folds, parts) if held_out else parts[0]
        self.oof_predictions_ = next(iter(predictions.values())) if held_out else None
        return data, MemberOutputs(predictions, inputs, rows, held_out)

    def _noise_columns(self, X: Rows, fit: bool = False) -> tuple[Array, Array]:
        # Members take what they like, such as documents: only a table shows where the noise is.
        if fit:
            self._noise_encoder_ = None
            if len(getattr(X, "shape", ())) == 2 and X.shape[1] <= MOST_NOISE_COLUMNS:
                with suppress(TypeError, ValueError):
                    self._noise_encoder_ = TableEncoder("codes").fit(X, warn=False)
        if (encoder := self._noise_encoder_) is None:
            return np.empty((count_rows(X), 0)), np.arange(0)
        return dense(encoder.transform(X, warn=False)), encoder.n_levels_

    def _run(
        self, members: dict[str, Any], data: Training, needs: Needs, fits: list[Any]
    ) -> list[list[Result]]:
        """Return each member's result in each round: training rows, test rows, whether to keep."""
        classes = getattr(self, "classes_", None)
        folder = _cache_folder(self.memory)
        table_key = folder and key_of(None, "kfc_core", data=(data.X, data.y, data.groups, classes))
        workers = min(effective_n_jobs(self.n_jobs), len(members) * len(fits))
        threads = max(1, cpu_count() // workers) if workers > 1 else None
        jobs = []
        offered = data.params | {"sample_weight": data.sample_weight, "groups": data.groups}
        for member in route(members, offered):
            key = None
            if table_key and not isinstance(member.estimator, FrozenEstimator):
                # With its name, equal members stay apart even if their randomness goes unseen.
                parts = fresh_copy(member.estimator), member.params
                key = table_key + key_of(parts, data=member.name)
            jobs += [
                (member, data, classes, train, test, needs.reads, keep, threads, folder, key)
                for train, test, keep in fits
            ]
        title = "Fitting members" if self.verbose else None
        done = run_jobs(run_member, jobs, n_jobs=self.n_jobs, progress=title)
        return [done[start : start + len(fits)] for start in range(0, len(done), len(fits))]

    def _final_model(self, results: list[Result]) -> Any:
        kept = [run.model for run in results if run.model is not None]
        if len(kept) == 1 or isinstance(kept[0], FrozenEstimator):
            return kept[0]
        return FoldAverage(kept, getattr(self, "classes_", None))

    def _predict_members(self, X: Rows, needs: Needs) -> MemberOutputs:
        return self._outputs(X, needs, None)

    def _output_blocks(self, X: Rows) -> Iterable[MemberOutputs]:
        used = getattr(self.cstep_.strategy_, "used_members", None)
        return [self._outputs(X, self._needs_, used)]

    def _outputs(self, X: Rows, needs: Needs, used: Array | None) -> MemberOutputs:
        """Read the members. One that the mask ``used`` leaves out repeats another's answers."""
        everyone, predictions = range(len(self.estimators_)), {}
        asked = everyone if used is None or not used.any() else np.flatnonzero(used).tolist()
        for kind in needs.reads:
            answers = {index: self._read(index, X, kind) for index in asked}
            if len(answers) < len(everyone) and any(map(_abstains, answers.values())):
                return self._outputs(X, needs, None)  # the combiner may then turn to the others
            columns = [answers.get(index, answers[asked[0]]) for index in everyone]
            predictions[kind] = _side_by_side(columns, kind)
        return MemberOutputs(predictions, self.encoder_.transform(X) if needs.inputs else None)

    def _read(self, index: int, X: Rows, kind: str) -> Array:
        classes = getattr(self, "classes_", None)
        with blaming(self.member_names_[index]):
            return read_member(self.estimators_[index], X, kind, classes, self._methods_[index])

    def _sk_visual_block_(self) -> Any:
        """Have a notebook draw the members side by side. If this fails, it draws one box."""
        parts = named_members(self.estimators)
        if hasattr(self, "cstep_"):
            parts = [*self.named_estimators_.items(), ("combiner", self.cstep_.strategy_)]
        return FeatureUnion(parts)._sk_visual_block_()

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        members = [member for _, member in named_members(self.estimators) if has_tags(member)]
        accepted = [get_tags(member).input_tags for member in members]
        tags.input_tags.sparse = all(inputs.sparse for inputs in accepted)
        tags.input_tags.allow_nan = all(inputs.allow_nan for inputs in accepted)
        return tags
