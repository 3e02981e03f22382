"""One member on one split of the rows: fit it, and read it on the held-out rows."""

import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.dummy import DummyClassifier
from sklearn.frozen import FrozenEstimator

from kfc_core.arrays import Array, Rows
from kfc_core.cloning import fresh_copy
from kfc_core.combining.reading import MemberError, read_member
from kfc_core.data.rows import take_params, take_rows
from kfc_core.ensembles.members.fitting import class_weights, fit_weighted
from kfc_core.ensembles.members.threads import thread_limit


@dataclass(frozen=True)
class Member:
    """An unfitted estimator and the keywords of its ``fit``.

    ``key`` stands for these and for the table in the cache, and is None where nothing is cached.
    """

    name: str
    estimator: Any
    params: dict[str, Any]
    key: str | None


@dataclass(frozen=True)
class Result:
    """The fitted model if it is kept, its held-out predictions by kind, and the time of its fit."""

    model: Any
    predictions: dict[str, Array]
    seconds: float


@contextmanager
def blaming(name: str) -> Iterator[None]:
    """Name the member in any error."""
    try:
        yield
    except MemberError as error:
        raise ValueError(f"{error} This is the ensemble's member {name!r}.") from None
    except Exception as error:
        error.add_note(f"This happened in the ensemble's member {name!r}.")
        raise


def run_member(
    member: Member,
    table: tuple[Rows, Array, Rows, Array | None],
    train: Array | None,
    test: Array | None,
    reads: Collection[str],
    keep: bool,
    threads: int | None,
    memory: Any,
) -> Result:
    """Fit a copy of the member on ``train``, or on all rows if that is None, and read ``test``.

    ``table`` holds X, y, the groups and the classes. The model and each kind of prediction are
    cached apart, so that another combiner needs no new fit, and the same one loads no model.
    """
    X, _, _, classes = table
    fits: list[tuple[Any, float]] = []

    def fit() -> tuple[Any, float]:
        if not fits:
            fits.append(cached((train,), lambda: _fit(member, table, train, threads)))
        return fits[0]

    def read(kind: str) -> tuple[Array, float]:
        model, seconds = fit()
        return read_member(model, take_rows(X, test), kind, classes), seconds

    def cached(key: tuple[Any, ...], compute: Any) -> Any:
        if member.key is None:
            return compute()
        return memory.cache(_computed, ignore=["compute"])((member.key, *key), compute)

    with blaming(member.name):
        kinds = () if test is None else reads
        done = {kind: cached((train, test, kind), lambda k=kind: read(k)) for kind in kinds}
        model, seconds = fit() if keep else (None, next(iter(done.values()))[1])
    return Result(model, {kind: answer for kind, (answer, _) in done.items()}, seconds)


def _computed(key: tuple[Any, ...], compute: Any) -> Any:
    return compute()


def _fit(
    member: Member,
    table: tuple[Rows, Array, Rows, Array | None],
    train: Array | None,
    threads: int | None,
) -> tuple[Any, float]:
    if isinstance(member.estimator, FrozenEstimator):
        return member.estimator, 0.0
    start, classes = time.perf_counter(), table[3]
    X, y, groups = (take_rows(part, train) for part in table[:3])
    model, params = fresh_copy(member.estimator), take_params(member.params, train, len(table[1]))
    if train is not None and classes is not None:  # an early fold in time order may lack classes
        if (y == y[0]).all():
            return DummyClassifier().fit(X, y), 0.0
        for key, by_label in class_weights(model).items():
            absent = np.setdiff1d(classes, y).tolist()
            model.set_params(**{key: {k: w for k, w in by_label.items() if k not in absent}})
    with thread_limit(model, threads):
        model = fit_weighted(model, X, y, None, groups, params)
    return model, time.perf_counter() - start
