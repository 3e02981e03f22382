"""The format numbers in a pickle, and the conversions from earlier formats to today's.

An estimator's state is laid out by the core and by each package that its class descends from. So
a pickle has the core's number, and the ``KFC_FORMAT`` of each such package that sets one.
"""

import functools
import importlib
import importlib.util
import inspect
import pkgutil
import sys
from collections import defaultdict
from collections.abc import Callable
from typing import Any

#: The layout of the core's pickled state. Raise it in the first change after a release.
FORMAT = 3
CORE_PACKAGE = "kfc_core"

State = dict[str, Any]
Conversion = Callable[[Any, State], None]

# By the package that converts, the format that it converts from, and the class.
_conversions: defaultdict[tuple[str, int, type], list[Conversion]] = defaultdict(list)


def converts(*classes: type, format: int = 1) -> Callable[[Conversion], Conversion]:
    """Decorate a function that brings stored state from one format to the next.

    The function gets the estimator's class and its state, a dict that it changes in place. The
    estimators inside that state are already converted, and a new constructor parameter already has
    its default. Other objects inside it carry no format, so this function converts them too.

    Parameters
    ----------
    *classes : subclasses of Estimator
        The classes to convert, with their subclasses. A base class's conversion runs first.
    format : int, default=1
        The format that the function reads: that of the package in which it is defined. A plugin
        sets ``KFC_FORMAT`` in its ``__init__.py``, and keeps these functions in ``migration.py``.

    See Also
    --------
    add_aliases : For a class that was moved or deleted.
    """

    def register(conversion: Conversion) -> Conversion:
        for cls in classes:
            _conversions[_package(conversion), format, cls].append(conversion)
        return conversion

    return register


def stamp(cls: type) -> State:
    """Return the entries that record today's formats in a pickle of this class."""
    plugins = dict(_formats(cls))
    entries: State = {"_kfc_format": plugins.pop(CORE_PACKAGE)}
    return entries | ({"_plugin_formats": plugins} if plugins else {})


def convert(cls: type, state: State) -> None:
    """Take the format numbers out of stored state, and bring it to today's formats, in place."""
    if "_kfc_format" not in state:  # a subclass made the state itself
        return
    numbers = {CORE_PACKAGE: state.pop("_kfc_format"), **state.pop("_plugin_formats", {})}
    formats = _formats(cls)
    for package, stored in numbers.items():
        if stored > (today := formats.get(package, 1)):
            name = package.replace("_", "-")
            raise ValueError(
                f"This {cls.__name__} was stored in format {stored}, and this {name} reads formats "
                f"up to {today}. Upgrade {name} to open it."
            )
    for package, today in formats.items():
        for number in range(numbers.get(package, 1), today):
            _import_conversions(package)
            _add_new_parameters(cls, state)
            for base in reversed(cls.__mro__):
                for conversion in _conversions.get((package, number, base), ()):
                    conversion(cls, state)


def _package(owner: Any) -> str:
    return owner.__module__.partition(".")[0]


def _formats(cls: type) -> dict[str, int]:
    """Return today's format of the core, and then of each numbered package behind this class."""
    formats = {CORE_PACKAGE: FORMAT}
    for package in map(_package, reversed(cls.__mro__)):
        if number := getattr(sys.modules.get(package), "__dict__", {}).get("KFC_FORMAT"):
            formats[package] = number
    return formats


@functools.cache
def _import_conversions(package: str) -> None:
    if importlib.util.find_spec(name := f"{package}.migration"):
        folder = getattr(importlib.import_module(name), "__path__", [])
        for module in pkgutil.iter_modules(folder, f"{name}."):
            importlib.import_module(module.name)


def _add_new_parameters(cls: type, state: State) -> None:
    for name, parameter in inspect.signature(cls).parameters.items():
        if parameter.default is not parameter.empty and not hasattr(cls, name):
            state.setdefault(name, parameter.default)
