"""Look declarations up, by name or by class."""

import contextlib
import functools
import os
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from kfc_core.registry.discovery import Plugin, discover, normalise
from kfc_core.registry.params import did_you_mean
from kfc_core.registry.specs import PluginError, Spec

S = TypeVar("S", bound=Spec)
#: Stands for the distribution of a name from ``CombinerFactory.register``.
REGISTERED = "registered"


@dataclass
class _Process:
    """What this process has added to, or put in place of, the installed plugins."""

    registered: list[Spec] = field(default_factory=list)
    plugins: Sequence[Plugin] | None = None


_process = _Process()


@functools.cache
def _installed(allow_list: str | None) -> tuple[Plugin, ...]:
    return discover(None if allow_list is None else {*map(normalise, allow_list.split(","))})


def plugins() -> Sequence[Plugin]:
    """Return the core and each installed plugin that ``KFC_PLUGINS`` allows, broken ones too."""
    if _process.plugins is not None:
        return _process.plugins
    return _installed(os.environ.get("KFC_PLUGINS"))


@contextlib.contextmanager
def replaced(stand_ins: Sequence[Plugin]) -> Iterator[None]:
    """Use these plugins in place of the installed ones, and forget names registered meanwhile."""
    global _process
    before, _process = _process, _Process(plugins=stand_ins)
    try:
        yield
    finally:
        _process = before


def add(plugin: Plugin) -> None:
    """Add a plugin to this process; inside ``replaced``, only until that ends."""
    _process.plugins = (*plugins(), plugin)


def register(spec: Spec) -> None:
    """Add a declaration to this process. It replaces an earlier one of its name and category."""
    _process.registered = [old for old in _process.registered if not _hides(spec, old)] + [spec]


def portable(name: str) -> str:
    """Return a combiner's name in a form that another process cannot take for another combiner."""
    mine = [spec for spec in _process.registered if spec.name == name]
    shadows = any(_hides(new, old) for new in mine for plugin in plugins() for old in plugin.specs)
    return f"{REGISTERED}:{name}" if shadows else name


def rivals(spec: Spec) -> list[Spec]:
    """Return the other declarations that offer this one's name in one of its categories."""
    return [other for other in specs(type(spec)) if other is not spec and _hides(spec, other)]


def distinct_name(spec: Spec) -> str:
    """Return the name, with its distribution if another offers it in the same category."""
    return f"{spec.distribution}:{spec.name}" if rivals(spec) else spec.name


def distinct_names(kind: type[Spec], category: str) -> list[str]:
    """Return a sorted name for each declaration of a category."""
    return sorted(map(distinct_name, specs(kind, category)))


def _hides(new: Spec, old: Spec) -> bool:
    same = new.kind == old.kind and new.name == old.name
    return same and any(category in new.categories for category in old.categories)


def specs(kind: type[S], category: str | None = None) -> list[S]:
    """Return every declaration of a kind, optionally of one category."""
    everything = _process.registered + [spec for plugin in plugins() for spec in plugin.specs]
    return [
        spec
        for spec in everything
        if isinstance(spec, kind) and (category is None or category in spec.categories)
    ]


def names(kind: type[Spec], category: str | None = None) -> list[str]:
    """Return the sorted names of a kind, optionally of one category."""
    return sorted({spec.name for spec in specs(kind, category)})


def named(kind: type[S], name: str) -> list[S]:
    """Return the declarations that answer to ``name`` or ``distribution:name``."""
    distribution, _, bare = name.rpartition(":")
    found = [spec for spec in specs(kind) if spec.name == bare]
    return [s for s in found if not distribution or s.distribution == normalise(distribution)]


def find(kind: type[S], name: str, category: str | None = None) -> S:
    """Return the one declaration that a name means, or raise an error that says why not."""
    found = named(kind, name)
    if not found:
        raise PluginError(explain_unknown(kind.kind, name, names(kind, category), category))
    suitable = in_category(found, category)
    suitable = [spec for spec in suitable if spec in _process.registered] or suitable
    if len(suitable) == 1:
        return suitable[0]
    offers = [f"'{s.distribution}:{s.name}' ({', '.join(sorted(s.categories))})" for s in suitable]
    clash = any(_hides(a, b) for a in suitable for b in suitable if a is not b)
    remedy = "Write one of these names in full." if clash else "Choose with category=."
    raise PluginError(f"The {kind.kind} {name!r} is ambiguous: {', '.join(offers)}. {remedy}")


def in_category(found: list[S], category: str | None) -> list[S]:
    """Keep the declarations of a category; refuse, with the valid names, if there is none."""
    suitable = [spec for spec in found if category is None or category in spec.categories]
    if not suitable:
        spec = found[0]
        offered = sorted({served for each in found for served in each.categories})
        valid = ", ".join(names(type(spec), category))
        remedy = f"For {category} use: {valid}." if valid else f"There is none for {category!r}."
        raise PluginError(
            f"{spec} is a {' and '.join(offered)} {spec.kind}. {remedy}"
            + ("" if valid else did_you_mean(category, offered))
        )
    return suitable


def declarations_of(kind: type[S], cls: type) -> list[S]:
    """Return the declarations of a class, or else of its nearest declared ancestor."""
    declared = specs(kind)
    for ancestor in cls.__mro__:
        if found := [spec for spec in declared if _declares(spec, ancestor)]:
            return found
    return []


def declared_name(kind: type[Spec], cls: type) -> str | None:
    """Return the name under which this very class is declared, if it is."""
    return next((spec.name for spec in specs(kind) if _declares(spec, cls)), None)


def entry_points(distribution: str) -> list[str]:
    """Return what a distribution's entry points name: mostly one declaring module."""
    return [plugin.entry_point for plugin in plugins() if plugin.distribution == distribution]


def _declares(spec: Spec, cls: type) -> bool:
    if not isinstance(spec.target, str):
        return spec.target is cls
    module, _, name = spec.target.partition(":")
    if name != cls.__qualname__:
        return False
    return module == cls.__module__ or getattr(sys.modules.get(module), name, None) is cls


def explain_unknown(what: str, name: str, valid: list[str], category: str | None = None) -> str:
    """Say that a name is unknown, which are valid, and what may have kept its plugin out."""
    import multiprocessing  # here, so that listing plugins stays quick
    import tomllib
    from importlib.resources import files

    published = tomllib.loads((files(__package__) / "published.toml").read_text(encoding="utf-8"))
    owners = [owner for owner, listed in published.items() if name.rpartition(":")[2] in listed]
    owners = [owner for owner in owners if owner not in [p.distribution for p in plugins()]]
    hint = "" if name.startswith(f"{REGISTERED}:") else did_you_mean(name, valid)
    if owners:
        hint = f" It is in the plugin {' or '.join(owners)}: install that from KFC's checkout."
    lines = [
        f"Unknown {what} {name!r}.{hint} "
        f"Available{f' for {category}' if category else ''}: {', '.join(valid) or 'none'}."
    ]
    in_worker = multiprocessing.current_process().name != "MainProcess"
    if in_worker:
        lines.append("A plugin must be installed wherever the model is fitted, on workers too.")
    if not owners and (in_worker or name.startswith(f"{REGISTERED}:")):
        lines.append(
            "A name from CombinerFactory.register exists only in the process that registered it: "
            "with n_jobs, pass the instance instead."
        )
    lines += [f"The plugin {p.distribution} is broken: {p.error}" for p in plugins() if p.error]
    if "KFC_PLUGINS" in os.environ:
        lines.append(f"KFC_PLUGINS={os.environ['KFC_PLUGINS']!r} limits which plugins load.")
    return "\n".join(lines)
