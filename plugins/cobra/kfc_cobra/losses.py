"""The losses on which a bandwidth is tuned."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
from scipy import special, stats

from kfc_cobra.names import CLASS_LOSSES, VALUE_LOSSES, canonical, checked_params
from kfc_core import Array


def _at_truth(y: Array, proba: Array) -> Array:
    return proba[np.arange(len(y)), y]


def _margin(y: Array, proba: Array) -> Array:
    """Return the true class's lead over its best rival. For two classes it is y·f, f in [-1, 1]."""
    others = np.where(y[:, None] == np.arange(proba.shape[1]), 0, proba)
    return _at_truth(y, proba) - others.max(axis=1)


def _rarity(y: Array) -> Array:
    """Return 1 / density at each target."""
    if not np.ptp(y):
        return np.ones(len(y))
    grid = np.linspace(y.min(), y.max(), 256)
    return 1 / np.interp(y, grid, stats.gaussian_kde(y)(grid))


# One loss per row. A search asks hundreds of times, too often for scikit-learn's validation.
_LOSSES: dict[str, Any] = {
    "mse": lambda y, f: (y - f) ** 2,
    "weighted_mse": lambda y, f: (y - f) ** 2,
    "mae": lambda y, f: np.abs(y - f),
    "huber": lambda y, f, delta=1.0: special.huber(delta * (y.std() or 1), y - f),
    "quantile": lambda y, f, tau=0.5: np.maximum(tau * (y - f), (tau - 1) * (y - f)),
    "mape": lambda y, f: np.abs(y - f) / np.where(y == 0, np.inf, np.abs(y)),
    "brier": lambda y, proba: np.einsum("ij,ij->i", proba, proba) - 2 * _at_truth(y, proba) + 1,
    "log_loss": lambda y, proba: -np.log(np.maximum(_at_truth(y, proba), 1e-12)),
    "hinge": lambda y, proba: 1 - _margin(y, proba),
    "error": lambda y, proba: (1 - np.sign(_margin(y, proba).round(12))) / 2,  # a tie costs half
}


@dataclass(frozen=True)
class Loss:
    """A loss by its main name, or a user's function of the truth and the prediction."""

    name: Any
    params: dict[str, Any]

    @classmethod
    def resolve(cls, given: Any, params: Mapping[str, Any] | None, task: str) -> Self:
        names = CLASS_LOSSES if task == "classification" else VALUE_LOSSES
        name = canonical(f"loss for {task}", given, names)
        params = checked_params("loss", name if callable(name) else _LOSSES[name], 2, params)
        if not callable(name) and not (params.get("delta", 1) > 0 < params.get("tau", 0.5) < 1):
            raise ValueError(f"loss_params needs delta > 0 and 0 < tau < 1, got {params!r}.")
        return cls(name, params)

    def against(
        self, y: Array, weights: Array, baseline: Array | None = None
    ) -> Callable[[Array], float]:
        """Return the function that gives the mean loss of predictions for ``y``.

        With a ``baseline``'s predictions, it adds two standard errors of the losses' difference.
        A search then leaves the baseline only for a gain that rests on more than a few rows.
        """
        if self.name == "weighted_mse":
            weights = weights * _rarity(y)
        shares, losses = weights / weights.sum(), self._bound(y, weights)
        baseline_losses = None if baseline is None else losses(baseline)

        def mean(f: Array) -> float:
            found = losses(f)
            if not found.ndim:
                return float(found)
            if baseline_losses is None:
                return float(found @ shares)
            excess = found - baseline_losses
            return float(found @ shares + 2 * np.linalg.norm((excess - excess @ shares) * shares))

        return mean

    def _bound(self, y: Array, weights: Array) -> Callable[[Array], Array]:
        if isinstance(self.name, str):
            return partial(_LOSSES[self.name], y, **self.params)
        takes_weights = "sample_weight" in inspect.signature(self.name).parameters
        options = self.params | ({"sample_weight": weights} if takes_weights else {})

        def checked(f: Array) -> Array:
            found = np.asarray(self.name(y, f, **options), dtype=np.float64)
            if found.shape not in ((), y.shape) or not np.isfinite(found).all():
                raise ValueError("The loss must return a finite number, or one for each row.")
            return found

        return checked
