"""Checks that need no data, and so suit every category. A check's docstring is its remedy."""

import inspect
import os
import pickle
import pkgutil
import subprocess
import sys

import importlib_metadata
import joblib
from sklearn.base import clone

from kfc_core.combining.kinds import kind_of
from kfc_core.registry import catalog
from kfc_core.registry.params import did_you_mean
from kfc_core.registry.specs import (
    CATEGORIES,
    FORWARDED,
    TASKS,
    CheckSpec,
    CombinerSpec,
    PluginError,
    Spec,
)
from kfc_core.testing.faults import Fault, line_of, require
from kfc_core.testing.trials import Trial
from kfc_core.testing.worker import in_worker

_HEAVY = {"numpy", "scipy", "sklearn", "pandas", "polars", "matplotlib", "torch", "jax", "numba"}
_LIST_MODULES = (
    "import sys; before = set(sys.modules); from kfc_core.registry.catalog import plugins; "
    "plugins(); print(*set(sys.modules) - before)"
)


def entry_point(distribution: str) -> None:
    """Install it into this environment (pip install -e FOLDER), or give kfc check its folder."""
    plugins = [plugin.distribution for plugin in catalog.plugins()]
    if distribution in plugins:
        return
    installed = next(iter(importlib_metadata.distributions(name=distribution or "?")), None)
    if installed is None:
        offering = catalog.named(CombinerSpec, distribution.replace("-", "_"))
        if offering:
            raise Fault(
                f"{offering[0]} is a combiner, and checks take a distribution.",
                f"Run kfc check {offering[0].distribution}.",
            )
        raise Fault(f"No plugin {distribution!r} is found.{did_you_mean(distribution, plugins)}")
    groups = sorted(installed.entry_points.groups)
    if "kfc" in groups:
        raise Fault(
            f"KFC_PLUGINS={os.environ.get('KFC_PLUGINS')!r} leaves {distribution} out.",
            "Add it to that environment variable, or unset the variable.",
        )
    found = f"entry points in {', '.join(map(repr, groups))}" if groups else "no entry points"
    raise Fault(
        f"{distribution} has {found}. The core reads the group 'kfc'.",
        "Name the declaring module under [project.entry-points.kfc] in pyproject.toml. An "
        "installed package, even an editable one, must then be installed again.",
    )


def declaration_loads(distribution: str) -> None:
    """Mend that error: the module must import, and its @hookimpl functions must run to the end."""
    plugins = [plugin for plugin in catalog.plugins() if plugin.distribution == distribution]
    for plugin in plugins:
        if plugin.error:
            raise Fault(f"The plugin is broken: {plugin.error}") from plugin.exception
    require(
        any(plugin.specs for plugin in plugins),
        "The plugin declares nothing.",
        "Let its @hookimpl function yield a declaration, such as a CombinerSpec.",
    )


