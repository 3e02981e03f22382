"""Checks that need no data, and so suit every category. A check's docstring is its remedy."""

import os
import pickle
import subprocess
import sys

import joblib
from sklearn.base import clone

from kfc_core.registry import catalog
from kfc_core.registry.params import did_you_mean
from kfc_core.registry.specs import FORWARDED, TASKS, CheckSpec, CombinerSpec
from kfc_core.testing.trials import Trial, require
from kfc_core.testing.worker import in_worker

_HEAVY = {"numpy", "scipy", "sklearn", "pandas", "polars", "matplotlib", "torch", "jax", "numba"}
_LIST_MODULES = (
    "import sys; before = set(sys.modules); from kfc_core.registry.catalog import plugins; "
    "plugins(); print(*set(sys.modules) - before)"
)


def entry_point(distribution: str) -> None:
    """Name the declaring module under [project.entry-points.kfc] in pyproject.toml, install the
    package into this environment (pip install -e .), and do not leave it out of KFC_PLUGINS."""
    installed = [plugin.distribution for plugin in catalog.plugins()]
    require(
        distribution in installed,
        f"No plugin {distribution!r} is found.{did_you_mean(distribution, installed)}",
    )


def declaration_loads(distribution: str) -> None:
    """Mend the cause. The module must import, and its @hookimpl functions yield declarations."""
    plugins = [plugin for plugin in catalog.plugins() if plugin.distribution == distribution]
    for plugin in plugins:
        require(not plugin.error, f"The plugin is broken: {plugin.error}")
    require(any(plugin.specs for plugin in plugins), "The plugin declares nothing.")


def light_declaration(distribution: str) -> None:
    """Every program that lists plugins runs the declaration. Move the code to a module of its own,
    name it as target="module:Class", and do not import it from the declaring module."""
    env = os.environ | {"KFC_PLUGINS": distribution, "PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, "-c", _LIST_MODULES]
    loaded = subprocess.run(command, env=env, capture_output=True, text=True, check=True).stdout
    heavy = sorted(_HEAVY.intersection(loaded.split()))
    require(not heavy, f"Loading the declaration imports {', '.join(heavy)}.")


def target(trial: Trial) -> None:
    """Make target="module:Class" name a class that imports and derives from its kind's base class.
    If it cannot be made with its defaults, give the declaration examples=[{...}]."""
    made = trial.make()
    require(isinstance(made, trial.base), f"{type(made).__name__} is no {trial.base.__name__}.")


def category(trial: Trial) -> None:
    """Spell each category as the core, or the plugin that defines it, does. A combiner for both
    tasks takes task=None in its constructor."""
    known = {*TASKS, *(one for spec in catalog.specs(CheckSpec) for one in spec.categories)}
    hint = "" if trial.category in known else did_you_mean(trial.category, known, cutoff=0.8)
    require(not hint, f"Unknown category {trial.category!r}.{hint}")
    if isinstance(trial.spec, CombinerSpec) and set(TASKS) <= set(trial.spec.categories):
        require("task" in trial.spec.defaults(), "It is declared for both tasks, without task=.")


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
