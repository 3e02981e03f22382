"""What a fit knows of its target, and a member's scores while it grows."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from kfc_core.arrays import Array
from kfc_core.model.losses import BaseLoss
from kfc_core.model.records import Record


@dataclass
class Target(Record):
    """The loss, and the units of the scores.

    Attributes
    ----------
    classes : array or None
    bounds : (float, float)
        Predictions are clipped to these.
    scale : float
        The size of a first Newton step. Rungs are fitted in this unit, so that float32 serves
        targets of any size.
    hessian : float
        The mean Hessian at the baseline. Penalties count in rows, at first of this Hessian.
    """

    loss: BaseLoss
    classes: Array | None
    bounds: tuple[float, float]
    scale: float
    hessian: float = 1.0

    @classmethod
    def learn(cls, loss: BaseLoss, classes: Array | None, Y: Array, weights: Array) -> Self:
        """Measure targets of shape (outputs, rows), whose weights have mean 1."""
        start = np.tile(loss.baseline(Y, weights).astype(Y.dtype)[:, None], Y.shape[1])
        gradient, hessian = loss.derivatives(Y, start)
        mean = float(np.mean(hessian @ weights) / len(weights))
        scale = float(np.abs(gradient).mean(axis=0) @ weights / len(weights)) / mean
        return cls(loss, classes, loss.bounds(Y), scale or 1.0, mean)

    def derivatives(self, Y: Array, scores: Array, weights: Array) -> tuple[Array, Array]:
        """Return the weighted residuals and Hessian in this target's units.

        The residuals are the negative gradient. Both are float32, of shape (outputs, rows).
        """
        gradient, hessian = self.loss.derivatives(Y, scores)
        # As the Hessian falls, a fixed unit would stall the steps, and the current one overfit.
        unit = self.hessian**0.5 * float(hessian.sum() / hessian.size) ** 0.5
        residuals = np.multiply(gradient, -1 / (unit * self.scale), np.empty(Y.shape, np.float32))
        hessian = np.multiply(hessian, 1 / unit, np.empty(Y.shape, np.float32))
        residuals *= weights
        hessian *= weights
        return residuals, hessian

    def predictions(self, scores: Array) -> Array:
        """Return values or class probabilities for scores of shape (outputs, ...)."""
        return np.clip(self.loss.inverse_link(scores), *self.bounds)
