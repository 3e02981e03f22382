"""Compare ``aggregate_labels`` and ``aggregate_scores`` with their peers: defaults, one thread.

    python benchmarks vote_crowd LABELS SCORES [real | judges | simulated | speed | scale ...]

LABELS is a folder of CSV files with the columns item, rater, label and truth, and SCORES one with
item, rater, score and truth. ``real``, ``simulated`` and ``speed`` need requirements-vote.txt.
"""

import resource
import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
from common.harness import report, timed
from kfc_vote import aggregate_labels, aggregate_scores
from scipy.special import softmax

#: How the raters of a simulated crowd behave.
KINDS = ("equal", "skills", "confusions", "biased", "spammers", "ordinal", "difficulty")
#: Items, raters, ratings per item and classes.
SIZES = [(300, 5, 5, 3), (1_000, 100, 3, 2), (30_000, 1_000, 3, 5), (100_000, 10, 7, 10)]


def read(folder):
    tables = {file.name.split(".")[0]: pd.read_csv(file) for file in sorted(folder.glob("*.csv*"))}
    return tables or sys.exit(f"There is no CSV file in {folder}.\n\n{__doc__}")


def peer(table):
    from crowdkit.aggregation import DawidSkene

    return DawidSkene().fit_predict_proba(table.rename(columns={"item": "task", "rater": "worker"}))


def accuracy(probabilities, table):
    """Return the accuracy in percent, with ties split evenly."""
    truth = table.groupby("item")["truth"].first().dropna()
    proba = probabilities.loc[truth.index].to_numpy()
    right = probabilities.columns.to_numpy() == truth.to_numpy()[:, None]
    best = proba == proba.max(axis=1, keepdims=True)
    return 100 * np.mean((best & right).sum(axis=1) / best.sum(axis=1))


def compare(table, with_peer=True):
    votes = table.drop_duplicates(["item", "rater"]).groupby(["item", "label"]).size()
    row = {"vote": accuracy(votes.unstack(fill_value=0), table)}
    if with_peer:
        row["crowd-kit"] = accuracy(peer(table), table)
    return row | {"ours": accuracy(aggregate_labels(table).probabilities, table)}


def cut(table, common, rng):
    """Keep the items of the class ``common``, and a ninth as many others."""
    truth = table.groupby("item")["truth"].first().dropna()
    kept, others = truth.index[truth == common], truth.index[truth != common]
    others = rng.permutation(others)[: round(len(kept) / 9)]
    return table[table["item"].isin([*kept[: 9 * len(others) + 4], *others])]


def real(labels, _, n_draws=5):
    rows, rng = [], np.random.default_rng(2027)
    for name, table in read(labels).items():
        versions = {name: [table] * n_draws}
        if table["item"].value_counts().max() > 3:
            draws = (table.sample(frac=1, random_state=rng) for _ in range(n_draws))
            versions[f"{name}, 3 an item"] = [draw.groupby("item").head(3) for draw in draws]
        for version, draws in versions.items():
            whole = pd.DataFrame(map(compare, draws[:1] if version == name else draws)).mean()
            gains = []
            for common in table["truth"].dropna().unique():
                cuts = pd.DataFrame(compare(cut(draw, common, rng), False) for draw in draws).mean()
                gains.append(cuts["ours"] - cuts["vote"])
            gain = {"9 to 1, above the vote: mean": np.mean(gains), "least": min(gains)}
            rows.append({"crowd": version, **whole, **gain})
    frame = pd.DataFrame(rows)
    rows.append({"crowd": "mean", **frame.mean(numeric_only=True), "least": None})
    uncut = frame.loc[~frame["crowd"].str.endswith("an item"), ["vote", "crowd-kit", "ours"]]
    rows += [
        {"crowd": f"{how} of the whole crowds", **uncut.agg(how)} for how in ("mean", "median")
    ]
    report("vote_crowd", pd.DataFrame(rows).round(2))


