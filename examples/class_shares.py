"""Estimate the share of malignant tumours in a clinic that sees far more of them than usual."""

import numpy as np
from kfc_quantify import ACC, CC, PACC, EoQ, KDEyML, evaluate
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split

data = load_breast_cancer(as_frame=True)
X, y = data.data[["mean radius", "mean texture"]], data.target_names[data.target]
X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.5, stratify=y, random_state=0)

malignant, benign = np.flatnonzero(y_test == "malignant"), np.flatnonzero(y_test == "benign")
clinic = X_test.iloc[np.concatenate([malignant[:100], benign[:25]])]
print(f"Malignant: {np.mean(y_train == 'malignant'):.0%} in training, 80% in the clinic.\n")

methods = {
    "count the labels": CC(),
    "adjusted": PACC(),
    "kernel densities": KDEyML(),
    "ensemble": EoQ(ACC(), selection_policy="reliability", random_state=0),
}
for name, method in methods.items():
    share = method.fit(X_train, y_train).predict(clinic)[1]  # classes_ is benign, malignant
    low, high = method.predict_interval(clinic, random_state=0)
    print(f"{name:18}{share:.0%}  (95% interval {low[1]:.0%} to {high[1]:.0%})")

print("\nOne bag proves little. The mean errors over 200 shifted bags:")
print(evaluate(methods, X, y, random_state=0).summary("ae", "kld").round(3))
