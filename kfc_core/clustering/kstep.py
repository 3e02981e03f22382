"""The K-step: a ladder of partitions for each divergence."""

import numbers
from collections import Counter
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from kfc_core.arrays import Array, Rows
from kfc_core.base import Estimator, atomic_fit
from kfc_core.clustering.divergences import BaseDivergence, resolve_divergence
from kfc_core.clustering.lloyd import Lloyd, lifted, nearest, planes
from kfc_core.clustering.scaling import Coordinates
from kfc_core.features.screening import dense
from kfc_core.features.target import Target
from kfc_core.inputs.labels import classes_of
from kfc_core.inputs.numeric import check_numeric, weighted_rows
from kfc_core.numerics.blocks import row_blocks
from kfc_core.registry import catalog
from kfc_core.registry.specs import DivergenceSpec
from kfc_core.tune import T

DIVERGENCES = ("euclidean", "gkl", "logistic", "is")
MOST_CLUSTERS = 10_000


def rung_sizes(n_clusters: Any, n_rows: int) -> list[int]:
    """Return the number of clusters on each rung, coarse to fine for ``"auto"``."""
    if isinstance(n_clusters, str) and n_clusters == "auto":
        finest = min(n_rows / T["minrows"], T["cap"])
        sizes = finest / T["ratio"] ** np.arange(10.0)[::-1]
        return [round(size) for size in sizes if size >= T["lo"]] or [min(2, n_rows)]
    given = list(n_clusters) if np.iterable(n_clusters) else [n_clusters]
    whole = all(isinstance(k, numbers.Integral) and not isinstance(k, bool) for k in given)
    if not given or not whole or min(given) < 1 or max(given) > MOST_CLUSTERS:
        raise ValueError(
            f"n_clusters must be 'auto', an int from 1 to the limit of {MOST_CLUSTERS:,}, or a "
            f"list of such ints, got {n_clusters!r}."
        )
    return [min(int(k), n_rows) for k in given]


