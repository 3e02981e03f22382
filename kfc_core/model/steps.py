"""The K and F steps on all rows or on a fold: grown together, or fitted one after the other."""

import copy
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np

from kfc_core.arrays import Array, Rows
from kfc_core.base import call_with, takes
from kfc_core.cloning import fresh_copy
from kfc_core.combining.reading import one_hot, over_classes
from kfc_core.data.labels import classes_of, encode_votes
from kfc_core.data.splits import Split
from kfc_core.ensembles.combined import Training
from kfc_core.model.draws import merged
from kfc_core.model.features.design import Design
from kfc_core.model.growth import Member, Shared, rung_budget, thread_pools
from kfc_core.model.losses import BaseLoss, LogLoss, SquaredError
from kfc_core.model.numeric import is_auto
from kfc_core.model.target import Target
from kfc_core.model.validation import last_split, member_splits, shared_out
from kfc_core.numerics.jobs import map_rows, run_jobs


@dataclass(frozen=True)
class HeldOut:
    """A member's values or class probabilities, (rows, outputs), for training rows it held out."""

    rows: Array
    predictions: Array


@dataclass(frozen=True)
class FittedSteps:
    """Fitted K and F steps, and the classes that they know.

    Members that grew also leave what they held out, and their mean scores, (members, outputs).
    """

    kstep: Any
    fstep: Any
    classes: Array | None
    held_out: list[HeldOut] | None = None
    mean_scores: Array | None = None

    def read(self, X: Rows, reads: Collection[str], classes: Array | None) -> dict[str, Array]:
        """Return the members' predictions of each kind, with probabilities over all ``classes``."""
        clusters = self.kstep.predict(X)
        return {
            kind: self._proba(X, clusters, classes)
            if kind == "probabilities" and classes is not None
            else np.asarray(self.fstep.predict(X, clusters))
            for kind in reads
        }

    def _proba(self, X: Rows, clusters: Any, classes: Array) -> Array:
        if not hasattr(self.fstep, "predict_proba"):
            return one_hot(self.fstep.predict(X, clusters), classes)
        proba = np.asarray(self.fstep.predict_proba(X, clusters))
        if proba.shape[-1] == len(classes):
            return proba
        return over_classes(proba, self.classes, classes)


def fresh_step(step: Any) -> Any:
    """Return an unfitted copy. A wrapper that only forwards ``get_params`` cannot be cloned."""
    return fresh_copy(step) if hasattr(type(step), "get_params") else copy.deepcopy(step)


def can_grow(step: Any) -> bool:
    """Whether a step has the optional part of its protocol, and its parameters allow it."""
    return hasattr(step, "can_grow") and bool(step.can_grow())


@dataclass(frozen=True)
class StepsPlan:
    """All that a fit of the steps needs but its rows. ``data.X`` is the encoded table.

    Attributes
    ----------
    n_levels, signs : arrays of shape (columns,)
        The number of levels of each category; and the monotonic constraints.
    periods : dict
        As in `Design`.
    user_splits : list of splits
        Those of a splitter, if any, which then also says what the members hold out.
    """

    kstep: Any
    fstep: Any
    grows: bool
    data: Training
    classes: Array | None
    loss: BaseLoss
    n_levels: Array
    signs: Array
    periods: dict[int, list[float]]
    max_rungs: int | str
    user_splits: list[Split]
    seed: int

    def fit(self, rows: Array | None, n_jobs: int | None, progress: str | None) -> FittedSteps:
        """Fit clones of the steps on these rows; None means all."""
        kstep, fstep = fresh_step(self.kstep), fresh_step(self.fstep)
        data = self.data.take(rows)
        X, y, weights = data.X, data.y, data.sample_weight
        rows = np.arange(len(data.y)) if rows is None else rows
        with thread_pools().limit(limits=1, user_api="blas"):
            if self.grows:
                return self._grow(kstep, fstep, data, rows, n_jobs, progress)
            loss = None if type(self.loss) in (SquaredError, LogLoss) else self.loss
            if loss is not None and not takes(fstep.fit, "loss"):
                raise ValueError("Another loss than 'squared_error' needs an F-step that takes it.")
            call_with(kstep.fit, X, y, sample_weight=weights)
            call_with(fstep.fit, X, y, kstep.predict(X), sample_weight=weights, loss=loss)
        return FittedSteps(kstep, fstep, None if self.classes is None else classes_of(y))

    def _grow(
        self,
        kstep: Any,
        fstep: Any,
        data: Training,
        rows: Array,
        n_jobs: int | None,
        progress: str | None,
    ) -> FittedSteps:
        """Grow the members, and leave them in the steps."""
        names, rng = kstep.start(), np.random.default_rng(self.seed)
        fstep.start()
        data, kept = merged(data, labels=self.classes is not None)
        rows = rows[kept]
        X, weights, Y = data.X, data.sample_weight, self.loss.targets(data.y)
        assert weights is not None
        weights, offsets = self.loss.reweigh(Y, weights)
        target = Target.learn(self.loss, self.classes, Y, weights)
        strata: Array = np.zeros(len(rows), dtype=np.int8)
        if self.classes is not None:
            strata = np.unique(encode_votes(data.y, self.classes)[0], return_inverse=True)[1]
        chooses = is_auto(getattr(kstep, "n_clusters", "auto"))
        design = Design.learn(X, self.n_levels, self.signs, self.periods, curved=not chooses)
        budget = rung_budget(self.max_rungs if chooses else "auto", fstep, len(Y))
        shared = Shared(kstep, fstep, design, target, budget, Y, weights, data.groups)

        def grow(splits: list[Split], like: list[Any]) -> dict[str, Member]:
            seeds = rng.integers(2**31, size=len(names))
            jobs = [(shared, *job) for job in zip(names, splits, seeds, like, strict=True)]
            options: Any = {"n_jobs": n_jobs, "progress": progress, "prefer": "threads"}
            return dict(zip(names, run_jobs(Shared.grow, jobs, **options), strict=True))

        if users := last_split(self.user_splits, rows, strata):
            splits = [(rng.permutation(users[0]), rng.permutation(users[1])) for _ in names]
        else:
            splits = member_splits(len(names), weights, strata, data.groups, rng)
        splits = shared_out(splits, strata)
        members = grow(splits, [None] * len(names))
        held_out = [
            HeldOut(rows[test], target.predictions(member.held_out_scores + offsets[:, None]).T)
            for (_, test), member in zip(splits, members.values(), strict=True)
        ]
        if users:
            # What a splitter holds out is large, and in time order the most recent: grow again.
            everything = [(rng.permutation(len(rows)), np.arange(0)) for _ in names]
            members = grow(shared_out(everything, strata), list(members.values()))
        kstep.keep(members)
        fstep.keep(target, members)
        shifts = np.tile(offsets, (len(names), 1))
        if self.loss.keeps_total:
            # The members grew on statistics out of fold, and so never saw their own total.
            scores = np.vstack([*map_rows(lambda part: fstep.scores(part, kstep.predict(part)), X)])
            shifts += [self.loss.balance(Y, scores[:, j].T, weights) for j in range(len(names))]
        fstep.shift(shifts)
        mean_scores = np.array([member.mean_score for member in members.values()]) + shifts
        return FittedSteps(kstep, fstep, self.classes, held_out, mean_scores)
