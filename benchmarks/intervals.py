"""90% intervals of ``predict_quantiles`` beside MAPIE's split conformal, on the regression frames.

MAPIE fits the same model on 80% of the training rows, and calibrates on the rest. The interval
score is the width, plus 20 times the distance by which a target lies outside.
"""

import numpy as np
import pandas as pd
from common.frames import FRAMES, load
from common.harness import report
from mapie.regression import SplitConformalRegressor
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import train_test_split

from kfc_core import KFCRegressor

MISSED = 0.1


def judge(y, low, high):
    outside = np.maximum(low - y, 0) + np.maximum(y - high, 0)
    return 100 * np.mean(outside == 0), np.mean(high - low + 2 / MISSED * outside)


def measure(frame):
    X, X_test, y, y_test = load(frame)
    model = KFCRegressor(random_state=0).fit(X, y)
    ours = model.predict_quantiles(X_test, [MISSED / 2, 1 - MISSED / 2])
    X_fit, X_rest, y_fit, y_rest = train_test_split(X, y, test_size=0.2, random_state=0)
    # MAPIE tries a model on a row of zeros, which is no date. So it gets the model's predictions.
    same = KFCRegressor(random_state=0).fit(X_fit, y_fit)
    peer = SplitConformalRegressor(LinearRegression().fit([[0], [1]], [0, 1]), 1 - MISSED)
    peer.conformalize(same.predict(X_rest)[:, None], y_rest)
    theirs = peer.predict_interval(same.predict(X_test)[:, None])[1][..., 0]
    (covered, score), (peer_covered, peer_score) = (
        judge(y_test.to_numpy(), *ends.T) for ends in (ours, theirs)
    )
    return {
        "frame": frame.name,
        "covered, %": covered,
        "MAPIE's, %": peer_covered,
        "interval score / MAPIE's": score / peer_score,
    }


if __name__ == "__main__":
    table = pd.DataFrame([measure(frame) for frame in FRAMES if not frame.classify])
    table.loc[len(table)] = ["mean", *table.mean(numeric_only=True)]
    report("intervals", table.round(3))
