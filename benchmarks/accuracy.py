"""KFC's defaults beside a linear model, a random forest and histogram boosting, on 31 real tables.

Each figure is a mean over three 70/30 splits (seeds 0, 1, 2; stratified for classes), with text
columns one-hot encoded, default arguments and one thread. Prediction is timed, and the pickle
measured, on the first split; the 100,000 rows are drawn at random from its test rows, and their
time is the best of three.
"""

import pickle

import numpy as np
import pandas as pd
import tables
from harness import RESULTS, report, timed
from sklearn import ensemble, linear_model
from sklearn.metrics import log_loss
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from tqdm import tqdm

from kfc_core import KFCClassifier, KFCRegressor
from kfc_core.plots import colours, pyplot

MODELS = ["KFC", "linear", "forest", "boosting"]


def models(classify):
    linear = linear_model.LogisticRegression(max_iter=1000) if classify else linear_model.Ridge()
    kind = "Classifier" if classify else "Regressor"
    return {
        "KFC": (KFCClassifier if classify else KFCRegressor)(random_state=0),
        "linear": make_pipeline(StandardScaler(), linear),
        "forest": getattr(ensemble, f"RandomForest{kind}")(random_state=0),
        "boosting": getattr(ensemble, f"HistGradientBoosting{kind}")(random_state=0),
    }


def measure(model, classify, split, first):
    X_train, X_test, y_train, y_test = split
    row = {"fit": timed(lambda: model.fit(X_train, y_train), budget=0)[0]}
    row["score"] = model.score(X_test, y_test)
    if classify:
        row["log loss"] = log_loss(y_test, model.predict_proba(X_test))
    if first:
        many = X_test[np.random.default_rng(0).integers(len(X_test), size=100_000)]
        row["one row"] = timed(lambda: model.predict(X_test[:1]), budget=0.03)[0]
        row["many rows"] = min(timed(lambda: model.predict(many), budget=0)[0] for _ in range(3))
        large = len(X_train) + len(X_test) > 5000
        row["pickle"] = len(pickle.dumps(model)) / 1e6 if large else 0
    return row


def run():
    rows = []
    for name in tqdm(tables.CLASSIFICATION + tables.REGRESSION, desc="Tables"):
        classify = name in tables.CLASSIFICATION
        for seed, split in enumerate(tables.splits(name)):
            for label, model in models(classify).items():
                first = seed == 0 and label in ("KFC", "forest")
                found = measure(model, classify, split, first)
                rows.append({"classify": classify, "table": name, "model": label, **found})
    return pd.DataFrame(rows).groupby(["classify", "table", "model"]).mean()


def summarise(results):
    classes, values = results.loc[True], results.loc[False]
    scores = results["score"].unstack()
    rows = {
        "mean accuracy, 19 tables": classes["score"].groupby("model").mean(),
        "mean R², 12 tables": values["score"].groupby("model").mean(),
        "mean log loss": classes["log loss"].groupby("model").mean(),
        "worst table against the linear model": scores.sub(scores["linear"], axis=0).min(),
    }
    costs = {}
    for suite, part in [("classification", classes), ("regression", values)]:
        sums = part.groupby("model").sum(min_count=1)
        costs[f"fit, {suite}, summed (s)"] = sums["fit"]
        costs[f"predict 1 row, {suite}, summed (ms)"] = 1000 * sums["one row"]
        costs[f"predict 100,000 rows, {suite}, summed (s)"] = sums["many rows"]
    costs["pickles, tables above 5,000 rows (MB)"] = (
        results["pickle"].groupby("model").sum(min_count=1)
    )
    report("accuracy", pd.DataFrame(rows).T[MODELS].round(4).reset_index(names="measure"))
    costs = pd.DataFrame(costs).T[MODELS]
    costs["KFC / forest"] = (costs["KFC"] / costs["forest"]).round(3)
    report("accuracy_costs", costs.reset_index(names="measure"))
    report("accuracy_tables", scores[MODELS][::-1].round(3).droplevel(0).reset_index())
    return scores


def plot(scores):
    figure, panels = pyplot().subplots(1, 2, figsize=(10, 4.6), layout="constrained")
    for ax, classify, measure in zip(panels, (True, False), ("accuracy", "R²"), strict=True):
        part = scores.loc[classify]
        gains = part.sub(part["forest"], axis=0).sort_values("KFC")
        ax.axvline(0, color="0.3", linewidth=1, label="random forest")
        for model, colour, marker in zip(("KFC", "boosting"), colours(2), "os", strict=True):
            size, order = (45, 3) if model == "KFC" else (18, 2)
            ax.scatter(gains[model], gains.index, size, colour, marker, label=model, zorder=order)
        ax.set_xlabel(f"test {measure} minus the random forest's")
        ax.grid(axis="y", color="0.92")
        ax.set_axisbelow(True)
    panels[0].legend(loc="lower right")
    figure.savefig(RESULTS.parents[1] / "docs" / "images" / "accuracy.png", dpi=90)


if __name__ == "__main__":
    plot(summarise(run()))
