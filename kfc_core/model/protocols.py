"""The optional part of the K and F steps' protocols, with which a member grows rung by rung.

It is provisional: a minor release may change it. A step that only forwards these methods is safe.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from kfc_core.arrays import Array
from kfc_core.model.features.design import MemberTable
from kfc_core.model.partitions.base import Partition
from kfc_core.protocols import FStepProtocol, KStepProtocol


@dataclass(frozen=True)
class Proposal:
    """A partition that the K-step offers as the next rung. It is provisional.

    Attributes
    ----------
    partition : Partition or None
        It labels new rows. None asks for a step of the global linear model. A partition that is
        proposed again stays one rung.
    labels : int32 array of shape (rows,)
        The cluster of every row of the `MemberTable`.
    slopes : uint32 array of shape (clusters, slopes)
        The places of the features in which each cluster's model is linear.
    role : {"coarse", "fine", "searched", "levels"}, default="coarse"
        Whether the clusters are large, small, chosen by the residuals, or a column's levels.
    bounds : array of shape (clusters, 2), optional
        The least and the most that a whole Newton step may add in each cluster, if the monotonic
        constraints are to hold across the clusters.
    """

    partition: Partition | None = None
    labels: Any = None
    slopes: Any = None
    role: str = "coarse"
    bounds: Array | None = None


@dataclass(frozen=True)
class Step:
    """The F-step's answer to a `Proposal`. It is provisional.

    Attributes
    ----------
    rung : object
        What the F-step needs to score new rows. None if the proposal is not worth a step.
    change : array of shape (outputs, rows), or None
        What the rung adds to the scores of every row of the `MemberTable`.
    evidence : float
        The step's gain on the training rows, in standard errors above chance.
    """

    rung: Any
    change: Array | None
    evidence: float


class Proposer(Protocol):
    """The K-step's state while one member grows.

    ``residuals``, the negative gradient of the loss, and ``hessian`` are float32 of shape (outputs,
    training rows). Both are weighted, and scaled to a mean Hessian of about 1.
    """

    def propose(self, residuals: Array, hessian: Array, fine: bool) -> Proposal | None:
        """Return the next partition, of many small clusters if ``fine``; or None for no more."""

    def observe(self, proposal: Proposal, step: Step, gain: float) -> None:
        """Learn how a proposal fared. ``gain`` is the relative fall of the held-out loss."""


class Fitter(Protocol):
    """The F-step's state while one member grows."""

    def step(self, proposal: Proposal, residuals: Array, hessian: Array) -> Step:
        """Take a damped, penalised Newton step in each cluster."""


class GrowingKStepProtocol(KStepProtocol, Protocol):
    """The optional part of the K-step, with which a member grows rung by rung. It is provisional.

    If both steps have this part and ``can_grow``, KFC calls these methods in place of ``fit``.
    Otherwise it fits the K-step, and then the F-step on its clusters.

    Attributes
    ----------
    n_clusters : "auto", int or list of int
        Unless it is ``"auto"``, the partitions are few, and the global model bends in each column.
    partitions_ : object
        After ``keep``, the partitions that explaining and export read.
    """

    n_clusters: Any
    partitions_: Any

    def can_grow(self) -> bool:
        """Whether these parameters let a member grow."""

    def start(self) -> Sequence[str]:
        """Check the parameters, and return the members' names."""

    def proposer(self, member: str, table: MemberTable) -> Proposer:
        """Return a fresh proposer. This may run in a worker, on a copy of the step."""

    def keep(self, members: Mapping[str, Any]) -> Any:
        """Become fitted, from each grown member's ``features`` and ``partitions``."""


class GrowingFStepProtocol(FStepProtocol, Protocol):
    """The optional part of the F-step; see `GrowingKStepProtocol`. It is provisional.

    Attributes
    ----------
    learning_rate : "auto" or float
        A small one gets more rungs.
    fitted_ : object
        After ``keep``, the table of rungs that explaining and export read.
    """

    learning_rate: Any
    fitted_: Any

    def can_grow(self) -> bool:
        """Whether this local model can be fitted by steps of a loss."""

    def start(self) -> None:
        """Check the parameters."""

    def fitter(self, table: MemberTable, max_rungs: int) -> Fitter:
        """Return a fresh fitter. This may run in a worker, on a copy of the step."""

    def keep(self, target: Any, members: Mapping[str, Any]) -> Any:
        """Become fitted, from each grown member's ``features``, ``baseline`` and ``rungs``.

        ``target`` has the ``loss``, the ``classes``, and the ``scale`` of the rungs.
        """

    def shift(self, amounts: Array) -> None:
        """Add ``amounts``, (members, outputs), to the fitted members' baselines."""

    def scores(self, X: Array, clusters: Mapping[str, Array]) -> Array:
        """Return the fitted members' scores, before the link: (rows, members, outputs)."""
