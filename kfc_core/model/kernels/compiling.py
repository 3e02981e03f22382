"""How a plain function becomes a kernel: compiled once, cached on disk, and free of the GIL."""

import functools
import logging
from collections.abc import Callable, Iterator
from typing import Annotated, Any, TypeVar, Union, get_args, get_origin

import numba
import numpy as np
from numba.core import event

from kfc_core.data.table import WARNINGS_LOCK

_njit: Any = numba.njit  # its annotations lack some of its options
#: Sums may be reordered, so that they use vector instructions. NaN and infinity keep their meaning.
_FAST_MATH = {"reassoc", "contract", "nsz", "arcp"}
DAMAGED = "A KFC kernel got arrays that do not belong together. The model may be damaged."


T = TypeVar("T", bound=np.generic)
_Of = np.ndarray[Any, np.dtype[T]]
# A kernel's arrays, as in In2[np.float32], with their axes and layout. It only reads an In, which
# may be a memory map, and it writes to an Out.
In1 = Annotated[_Of[T], 1, "C", "in"]
In2 = Annotated[_Of[T], 2, "C", "in"]
In3 = Annotated[_Of[T], 3, "C", "in"]
In4 = Annotated[_Of[T], 4, "C", "in"]
Strided2 = Annotated[_Of[T], 2, "A", "in"]
Out1 = Annotated[_Of[T], 1, "C", "out"]
Out2 = Annotated[_Of[T], 2, "C", "out"]
Out3 = Annotated[_Of[T], 3, "C", "out"]


def _numba_type(hint: Any) -> Any:
    if hint in (int, float):
        return numba.typeof(hint())
    array, ndim, layout, role = get_args(hint)
    (scalar,) = get_args(get_args(array)[1])
    return numba.types.Array(numba.from_dtype(scalar), ndim, layout, readonly=role == "in")


def _signatures(function: Callable[..., Any]) -> Iterator[tuple[Any, ...]]:
    """Yield a signature with the first type of each union, then one with the second, and so on."""
    hints = [hint for name, hint in function.__annotations__.items() if name != "return"]
    choices = [get_args(hint) if get_origin(hint) is Union else [hint] for hint in hints]
    for index in range(max(map(len, choices))):
        yield tuple(_numba_type(types[index % len(types)]) for types in choices)


def kernel(*, reorder: bool = True) -> Callable[[Callable[..., Any]], Any]:
    """Compile a function for the types that it is annotated with, or load it from the cache.

    Without ``reorder`` its arithmetic is exactly as written, and so the same in any batch.
    """
    options: Any = {"nogil": True, "error_model": "numpy", "fastmath": reorder and _FAST_MATH}

    def compiled(function: Callable[..., Any]) -> Any:
        dispatcher = _njit(**options)(function)
        try:
            dispatcher.enable_caching()
        except RuntimeError:  # no folder is writable, not even the user's cache
            _say("KFC cannot keep its compiled loops. Set NUMBA_CACHE_DIR to a writable folder.")
        # numba swaps the warning filters too, as pandas does.
        with WARNINGS_LOCK, event.install_listener("numba:compile", _Notice()):
            for signature in _signatures(function):
                dispatcher.compile(signature)
        dispatcher.disable_compile()
        return dispatcher

    return compiled


#: A part of a kernel, which is compiled with it.
helper: Any = _njit(error_model="numpy", fastmath=_FAST_MATH, no_cpython_wrapper=True)
#: A part that is copied into each call. Where a loop's length is then a constant, it is unrolled.
inlined: Any = _njit(error_model="numpy", no_cpython_wrapper=True, forceinline=True)


class _Notice(event.Listener):
    def on_start(self, event: Any) -> None:
        _say("KFC is compiling its inner loops. That takes some seconds, and happens once.")

    def on_end(self, event: Any) -> None:
        pass


@functools.cache
def _say(message: str) -> None:
    logging.getLogger("kfc_core").warning(message)
