"""The conformance suite: which checks suit which declaration."""

import contextlib
import inspect
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

from kfc_core.registry import catalog
from kfc_core.registry.discovery import CORE, normalise
from kfc_core.registry.specs import (
    CATEGORIES,
    CheckSpec,
    CombinerSpec,
    DivergenceSpec,
    LocalModelSpec,
    PluginError,
    Spec,
    TieBreakerSpec,
)
from kfc_core.testing import behaviour_checks as behaviour
from kfc_core.testing import declaration_checks as declaration
from kfc_core.testing import law_checks as laws
from kfc_core.testing import trials
from kfc_core.testing.faults import line_of, raised_at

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
_FIRST_USE: dict[type[Spec], list[Function]] = {
    CombinerSpec: [behaviour.own_fit, behaviour.works_alone],
    TieBreakerSpec: [behaviour.chooses_among_tied],
    DivergenceSpec: [behaviour.bregman],
    LocalModelSpec: [behaviour.works_alone],
}
_OF_EVERY_KIND: list[Function] = [
    behaviour.repeatable,
    behaviour.pickle_fitted,
    behaviour.worker_process,
    behaviour.batch_independent,
    behaviour.input_unchanged,
]
_OF_ONE_KIND: dict[type[Spec], list[Function]] = {
    CombinerSpec: [
        behaviour.works_unfitted,
        behaviour.works_in_estimator,
        behaviour.one_member,
        behaviour.ties,
        behaviour.sample_weights,
        behaviour.absent_members,
        behaviour.partial_fit,
        laws.order_means_nothing,
        laws.spelling_means_nothing,
        laws.copies_are_no_evidence,
        laws.no_cliff,
    ],
    TieBreakerSpec: [behaviour.sample_weights],
    DivergenceSpec: [behaviour.works_in_estimator],
    LocalModelSpec: [behaviour.works_in_estimator, behaviour.sample_weights],
}
#: After one of these has failed, the later checks of its subject would only repeat the fault.
_NEEDED_BY_ALL = {
    *("target", "category", "parameters", "clone_and_set_params"),
    *("own_fit", "works_alone", "chooses_among_tied", "bregman", "repeatable"),
}
_NEEDS = {
    "pickle_fitted": {"pickle_unfitted"},
    "worker_process": {"pickle_unfitted", "pickle_fitted"},
    "works_in_estimator": {"works_unfitted"},
    "partial_fit": {"pickle_fitted"},
    "absent_members": {"batch_independent"},
    "order_means_nothing": {"input_unchanged"},
    "spelling_means_nothing": {"sample_weights", "order_means_nothing"},
}


@dataclass(frozen=True, eq=False)
class Check:
    """One check of one subject, from `checks_for`.

    Calling it raises ``AssertionError`` with the fault, the author's line and the remedy.

    Parameters
    ----------
    subject : str
        A distribution, or a declaration in one category with one of its examples.
    name : str
        The name of the check.
    run : callable
        Takes no arguments, and raises if the check fails.
    remedy : str
        What to do if it fails, unless the failure itself says.
    needs : tuple of Check
        Earlier checks. If one of them fails, a failure of this one says nothing new.
    spec : declaration, optional
        What is checked, if that is not a whole distribution.

    Attributes
    ----------
    failure : AssertionError or None
        The outcome of one run, which is remembered.
    """

    subject: str
    name: str
    run: Callable[[], None]
    remedy: str
    needs: tuple["Check", ...] = ()
    spec: Spec | None = None

    def __str__(self) -> str:
        return f"{self.subject}-{self.name}"

    __repr__ = __str__

    def __call__(self) -> None:
        try:
            self.run()
        except (Exception, SystemExit) as error:
            cause = "" if isinstance(error, AssertionError) else f"{type(error).__name__}: "
            place, fix = self._place(error), getattr(error, "fix", None) or self.remedy
            at = f"\nAt {place}" if place else ""
            raise AssertionError(f"{self}: {cause}{error}{at}\nFix: {fix}") from error

    @cached_property
    def failure(self) -> AssertionError | None:
        try:
            self()
        except AssertionError as error:
            return error
        return None

    def _place(self, error: BaseException) -> str:
        """Return the author's line: where it crashed, or else where the class is defined."""
        modules = catalog.entry_points(self.spec.distribution if self.spec else self.subject)
        if self.spec is not None:
            modules.append(getattr(self.spec.target, "__module__", self.spec.target))
        packages = {re.split("[.:]", module)[0] for module in modules} - {"kfc_core"}
        place = getattr(error, "place", "") or raised_at(error, packages)
        if not place and self.spec is not None:
            with contextlib.suppress(PluginError):
                return line_of(self.spec.load())
        return place


def checks_for(distribution: str) -> list[Check]:
    """Return the checks of all that an installed distribution declares, importing none of it."""
    name = normalise(distribution)
    checks = [_check(name, declaration.entry_point, name)]
    plugins = [plugin for plugin in catalog.plugins() if plugin.distribution == name]
    if plugins:
        checks.append(_check(name, declaration.declaration_loads, name))
        checks.append(_check(name, declaration.light_declaration, name))
    for spec in (spec for plugin in plugins for spec in plugin.specs if type(spec) in _TRIALS):
        checks += _checks_of(spec)
    return checks


def _checks_of(spec: Spec) -> list[Check]:
    """Return a declaration's checks. Each needs its namesakes too, so that a fault shows once."""
    checks: list[Check] = []
    for category in sorted(spec.categories):
        for number, params in enumerate(spec.examples, start=1):
            subject = f"{spec.name}-{category}" + (f"-{number}" if number > 1 else "")
            trial = _TRIALS[type(spec)](spec, category, params)
            built_in = [_check(subject, function, trial) for function in _functions(trial)]
            names: set[str] = set()
            for check in [*built_in, *_declared_checks(subject, trial)]:
                needed = {check.name, *names & _NEEDED_BY_ALL, *_NEEDS.get(check.name, ())}
                needs = tuple(earlier for earlier in checks if earlier.name in needed)
                checks.append(replace(check, needs=needs, spec=spec))
                names.add(check.name)
    return checks


def _check(subject: str, function: Function, argument: Any) -> Check:
    remedy = " ".join((inspect.getdoc(function) or "").split())
    return Check(subject, function.__name__, partial(function, argument), remedy)


def _functions(trial: trials.Trial) -> Iterator[Function]:
    kind = type(trial.spec)
    yield from _WITHOUT_DATA
    if trial.category not in CATEGORIES:
        return
    if kind is LocalModelSpec and trial.spec.distribution == CORE:
        yield behaviour.works_in_estimator  # these fit all clusters at once, and never work alone
        return
    yield from _FIRST_USE[kind] + _OF_EVERY_KIND + _OF_ONE_KIND[kind]
    if trial.category == "quantiles":
        yield behaviour.quantiles_in_order
    if trial.classifies and kind in (CombinerSpec, TieBreakerSpec):
        yield behaviour.class_without_rows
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
