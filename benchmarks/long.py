"""KFC beside default and large LightGBM on flights and diamonds: loss, fit and predict.

Every model gets the same frames, with text as categories. To time one row from an array, each is
fitted once more, on an array that holds the categories' codes.
"""

import pandas as pd
from common.frames import for_boosters, kfc, long_tables, loss_of
from common.harness import report, timed
from lightgbm import LGBMClassifier, LGBMRegressor

BATCH = 100_000


def as_array(X):
    codes = {name: X[name].cat.codes for name in X.select_dtypes("category")}
    return X.assign(**codes).to_numpy(float)


def measure(model, classify, X_train, X_test, y_train, y_test):
    predict = model.predict_proba if classify else model.predict
    batch, row = X_test.sample(BATCH, replace=True, random_state=0), X_test[:1]
    fit, _ = timed(lambda: model.fit(X_train, y_train), budget=1)
    found = {
        "loss": loss_of(model, classify, X_test, y_test),
        "fit (s)": round(fit, 2),
        f"predict {BATCH:,} rows (s)": round(timed(lambda: predict(batch))[0], 2),
        "one row of a frame (ms)": round(1000 * timed(lambda: predict(row))[0], 2),
    }
    model.fit(as_array(X_train), y_train)
    row = as_array(row)
    return found | {"of an array (ms)": round(1000 * timed(lambda: predict(row))[0], 2)}


def run():
    for table, classify, (X_train, X_test, *targets) in long_tables():
        lightgbm = LGBMClassifier if classify else LGBMRegressor
        models = {
            "KFC": kfc(classify),
            "LightGBM": lightgbm(n_jobs=1, verbose=-1),
            "LightGBM, large": lightgbm(n_estimators=300, num_leaves=127, n_jobs=1, verbose=-1),
        }
        split = *for_boosters(X_train, X_test), *targets
        for name, model in models.items():
            yield {"table": table, "model": name, **measure(model, classify, *split)}


if __name__ == "__main__":
    report("long", pd.DataFrame(run()))
