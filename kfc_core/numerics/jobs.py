"""All parallel work goes through here, and so through joblib and its active backend."""

import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from joblib.parallel import cpu_count, effective_n_jobs, get_active_backend
from sklearn.utils.parallel import Parallel, delayed
from tqdm import tqdm

from kfc_core.arrays import Rows
from kfc_core.numerics.blocks import row_blocks

T = TypeVar("T")
#: Rows predicted at once, so that their features and clusters stay in the cache. It is a whole
#: number of vectors, and no power of two, which would map all features to the same few lines.
BLOCK_ROWS = 2080
#: A shorter table is done before threads would have started and handed back their results.
_ROWS_FOR_THREADS = 20_000


def run_jobs(
    function: Callable[..., T],
    jobs: Iterable[tuple[Any, ...]],
    *,
    n_jobs: int | None = None,
    progress: str | None = None,
    **options: Any,
) -> list[T]:
    """Return ``[function(*job) for job in jobs]``, computed by joblib.

    ``progress`` is the title of a progress bar, or None for silence. ``options`` go to
    ``joblib.Parallel``. Pass large arrays inside the jobs, as the same object each time: they are
    then sent to the workers once.
    """
    jobs = list(jobs)
    active = None if options.get("backend") else get_active_backend()[0]
    client = getattr(active, "client", None)
    if client is not None and (n_jobs == 1 or len(jobs) < 2 or effective_n_jobs(n_jobs) == 1):
        # joblib's Dask backend ignores n_jobs, and with one thread it runs the jobs here.
        options["backend"] = "sequential"
    elif client is not None:
        from kfc_core.numerics import dask_jobs

        parcel = dask_jobs.send(client, function, jobs)
        function, jobs = dask_jobs.run, [(parcel, index) for index in range(len(jobs))]
    elif progress is None and active is not None and effective_n_jobs(n_jobs) == 1:
        # scikit-learn's jobs reset the warning filters, which is slow, and unsafe among threads.
        return [function(*job) for job in jobs]
    calls = [delayed(function)(*job) for job in jobs]
    if progress is None:
        return Parallel(n_jobs, **options)(calls)
    # The backend "multiprocessing" hands its results over only at the end.
    one_by_one = options.get("backend") != "multiprocessing" and (
        active is None or active.supports_return_generator
    )
    results = Parallel(n_jobs, return_as="generator" if one_by_one else "list", **options)(calls)
    return list(tqdm(results, desc=progress, total=len(calls)))


def map_rows(function: Callable[[Rows], T], X: Rows, n_jobs: int | None = 1) -> Iterable[T]:
    """Yield ``function(block)`` for consecutive blocks of rows; in threads, if the table is long.

    The blocks do not depend on ``n_jobs``, so neither does any result.
    """
    blocks = (X[rows] for rows in row_blocks(X.shape[0], 1, BLOCK_ROWS))
    if X.shape[0] < _ROWS_FOR_THREADS or (threads := effective_n_jobs(n_jobs)) == 1:
        return map(function, blocks)
    # Under a cluster's backend, n_jobs counts the cores of other machines too.
    parallel = Parallel(min(threads, cpu_count()), backend="threading", return_as="generator")
    return parallel(map(delayed(function), blocks))


@contextmanager
def interruptible() -> Iterator[None]:
    """Raise a Ctrl-C that the code inside has swallowed, as a network does to end its training."""
    handler: Any = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(handler):
        yield  # no KeyboardInterrupt comes here
        return
    raised = []

    def noting(*arguments: Any) -> None:
        try:
            handler(*arguments)
        except KeyboardInterrupt as interrupt:
            raised.append(interrupt)
            raise

    signal.signal(signal.SIGINT, noting)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if raised:
            raise raised[0]
