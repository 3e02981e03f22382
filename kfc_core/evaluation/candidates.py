"""One outer fold of a comparison: fit the members once, then score each combiner and member."""

import copy
import functools
import time
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.base import BaseEstimator, clone
from sklearn.utils import Tags, get_tags

from kfc_core.arrays import Array, Rows
from kfc_core.base import call_with
from kfc_core.combining.cstep import CStep
from kfc_core.combining.reading import over_classes
from kfc_core.combining.scores import roc_auc, score_columns
from kfc_core.data.labels import classes_of, encode_votes
from kfc_core.data.rows import take_rows
from kfc_core.data.splits import Split
from kfc_core.ensembles.combined import MemberOutputs, Needs
from kfc_core.evaluation.precomputed import Precomputed, split_pipeline

#: Returns the members' predictions of one kind for some rows.
Reader = Callable[[Rows, str], MemberOutputs]
#: A function named ``predict``, ``predict_proba`` or ``decision_function``.
Method = Callable[[Rows], Array]


@dataclass(frozen=True)
class Outcome:
    """How one combiner or member did in one fold: its scores by name, and the first error."""

    scores: dict[str, float] = field(default_factory=dict)
    seconds: float = np.nan
    error: str | None = None


def describe(error: BaseException) -> str:
    """Return an error as the text of a table's cell."""
    return f"{type(error).__name__}: {error}"


def _remembered(method: Method, tested: Rows) -> Method:
    once = functools.cache(lambda: method(tested))
    return functools.wraps(method)(lambda X: once().copy() if X is tested else method(X))


class _Candidate(BaseEstimator):
    """What a scorer sees: a fitted estimator of the model's task, with the given methods.

    Each answers for the ``tested`` rows once. Unless ``soft``, its probabilities are one-hot votes.
    """

    def __init__(self, model: Any, methods: list[Method], tested: Rows, soft: bool = True) -> None:
        self.model = model
        self.methods = methods
        self.tested = tested
        self.soft = soft
        self.__dict__.update({method.__name__: _remembered(method, tested) for method in methods})
        if hasattr(model, "classes_"):
            self.classes_ = model.classes_

    def probability_scores(self, X: Rows, y: Array, weights: Array | None) -> dict[str, float]:
        """Return the log loss and the ROC AUC, as far as it has probabilities or margins."""
        if self.soft and hasattr(self, "predict_proba"):
            classes = classes_of(self.classes_, y)  # training may have lacked some
            proba = over_classes(self.predict_proba(X), self.classes_, classes)
            columns = score_columns(proba[:, None], y, weights, classes)
            return {name: columns[name][0] for name in ("log_loss", "roc_auc")}
        if hasattr(self, "decision_function") and len(self.classes_) == 2:
            margins = np.outer(self.decision_function(X), [-1, 1])
            truth = (y == self.classes_[1]).astype(int)
            weights = np.ones(len(y)) if weights is None else weights
            return {"roc_auc": roc_auc(margins, truth, weights)}
        return {}

    def __sklearn_tags__(self) -> Tags:
        return get_tags(self.model)


