"""What ``n_jobs=2`` gains on flights and diamonds, beside LightGBM. It needs two idle cores."""

from common.frames import for_boosters, kfc, long_tables
from common.harness import report, timed
from lightgbm import LGBMClassifier, LGBMRegressor

BATCH = 100_000


def seconds(model, n_jobs, X, y, batch):
    model.set_params(n_jobs=n_jobs)
    fit, _ = timed(lambda: model.fit(X, y), budget=2, wall=True)
    return fit, timed(lambda: model.predict(batch), wall=True)[0]


def run():
    for table, classify, (X, X_test, y, _) in long_tables():
        X, X_test = for_boosters(X, X_test)
        batch = X_test.sample(BATCH, replace=True, random_state=0)
        lightgbm = LGBMClassifier if classify else LGBMRegressor
        models = {
            "KFC": kfc(classify),
            "LightGBM, large": lightgbm(n_estimators=300, num_leaves=127, verbose=-1),
        }
        for name, model in models.items():
            one, two = (seconds(model, n_jobs, X, y, batch) for n_jobs in (1, 2))
            yield {
                "table": table,
                "model": name,
                "fit, times faster": round(one[0] / two[0], 2),
                "predict, times faster": round(one[1] / two[1], 2),
            }


if __name__ == "__main__":
    report("threads", list(run()))
