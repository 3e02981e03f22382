"""What a KFC model minimises. One object owns the baseline, the derivatives and the link."""

import numbers
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from scipy.special import expit, softmax, xlogy
from sklearn.utils import check_scalar

from kfc_core.arrays import Array
from kfc_core.base import Estimator
from kfc_core.cloning import fresh_copy
from kfc_core.data.labels import encode_votes
from kfc_core.ensembles.intervals import sign_bounds
from kfc_core.model import settings

#: With no negative target, a mean stays above this share of theirs, or half the least positive one.
_POSITIVE_FLOOR = 0.01
#: Under a log link, predictions stay below this many times the largest target.
_LOG_LINK_LIMIT = 10.0


class BaseLoss(Estimator, ABC):
    """A loss for `KFCRegressor`. Write ``baseline``, ``loss`` and ``derivatives``.

    Targets ``Y`` and ``scores`` have shape (outputs, rows), with one output for regression. A score
    is the sum of a member's rungs, and ``inverse_link`` turns it into a prediction.

    See Also
    --------
    SquaredError, QuantileLoss, TweedieLoss : The losses behind the names that ``loss`` takes.

    Examples
    --------
    >>> import numpy as np
    >>> from kfc_core import BaseLoss, KFCRegressor
    >>> class LogCosh(BaseLoss):
    ...     def baseline(self, Y, weights):
    ...         return np.median(Y, axis=1)
    ...     def loss(self, Y, scores):
    ...         return np.logaddexp(Y - scores, scores - Y)[0] - np.log(2)
    ...     def derivatives(self, Y, scores):
    ...         return np.tanh(scores - Y), 1 / (1 + np.abs(Y - scores)[0])
    >>> X = np.linspace(0, 1, 200)[:, None]
    >>> model = KFCRegressor(loss=LogCosh(), random_state=0).fit(X, 3 * X[:, 0])
    >>> model.predict([[0.5]]).round(1)
    array([1.5])
    """

    #: Whether the best prediction is the mean, which is what combiners that learn aim at.
    predicts_mean = True
    #: Whether `balance` is applied once more, to the finished model's scores of its training rows.
    keeps_total = False

    @abstractmethod
    def baseline(self, Y: Array, weights: Array) -> Array:
        """Return the best constant score, of shape (outputs,)."""

    @abstractmethod
    def loss(self, Y: Array, scores: Array) -> Array:
        """Return each row's loss, of shape (rows,). A perfect score has loss 0."""

    @abstractmethod
    def derivatives(self, Y: Array, scores: Array) -> tuple[Array, Array]:
        """Return the gradient, (outputs, rows), and one positive Hessian per row, (rows,).

        Any positive stand-in for the Hessian serves, if it keeps gradient / Hessian a safe step.
        """

    def inverse_link(self, scores: Array) -> Array:
        """Return the predictions for scores of shape (outputs, ...). By default, the scores."""
        return scores

    def targets(self, y: Array) -> Array:
        """Return ``Y`` for the user's target, or raise a ValueError if the loss cannot take it."""
        return np.asarray(y, dtype=np.float64)[None]

    def reweigh(self, Y: Array, weights: Array) -> tuple[Array, Array]:
        """Return the weights to fit with, and the shift of the scores that makes up for them."""
        return weights, np.zeros(len(Y))

    def balance(self, Y: Array, scores: Array, weights: Array) -> Array:
        """Return the shift of the baseline, (outputs,), that ends a fit. By default, none."""
        return np.zeros(len(Y))

    def bounds(self, Y: Array) -> tuple[float, float]:
        """Return the range to which predictions are clipped.

        Targets of one sign keep it. A mean stays off 0, which would rule out any other value.
        """
        return _lower_bound(Y[0]), -_lower_bound(-Y[0])


def _lower_bound(y: Array) -> float:
    if y.min() < 0:
        return -np.inf
    return float(min(_POSITIVE_FLOOR * y.mean(), y[y > 0].min(initial=np.inf) / 2))


class SquaredError(BaseLoss):
    """Half the squared error, whose best prediction is the mean: ``loss="squared_error"``."""

    def baseline(self, Y: Array, weights: Array) -> Array:
        return Y @ weights / weights.sum()

    def loss(self, Y: Array, scores: Array) -> Array:
        return np.square(Y[0] - scores[0]) / 2

    def derivatives(self, Y: Array, scores: Array) -> tuple[Array, Array]:
        return scores - Y, np.ones(Y.shape[1], dtype=np.float32)

    def balance(self, Y: Array, scores: Array, weights: Array) -> Array:
        # Clipping moves the total, and the shift moves what is clipped: a few rounds settle both.
        bounds, shift = self.bounds(Y), np.zeros(1)
        for _ in range(5):
            shift += self.baseline(Y - np.clip(scores + shift, *bounds), weights)
        return shift


