"""Bregman k-means and the published procedure, beside kfc-procedure and scikit-learn.

K-means: 100,000 x 20 values inside (0, 1), the same starting centres, 20 rounds, the whole public
``fit``. The published procedure: four divergences, three clusters, half of 50,000 x 20 rows for the
members, fitted and then applied to 50,000 new rows, with the peer's default number of starts.
"""

import numpy as np
from common.harness import report, timed
from kfc_procedure import KFCClassifier as PeerClassifier
from kfc_procedure import KFCRegressor as PeerRegressor
from kfc_procedure.core.clustering import divergences as peer
from kfc_procedure.core.clustering.bregman import BregmanKMeans as PeerKMeans
from scipy.special import expit
from sklearn.cluster import KMeans
from sklearn.metrics import accuracy_score, r2_score

from kfc_core import BregmanKMeans, KFCClassifier, KFCRegressor

ROUNDS = 20
PEER_DIVERGENCES = {
    "euclidean": peer.SquaredEuclidean,
    "gkl": peer.GKLDivergence,
    "logistic": peer.LogisticLoss,
    "is": peer.ItakuraSaito,
    "exponential": None,
    "polynomial": None,
}


def kmeans_rows(X, k):
    start = X[:k].copy()

    def per_round(fit):
        seconds, model = timed(fit, budget=1.5)
        return seconds / model.n_iter_

    plain = per_round(lambda: KMeans(k, init=start, n_init=1, max_iter=ROUNDS, tol=0).fit(X))
    for name, divergence in PEER_DIVERGENCES.items():
        model = BregmanKMeans(k, divergence=name, init=start, max_iter=ROUNDS, tol=0)
        ours = per_round(lambda model=model: model.fit(X))
        row = {"k": k, "divergence": name, "ms a round": 1000 * ours, "vs KMeans": plain / ours}
        if divergence is not None:
            other = PeerKMeans(k, divergence=divergence(), max_iter=ROUNDS, tol=0)
            row["vs kfc-procedure"] = per_round(lambda other=other: other.fit(X, init=start)) / ours
        yield row


def procedure_row(classify):
    """Three overlapping groups of rows, each with its own linear law."""
    rng = np.random.default_rng(0)
    group = rng.integers(3, size=100_000)
    U = 0.6 * rng.normal(size=(3, 20))[group] + rng.normal(size=(100_000, 20))
    X = expit(U)
    y = np.einsum("ij,ij->i", X - 0.5, 4 * rng.normal(size=(3, 20))[group]) + rng.normal(
        size=len(X)
    )
    y = (y > np.median(y)).astype(int) if classify else y
    divergences = ["euclidean", "gkl", "logistic", "is"]
    parts = ("logistic_regression", "majority_vote") if classify else ("ridge", "mean")
    settings = {"n_clusters": 3, "scaling": None, "pooling": False, "cv": 0.5, "random_state": 0}
    ours = (KFCClassifier if classify else KFCRegressor)(divergences, *parts, **settings)
    theirs = (PeerClassifier if classify else PeerRegressor)(divergences, *parts, random_state=0)
    (seconds, mine), (slow, other) = (
        timed(lambda model=model: model.fit(X[:50_000], y[:50_000]).predict(X[50_000:]))
        for model in (ours, theirs)
    )
    score = accuracy_score if classify else r2_score
    return {
        "task": "accuracy" if classify else "R²",
        "seconds": seconds,
        "vs kfc-procedure": slow / seconds,
        "score": score(y[50_000:], mine),
        "kfc-procedure's score": score(y[50_000:], np.asarray(other, dtype=y.dtype)),
    }


if __name__ == "__main__":
    report("published_procedure", [procedure_row(True), procedure_row(False)])
    table = np.random.default_rng(0).uniform(0.01, 0.99, size=(100_000, 20))
    report("kmeans", [row for k in (3, 16, 64) for row in kmeans_rows(table, k)])
