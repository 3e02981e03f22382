"""The K-step: partitions of the inputs, for each divergence."""

import functools
import numbers
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from sklearn.utils import check_random_state, check_scalar
from sklearn.utils.validation import check_is_fitted

from kfc_core.arrays import Array, Rows
from kfc_core.base import atomic_fit, with_distinct_names
from kfc_core.data.labels import classes_of
from kfc_core.model.divergences import BaseDivergence, resolve_divergence
from kfc_core.model.features.curves import joined, pack_used
from kfc_core.model.features.design import MemberTable
from kfc_core.model.losses import LogLoss, SquaredError
from kfc_core.model.numeric import check_numeric, is_auto, weighted_rows
from kfc_core.model.partitions.base import Partitions
from kfc_core.model.partitions.centres import cluster_counts
from kfc_core.model.partitions.clustered import clustered_partitions, clustered_proposals
from kfc_core.model.partitions.proposers import FixedProposer, MixedProposer
from kfc_core.model.partitions.search import Search
from kfc_core.model.protocols import Proposer
from kfc_core.model.records import RecordEstimator
from kfc_core.numerics.blocks import dense, row_blocks
from kfc_core.numerics.jobs import map_rows
from kfc_core.registry import catalog
from kfc_core.registry.specs import DivergenceSpec

DIVERGENCES = ("euclidean", "gkl", "logistic", "is")
_MOST_RAW_SPARSE_COLUMNS, _MOST_LEAVES = 1000, 4096


