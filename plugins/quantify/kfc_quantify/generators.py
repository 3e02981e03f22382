"""Draw bags whose distribution is shifted from the table's."""

import numbers
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.utils import check_random_state, check_scalar

from kfc_core import (
    Array,
    Estimator,
    Rows,
    TableEncoder,
    atomic_fit,
    check_target,
    count_rows,
    encode_votes,
    take_rows,
)
from kfc_core.numerics import gaussian_exponents


class BaseBagGenerator(Estimator):
    """Draws bags from a labelled table; the base of the two built-in generators, and of your own.

    Write ``_draw(X, codes, size, rng)``, which yields ``n_bags`` arrays of ``size`` row positions.
    ``codes`` are the rows' positions in ``classes_``, and ``rng`` is a numpy ``Generator``.
    Overriding ``generate`` works too, at the cost of copies.

    Parameters
    ----------
    n_bags : int, default=100
        The number of bags.
    bag_size : int, optional
        The rows in a bag. By default, as many as the table has.
    with_replacement : bool, default=True
        If False, a row repeats only where its pool is too small.
    random_state : int or RandomState, optional
        Seeds the draws.

    Attributes
    ----------
    classes_ : array of shape (classes,)
        The sorted labels.
    sampled_prevalences_ : array of shape (n_bags, classes)
        The class shares that the bags really have.

    Examples
    --------
    >>> from kfc_quantify import BaseBagGenerator
    >>> class NoShift(BaseBagGenerator):
    ...     def _draw(self, X, codes, size, rng):
    ...         return (rng.choice(len(codes), size) for _ in range(self.n_bags))
    >>> len(NoShift(n_bags=3).to_list([[0.0], [1.0]], ["a", "b"]))
    3
    """

    def __init__(
        self,
        n_bags: int = 100,
        bag_size: int | None = None,
        with_replacement: bool = True,
        random_state: Any = None,
    ) -> None:
        self.n_bags = n_bags
        self.bag_size = bag_size
        self.with_replacement = with_replacement
        self.random_state = random_state

    def _draw(self, X: Rows, codes: Array, size: int, rng: np.random.Generator) -> Iterator[Array]:
        raise NotImplementedError(f"{type(self).__name__} must define _draw(X, codes, size, rng).")

    @atomic_fit
    def indices(self, X: Rows, y: Rows) -> Array:
        """Return each bag's row positions, of shape (n_bags, bag_size), for ``predict_many``."""
        if not (n_rows := count_rows(X)):
            raise ValueError("Cannot draw bags from an empty table.")
        codes, self.classes_ = encode_votes(check_target(y, n_rows, labels=True))
        size = n_rows if self.bag_size is None else self.bag_size
        check_scalar(self.n_bags, "n_bags", numbers.Integral, min_val=1)
        check_scalar(size, "bag_size", numbers.Integral, min_val=1)
        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31 - 1))
        position = np.int32 if n_rows < 2**31 else np.int64
        bags = np.fromiter(self._draw(X, codes, size, rng), (position, (size,)), self.n_bags)
        counts = [np.bincount(codes[rows], minlength=len(self.classes_)) for rows in bags]
        self.sampled_prevalences_ = np.array(counts) / size
        return bags

    def generate(self, X: Rows, y: Rows) -> Iterator[tuple[Rows, Rows]]:
        """Yield ``(X_bag, y_bag)``, copying one bag at a time."""
        labels = np.asarray(y) if isinstance(y, list | tuple) else y
        return ((take_rows(X, rows), take_rows(labels, rows)) for rows in self.indices(X, y))

    def to_list(self, X: Rows, y: Rows) -> list[tuple[Rows, Rows]]:
        """Return every ``(X_bag, y_bag)``."""
        return list(self.generate(X, y))


