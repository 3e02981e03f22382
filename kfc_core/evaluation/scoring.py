"""The engine of every comparison: fit the members on one split, then score each candidate."""

import copy
import functools
import time
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, get_tags

from kfc_core.arrays import Array, Rows
from kfc_core.base import call_with, with_distinct_names
from kfc_core.cloning import fresh_copy
from kfc_core.combining.cstep import CStep
from kfc_core.combining.reading import over_classes
from kfc_core.combining.scores import roc_auc
from kfc_core.data.labels import classes_of, encode_votes
from kfc_core.data.table import TableEncoder
from kfc_core.ensembles.combined import MemberOutputs, Needs, Training
from kfc_core.evaluation.precomputed import Precomputed, split_pipeline
from kfc_core.registry import catalog
from kfc_core.registry.resolver import resolve
from kfc_core.registry.specs import CombinerSpec

#: A candidate's scores by name, with its ``time`` and the first ``error``, as far as it has them.
Scores = dict[str, Any]
#: A function named ``predict``, ``predict_proba`` or ``decision_function``.
Reply = Callable[[Rows], Array]
#: How the error of a combiner begins if it is the table, and not the combiner, that is at fault.
NO_INPUTS = "This combiner looks at the rows' inputs"
_EPS = float(np.finfo(float).eps)


def by_name(combiners: Any) -> dict[str, Any]:
    """Return one combiner, a list of them or of (name, combiner), or a dict, as a dict."""
    if isinstance(combiners, Mapping):
        return dict(combiners)
    single = isinstance(combiners, str) or not np.iterable(combiners)
    return with_distinct_names([*map(_with_name, [combiners] if single else combiners)])


def _with_name(given: Any) -> tuple[str, Any]:
    if isinstance(given, tuple) and len(given) == 2:
        return given
    if isinstance(given, str):
        return given, given
    return catalog.declared_name(CombinerSpec, type(given)) or type(given).__name__, given


def make_cstep(combiner: Any, params: Any, task: str, seed: Any) -> CStep | str:
    """Return a combiner's C-step, or the reason why it has none."""
    try:
        # An instance, unlike a name from CombinerFactory.register, reaches the workers.
        made = resolve(CombinerSpec, combiner, params, category=task)
        cstep = CStep(made, None, task, random_state=seed)
        _ = cstep.reads  # refuses what is no combiner of this task
    except Exception as error:
        return _describe(error)
    return cstep


class Candidate(BaseEstimator):
    """A combiner or a member as a scorer sees it: a fitted estimator with the given methods.

    Each answers for the ``tested`` rows once. Unless ``soft``, its probabilities are one-hot votes.
    """

    def __init__(self, model: Any, methods: list[Reply], tested: Rows, soft: bool = True) -> None:
        self.model, self.methods, self.tested, self.soft = model, methods, tested, soft
        self.classes_: Any = getattr(model, "classes_", None)
        for method in methods:
            setattr(self, method.__name__, _remembered(method, tested))

    def log_loss(self, X: Rows, y: Array, sample_weight: Rows = None, least: float = _EPS) -> float:
        """Return the log loss, in which no probability counts as less than ``least``, or NaN."""
        if not hasattr(self, "predict_proba"):
            return np.nan
        proba, truth = self._proba_and_truth(X, y)
        of_truth = np.maximum(proba[np.arange(len(y)), truth], least)
        return -np.average(np.log(of_truth), weights=sample_weight)

    def roc_auc(self, X: Rows, y: Array, sample_weight: Rows = None) -> float:
        """Return the ROC AUC of its probabilities or margins, or NaN."""
        weights = np.ones(len(y)) if sample_weight is None else sample_weight
        if self.soft and hasattr(self, "predict_proba"):
            return roc_auc(*self._proba_and_truth(X, y), weights)
        if hasattr(self, "decision_function") and len(self.classes_) == 2:
            margins = np.outer(self.decision_function(X), [-1, 1])
            return roc_auc(margins, (y == self.classes_[1]).astype(int), weights)
        return np.nan

    def _proba_and_truth(self, X: Rows, y: Array) -> tuple[Array, Array]:
        classes = classes_of(self.classes_, y)  # training may have lacked some
        proba = over_classes(self.predict_proba(X), self.classes_, classes)
        return proba, encode_votes(y, classes)[0]

    def __sklearn_tags__(self) -> Tags:
        return get_tags(self.model)


