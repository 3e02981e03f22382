"""The score columns of the tables that compare members and combiners."""

import numpy as np

from kfc_core.arrays import Array
from kfc_core.data.labels import encode_votes


def score_columns(
    P: Array, y: Array, sample_weight: Array | None = None, classes: Array | None = None
) -> dict[str, Array]:
    """Return scores by name, each of shape (members,), from held-out predictions.

    Values (``classes`` is None) give ``r2``, and labels ``accuracy``. Probabilities, of shape
    (rows, members, classes), give ``log_loss`` and ``roc_auc`` too. An undefined score is NaN.
    """
    weights = np.ones(len(y)) if sample_weight is None else sample_weight
    shares = weights / (weights.sum() or np.nan)
    if classes is None:
        variance = shares @ (y - shares @ y) ** 2
        return {"r2": 1 - shares @ (P - y[:, None]) ** 2 / (variance or np.nan)}
    truth, _ = encode_votes(y, classes)
    votes = P.argmax(axis=2) if P.ndim == 3 else encode_votes(P, classes)[0]
    columns = {"accuracy": shares @ (votes == truth[:, None])}
    if P.ndim == 3:
        of_truth = P[np.arange(len(P)), :, truth]
        columns["log_loss"] = -shares @ np.log(np.maximum(of_truth, np.finfo(float).eps))
        areas = [roc_auc(member, truth, shares) for member in P.swapaxes(0, 1)]
        columns["roc_auc"] = np.array(areas)
    return columns


def roc_auc(scores: Array, truth: Array, weights: Array) -> float:
    """Return the ROC AUC of ``scores``, (rows, classes), for class codes ``truth``.

    With more than two classes it is the mean of each against the rest. Unlike ``roc_auc_score``,
    this leaves out a class that the rows lack, as a fold may.
    """
    n_classes = scores.shape[1]
    present = np.flatnonzero(np.bincount(truth, weights, n_classes) > 0)
    if len(present) < 2:
        return np.nan
    areas = []
    for code in present[1:] if n_classes == 2 else present:
        _, rank = np.unique(scores[:, code], return_inverse=True)
        positive = np.bincount(rank, weights * (truth == code))
        negative = np.bincount(rank, weights * (truth != code))
        below = negative.cumsum() - negative / 2  # a tie counts half
        areas.append(positive @ below / (positive.sum() * negative.sum()))
    return float(np.mean(areas))
