"""Any scikit-learn estimator as the local model: a clone is fitted in each cluster."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn.dummy import DummyClassifier

from kfc_core.arrays import Array, Rows
from kfc_core.cloning import fresh_copy
from kfc_core.features.screening import dense
from kfc_core.features.target import Target
from kfc_core.local_models.fitting import fewest_rows
from kfc_core.members.fitting import fit_weighted
from kfc_core.members.reading import aligned_proba, one_hot
from kfc_core.numerics.simplex import simplex_least_squares
from kfc_core.parallel import run_jobs


@dataclass(frozen=True)
class ClusterModels:
    """A model of all rows, and ``local[rung][member][cluster]`` where a cluster could have one.

    The stages to blend are the global model and each rung, as values or probabilities.
    """

    target: Target
    overall: Any
    local: list[list[dict[int, Any]]]
    shares: Array
    means: Array

    @classmethod
    def fit(
        cls,
        model: Any,
        X: Rows,
        y: Array,
        labels: Array,
        weights: Array | None,
        classes: Array | None,
        pooling: bool,
        n_jobs: int | None,
    ) -> Self:
        """Fit on cluster labels of shape (rungs, members, rows)."""

        def fit_on(rows: Array | slice) -> Any:
            pure = classes is not None and (y[rows] == y[rows][0]).all()
            own = DummyClassifier() if pure else fresh_copy(model)
            return fit_weighted(own, X[rows], y[rows], None if weights is None else weights[rows])

        def fit_clusters(own: Array) -> Iterator[tuple[int, Any]]:
            for cluster in np.unique(own[own >= 0]):
                rows = np.flatnonzero(own == cluster)
                pure = classes is not None and (y[rows] == y[rows[0]]).all()
                if pure or len(rows) >= fewest_rows(X.shape[1]):
                    try:
                        fitted = fit_on(rows)
                        fitted.predict(X[rows[:1]])  # neighbour models refuse only here
                    except ValueError:
                        continue  # it fits all rows, so this cluster is too small for it
                    yield int(cluster), fitted

        overall = fit_on(slice(None))
        jobs = [(own,) for members in labels for own in members]
        done = iter(run_jobs(lambda own: dict(fit_clusters(own)), jobs, n_jobs=n_jobs))
        local = [[next(done) for _ in members] for members in labels]
        shares = np.append(0, np.full(len(labels), 1 / len(labels)))
        target = Target.learn(X, y, classes, bounded=pooling)
        return cls(target, overall, local, shares, np.asarray(X.mean(axis=0)).ravel())

    @property
    def depth(self) -> int:
        """How many rungs a prediction looks at."""
        return len(self.local)

    @property
    def global_stages(self) -> tuple[str, ...]:
        return ("global",)

    def by_member(self, member: int) -> list[dict[int, Any]]:
        """Return one member's estimators on each rung, by cluster."""
        return [members[member] for members in self.local]

    def stages(self, X: Rows, labels: Array) -> Array:
        """Return the predictions of each stage, (stages, members, rows, outputs)."""
        overall = self._read(self.overall, X)
        stages = np.tile(overall, (1 + self.depth, labels.shape[1], 1, 1))
        for rung, member, rows, model in self._cells(labels):
            stages[1 + rung, member, rows] = self._read(model, X[rows])
        return stages

    def learn_blend(self, stages: Array, y: Array, weights: Array) -> Array:
        """Return the stages' weights with the least squared error, for the members' mean."""
        classes = self.target.classes
        if classes is None:
            return simplex_least_squares(
                self.target.clip(stages[..., 0].T), self.target.tame(y), weights
            )
        Y = one_hot(y, classes)
        return simplex_least_squares(stages.transpose(1, 0, 2), Y, weights)

    def blended(self, shares: Array) -> Self:
        """Return the models with these weights of the stages."""
        return replace(self, shares=shares)

    def scores(self, X: Rows, labels: Array) -> Array:
        """Return values before clipping, or probabilities: (members, rows, outputs)."""
        return np.einsum("s,smnc->mnc", self.shares, self.stages(X, labels))

    def finish(self, scores: Array) -> Array:
        """Turn scores into values (..., 1) or probabilities (..., classes)."""
        return self.target.clip(scores)

    def contributions(self, X: Rows, labels: Array, outputs: Array) -> tuple[Array, Array] | None:
        """As ``LinearModels.contributions``, where the scores are linear in the columns.

        They are for a regressor with ``coef_`` and no link, and never for blended probabilities.
        """
        if self.target.classes is not None or not hasattr(self.overall, "coef_"):
            return None

        def line(model: Any) -> Array:
            return np.append(dense(model.coef_), model.intercept_)

        lines = np.tile(line(self.overall), (*labels.shape[1:], 1))
        for rung, member, rows, model in self._cells(labels):
            lines[member, rows] += self.shares[1 + rung] * (line(model) - line(self.overall))
        terms = lines[..., :-1] * (dense(X) - self.means)
        intercepts = lines[..., -1] + lines[..., :-1] @ self.means
        exact = np.allclose(terms.sum(axis=2) + intercepts, self.scores(X, labels)[..., 0], 1e-4)
        return (terms, intercepts) if exact else None

    def _cells(self, labels: Array) -> Iterator[tuple[int, int, Array, Any]]:
        for rung, members in enumerate(self.local):
            for member, models in enumerate(members):
                for cluster, model in models.items():
                    if len(rows := np.flatnonzero(labels[rung, member] == cluster)):
                        yield rung, member, rows, model

    def _read(self, model: Any, X: Rows) -> Array:
        if self.target.classes is None:
            return np.asarray(model.predict(X), dtype=np.float64).reshape(-1, 1)
        return aligned_proba(model, X, self.target.classes)
