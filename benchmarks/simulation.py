"""The simulation of the KFC paper, 20 runs: the published procedure and the defaults.

The published procedure here has three clusters on the raw columns, half of the rows for the
members, and a kernel combiner. The authors' code divides each point by its L1 norm for the logistic
divergence; here the whole table is divided by one number, to lie in (0, 1).
"""

import numpy as np
from common.harness import report
from common.simulation import PUBLISHED, simulate
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from kfc_core import KFCClassifier, KFCRegressor


def error(model, name, task, seed):
    X_train, X_test, y_train, y_test = simulate(name, task, seed)
    if model.scaling is None:  # this changes no other divergence's clusters
        top = 1.01 * max(X_train.max(), X_test.max())
        X_train, X_test = X_train / top, X_test / top
    predicted = model.set_params(random_state=seed).fit(X_train, y_train).predict(X_test)
    if task == "regression":
        return np.sqrt(np.mean((predicted - y_test) ** 2))
    return 100 * np.mean(predicted != y_test)


def run():
    procedure = {"n_clusters": 3, "scaling": None, "pooling": False, "cv": 0.5}
    kinds = {
        "regression": (KFCRegressor, "gradientcobra", "RMSE"),
        "classification": (KFCClassifier, "combined_classifier", "% error"),
    }
    rows = []
    for task, (kind, combiner, unit) in kinds.items():
        models = {"published procedure": kind(combiner=combiner, **procedure), "defaults": kind()}
        for name, published in tqdm(PUBLISHED[task].items(), desc=task):
            row = {"table": f"{name}, {unit}", "published figure": published}
            for label, model in models.items():
                row[label] = np.mean([error(model, name, task, seed) for seed in range(20)])
            rows.append(row)
    ratios = {
        label: np.exp(np.mean([np.log(row[label] / row["published figure"]) for row in rows]))
        for label in models
    }
    return [*rows, {"table": "geometric mean of the ratios", "published figure": 1.0, **ratios}]


if __name__ == "__main__":
    with threadpool_limits(1):
        report("simulation", run())
