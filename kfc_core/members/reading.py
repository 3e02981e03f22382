"""Read any fitted estimator's predictions in a common layout."""

from collections.abc import Collection
from typing import Any

import numpy as np

from kfc_core.arrays import Array, Rows
from kfc_core.folds.rows import count_rows
from kfc_core.inputs.labels import as_labels, encode_votes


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
