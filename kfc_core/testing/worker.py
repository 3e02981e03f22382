"""One worker process, started on first use and shared by every check."""

import functools
import pickle
import sys
from collections.abc import Callable
from typing import Any

from joblib.externals.loky import BrokenProcessPool, ProcessPoolExecutor


@functools.cache
def _pool() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(max_workers=1)


def in_worker(function: Callable[..., Any], *args: Any) -> Any:
    """Return ``function(*args)``, sent by plain pickle to another process and computed there."""
    try:
        return _pool().submit(_run, sys.path, pickle.dumps((function, args))).result()
    except BrokenProcessPool:
        forget_worker()  # a plugin that ends the worker must not fail the next plugin's check
        raise


def forget_worker() -> None:
    """Let the next check start a new worker, which has imported nothing."""
    _pool.cache_clear()


def _run(path: list[str], job: bytes) -> Any:
    sys.path[:] = path
    function, args = pickle.loads(job)
    return function(*args)