class PriorShiftBagGenerator(BaseBagGenerator):
    """Bags with random class shares, drawn within each class.

    Its methods and attributes are those of `BaseBagGenerator`.

    Parameters
    ----------
    n_bags, bag_size, with_replacement, random_state
        As in `BaseBagGenerator`.
    sampling_strategy : {"uniform", "dirichlet"}, default="uniform"
        Shares are uniform on the simplex, or follow Dirichlet(``dirichlet_alpha``).
    dirichlet_alpha : float or array-like of shape (classes,), default=1.0
        Smaller values give more extreme shares.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from kfc_quantify import PriorShiftBagGenerator
    >>> X, y = load_iris(return_X_y=True)
    >>> PriorShiftBagGenerator(n_bags=5, bag_size=20).indices(X, y).shape
    (5, 20)
    """

    def __init__(
        self,
        n_bags: int = 100,
        bag_size: int | None = None,
        with_replacement: bool = True,
        random_state: Any = None,
        *,
        sampling_strategy: str = "uniform",
        dirichlet_alpha: Rows = 1.0,
    ) -> None:
        super().__init__(n_bags, bag_size, with_replacement, random_state)
        self.sampling_strategy = sampling_strategy
        self.dirichlet_alpha = dirichlet_alpha

    def _alpha(self, n_classes: int) -> Array:
        if self.sampling_strategy not in ("uniform", "dirichlet"):
            raise ValueError(
                f"Unknown sampling_strategy {self.sampling_strategy!r}. "
                "Use 'uniform' or 'dirichlet'."
            )
        alpha = np.asarray(
            1 if self.sampling_strategy == "uniform" else self.dirichlet_alpha, float
        )
        if alpha.shape not in ((), (n_classes,)) or not ((alpha > 0) & (alpha < np.inf)).all():
            raise ValueError(
                f"dirichlet_alpha must be one positive number, or one for each of {n_classes} "
                f"classes, got {self.dirichlet_alpha!r}."
            )
        return np.broadcast_to(alpha, n_classes)

    def _draw(self, X: Rows, codes: Array, size: int, rng: np.random.Generator) -> Iterator[Array]:
        pools = [np.flatnonzero(codes == code) for code in range(len(self.classes_))]
        for wanted in rng.dirichlet(self._alpha(len(pools)), self.n_bags) * size:
            counts = wanted.astype(int)
            counts[np.argsort(counts - wanted, kind="stable")[: size - counts.sum()]] += 1
            parts = [
                rng.choice(pool, count, replace=self.with_replacement or count > len(pool))
                for pool, count in zip(pools, counts, strict=True)
            ]
            yield rng.permutation(np.concatenate(parts))


class CovariateShiftBagGenerator(BaseBagGenerator):
    """Bags drawn around a random pivot row, with probability ∝ exp(-gamma·‖x - pivot‖²).

    Distances use the columns as they are, so scale them first. Its methods and attributes are those
    of `BaseBagGenerator`, and ``pivot_indices_``: the position of each bag's pivot.

    Parameters
    ----------
    n_bags, bag_size, with_replacement, random_state
        As in `BaseBagGenerator`.
    gamma : float, optional
        Larger values keep a bag nearer to its pivot. By default 1 / columns.
    """

    def __init__(
        self,
        n_bags: int = 100,
        bag_size: int | None = None,
        with_replacement: bool = True,
        random_state: Any = None,
        *,
        gamma: float | None = None,
    ) -> None:
        super().__init__(n_bags, bag_size, with_replacement, random_state)
        self.gamma = gamma

    def _draw(self, X: Rows, codes: Array, size: int, rng: np.random.Generator) -> Iterator[Array]:
        table = TableEncoder().fit_transform(X).astype(np.float64, copy=False)
        gamma = 1 / table.shape[1] if self.gamma is None else self.gamma
        check_scalar(gamma, "gamma", numbers.Real, min_val=0)
        self.pivot_indices_ = rng.integers(len(codes), size=self.n_bags)
        for logs in _log_kernels(table[self.pivot_indices_], table, gamma):
            if self.with_replacement or size > len(codes):
                weights = np.exp(logs - logs.max())
                yield rng.choice(len(codes), size, p=weights / weights.sum())
            else:  # the largest logs plus Gumbel noise are such a draw, and never underflow
                keys = -logs - rng.gumbel(size=len(codes))
                yield rng.permutation(np.argpartition(keys, size - 1)[:size])


def _log_kernels(pivots: Rows, table: Rows, gamma: float) -> Iterator[Array]:
    if sparse.issparse(table):
        for row in range(pivots.shape[0]):
            yield -gamma * euclidean_distances(pivots[[row]], table, squared=True)[0]
    else:
        for _, block in gaussian_exponents(pivots, table, gamma):
            yield from block
