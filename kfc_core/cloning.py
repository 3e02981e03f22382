"""Unfitted copies of estimators, including those that scikit-learn's ``clone`` refuses."""

import copy
from typing import Any

from sklearn.base import BaseEstimator, clone


def fresh_copy(given: Any) -> Any:
    """Return an unfitted copy of an estimator, or a deep copy of any other parameter.

    ``clone`` demands that ``get_params`` returns the very objects that the constructor got. A model
    that returns copies of them, as CatBoost does of its lists, is accepted here.
    """
    try:
        return clone(given, safe=False)
    except RuntimeError:
        return rebuilt(given)


def rebuilt(given: Any) -> Any:
    """Return a copy of an estimator or a container, made of fresh copies of its parts."""
    if isinstance(given, dict):
        return {key: fresh_copy(item) for key, item in given.items()}
    if isinstance(given, list | tuple | set):
        return type(given)(map(fresh_copy, given))
    if not isinstance(given, BaseEstimator):
        return type(given)(**rebuilt(given.get_params(deep=False)))
    made = copy.copy(given)
    made.__dict__ = rebuilt({key: item for key, item in vars(given).items() if key[-1] != "_"})
    return made
