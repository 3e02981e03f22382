"""What the three steps of KFC must offer. Any object that meets a protocol can replace its step.

Steps take numeric arrays: ``model.encoder_.transform(X)`` makes one from a raw table.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

from kfc_core.arrays import Array, Rows


@runtime_checkable
class KStepProtocol(Protocol):
    """Partitions the inputs, once per member.

    See Also
    --------
    KStep : The core's own.
    GrowingKStepProtocol : The optional part, with which members grow rung by rung.

    Examples
    --------
    >>> import numpy as np
    >>> from kfc_core import KFCRegressor
    >>> class BySign:
    ...     def fit(self, X, y=None, sample_weight=None):
    ...         return self
    ...     def predict(self, X):
    ...         return {"sign": (X[:, :1] > 0).astype(int)}
    >>> X = np.linspace(-1, 1, 100)[:, None]
    >>> KFCRegressor(kstep=BySign()).fit(X, np.abs(X[:, 0])).member_names_
    ['sign']
    """

    def fit(self, X: Array, y: Array | None = None, sample_weight: Array | None = None) -> Any:
        """Learn the partitions."""

    def predict(self, X: Array) -> Mapping[str, Array]:
        """Return each member's cluster labels, of shape (rows, rungs), by its name."""


@runtime_checkable
class FStepProtocol(Protocol):
    """Fits a model in each cluster.

    After ``fit``, ``models_`` maps each member's name to its models. An optional
    ``predict_proba(X, clusters)`` returns (rows, members, classes), classes sorted.

    See Also
    --------
    FStep : The core's own.
    GrowingFStepProtocol : The optional part, with which members grow rung by rung.

    Examples
    --------
    >>> from kfc_core import FStep, FStepProtocol
    >>> isinstance(FStep(), FStepProtocol)
    True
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

    See Also
    --------
    CStep : The core's own, which runs a combiner.
    BaseCombiner : The usual way to change how predictions are combined.

    Examples
    --------
    >>> from sklearn.linear_model import Ridge
    >>> from kfc_core import CStepProtocol
    >>> isinstance(Ridge(), CStepProtocol)
    True
    """

    def fit(self, P: Array, y: Array) -> Any:
        """Learn from out-of-fold predictions."""

    def predict(self, P: Array) -> Array:
        """Return one label or value per row."""


@dataclass(frozen=True)
class MemberTable:
    """One member's features, for its training rows and then its held-out rows.

    Attributes
    ----------
    values : float32 array of shape (features, rows)
        The training rows are shuffled.
    n_train : int
        The number of training rows.
    ids : array of shape (features,)
        Each feature's place among those of all members, which ``keep`` gets.
    even, near : arrays of shape (sources,)
        The places in ``values`` of each numeric source on two scales: half rank and half standard
        score, and the standard score without outliers.
    linear : array
        The places of the global model's features, which extend beyond the training range.
    codes : array
        The places of the categories' codes, where 0 is an unseen level.
    signs : array of shape (features,)
        1 or -1 where the score may only rise or fall with the feature, otherwise 0.
    timing : array of shape (features,)
        1 for the trend of a date that has cycles, -1 for its place in one of them, otherwise 0.
    wide : array or sparse matrix of shape (rows, columns), or None
        All columns of a wide table, scaled. The features then cover only some of them.
    wide_penalty : float
        The ridge penalty that suits those columns, in rows.

    See Also
    --------
    GrowingKStepProtocol, GrowingFStepProtocol : Their ``proposer`` and ``fitter`` get one.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from kfc_core import KFCClassifier, KStep
    >>> class Reporting(KStep):
    ...     def proposer(self, member, table):
    ...         print(member, "has", len(table.even), "numeric sources")
    ...         return super().proposer(member, table)
    >>> model = KFCClassifier(kstep=Reporting(["gkl"])).fit(*load_iris(return_X_y=True))
    gkl has 4 numeric sources
    """

    values: Array
    n_train: int
    ids: Array
    even: Array
    near: Array
    linear: Array
    codes: Array
    signs: Array
    timing: Array
    wide: Rows
    wide_penalty: float


