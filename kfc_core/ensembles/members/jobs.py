"""One member on one split of the rows: fit it, and read it on the held-out rows."""

import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import joblib
import numpy as np
from sklearn.dummy import DummyClassifier
from sklearn.frozen import FrozenEstimator

from kfc_core.arrays import Array
from kfc_core.cloning import fresh_copy
from kfc_core.combining.reading import MemberError, read_member
from kfc_core.data.rows import take_params, take_rows
from kfc_core.ensembles.cache import Key, cached
from kfc_core.ensembles.combined import Training
from kfc_core.ensembles.members.fitting import fit_any_labels, fit_weighted, weights_by_label
from kfc_core.ensembles.members.threads import thread_limit


@dataclass(frozen=True)
class MemberJob:
    """An unfitted estimator, the keywords of its ``fit``, and whether it routes them by request."""

    name: str
    estimator: Any
    params: dict[str, Any]
    routed: bool = False


@dataclass(frozen=True)
class Result:
    """The fitted model if it is kept, its held-out predictions by kind, and the time of its fit."""

    model: Any
    predictions: dict[str, Array]
    seconds: float
    why_uncached: str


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
    member: MemberJob,
    data: Training,
    classes: Array | None,
    train: Array | None,
    test: Array | None,
    reads: Collection[str],
    keep: bool,
    threads: int | None,
    folder: Path | None,
    key: Key | None,
) -> Result:
    """Fit a copy of the member on ``train``, or on all rows if that is None, and read ``test``."""
    with blaming(member.name):
        key = key and key + Key(joblib.hash(train))
        fit = partial(_fit, member, data, classes, train, threads)
        (model, seconds), why = cached(folder, key, fit)
        kinds = () if test is None else reads
        predictions = {
            kind: read_member(model, take_rows(data.X, test), kind, classes) for kind in kinds
        }
    return Result(model if keep else None, predictions, seconds, why)


def _fit(
    member: MemberJob,
    data: Training,
    classes: Array | None,
    train: Array | None,
    threads: int | None,
) -> tuple[Any, float]:
    if isinstance(member.estimator, FrozenEstimator):
        return member.estimator, 0.0
    start = time.perf_counter()
    X, y, groups = (take_rows(part, train) for part in (data.X, data.y, data.groups))
    model, params = fresh_copy(member.estimator), take_params(member.params, train, len(data.y))
    if train is not None and classes is not None:  # an early fold in time order may lack classes
        if (y == y[0]).all():
            return DummyClassifier().fit(X, y), 0.0
        for key, by_label in weights_by_label(model).items():
            absent = np.setdiff1d(classes, y).tolist()
            model.set_params(**{key: {k: w for k, w in by_label.items() if k not in absent}})
    with thread_limit(model, threads):
        if member.routed:
            model = fit_any_labels(model, X, y, groups, params)
        else:
            model = fit_weighted(model, X, y, None, groups, params)
    return model, time.perf_counter() - start