class KStep(RecordEstimator):
    """Partition the inputs, several times for each divergence. Each partition is a *rung*.

    Inside a KFC model with the default parameters, the rungs are proposed one by one, from the
    residuals; see `GrowingKStepProtocol`. ``fit`` makes rungs of given sizes, on all columns.

    Parameters
    ----------
    divergences : sequence of str or BaseDivergence, default=("euclidean", "gkl", "logistic", "is")
        One member for each.
    n_clusters : "auto", int or list of int, default="auto"
        An int gives one rung and a list those rungs, by Bregman k-means. For ``"auto"``, ``fit``
        makes rungs from a few clusters down to small ones.
    max_leaf_nodes : "auto" or int, default="auto"
        The most leaves of a tree in a growing member. ``"auto"`` follows the number of rows.
    scaling : {"learned", "standard", None}, default="learned"
        ``"standard"`` standardises the columns and maps them into each divergence's domain.
        ``"learned"`` also evens out skewed columns, and weighs each by its bearing on ``y``. None
        clusters the raw columns, and refuses values outside a domain.
    task : {"classification", "regression"}, optional
        By default, regression if ``y`` holds floats.
    n_jobs : int, optional
        Threads that label a long table. It never changes the result.
    random_state : int or RandomState, optional
        Seeds the centres and the draws of columns.

    Attributes
    ----------
    n_clusters_ : list of int, or dict of such lists
        The size of each rung. Members that chose their own rungs are listed by name.
    divergences_ : dict of str to BaseDivergence
        By member name; a repeated divergence is named ``polynomial``, ``polynomial_2``.

    See Also
    --------
    BregmanKMeans : One partition, as a scikit-learn clusterer.
    FStep : The models in the clusters.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from kfc_core import KStep
    >>> X, y = load_wine(return_X_y=True)
    >>> KStep(["gkl"], n_clusters=[2, 5], random_state=0).fit(X, y).predict(X)["gkl"].shape
    (178, 2)
    """

    def __init__(
        self,
        divergences: Any = DIVERGENCES,
        n_clusters: Any = "auto",
        *,
        max_leaf_nodes: int | str = "auto",
        scaling: str | None = "learned",
        task: str | None = None,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.divergences = divergences
        self.n_clusters = n_clusters
        self.max_leaf_nodes = max_leaf_nodes
        self.scaling = scaling
        self.task = task
        self.n_jobs = n_jobs
        self.random_state = random_state

    @atomic_fit
    def fit(self, X: Rows, y: Rows = None, sample_weight: Rows = None) -> Self:
        """Learn partitions of the sizes in ``n_clusters``."""
        self.divergences_ = self._resolve_divergences()
        X = check_numeric(self, X, reset=True)
        self.check_table(X)
        classify = self.task == "classification" or (
            self.task is None and y is not None and np.asarray(y).dtype.kind != "f"
        )
        X, y, weights, _ = weighted_rows(X, y, sample_weight, labels=classify)
        Y = None
        if y is not None and self.scaling == "learned":
            Y = (LogLoss(classes_of(y)) if classify else SquaredError()).targets(y)
        self.n_clusters_: Any = cluster_counts(self.n_clusters, X.shape[0])
        divergences, rng = list(self.divergences_.values()), check_random_state(self.random_state)
        self.partitions_ = clustered_partitions(
            X, Y, weights, divergences, self.n_clusters_, self.scaling, rng
        )
        return self

    def predict(self, X: Rows) -> dict[str, Array]:
        """Return each member's clusters, of shape (rows, rungs), by its name."""
        check_is_fitted(self, "partitions_")
        X = check_numeric(self, X, reset=False)
        self.check_table(X)
        parts = list(map_rows(self.partitions_, X, self.n_jobs))
        members = parts[0] if len(parts) == 1 else map(np.hstack, zip(*parts, strict=True))
        return {name: labels.T for name, labels in zip(self.divergences_, members, strict=True)}

    def check_table(self, X: Rows, names: Any = None) -> None:
        """With ``scaling=None``, refuse values outside a domain, naming their column."""
        if self.scaling is not None:
            return
        if not isinstance(X, np.ndarray) and X.shape[1] > _MOST_RAW_SPARSE_COLUMNS:
            raise ValueError(
                f"scaling=None makes rows dense, and has a limit of {_MOST_RAW_SPARSE_COLUMNS:,} "
                f"sparse columns, got {X.shape[1]:,}. Use scaling='learned'."
            )
        names = getattr(self, "feature_names_in_", None) if names is None else names
        divergences = getattr(self, "divergences_", None) or self._resolve_divergences()
        for rows in row_blocks(*X.shape):
            for divergence in divergences.values():
                divergence.check(dense(X[rows]).astype(np.float64, copy=False), names)

    def can_grow(self) -> bool:
        """Whether ``scaling`` is the default, whose features a growing member has."""
        return self.scaling == "learned"

    def start(self) -> list[str]:
        """Check the parameters, and return the members' names."""
        self.divergences_ = self._resolve_divergences()
        rng = check_random_state(self.random_state)
        self._seeds_ = {name: int(rng.randint(2**31 - 1)) for name in self.divergences_}
        return list(self.divergences_)

    def proposer(self, member: str, table: MemberTable) -> Proposer:
        """Return the object that proposes one member's partitions."""
        divergence, seed = self.divergences_[member], self._seeds_[member]
        if isinstance(self.n_clusters, str):
            leaves = None if isinstance(self.max_leaf_nodes, str) else int(self.max_leaf_nodes)
            return MixedProposer(Search(table, divergence, seed), leaves)
        sizes = cluster_counts(self.n_clusters, table.n_train)
        return FixedProposer(functools.partial(clustered_proposals, table, divergence, sizes, seed))

    def keep(self, members: Mapping[str, Any]) -> Self:
        """Store the partitions of grown members, with only the features that they use."""
        grown = members.values()
        used = [joined([rule.features for rule in member.partitions], np.intp) for member in grown]
        features, renumbered = pack_used([member.features for member in grown], used)
        partitions = [
            [rule.replace(features=places[rule.features]) for rule in member.partitions]
            for member, places in zip(grown, renumbered, strict=True)
        ]
        self.partitions_ = Partitions(features, partitions)
        sizes = [[partition.n_clusters for partition in member] for member in partitions]
        by_member = isinstance(self.n_clusters, str)
        self.n_clusters_ = dict(zip(members, sizes, strict=True)) if by_member else sizes[0]
        self.n_features_in_, self._columns_ = features.width, None
        return self

    def _resolve_divergences(self) -> dict[str, BaseDivergence]:
        """Check the parameters, and return a fresh divergence for each member name."""
        if self.scaling not in ("learned", "standard", None):
            raise ValueError(
                f"scaling must be 'learned', 'standard' or None, got {self.scaling!r}."
            )
        cluster_counts(self.n_clusters, 1)
        if not is_auto(self.max_leaf_nodes):
            limits = {"min_val": 2, "max_val": _MOST_LEAVES}
            check_scalar(self.max_leaf_nodes, "max_leaf_nodes", numbers.Integral, **limits)
        single = isinstance(self.divergences, str) or not np.iterable(self.divergences)
        chosen = [self.divergences] if single else list(self.divergences)
        if not chosen:
            raise ValueError("divergences is empty. Name one or more, such as ['euclidean'].")
        pairs = [(_name_of(given), resolve_divergence(given, self.task)) for given in chosen]
        return with_distinct_names(pairs)


def _name_of(given: Any) -> str:
    if isinstance(given, str):
        return given.rpartition(":")[2]
    return catalog.declared_name(DivergenceSpec, type(given)) or type(given).__name__.lower()
