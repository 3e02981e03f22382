"""The default members of the bench: learners of different kinds, and the numbers that they read."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn import ensemble, linear_model, neighbors, neural_network, tree
from sklearn.compose import TransformedTargetRegressor
from sklearn.model_selection import KFold
from sklearn.preprocessing import StandardScaler

from kfc_core.arrays import Array, Rows
from kfc_core.data.labels import encode_votes
from kfc_core.data.table import TableEncoder
from kfc_core.evaluation.bench.suite import has_extra

#: A category's mean target is shrunk toward the overall mean, as if by this many rows.
_PRIOR_ROWS = 10
#: A training row's category means come from the other folds, so that they never see its target.
_ENCODING_FOLDS = 5
#: A sparse table is made dense up to this size, which takes 400 MB.
_MOST_CELLS = 50_000_000


def portfolio(classify: bool) -> list[Any]:
    """Return seven learners, or with the extra ten: strong and weak, alike and unlike.

    They are kept small, so that the whole suite fits in a few minutes.
    """

    def make(module: Any, stem: str, **params: Any) -> Any:
        return getattr(module, stem + ("Classifier" if classify else "Regressor"))(**params)

    serial = {"random_state": 0, "n_jobs": 1}
    if has_extra():
        import lightgbm
        import xgboost

        quiet = serial | {"verbose": -1}
        boosters = [
            make(lightgbm, "LGBM", **quiet),
            make(lightgbm, "LGBM", n_estimators=200, learning_rate=0.05, num_leaves=6, **quiet),
            make(lightgbm, "LGBM", extra_trees=True, colsample_bytree=0.6, **quiet),
            make(xgboost, "XGB", **serial),
        ]
    else:
        short = {"max_iter": 30, "learning_rate": 0.2, "l2_regularization": 1, "random_state": 0}
        boosters = [make(ensemble, "HistGradientBoosting", **short)]
    network = make(neural_network, "MLP", hidden_layer_sizes=32, max_iter=40, random_state=0)
    return [
        *boosters,
        make(ensemble, "RandomForest", n_estimators=60, max_features="sqrt", **serial),
        make(ensemble, "ExtraTrees", n_estimators=60, max_features="sqrt", **serial),
        linear_model.LogisticRegression(max_iter=300) if classify else linear_model.Ridge(),
        make(neighbors, "KNeighbors", n_neighbors=10),
        make(tree, "DecisionTree", min_samples_leaf=10, random_state=0),
        network if classify else TransformedTargetRegressor(network, transformer=StandardScaler()),
    ]


def encode(X: Rows, y: Array, others: list[Rows], classify: bool) -> list[Rows]:
    """Return the training rows, and then the others, as standardised numbers.

    A category becomes its mean target, or its share of each class but the first.
    """
    if sparse.issparse(X):
        if (cells := sum(part.shape[0] for part in (X, *others)) * X.shape[1]) > _MOST_CELLS:
            raise ValueError(
                f"The default members need a dense table, of at most {_MOST_CELLS:,} cells, and "
                f"this one has {cells:,}. Pass members= that take sparse input."
            )
        X, others = X.toarray(), [part.toarray() for part in others]
    encoder = TableEncoder(categories="codes").fit(X)
    training, *rest = (encoder.transform(part) for part in (X, *others))
    if (coded := encoder.n_levels_ > 0).any():
        targets = y[:, None]
        if classify:
            codes, classes = encode_votes(y)
            targets = np.eye(len(classes))[codes, 1:]
        levels = training[:, coded]
        means = np.empty((len(y), coded.sum() * targets.shape[1]))
        for train, held in KFold(_ENCODING_FOLDS, shuffle=True, random_state=0).split(y):
            means[held] = _means(levels[train], targets[train], levels[held])
        training = np.hstack([training[:, ~coded], means])
        rest = [np.hstack([Z[:, ~coded], _means(levels, targets, Z[:, coded])]) for Z in rest]
    scaler = StandardScaler().set_output(transform="default")
    return [scaler.fit_transform(training), *map(scaler.transform, rest)]


def _means(levels: Array, targets: Array, asked: Array) -> Array:
    """Return the shrunken mean targets of the ``asked`` codes, (rows, columns * targets).

    scikit-learn's TargetEncoder cannot be seeded in one way across the versions that we support.
    """
    prior, columns = targets.mean(axis=0), []
    for known, new in zip(levels.T, asked.T, strict=True):
        distinct, codes = np.unique(np.concatenate([known, new]), return_inverse=True)
        counts = np.bincount(codes[: len(known)], minlength=len(distinct))
        sums = np.zeros((len(distinct), targets.shape[1]))
        np.add.at(sums, codes[: len(known)], targets - prior)
        columns.append(prior + (sums / (counts[:, None] + _PRIOR_ROWS))[codes[len(known) :]])
    return np.hstack(columns)
