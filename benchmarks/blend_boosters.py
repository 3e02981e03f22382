"""Time an ensemble of three boosters and KFC beside StackingClassifier. One thread.

Both get the same members, folds and meta-model. StackingClassifier cannot stop a booster early, nor
clone CatBoost with a list of categorical columns, so here the rounds are fixed and CatBoost gets a
tuple. Needs requirements-blend.txt.
"""

import tempfile

from catboost import CatBoostClassifier
from frames import FRAMES, for_boosters, load
from harness import report, timed
from lightgbm import LGBMClassifier
from sklearn.ensemble import StackingClassifier
from sklearn.metrics import log_loss
from sklearn.model_selection import StratifiedKFold
from xgboost import XGBClassifier

from kfc_core import EnsembleClassifier, KFCClassifier

X, X_test, y, y_test = load(FRAMES[0])
X, X_test = for_boosters(X, X_test)
CV = StratifiedKFold(5, shuffle=True, random_state=0)


def members(**rounds):
    text = tuple(X.select_dtypes("category"))
    quiet = {"verbose": 0, "allow_writing_files": False}
    return [
        ("cat", CatBoostClassifier(cat_features=text, thread_count=1, **quiet, **rounds)),
        ("kfc", KFCClassifier(random_state=0)),
        ("xgb", XGBClassifier(enable_categorical=True, n_jobs=1, **rounds)),
        ("lgb", LGBMClassifier(verbose=-1, n_jobs=1, **rounds)),
    ]


def ours(estimators, combiner="stacking_classifier", **params):
    return EnsembleClassifier(estimators, combiner, cv=CV, **params)


def row(name, model):
    seconds, _ = timed(lambda: model.fit(X, y), 0)
    loss = log_loss(y_test, model.predict_proba(X_test))
    return {"model": name, "fit, s": seconds, "test log loss": loss}


if __name__ == "__main__":
    fixed = members(n_estimators=200, learning_rate=0.1)
    early = members(n_estimators=2000, learning_rate=0.1, early_stopping_rounds=20)
    ours(members(n_estimators=1), "soft_vote").fit(X, y)  # so that nobody's time includes imports
    rows = [row("StackingClassifier", StackingClassifier(fixed, cv=CV))]
    rows.append(row("EnsembleClassifier", ours(fixed)))
    with tempfile.TemporaryDirectory() as cache:
        ours(fixed[:-1], memory=cache).fit(X, y)
        rows.append(row("the same, adding LightGBM to a cached fit", ours(fixed, memory=cache)))
    model = ours(early, "hedged_stacking", refit=False)
    rows.append(row("hedged_stacking, early stopping, refit=False", model))
    for one in rows:
        one["times faster"] = round(rows[0]["fit, s"] / one["fit, s"], 2)
    report("blend_boosters", rows)
