"""Read predictions that the user already has, in any common layout."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn.base import is_classifier
from sklearn.pipeline import Pipeline

from kfc_core.arrays import Array, Rows
from kfc_core.combining.base import infer_task
from kfc_core.estimators.combined import CombinedEstimator
from kfc_core.folds.rows import take_rows
from kfc_core.inputs.checks import check_predictions, check_target
from kfc_core.inputs.labels import as_labels, classes_of, encode_votes, stack_labels
from kfc_core.members.reading import one_hot


@dataclass(frozen=True)
class Ready:
    """Named members' labels or values, (rows, members), or probabilities, (rows, members, classes).

    ``classes`` is None for regression. Indexing takes rows.
    """

    P: Array
    names: list[Any]
    classes: Array | None
    inputs: Rows = None

    def __len__(self) -> int:
        return len(self.P)

    def __getitem__(self, rows: Array) -> Self:
        return replace(self, P=self.P[rows], inputs=take_rows(self.inputs, rows))

    def codes(self) -> Array:
        """Return each vote's index among the classes, or -1 where it is missing."""
        return self.P.argmax(axis=2) if self.P.ndim == 3 else encode_votes(self.P, self.classes)[0]

    def read(self, kind: str) -> Array:
        """Return labels, values or probabilities. Votes read as probabilities are one-hot."""
        if self.classes is None or self.P.ndim == (3 if kind == "probabilities" else 2):
            return self.P
        if kind == "labels":
            return self.classes[self.codes()]
        return one_hot(self.P, self.classes)


def read_ready(P: Rows, y: Rows, task: str | None = None) -> tuple[Ready, Any]:
    """Return checked predictions and the checked truth (None if none was given).

    ``P`` is an array, a frame with a column per member, or a dict of each member's predictions.
    Fractions in [0, 1] beside a two-class ``y`` are probabilities of the second class.
    """
    if task not in (None, "classification", "regression"):
        raise ValueError(f"task must be 'classification' or 'regression', got {task!r}.")
    names = list(P) if isinstance(P, Mapping) else list(getattr(P, "columns", ()))
    if len(set(names)) < len(names):
        raise ValueError(f"The members' names must be distinct, got {names}.")
    P = _side_by_side(P) if isinstance(P, Mapping) else as_labels(P)
    if P.ndim == 2 and task != "regression" and y is not None and _second_class_shares(P, y):
        P = np.stack([1 - _typed(P), _typed(P)], axis=2)
    if task is None:
        text = y is not None and not np.issubdtype(_typed(y).dtype, np.number)
        task = "classification" if P.ndim == 3 or text else infer_task(_typed(P), _typed(y))
    classify = task == "classification"
    P = check_predictions(P, ("labels", "probabilities")[P.ndim == 3] if classify else "values")
    y = None if y is None else check_target(y, len(P), labels=classify)
    return Ready(
        P, names or [f"member_{j}" for j in range(P.shape[1])], _classes(P, y, classify)
    ), y


def read_fitted(model: Any, X: Rows, y: Rows) -> tuple[Ready, Any]:
    """Return a fitted model's members' labels or values for ``X``, and the checked truth."""
    head, model = split_pipeline(model)
    P = model.predict_members(X if head is None else head.transform(X))
    ready, y = read_ready(P, y, "classification" if is_classifier(model) else "regression")
    return replace(ready, names=list(model.member_names_)), y


def split_pipeline(model: Any) -> tuple[Pipeline | None, CombinedEstimator]:
    """Return the steps, if any, before a KFC or Ensemble model, and that model."""
    head = model[:-1] if isinstance(model, Pipeline) and len(model) > 1 else None
    last = model[-1] if isinstance(model, Pipeline) else model
    if not isinstance(last, CombinedEstimator):
        raise TypeError(
            f"Expected a KFC or Ensemble model, or a Pipeline that ends in one, got "
            f"{type(last).__name__}. Wrap your models in EnsembleClassifier or EnsembleRegressor, "
            "or pass None and their predictions."
        )
    return head, last


def _side_by_side(members: Mapping[Any, Rows]) -> Array:
    columns = [as_labels(member) for member in members.values()]
    if len(shapes := {column.shape for column in columns}) != 1:
        raise ValueError(f"The members' predictions must have one shape, got {sorted(shapes)}.")
    return stack_labels(columns) if columns[0].ndim == 1 else np.stack(columns, axis=1)


def _typed(given: Rows) -> Array:
    """Return numbers held as objects, as lists and mixed frames give them, as floats."""
    cells = as_labels(given)
    numeric = cells.dtype == object and all(isinstance(cell, int | float) for cell in cells.flat)
    return cells.astype(np.float64) if numeric else cells


def _second_class_shares(P: Array, y: Rows) -> bool:
    if (P := _typed(P)).dtype.kind != "f" or not ((P >= 0) & (P <= 1)).all() or not (P % 1).any():
        return False
    y = _typed(y)
    return not (y.dtype.kind == "f" and (y % 1).any()) and len(encode_votes(y)[1]) == 2


def _classes(P: Array, y: Array | None, classify: bool) -> Array | None:
    if not classify:
        return None
    if P.ndim == 2:
        return classes_of(y, P)
    classes = np.arange(P.shape[2]) if y is None else classes_of(y)
    if len(classes) != P.shape[2]:
        raise ValueError(f"P has probabilities for {P.shape[2]} classes, but y has {len(classes)}.")
    return classes
