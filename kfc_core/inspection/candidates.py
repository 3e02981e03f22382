"""One outer fold of a comparison: fit the members once, then score each combiner and member."""

import copy
import functools
import time
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.base import BaseEstimator, clone
from sklearn.utils import Tags, get_tags

from kfc_core.arrays import Array, Rows
from kfc_core.base import call_with
from kfc_core.combining.cstep import CStep
from kfc_core.estimators.combined import MemberOutputs, Needs
from kfc_core.folds.rows import take_rows
from kfc_core.folds.splits import Split
from kfc_core.inputs.labels import encode_votes
from kfc_core.inspection.ready import split_pipeline

#: Returns the members' predictions of one kind for some rows.
Reader = Callable[[Rows, str], MemberOutputs]
#: A function named ``predict``, ``predict_proba`` or ``decision_function``.
Method = Callable[[Rows], Array]


@dataclass(frozen=True)
class Outcome:
    """How one combiner or member did in one fold."""

    score: float = np.nan
    seconds: float = np.nan
    error: str | None = None


def describe(error: BaseException) -> str:
    """Return an error as the text of a table's cell."""
    return f"{type(error).__name__}: {error}"


class _Candidate(BaseEstimator):
    """What a scorer sees: a fitted estimator of the model's task, with the given methods."""

    def __init__(self, model: Any, methods: list[Method]) -> None:
        self.model = model
        self.methods = methods
        self.__dict__.update({method.__name__: method for method in methods})
        if hasattr(model, "classes_"):
            self.classes_ = model.classes_

    def __sklearn_tags__(self) -> Tags:
        return get_tags(self.model)


def score_fold(
    model: Any,
    csteps: Mapping[str, CStep],
    table: tuple[Rows, Array, Array | None, Rows],
    split: Split,
    scorer: Callable[..., float],
) -> tuple[dict[Any, Outcome], dict[Any, Outcome]]:
    """Return the outcome of each combiner, and of each member, on the split's test rows.

    ``table`` holds X, y, the weights and the groups.
    """
    start = time.perf_counter()
    X, y, weights, groups = (take_rows(part, split[0]) for part in table)
    X_test, y_test, test_weights = (take_rows(part, split[1]) for part in table[:3])
    head, model = split_pipeline(clone(model))
    needs = _shared_needs(model, csteps.values())
    data = model._check_training(
        X if head is None else head.fit_transform(X, y), y, weights, groups
    )
    outputs = model._fit_members(data, needs)

    def predict(rows: Rows, reads: Collection[str]) -> MemberOutputs:
        rows = rows if head is None else head.transform(rows)
        return model._predict_members(rows, Needs(reads, inputs=needs.inputs))

    tested = dict.fromkeys(needs.reads, predict(X_test, needs.reads))

    def read(rows: Rows, kind: str) -> MemberOutputs:
        if rows is not X_test:  # a user's scorer may ask about other rows
            return predict(rows, [kind])
        if kind not in tested:
            tested[kind] = predict(rows, [kind])
        return tested[kind]

    def outcome(methods: Callable[[], list[Method]], seconds: float = 0.0) -> Outcome:
        begun = time.perf_counter()
        try:
            candidate = _Candidate(model, methods())
            with config_context(enable_metadata_routing=False):
                score = float(
                    call_with(scorer, candidate, X_test, y_test, sample_weight=test_weights)
                )
        except Exception as error:
            return Outcome(error=describe(error))
        return Outcome(score, seconds + time.perf_counter() - begun)

    def combiner(cstep: CStep) -> list[Method]:
        return _combiner_methods(model._fit_cstep(clone(cstep), _own(outputs, cstep), data), read)

    def member(index: int) -> list[Method]:
        methods = _member_methods(model, index, data.y, read)
        fitted = model.estimators_[index] if hasattr(model, "estimators_") else None
        if fitted is None or hasattr(fitted, "predict_proba"):
            return methods
        if not hasattr(fitted, "decision_function"):
            return methods

        def decision_function(rows: Rows) -> Array:  # ranks rows better than its one-hot votes
            return fitted.decision_function(rows if head is None else head.transform(rows))

        return [*methods, decision_function]

    shared = time.perf_counter() - start
    combiners = {name: outcome(functools.partial(combiner, one)) for name, one in csteps.items()}
    members = {
        name: outcome(functools.partial(member, index), shared)
        for index, name in enumerate(model.member_names_)
    }
    return combiners, members


def _shared_needs(model: Any, csteps: Collection[CStep]) -> Needs:
    each = [model._needs_of(cstep) for cstep in csteps]
    return Needs(
        sorted({kind for one in each for kind in one.reads}) or [model._plain_reads],
        any(one.out_of_fold for one in each),
        any(one.inputs for one in each),
    )


def _own(outputs: MemberOutputs, cstep: CStep) -> MemberOutputs:
    """Copy what a combiner reads, so that one that writes to its input spoils no other."""
    kind = cstep.reads
    inputs = copy.deepcopy(outputs.inputs) if cstep.needs_inputs else None
    return MemberOutputs({kind: outputs.predictions[kind].copy("K")}, inputs, outputs.rows)


def _combiner_methods(cstep: CStep, read: Reader) -> list[Method]:
    def answer(method: Callable[..., Array], X: Rows) -> Array:
        outputs = _own(read(X, cstep.reads), cstep)
        return method(outputs.predictions[cstep.reads], inputs=outputs.inputs)

    def predict(X: Rows) -> Array:
        return answer(cstep.predict, X)

    def predict_proba(X: Rows) -> Array:
        return answer(cstep.predict_proba, X)

    return [predict, predict_proba] if hasattr(cstep, "predict_proba") else [predict]


def _member_methods(model: Any, index: int, y: Array, read: Reader) -> list[Method]:
    """Return one member as a model. Where it abstains, it answers with the training prior."""
    classes = getattr(model, "classes_", None)

    def column(kind: str, X: Rows) -> Array:
        return read(X, kind).predictions[kind][:, index]

    def prior() -> Array:
        return np.bincount(encode_votes(y, classes)[0], minlength=len(model.classes_)) / len(y)

    def predict(X: Rows) -> Array:
        if classes is None:
            return column("values", X)
        codes, _ = encode_votes(column("labels", X), classes)
        return classes[codes if codes.min() >= 0 else np.where(codes < 0, prior().argmax(), codes)]

    def predict_proba(X: Rows) -> Array:
        shares = column("probabilities", X)
        return np.where(shares.any(axis=1, keepdims=True), shares, prior())

    return [predict] if classes is None else [predict, predict_proba]
