"""Give a model that is set to stop early its validation rows, cut from its own training rows."""

import copy
import re
from typing import Any

import numpy as np
from sklearn.utils import compute_class_weight

from kfc_core.arrays import Array, Rows
from kfc_core.base import takes
from kfc_core.combining.parts import nested_params, steps_of
from kfc_core.data.rows import take_params, take_rows
from kfc_core.data.splits import group_numbers, training_folds

#: The share of the rows that says when to stop: scikit-learn's ``validation_fraction``.
VALIDATION_SHARE = 0.1
#: Above this many rows, scikit-learn's ``early_stopping="auto"`` is on.
_AUTO_STOPPING_ROWS = 10_000
#: How the boosting libraries name the parameters and callbacks that need validation rows.
_STOPS = re.compile("early_?stop|n_iter_no_change|^od_|use_best_model", re.IGNORECASE)


def fit_stopping_early(
    estimator: Any, X: Rows, y: Array, groups: Rows, params: dict[str, Any]
) -> Any:
    """Fit in place: on all rows, or if the model needs validation rows, on the others."""
    *head, (model, keywords) = steps_of(estimator, params)
    settings = nested_params(model) | keywords
    if groups is not None and not group_numbers(groups, len(y)).any():
        groups = None
    if not (share := _validation_share(model, settings, len(y), groups)):
        estimator.fit(X, y, **params)
        return estimator

    y, weights = np.asarray(y), keywords.get("sample_weight")
    train, held = _split(share, X, y, groups, weights, hasattr(model, "predict_proba"))
    X_train, y_train, X_held = take_rows(X, train), y[train], take_rows(X, held)
    for step, step_params in head:
        step_params = take_params(step_params, train, len(y))
        if hasattr(step, "fit_resample"):  # a sampler of imbalanced-learn acts only in training
            X_train, y_train = step.fit_resample(X_train, y_train, **step_params)
        elif hasattr(step, "fit_transform"):
            X_train = step.fit_transform(X_train, y_train, **step_params)
        else:
            X_train = step.fit(X_train, y_train, **step_params).transform(X_train)
        X_held = X_held if hasattr(step, "fit_resample") else step.transform(X_held)

    weights = np.ones(len(held)) if weights is None else np.asarray(weights)[held]
    final = _validation_keywords(model, settings, X_held, y[held], weights, y_train)
    final |= take_params(keywords, train, len(y))
    if final.get("callbacks"):  # one that stops has a state, which the folds must not share
        final["callbacks"] = [copy.deepcopy(c) if _stops(c) else c for c in final["callbacks"]]
    model.fit(X_train, y_train, **final)
    return estimator


def _stops(callback: Any) -> bool:
    return bool(_STOPS.search(type(callback).__name__))


def _validation_share(model: Any, settings: dict[str, Any], n_rows: int, groups: Rows) -> float:
    """Return the share of the rows that the model must be handed for validation, or 0."""
    if any(settings.get(key) is not None for key in ("eval_set", "eval_X", "X_val")):
        return 0
    if takes(model.fit, "X_val"):  # histogram boosting cuts its own rows, but knows no groups
        stops, size = settings.get("early_stopping"), settings.get("validation_fraction")
        stops = n_rows > _AUTO_STOPPING_ROWS if stops == "auto" else stops
        if groups is None or not stops or not size:
            return 0
        model.set_params(early_stopping=True)  # "auto" would judge by the fewer rows that it gets
        return size if size < 1 else size / n_rows
    if not takes(model.fit, "eval_set") or settings.get("eval_fraction"):
        return 0
    stops = any(_STOPS.search(name) and value for name, value in settings.items())
    return VALIDATION_SHARE if stops or any(map(_stops, settings.get("callbacks") or ())) else 0


def _split(
    share: float, X: Rows, y: Array, groups: Rows, weights: Rows, classify: bool
) -> tuple[Array, Array]:
    """Return the training and the validation rows. Groups and copies stay on one side."""
    # A fixed seed: a member's answer then depends only on its rows and its own parameters.
    folds = training_folds(1 - share, X, y, groups, stratify=classify, random_state=0)
    ((train, held),) = folds.splits
    if classify:  # a class that only held-out groups have must still be learned
        held = held[np.isin(y[held], y[train])]
    if weights is not None:
        held = held[np.asarray(weights)[held] > 0]
    if not len(held):
        raise ValueError(f"Early stopping finds no validation row among n_samples={len(y)}.")
    return np.delete(np.arange(len(y)), held), held


def _validation_keywords(
    model: Any, settings: dict[str, Any], X: Rows, y: Array, weights: Array, y_train: Array
) -> dict[str, Any]:
    """Return the keywords that hand over validation rows, weighted as the training rows are."""
    if any(base.__module__.startswith("catboost") for base in type(model).__mro__):
        from catboost import Pool  # its only way to take weights; it adds the classes' own

        kinds = ("cat_features", "text_features", "embedding_features")
        return {"eval_set": Pool(X, y, weight=weights, **{key: settings.get(key) for key in kinds})}
    codes = y
    if hasattr(model, "predict_proba"):
        classes, counts = np.unique(y_train, return_counts=True)
        codes, given = np.searchsorted(classes, y), getattr(model, "class_weight", None)
        # Histogram boosting reads the keys of class_weight as positions.
        keys = np.arange(len(classes)) if takes(model.fit, "X_val") else classes
        by_class = compute_class_weight(given, classes=keys, y=np.repeat(keys, counts))
        if len(classes) == 2:
            ratio = counts[0] / counts[1] if settings.get("is_unbalance") else 1
            by_class[1] *= settings.get("scale_pos_weight") or ratio
        weights = weights * by_class[codes]
    offered = {
        "sample_weight_val": weights,  # histogram boosting
        "eval_sample_weight": [weights],  # LightGBM
        "sample_weight_eval_set": [weights],  # XGBoost, which would also print every round
        "verbose": False,
    }
    taken = {key: item for key, item in offered.items() if takes(model.fit, key)}
    if takes(model.fit, "X_val"):
        return taken | {"X_val": X, "y_val": y}
    if takes(model.fit, "eval_X"):  # LightGBM encodes the labels only in its deprecated eval_set
        return taken | {"eval_X": X, "eval_y": codes}
    return taken | {"eval_set": [(X, y)]}
