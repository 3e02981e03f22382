"""Read any fitted estimator's predictions in a common layout."""

from typing import Any

import numpy as np
from scipy.special import softmax

from kfc_core.arrays import Array, Rows
from kfc_core.combining.parts import nested_params
from kfc_core.data.labels import as_labels, encode_votes
from kfc_core.data.rows import count_rows

#: How far a row of probabilities may sum from 1: room for single precision and rounding.
_SUM_TOLERANCE = 0.01


class MemberError(ValueError):
    """A fitted model gave an answer that cannot be used."""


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


def over_classes(given: Rows, known: Rows, classes: Array) -> Array:
    """Return probabilities whose last axis is the ``known`` classes, over all ``classes``."""
    given = np.asarray(given, dtype=np.float64)
    if np.asarray(known).tolist() == classes.tolist():
        return given
    proba = np.zeros((*given.shape[:-1], len(classes)))
    proba[..., encode_votes(known, classes)[0]] = given
    return proba


def probability_method(estimator: Any) -> str:
    """Return the name of the method that says most about how sure a classifier is."""
    if hasattr(estimator, "predict_proba"):
        return "predict_proba"
    shapes = [v for key, v in nested_params(estimator).items() if "decision_function_shape" in key]
    by_pair = "ovo" in shapes and len(estimator.classes_) > 2
    return (
        "decision_function"
        if hasattr(estimator, "decision_function") and not by_pair
        else "predict"
    )


def read_member(
    estimator: Any, X: Rows, kind: str, classes: Array | None, method: str | None = None
) -> Array:
    """Return a fitted member's checked labels, values or probabilities, as ``kind`` says.

    Probabilities come from ``method``, by default the `probability_method`.
    """
    n_rows, who = count_rows(X), type(estimator).__name__
    method = (method or probability_method(estimator)) if kind == "probabilities" else "predict"
    answer = as_labels(getattr(estimator, method)(X))
    if method == "decision_function":
        answer = _from_margins(answer)
    shape = (n_rows,) if method == "predict" else (n_rows, len(estimator.classes_))
    if answer.shape not in (shape, (*shape, 1)):
        raise MemberError(f"{who}.{method} returned the shape {answer.shape}, and not {shape}.")
    answer = answer.reshape(shape)
    try:
        if classes is None:
            return _finite(answer)
        if method == "predict":
            encode_votes(answer, classes)  # refuses a label that is no class
            return one_hot(answer, classes) if kind == "probabilities" else answer
        return over_classes(_shares(_finite(answer)), estimator.classes_, classes)
    except (TypeError, ValueError) as error:
        raise MemberError(f"{who}.{method} gave a bad answer. {error}") from None


def _from_margins(margins: Array) -> Array:
    """Return probabilities that order the rows, and the classes, as the margins do.

    A least-squares margin m for the targets ±1 estimates 2p - 1, so near 0 the log odds are 2m.
    asinh keeps large margins, as on unscaled columns, from all rounding to a probability of 1.
    """
    scores = np.arcsinh(margins.astype(np.float64))
    return softmax(np.column_stack([-scores, scores]) if scores.ndim == 1 else 2 * scores, axis=1)


def _finite(answer: Array) -> Array:
    if not np.isfinite(answer := answer.astype(np.float64, copy=False)).all():
        raise ValueError("It predicted NaN or infinite numbers.")
    return answer


def _shares(proba: Array) -> Array:
    """Refuse what are no probabilities. A row of zeros is an abstention."""
    sums = np.einsum("nc->n", proba)
    if proba.min() < -1e-9 or (np.abs(sums[sums != 0] - 1) > _SUM_TOLERANCE).any():
        raise ValueError("Its probabilities are negative or do not sum to 1.")
    return proba
