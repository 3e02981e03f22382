"""Fit any scikit-learn estimator, with the labels, weights and groups that it can use."""

import inspect
from collections.abc import Mapping
from typing import Any

from sklearn import config_context
from sklearn.frozen import FrozenEstimator

from kfc_core.arrays import Array, Rows
from kfc_core.base import takes
from kfc_core.combining.parts import last_step, nested_params, wrapped
from kfc_core.data.labels import as_labels, encode_votes
from kfc_core.ensembles.members.coded_labels import CodedLabels
from kfc_core.ensembles.members.early_stopping import fit_stopping_early
from kfc_core.numerics.jobs import interruptible


def fit_weighted(
    estimator: Any,
    X: Rows,
    y: Array,
    sample_weight: Array | None = None,
    groups: Rows = None,
    params: Mapping[str, Any] | None = None,
) -> Any:
    """Fit any estimator in place, and return the fitted model.

    A classifier that refuses the labels, as XGBoost does unless they are 0, 1, 2, ..., is fitted on
    their positions. It comes back in a wrapper that answers with the labels, so use the returned
    model. A booster that is set to stop early does so on a tenth of these rows.

    Parameters
    ----------
    estimator : estimator
        An unfitted model or pipeline.
    X : table of shape (rows, columns)
        The training rows.
    y : array of shape (rows,)
        Their labels or values.
    sample_weight : array of shape (rows,), optional
        They reach the model that learns, at the end of any pipeline.
    groups : array-like of shape (rows,), optional
        They reach that model if it takes them or splits by group.
    params : dict, optional
        Further keywords for ``fit``.
    """
    if isinstance(estimator, FrozenEstimator):
        return estimator
    extra = {} if sample_weight is None else {weight_keyword(estimator): sample_weight}
    if groups is not None and (keyword := groups_keyword(estimator)):
        extra[keyword] = groups
    extra |= params or {}
    with config_context(enable_metadata_routing=False if extra else None):
        return fit_any_labels(estimator, X, y, groups, extra)


@interruptible()
def fit_any_labels(estimator: Any, X: Rows, y: Array, groups: Rows, params: dict[str, Any]) -> Any:
    """Fit with these keywords, on the labels or else on their positions."""
    if hasattr(estimator, "predict_proba"):  # LightGBM takes eval_y for positions
        keys = [key for key in params if key.endswith("eval_y")]
        params = params | {key: _positions(params[key], y) for key in keys}
    try:
        return fit_stopping_early(estimator, X, y, groups, params)
    except ValueError as refusal:
        # No tag or signature tells that a classifier wants positions: only its refusal does.
        if not _may_want_positions(estimator, y):
            raise
        try:
            for key, sets in params.items():
                if key.endswith("eval_set") and isinstance(sets[0], tuple):
                    params = params | {key: [(rows, _positions(truth, y)) for rows, truth in sets]}
            fit_stopping_early(estimator, X, _positions(y, y), groups, params)
        except ValueError as error:
            raise error from None if str(error) == str(refusal) else refusal
        return CodedLabels(estimator, encode_votes(y)[1])


def _may_want_positions(estimator: Any, y: Array) -> bool:
    """Whether positions would differ from the labels, and no parameter names a label."""
    if not hasattr(estimator, "predict_proba") or weights_by_label(estimator):
        return False
    classes = encode_votes(y)[1].tolist()
    return classes != list(range(len(classes)))


def _positions(labels: Any, y: Array) -> Any:
    """Return labels, or each of a tuple of them, as positions among the classes of ``y``."""
    if isinstance(labels, tuple):
        return tuple(_positions(part, y) for part in labels)
    return encode_votes(as_labels(labels), encode_votes(y)[1])[0].astype(int)


def weights_by_label(estimator: Any) -> dict[str, dict[Any, float]]:
    """Return the parameters, nested ones too, that hold a weight by label."""
    return {
        key: item
        for key, item in nested_params(estimator).items()
        if key.rstrip("s").endswith("class_weight") and isinstance(item, dict)
    }


def weight_keyword(estimator: Any, name: str | None = None) -> str:
    """Return the keyword by which weights reach the model that learns, inside any pipeline."""
    name = name or type(estimator).__name__
    prefix, model = last_step(estimator)
    parameters = inspect.signature(model.fit).parameters
    if "sample_weight" in parameters:
        return f"{prefix}sample_weight"
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
        inner = wrapped(model)
        return prefix + ("sample_weight" if inner is None else weight_keyword(inner, name))
    raise ValueError(
        f"sample_weight was given, but {name!r} ({type(model).__name__}) takes none in fit. "
        "Leave out the weights, or use another model."
    )


def groups_keyword(estimator: Any) -> str | None:
    """Return the keyword by which groups reach a model with folds of its own, if it wants them."""
    prefix, model = last_step(estimator)
    routing = getattr(getattr(model, "cv", None), "get_metadata_routing", None)
    grouped = routing is not None and routing().consumes("split", ["groups"])
    return f"{prefix}groups" if grouped or takes(model.fit, "groups") else None