@dataclass(frozen=True)
class Ladder:
    """One divergence's partitions, each stored as the planes whose argmax is the cluster.

    If ``step`` is set, rows are rounded to multiples of it and the planes are whole numbers, small
    enough for float32 to multiply and add exactly. That is twice as fast as float64, and still no
    row's cluster depends on the order in which BLAS sums, and so on its batch.
    """

    divergence: BaseDivergence
    origin: Array
    scorers: list[Array]
    step: float | None

    @classmethod
    def from_centres(cls, lloyd: Lloyd, rungs: list[Array], *, rounded: bool) -> Self:
        scorers = [planes(centres, lloyd.origin, lloyd.divergence) for centres in rungs]
        if not rounded:
            return cls(lloyd.divergence, lloyd.origin, scorers, None)
        # With both norms under 2^11.5, a dot product and its offset stay under 2^24.
        step = float(np.linalg.norm(lloyd.A[:-1], axis=0).max()) / 2500 or 1.0
        for index, (scorer, centres) in enumerate(zip(scorers, rungs, strict=True)):
            slopes, offsets = scorer[:, :-1], (centres - lloyd.origin) / step
            unit = np.linalg.norm(slopes, axis=1).max() / 2500 or 1.0
            whole = np.rint(slopes / unit)
            level = scorer[:, -1] / (unit * step) + ((slopes / unit - whole) * offsets).sum(axis=1)
            scorers[index] = np.column_stack([whole, np.rint(level)]).astype(np.float32)
        return cls(lloyd.divergence, lloyd.origin.astype(np.float32), scorers, step)

    def assign(self, U: Array, out: Array) -> None:
        """Write the clusters of ``U`` (columns, rows) into ``out`` (rungs, rows)."""
        if self.step is None:
            A = lifted(U.T, self.origin)
        else:
            A = np.empty((len(U) + 1, U.shape[1]), dtype=np.float32)
            np.subtract(self.divergence.into_domain(U), self.origin[:, None], out=A[:-1])
            A[-1] = self.step
            A *= 1 / self.step
            np.rint(A, out=A)
        for labels, scorer in zip(out, self.scorers, strict=False):
            labels[:] = nearest(A, scorer)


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
        random_state: Any = None,
    ) -> None:
        self.divergences = divergences
        self.n_clusters = n_clusters
        self.scaling = scaling
        self.task = task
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
        sizes = rung_sizes(self.n_clusters, ladder_rows or X.shape[0])
        self.n_clusters_ = [min(size, X.shape[0]) for size in sizes]
        rng = check_random_state(self.random_state)
        quick = isinstance(self.n_clusters, str)
        # Centres need a few dozen rows each, however long the table is.
        needed = [max(T["ms"], T["per"] * k) if quick else max(5000, 30 * k) for k in sizes]
        rows = rng.permutation(X.shape[0])[: max(needed)]
        self.coordinates_ = None
        if self.scaling is not None:
            Y = None
            if y is not None and self.scaling == "learned":
                Y = Target.learn(y, classes_of(y) if classify else None)(y)
            self.coordinates_ = Coordinates.learn(X, Y, weights, rng)
        U = self._coordinates(X[rows])
        self.ladders_ = {}
        for name, divergence in self.divergences_.items():
            points = U if self.scaling is None else divergence.into_domain(U)
            points = np.array(points.T, dtype=np.float64, order="C")
            lloyd = Lloyd(points, divergence, weights[rows], quick=quick and bool(self.scaling))
            rungs = [
                lloyd.run(
                    points[rng.choice(len(rows), k, False)],
                    T["kit"] if k > T["kbig"] else T["kit2"],
                    0,
                    rng,
                    most,
                )[0]
                if quick
                else lloyd.best_of(k, 3 if k <= 16 else 1, 100, 1e-4, rng)[0]
                for k, most in zip(self.n_clusters_, needed, strict=True)
            ]
            self.ladders_[name] = Ladder.from_centres(lloyd, rungs, rounded=lloyd.quick)
        return self

    def predict(self, X: Rows, *, depth: int | None = None) -> dict[str, Array]:
        """Return each divergence's clusters, (rows, rungs), on every rung or the first ``depth``."""
        check_is_fitted(self, "ladders_")
        X = check_numeric(self, X, reset=False)
        self._check_domains(X)
        shape = len(self.ladders_), len(self.n_clusters_[:depth]), X.shape[0]
        labels = np.empty(shape, dtype=np.int16)
        for rows in row_blocks(X.shape[0] if shape[1] else 0, min(X.shape[1], 64)):
            U = self._coordinates(X[rows])
            for ladder, out in zip(self.ladders_.values(), labels, strict=True):
                mapped = ladder.step is not None or self.coordinates_ is None
                points = U if mapped else ladder.divergence.into_domain(U)
                ladder.assign(points, out[:, rows])
        return {name: rungs.T for name, rungs in zip(self.ladders_, labels, strict=True)}

    def resolve_divergences(self) -> dict[str, BaseDivergence]:
        """Check the parameters, and return a fresh divergence for each member name."""
        if self.scaling not in ("learned", "standard", None):
            raise ValueError(
                f"scaling must be 'learned', 'standard' or None, got {self.scaling!r}."
            )
        rung_sizes(self.n_clusters, 1)
        single = isinstance(self.divergences, str) or not np.iterable(self.divergences)
        seen: Counter[str] = Counter()
        resolved = {}
        for given in [self.divergences] if single else self.divergences:
            divergence = resolve_divergence(given, self.task)
            name = given.rpartition(":")[2] if isinstance(given, str) else _name_of(divergence)
            seen[name] += 1
            resolved[name if seen[name] == 1 else f"{name}_{seen[name]}"] = divergence
        if not resolved:
            raise ValueError("divergences is empty. Name one or more, such as ['euclidean'].")
        return resolved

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
