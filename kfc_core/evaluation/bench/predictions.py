"""A table's members' predictions: out of fold on the training rows, and on the test rows."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from kfc_core.arrays import Array, Rows
from kfc_core.cloning import fresh_copy
from kfc_core.combining.reading import read_member
from kfc_core.data.checks import check_target
from kfc_core.data.labels import classes_of, encode_votes
from kfc_core.data.rows import count_rows, take_rows
from kfc_core.data.splits import training_folds
from kfc_core.data.table import TableEncoder
from kfc_core.ensembles.members.fitting import fit_weighted
from kfc_core.evaluation.bench.portfolio import encode, portfolio

#: Raise it when `predict_members`, `encode` or the suite's loader gives other results.
REVISION = 1


@dataclass(frozen=True, eq=False)
class MemberPredictions:
    """Predictions that you already have, as one table for `benchmark_combiners`.

    The fields come in the order of scikit-learn's ``train_test_split``.

    Parameters
    ----------
    P_train, P_test : array, frame or dict
        The members' predictions for the rows on which a combiner learns, and for those on which it
        is scored. No member may have been fitted on the rows that it predicts here. The layouts are
        those of `compare_predictions`.
    y_train, y_test : array-like of shape (rows,)
        The truth.
    inputs_train, inputs_test : table of shape (rows, columns), optional
        The rows' inputs. Without them, combiners that look at inputs are left out.

    See Also
    --------
    benchmark_combiners : Scores combiners on many such tables.
    compare_predictions : Cross-validates them on one.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.model_selection import train_test_split
    >>> from kfc_core import MemberPredictions
    >>> y = np.linspace(0, 9, 40)
    >>> table = MemberPredictions(*train_test_split(np.column_stack([y + 1, y - 1]), y))
    >>> table.P_test.shape
    (10, 2)
    """

    P_train: Rows
    P_test: Rows
    y_train: Rows
    y_test: Rows
    inputs_train: Rows = None
    inputs_test: Rows = None


def predict_members(
    split: list[Rows], members: list[Any] | None, classify: bool, cv: Any, seed: int
) -> MemberPredictions:
    """Fit the members in each fold. A test row gets the mean of the folds' predictions.

    ``split`` holds X_train, X_test, y_train and y_test. Without ``members`` it is the portfolio.
    """
    X, X_test = split[:2]
    y, y_test = (check_target(split[j + 2], count_rows(split[j]), labels=classify) for j in (0, 1))
    classes = classes_of(y, y_test) if classify else None
    kind = "probabilities" if classify else "values"
    folds = training_folds(cv, X, y, stratify=classify, random_state=seed)
    out_of_fold: list[Array] = []
    tested: list[Array] = []
    for train, held in folds.splits:
        parts = [take_rows(X, train), take_rows(X, held), X_test]
        if members is None:
            parts = encode(parts[0], y[train], parts[1:], classify)
        with warnings.catch_warnings():
            if members is None:  # its network is stopped short on purpose
                warnings.simplefilter("ignore", ConvergenceWarning)
            fitted = [
                fit_weighted(fresh_copy(member), parts[0], y[train])
                for member in members or portfolio(classify)
            ]
        for part, results in zip(parts[1:], (out_of_fold, tested), strict=True):
            results.append(np.stack([read_member(one, part, kind, classes) for one in fitted], 1))
    inputs = take_rows(X, folds.rows), X_test
    P, P_test = folds.gather(out_of_fold), np.mean(tested, axis=0)
    if classes is not None:  # a class of one row, which no fold tests, cannot be scored
        kept = encode_votes(classes_of(y[folds.rows], y_test), classes)[0]
        P, P_test = (P, P_test) if len(kept) == len(classes) else _among(kept, P, P_test)
    return MemberPredictions(P, P_test, y[folds.rows], y_test, *inputs)


def _among(classes: Array, *probabilities: Array) -> list[Array]:
    """Return the probabilities of these classes alone. A member that gives them none abstains."""
    parts = [P[..., classes] for P in probabilities]
    return [P / np.maximum(P.sum(axis=2, keepdims=True), np.finfo(float).tiny) for P in parts]


def numeric_inputs(table: MemberPredictions) -> tuple[Rows, Rows]:
    """Return the training and the test inputs as numbers, or two Nones if they are no table."""
    try:
        encoder = TableEncoder().fit(table.inputs_train)
    except (TypeError, ValueError):
        return None, None
    return encoder.transform(table.inputs_train), encoder.transform(table.inputs_test)
