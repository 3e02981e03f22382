"""One round of KFC: fit the K and F steps on some rows, and read their predictions for others."""

import functools
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone
from threadpoolctl import ThreadpoolController

from kfc_core.arrays import Array, Rows
from kfc_core.base import call_with
from kfc_core.estimators.members import take_rows
from kfc_core.inputs.labels import classes_of, encode_votes
from kfc_core.local_models.fstep import FStep, HeldOut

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
            codes, _ = encode_votes(self.fstep.predict(X, clusters), classes)
            return (codes[..., None] == np.arange(len(classes))).astype(np.float64)
        own = np.asarray(self.fstep.predict_proba(X, clusters))
        if own.shape[-1] == len(classes):
            return own
        proba = np.zeros((*own.shape[:2], len(classes)))
        proba[..., encode_votes(self.classes, classes)[0]] = own
        return proba


def fit_round(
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
            test = test[fstep.blend_rows(len(test))]
            held_out = fstep.hold_out(
                X[test], y[test], kstep.predict(X[test]), take_rows(weights, test)
            )
    return Round(kstep, fstep, None if classes is None else classes_of(y_own), held_out)