def light_declaration(distribution: str) -> None:
    """Every program that lists plugins runs the declaration. Move the code to a module of its own,
    name it as target="module:Class", and do not import it from the declaring module."""
    env = os.environ | {"KFC_PLUGINS": distribution, "PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, "-c", _LIST_MODULES]
    loaded = subprocess.run(command, env=env, capture_output=True, text=True, check=True).stdout
    heavy = sorted(_HEAVY.intersection(loaded.split()))
    require(not heavy, f"Loading the declaration imports {', '.join(heavy)}.")


def target(trial: Trial) -> None:
    """Mend that error: the class must import, and be made with its defaults or its examples."""
    spec = trial.spec
    try:
        cls = spec.load()
    except PluginError as error:
        if (near := _misspelt(spec.target, error.__cause__)) is None:
            raise
        fix = f'Correct target="module:Class" in the declaration.{near}'
        raise Fault(str(error), fix, _declared_at(spec, spec.target)) from None
    if missing := sorted(getattr(cls, "__abstractmethods__", ())):
        raise Fault(f"{cls.__name__} lacks {' and '.join(missing)}.", f"Define {missing[0]}.")
    if needed := [
        name
        for name, default in spec.defaults().items()
        if default is inspect.Parameter.empty and name not in trial.params
    ]:
        fix = "Give each a default in __init__, or give the declaration examples=[{...}]."
        raise Fault(f"It needs the parameters {needed}.", fix)
    made, base = trial.make(), trial.base.__name__
    fault = f"{type(made).__name__} is no {base}."
    require(isinstance(made, trial.base), fault, f"Derive it from {base}.")


def _misspelt(target: str, cause: BaseException | None) -> str | None:
    """Return a hint, perhaps empty, if the target names nothing; None if its module is at fault."""
    module, _, name = target.partition(":")
    if isinstance(cause, ModuleNotFoundError) and f"{module}.".startswith(f"{cause.name}."):
        parent = str(cause.name).rpartition(".")[0]
        folder = getattr(sys.modules.get(parent), "__path__", [])
        return did_you_mean(
            module, [found.name for found in pkgutil.iter_modules(folder, parent + ".")]
        )
    if isinstance(cause, AttributeError) and module in sys.modules:
        classes = [key for key, item in vars(sys.modules[module]).items() if inspect.isclass(item)]
        return did_you_mean(name, classes)
    return None


def _declared_at(spec: Spec, text: str) -> str:
    """Return the line of the declaring module that holds this text."""
    points = catalog.entry_points(spec.distribution)
    return next(filter(None, (line_of(sys.modules.get(point), text) for point in points)), "")


def category(trial: Trial) -> None:
    """Spell each category as the core, or the plugin that defines it, does."""
    known = {*CATEGORIES, *(name for spec in catalog.specs(CheckSpec) for name in spec.categories)}
    if hint := "" if trial.category in known else did_you_mean(trial.category, known, cutoff=0.8):
        place = _declared_at(trial.spec, trial.category)
        raise Fault(f"Unknown category {trial.category!r}.{hint}", place=place)
    if isinstance(trial.spec, CombinerSpec) and set(TASKS) <= set(trial.spec.categories):
        require(
            "task" in trial.spec.defaults(),
            "It is declared for both tasks, without task=.",
            "Take task=None in __init__, or declare one category.",
        )
    if isinstance(trial.spec, CombinerSpec) and trial.category in CATEGORIES:
        made = trial.make()
        fix = "Set reads to a kind of predictions that suits each declared category."
        try:
            task = kind_of(made).task
        except PluginError as error:
            raise Fault(str(error), fix, line_of(type(made), "reads")) from None
        require(task == trial.category, f"It reads {made.reads}, which are for {task}.", fix)


def parameters(trial: Trial) -> None:
    """Declare each parameter of __init__, and no other, in params={name: Param(...)}. Only
    random_state, n_jobs and task need no declaration."""
    takes, declared = trial.spec.defaults().keys(), trial.spec.params.keys()
    undeclared, absent = sorted(takes - declared - {*FORWARDED}), sorted(declared - takes)
    require(not undeclared, f"__init__ takes {undeclared}, which the declaration lacks.")
    require(not absent, f"The declaration has {absent}, which __init__ does not take.")


def clone_and_set_params(trial: Trial) -> None:
    """Let __init__ only store each parameter, unchanged and under its own name. Check and derive
    in fit."""
    made = trial.make()
    require(_settings(clone(made)) == _settings(made), "A clone has other settings.")
    marks = {name: object() for name in made.get_params(deep=False)}
    built, changed = vars(type(made)(**marks)), vars(made.set_params(**marks))
    stale = [name for name, item in built.items() if changed.get(name) != item]
    stale += [name for name, mark in marks.items() if built.get(name) is not mark]
    require(not stale, f"After set_params, {stale} differ from what __init__ would store.")


def pickle_unfitted(trial: Trial) -> None:
    """Define the class at the top of an importable module, and keep lambdas out of its defaults."""
    made = trial.make()
    require(
        in_worker(_settings, pickle.loads(pickle.dumps(made))) == _settings(made),
        "A copy in a worker process has other settings.",
    )


def _settings(made: object) -> dict[str, str]:
    return {name: joblib.hash(item) for name, item in vars(made).items()}
