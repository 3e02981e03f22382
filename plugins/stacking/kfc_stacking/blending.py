"""What the combiners for both tasks share: they blend values, or class probabilities."""

from abc import abstractmethod

import numpy as np

from kfc_core import Array, BaseCombiner, encode_votes


class BlendingCombiner(BaseCombiner):
    """Reads values for regression and probabilities for classification. Write ``_blend``."""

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
    """Return the weighted sum of the members' values, or of their probabilities, scaled to 1."""
    blend = np.einsum("nm...,m->n...", P, weights)
    if P.ndim == 2:
        return blend
    totals = np.einsum("nc->n", blend)
    silent = np.flatnonzero(totals == 0)
    if len(silent):  # every member with weight abstains: ask the rest
        blend[silent] = P[silent].sum(axis=1)
        totals[silent] = blend[silent].sum(axis=1)
    if not totals.all():
        raise ValueError(f"No member gives any probability in row {totals.argmin()}.")
    return blend / totals[:, None]
