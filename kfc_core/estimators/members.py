"""Fit any scikit-learn estimator as a member, and read its predictions in a common layout."""

import inspect
from collections.abc import Collection
from contextlib import nullcontext
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import config_context
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from kfc_core.arrays import Array, Rows
from kfc_core.base import takes
from kfc_core.inputs.labels import as_labels, encode_votes


def take_rows(X: Rows, rows: Array | None) -> Rows:
    """Return rows by position, in the container that they came in. None means every row."""
    if X is None or rows is None:
        return X
    if isinstance(X, pd.DataFrame | pd.Series):
        return X.iloc[rows]
    if isinstance(X, list | tuple):
        return [X[row] for row in rows]
    if sparse.issparse(X):
        return X.tocsr()[rows]
    return X[rows] if hasattr(X, "__getitem__") else np.asarray(X)[rows]


def count_rows(X: Rows) -> int:
    """Return the number of rows of any container."""
    shape = X.shape if hasattr(X, "shape") else (len(X),) if hasattr(X, "__len__") else ()
    if not (shape := shape or np.asarray(X).shape):
        raise ValueError(f"Expected a table of rows, got {X!r}.")
    return int(shape[0])


def weight_keyword(estimator: Any, name: str | None = None) -> str:
    """Return the keyword by which weights reach the model that learns, inside any pipeline."""
    name = name or type(estimator).__name__
    if isinstance(estimator, Pipeline):
        step, last = estimator.steps[-1]
        return f"{step}__{weight_keyword(last, name)}"
    parameters = inspect.signature(estimator.fit).parameters
    if "sample_weight" in parameters:
        return "sample_weight"
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
        inner = getattr(estimator, "estimator", getattr(estimator, "regressor", None))
        return "sample_weight" if inner is None else weight_keyword(inner, name)
    raise ValueError(
        f"sample_weight was given, but {name!r} ({type(estimator).__name__}) takes none in fit. "
        "Leave out the weights, or use another model."
    )


def _groups_keyword(estimator: Any) -> str | None:
    """Return the keyword by which groups reach a model with folds of its own, if it wants them."""
    if isinstance(estimator, Pipeline):
        step, last = estimator.steps[-1]
        return (keyword := _groups_keyword(last)) and f"{step}__{keyword}"
    routing = getattr(getattr(estimator, "cv", None), "get_metadata_routing", None)
    grouped = routing is not None and routing().consumes("split", ["groups"])
    return "groups" if grouped or takes(estimator.fit, "groups") else None


def fit_weighted(
    estimator: Any, X: Rows, y: Array, sample_weight: Array | None = None, groups: Rows = None
) -> Any:
    """Fit an estimator in place and return it.

    Weights reach a pipeline's last step. So do groups, if it takes them or splits by group.
    """
    extra = {}
    if not isinstance(estimator, FrozenEstimator):
        if sample_weight is not None:
            extra[weight_keyword(estimator)] = sample_weight
        if groups is not None and (keyword := _groups_keyword(estimator)):
            extra[keyword] = groups
    with config_context(enable_metadata_routing=False) if extra else nullcontext():
        estimator.fit(X, y, **extra)
    return estimator


def aligned_proba(estimator: Any, X: Rows, classes: Array) -> Array:
    """Return a classifier's probabilities over sorted ``classes``, of shape (rows, classes).

    A class that it does not know gets 0. Without ``predict_proba`` its rows are one-hot.
    """
    if not hasattr(estimator, "predict_proba"):
        return one_hot(np.ravel(estimator.predict(X)), classes)
    return over_classes(estimator.predict_proba(X), estimator.classes_, classes)


def one_hot(labels: Array, classes: Array) -> Array:
    """Return labels of any shape as sure probabilities, with the classes on a new last axis."""
    return (encode_votes(labels, classes)[0][..., None] == np.arange(len(classes))).astype(float)


def over_classes(own: Rows, known: Rows, classes: Array) -> Array:
    """Return probabilities whose last axis is the ``known`` classes, over all ``classes``."""
    own = np.asarray(own, dtype=np.float64)
    if np.asarray(known).tolist() == classes.tolist():
        return own
    proba = np.zeros((*own.shape[:-1], len(classes)))
    proba[..., encode_votes(known, classes)[0]] = own
    return proba


def read_member(
    estimator: Any, X: Rows, reads: Collection[str], classes: Array | None
) -> dict[str, Array]:
    """Return a fitted member's labels, values or probabilities, for each kind in ``reads``."""
    read = {}
    for kind in reads:
        if kind == "probabilities" and classes is not None:
            answer = aligned_proba(estimator, X, classes)
        else:
            answer = as_labels(estimator.predict(X)).reshape(count_rows(X))
        if kind != "labels" and answer.dtype.kind == "f" and not np.isfinite(answer).all():
            raise ValueError(f"{type(estimator).__name__} predicted NaN or infinite {kind}.")
        read[kind] = answer
    return read
