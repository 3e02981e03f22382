"""A hash of a member and its data, under which its fits are cached."""

from types import CodeType, FunctionType
from typing import Any

from joblib.hashing import NumpyHasher


def fingerprint(*parts: Any) -> str:
    """Return a hash of the parts that is the same in every process."""
    return _Hasher().hash(parts)


class _Hasher(NumpyHasher):
    """Hashes a function by its code. By its name alone, an edit in a notebook would go unseen."""

    def __init__(self) -> None:
        super().__init__(coerce_mmap=True)
        self._functions: set[FunctionType] = set()

    def save(self, obj: Any) -> None:
        if isinstance(obj, CodeType):
            obj = obj.co_code, obj.co_consts, obj.co_names
        elif isinstance(obj, frozenset):
            obj = set(obj)  # which joblib sorts
        elif isinstance(obj, FunctionType):
            function, obj = obj, [obj.__module__, obj.__qualname__]
            if function not in self._functions:
                self._functions.add(function)
                cells = [cell.cell_contents for cell in function.__closure__ or ()]
                obj += function.__code__, function.__defaults__, function.__kwdefaults__, cells
        super().save(obj)
