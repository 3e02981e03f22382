"""What the three steps of KFC must offer. Any object that meets a protocol can replace its step.

Steps take numeric arrays: ``model.encoder_.transform(X)`` makes one from a raw table.
"""

from collections.abc import Mapping
from typing import Any, Protocol, runtime_checkable

from kfc_core.arrays import Array


@runtime_checkable
class KStepProtocol(Protocol):
    """Partitions the inputs, once per member."""

    def fit(self, X: Array, y: Array | None = None, sample_weight: Array | None = None) -> Any:
        """Learn the partitions."""

    def predict(self, X: Array) -> Mapping[str, Array]:
        """Return each member's cluster labels, of shape (rows, rungs), by its name."""


@runtime_checkable
class FStepProtocol(Protocol):
    """Fits a model in each cluster.

    After ``fit``, ``models_`` maps each member's name to its models. An optional
    ``predict_proba(X, clusters)`` returns (rows, members, classes), classes sorted.
    """

    def fit(
        self, X: Array, y: Array, clusters: Mapping[str, Array], sample_weight: Array | None = None
    ) -> Any:
        """Learn the local models."""

    def predict(self, X: Array, clusters: Mapping[str, Array]) -> Array:
        """Return labels or values of shape (rows, members), in the order of ``models_``."""


@runtime_checkable
class CStepProtocol(Protocol):
    """Turns the members' predictions into one.

    Optional: ``predict_proba(P)``; ``reads = "probabilities"``; ``requires_fit = False``;
    ``keeps_order = True``, if its answer never falls when a member's rises; and the
    keywords ``sample_weight``, ``classes``, ``groups`` and ``inputs``, passed only if taken.
    """

    def fit(self, P: Array, y: Array) -> Any:
        """Learn from out-of-fold predictions."""

    def predict(self, P: Array) -> Array:
        """Return one label or value per row."""
