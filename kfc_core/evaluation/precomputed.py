"""Read predictions that the user already has, in any common layout."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn.base import is_classifier
from sklearn.pipeline import Pipeline
from sklearn.utils import ClassifierTags, RegressorTags, Tags

from kfc_core.arrays import Array, Rows
from kfc_core.combining.class_kinds import check_probabilities, likeliest, sure_probabilities
from kfc_core.combining.kinds import PREDICTION_KINDS
from kfc_core.combining.predictions import (
    member_names,
    refuse_strangers,
    side_by_side,
    warn_of_order,
)
from kfc_core.combining.tasks import holds_probabilities, infer_task, refuse_scores
from kfc_core.data.checks import check_target
from kfc_core.data.labels import CodedVotes, as_labels, classes_of, encode_votes
from kfc_core.data.rows import take_rows
from kfc_core.data.table import TableEncoder
from kfc_core.ensembles.combined import CombinedEstimator, MemberOutputs, Needs, Training
from kfc_core.registry.specs import check_task


@dataclass(frozen=True)
class Precomputed:
    """Named members' labels or values, (rows, members), or probabilities, (rows, members, classes).

    An absent member is None or NaN. ``classes`` is None for regression. Indexing takes rows.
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
        return encode_votes(self.read("labels"), self.classes)[0]

    def read(self, kind: str) -> Array:
        """Return labels, values or probabilities. Votes read as probabilities are one-hot."""
        if self.classes is None or self.P.ndim == (3 if kind == "probabilities" else 2):
            return self.P
        if kind == "labels":
            codes = likeliest(self.P, np.isnan(self.P[..., 0]))
            return as_labels(CodedVotes(codes, self.classes))
        return sure_probabilities(CodedVotes(*encode_votes(self.P, self.classes)))


class PrecomputedMembers(CombinedEstimator):
    """Members that need no fit: the table, a `Precomputed`, holds their predictions."""

    combiner = combiner_params = n_jobs = None

    def __init__(self, classify: bool, random_state: Any = None) -> None:
        self.classify = classify
        self.random_state = random_state

    def _check_training(self, X: Rows, y: Rows, sample_weight: Rows, groups: Rows) -> Training:
        self.classes_, self.member_names_ = X.classes, X.names
        self.only_votes = self.classify and X.P.ndim == 2
        return Training(X, y, sample_weight, groups)

    def _needs_of(self, cstep: Any) -> Needs:
        # Votes reach every combiner as votes, which it may read better than their one-hot form.
        needs = super()._needs_of(cstep)
        return replace(needs, reads=["labels"]) if self.only_votes else needs

    def _fit_members(self, data: Training, needs: Needs) -> tuple[Training, MemberOutputs]:
        if needs.inputs:
            self.encoder_ = TableEncoder().fit(data.X.inputs)
        return data, self._predict_members(data.X, needs)

    def _predict_members(self, X: Rows, needs: Needs) -> MemberOutputs:
        inputs = self.encoder_.transform(X.inputs) if needs.inputs else None
        return MemberOutputs({kind: X.read(kind) for kind in needs.reads}, inputs)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if self.classify:
            return replace(tags, estimator_type="classifier", classifier_tags=ClassifierTags())
        return replace(tags, estimator_type="regressor", regressor_tags=RegressorTags())


def read_precomputed(P: Rows, y: Rows, task: str | None = None) -> tuple[Precomputed, Any]:
    """Return checked predictions, laid out as for `compare_predictions`, and the truth, if any."""
    check_task(task)
    names = member_names(P)
    if len(set(names)) < len(names):
        raise ValueError(f"The members' names must be distinct, got {names}.")
    warn_of_order(P, y=y)
    table, classes = side_by_side(P, y), None
    P = as_labels(table)
    classify = (task or infer_task(P, y)) == "classification"
    if not classify:
        P, _ = PREDICTION_KINDS["values"].check(P)
    elif P.ndim != 3:
        P = PREDICTION_KINDS["labels"].as_array(P)
    y = None if y is None else check_target(y, len(P), labels=classify)
    known = classes_of(y) if classify and y is not None else None
    if classify and holds_probabilities(P, known):
        classes = np.arange(P.shape[2]) if known is None else known
        P, _ = check_probabilities(P, classes)
    elif classify:
        refuse_strangers(table)
        refuse_scores(P, known)
        codes, classes = encode_votes(P, classes_of(y, P))
        if codes.min() < 0:  # however it was spelled, a missing vote becomes None
            P = as_labels(CodedVotes(codes, classes))
    return Precomputed(P, names or [f"member_{j}" for j in range(P.shape[1])], classes), y


def read_fitted(model: Any, X: Rows, y: Rows) -> tuple[Precomputed, Any]:
    """Return a fitted model's members' labels or values for ``X``, and the checked truth."""
    head, model = split_pipeline(model)
    P = model.predict_members(X if head is None else head.transform(X))
    given, y = read_precomputed(P, y, "classification" if is_classifier(model) else "regression")
    return replace(given, names=list(model.member_names_)), y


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
