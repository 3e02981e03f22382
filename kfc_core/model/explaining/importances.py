"""Which columns, and which pairs of them, carry a fitted KFC model."""

import itertools
from typing import Any

import numpy as np
import pandas as pd

from kfc_core.arrays import Array
from kfc_core.model.explaining.contributions import Explainer, explainer_of
from kfc_core.numerics.blocks import dense

#: Rare values share rows where they would take more cells than this, but have this many rows.
_RARE_CELLS, _FEWEST_RARE_ROWS = 2**18, 32
#: Pairs are sought among this many leading columns, on this many background rows.
_PAIRED_COLUMNS, _PAIR_ROWS = 10, 256
#: A weaker interaction than this share of the leading column's effect is not worth naming.
_WEAKEST_PAIR = 0.05


def importances(model: Any) -> Array:
    """Return each column's share of the root mean square contributions, on the background."""
    if (explainer := explainer_of(model)) is None:
        raise AttributeError("feature_importances_ needs linear local models.")
    if not model._importances_:  # they would slow every fit, so they wait until they are asked for
        sizes = _sizes(model, explainer)
        model._importances_[:] = sizes / (sizes.sum() or 1)
    return np.array(model._importances_)


def _sizes(model: Any, explainer: Explainer) -> Array:
    def mean_contributions(X: Any) -> Array:
        scores = explainer.scores(X)
        terms = explainer.contributions(X, scores, scores.mean(axis=1).argmax(axis=0))
        return terms.mean(axis=1) / explainer.target.scale

    background, (columns, values, shares) = explainer.background, model._rare_values_
    squares = np.square(mean_contributions(background)).mean(axis=0)
    if not len(columns):
        return np.sqrt(squares)
    # A rare value is tried in a background row, and counts by its share of the training rows.
    count = min(len(columns), max(_RARE_CELLS // background.shape[1], _FEWEST_RARE_ROWS))
    rows, owners = np.arange(len(columns)) % count, explainer.sources[columns]
    X = dense(background[np.arange(count) % background.shape[0]])
    X[rows, columns] = values
    gains = mean_contributions(X)[rows, owners] ** 2 - squares[owners]
    return np.sqrt(np.maximum(squares + np.bincount(owners, shares * gains, len(squares)), 0))


def pair_strengths(model: Any) -> pd.Series:
    """Return the interactions of the leading columns, strongest first, on the importances' scale.

    A strength is the root mean square of what two columns do together beyond the sum of what each
    does alone. Between two rows, that is half of f(a, b) - f(a', b) - f(a, b') + f(a', b').
    """
    explainer, shares = explainer_of(model), importances(model)
    assert explainer is not None  # or there would be no importances
    leading = np.argsort(-shares, kind="stable")[: min(_PAIRED_COLUMNS, np.count_nonzero(shares))]
    pairs = list(itertools.combinations(leading.tolist(), 2))
    X = dense(explainer.background[: min(_PAIR_ROWS, 2**20 // len(explainer.sources) + 2)])
    scores = explainer.scores(X).mean(axis=1) / explainer.target.scale
    top_scores = scores.argmax(axis=0), np.arange(len(X))

    def change(*columns: int) -> Array:
        mixed = np.where(np.isin(explainer.sources, columns), np.roll(X, 1, axis=0), X)
        return (explainer.scores(mixed).mean(axis=1) / explainer.target.scale - scores)[top_scores]

    alone = {column: change(column) for column in leading}
    sizes = [np.linalg.norm(change(a, b) - alone[a] - alone[b]) / 2 for a, b in pairs]
    total = sum(np.linalg.norm(effect) for effect in alone.values()) / np.sqrt(2)
    names = model.encoder_.input_names()
    index = pd.MultiIndex.from_arrays([[names[pair[side]] for pair in pairs] for side in (0, 1)])
    found = pd.Series(sizes, index, float, "interaction") * shares[leading].sum() / (total or 1)
    return found[found > _WEAKEST_PAIR * shares.max()].sort_values(ascending=False, kind="stable")
