"""The K-step: a ladder of partitions for each divergence."""

from typing import Any, Self

import numpy as np
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from kfc_core.arrays import Array, Rows
from kfc_core.base import Estimator, atomic_fit, numbered
from kfc_core.clustering.divergences import BaseDivergence, resolve_divergence
from kfc_core.clustering.ladder import Ladder, rows_needed, rung_sizes
from kfc_core.clustering.scaling import Coordinates
from kfc_core.features.screening import dense
from kfc_core.features.target import Target
from kfc_core.inputs.labels import classes_of
from kfc_core.inputs.numeric import check_numeric, weighted_rows
from kfc_core.numerics.blocks import row_blocks
from kfc_core.parallel import map_rows
from kfc_core.registry import catalog
from kfc_core.registry.specs import DivergenceSpec

DIVERGENCES = ("euclidean", "gkl", "logistic", "is")
#: Up to this many rows, a member's values depend much on the luck of its partitions, and a second
#: of each size costs little.
_SHORT_TABLE = 5000


class KStep(Estimator):
    """Partition the inputs once per divergence and rung.

    Parameters
    ----------
    divergences : sequence of str or BaseDivergence
    n_clusters : "auto", int or list of int, default="auto"
        An int gives one rung and a list those rungs, each the best of several converged starts.
        ``"auto"`` gives a ladder of quick partitions, from a few clusters down to small ones.
    scaling : {"learned", "standard", None}, default="learned"
        ``"standard"`` standardises the columns and maps them into each divergence's domain.
        ``"learned"`` also evens out skewed columns, and weighs each by its bearing on ``y``. None
        clusters the raw columns, and refuses values outside a domain.
    task : {"classification", "regression"}, optional
        By default, regression if ``y`` holds floats.
    n_jobs : int, optional
        Threads for a long table, through joblib. It never changes the result.
    random_state : int or RandomState, optional

    Attributes
    ----------
    n_clusters_ : list of int
        The size of each rung.
    divergences_ : dict of str to BaseDivergence
        By member name; a repeated divergence is named ``polynomial``, ``polynomial_2``.
    """

    def __init__(
        self,
        divergences: Any = DIVERGENCES,
        n_clusters: Any = "auto",
        *,
        scaling: str | None = "learned",
        task: str | None = None,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.divergences = divergences
        self.n_clusters = n_clusters
        self.scaling = scaling
        self.task = task
        self.n_jobs = n_jobs
        self.random_state = random_state

    @atomic_fit
    def fit(
        self, X: Rows, y: Rows = None, sample_weight: Rows = None, *, ladder_rows: int | None = None
    ) -> Self:
        """Learn the partitions.

        ``ladder_rows`` sizes the ``"auto"`` ladder as if for that many rows, so that a fold gets
        the rungs of the whole table.
        """
        self.divergences_ = self.resolve_divergences()
        X = check_numeric(self, X, reset=True)
        self._check_domains(X)
        classify = self.task == "classification" or (
            self.task is None and y is not None and np.asarray(y).dtype.kind != "f"
        )
        X, y, weights, _ = weighted_rows(X, y, sample_weight, labels=classify)
        sizes = rung_sizes(self.n_clusters, ladder_rows or X.shape[0], X.shape[1])
        quick = isinstance(self.n_clusters, str)
        if quick and not classify and y is not None and (ladder_rows or len(y)) <= _SHORT_TABLE:
            sizes = [size for size in sizes for _ in range(2)]
        self.n_clusters_ = [min(size, X.shape[0]) for size in sizes]
        rng = check_random_state(self.random_state)
        rows = rng.permutation(X.shape[0])[: rows_needed(max(sizes), quick)]
        self.coordinates_ = None
        if self.scaling is not None:
            Y = None
            if y is not None and self.scaling == "learned":
                Y = Target.learn(X, y, classes_of(y) if classify else None)(y)
            self.coordinates_ = Coordinates.learn(X, Y, weights, rng)
        sample = self._coordinates(X[rows]), weights[rows], self.n_clusters_
        self.ladders_ = {
            name: Ladder.learn(
                one, *sample, rng.randint(2**31 - 1), quick=quick, raw=not self.scaling
            )
            for name, one in self.divergences_.items()
        }
        return self

    def predict(self, X: Rows, *, depth: int | None = None) -> dict[str, Array]:
        """Return each divergence's clusters, (rows, rungs): all rungs, or the first ``depth``."""
        check_is_fitted(self, "ladders_")
        X = check_numeric(self, X, reset=False)
        self._check_domains(X)
        depth = len(self.n_clusters_[:depth])
        labels = np.concatenate(map_rows(self._assign, X, depth, n_jobs=self.n_jobs), axis=2)
        return {name: rungs.T for name, rungs in zip(self.ladders_, labels, strict=True)}

    def _assign(self, X: Rows, depth: int) -> Array:
        labels = np.empty((len(self.ladders_), depth, X.shape[0]), dtype=np.int16)
        for rows in row_blocks(X.shape[0] if depth else 0, min(X.shape[1], 32)):
            U = self._coordinates(X[rows])
            for ladder, out in zip(self.ladders_.values(), labels, strict=True):
                ladder.assign(U, out[:, rows])
        return labels

    def resolve_divergences(self) -> dict[str, BaseDivergence]:
        """Check the parameters, and return a fresh divergence for each member name."""
        if self.scaling not in ("learned", "standard", None):
            raise ValueError(
                f"scaling must be 'learned', 'standard' or None, got {self.scaling!r}."
            )
        rung_sizes(self.n_clusters, 1)
        single = isinstance(self.divergences, str) or not np.iterable(self.divergences)
        chosen = [self.divergences] if single else list(self.divergences)
        if not chosen:
            raise ValueError("divergences is empty. Name one or more, such as ['euclidean'].")
        resolved = [resolve_divergence(given, self.task) for given in chosen]
        names = [
            given.rpartition(":")[2] if isinstance(given, str) else _name_of(divergence)
            for given, divergence in zip(chosen, resolved, strict=True)
        ]
        return dict(zip(numbered(names), resolved, strict=True))

    def _coordinates(self, X: Rows) -> Array:
        return dense(X).T if self.coordinates_ is None else self.coordinates_(X)

    def _check_domains(self, X: Rows) -> None:
        if self.scaling is None:
            check_domains(self.divergences_, X, getattr(self, "feature_names_in_", None))


def check_domains(divergences: dict[str, BaseDivergence], X: Rows, names: Any) -> None:
    """Refuse a table that cannot be clustered as it is."""
    if not isinstance(X, np.ndarray) and X.shape[1] > 1000:
        raise ValueError(
            f"scaling=None makes rows dense, and has a limit of 1,000 sparse columns, got "
            f"{X.shape[1]:,}. Use scaling='learned'."
        )
    for rows in row_blocks(*X.shape):
        for divergence in divergences.values():
            divergence.check(dense(X[rows]).astype(np.float64, copy=False), names)


def _name_of(divergence: BaseDivergence) -> str:
    specs = catalog.declarations_of(DivergenceSpec, type(divergence))
    own = [spec.name for spec in specs if spec.load() is type(divergence)]
    return own[0] if own else type(divergence).__name__.lower()
