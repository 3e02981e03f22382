"""Fit any scikit-learn estimator with the weights and groups that it can use."""

import inspect
from contextlib import nullcontext
from typing import Any

from sklearn import config_context
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from kfc_core.arrays import Array, Rows
from kfc_core.base import takes


def weight_keyword(estimator: Any, name: str | None = None) -> str:
    """Return the keyword by which weights reach the model that learns, inside any pipeline."""
    name = name or type(estimator).__name__
    if isinstance(estimator, Pipeline):
        step, last = estimator.steps[-1]
        return f"{step}__{weight_keyword(last, name)}"
    parameters = inspect.signature(estimator.fit).parameters
    if "sample_weight" in parameters:
        return "sample_weight"
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
        inner = getattr(estimator, "estimator", getattr(estimator, "regressor", None))
        return "sample_weight" if inner is None else weight_keyword(inner, name)
    raise ValueError(
        f"sample_weight was given, but {name!r} ({type(estimator).__name__}) takes none in fit. "
        "Leave out the weights, or use another model."
    )


def _groups_keyword(estimator: Any) -> str | None:
    """Return the keyword by which groups reach a model with folds of its own, if it wants them."""
    if isinstance(estimator, Pipeline):
        step, last = estimator.steps[-1]
        return (keyword := _groups_keyword(last)) and f"{step}__{keyword}"
    routing = getattr(getattr(estimator, "cv", None), "get_metadata_routing", None)
    grouped = routing is not None and routing().consumes("split", ["groups"])
    return "groups" if grouped or takes(estimator.fit, "groups") else None


def fit_weighted(
    estimator: Any, X: Rows, y: Array, sample_weight: Array | None = None, groups: Rows = None
) -> Any:
    """Fit an estimator in place and return it.

    Weights reach a pipeline's last step. So do groups, if it takes them or splits by group.
    """
    extra = {}
    if not isinstance(estimator, FrozenEstimator):
        if sample_weight is not None:
            extra[weight_keyword(estimator)] = sample_weight
        if groups is not None and (keyword := _groups_keyword(estimator)):
            extra[keyword] = groups
    with config_context(enable_metadata_routing=False) if extra else nullcontext():
        estimator.fit(X, y, **extra)
    return estimator
