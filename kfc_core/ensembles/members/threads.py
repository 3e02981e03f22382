"""Keep members that are fitted side by side within their share of the cores."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from sklearn.base import BaseEstimator

from kfc_core.base import takes
from kfc_core.combining.parts import nested_params

_THREAD_PARAMETERS = ("n_jobs", "thread_count", "num_threads", "nthread")


@contextmanager
def thread_limit(member: Any, limit: int | None) -> Iterator[None]:
    """Lower the thread counts in an unfitted member to ``limit`` while it is fitted.

    joblib limits OpenMP and BLAS in its workers, but a model that counts the cores itself
    overrides that.
    """
    parts = [member, *nested_params(member).values()] if limit else []
    models = [part for part in parts if hasattr(part, "fit") and hasattr(part, "set_params")]
    lowered = [(model, _above(model, limit or 0)) for model in models if type(model) is not type]
    for model, counts in lowered:
        if counts:
            model.set_params(**dict.fromkeys(counts, limit))
    yield
    for model, counts in lowered:
        if counts and isinstance(model, BaseEstimator):  # others may refuse changes once fitted
            model.set_params(**counts)


def _above(model: Any, limit: int) -> dict[str, int | None]:
    """Return the model's own thread counts that may exceed the limit."""
    params = model.get_params(deep=False)
    # None means one thread in scikit-learn, and every core in the boosting libraries.
    unset = limit + 1 if takes(model.fit, "eval_set") else 1
    return {
        name: params.get(name)
        for name in _THREAD_PARAMETERS
        if name in params or takes(type(model).__init__, name)
        if not 0 < (params.get(name) or unset) <= limit
    }
