"""KFC beside CatBoost and LightGBM on 20 real frames, with default arguments.

KFC gets each frame as it is; the boosters get native categories, and dates as numbers. CatBoost
takes minutes, so the peers' losses and times are kept in ``results/frames_peers.csv``.
"""

import argparse

import pandas as pd
from common.frames import FRAMES, for_boosters, kfc, load, loss_of, standings
from common.harness import RESULTS, report, timed
from tqdm import tqdm

PEERS = RESULTS / "frames_peers.csv"


def measure(name, model, frame, X_train, X_test, y_train, y_test):
    seconds, _ = timed(lambda: model.fit(X_train, y_train), budget=0)
    loss = loss_of(model, frame.classify, X_test, y_test)
    return {"frame": frame.name, "model": name, "loss": loss, "seconds": seconds}


def measure_peers(frame):
    from catboost import CatBoostClassifier, CatBoostRegressor
    from lightgbm import LGBMClassifier, LGBMRegressor

    X_train, X_test, y_train, y_test = load(frame)
    X_train, X_test = for_boosters(X_train, X_test)
    categories = list(X_train.select_dtypes("category"))
    catboost = CatBoostClassifier if frame.classify else CatBoostRegressor
    lightgbm = LGBMClassifier if frame.classify else LGBMRegressor
    quiet = {"verbose": 0, "allow_writing_files": False}
    models = {
        "CatBoost": catboost(cat_features=categories, thread_count=1, **quiet),
        "LightGBM": lightgbm(n_jobs=1, verbose=-1),
    }
    for name, model in models.items():
        yield measure(name, model, frame, X_train, X_test, y_train, y_test)


def main():
    parser = argparse.ArgumentParser("python benchmarks frames", description=__doc__)
    parser.add_argument("--peers", action="store_true", help="fit the peers again first")
    if parser.parse_args().peers:
        rows = [row for frame in tqdm(FRAMES, "Peers") for row in measure_peers(frame)]
        pd.DataFrame(rows).to_csv(PEERS, index=False, float_format="%.6g")

    rows = [measure("KFC", kfc(frame.classify), frame, *load(frame)) for frame in tqdm(FRAMES)]
    found = pd.concat([pd.DataFrame(rows), pd.read_csv(PEERS)])
    losses = found.pivot(index="frame", columns="model", values="loss")[found["model"].unique()]
    summary = standings(losses)
    summary["fit, summed (s)"] = found.groupby("model")["seconds"].sum().round(1)
    report("frames", summary.reset_index())

    ratios = losses[["KFC", "LightGBM"]].div(losses["CatBoost"], axis=0)
    report("frames_each", ratios.round(3).sort_values("KFC").reset_index())


if __name__ == "__main__":
    main()
