"""Losses of many candidate averages at once.

Forward selection scores thousands of averages, and a scikit-learn metric spends most of its time on
checking its arguments. So the common metrics are computed here, and any other by its scorer.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import get_scorer, get_scorer_names

from kfc_core import Array
from kfc_selection.held_out import HeldOut

Loss = str | Callable[..., float]

#: The least probability that the log loss sees.
_FLOOR = 1e-15
_BINARY_AREAS = ("roc_auc", "average_precision")
_ONE_AGAINST_REST = ("roc_auc_ovr", "roc_auc_ovr_weighted")
#: The scorers that rise and fall with the squared error, as functions of it and of y's variance.
OF_SQUARED_ERROR: dict[str, Callable[[Array, float], Array]] = {
    "squared_error": lambda error, variance: error,
    "neg_mean_squared_error": lambda error, variance: error,
    "neg_root_mean_squared_error": lambda error, variance: np.sqrt(np.maximum(error, 0)),
    "r2": lambda error, variance: error / (variance or 1) - 1,
}


@dataclass(frozen=True)
class Metric:
    """A loss in two steps, of which the first is done once.

    ``terms`` keeps, of predictions (members, rows, ...), what the loss needs: anything affine in
    them. ``losses`` takes averages of those terms, which it may overwrite, and returns one loss
    for each.
    """

    terms: Callable[[Array], Array]
    losses: Callable[[Array], Array]


def metric(loss: Loss, data: HeldOut) -> Metric:
    """Return the metric that a name or a function means. A scorer's loss is minus its score."""
    if callable(loss):
        y = data.truth if data.classes is None else data.classes[data.truth]
        return _one_by_one(partial(loss, y), data)
    fast = _for_values(loss, data) if data.classes is None else _for_classes(loss, data)
    if fast is not None:
        return fast
    if loss not in get_scorer_names():
        raise ValueError(
            f"loss={loss!r} is unknown. Use 'squared_error', 'absolute_error', 'log_loss', "
            "'error_rate', a function, or a name from sklearn.metrics.get_scorer_names()."
        )
    scorer, model = get_scorer(loss), _Values() if data.classes is None else _Probabilities(data)
    return _one_by_one(lambda average, **extra: -scorer(model, average, data.truth, **extra), data)


def _for_values(name: str, data: HeldOut) -> Metric | None:
    y, weights = data.truth, data.weights
    if name in ("log_loss", "error_rate") or name.startswith((*_OF_COUNTS, "roc_auc", "neg_log")):
        raise ValueError(
            f"loss={name!r} is for classification. For regression use 'squared_error', "
            "'absolute_error', a regression scorer's name or a function."
        )
    if name in OF_SQUARED_ERROR:
        convert, variance = OF_SQUARED_ERROR[name], data.variance
        return Metric(lambda P: P - y, lambda E: convert(np.square(E, out=E) @ weights, variance))
    if name == "neg_median_absolute_error" and data.sample_weight is None:
        return Metric(lambda P: P - y, _median_size)
    if name == "neg_mean_absolute_percentage_error":
        weights = weights / np.maximum(np.abs(y), np.finfo(float).eps)
    elif name not in ("absolute_error", "neg_mean_absolute_error"):
        return None
    return Metric(lambda P: P - y, lambda E: np.abs(E, out=E) @ weights)


def _median_size(errors: Array) -> Array:
    half = errors.shape[1] // 2
    np.abs(errors, out=errors).partition(half, axis=1)
    return (errors[:, half] + errors[:, : errors.shape[1] - half].max(axis=1)) / 2


def _for_classes(name: str, data: HeldOut) -> Metric | None:
    truth, weights, binary = data.truth, data.weights, data.n_classes == 2
    if name in ("squared_error", "absolute_error"):
        target, size = data.one_hot(truth), np.square if name == "squared_error" else np.abs
        return Metric(lambda P: P - target, lambda E: np.einsum("mnc->mn", size(E)) @ weights)
    if name == "neg_brier_score" and binary:
        return Metric(lambda P: P[..., 1] - truth, lambda E: np.square(E, out=E) @ weights)
    if name in ("log_loss", "neg_log_loss"):
        cells = np.arange(len(truth)) * data.n_classes + truth
        return Metric(
            lambda P: P.reshape(len(P), -1).take(cells, axis=1),  # the true class's probability
            lambda proba: -np.log(np.maximum(proba, _FLOOR, out=proba), out=proba) @ weights,
        )
    shares = np.bincount(truth, weights, data.n_classes)
    if name in (_BINARY_AREAS if binary else ()) + _ONE_AGAINST_REST and shares.all():
        if binary:
            return _area(name, data, 1)
        parts = [_area(name, data, k) for k in range(data.n_classes)]
        shares = shares if name.endswith("weighted") else np.full(len(parts), 1 / len(parts))
        return Metric(
            lambda P: np.stack([part.terms(P) for part in parts], axis=1),
            lambda S: shares @ np.array([part.losses(S[:, k]) for k, part in enumerate(parts)]),
        )
    stem, _, average = name.partition("_")
    if stem in ("precision", "recall", "f1") and average == "micro":
        name = "accuracy"
    by_class = stem in _BY_CLASS and (average in ("macro", "weighted") or (binary and not average))
    if name in _OVERALL or by_class:
        lead = (lambda P: P[..., 1] - P[..., 0]) if binary else np.asarray
        return Metric(lead, partial(_label_loss, name, data))
    return None


