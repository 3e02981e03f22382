"""Compare ``dawid_skene`` with crowd-kit's ``DawidSkene``: default settings, one thread.

Crowds are simulated. Each voter has a confusion matrix of their own, with an accuracy drawn
between chance and 0.9 and uneven mistakes, and the classes are of unequal size. Each library gets
the votes in its own form, built outside the timing: a matrix with NaN for a missing vote, or a long
table. The time covers the fit and the labels. Needs requirements-vote.txt.
"""

import numpy as np
import pandas as pd
from crowdkit.aggregation import DawidSkene
from harness import report, timed
from kfc_vote import DawidSkeneCombiner, MajorityVoteCombiner

#: Items, voters, classes, and the share of votes that are missing.
CROWDS = [
    (100_000, 10, 2, 0.0),
    (100_000, 10, 3, 0.3),
    (100_000, 10, 5, 0.0),
    (100_000, 10, 10, 0.3),
    (5_000, 200, 4, 0.97),
    (300, 5, 3, 0.0),
]


def crowd(n_items, n_voters, n_classes, missing, seed=0):
    rng = np.random.default_rng(seed)
    truth = rng.choice(n_classes, n_items, p=rng.dirichlet(np.full(n_classes, 5)))
    votes = np.empty((n_items, n_voters))
    for voter in range(n_voters):
        confusion = rng.dirichlet(np.ones(n_classes), n_classes) * (1 - np.eye(n_classes))
        skill = rng.uniform(1 / n_classes, 0.9) + rng.normal(0, 0.05, (n_classes, 1))
        skill = skill.clip(0.02, 0.98)
        confusion *= (1 - skill) / confusion.sum(axis=1, keepdims=True)
        bounds = (confusion + skill * np.eye(n_classes)).cumsum(axis=1)
        votes[:, voter] = (rng.random((n_items, 1)) > bounds[truth, :-1]).sum(axis=1)
    votes[rng.random(votes.shape) < missing] = np.nan
    voted = ~np.isnan(votes).all(axis=1)
    return votes[voted] if missing else votes.astype(int), truth[voted]


def compare(n_items, n_voters, n_classes, missing):
    votes, truth = crowd(n_items, n_voters, n_classes, missing)
    task, worker = np.nonzero(~np.isnan(votes))
    table = pd.DataFrame({"task": task, "worker": worker, "label": votes[task, worker].astype(int)})
    peer, theirs = timed(lambda: DawidSkene().fit_predict(table))
    own, ours = timed(lambda: DawidSkeneCombiner().fit(votes).predict(votes))
    return {
        "items × voters, classes": f"{n_items:,} × {n_voters}, {n_classes}",
        "missing": f"{missing:.0%}",
        "crowd-kit, s": peer,
        "ours, s": own,
        "times faster": round(peer / own, 1),
        "accuracy: crowd-kit": np.mean(theirs.sort_index().to_numpy() == truth),
        "ours": np.mean(ours == truth),
        "majority vote": np.mean(MajorityVoteCombiner().predict(votes) == truth),
    }


if __name__ == "__main__":
    report("vote_crowd", [compare(*settings) for settings in CROWDS])
