"""A fitted KFC model's scores, shared out among the user's columns."""

from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from kfc_core.arrays import Array, Rows
from kfc_core.model.explaining.background import as_table
from kfc_core.model.explaining.shapley import MOST_WHOLE_COLUMNS, RungShares, whole_shares
from kfc_core.numerics.blocks import row_blocks

#: Rows explained at once are at most this many, and have at most this many columns in all.
_BLOCK_ROWS, _BLOCK_CELLS = 4096, 2**20


class Explainer:
    """What explaining a model needs, worked out once.

    Attributes
    ----------
    background : table
        The encoded rows against which contributions are measured.
    sources : array of shape (encoded columns,)
    baselines : array of shape (members, outputs)
    unit : float
        The rough size of a score.
    """

    def __init__(self, model: Any) -> None:
        self.kstep, self.fstep = model.kstep_, model.fstep_
        self.sources, self.n_columns = model.encoder_.sources_, model.n_features_in_
        self.background = as_table(model._background_, len(self.sources))
        self.unit, self.baselines = self.fstep.fitted_.target.scale, model._mean_scores_
        if self.baselines is None:
            self.baselines = self.scores(self.background).mean(axis=2).T
        self.rungs = None
        if _has_rungs(model):
            parts = self.kstep.partitions_, self.fstep.fitted_
            self.rungs = RungShares(*parts, self.sources, self.n_columns, self.background)

    def scores(self, X: Rows) -> Array:
        """Return the scores of an encoded table, (outputs, members, rows)."""
        return self.fstep.scores(X, self.kstep.predict(X)).T

    def contributions(self, X: Rows, outputs: Array) -> Array:
        """Return (rows, members, the user's columns), for one output of each row."""
        terms = np.empty((X.shape[0], len(self.baselines), self.n_columns))
        for rows in row_blocks(
            len(terms), max(X.shape[1], _BLOCK_CELLS // _BLOCK_ROWS), _BLOCK_CELLS
        ):
            block, own, shares = X[rows], outputs[rows], terms[rows]
            if self.rungs is None:
                parts = self.sources, self.n_columns, self.background
                shares[:] = whole_shares(self.scores, *parts, block, own).transpose(2, 0, 1)
            else:
                shares[:] = self.rungs(block, own).transpose(2, 0, 1)
            # The background's mean score is not quite the training rows'. Sharing the difference
            # by size leaves a column that does nothing at 0.
            scores = self.scores(block)[own, :, np.arange(len(own))]
            rest, sizes = scores - self.baselines.T[own] - shares.sum(axis=2), np.abs(shares)
            sizes += 1e-300
            sizes /= sizes.sum(axis=2, keepdims=True)
            shares += rest[..., None] * sizes
        return terms


#: Kept beside the models, so that explaining changes neither a model's attributes nor its pickle.
_EXPLAINERS: WeakKeyDictionary[Any, Explainer] = WeakKeyDictionary()


def explainer_of(model: Any) -> Explainer:
    """Return the explainer of a model's latest fit."""
    found = _EXPLAINERS.get(model)
    if found is None or found.fstep is not model.fstep_:
        found = _EXPLAINERS[model] = Explainer(model)
    return found


def has_contributions(model: Any) -> bool:
    """Whether the model's scores can be shared out, which needs linear local models."""
    fitted = getattr(model.fstep_, "fitted_", None)
    if _has_rungs(model):
        return True
    linear = hasattr(fitted, "linear") or (
        hasattr(getattr(fitted, "overall", None), "coef_") and not hasattr(model, "classes_")
    )
    return linear and len(model.encoder_.sources_) <= MOST_WHOLE_COLUMNS


def _has_rungs(model: Any) -> bool:
    fitted = getattr(model.fstep_, "fitted_", None)
    return hasattr(model.kstep_, "partitions_") and hasattr(fitted, "linear")
