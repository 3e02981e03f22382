"""Compare ``aggregate_labels`` with crowd-kit's ``DawidSkene``: default settings, one thread.

    vote_crowd.py accuracy | speed | scale | FOLDER

Both libraries get the same table, with a row per rating. A folder holds CSV files with the columns
item, rater, label and truth. All but ``scale`` need requirements-vote.txt.
"""

import resource
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from harness import report, timed
from kfc_vote import aggregate_labels
from vote_crowd_data import crowd, varied_crowd

#: Items, raters, ratings per item and classes.
SIZES = [
    (300, 5, 5, 3),
    (1_000, 100, 3, 2),
    (5_000, 200, 6, 4),
    (30_000, 1_000, 3, 5),
    (100_000, 10, 10, 2),
    (100_000, 10, 7, 10),
]


def peer(table):
    from crowdkit.aggregation import DawidSkene

    return DawidSkene().fit_predict_proba(table.rename(columns={"item": "task", "rater": "worker"}))


def scores(probabilities, truth):
    """Return the accuracy in percent, with ties split evenly, and the log loss."""
    table = probabilities.loc[truth.index]
    right = table.columns.to_numpy() == truth.to_numpy()[:, None]
    proba = table.to_numpy()
    best = proba == proba.max(axis=1, keepdims=True)
    accuracy = (best & right).sum(axis=1) / best.sum(axis=1)
    return 100 * accuracy.mean(), -np.log((proba * right).sum(axis=1).clip(1e-15)).mean()


def compare(table, budget=0.0):
    truth = table.groupby("item")["truth"].first().dropna()
    peer_time, theirs = timed(lambda: peer(table), budget)
    own_time, ours = timed(lambda: aggregate_labels(table), budget)
    (peer_accuracy, peer_loss), (accuracy, loss) = (
        scores(one, truth) for one in (theirs, ours.probabilities)
    )
    counts = table.groupby(["item", "label"]).size().unstack(fill_value=0)
    return {
        "accuracy: vote": scores(counts, truth)[0],
        "crowd-kit": peer_accuracy,
        "ours": accuracy,
        "log loss: crowd-kit": peer_loss,
        "ours ": loss,
        "crowd-kit, s": peer_time,
        "times faster": round(peer_time / own_time, 1),
    }


def accuracy(n_crowds=105):
    frame = pd.DataFrame(
        kind | compare(table) for kind, table in map(varied_crowd, range(n_crowds))
    )
    frame = frame.drop(columns=["crowd-kit, s", "times faster"])
    groups = {
        **dict(list(frame.groupby("kind"))),
        "a rare class": frame[frame["rare"]],
        "all": frame,
    }
    rows = []
    for name, part in groups.items():
        below = part[["crowd-kit", "ours"]].lt(part["accuracy: vote"] - 0.5, axis=0).sum()
        means = part.drop(columns=["kind", "rare"]).mean()
        counts = {"below the vote: crowd-kit": below["crowd-kit"], "ours  ": below["ours"]}
        rows.append({"raters": name, "crowds": len(part), **means, **counts})
    report("vote_crowd", rows)


def speed():
    rows = []
    for size in SIZES:
        name = "{:,}, {:,}, {}, {}".format(*size)
        rows.append(
            {"items, raters, votes, classes": name} | compare(crowd("confusions", *size), 1)
        )
    report("vote_crowd_speed", rows)


def scale(n_raters=50_000, n_votes=5, n_classes=5):
    rows, rng = [], np.random.default_rng(0)
    for n_ratings in (1_000_000, 3_000_000, 10_000_000):
        item = rng.permutation(n_ratings) // n_votes
        rater = rng.integers(n_raters, size=n_ratings)
        truth, skill = rng.integers(n_classes, size=n_ratings // n_votes), rng.beta(4, 2, n_raters)
        label = rng.integers(1, n_classes, n_ratings) * (rng.random(n_ratings) > skill[rater])
        label = (label + truth[item]) % n_classes
        table = pd.DataFrame({"item": item, "rater": rater, "label": label}, copy=False)
        seconds, result = timed(lambda table=table: aggregate_labels(table), 0)
        rows.append(
            {
                "ratings": f"{n_ratings:,}",
                "seconds": seconds,
                "peak memory, GB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6,
                "accuracy": 100 * np.mean(result.labels.to_numpy() == truth),
            }
        )
    report("vote_crowd_scale", rows)


def folder(path, n_draws=5):
    """Print each file's scores: whole, and as the mean over draws of three ratings an item."""
    rows = {}
    for file in sorted(Path(path).glob("*.csv*")):
        table = pd.read_csv(file)
        rows["whole", file.name] = compare(table, 1)
        draws = (table.sample(frac=1, random_state=seed) for seed in range(n_draws))
        thinned = pd.DataFrame(compare(draw.groupby("item").head(3), 0.1) for draw in draws)
        rows["3 votes", file.name] = thinned.mean().to_dict()
    if not rows:
        sys.exit(f"There is no CSV file in {path}.\n\n{__doc__}")
    frame = pd.DataFrame(rows).T.sort_index()
    print(
        frame.round(3).to_string(), frame.groupby(level=0).mean().round(3).to_string(), sep="\n\n"
    )


if __name__ == "__main__":
    jobs = {"accuracy": accuracy, "speed": speed, "scale": scale}
    for name in sys.argv[1:] or jobs:
        jobs[name]() if name in jobs else folder(name)
