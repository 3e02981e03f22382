"""The predictions that ``kfc bench`` keeps, as plain arrays, for the benchmarks beside AutoGluon.

They are ten members' out-of-fold and test predictions on each of the 20 frames.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from sklearn.datasets import make_classification

from common.listed import load, read_list
from kfc_core import encode_votes
from kfc_core.evaluation.bench.run import cache_folder
from kfc_core.evaluation.bench.suite import FRAMES, has_extra
from kfc_core.evaluation.bench.tables import read_tables


class Predictions(NamedTuple):
    """Values of shape (rows, members), or probabilities of shape (rows, members, classes)."""

    oof: np.ndarray
    y: np.ndarray
    test: np.ndarray
    y_test: np.ndarray


def _predictions(tables: Any, task: Any = None) -> Iterator[tuple[str, Predictions]]:
    if not has_extra():
        raise ImportError('The ten members need the extra: pip install ".[bench]"')
    for table in read_tables(tables, members=None, task=task, cv=5, seed=0):
        found = table.predictions(cache_folder(True), table.key())
        y = np.concatenate([found.y_train, found.y_test])
        y = encode_votes(y)[0].astype(int) if table.task == "classification" else y
        y_train, y_test = np.split(y, [len(found.y_train)])
        yield table.name, Predictions(found.P_train, y_train, found.P_test, y_test)


def bank() -> Iterator[tuple[str, Predictions]]:
    """Yield each frame's name and predictions."""
    return _predictions({frame.name: frame for frame in FRAMES})


def listed_bank(file: str) -> Iterator[tuple[str, Predictions]]:
    """Yield the same members' predictions on each table that a file lists."""
    for entry in read_list(file).itertuples():
        task = "classification" if entry.task == "c" else "regression"
        try:
            yield from _predictions({entry.table: load(entry)}, task)
        except ValueError as error:  # as when a fold has a typing error that its training rows lack
            print(f"Left out {entry.table}: {error}")


def fifty_classes() -> Predictions:
    """Return the same members' predictions on a simulated table of 50 classes."""
    X, y = make_classification(
        4000, 10, n_informative=10, n_redundant=0, n_classes=50, class_sep=1.5, random_state=0
    )
    return next(_predictions([(X[:2000], X[2000:], y[:2000], y[2000:])], "classification"))[1]
