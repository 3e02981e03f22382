"""Check a user's meta-model before it is fitted."""

from typing import Any

from sklearn.base import is_classifier, is_regressor

from kfc_core import fresh_copy


def fresh_meta_model(given: Any, task: str) -> Any:
    """Return a clone of ``given``, or refuse what is no estimator for this task."""
    other_task = is_regressor if task == "classification" else is_classifier
    usable = hasattr(given, "fit") and not isinstance(given, type)
    if not usable or (hasattr(given, "__sklearn_tags__") and other_task(given)):
        raise ValueError(f"A meta-model must be a scikit-learn {task} model, got {given!r}.")
    return fresh_copy(given)
