"""Rules that choose for each row, by the members' record on the training rows nearest to it."""

from abc import abstractmethod
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.random import sample_without_replacement

from kfc_core import Array, Rows, TableEncoder, count_draws
from kfc_core.numerics import distinct_rows
from kfc_selection.base import Selector
from kfc_selection.neighbours import Neighbours, Regions
from kfc_selection.space import Space

#: Losses this close, relative to their size, are equal.
_ROUNDING = 1e-9


def _independent_share(X: Rows, truth: Array, weights: Array | None) -> Array:
    """Return how many neighbours each row counts for.

    A copy or a heavy weight must not fill a neighbourhood, since one row would then judge the
    members. The counts of a table of counts may.
    """
    counted = count_draws(X, truth, weights)
    if counted is None:
        return np.ones(len(truth))
    cases, draws = counted
    return (draws / np.bincount(cases))[cases]


class _Local(Selector):
    """Keeps, for each distinct training row, its weight and each member's weighted loss."""

    n_neighbors: int
    scale: bool
    max_rows: int
    random_state: Any

    @abstractmethod
    def _competence(self, regions: Regions, absent: Array) -> Array:
        """Return weights (rows, members), given flags of that shape for those who abstain."""

    def _fit(
        self, P: Array, y: Array, sample_weight: Array | None = None, inputs: Rows = None
    ) -> None:
        weights = np.ones(len(P)) if sample_weight is None else sample_weight
        rows = np.flatnonzero(weights)
        if len(rows) > self.max_rows:
            drawn = sample_without_replacement(
                len(rows), self.max_rows, random_state=self.random_state or 0
            )
            rows = rows[np.sort(drawn)]
        P = self._filled(self._coded(P)[rows])
        truth, weights = self._truth(y)[rows], weights[rows]
        self.encoder_ = None if inputs is None else TableEncoder().fit(inputs)
        X = self._profile(P) if inputs is None else self._table(inputs)[rows]
        self.space_ = Space(X, weights, self.scale and inputs is not None)
        X = self.space_.transform(X)

        # Equal rows are stored as one point. ``merge`` (points, rows) sums over the rows of each.
        point = distinct_rows(X)
        merge = sparse.csr_array((np.ones(len(point)), (point, np.arange(len(point)))))
        first_rows = merge.indices[merge.indptr[:-1]]
        shares = _independent_share(X, truth, None if sample_weight is None else weights)
        counts = np.rint(merge @ shares)
        self.neighbours_ = Neighbours(X[first_rows], counts, self.n_neighbors)
        losses = (P - truth[:, None]) ** 2 if self.reads == "values" else self._misses(P, truth)
        self.mass_ = merge @ weights
        self.losses_ = merge @ (losses * weights[:, None])

    def combine(self, P: Array, inputs: Rows = None) -> Array:
        return self._answers(P, self._table(inputs))

    def _proba(self, P: Array, inputs: Rows = None) -> Array:
        return self._shares(P, self._table(inputs))

    def _table(self, inputs: Rows) -> Rows:
        if (inputs is None) != (self.encoder_ is None):
            raise ValueError(
                f"{type(self).__name__} was fitted {'with' if inputs is None else 'without'} "
                "inputs. Pass inputs= to both fit and predict, or to neither."
            )
        if self.encoder_ is None:
            return None
        X = self.encoder_.transform(inputs)
        return sparse.csr_array(X) if sparse.issparse(X) else X

    def _profile(self, P: Array) -> Rows:
        """Place rows by what the members say about them, for want of inputs."""
        if self.reads != "labels":
            return P.reshape(len(P), -1)
        rows, members = np.nonzero(P >= 0)
        cells = rows, members * len(self.classes_) + P[rows, members]
        shape = len(P), P.shape[1] * len(self.classes_)
        return sparse.csr_array((np.ones(len(rows)), cells), shape)

    def _weights(self, P: Array, inputs: Rows) -> Array:
        weights = np.ones(P.shape[:2])
        # Where all members say the same, no choice changes the answer.
        contested = np.flatnonzero((P[:, :1] != P).reshape(len(P), -1).any(axis=1))
        if len(contested):
            P = P[contested]
            X = self._profile(self._filled(P)) if inputs is None else inputs[contested]
            X = self.space_.transform(X)
            first = P.reshape(*P.shape[:2], -1)[..., 0]
            absent = P < 0 if self.reads == "labels" else np.isnan(first)
            for rows, regions in self.neighbours_.around(X):
                weights[contested[rows]] = self._competence(regions, absent[rows])
        return weights