class QuantileLoss(BaseLoss):
    """The pinball loss, whose best prediction is a quantile: ``loss="quantile"``.

    ``loss="absolute_error"`` is this loss for the median.

    Parameters
    ----------
    quantile : float, default=0.5
        Strictly between 0 and 1.
    """

    predicts_mean = False

    def __init__(self, quantile: float = 0.5) -> None:
        self.quantile = quantile

    def targets(self, y: Array) -> Array:
        check_scalar(
            self.quantile, "quantile", numbers.Real, min_val=0, max_val=1,
            include_boundaries="neither",
        )  # fmt: skip
        return super().targets(y)

    def baseline(self, Y: Array, weights: Array) -> Array:
        return np.quantile(Y[0], [self.quantile], weights=weights, method="inverted_cdf")

    def loss(self, Y: Array, scores: Array) -> Array:
        error = Y[0] - scores[0]
        return error * (self.quantile - (error < 0))

    def derivatives(self, Y: Array, scores: Array) -> tuple[Array, Array]:
        # The loss has no curvature. Its expectation has: the residuals' density at 0, for which
        # the weights of iteratively reweighted least squares stand in.
        error = Y - scores
        size = np.abs(error[0])
        typical = size.mean()
        typical = np.minimum(size, 2 * typical).mean() or 1.0  # outliers must not set the scale
        gradient = np.where(error < 0, 1 - self.quantile, -self.quantile) * (error != 0)
        spread = np.sqrt(self.quantile * (1 - self.quantile))
        return gradient, spread / (size + typical)

    def bounds(self, Y: Array) -> tuple[float, float]:
        return sign_bounds(Y)  # unlike a mean, a quantile may be 0


class TweedieLoss(BaseLoss):
    """Half the Tweedie deviance, with a log link: ``loss="tweedie"``, for counts and amounts.

    The scores are logarithms, so contributions to them multiply the prediction.

    Parameters
    ----------
    power : float, default=1.5
        From 1, which is ``loss="poisson"``, to 2, which is ``loss="gamma"`` and needs positive
        targets. In between, targets may be 0, as claim totals are.
    """

    keeps_total = True

    def __init__(self, power: float = 1.5) -> None:
        self.power = power

    def targets(self, y: Array) -> Array:
        check_scalar(self.power, "power", numbers.Real, min_val=1, max_val=2)
        Y = super().targets(y)
        name = {1: "Poisson", 2: "gamma"}.get(self.power, "Tweedie")  # type: ignore[call-overload]
        if len(wrong := np.flatnonzero(Y[0] <= 0 if self.power == 2 else Y[0] < 0)):
            raise ValueError(
                f"The {name} loss needs {'positive' if self.power == 2 else 'non-negative'} "
                f"targets, and y holds {Y[0, wrong[0]]:g} in row {wrong[0]}. Correct it, or choose "
                "another loss, such as 'squared_error' or, for zeros, 'tweedie'."
            )
        if not Y.any():
            raise ValueError(f"The {name} loss needs some positive target, and y is all 0.")
        return Y

    def baseline(self, Y: Array, weights: Array) -> Array:
        return self.balance(Y, np.zeros_like(Y), weights)

    def loss(self, Y: Array, scores: Array) -> Array:
        y, score, a, b = Y[0], scores[0], 1 - self.power, 2 - self.power
        if not a:
            return xlogy(y, y) - y * score - y + _exp(score)
        if not b:
            return score - np.log(y) + y * _exp(-score) - 1
        return y**b / (a * b) - y * _exp(a * score) / a + _exp(b * score) / b

    def derivatives(self, Y: Array, scores: Array) -> tuple[Array, Array]:
        # Halfway between the expected and the observed information, no step exceeds 2.
        mean, factor = _exp(scores), _exp((1 - self.power) * scores)
        return (mean - Y) * factor, ((mean + Y) * factor)[0] / 2

    def inverse_link(self, scores: Array) -> Array:
        return _exp(scores)

    def balance(self, Y: Array, scores: Array, weights: Array) -> Array:
        total = np.maximum(Y @ weights, np.finfo(np.float32).tiny)  # a fold may hold only zeros
        return np.log(total / (_exp(scores) @ weights))

    def bounds(self, Y: Array) -> tuple[float, float]:
        return 0.0, float(_LOG_LINK_LIMIT * Y.max())


