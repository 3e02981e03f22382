"""Hand jobs to a Dask cluster: their data travels once, and outlives any worker.

Left to itself, joblib scatters each large argument to one worker, and the data is lost with that
worker. Here all the jobs are the result of one task, which the scheduler can run again.
"""

import pickle
from collections.abc import Callable
from typing import Any

import cloudpickle
import dask
from joblib import parallel_config

from kfc_core.registry.specs import PluginError

Parcel = tuple[Callable[..., Any], list[tuple[Any, ...]]]


def send(client: Any, function: Callable[..., Any], jobs: list[tuple[Any, ...]]) -> Any:
    """Return a future of the function and its jobs. An object in several jobs is stored once."""
    packed = cloudpickle.dumps((function, jobs))  # as bytes, so the scheduler needs no plugin
    with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 PB"}):
        return client.submit(_unpack, packed, pure=False)


def _unpack(packed: bytes) -> Parcel | Exception:
    """Return a failure for ``run`` to raise: joblib waits for ever on a task whose input failed."""
    try:
        return pickle.loads(packed)
    except ImportError as error:
        return PluginError(
            f"A Dask worker cannot load the model: {error}. Install the same plugins and "
            "libraries on every worker as on the client."
        )
    except Exception as error:
        return error


def run(parcel: Parcel | Exception, index: int) -> Any:
    """Run one job. Work within it stays on this worker, which already has the data."""
    if isinstance(parcel, Exception):
        raise parcel
    function, jobs = parcel
    with parallel_config(backend="sequential"):
        return function(*jobs[index])
