"""Keeps the names in earlier pickles importable, as plain ``pickle.load`` needs them to be."""

from __future__ import annotations

import functools
import sys
from importlib.machinery import ModuleSpec, PathFinder

TYPE_CHECKING = False  # ``import kfc_core`` runs this module, and typing would double its time
if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence
    from types import ModuleType
    from typing import Any

_aliases: dict[str, dict[str, str | None]] = {}


class Former:
    """An object of a class that no longer exists.

    It has the stored attributes, and its class has the former name. If it was stored as a call,
    ``arguments`` holds the arguments.
    """

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments


def add_aliases(aliases: Mapping[str, str | None]) -> None:
    """Let earlier pickles find classes and functions that were moved or deleted.

    Call it in the package's ``__init__.py``. It imports nothing.

    Parameters
    ----------
    aliases : dict
        Maps each former ``"module:name"`` to today's. With None for today's, objects of that class
        open as plain holders of their stored attributes, for a `converts` function to read.

    Examples
    --------
    >>> from kfc_core import add_aliases
    >>> add_aliases({"kfc_core.averages:Mean": "kfc_core:MeanCombiner"})
    >>> from kfc_core.averages import Mean
    >>> Mean()
    MeanCombiner()
    """
    for former, today in aliases.items():
        module, _, name = former.partition(":")
        _aliases.setdefault(module, {})[name] = today
        while "." in (module := module.rpartition(".")[0]):
            _aliases.setdefault(module, {})
    if _aliases and _Finder not in sys.meta_path:
        sys.meta_path.insert(0, _Finder)


@functools.cache
def _look_up(module: str, name: str) -> Any:
    if name not in _aliases[module]:
        raise AttributeError(f"module {module!r} has no attribute {name!r}")
    from pkgutil import resolve_name

    today = _aliases[module][name]
    return resolve_name(today) if today else type(name, (Former,), {"__module__": module})


class _Finder:
    """Imports a module that has aliases: from its file, or as an empty one if it is gone."""

    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None, target: Any = None) -> Any:
        if name not in _aliases:
            return None
        spec: Any = PathFinder.find_spec(name, path) or ModuleSpec(name, None, is_package=True)
        if spec.loader is None or _aliases[name]:
            spec.loader = _Loader(spec.loader)
        return spec


class _Loader:
    """Gives a module a ``__getattr__`` for its aliases, and hands it to its own loader, if any."""

    def __init__(self, own: Any) -> None:
        self.own = own

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__getattr__"] = functools.partial(_look_up, module.__name__)
        if self.own is not None and module.__spec__ is not None:
            module.__loader__ = module.__spec__.loader = self.own
            self.own.exec_module(module)