def judges(_, scores, n_draws=20):
    rows = []
    for name, table in read(scores).items():
        truth, mean = table.groupby("item")["truth"].first(), table.groupby("item")["score"].mean()
        ours, errors = aggregate_scores(table).scores, []
        for seed in range(n_draws):
            gold = truth.sample(50, random_state=seed)
            result = aggregate_scores(table, gold=gold)
            error = (result.scores - truth).drop(gold.index)
            inside = error.abs() < 1.96 * result.errors.drop(gold.index)
            errors.append((np.sqrt(np.mean(error**2)), inside.mean()))
        (with_gold, inside), plain = np.mean(errors, axis=0), np.sqrt(np.mean((mean - truth) ** 2))
        rows.append(
            {
                "judges": name,
                "Spearman: mean": mean.corr(truth, method="spearman"),
                "ours": ours.corr(truth, method="spearman"),
                "RMSE: mean": plain,
                "ours ": np.sqrt(np.mean((ours - truth) ** 2)),
                "50 gold": with_gold,
                "over the mean's": with_gold / plain,
                "within 1.96 errors": inside,
            }
        )
    means = {"judges": "mean", **pd.DataFrame(rows).mean(numeric_only=True)}
    report("vote_crowd_scores", pd.DataFrame([*rows, means]).round(3))


def _logits(kind, n_raters, n_classes, rng):
    """Return the raters' logits, of shape (raters, truth, label)."""
    eye, shape = np.eye(n_classes), (n_raters, n_classes, n_classes)
    mean = rng.uniform(0.7, 2.0) + 0.6 * np.log(n_classes - 1)
    skill = rng.normal(mean, 0 if kind == "equal" else rng.uniform(0.4, 1), (n_raters, 1, 1))
    preference = rng.normal(size=(n_raters, 1, n_classes))
    if kind == "confusions":
        return skill * eye + rng.normal(0, 0.5, shape) + rng.normal(0, 0.4, shape[1:])
    if kind == "biased":
        return skill * eye + 0.7 * preference + rng.normal(0, 0.5, n_classes)
    if kind == "spammers":
        spams = rng.random((n_raters, 1, 1)) < 0.3
        return np.where(spams, 2 * preference, (skill + 0.7) * eye)
    if kind == "ordinal":
        grades = np.arange(n_classes)
        distance = abs(grades - grades[:, None] - rng.normal(0, 0.3, (n_raters, 1, 1)))
        return -0.8 * skill * distance
    return skill * eye


def crowd(kind, n_items, n_raters, n_votes, n_classes, rare=False, seed=0):
    """Return a crowd in which each item has ``n_votes`` ratings, and a few raters give most.

    With ``rare``, the last class holds 5% of the items. In the kind "difficulty" the raters err
    on the same items and toward the same labels, which the model does not assume.
    """
    rng = np.random.default_rng(seed)
    shares = rng.dirichlet(np.full(n_classes, 8))
    if rare:
        shares = np.append(0.95 * shares[:-1] / shares[:-1].sum(), 0.05)
    truth = rng.choice(n_classes, n_items, p=shares)
    activity = rng.normal(0, rng.uniform(0, 1.5), n_raters)
    keys = activity + rng.gumbel(size=(n_items, n_raters))
    rater = np.argpartition(-keys, n_votes - 1, axis=1)[:, :n_votes].ravel()
    item = np.arange(n_items).repeat(n_votes)
    logits = _logits(kind, n_raters, n_classes, rng)[rater, truth[item]]
    if kind == "difficulty":
        logits *= rng.lognormal(0, 0.5, (n_items, 1))[item]
        logits += rng.normal(0, 0.7, (n_items, n_classes))[item]
    bounds = softmax(logits, axis=1).cumsum(axis=1)[:, :-1]
    label = (rng.random((len(item), 1)) > bounds).sum(axis=1)
    return pd.DataFrame({"item": item, "rater": rater, "label": label, "truth": truth[item]})


