"""The rounds of a KFC fit: the K and F steps, on all rows and on each fold that is needed."""

import functools
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone
from threadpoolctl import ThreadpoolController

from kfc_core.arrays import Array, Rows
from kfc_core.base import call_with
from kfc_core.clustering.kstep import KStep
from kfc_core.estimators.combined import Training
from kfc_core.folds.rows import take_rows
from kfc_core.folds.splits import Folds
from kfc_core.inputs.labels import classes_of, encode_votes
from kfc_core.local_models.fstep import FStep, HeldOut
from kfc_core.members.reading import one_hot, over_classes
from kfc_core.parallel import LONG_TABLE, run_jobs

_thread_pools = functools.cache(ThreadpoolController)


def pools(fstep: Any) -> bool:
    """Whether this is the core's F-step, with a blend to learn from KFC's folds."""
    return isinstance(fstep, FStep) and type(fstep).fit is FStep.fit and fstep.pooling


@dataclass(frozen=True)
class Round:
    """Fitted K and F steps, the classes that they know, and what a blend needs of their fold."""

    kstep: Any
    fstep: Any
    classes: Array | None
    held_out: HeldOut | None = None

    def read(self, X: Rows, reads: Collection[str], classes: Array | None) -> dict[str, Array]:
        """Return the members' predictions of each kind, with probabilities over all ``classes``."""
        depth = self.fstep.fitted_.depth if isinstance(self.fstep, FStep) else None
        clusters = call_with(self.kstep.predict, X, depth=depth)
        return {
            kind: self._proba(X, clusters, classes)
            if kind == "probabilities" and classes is not None
            else np.asarray(self.fstep.predict(X, clusters))
            for kind in reads
        }

    def _proba(self, X: Rows, clusters: Any, classes: Array) -> Array:
        if not hasattr(self.fstep, "predict_proba"):
            return one_hot(self.fstep.predict(X, clusters), classes)
        own = np.asarray(self.fstep.predict_proba(X, clusters))
        return own if own.shape[-1] == len(classes) else over_classes(own, self.classes, classes)


def fit_rounds(
    kstep: Any,
    fstep: Any,
    data: Training,
    classes: Array | None,
    folds: Folds,
    every_fold: bool,
    n_jobs: int | None,
    verbose: bool,
) -> tuple[Round, list[Round]]:
    """Return the final round and those of the folds: all, or only those that the blend needs.

    The K-step is refitted in each fold too, because learned scaling has seen the target.
    """
    y, weights = data.y, data.sample_weight
    first = _first_for_blend(folds, y, classes) if pools(fstep) else len(folds.splits)
    splits: list[tuple[Array | None, Array | None]] = [(None, None)] if folds.refit else []
    for index, (train, test) in enumerate(folds.splits):
        if index >= first or every_fold or not folds.refit:
            splits.append((train, test if index >= first else None))
    n_rows = len(y) if weights is None else int(np.count_nonzero(weights))
    ladder_rows = n_rows if folds.refit else len(folds.splits[0][0])
    # Two rounds of unequal length share out badly; their divergences share out well.
    inner = len(splits) <= 2 and n_rows >= LONG_TABLE
    for step in (kstep, fstep):
        if isinstance(step, KStep | FStep) and step.n_jobs is None:
            step.set_params(n_jobs=n_jobs if inner else 1)
    jobs = [(kstep, fstep, data.X, y, weights, classes, ladder_rows, *split) for split in splits]
    title = "Fitting KFC" if verbose else None
    rounds = run_jobs(_fit_round, jobs, n_jobs=1 if inner else n_jobs, progress=title)
    if pools(fstep):
        shares = rounds[0].fstep.learn_blend([one.held_out for one in rounds if one.held_out])
        for one in rounds if every_fold else rounds[:1]:
            one.fstep.set_blend(shares)
    return rounds[0], rounds[folds.refit :]


def _first_for_blend(folds: Folds, y: Array, classes: Array | None) -> int:
    """Return the first of the last folds that hold enough rows to learn a blend's few weights.

    Enough is 2,500 rows, with 1,000 outside the commonest class. In time order the last folds have
    the most history. The choice ignores the combiner, so all combiners get the same members.
    """
    codes = np.zeros(len(y), dtype=np.int8) if classes is None else encode_votes(y, classes)[0]
    counts = np.zeros(1 if classes is None else len(classes), dtype=int)
    for index in reversed(range(len(folds.splits))):
        counts += np.bincount(codes[folds.splits[index][1]], minlength=len(counts))
        if counts.sum() >= 2500 and (classes is None or counts.sum() - counts.max() >= 1000):
            return index
    return 0


def _fit_round(
    kstep: Any,
    fstep: Any,
    X: Rows,
    y: Array,
    weights: Array | None,
    classes: Array | None,
    ladder_rows: int,
    train: Array | None,
    test: Array | None,
) -> Round:
    """Fit clones of the steps on ``train`` (None: all rows), and score the stages on ``test``."""
    kstep, fstep = clone(kstep, safe=False), clone(fstep, safe=False)
    X_own, y_own, w_own = (take_rows(part, train) for part in (X, y, weights))
    # One BLAS thread: these products are small, and the model must not depend on n_jobs.
    with _thread_pools().limit(limits=1, user_api="blas"):
        call_with(kstep.fit, X_own, y_own, sample_weight=w_own, ladder_rows=ladder_rows)
        fit = fstep.fit_unblended if pools(fstep) else fstep.fit
        call_with(fit, X_own, y_own, kstep.predict(X_own), sample_weight=w_own, classes=classes)
        held_out = None
        if test is not None and pools(fstep):
            test = test[fstep.blend_rows(y[test])]
            held_out = fstep.hold_out(
                X[test], y[test], kstep.predict(X[test]), take_rows(weights, test)
            )
    return Round(kstep, fstep, None if classes is None else classes_of(y_own), held_out)