class LocalAccuracyCombiner(_Local):
    """Per row, the members that do best on the nearest training rows.

    A few neighbours seldom prove one member the best, so all that are not clearly worse stay, and
    share the answer equally. ``margin=0`` gives the overall local accuracy of Woods, Kegelmeyer
    and Bowyer (1997).

    Parameters
    ----------
    n_neighbors : int, default=30
        The training rows that judge the members. Rows as near as the last of them count too.
        A row counts once, however heavy or often copied, except in a table of counts.
    margin : float, default=2.0
        A member stays if it is within so many standard errors of the best. With e errors beside the
        best's b, that is e - b ≤ margin·√(e + b); with squared errors on n rows,
        log(e / b) ≤ margin·2/√n.
    use : {"probabilities", "labels"}, default="probabilities"
        Whether the chosen members of a classifier average their probabilities, or vote.
    scale : bool, default=True
        Standardise the columns of ``inputs``, except those of only 0 and 1. Without ``inputs``,
        rows are near if the members' predictions for them are.
    max_rows : int, default=50_000
        The most training rows to keep; of more, a random sample.
    random_state : int, optional
        For that sample. None counts as 0.
    task : {"classification", "regression"}, optional
        By default that of the estimator, or else inferred from the data.

    Attributes
    ----------
    encoder_ : TableEncoder or None
        Makes numbers of ``inputs``, if the fit had any.
    mass_ : array of shape (stored rows,)
        The weight of each distinct training row that was kept.
    losses_ : array of shape (stored rows, members)
        Each member's weighted loss there.

    See Also
    --------
    KnoraUnionCombiner, KnoraEliminateCombiner : Other rules that choose members row by row.

    Examples
    --------
    >>> import numpy as np
    >>> from kfc_selection import LocalAccuracyCombiner
    >>> X = np.linspace(-1, 1, 200)[:, None]
    >>> P = np.hstack([-X, X])  # each member is right on one side
    >>> model = LocalAccuracyCombiner().fit(P, abs(X[:, 0]), inputs=X)
    >>> model.predict([[0.5, -0.5], [-0.7, 0.7]], inputs=[[-0.5], [0.7]])
    array([0.5, 0.7])
    """

    def __init__(
        self,
        n_neighbors: int = 30,
        margin: float = 2.0,
        use: str = "probabilities",
        scale: bool = True,
        max_rows: int = 50_000,
        random_state: Any = None,
        task: str | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.margin = margin
        self.use = use
        self.scale = scale
        self.max_rows = max_rows
        self.random_state = random_state
        self.task = task

    def _competence(self, regions: Regions, absent: Array) -> Array:
        size = regions.sums(self.neighbours_.counts)[:, None]
        losses = regions.sums(self.losses_) * (size / regions.sums(self.mass_)[:, None])
        best = np.where(absent, np.inf, losses).min(axis=1, keepdims=True) * (1 + _ROUNDING)
        if self.reads == "values":
            return losses * np.exp(-2 * self.margin / np.sqrt(size)) <= best
        return losses - best <= self.margin * np.sqrt(losses + best)


class _Knora(_Local):
    def __init__(
        self,
        n_neighbors: int = 7,
        use: str = "labels",
        scale: bool = True,
        max_rows: int = 50_000,
        random_state: Any = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.use = use
        self.scale = scale
        self.max_rows = max_rows
        self.random_state = random_state


class KnoraUnionCombiner(_Knora):
    """Per row, a member gets a vote for each near training row that it got right.

    This is KNORA-Union (Ko, Sabourin and Britto, 2008). If no member got any right, all vote.

    Parameters
    ----------
    n_neighbors : int, default=7
        The training rows that judge the members. Rows as near as the last of them count too.
    use : {"labels", "probabilities"}, default="labels"
        Whether the chosen members vote, or average their probabilities.
    scale, max_rows, random_state
        As in `LocalAccuracyCombiner`, whose attributes this has too.

    See Also
    --------
    KnoraEliminateCombiner : Keeps only the members that got every neighbour right.

    Examples
    --------
    >>> from kfc_selection import KnoraUnionCombiner
    >>> P, y, X = [["a", "b"], ["a", "b"]], ["a", "b"], [[0.0], [10.0]]
    >>> KnoraUnionCombiner(1).fit(P, y, inputs=X).predict(P, inputs=[[9.0], [1.0]]).tolist()
    ['b', 'a']
    """

    def _competence(self, regions: Regions, absent: Array) -> Array:
        total = regions.sums(self.mass_)[:, None]
        right = total - regions.sums(self.losses_)
        right[right < _ROUNDING * total] = 0
        right[~right.any(axis=1)] = 1
        return right


class KnoraEliminateCombiner(_Knora):
    """Per row, the members that got all the nearest training rows right.

    This is KNORA-Eliminate (Ko, Sabourin and Britto, 2008). If no member got them all right, the
    farthest neighbours are dropped until one did. If all miss the nearest, all vote.

    Parameters
    ----------
    n_neighbors, use, scale, max_rows, random_state
        As in `KnoraUnionCombiner`.

    See Also
    --------
    KnoraUnionCombiner : Gives every member a vote for each neighbour that it got right.

    Examples
    --------
    >>> from kfc_selection import KnoraEliminateCombiner
    >>> P, y, X = [["a", "b"], ["a", "b"]], ["a", "b"], [[0.0], [10.0]]
    >>> KnoraEliminateCombiner().fit(P, y, inputs=X).predict(P, inputs=[[9.0], [1.0]]).tolist()
    ['b', 'a']
    """

    def _competence(self, regions: Regions, absent: Array) -> Array:
        # The members whose first miss is the farthest are those with the longest run of hits.
        missed = self.losses_.take(regions.points, axis=0) > 0
        never = len(regions.points) + regions.ranks[-1]
        ranks = never - np.multiply(missed.T, never - regions.ranks, order="C")
        first_miss = np.minimum.reduceat(ranks, regions.starts[:-1], axis=1).T
        first_miss[absent] = -1
        return first_miss == first_miss.max(axis=1, keepdims=True)
