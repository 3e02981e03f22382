"""A hash of a member and its data, under which its fits are cached."""

import dis
import site
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from types import CodeType, FunctionType, ModuleType
from typing import Any

from joblib.hashing import NumpyHasher

#: Where libraries live. Their globals change only with an upgrade, or are caches.
_LIBRARIES = sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()


def fingerprint(*parts: Any) -> str:
    """Return a hash of the parts that is the same in every process."""
    return _Hasher().hash(parts)


class _Hasher(NumpyHasher):
    """Hashes a function by its code and what it reads, so that an edit in a notebook is seen."""

    def __init__(self) -> None:
        super().__init__(coerce_mmap=True)
        self._functions: set[FunctionType] = set()

    def save(self, obj: Any) -> None:
        if isinstance(obj, CodeType):
            obj = obj.co_code, obj.co_consts, obj.co_names
        elif isinstance(obj, ModuleType):
            obj = obj.__name__
        elif isinstance(obj, frozenset):
            obj = set(obj)  # which joblib sorts
        elif isinstance(obj, FunctionType):
            function, obj = obj, [obj.__module__, obj.__qualname__]
            if function not in self._functions:
                self._functions.add(function)
                cells = [cell.cell_contents for cell in function.__closure__ or ()]
                obj += function.__code__, function.__defaults__, function.__kwdefaults__, cells
                self._save_globals(function)
        super().save(obj)

    def _save_globals(self, function: FunctionType) -> None:
        if function.__code__.co_filename.startswith(_LIBRARIES):
            return
        for name in _global_names(function.__code__):
            with suppress(Exception):  # what cannot be pickled, such as a connection
                self.save(function.__globals__.get(name))


def _global_names(code: CodeType) -> Iterator[str]:
    for step in dis.get_instructions(code):
        if step.opname == "LOAD_GLOBAL":
            yield step.argval
        elif isinstance(step.argval, CodeType):
            yield from _global_names(step.argval)