def varied_crowd(seed):
    """Return a kind and a crowd, whose size follows from the seed."""
    rng = np.random.default_rng([seed, 1])
    kind, rare = KINDS[seed % len(KINDS)], seed % 3 == 0
    n_items, n_votes = rng.choice([120, 400, 1500]), rng.choice([3, 3, 3, 5, 10])
    n_raters = max(n_votes, n_items * n_votes // rng.choice([5, 15, 50, 300]))
    n_classes = rng.choice([2, 2, 2, 3, 4, 5, 8])
    return kind, crowd(kind, n_items, n_raters, n_votes, n_classes, rare, seed)


def teams(seed, n_items=1000):
    """Return a kind and a crowd, in which teams of three raters see queues of their own."""
    rng = np.random.default_rng(seed)
    kind = ("two teams", "specialists", "sorted batches", "repeats")[seed % 4]
    n_classes = 4 if kind == "specialists" else 2
    truth = np.sort(rng.integers(n_classes, size=n_items))
    team = {
        "two teams": truth ^ (rng.random(n_items) < 0.1),
        "specialists": truth,
        "sorted batches": np.arange(n_items) // 50,
        "repeats": 0 * truth,
    }[kind]
    item, seat = np.divmod(np.arange(3 * n_items), 3)
    skill = np.array([0.6, 0.9, 0.9] if kind == "repeats" else [rng.uniform(0.7, 0.9)] * 3)
    slips = rng.integers(1, n_classes, len(item)) * (rng.random(len(item)) > skill[seat])
    table = pd.DataFrame({"item": item, "rater": 3 * team[item] + seat, "truth": truth[item]})
    table["label"] = (table["truth"] + slips) % n_classes
    return kind, pd.concat([table, table[seat == 0]]) if kind == "repeats" else table


def simulated(*_):
    crowds = [*map(varied_crowd, range(105)), *map(teams, range(20))]
    frame = pd.DataFrame({"raters": kind} | compare(table) for kind, table in crowds)
    below = frame[["crowd-kit", "ours"]].lt(frame["vote"] - 1, axis=0)
    below.columns = ["a point below the vote: crowd-kit", "ours "]
    groups = frame.groupby("raters", sort=False)
    parts = [groups.size().rename("crowds"), groups.mean(), below.groupby(frame["raters"]).sum()]
    report("vote_crowd_simulated", pd.concat(parts, axis=1).round(1).reset_index())


def speed(*_):
    rows = []
    for size in SIZES:
        table = crowd("confusions", *size)
        theirs, ours = (timed(lambda f=f, t=table: f(t))[0] for f in (peer, aggregate_labels))
        name = {"items, raters, votes, classes": "{:,}, {:,}, {}, {}".format(*size)}
        rows.append(name | {"crowd-kit, s": theirs, "times faster": round(theirs / ours, 1)})
    report("vote_crowd_speed", rows)


def large(column, n_ratings, n_raters=50_000, n_votes=5, n_classes=5):
    rng = np.random.default_rng(0)
    item, rater = rng.permutation(n_ratings) // n_votes, rng.integers(n_raters, size=n_ratings)
    truth, skill = rng.integers(n_classes, size=n_ratings // n_votes), rng.beta(4, 2, n_raters)
    if column == "label":
        answer = rng.integers(1, n_classes, n_ratings) * (rng.random(n_ratings) > skill[rater])
        answer = (answer + truth[item]) % n_classes
    else:
        answer = truth[item] + rng.normal(rng.normal(0, 0.5, n_raters)[rater], 1.2 - skill[rater])
    table = pd.DataFrame({"item": item, "rater": rater, column: answer}, copy=False)
    aggregate = aggregate_labels if column == "label" else aggregate_scores
    seconds, _ = timed(lambda: aggregate(table), 0)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    return {"ratings": f"{n_ratings:,} {column}s", "seconds": seconds, "peak memory, GB": peak}


def scale(*_):
    # Each size gets a process of its own, so that the peak is its own.
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        rows = list(pool.map(large, ["label", "label", "score", "score"], [10**6, 10**7] * 2))
    report("vote_crowd_scale", rows)


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (scale, real, judges, simulated, speed)}
    if len(sys.argv) < 3 or not set(sys.argv[3:]) <= set(jobs):
        sys.exit(__doc__)
    for name in sys.argv[3:] or jobs:
        jobs[name](Path(sys.argv[1]), Path(sys.argv[2]))
