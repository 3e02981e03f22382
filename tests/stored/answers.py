"""What a model is asked, by the release that stores it and by today's code alike."""

import numpy as np
import pandas as pd
from scipy import sparse

from kfc_core import BaseCombiner, CStep, KFCClassifier, KFCRegressor

METHODS = ["predict", "predict_proba", "predict_members", "transform", "class_likelihoods"]
ATTRIBUTES = ["classes_", "n_features_in_", "feature_names_in_", "member_names_"]
#: The methods and properties of results that need no argument.
VIEWS = ["to_frame", "to_records", "errors", "metrics", "rows"]
FORMAT = CStep("mean").__getstate__()["_kfc_format"]
if FORMAT >= 2:  # these had another meaning in format 1
    ATTRIBUTES += ["feature_importances_", "oof_scores_", "oof_predictions_", "oof_indices_"]


def answers(model, args, kwargs, explain=True):
    """Return the model's answers for these arguments of ``predict``, as arrays by name."""
    found = {name: getattr(model, name) for name in ATTRIBUTES if hasattr(model, name)}
    for method in METHODS:
        if hasattr(model, method):
            found[method] = getattr(model, method)(*args, **kwargs)
    if hasattr(model, "predict_quantiles") and not hasattr(model, "classes_"):
        found["quantiles"] = model.predict_quantiles(*args, [0.1, 0.9], **kwargs)
    if hasattr(model, "predict_many"):
        found["bags"] = model.predict_many(*args, indices=[np.arange(20), np.arange(10, 50)])
    if hasattr(model, "predict_interval") and FORMAT >= 2:
        found["interval"] = model.predict_interval(*args, n_resamples=10, random_state=0)
    if isinstance(model, KFCClassifier | KFCRegressor):
        found |= _steps(model, *args) | (_explanations(model, *args) if explain else {})
    elif hasattr(model, "explain") and not isinstance(model, BaseCombiner | CStep):
        found["agreement"] = [row.agreement() for row in model.explain(*args)]
    if isinstance(found.get("predict"), dict):  # a K-step
        found |= {f"clusters of {name}": one for name, one in found.pop("predict").items()}
    return {k: v.toarray() if sparse.issparse(v) else np.asarray(v) for k, v in found.items()}


def contents(result, path="it"):
    """Return all that a result shows, as arrays by the path to each."""
    if isinstance(result, pd.DataFrame):
        parts = {"index": str(result.index.tolist())} | dict(result.items())
    elif isinstance(result, list | tuple):
        parts = dict(enumerate(result))
    elif isinstance(result, dict):
        parts = result
    elif type(result).__module__.startswith("kfc_"):
        parts = {name: item for name, item in vars(result).items() if name[0] != "_"}
        parts |= {name: getattr(result, name) for name in VIEWS if hasattr(result, name)}
        parts = {name: item() if callable(item) else item for name, item in parts.items()}
    else:
        values = np.asarray(result)
        return {path: np.asarray(str(values.tolist())) if values.dtype == object else values}
    found = [contents(part, f"{path}.{name}") for name, part in parts.items()]
    return {name: values for part in found for name, values in part.items()}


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