def _exp(scores: Array) -> Array:
    return np.exp(np.clip(scores, -300, 300))  # even its square is finite


class LogLoss(BaseLoss):
    """The loss of classification: one score, the second class's log odds, or one per class.

    Parameters
    ----------
    classes : array of shape (classes,)
        The sorted labels.
    """

    #: Each class starts with this many rows, so that one absent from a fold has a finite score.
    _PRIOR_ROWS = 0.01

    def __init__(self, classes: Array) -> None:
        self.classes = classes

    def targets(self, y: Array) -> Array:
        outputs = [1] if len(self.classes) == 2 else range(len(self.classes))
        return (encode_votes(y, self.classes)[0] == np.array(outputs)[:, None]).astype(np.float32)

    def baseline(self, Y: Array, weights: Array) -> Array:
        logs = np.log(Y @ weights + self._PRIOR_ROWS)
        if len(Y) == 1:
            return logs - np.log((1 - Y) @ weights + self._PRIOR_ROWS)
        return logs - logs.mean()

    def reweigh(self, Y: Array, weights: Array) -> tuple[Array, Array]:
        """A weight that a whole class shares only shifts its score, by its logarithm.

        Fitted as weights, the few rows of a rare class would each be learned by heart.
        """
        classes = Y.argmax(axis=0) if len(Y) > 1 else Y[0].astype(np.intp)
        counts = np.bincount(classes, minlength=len(self.classes))
        shared = np.ones(len(counts))
        np.divide(np.bincount(classes, weights, len(counts)), counts, out=shared, where=counts > 0)
        shifts = np.log(shared)
        return weights / shared[classes], shifts[1:] - shifts[0] if len(counts) == 2 else shifts

    def loss(self, Y: Array, scores: Array) -> Array:
        if len(Y) == 1:
            margin = scores[0] * (1 - 2 * Y[0])
            return np.maximum(margin, 0) + np.log1p(np.exp(-np.abs(margin)))  # logaddexp is slow
        scores = scores - scores.max(axis=0)
        return np.log(np.exp(scores).sum(axis=0)) - np.einsum("cn,cn->n", Y, scores)

    def derivatives(self, Y: Array, scores: Array) -> tuple[Array, Array]:
        """Among more than two classes, each has its own Hessian: (outputs, rows)."""
        if len(Y) == 1:
            mean = 0.5 + 0.5 * np.tanh(0.5 * scores)
        else:
            mean = np.exp(scores - scores.max(axis=0))
            mean /= mean.sum(axis=0)
        hessian = np.maximum(mean * (1 - mean), settings.HESSIAN_FLOOR / len(Y))
        return mean - Y, hessian[0] if len(Y) == 1 else hessian

    def inverse_link(self, scores: Array) -> Array:
        if len(self.classes) == 2:
            return expit(np.concatenate([-scores, scores]))
        return softmax(scores, axis=0)

    def bounds(self, Y: Array) -> tuple[float, float]:
        return 0.0, 1.0


_NAMED: dict[str, tuple[Callable[[], BaseLoss], list[str]]] = {
    "squared_error": (SquaredError, []),
    "absolute_error": (QuantileLoss, []),
    "quantile": (QuantileLoss, ["quantile"]),
    "poisson": (lambda: TweedieLoss(1), []),
    "gamma": (lambda: TweedieLoss(2), []),
    "tweedie": (TweedieLoss, ["power"]),
}


def resolve_loss(given: Any, params: Mapping[str, Any] | None) -> BaseLoss:
    """Return a fresh loss from its name or an instance, with these parameters set."""
    if isinstance(given, BaseLoss):
        loss, known = fresh_copy(given), list(given.get_params())
    elif isinstance(given, str) and given in _NAMED:
        loss, known = _NAMED[given][0](), _NAMED[given][1]
    else:
        raise ValueError(f"loss must be one of {list(_NAMED)} or a BaseLoss, got {given!r}.")
    if unknown := [name for name in params or {} if name not in known]:
        raise ValueError(
            f"The loss {given!r} has no parameter {unknown[0]!r}. It takes {known or 'none'}."
        )
    return loss.set_params(**params or {})
