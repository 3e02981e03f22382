"""A bank of predictions: ten members' out-of-fold and test predictions on each of the 20 frames.

Building it takes a few minutes. It is kept in the folder that ``KFC_BANK`` names.
"""

import os
import pickle
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from frames import FRAMES, for_boosters, load
from sklearn import ensemble, linear_model, neighbors, neural_network, tree
from sklearn.compose import TransformedTargetRegressor, make_column_selector
from sklearn.compose import make_column_transformer as by_column
from sklearn.datasets import make_classification
from sklearn.impute import SimpleImputer
from sklearn.model_selection import KFold, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, TargetEncoder

FOLDER = Path(os.environ.get("KFC_BANK", Path(__file__).parent / ".bank"))
MOST_TRAIN, MOST_TEST = 4000, 3000


class Predictions(NamedTuple):
    """Values of shape (rows, members), or probabilities of shape (rows, members, classes)."""

    oof: np.ndarray
    y: np.ndarray
    test: np.ndarray
    y_test: np.ndarray


def members(classify: bool) -> list[Any]:
    import lightgbm
    import xgboost

    def make(module: Any, stem: str, **params: Any) -> Any:
        return getattr(module, stem + ("Classifier" if classify else "Regressor"))(**params)

    one = {"random_state": 0, "n_jobs": 1}
    quiet = one | {"verbose": -1}
    network = make(neural_network, "MLP", hidden_layer_sizes=32, max_iter=40, random_state=0)
    return [
        make(lightgbm, "LGBM", **quiet),
        make(lightgbm, "LGBM", n_estimators=200, learning_rate=0.05, num_leaves=6, **quiet),
        make(lightgbm, "LGBM", extra_trees=True, colsample_bytree=0.6, **quiet),
        make(xgboost, "XGB", **one),
        make(ensemble, "RandomForest", n_estimators=60, max_features="sqrt", **one),
        make(ensemble, "ExtraTrees", n_estimators=60, max_features="sqrt", **one),
        linear_model.LogisticRegression(max_iter=300) if classify else linear_model.Ridge(),
        make(neighbors, "KNeighbors", n_neighbors=10),
        make(tree, "DecisionTree", min_samples_leaf=10, random_state=0),
        network if classify else TransformedTargetRegressor(network, transformer=StandardScaler()),
    ]


def predict(X: pd.DataFrame, X_test: pd.DataFrame, y: Any, y_test: Any, classify: bool) -> Any:
    """Return the out-of-fold predictions of five folds, and the fold models' mean on the test."""
    X, X_test = for_boosters(X[:MOST_TRAIN], X_test[:MOST_TEST])
    y, y_test = np.asarray(y)[:MOST_TRAIN], np.asarray(y_test)[:MOST_TEST]
    if classify:
        classes, y = np.unique(y, return_inverse=True)
        y_test = np.searchsorted(classes, y_test)
    shape = (10, len(classes)) if classify else (10,)
    oof, test = np.zeros((len(y), *shape)), np.zeros((len(y_test), *shape))
    targets = TargetEncoder(target_type="auto" if classify else "continuous", random_state=0)
    categories = targets, make_column_selector(dtype_include="category")
    encoder = make_pipeline(
        by_column(categories, remainder="passthrough"), SimpleImputer(), StandardScaler()
    )
    folds = (StratifiedKFold if classify else KFold)(5, shuffle=True, random_state=0)
    with warnings.catch_warnings(action="ignore"):  # the small network does not converge
        for train, held in folds.split(X, y):
            own = encoder.fit_transform(X.iloc[train], y[train])
            others = encoder.transform(pd.concat([X.iloc[held], X_test]))
            for index, member in enumerate(members(classify)):
                member.fit(own, y[train])
                answer = member.predict_proba(others) if classify else member.predict(others)
                oof[held, index] = answer[: len(held)]
                test[:, index] += answer[len(held) :] / 5
    return Predictions(oof, y, test, y_test)


def _kept(name: str, build: Callable[[], Predictions]) -> Predictions:
    path = FOLDER / f"{name}.pickle"
    if not path.exists():
        FOLDER.mkdir(parents=True, exist_ok=True)
        path.write_bytes(pickle.dumps(tuple(build())))
    return Predictions(*pickle.loads(path.read_bytes()))


def bank() -> Iterator[tuple[str, Predictions]]:
    """Yield each frame's name and predictions."""
    for frame in FRAMES:
        yield frame.name, _kept(frame.name, lambda f=frame: predict(*load(f), f.classify))


def fifty_classes() -> Predictions:
    """Return the same members' predictions on a simulated table of 50 classes."""
    X, y = make_classification(
        4000, 10, n_informative=10, n_redundant=0, n_classes=50, class_sep=1.5, random_state=0
    )
    X = pd.DataFrame(X).add_prefix("x")
    return _kept("fifty_classes", lambda: predict(X[:2000], X[2000:], y[:2000], y[2000:], True))
