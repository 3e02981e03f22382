"""Give a model that is set to stop early its validation rows, cut from its own training rows."""

import inspect
import re
from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.pipeline import Pipeline

from kfc_core.arrays import Array, Rows
from kfc_core.base import takes
from kfc_core.combining.parts import last_step, nested_params
from kfc_core.data.rows import is_per_row, take_params, take_rows
from kfc_core.data.splits import group_numbers, training_folds

#: The share of the rows that says when to stop: scikit-learn's ``validation_fraction``.
VALIDATION_SHARE = 0.1
#: How the boosting libraries name the parameters and callbacks that turn early stopping on.
_STOPS = re.compile("early_?stop|n_iter_no_change|^od_", re.IGNORECASE)


def needs_validation(estimator: Any, params: Mapping[str, Any]) -> bool:
    """Whether the model is set to stop early on an ``eval_set``, and ``params`` hold none."""
    prefix, model = last_step(estimator)
    if not takes(model.fit, "eval_set") or {f"{prefix}eval_set", f"{prefix}eval_X"} & set(params):
        return False
    settings = nested_params(model) | _of_step(params, prefix)
    names = [name for name, value in settings.items() if _STOPS.search(name) and value]
    callbacks = [type(callback).__name__ for callback in settings.get("callbacks") or ()]
    return any(map(_STOPS.search, names + callbacks))


def fit_with_validation(
    estimator: Any, X: Rows, y: Array, groups: Rows, params: Mapping[str, Any]
) -> None:
    """Fit in place on most rows, and stop on the rest. Groups and copies stay on one side."""
    prefix, model = last_step(estimator)
    classify = hasattr(model, "predict_proba") or is_classifier(model)
    if groups is not None and not group_numbers(groups, len(y)).any():
        groups = None
    # A fixed seed: a member's answer then depends only on its rows and its own parameters.
    folds = training_folds(1 - VALIDATION_SHARE, X, y, groups, stratify=classify, random_state=0)
    ((train, held),) = folds.splits
    if classify:  # a class that only held-out groups have must still be learned
        held = held[np.isin(y[held], y[train])]
    if (weights := params.get(f"{prefix}sample_weight")) is not None:
        held = held[np.asarray(weights)[held] > 0]
    if not len(held):
        raise ValueError(f"Early stopping finds no validation row among n_samples={len(y)}.")
    train = np.delete(np.arange(len(y)), held)

    X_train, X_held = take_rows(X, train), take_rows(X, held)
    own = take_params(params, train, len(y))
    while isinstance(estimator, Pipeline):  # the validation rows must pass the same transformers
        head, (name, last) = estimator[:-1], estimator.steps[-1]
        if len(head):
            before = {key: item for key, item in own.items() if not key.startswith(f"{name}__")}
            X_train = head.fit_transform(X_train, y[train], **before)
            X_held = head.transform(X_held)
            estimator.steps[:-1] = head.steps
        estimator, own = last, _of_step(own, f"{name}__")

    accepted = inspect.signature(model.fit).parameters
    if "eval_X" in accepted:
        own |= {"eval_X": X_held, "eval_y": y[held]}
    else:
        own["eval_set"] = [(X_held, y[held])]
    for key, item in _of_step(params, prefix).items():
        for twin in accepted.keys() & {f"eval_{key}", f"{key}_eval_set"}:
            if is_per_row(item, len(y)):
                own[twin] = [take_rows(item, held)]
    if "verbose" in accepted and accepted["verbose"].default is True:
        own.setdefault("verbose", False)  # it would print a line per round about these rows
    model.fit(X_train, y[train], **own)


def _of_step(params: Mapping[str, Any], prefix: str) -> dict[str, Any]:
    return {key[len(prefix) :]: item for key, item in params.items() if key.startswith(prefix)}
