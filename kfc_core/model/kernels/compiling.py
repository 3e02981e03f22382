"""How a plain function becomes a kernel: compiled once, cached on disk, and free of the GIL."""

import functools
import logging
from collections.abc import Callable
from typing import Any

import numba
from numba.core import event

from kfc_core.data.table import WARNINGS_LOCK

_njit: Any = numba.njit  # its annotations lack some of its options
#: Sums may be reordered, so that they use vector instructions. NaN and infinity keep their meaning.
_FAST_MATH = {"reassoc", "contract", "nsz", "arcp"}
DAMAGED = "A KFC kernel got arrays that do not belong together. The model may be damaged."


def reads(dtype: str, ndim: int = 1, layout: Any = "C") -> Any:
    """Return the type of an array that a kernel only reads, and that may be a memory map."""
    return numba.types.Array(getattr(numba, dtype), ndim, layout, readonly=True)


def writes(dtype: str, ndim: int = 1) -> Any:
    """Return the type of an array that a kernel fills."""
    return numba.types.Array(getattr(numba, dtype), ndim, "C")


def kernel(*arguments: Any, reorder: bool = True) -> Callable[[Callable[..., Any]], Any]:
    """Compile a function for these types of arguments, or load it from the cache.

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
            dispatcher.compile(arguments)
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
