"""Each member's Shapley values, against background rows, for the user's columns.

They add up over the terms of a sum. The global model's are exact, and `Walks` estimates the rest.
"""

from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from scipy import sparse

from kfc_core.arrays import Array, Rows
from kfc_core.model.explaining.background import background_table
from kfc_core.model.explaining.explanations import adding_up
from kfc_core.model.explaining.walks import Walks
from kfc_core.model.local_models.rungs import RungTable
from kfc_core.numerics.blocks import dense, row_blocks

#: A model whose rungs cannot be taken apart is walked through whole, up to this many columns.
_MOST_WHOLE_COLUMNS, _WHOLE_WALKS = 256, 32


class Explainer:
    """Explains a model by walks through all of it. ``baselines`` is (members, outputs)."""

    def __init__(self, model: Any) -> None:
        self.kstep, self.fstep, self.table = model.kstep_, model.fstep_, model.fstep_.fitted_
        self.sources, self.width = model.encoder_.sources_, model.n_features_in_
        self.background = background_table(model._background_, len(self.sources))
        self.target, self.baselines = self.table.target, model._mean_scores_
        if self.baselines is None:
            self.baselines = self.scores(self.background).mean(axis=2).T

    def scores(self, X: Rows) -> Array:
        """Return the scores of an encoded table, (outputs, members, rows)."""
        return self.fstep.scores(X, self.kstep.predict(X)).T

    def contributions(self, X: Rows, scores: Array, outputs: Array) -> Array:
        """Return (rows, members, the user's columns), for one output of each row's scores."""
        totals = scores[outputs, :, np.arange(len(outputs))] - self.baselines.T[outputs]
        terms = np.empty((*totals.shape, self.width))
        for rows in row_blocks(len(terms), max(X.shape[1], 2**8), cells=2**19):
            shares = self._shares(X[rows], outputs[rows]).transpose(2, 0, 1)
            # The background's mean score is not quite the training rows'.
            terms[rows] = adding_up(shares, totals[rows])
        return terms

    def _shares(self, X: Rows, outputs: Array) -> Array:
        """Return (members, the user's columns, rows)."""
        rng, X = np.random.default_rng(0), dense(X)
        shares = np.zeros((len(self.baselines), self.width, len(X)))
        # Random rows would miss each column's mean by a fifth of its spread; its quantiles do not.
        levels = (np.arange(_WHOLE_WALKS) + 0.5) / _WHOLE_WALKS
        starts = np.quantile(dense(self.background), levels, axis=0, method="nearest")
        for start in rng.permuted(starts, axis=0):
            moves = rng.permutation(self.width)
            taken = moves[self.sources] < np.arange(self.width + 1)[:, None, None]
            for rows in row_blocks(len(X), taken.size, 2**21):
                values = self.scores(np.vstack(np.where(taken, X[rows], start)))
                values = values.reshape(*values.shape[:2], len(taken), -1)
                values = np.take_along_axis(values, outputs[None, None, None, rows], axis=0)[0]
                shares[..., rows] += np.diff(values, axis=1)[:, moves] / _WHOLE_WALKS
        return shares


class RungExplainer(Explainer):
    """Explains rung by rung. A principal component is a player too, and passes its share on."""

    def __init__(self, model: Any) -> None:
        super().__init__(model)
        partitions, slopes = self.kstep.partitions_, self.table.features
        self.features = slopes, partitions.features
        self.projection = slopes.projection or partitions.features.projection
        n_components = 0 if self.projection is None else self.projection.loadings.shape[1]
        columns = np.append(slopes.columns, partitions.features.columns)
        owners = np.append(self.sources, self.width + np.arange(n_components))[columns]
        # Only the columns that some feature reads are players, which are few on a wide table.
        players, owners = np.unique(owners, return_inverse=True)
        self.by_player = _sums(players, self.width + n_components)
        self.by_feature = _sums(owners[: len(slopes)], len(players))
        self.by_source = _sums(self.sources, self.width)
        rng = np.random.default_rng(0)
        V = rng.permutation(np.vstack([part(self.background) for part in self.features]), axis=1)
        self.means = V[: len(slopes)].mean(axis=1, keepdims=True)
        shared = len(slopes), owners, len(players), np.ascontiguousarray(V), rng
        members = zip(partitions.members, self.table.members, strict=True)
        self.walks = [Walks(partitions, rungs, *shared) for partitions, rungs in members]

    def _shares(self, X: Rows, outputs: Array) -> Array:
        V, table = np.vstack([part(X) for part in self.features]), self.table
        offsets = V[: len(self.means)] - self.means
        players = np.empty((len(self.walks), self.by_player.shape[0], len(outputs)))
        for total, walks, slopes in zip(players, self.walks, table.linear, strict=True):
            linear = self.by_feature @ (slopes[outputs].T * offsets)
            total[:] = self.by_player @ (walks(V, outputs) + linear)
        shares = players[:, : self.width]
        if table.wide is not None:
            offsets = self._offsets(table.wide, X)
            for total, slopes in zip(shares, table.wide_slopes, strict=True):
                total += self.by_source @ (slopes.T[:, outputs] * offsets)
        if self.projection is not None:
            # A column's part in a component follows its term t in it; where those nearly cancel,
            # their squares. It is t · Σt + t² / 10, over the sum of that.
            offsets = self._offsets(self.projection.scaler, X)
            loadings = self.projection.loadings.astype(np.float64)
            sums, squares, weights = loadings.T @ offsets, offsets**2 / 10 + 1e-30, loadings**2
            parts = players[:, self.width :] / (sums**2 + weights.T @ squares + 1e-300)
            for total, part in zip(shares, parts, strict=True):
                passed = offsets * (loadings @ (part * sums)) + squares * (weights @ part)
                total += self.by_source @ passed
        return shares * self.target.scale

    def _offsets(self, scaler: Any, X: Rows) -> Array:
        """Return a wide table's scaled columns less the background's means, (columns, rows)."""
        means = np.asarray(scaler(self.background).mean(axis=0))
        return np.ascontiguousarray((dense(scaler(X)) - means).T)


def _sums(places: Array, count: int) -> Any:
    """Return the sparse matrix that adds up rows by their places."""
    return sparse.eye_array(count, format="csc")[:, places]


#: Kept beside the models, so that explaining changes neither a model's attributes nor its pickle.
_EXPLAINERS: WeakKeyDictionary[Any, Explainer] = WeakKeyDictionary()


def explainer_of(model: Any) -> Explainer | None:
    """Return the explainer of a model's latest fit, or None unless its local models are linear."""
    if model in _EXPLAINERS and _EXPLAINERS[model].fstep is model.fstep_:
        return _EXPLAINERS[model]
    fitted, classes = getattr(model.fstep_, "fitted_", None), getattr(model, "classes_", ())
    if isinstance(fitted, RungTable):  # members that were fitted on a share may lack a class
        linear = fitted.target.classes is None or len(fitted.target.classes) == len(classes)
    else:
        linear = not len(classes) and hasattr(getattr(fitted, "overall", None), "coef_")
    by_rung = isinstance(fitted, RungTable) and hasattr(model.kstep_, "partitions_")
    if not linear or not (by_rung or len(model.encoder_.sources_) <= _MOST_WHOLE_COLUMNS):
        return None
    _EXPLAINERS[model] = (RungExplainer if by_rung else Explainer)(model)
    return _EXPLAINERS[model]
