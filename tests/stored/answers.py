"""What a model is asked, by the release that stores it and by today's code alike."""

import numpy as np
from scipy import sparse

from kfc_core import BaseCombiner, CStep, KFCClassifier, KFCRegressor

METHODS = ["predict", "predict_proba", "predict_members", "transform", "class_likelihoods"]
ATTRIBUTES = ["classes_", "n_features_in_", "feature_names_in_", "member_names_"]


def answers(model, args, kwargs):
    """Return the model's answers for these arguments of ``predict``, as arrays by name."""
    found = {name: getattr(model, name) for name in ATTRIBUTES if hasattr(model, name)}
    for method in METHODS:
        if hasattr(model, method):
            found[method] = getattr(model, method)(*args, **kwargs)
    if hasattr(model, "predict_quantiles") and not hasattr(model, "classes_"):
        found["quantiles"] = model.predict_quantiles(*args, [0.1, 0.9], **kwargs)
    if hasattr(model, "predict_many"):
        found["bags"] = model.predict_many(*args, indices=[np.arange(20), np.arange(10, 50)])
    if isinstance(model, KFCClassifier | KFCRegressor):
        found |= _steps(model, *args) | _explanations(model, *args)
    elif hasattr(model, "explain") and not isinstance(model, BaseCombiner | CStep):
        found["agreement"] = [row.agreement() for row in model.explain(*args)]
    if isinstance(found.get("predict"), dict):  # a K-step
        found |= {f"clusters of {name}": one for name, one in found.pop("predict").items()}
    return {k: v.toarray() if sparse.issparse(v) else np.asarray(v) for k, v in found.items()}


def _steps(model, X):
    if model.cstep_.needs_inputs:
        return {}
    numbers = model.encoder_.transform(X)
    clusters = model.kstep_.predict(numbers)
    read = model.fstep_.predict_proba if model.cstep_.reads == "probabilities" else None
    return {"steps": model.cstep_.predict((read or model.fstep_.predict)(numbers, clusters))}


def _explanations(model, X):
    """Only the totals: how they are split between columns and intercepts may change."""
    label = model.classes_[-1] if hasattr(model, "classes_") else None
    why = model.explain(X, label=label)
    if why.contributions is None:
        return {"explained": why.predictions}
    return {"explained": why.predictions, "totals": why.contributions.sum(axis=2) + why.intercepts}