def _area(name: str, data: HeldOut, label: int) -> Metric:
    """Return the area under the ROC or the precision-recall curve of one class against the rest."""
    positive = data.truth == label
    order = np.argsort(positive, kind="stable")  # the negative rows first
    if data.sample_weight is None:  # these need no argsort, and are twice as fast
        unweighted = _average_precision if name == "average_precision" else _roc_auc
        area = partial(unweighted, int(np.count_nonzero(~positive)))
    else:
        area = partial(_weighted_area, name, positive[order], data.weights[order])
    return Metric(lambda P: P[:, order, label], lambda S: -np.array(list(map(area, S))))


def _weighted_area(name: str, positive: Array, weights: Array, scores: Array) -> float:
    order = np.argsort(-scores)
    last = np.append(np.flatnonzero(np.diff(scores[order])), len(order) - 1)  # of each run of ties
    hits = np.cumsum((weights * positive)[order])[last]
    predicted = np.cumsum(weights[order])[last]
    recall_steps = np.diff(hits, prepend=0) / hits[-1]
    if name == "average_precision":
        return float(recall_steps @ _ratio(hits, predicted))
    false_rates = (predicted - hits) / (predicted - hits)[-1]
    return float(1 - recall_steps @ (false_rates - np.diff(false_rates, prepend=0) / 2))


def _roc_auc(n_negative: int, scores: Array) -> float:
    """Return the share of the pairs in the right order."""
    negative, positive = scores[:n_negative], scores[n_negative:]
    negative.sort()
    positive.sort()
    few, many = sorted((negative, positive), key=len)
    below = many.searchsorted(few)
    tied = many.take(below, mode="clip") == few
    pairs = below.sum() + (many.searchsorted(few[tied], "right") - below[tied]).sum() / 2
    share = pairs / (len(few) * len(many))
    return share if few is positive else 1 - share


def _average_precision(n_negative: int, scores: Array) -> float:
    """Return the mean precision with each positive row's score as the threshold."""
    negative, positive = np.sort(scores[:n_negative]), np.sort(scores[n_negative:])
    hits = len(positive) - positive.searchsorted(positive)
    false_positives = len(negative) - negative.searchsorted(positive)
    return float(np.mean(hits / (hits + false_positives)))


def _ratio(part: Array, whole: Array) -> Array:
    return part / np.where(whole > 0, whole, 1)


def _correlation(hits: Array, predicted: Array, true: Array) -> Array:
    spread = np.maximum((1 - (predicted**2).sum(axis=1)) * (1 - true @ true), 0)
    return _ratio(hits.sum(axis=1) - predicted @ true, np.sqrt(spread))


# Each class's score, from its shares of the rows: hits, rows predicted as it, and its true rows.
_BY_CLASS: dict[str, Callable[[Array, Array, Array], Array]] = {
    "precision": lambda hits, predicted, true: _ratio(hits, predicted),
    "recall": lambda hits, predicted, true: _ratio(hits, true),
    "f1": lambda hits, predicted, true: _ratio(2 * hits, predicted + true),
    "jaccard": lambda hits, predicted, true: _ratio(hits, predicted + true - hits),
}
_OVERALL: dict[str, Callable[[Array, Array, Array], Array]] = {
    "accuracy": lambda hits, predicted, true: hits.sum(axis=1),
    "error_rate": lambda hits, predicted, true: hits.sum(axis=1) - true.sum(),
    "balanced_accuracy": lambda hits, _, true: _ratio(hits, true)[:, true > 0].mean(axis=1),
    "matthews_corrcoef": _correlation,
}
_OF_COUNTS = (*_BY_CLASS, *_OVERALL)


def _label_loss(name: str, data: HeldOut, averages: Array) -> Array:
    """Return minus a score of the confusion matrix. With two classes an average is their gap."""
    size = data.n_classes
    labels = averages > 0 if size == 2 else averages.argmax(axis=2)
    cells = labels + data.truth.astype(np.intp) * size
    counts = np.array([np.bincount(row, data.sample_weight, size * size) for row in cells])
    confusion = counts.reshape(-1, size, size) / counts[0].sum()
    hits = confusion.diagonal(0, 1, 2)
    predicted, true = confusion.sum(axis=1), confusion[0].sum(axis=1)
    if name in _OVERALL:
        return -_OVERALL[name](hits, predicted, true)
    stem, _, average = name.partition("_")
    scores = _BY_CLASS[stem](hits, predicted, true)
    if average == "macro":
        return -scores.sum(axis=1) / np.count_nonzero(predicted + true, axis=1)
    return -(scores @ true if average else scores[:, 1])


def _one_by_one(loss: Callable[..., float], data: HeldOut) -> Metric:
    extra = {} if data.sample_weight is None else {"sample_weight": data.sample_weight}

    def losses(averages: Array) -> Array:
        values = np.array([float(loss(average, **extra)) for average in averages])
        if not np.isfinite(values).all():
            raise ValueError(f"The loss must be a finite number, got {values.tolist()}.")
        return values

    return Metric(np.asarray, losses)


class _Values(RegressorMixin, BaseEstimator):
    """What a scorer sees: a model whose input is already its answer."""

    def predict(self, average: Array) -> Array:
        return average


class _Probabilities(ClassifierMixin, BaseEstimator):
    """The same for classification, with the classes numbered."""

    def __init__(self, data: HeldOut) -> None:
        self.data = data
        self.classes_ = np.arange(data.n_classes)

    def predict(self, average: Array) -> Array:
        return average.argmax(axis=1)

    def predict_proba(self, average: Array) -> Array:
        return average
