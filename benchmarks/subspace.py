"""SubspaceKNNClassifier beside subspaceknn 0.2.0, both with default arguments and one thread.

Each classification table is one-hot encoded, split 70/30 three times, and standardised on the
training part. A time is the mean over the splits of the best time; a speed-up is the peer's
time over ours. Macro-F1 is on the test part. The last row holds geometric means of the speed-ups
and plain means of the scores.

The peer makes a full run take about five minutes. With table names as arguments, only those are
run, and nothing is saved:

    python benchmarks subspace pima ring
"""

import sys
from functools import partial

import kfc_subspace
import numpy as np
import pandas as pd
import subspaceknn
from common.harness import report, timed
from common.tables import CLASSIFICATION, splits
from scipy.stats import gmean
from sklearn.metrics import f1_score
from sklearn.preprocessing import StandardScaler

MODELS = kfc_subspace.SubspaceKNNClassifier, subspaceknn.SubspaceKNNClassifier


def measure(name: str) -> dict[str, object]:
    """Return one table's row."""
    runs = []
    for X_train, X_test, y_train, y_test in splits(name):
        scaler = StandardScaler().fit(X_train)
        X_train, X_test = scaler.transform(X_train), scaler.transform(X_test)
        for make in MODELS:
            fit, model = timed(partial(make().fit, X_train, y_train), budget=0.2)
            predict, labels = timed(partial(model.predict, X_test), budget=0.05)
            runs.append((fit, predict, f1_score(y_test, labels, average="macro")))
    ours, peer = np.reshape(runs, (-1, 2, 3)).mean(axis=0)
    return {
        "table": name,
        "training rows × columns": "{:,} × {}".format(*X_train.shape),
        "fit (s)": ours[0],
        "fit speed-up": peer[0] / ours[0],
        "predict (ms)": 1000 * ours[1],
        "predict speed-up": peer[1] / ours[1],
        "macro-F1": ours[2],
        "peer's macro-F1": peer[2],
    }


def main(names: list[str]) -> None:
    if unknown := sorted(set(names) - set(CLASSIFICATION)):
        sys.exit(f"Unknown tables {unknown}. Choose from: {', '.join(CLASSIFICATION)}.")
    rows = [measure(name) for name in names or CLASSIFICATION]
    table = pd.DataFrame(rows)
    means = {**table.filter(like="speed-up").apply(gmean), **table.filter(like="F1").mean()}
    rows.append({"table": "mean", **means})
    if names:
        print(pd.DataFrame(rows).round(3).to_string(index=False, na_rep=""))
    else:
        report("subspace", rows)


if __name__ == "__main__":
    main(sys.argv[1:])
