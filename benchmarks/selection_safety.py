"""Score the learned votes and selection rules, with default settings, beside the plain average.

The members are strong and alike, which leaves a learned rule little to gain and room to overfit:
four small forests, two random and two extremely randomised. Each table (at most 2,000 of its rows)
is split 70/30, and the rules learn from three-fold out-of-fold predictions. ``majority_vote`` and
``median`` are shown for scale, and so is the rule that trusts one member per row.
"""

import numpy as np
import pandas as pd
from harness import report
from kfc_selection import LocalAccuracyCombiner
from sklearn import ensemble
from tables import CLASSIFICATION, REGRESSION, splits

from kfc_core import benchmark_combiners

RULES = [
    *("best_member", "greedy_selection", "local_accuracy", "knora_union", "knora_eliminate"),
    *("majority_vote", "weighted_vote", "dawid_skene", "median"),
    ("local_accuracy, margin=0, 7 neighbours", LocalAccuracyCombiner(margin=0, n_neighbors=7)),
]
FORESTS = [
    getattr(ensemble, family + kind)(20, max_features="sqrt", random_state=seed)
    for kind in ("Classifier", "Regressor")
    for seed, family in enumerate(["RandomForest", "ExtraTrees"] * 2)
]


def table(name):
    parts = next(splits(name, count=1))
    return [part[:size] for part, size in zip(parts, (1400, 600) * 2, strict=True)]


def main():
    task = dict.fromkeys(CLASSIFICATION, "classification") | dict.fromkeys(REGRESSION, "regression")
    tables = {name: table(name) for name in task}
    result = benchmark_combiners(tables, RULES, members=FORESTS, task=task, cv=3, verbose=True)
    losses = result.scores.pivot(index=["metric", "table"], columns="combiner", values="loss")
    errors, rmse = (losses.loc[metric].dropna(axis=1) for metric in ("error_rate", "rmse"))
    points = -100 * errors.sub(errors.pop("soft_vote"), axis=0)
    ratios = rmse.div(rmse.pop("mean"), axis=0)
    columns = {
        "accuracy, mean": points.mean().round(2),
        "accuracy, worst table": points.min().round(2) + 0,
        "RMSE, mean": np.exp(np.log(ratios).mean()).round(3),
        "RMSE, worst table": ratios.max().round(3),
    }
    report("selection_safety", pd.DataFrame(columns).reset_index(names="rule"))


if __name__ == "__main__":
    main()
