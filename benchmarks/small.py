"""KFC beside a linear model, a random forest and histogram boosting, on 31 small tables.

Each figure is a mean over three 70/30 splits, with text one-hot encoded and default arguments. The
peers' scores are kept in ``results/small_peers.csv``.
"""

import argparse

import pandas as pd
from common import tables
from common.harness import RESULTS, report
from sklearn import ensemble, linear_model
from sklearn.metrics import log_loss
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from tqdm import tqdm

from kfc_core import KFCClassifier, KFCRegressor

PEERS = RESULTS / "small_peers.csv"


def ours(classify):
    return {"KFC": (KFCClassifier if classify else KFCRegressor)(random_state=0)}


def peers(classify):
    linear = linear_model.LogisticRegression(max_iter=1000) if classify else linear_model.Ridge()
    kind = "Classifier" if classify else "Regressor"
    return {
        "linear": make_pipeline(StandardScaler(), linear),
        "forest": getattr(ensemble, f"RandomForest{kind}")(random_state=0),
        "boosting": getattr(ensemble, f"HistGradientBoosting{kind}")(random_state=0),
    }


def measure(models):
    """Return a row per table and model, with the test scores averaged over the splits."""
    rows = []
    for table in tqdm(tables.CLASSIFICATION + tables.REGRESSION):
        classify = table in tables.CLASSIFICATION
        for X_train, X_test, y_train, y_test in tables.splits(table):
            for name, model in models(classify).items():
                score = model.fit(X_train, y_train).score(X_test, y_test)
                loss = log_loss(y_test, model.predict_proba(X_test)) if classify else None
                rows.append({"table": table, "model": name, "score": score, "log loss": loss})
    return pd.DataFrame(rows).groupby(["table", "model"], sort=False).mean().reset_index()


def main():
    parser = argparse.ArgumentParser("python benchmarks small", description=__doc__)
    parser.add_argument("--peers", action="store_true", help="fit the peers again first")
    if parser.parse_args().peers:
        measure(peers).to_csv(PEERS, index=False, float_format="%.6g")

    found = pd.concat([measure(ours), pd.read_csv(PEERS)])
    scores = found.pivot_table("score", "table", "model", sort=False)
    summary = {
        "mean accuracy, 19 tables": scores.loc[list(tables.CLASSIFICATION)].mean(),
        "mean log loss": found.groupby("model", sort=False)["log loss"].mean(),
        "mean R², 12 tables": scores.loc[list(tables.REGRESSION)].mean(),
        "worst table, less the linear model": scores.sub(scores["linear"], axis=0).min(),
    }
    report("small", pd.DataFrame(summary).round(4).reset_index())
    report("small_each", scores.round(3).reset_index())


if __name__ == "__main__":
    main()
