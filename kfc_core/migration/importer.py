"""The names under which pickles find classes: today's, by package, and those of earlier releases.

Both are settled as each module of a package is imported. Python then binds the module to its
parent, and a parent of the class `_Watched` notices. Nothing outside these packages is touched.
"""

import functools
import importlib
import pkgutil
import re
import sys
from collections import defaultdict
from collections.abc import Callable, Mapping
from importlib.machinery import ModuleSpec
from importlib.util import find_spec, module_from_spec
from pathlib import Path
from types import ModuleType
from typing import Any

import lazy_loader

#: The comment in an ``__init__.pyi`` below which the authors' helpers stand.
FOR_AUTHORS = "# For authors"

# By module and name: the package that publishes a class, and the place of a former name.
_packages: defaultdict[str, dict[str, str]] = defaultdict(dict)
_aliases: defaultdict[str, dict[str, str | None]] = defaultdict(dict)


class Former:
    """An object of a class that no longer exists.

    It has the stored attributes, and its class has the former name. If it was stored as a call,
    ``arguments`` holds the arguments.
    """

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments


def public_names(
    package: str, file: str
) -> tuple[Callable[[str], Any], Callable[[], list[str]], list[str]]:
    """Return a package's ``__getattr__``, ``__dir__`` and ``__all__``, from its ``__init__.pyi``.

    Each name loads on first use. A class takes the package as its ``__module__``, so that pickles
    call it ``package.Name`` and it can move between files freely. ``dir`` leaves out the names
    below a comment that starts with ``# For authors``.

    Parameters
    ----------
    package, file : str
        The package's ``__name__`` and ``__file__``.

    See Also
    --------
    add_aliases : For the names that earlier pickles use.
    """
    look_up, _, names = lazy_loader.attach_stub(package, file)
    stub = Path(file).with_suffix(".pyi").read_text(encoding="utf-8")
    for name, module in listed(stub).items():
        _packages[package + module][name] = package
    _watch(sys.modules[package])
    for_users = listed(stub.partition(FOR_AUTHORS)[0])
    return look_up, lambda: [*for_users, "__version__"], names


def listed(stub: str) -> dict[str, str]:
    """Return the names that the text of an ``__init__.pyi`` imports, each with its module."""
    imports = re.findall(r"^from (\.\S+) import[ (\n]+(\w+)", stub, re.MULTILINE)
    return {name: module for module, name in imports}


def add_aliases(aliases: Mapping[str, str | None]) -> None:
    """Let earlier pickles find classes and functions that were moved or deleted.

    Call it in the package's ``__init__.py``. It imports none of the package's modules.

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
        _aliases[module][name] = today
        while module := module.rpartition(".")[0]:
            _aliases.setdefault(module, {})
    for package in {re.split("[.:]", former)[0] for former in aliases}:
        _watch(_loaded(package) or importlib.import_module(package))


class _Watched(ModuleType):
    """A module that answers to its former names, and notices when a submodule is imported."""

    def __getattr__(self, name: str) -> Any:
        if name in _aliases.get(self.__name__, ()):
            return _look_up(self.__name__, name)
        return super().__getattribute__(name)  # raises the module's own error

    def __setattr__(self, name: str, value: Any) -> None:
        if _is_submodule(value, self):
            _watch(value)
        super().__setattr__(name, value)

    def __reduce__(self) -> tuple[Any, ...]:
        # cloudpickle sends a function's modules to workers, but knows only the plain class.
        return importlib.import_module, (self.__name__,)


def _watch(module: ModuleType) -> None:
    """Rename an imported module's public classes, and do the same below it, now or later."""
    here, contents = module.__name__, vars(module)
    for name, package in _packages.get(here, {}).items():
        if isinstance(cls := contents.get(name), type) and cls.__module__ == here:
            cls.__module__ = package
    if ("__path__" in contents or here in _aliases) and not isinstance(module, _Watched):
        module.__class__ = type("module", (_Watched, type(module)), {})
    former = [_loaded(name) for name in list(_aliases) if name.rpartition(".")[0] == here]
    for item in [*contents.values(), *former]:
        if _is_submodule(item, module):
            _watch(item)


def _is_submodule(item: Any, parent: ModuleType) -> bool:
    return isinstance(item, ModuleType) and item.__name__.rpartition(".")[0] == parent.__name__


def _loaded(name: str) -> Any:
    """Return a module if it is imported, an empty one if it is gone, and otherwise None."""
    parent = sys.modules.get(name.rpartition(".")[0])
    in_plain_module = parent is not None and "__path__" not in vars(parent)
    if name not in sys.modules and (in_plain_module or find_spec(name) is None):
        sys.modules[name] = module_from_spec(ModuleSpec(name, None, is_package=True))
    return sys.modules.get(name)


@functools.cache
def _look_up(module: str, name: str) -> Any:
    today = _aliases[module][name]
    return pkgutil.resolve_name(today) if today else type(name, (Former,), {"__module__": module})
