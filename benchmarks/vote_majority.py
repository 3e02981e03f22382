"""Time ``majority_vote`` beside ``scipy.stats.mode`` on integer votes, with one thread.

Ours is the public ``predict`` with its validation, before and after a fit. Votes are uniform, so
ties are common. scipy gives a tie to the lowest label: the answers are checked to be equal under
``tie_break="lowest"``, which is timed too.
"""

import numpy as np
from harness import report, timed
from kfc_vote import MajorityVoteCombiner
from scipy import stats

SHAPES = [
    (200_000, 4, 3),
    (200_000, 15, 3),
    (200_000, 4, 100),
    (200_000, 15, 100),
    (1, 4, 3),
    (1_000, 4, 3),
    (1_000_000, 3, 2),
    (100_000, 100, 2),
    (100_000, 100, 100),
]


def compare(n_rows, n_members, n_classes):
    votes = np.random.default_rng(0).integers(n_classes, size=(n_rows, n_members))
    peer, expected = timed(lambda: stats.mode(votes, axis=1).mode, budget=0.5)
    row = {"rows × members, classes": f"{n_rows:,} × {n_members}, {n_classes}"}
    row["scipy, ms"] = peer * 1e3
    classes = np.arange(n_classes)
    models = {
        "unfitted": MajorityVoteCombiner(),
        "fitted": MajorityVoteCombiner().fit(votes[:1], classes=classes),
        "lowest": MajorityVoteCombiner("lowest").fit(votes[:1], classes=classes),
    }
    for name, model in models.items():
        seconds, labels = timed(lambda model=model: model.predict(votes), budget=0.3)
        row[f"{name}, times faster"] = round(peer / seconds, 1)
    return row | {"same answers": bool((labels == expected).all())}


if __name__ == "__main__":
    report("vote_majority", [compare(*shape) for shape in SHAPES])
