"""Look inside a composite estimator."""

from typing import Any

from sklearn import get_config
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import process_routing


def nested_params(estimator: Any) -> dict[str, Any]:
    """Return the parameters of an estimator and of those inside it, if it has ``get_params``."""
    return estimator.get_params() if hasattr(estimator, "get_params") else {}


def last_step(estimator: Any) -> tuple[str, Any]:
    """Return the model at the end of any pipelines, after the prefix of its keywords."""
    if not isinstance(estimator, Pipeline):
        return "", estimator
    name, step = estimator.steps[-1]
    prefix, model = last_step(step)
    return f"{name}__{prefix}", model


def steps_of(estimator: Any, params: dict[str, Any]) -> list[tuple[Any, dict[str, Any]]]:
    """Return the steps of any pipelines, each with those of the keywords that its ``fit`` gets."""
    if not isinstance(estimator, Pipeline):
        return [(estimator, params)]
    keywords: dict[str, dict[str, Any]] = {name: {} for name, _ in estimator.steps}
    if params and get_config()["enable_metadata_routing"]:
        routed = process_routing(estimator, "fit", **params)
        for name in keywords.keys() & routed.keys():  # it routes to its callbacks too
            for by_method in routed[name].values():
                keywords[name] |= by_method
    else:
        for key, item in params.items():
            name, _, keyword = key.partition("__")
            if name not in keywords:
                raise ValueError(f"{key!r} names none of the pipeline's steps, {list(keywords)}.")
            keywords[name][keyword] = item
    fitted = [(step, keywords[name]) for name, step in estimator.steps if hasattr(step, "fit")]
    return [part for step, step_params in fitted for part in steps_of(step, step_params)]


def wrapped(estimator: Any) -> Any:
    """Return the model to which a search or another wrapper hands its keywords, if any."""
    return getattr(estimator, "estimator", getattr(estimator, "regressor", None))
