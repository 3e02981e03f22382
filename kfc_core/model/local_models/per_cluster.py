"""Any scikit-learn estimator as the local model: a clone is fitted in each cluster."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.dummy import DummyClassifier

from kfc_core.arrays import Array, Rows
from kfc_core.cloning import fresh_copy
from kfc_core.combining.reading import aligned_proba
from kfc_core.ensembles.members.fitting import fit_weighted
from kfc_core.model.local_models.given import fewest_rows
from kfc_core.model.records import Record
from kfc_core.model.target import Target
from kfc_core.numerics.jobs import run_jobs

#: With pooling, a local model is mixed with this share of one fitted on all rows.
_OVERALL_SHARE = 0.3


@dataclass
class ClusterModels(Record):
    """A model of all rows, and ``members[member][rung][cluster]`` where a cluster could have one.

    A member is the weighted mean of the overall model and its rungs, as values or probabilities.
    ``shares`` holds those weights for each member, the overall model's first.
    """

    target: Target
    overall: Any
    members: list[list[dict[int, Any]]]
    shares: list[Array]

    @classmethod
    def fit(
        cls,
        target: Target,
        model: Any,
        X: Rows,
        y: Array,
        weights: Array | None,
        labels: Sequence[Array],
        pooling: bool,
        n_jobs: int | None,
    ) -> Self:
        """Fit on each member's labels, (rungs, rows)."""

        def is_pure(rows: Array | slice) -> bool:
            return target.classes is not None and (y[rows] == y[rows][0]).all()

        def fit_on(rows: Array | slice) -> Any:
            local = DummyClassifier() if is_pure(rows) else fresh_copy(model)
            return fit_weighted(local, X[rows], y[rows], None if weights is None else weights[rows])

        def fit_clusters(clusters: Array) -> Iterator[tuple[int, Any]]:
            for cluster in np.unique(clusters[clusters >= 0]):
                rows = np.flatnonzero(clusters == cluster)
                if is_pure(rows) or len(rows) >= fewest_rows(X.shape[1]):
                    try:
                        fitted = fit_on(rows)
                        fitted.predict(X[rows[:1]])  # neighbour models refuse only here
                    except ValueError:
                        continue  # it fits all rows, so this cluster is too small for it
                    yield int(cluster), fitted

        overall = fit_on(slice(None))
        jobs = [(clusters,) for ladder in labels for clusters in ladder]
        done = iter(run_jobs(lambda clusters: dict(fit_clusters(clusters)), jobs, n_jobs=n_jobs))
        share = _OVERALL_SHARE * pooling
        shares = [np.append(share, np.full(n, (1 - share) / n)) for n in map(len, labels)]
        return cls(target, overall, [[next(done) for _ in ladder] for ladder in labels], shares)

    def by_member(self, member: int) -> list[dict[int, Any]]:
        """Return one member's estimators on each rung, by cluster."""
        return self.members[member]

    def scores(self, X: Rows, labels: Sequence[Array]) -> Array:
        """Return values before clipping, or class probabilities: (outputs, members, rows)."""
        overall = self._read(self.overall, X)
        scores = np.tile(overall, (len(labels), 1, 1))
        for total, rungs, ladder, shares in zip(
            scores, self.members, labels, self.shares, strict=True
        ):
            for models, clusters, share in zip(rungs, ladder, shares[1:], strict=True):
                for cluster, model in models.items():
                    if len(rows := np.flatnonzero(clusters == cluster)):
                        total[rows] += share * (self._read(model, X[rows]) - overall[rows])
        return scores.transpose(2, 0, 1)

    def predictions(self, X: Rows, labels: Sequence[Array]) -> Array:
        """Return values or class probabilities, in the shape of `scores`."""
        return np.clip(self.scores(X, labels), *self.target.bounds)

    def _read(self, model: Any, X: Rows) -> Array:
        if self.target.classes is None:
            return np.asarray(model.predict(X), dtype=np.float64).reshape(-1, 1)
        return aligned_proba(model, X, self.target.classes).astype(np.float64)
