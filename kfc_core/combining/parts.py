"""Look inside a composite estimator."""

from typing import Any

from sklearn.pipeline import Pipeline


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


def wrapped(estimator: Any) -> Any:
    """Return the model to which a search or another wrapper hands its keywords, if any."""
    return getattr(estimator, "estimator", getattr(estimator, "regressor", None))
