"""KFC beside CatBoost and LightGBM on 20 real frames, with default arguments and one thread.

KFC gets each frame as it is; the boosters get native categories and dates as numbers. The loss is
the test log loss, or the root mean squared error. Run frames_ebm.py first for its column.
"""

import numpy as np
import pandas as pd
from catboost import CatBoostClassifier, CatBoostRegressor
from frames import FRAMES, for_boosters, load, loss_of
from harness import RESULTS, report, timed
from lightgbm import LGBMClassifier, LGBMRegressor
from tqdm import tqdm

from kfc_core import KFCClassifier, KFCRegressor

SHORT = (16, 60)


def measure(frame):
    X_train, X_test, y_train, y_test = load(frame)
    prepared = for_boosters(X_train, X_test)
    kinds = (KFCClassifier, CatBoostClassifier, LGBMClassifier)
    kfc, catboost, lightgbm = (
        kinds if frame.classify else (KFCRegressor, CatBoostRegressor, LGBMRegressor)
    )
    quiet = {"verbose": 0, "thread_count": 1, "allow_writing_files": False}
    models = {
        "KFC": kfc(random_state=0),
        **{f"KFC, max_rungs={most}": kfc(max_rungs=most, random_state=0) for most in SHORT},
        "CatBoost": catboost(cat_features=list(prepared[0].select_dtypes("category")), **quiet),
        "LightGBM": lightgbm(n_jobs=1, verbose=-1),
    }
    for name, model in models.items():
        train, test = (X_train, X_test) if name.startswith("KFC") else prepared
        seconds, _ = timed(lambda: model.fit(train, y_train), budget=0)  # noqa: B023
        loss = loss_of(model, frame, test, y_test)
        yield {"frame": frame.name, "model": name, "loss": loss, "seconds": seconds}


if __name__ == "__main__":
    KFCRegressor().fit(np.eye(30), np.arange(30.0))  # the plugins are found once, and not timed
    found = pd.DataFrame([row for frame in tqdm(FRAMES) for row in measure(frame)])
    found = pd.concat([found, pd.read_csv(RESULTS / "frames_ebm.csv").assign(model="EBM")])
    losses, seconds = (
        found.pivot(index="frame", columns="model", values=name)[found.model.unique()]
        for name in ("loss", "seconds")
    )
    ratios = losses.div(losses["CatBoost"], axis=0)
    theirs = seconds.notna().mul(seconds["CatBoost"], axis=0).sum()
    summary = {
        "frames": ratios.count(),
        "loss / CatBoost's": np.exp(np.log(ratios).mean()).round(3),
        "frames won against CatBoost": (ratios < 1).sum(),
        "worst frame": ratios.max().round(3),
        "fit, summed (s)": seconds.sum().round(1),
        "fit / CatBoost's": (seconds.sum() / theirs).round(3),
    }
    report("frames", pd.DataFrame(summary).reset_index())
    each = ratios[["KFC", "LightGBM", "EBM"]].round(3).sort_values("KFC")
    report("frames_each", each.reset_index())
