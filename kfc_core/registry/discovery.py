"""Find the installed plugins and collect their declarations. Failures come back as data."""

import inspect
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from types import ModuleType, SimpleNamespace
from typing import Any

import importlib_metadata
import pluggy

from kfc_core import hookspecs
from kfc_core.registry import builtin
from kfc_core.registry.params import did_you_mean
from kfc_core.registry.specs import API_VERSION, KINDS, Spec

CORE = "kfc-core"


@dataclass(frozen=True)
class Plugin:
    """One entry point: all its declarations, or none and the cause."""

    distribution: str
    entry_point: str
    specs: tuple[Spec, ...] = ()
    error: str | None = None
    exception: BaseException | None = field(default=None, compare=False, repr=False)


def normalise(distribution: str) -> str:
    """Return a distribution's name as packaging tools compare it."""
    return re.sub(r"[-_.]+", "-", distribution.strip()).lower()


def discover(allowed: Collection[str] | None = None) -> tuple[Plugin, ...]:
    """Load the core's declarations and those of every allowed distribution, sorted by name."""
    offering, unreadable = _distributions()
    plugins = [load_plugin(CORE, builtin.__name__, lambda: builtin)]
    for name in sorted(offering.keys() if allowed is None else offering.keys() & allowed):
        try:
            points = offering[name].entry_points.select(group="kfc")
        except Exception as error:
            plugins.append(Plugin(name, "", error=f"Its entry points are malformed: {error}"))
        else:
            plugins += [load_plugin(name, point.value, point.load) for point in points]
    return (*plugins, *(unreadable if allowed is None else ()))


def _distributions() -> tuple[dict[str, Any], list[Plugin]]:
    """Return those with entry points of ours, by name, and those whose name cannot be read."""
    # Not entry_points(group=...): one malformed entry point, in any package, makes that raise.
    offering: dict[str, Any] = {}
    unreadable = []
    for found in importlib_metadata.distributions():
        try:
            if _offers(found):
                # The first of a name on the path shadows the others, even if it is no plugin.
                first = next(iter(importlib_metadata.distributions(name=found.name)), found)
                if _offers(first):
                    offering.setdefault(normalise(found.name), first)
        except Exception as error:  # an interrupted install leaves such a folder
            cause = f"Its metadata, in {found.locate_file('')}, cannot be read: {error}"
            unreadable.append(Plugin("(unnamed)", "", error=cause))
    return offering, unreadable


def _offers(distribution: Any) -> bool:
    return "[kfc]" in (distribution.read_text("entry_points.txt") or "")


def load_plugin(distribution: str, entry_point: str, load: Callable[[], object]) -> Plugin:
    """Import one plugin and run its hooks to the end, so that a failure costs only itself."""
    try:
        specs = tuple(replace(spec, distribution=distribution) for spec in _declarations(load()))
    except (Exception, SystemExit) as error:
        return Plugin(distribution, entry_point, (), f"{type(error).__name__}: {error}", error)
    return Plugin(distribution, entry_point, specs)


def _declarations(plugin: object) -> Iterator[Spec]:
    if isinstance(plugin, ModuleType):
        # pluggy 1.5 and 1.6 fetch every name in dir(), and so would import all lazy exports.
        functions = {name: item for name, item in vars(plugin).items() if inspect.isroutine(item)}
        plugin = SimpleNamespace(**functions)
    manager = pluggy.PluginManager("kfc")
    manager.add_hookspecs(hookspecs)
    manager.register(plugin, name="plugin")
    _check_hooks(plugin, manager.get_hookcallers(plugin) or [])
    seen: set[tuple[str, str, str]] = set()
    for kind in KINDS:
        for result in getattr(manager.hook, kind.hook)():
            several = isinstance(result, Iterable) and not isinstance(result, str | dict)
            for spec in result if several else [result]:
                if not isinstance(spec, kind):
                    raise TypeError(
                        f"{kind.hook} must yield {kind.__name__}, got {type(spec).__name__}."
                    )
                if spec.api != API_VERSION:
                    raise ValueError(
                        f"{spec.name!r} is written for api {spec.api!r}, and this kfc-core offers "
                        f"api {API_VERSION}. Upgrade whichever is older."
                    )
                keys = {(kind.hook, spec.name, category) for category in spec.categories}
                if keys & seen:
                    raise ValueError(f"The {kind.kind} {spec.name!r} is declared twice.")
                seen |= keys
                yield spec


def _check_hooks(plugin: object, callers: list[pluggy.HookCaller]) -> None:
    hooks = [kind.hook for kind in KINDS]
    if not callers:
        raise ValueError(f"It implements no hook. Decorate one of {hooks} with @hookimpl.")
    for hook in hooks:
        if hasattr(plugin, hook) and hook not in [caller.name for caller in callers]:
            raise ValueError(f"{hook} lacks the decorator @hookimpl.")
    for caller in callers:
        if not caller.has_spec() and not all(impl.optionalhook for impl in caller.get_hookimpls()):
            raise ValueError(f"Unknown hook {caller.name!r}.{did_you_mean(caller.name, hooks)}")
