"""The default classifier, and logistic regression's scores without its per-call overhead."""

from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import ClassifierMixin
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import MaxAbsScaler, StandardScaler

from kfc_core import Array, Estimator, Rows, TableEncoder, atomic_fit


class TableLogistic(ClassifierMixin, Estimator):
    """Logistic regression on a table as it comes: encoded, then scaled."""

    @atomic_fit
    def fit(self, X: Rows, y: Rows) -> Self:
        self.encoder_ = TableEncoder().fit(X)
        table = self.encoder_.transform(X).astype(np.float64, copy=False)
        scaler = MaxAbsScaler() if sparse.issparse(table) else StandardScaler()
        scaler.set_output(transform="default")
        model = LogisticRegression(max_iter=1000).fit(scaler.fit_transform(table), y)
        self.classes_ = model.classes_
        self.coef_ = model.coef_ / scaler.scale_  # so that predicting needs no scaled copy
        self.intercept_ = model.intercept_ - (self.coef_ * getattr(scaler, "mean_", 0)).sum(axis=1)
        return self

    def predict(self, X: Rows) -> Array:
        return self.classes_[self.predict_proba(X).argmax(axis=1)]

    def predict_proba(self, X: Rows) -> Array:
        return from_logits(logits(self, X), hard=False)


def logits(model: Any, X: Rows) -> Any:
    """Return a logistic regression's logits, (1 or classes, rows), or None to ask the model.

    On one bag, scikit-learn spends far longer on its checks than on this product. Whatever those
    checks could refuse, and every model that is no plain softmax, is left to the model.
    """
    if type(model) is TableLogistic:
        return _product(model, model.encoder_.transform(X))
    plain = (
        type(model) is LogisticRegression
        and type(X) is np.ndarray
        and X.dtype.kind == "f"
        and X.shape[1:] == model.coef_.shape[1:]
        and model.solver != "liblinear"
        and getattr(model, "multi_class", "auto") in ("auto", "deprecated")
        and np.isfinite(X).all()
    )
    return _product(model, X) if plain else None


def _product(model: Any, X: Rows) -> Array:
    """Lay the logits out by class if classes are few, and else by row: reductions run faster."""
    by_class = len(model.coef_) <= 16 and not sparse.issparse(X)
    values = model.coef_ @ X.T if by_class else (X @ model.coef_.T).T
    # In float32, the sums over a large bag would lose the third decimal of its shares.
    return np.add(values, model.intercept_[:, None], dtype=np.float64)


def from_logits(values: Array, *, hard: bool) -> Array:
    """Return class codes (rows,) if ``hard``, else probabilities (rows, classes)."""
    if len(values) == 1:
        if hard:
            return (values[0] > 0).astype(np.intp)
        values = values * [[0.0], [1.0]]
    if hard:
        return values.argmax(axis=0)
    odds = values - values.max(axis=0)
    np.exp(odds, out=odds)
    odds /= odds.sum(axis=0)
    return np.ascontiguousarray(odds.T)
