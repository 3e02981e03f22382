"""The conformance suite: which checks suit which declaration."""

import inspect
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from kfc_core.registry import catalog
from kfc_core.registry.discovery import CORE, normalise
from kfc_core.registry.specs import (
    TASKS,
    CheckSpec,
    CombinerSpec,
    DivergenceSpec,
    LocalModelSpec,
    Spec,
    TieBreakerSpec,
)
from kfc_core.testing import behaviour_checks as behaviour
from kfc_core.testing import declaration_checks as declaration
from kfc_core.testing import trials

Function = Callable[[Any], None]

_TRIALS: dict[type[Spec], type[trials.Trial]] = {
    CombinerSpec: trials.CombinerTrial,
    TieBreakerSpec: trials.TieRuleTrial,
    DivergenceSpec: trials.DivergenceTrial,
    LocalModelSpec: trials.LocalModelTrial,
}
_WITHOUT_DATA: list[Function] = [
    declaration.target,
    declaration.category,
    declaration.parameters,
    declaration.clone_and_set_params,
    declaration.pickle_unfitted,
]
_OF_ONE_KIND: dict[type[Spec], list[Function]] = {
    CombinerSpec: [
        behaviour.works_alone,
        behaviour.works_unfitted,
        behaviour.works_in_estimator,
        behaviour.one_member,
        behaviour.ties,
    ],
    TieBreakerSpec: [behaviour.chooses_among_tied],
    DivergenceSpec: [behaviour.bregman, behaviour.works_in_estimator],
    LocalModelSpec: [behaviour.works_alone, behaviour.works_in_estimator],
}
_OF_EVERY_KIND: list[Function] = [
    behaviour.pickle_fitted,
    behaviour.worker_process,
    behaviour.repeatable,
    behaviour.batch_independent,
    behaviour.input_unchanged,
]


@dataclass(frozen=True)
class Check:
    """One check of one subject. Calling it raises ``AssertionError``: the fault, and its remedy."""

    subject: str
    name: str
    run: Callable[[], None]
    remedy: str

    def __str__(self) -> str:
        return f"{self.subject}-{self.name}"

    def __call__(self) -> None:
        try:
            self.run()
        except (Exception, SystemExit) as error:
            cause = "" if isinstance(error, AssertionError) else f"{type(error).__name__}: "
            raise AssertionError(f"{self}: {cause}{error}\nFix: {self.remedy}") from error


def checks_for(distribution: str) -> list[Check]:
    """Return the checks of all that an installed distribution declares, importing none of it."""
    name = normalise(distribution)
    checks = [_check(name, declaration.entry_point, name)]
    plugins = [plugin for plugin in catalog.plugins() if plugin.distribution == name]
    if plugins:
        checks.append(_check(name, declaration.declaration_loads, name))
        checks.append(_check(name, declaration.light_declaration, name))
    for spec in (spec for plugin in plugins for spec in plugin.specs if type(spec) in _TRIALS):
        for category in sorted(spec.categories):
            for number, params in enumerate(spec.examples, start=1):
                subject = f"{spec.name}-{category}" + (f"-{number}" if number > 1 else "")
                trial = _TRIALS[type(spec)](spec, category, params)
                checks += [_check(subject, function, trial) for function in _functions(trial)]
                checks += _declared_checks(subject, trial)
    return checks


def _check(subject: str, function: Function, argument: Any) -> Check:
    remedy = " ".join((inspect.getdoc(function) or "").split())
    return Check(subject, function.__name__, partial(function, argument), remedy)


def _functions(trial: trials.Trial) -> Iterator[Function]:
    kind = type(trial.spec)
    yield from _WITHOUT_DATA
    if trial.category not in TASKS:
        return
    if kind is LocalModelSpec and trial.spec.distribution == CORE:
        yield behaviour.works_in_estimator  # these fit all clusters at once, and never work alone
        return
    yield from _OF_ONE_KIND[kind]
    yield from _OF_EVERY_KIND
    if trial.classifies and kind in (CombinerSpec, LocalModelSpec):
        yield from (behaviour.labels_are_names, behaviour.probabilities_agree)
    elif kind is TieBreakerSpec and not trial.params:  # a rule's parameters may name the classes
        yield behaviour.labels_are_names


def _declared_checks(subject: str, trial: trials.Trial) -> Iterator[Check]:
    if isinstance(trial.spec, CombinerSpec):
        for spec in catalog.specs(CheckSpec, trial.category):
            remedy = f"Meet this check, which {spec.distribution} sets. {spec.summary}".strip()
            yield Check(subject, spec.name, partial(_run_declared, spec, trial), remedy)


def _run_declared(spec: CheckSpec, trial: trials.Trial) -> None:
    spec.load()(trial.make())
