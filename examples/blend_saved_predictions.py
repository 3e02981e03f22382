"""Blend out-of-fold and test predictions that were saved as CSV files, one column per model."""

import tempfile
from pathlib import Path

import pandas as pd
from sklearn.datasets import load_breast_cancer
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import log_loss
from sklearn.model_selection import cross_val_predict, train_test_split
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier

from kfc_core import CombinerFactory

X, y = load_breast_cancer(return_X_y=True)
X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)
models = {
    "forest": RandomForestClassifier(30, random_state=0),
    "bayes": GaussianNB(),
    "neighbours": KNeighborsClassifier(15),
}
with tempfile.TemporaryDirectory() as name:
    # What earlier runs left behind: each model's probability of the class 1.
    folder, oof, test = Path(name), pd.DataFrame({"target": y_train}), pd.DataFrame()
    for column, model in models.items():
        oof[column] = cross_val_predict(model, X_train, y_train, method="predict_proba")[:, 1]
        test[column] = model.fit(X_train, y_train).predict_proba(X_test)[:, 1]
    oof.to_csv(folder / "oof.csv", index=False)
    test.to_csv(folder / "test.csv", index=False)

    # The blend.
    oof, test = pd.read_csv(folder / "oof.csv"), pd.read_csv(folder / "test.csv")
    target = oof.pop("target")
    blend = CombinerFactory.create("hedged_stacking").fit(oof, target)
    test["blend"] = blend.predict_proba(test)[:, 1]
    test["blend"].to_csv(folder / "submission.csv")

print(test.apply(lambda column: log_loss(y_test, column)).round(3).to_string())
