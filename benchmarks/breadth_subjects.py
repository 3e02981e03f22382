"""What ``breadth.py`` times: everything in the registry, and the public estimators."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import kfc_cobra
import kfc_quantify
import numpy as np
from breadth_data import LABEL_FORMS, in_form, predictions, table
from kfc_stacking import SuperLearner
from kfc_subspace import SubspaceKNNClassifier
from sklearn.linear_model import Ridge
from sklearn.naive_bayes import GaussianNB

import kfc_core
from kfc_core import CombinerFactory, CombinerSpec, DivergenceSpec, LocalModelSpec, TieBreakerSpec
from kfc_core.registry import catalog

TARGET_FORMS = ["numpy text", "pandas categorical"]
QUANTIFIERS = ["CC", "PCC", "ACC", "PACC", "EM", "HDy", "DyS", "KDEyML", "KDEyHD", "KDEyCS"]


@dataclass(frozen=True)
class Case:
    members: int = 3
    classes: int = 2
    form: str = "numpy"


@dataclass(frozen=True)
class Subject:
    """``make(case)`` is a model; ``data(case, rows)`` is X, y and the keywords of two calls."""

    group: str
    name: str
    make: Callable
    data: Callable
    cases: list


def cases(*, members, classes, forms=()):
    varied = [Case(members=100)] * members + [Case(classes=100)] * classes
    return [Case(), *varied, *(Case(form=form) for form in forms)]


def combiner_data(reads, classify, needs_inputs, case, n_rows):
    n_classes = case.classes if classify else None
    X, y = table(n_rows, n_classes)
    P = predictions(reads, n_rows, case.members, n_classes)
    inputs = {"inputs": X} if needs_inputs else {}
    return P if P.ndim == 3 else in_form(P, case.form), in_form(y, case.form), inputs, inputs


def policy_data(needs_inputs, case, n_rows):
    P = predictions("probabilities", n_rows, case.members, case.classes)
    facts = {
        "errors": P[0, :, 0],
        "train_prevalences": P[0],
        "confusions": P[0][:, :, None] / 2 + np.eye(case.classes) / 2,
        "histograms": predictions("probabilities", 1, case.members, 8)[0],
    }
    inputs = {"inputs": predictions("probabilities", n_rows, 1, 8)[:, 0]} if needs_inputs else {}
    return P, None, facts, inputs


def table_data(classify, case, n_rows):
    X, y = table(n_rows, case.classes if classify else None)
    if case.form in TARGET_FORMS:
        return X, in_form(y, case.form), {}, {}
    return in_form(X, case.form), y, {}, {}


def combiner(name, category, case, **params):
    return CombinerFactory.create(name, category=category, random_state=0, **params)


def combiners():
    for spec in catalog.specs(CombinerSpec):
        for category in sorted(spec.categories):
            params = {"red_size": 2} if "red_size" in spec.params else {}
            make = partial(combiner, spec.name, category, **params)
            model, classify = make(Case()), category != "regression"
            if category == "quantification":
                data, forms = partial(policy_data, model.needs_inputs), []
            else:
                data = partial(combiner_data, model.reads, classify, model.needs_inputs)
                by_reads = {"labels": LABEL_FORMS, "probabilities": TARGET_FORMS}
                forms = by_reads.get(model.reads, ["pandas", "polars"])
            varied = cases(members=True, classes=classify, forms=forms)
            yield Subject(category, spec.name, make, data, varied)


def tie_rules():
    """Four voters tie often, where three on two classes never do."""

    def data(case, n_rows):
        even = Case(case.members + case.members % 2, case.classes)
        return combiner_data("labels", True, False, even, n_rows)

    for spec in catalog.specs(TieBreakerSpec):
        params = {"tie_break": spec.name, "tie_break_params": spec.examples[0]}
        if "order" in spec.params:
            params["tie_break_params"] = {"order": list(range(99, -1, -1))}
        make = partial(combiner, "majority_vote", "classification", **params)
        yield Subject("tie rule", spec.name, make, data, cases(members=True, classes=True))


def estimator(name, make, classify, *, members=False, forms=("pandas", "polars", "sparse")):
    forms = [*forms, *TARGET_FORMS] if classify else forms
    varied = cases(members=members, classes=classify, forms=forms)
    return Subject("estimator", name, make, partial(table_data, classify), varied)


def seeded(cls, case, **params):
    model = cls(**params)
    return model.set_params(random_state=0) if "random_state" in model.get_params() else model


def with_members(cls, classify, case):
    """Quick members, so that the time is the ensemble's own as far as it can be."""
    each = range(1, case.members + 1)
    members = [GaussianNB(var_smoothing=k / 100) if classify else Ridge(k) for k in each]
    return seeded(cls, case, estimators=members)


def estimators():
    for cls, classify in [
        (kfc_core.KFCClassifier, True),
        (kfc_core.KFCRegressor, False),
        (SubspaceKNNClassifier, True),
        *((getattr(kfc_quantify, name), True) for name in QUANTIFIERS),
    ]:
        yield estimator(cls.__name__, partial(seeded, cls), classify)
    for cls, classify in [
        (kfc_core.EnsembleClassifier, True),
        (kfc_core.EnsembleRegressor, False),
        (kfc_cobra.CombinedClassifier, True),
        (kfc_cobra.GradientCOBRA, False),
        (kfc_cobra.MixCOBRARegressor, False),
        (SuperLearner, False),
    ]:
        make = partial(with_members, cls, classify)
        yield estimator(cls.__name__, make, classify, members=True, forms=["pandas", "polars"])

    def eoq(case):
        return kfc_quantify.EoQ(kfc_quantify.PCC(), case.members, random_state=0)

    yield estimator("EoQ", eoq, True, members=True)
    for spec in catalog.specs(DivergenceSpec):
        make = partial(seeded, kfc_core.BregmanKMeans, divergence=spec.name)
        forms = ["pandas", "polars", "sparse"] if spec.name == "euclidean" else []
        yield estimator(f"BregmanKMeans, {spec.name}", make, False, forms=forms)
    for spec in catalog.specs(LocalModelSpec, "classification"):
        if spec.distribution != "kfc-core":  # the core's are KFC's defaults
            make = partial(seeded, kfc_core.KFCClassifier, local_model=spec.name)
            name = f"KFCClassifier, {spec.name}"
            yield Subject("estimator", name, make, partial(table_data, True), [Case()])


def subjects():
    return [*combiners(), *tie_rules(), *estimators()]
