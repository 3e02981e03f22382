"""Blend XGBoost, LightGBM, CatBoost and KFC on a raw frame, with early stopping and a cache."""

import tempfile
from importlib.resources import files

import pandas as pd
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split
from xgboost import XGBClassifier

from kfc_core import EnsembleClassifier, KFCClassifier

penguins = pd.read_csv(files("kfc_core") / "cli/data/penguins.csv").dropna(subset="Sex")
text = ["Species", "Island"]
X = penguins.filter(regex="Species|Island|Length|Depth|Mass|Delta")
X, y = X.astype(dict.fromkeys(text, "category")), penguins["Sex"]
X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)

early = {"n_estimators": 1000, "learning_rate": 0.1, "early_stopping_rounds": 10}
boosters = {
    "xgb": XGBClassifier(enable_categorical=True, n_jobs=1, **early),
    "lgb": LGBMClassifier(verbose=-1, n_jobs=1, **early),
    "cat": CatBoostClassifier(cat_features=text, verbose=0, allow_writing_files=False, **early),
}
with tempfile.TemporaryDirectory() as cache:
    model = EnsembleClassifier(boosters, "hedged_stacking", cv=3, refit=False, memory=cache)
    model.fit(X_train, y_train)
    print(f"Test log loss of the boosters: {log_loss(y_test, model.predict_proba(X_test)):.3f}")

    # Only KFC is fitted now: the boosters come from the cache.
    model.set_params(estimators=boosters | {"kfc": KFCClassifier(random_state=0)})
    model.fit(X_train, y_train)
    print(f"With KFC: {log_loss(y_test, model.predict_proba(X_test)):.3f}")
print(model.summary().round(3))
