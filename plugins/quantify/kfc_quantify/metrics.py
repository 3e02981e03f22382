"""Errors between true and estimated class shares."""

import warnings
from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from kfc_core import Array, Estimator, Rows


class QuantificationMetric(Estimator, ABC):
    """Compares true shares p with estimated shares q. Write ``compute``; a call validates first.

    Attributes
    ----------
    name : str
        What tables and plots call the metric.
    lower_is_better : bool
        True unless a subclass says otherwise.

    See Also
    --------
    get_metric : Finds a built-in metric by name.

    Examples
    --------
    >>> from kfc_quantify import QuantificationMetric
    >>> class WorstClass(QuantificationMetric):
    ...     def compute(self, true, estimated):
    ...         return abs(true - estimated).max()
    >>> WorstClass()([0.5, 0.5], [0.25, 0.75])
    0.25
    """

    name = ""
    lower_is_better = True

    @abstractmethod
    def compute(self, true: Array, estimated: Array) -> float:
        """Return the value for one bag; both arguments have shape (classes,)."""

    def __call__(self, true: Rows, estimated: Rows) -> float:
        """Return the value for one bag, or its mean over arrays of shape (bags, classes)."""
        return float(self.per_bag(true, estimated).mean())

    def per_bag(self, true: Rows, estimated: Rows) -> Array:
        """Return the value for each bag, of shape (bags,)."""
        true, estimated = np.asarray(true, dtype=float), np.asarray(estimated, dtype=float)
        if true.shape != estimated.shape or true.ndim not in (1, 2) or not true.size:
            raise ValueError(
                "True and estimated shares need one shape, (classes,) or (bags, classes), got "
                f"{true.shape} and {estimated.shape}."
            )
        true, estimated = both = np.array(np.atleast_2d(true, estimated))
        if not (np.isfinite(both) & (both >= -1e-9)).all():
            raise ValueError("Shares cannot be negative, NaN or infinite.")
        if (worst := abs(both.sum(axis=2) - 1).max()) > 1e-5:
            warnings.warn(f"Shares should sum to 1, but are off by {worst:.3g}.", stacklevel=3)
        return np.array([self.compute(*pair) for pair in zip(true, estimated, strict=True)])


class AbsoluteError(QuantificationMetric):
    """The mean of |p - q| over the classes. ``ae``, also called ``mae``, is an instance."""

    name = "ae"

    def compute(self, true: Array, estimated: Array) -> float:
        return abs(true - estimated).mean()


class NormalizedAbsoluteError(QuantificationMetric):
    """Σ|p - q| over its largest possible value, 2(1 - min p). ``nae`` is an instance."""

    name = "nae"

    def compute(self, true: Array, estimated: Array) -> float:
        return abs(true - estimated).sum() / (2 * (1 - true.min()))


class _Smoothed(QuantificationMetric):
    def __init__(self, epsilon: float = 1e-5) -> None:
        self.epsilon = epsilon

    def _smooth(self, shares: Array) -> Array:
        if not self.epsilon > 0:
            raise ValueError(f"epsilon must be positive, got {self.epsilon!r}.")
        return (shares + self.epsilon) / (1 + len(shares) * self.epsilon)


class RelativeAbsoluteError(_Smoothed):
    """The mean of |p - q| / p, which weighs rare classes more. ``rae`` is an instance.

    Parameters
    ----------
    epsilon : float, default=1e-5
        Added to every share before renormalising, so that none is 0. Papers use 1 / (2·bag size).
    """

    name = "rae"

    def compute(self, true: Array, estimated: Array) -> float:
        return abs(1 - self._smooth(estimated) / self._smooth(true)).mean()


class KullbackLeiblerDivergence(_Smoothed):
    """Σ p·ln(p/q). ``kld`` is an instance.

    Parameters
    ----------
    epsilon : float, default=1e-5
        Added to every share before renormalising, so that none is 0.
    """

    name = "kld"

    def compute(self, true: Array, estimated: Array) -> float:
        true = self._smooth(true)
        return float(true @ np.log(true / self._smooth(estimated)))


class NormalizedKullbackLeiblerDivergence(KullbackLeiblerDivergence):
    """tanh(kld / 2), which lies in [0, 1). ``nkld`` is an instance.

    Parameters
    ----------
    epsilon : float, default=1e-5
        Added to every share before renormalising, so that none is 0.
    """

    name = "nkld"

    def compute(self, true: Array, estimated: Array) -> float:
        return np.tanh(super().compute(true, estimated) / 2)


ae = mae = AbsoluteError()
rae = RelativeAbsoluteError()
nae = NormalizedAbsoluteError()
kld = KullbackLeiblerDivergence()
nkld = NormalizedKullbackLeiblerDivergence()
_BY_NAME = {"ae": ae, "mae": mae, "rae": rae, "nae": nae, "kld": kld, "nkld": nkld}


def get_metric(metric: Any) -> QuantificationMetric:
    """Return the metric of a name, such as "ae"; a metric object is returned as it is."""
    if isinstance(metric, QuantificationMetric):
        return metric
    if isinstance(metric, str) and metric in _BY_NAME:
        return _BY_NAME[metric]
    raise ValueError(
        f"Unknown metric {metric!r}. Use one of {list(_BY_NAME)}, or a QuantificationMetric object."
    )


def title_of(metric: QuantificationMetric) -> str:
    """Return what tables and plots call a metric."""
    return metric.name or type(metric).__name__