def score_fold(
    model: Any,
    csteps: Mapping[str, CStep],
    table: tuple[Rows, Array, Array | None, Rows],
    split: Split,
    scorers: Mapping[str, Callable[..., float]],
) -> tuple[dict[Any, Outcome], dict[Any, Outcome]]:
    """Return the outcome of each combiner, and of each member, on the split's test rows.

    ``table`` holds X, y, the weights and the groups.
    """
    start = time.perf_counter()
    X, y, weights, groups = (take_rows(part, split[0]) for part in table)
    X_test, y_test, test_weights = (take_rows(part, split[1]) for part in table[:3])
    head, model = split_pipeline(clone(model))
    needs = _shared_needs(model, csteps.values())
    # Votes reach every combiner as votes, which it may read better than their one-hot form.
    if only_votes := isinstance(X, Precomputed) and X.classes is not None and X.P.ndim == 2:
        needs = replace(needs, reads=["labels"])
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

    def outcome(make: Callable[[], _Candidate], seconds: float = 0.0) -> Outcome:
        begun = time.perf_counter()
        try:
            candidate = make()
        except Exception as error:
            return Outcome(error=describe(error))
        scores, errors, times = {}, [], []
        for name, scorer in scorers.items():
            try:
                with config_context(enable_metadata_routing=False):
                    score = call_with(scorer, candidate, X_test, y_test, sample_weight=test_weights)
                scores[name] = float(score)
                times.append(seconds + time.perf_counter() - begun)
            except Exception as error:
                errors.append(describe(error))
        try:
            scores = candidate.probability_scores(X_test, y_test, test_weights) | scores
        except Exception as error:
            errors.append(describe(error))
        return Outcome(scores, min(times, default=np.nan), next(iter(errors), None))

    def combiner(cstep: CStep) -> _Candidate:
        kind = "labels" if only_votes else cstep.reads
        own = _own(outputs, cstep, kind)
        own = replace(own, predictions={cstep.reads: own.predictions[kind]})
        fitted = model._fit_cstep(clone(cstep), own, data)
        return _Candidate(model, _combiner_methods(fitted, kind, read, only_votes), X_test)

    def member(index: int) -> _Candidate:
        methods = _member_methods(model, index, data.y, read)
        fitted: Any = model.estimators_[index] if hasattr(model, "estimators_") else None
        soft = not only_votes if fitted is None else hasattr(fitted, "predict_proba")

        def decision_function(rows: Rows) -> Array:  # ranks rows better than its one-hot votes
            return fitted.decision_function(rows if head is None else head.transform(rows))

        if not soft and hasattr(fitted, "decision_function"):
            methods.append(decision_function)
        return _Candidate(model, methods, X_test, soft)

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


def _own(outputs: MemberOutputs, cstep: CStep, kind: str) -> MemberOutputs:
    """Copy what a combiner reads, so that one that writes to its input spoils no other."""
    inputs = copy.deepcopy(outputs.inputs) if cstep.needs_inputs else None
    return MemberOutputs({kind: outputs.predictions[kind].copy("K")}, inputs, outputs.rows)


def _combiner_methods(cstep: CStep, kind: str, read: Reader, only_votes: bool) -> list[Method]:
    def answer(method: Callable[..., Array], X: Rows, **more: Any) -> Array:
        outputs = _own(read(X, kind), cstep, kind)
        return method(outputs.predictions[kind], inputs=outputs.inputs, **more)

    def predict(X: Rows) -> Array:
        return answer(cstep.predict, X)

    def predict_proba(X: Rows) -> Array:
        if only_votes or kind != "labels":
            return answer(cstep.predict_proba, X)
        members = read(X, "probabilities").predictions["probabilities"]
        return answer(cstep.predict_proba, X, probabilities=members)

    return [predict, predict_proba] if hasattr(cstep, "predict_proba") else [predict]


def _member_methods(model: Any, index: int, y: Array, read: Reader) -> list[Method]:
    """Return one member as a model. Where it is absent, it gives the training prior or mean."""
    classes = getattr(model, "classes_", None)

    def column(kind: str, X: Rows) -> Array:
        return read(X, kind).predictions[kind][:, index]

    def prior() -> Array:
        return np.bincount(encode_votes(y, classes)[0], minlength=len(model.classes_)) / len(y)

    def predict(X: Rows) -> Array:
        if classes is None:
            values = column("values", X)
            return np.where(np.isnan(values), y.mean(), values)
        codes, _ = encode_votes(column("labels", X), classes)
        return classes[codes if codes.min() >= 0 else np.where(codes < 0, prior().argmax(), codes)]

    def predict_proba(X: Rows) -> Array:
        shares = column("probabilities", X)
        return np.where(shares.sum(axis=1, keepdims=True) > 0, shares, prior())

    return [predict] if classes is None else [predict, predict_proba]