class Fold:
    """A model's members, fitted on ``train`` for all ``csteps``, and scored on ``test``."""

    def __init__(
        self, model: Any, csteps: Iterable[Any], train: Training, test: Training, scorers: Any
    ) -> None:
        start = time.perf_counter()
        self.head, self.model = split_pipeline(fresh_copy(model))
        self.test, self.scorers = test, scorers
        X = train.X if self.head is None else self.head.fit_transform(train.X, train.y)
        train = self.model._check_training(X, train.y, train.sample_weight, train.groups)
        self.only_votes = getattr(self.model, "only_votes", False)

        needs = [self.model._needs_of(cstep) for cstep in csteps if isinstance(cstep, CStep)]
        self.no_inputs = _why_no_inputs(X) if any(need.inputs for need in needs) else None
        needs = [need for need in needs if not (need.inputs and self.no_inputs)]
        reads = sorted({kind for need in needs for kind in need.reads}) or [self.model._plain_reads]
        self.inputs = any(need.inputs for need in needs)
        shared = Needs(reads, any(need.out_of_fold for need in needs), self.inputs)
        self.train, self.fitted = self.model._fit_members(train, shared)
        self.tested = dict.fromkeys(reads, self._predict(test.X, reads))
        self.seconds = time.perf_counter() - start

    def score_combiner(self, cstep: CStep | str) -> Scores:
        """Fit a copy of a C-step from `make_cstep` on the members' predictions, and score it."""
        if isinstance(cstep, str):
            return {"error": cstep}
        if self.no_inputs and cstep.needs_inputs:
            return {"error": self.no_inputs}
        start = time.perf_counter()
        (kind,) = self.model._needs_of(cstep).reads
        try:
            train = replace(self.train, y=self.train.y.copy())
            cstep = self.model._fit_cstep(fresh_copy(cstep), _copy(self.fitted, cstep, kind), train)
        except Exception as error:
            return {"error": _describe(error)}

        def answer(method: Callable[..., Array], X: Rows, **more: Any) -> Array:
            outputs = _copy(self._read(X, kind), cstep, kind)
            return method(outputs.predictions[kind], inputs=outputs.inputs, **more)

        def predict(X: Rows) -> Array:
            return answer(cstep.predict, X)

        def predict_proba(X: Rows) -> Array:
            if self.only_votes or kind != "labels":
                return answer(cstep.predict_proba, X)
            members = self._read(X, "probabilities").predictions["probabilities"]
            return answer(cstep.predict_proba, X, probabilities=members)

        methods: Any = [predict, predict_proba] if hasattr(cstep, "predict_proba") else [predict]
        return self._score(Candidate(self.model, methods, self.test.X), start)

    def score_member(self, index: int) -> Scores:
        """Score one member. Where it is absent, it gives the training rows' mean or prior."""
        classes, y = getattr(self.model, "classes_", None), self.train.y
        member: Any = self.model.estimators_[index] if hasattr(self.model, "estimators_") else None

        def column(kind: str, X: Rows) -> Array:
            return self._read(X, kind).predictions[kind][:, index]

        def predict(X: Rows) -> Array:
            if classes is None:
                values = column("values", X)
                return np.where(np.isnan(values), y.mean(), values)
            codes, _ = encode_votes(column("labels", X), classes)
            return classes[np.where(codes < 0, prior.argmax(), codes)]

        def predict_proba(X: Rows) -> Array:
            shares = column("probabilities", X)
            return np.where(shares.sum(axis=1, keepdims=True) > 0, shares, prior)

        def decision_function(X: Rows) -> Array:  # ranks rows better than its one-hot votes
            return member.decision_function(X if self.head is None else self.head.transform(X))

        methods: list[Reply] = [predict]
        if classes is not None:
            prior = np.bincount(encode_votes(y, classes)[0], minlength=len(classes)) / len(y)
            methods.append(predict_proba)
        soft = not self.only_votes if member is None else hasattr(member, "predict_proba")
        if not soft and hasattr(member, "decision_function"):
            methods.append(decision_function)
        start = time.perf_counter() - self.seconds  # the members share the time of their fits
        return self._score(Candidate(self.model, methods, self.test.X, soft), start)

    def _score(self, candidate: Candidate, start: float) -> Scores:
        """Run each scorer. The time ends with the first score, and a failure costs only its own."""
        test, scores = self.test, Scores()
        for name, scorer in self.scorers.items():
            try:
                with config_context(enable_metadata_routing=False):
                    score = call_with(
                        scorer, candidate, test.X, test.y, sample_weight=test.sample_weight
                    )
                scores[name] = float(score)
                scores.setdefault("time", time.perf_counter() - start)
            except Exception as error:
                scores.setdefault("error", _describe(error))
        return scores

    def _predict(self, X: Rows, reads: Collection[str]) -> MemberOutputs:
        X = X if self.head is None else self.head.transform(X)
        return self.model._predict_members(X, Needs(reads, inputs=self.inputs))

    def _read(self, X: Rows, kind: str) -> MemberOutputs:
        if X is not self.test.X:  # a user's scorer may ask about other rows
            return self._predict(X, [kind])
        if kind not in self.tested:
            self.tested[kind] = self._predict(X, [kind])
        return self.tested[kind]


def _copy(outputs: MemberOutputs, cstep: Any, kind: str) -> MemberOutputs:
    """Copy what a combiner reads, so that one that writes to its input spoils no other."""
    inputs = copy.deepcopy(outputs.inputs) if cstep.needs_inputs else None
    return MemberOutputs({kind: outputs.predictions[kind].copy("K")}, inputs, outputs.rows)


def _remembered(method: Reply, tested: Rows) -> Reply:
    once = functools.cache(lambda: method(tested))
    return functools.wraps(method)(lambda X: once().copy() if X is tested else method(X))


def _why_no_inputs(X: Rows) -> str | None:
    if isinstance(X, Precomputed) and (X := X.inputs) is None:
        return f"{NO_INPUTS}: pass them as inputs=, or in MemberPredictions."
    try:
        TableEncoder().fit(X, warn=False)
    except (TypeError, ValueError) as error:
        return f"{NO_INPUTS}, which must be a table. {error}"
    return None


def _describe(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"
