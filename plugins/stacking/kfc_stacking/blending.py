"""What the combiners for both tasks share: they blend values, or class probabilities."""

from abc import abstractmethod

import numpy as np

from kfc_core import Array, BaseCombiner, encode_votes
from kfc_core.numerics import average_present


class BlendingCombiner(BaseCombiner):
    """Reads values for regression and probabilities for classification. Write ``_blend``."""

    handles_absent = True

    @property
    def reads(self) -> str:
        return "values" if super().reads == "values" else "probabilities"

    @abstractmethod
    def _blend(self, P: Array) -> Array:
        """Return values of shape (rows,), or class shares of shape (rows, classes)."""

    def combine(self, P: Array) -> Array:
        blend = self._blend(P)
        return blend if blend.ndim == 1 else self.classes_[blend.argmax(axis=1)]

    def _target(self, y: Array) -> Array:
        """Return the values, or the classes one-hot."""
        if self.task_ == "regression":
            return y
        return encode_votes(y, self.classes_)[0][:, None] == np.arange(len(self.classes_))


def blend_of(P: Array, weights: Array) -> Array:
    """Return the weighted average of the present members' values, or of their probabilities."""
    blend = average_present(P, weights)
    return blend if P.ndim == 2 else blend / np.einsum("nc->n", blend)[:, None]


def not_negative(blend: Array, P: Array) -> Array:
    """Raise a negative blend, in place, to 0, or to the lowest member if that is below 0."""
    rows = np.flatnonzero(blend < 0)
    blend[rows] = np.maximum(blend[rows], np.fmin.reduce(P[rows], axis=1, initial=0))
    return blend