@dataclass(frozen=True)
class Proposal:
    """A partition that the K-step offers as the next rung.

    Attributes
    ----------
    kind : {"global", "grid", "centres", "levels", "fine"}
        How the partition was made, which sets the length and the penalty of its step.
    labels : array of shape (rows,)
        The cluster of every row of the `MemberTable`.
    n_clusters : int
        The labels run from 0 to one less than this.
    slopes : array
        The places of the features in which each cluster's model is linear.
    partition : object
        What the K-step needs to label new rows. None for the global model's one cluster.
    order : tuple of int
        For a grid, per cut: 1 or -1 if the score may only rise or fall across it, otherwise 0.
        The first cut is the highest bit of a label.

    See Also
    --------
    Step : The F-step's answer.

    Examples
    --------
    One cluster for five rows, with a model that is linear in the first two features:

    >>> import numpy as np
    >>> from kfc_core import Proposal
    >>> Proposal("global", np.zeros(5, dtype=int), 1, slopes=np.array([0, 1])).n_clusters
    1
    """

    kind: str
    labels: Array
    n_clusters: int
    slopes: Array
    partition: Any = None
    order: tuple[int, ...] = ()


@dataclass(frozen=True)
class Step:
    """The F-step's answer to a `Proposal`.

    Attributes
    ----------
    rung : object
        What the F-step needs to score new rows. None if the proposal is not worth a step.
    change : array of shape (outputs, rows), or None
        What the rung adds to the scores of every row of the `MemberTable`.
    evidence : array of shape (1 + slopes,)
        The gain of the clusters' intercepts and of each slope, in standard errors above chance.

    See Also
    --------
    Proposal : What it answers.

    Examples
    --------
    The answer to a proposal with two slopes that is not worth a step:

    >>> import numpy as np
    >>> from kfc_core import Step
    >>> Step(rung=None, change=None, evidence=np.zeros(3))
    Step(rung=None, change=None, evidence=array([0., 0., 0.]))
    """

    rung: Any
    change: Array | None
    evidence: Array


class Proposer(Protocol):
    """The K-step's state while one member grows.

    ``descent`` is the negative gradient of the loss on the training rows, (outputs, rows), and
    ``hessian`` is (rows,). Both are weighted, and scaled to a mean Hessian of about 1.
    """

    def propose(self, descent: Array, hessian: Array, fine: bool) -> Proposal:
        """Return the next partition: one of many small clusters if ``fine``."""

    def observe(self, proposal: Proposal, step: Step, gain: float) -> None:
        """Learn how a proposal fared. ``gain`` is the relative fall of the held-out loss."""


class Fitter(Protocol):
    """The F-step's state while one member grows."""

    def step(self, proposal: Proposal, descent: Array, hessian: Array) -> Step:
        """Take a damped, penalised Newton step in each cluster."""


class GrowingKStepProtocol(KStepProtocol, Protocol):
    """The optional part of the K-step, with which a member grows rung by rung.

    If both steps have this part and ``can_grow``, KFC calls these methods in place of ``fit``.
    Otherwise it fits the K-step, and then the F-step on its clusters.

    See Also
    --------
    KStep : Has this part.
    GrowingFStepProtocol : The F-step's part.

    Examples
    --------
    >>> from kfc_core import KStep
    >>> KStep().can_grow(), KStep(n_clusters=3).can_grow()
    (True, False)
    """

    def can_grow(self) -> bool:
        """Whether these parameters leave the partitions open."""

    def start(self) -> Sequence[str]:
        """Check the parameters, and return the members' names."""

    def proposer(self, member: str, table: MemberTable) -> Proposer:
        """Return a fresh proposer. This may run in a worker, on a copy of the step."""

    def keep(self, features: Any, partitions: Mapping[str, Sequence[Any]]) -> Any:
        """Become fitted: ``features(X)`` gives (features, rows), by the tables' ``ids``."""


class GrowingFStepProtocol(FStepProtocol, Protocol):
    """The optional part of the F-step; see `GrowingKStepProtocol`.

    See Also
    --------
    FStep : Has this part.
    GrowingKStepProtocol : The K-step's part.

    Examples
    --------
    >>> from kfc_core import FStep
    >>> FStep("ridge").can_grow()  # the core's own
    True
    >>> FStep("Ridge").can_grow()  # scikit-learn's
    False
    """

    def can_grow(self) -> bool:
        """Whether this local model can be fitted by steps of a loss."""

    def start(self) -> None:
        """Check the parameters."""

    def fitter(self, table: MemberTable, max_rungs: int) -> Fitter:
        """Return a fresh fitter. This may run in a worker, on a copy of the step."""

    def keep(self, features: Any, target: Any, members: Mapping[str, Any]) -> Any:
        """Become fitted, from each member's baseline, factor and rungs.

        Its scores are the baseline plus ``target.scale`` times the factor times the rungs' sum.
        ``target`` also has the ``loss``, the ``classes`` and the ``bounds`` of the predictions.
        """
