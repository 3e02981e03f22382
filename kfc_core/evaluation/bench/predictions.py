"""A table's members' predictions: out of fold on the training rows, and on the test rows."""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from kfc_core.arrays import Array, Rows
from kfc_core.cloning import fresh_copy
from kfc_core.combining.predictions import member_names, side_by_side
from kfc_core.combining.reading import read_member
from kfc_core.data.checks import check_target
from kfc_core.data.labels import as_labels, classes_of, encode_votes
from kfc_core.data.rows import count_rows, take_rows
from kfc_core.data.splits import training_folds
from kfc_core.ensembles.combined import Training
from kfc_core.ensembles.members.fitting import fit_weighted
from kfc_core.evaluation.bench.portfolio import encode, portfolio
from kfc_core.evaluation.precomputed import read_precomputed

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
            answers = [read_member(model, part, kind, classes) for model in fitted]
            results.append(np.stack(answers, axis=1))
    inputs = take_rows(X, folds.rows), X_test
    P, P_test = folds.gather(out_of_fold), np.mean(tested, axis=0)
    if classes is not None:  # a class of one row, which no fold tests, cannot be scored
        kept = encode_votes(classes_of(y[folds.rows], y_test), classes)[0]
        if len(kept) < len(classes):  # a member that gives the others no probability abstains
            P, P_test = (_shares(part[..., kept]) for part in (P, P_test))
    return MemberPredictions(P, P_test, y[folds.rows], y_test, *inputs)


def _shares(P: Array) -> Array:
    return P / np.maximum(P.sum(axis=2, keepdims=True), np.finfo(float).tiny)


def read_table(table: MemberPredictions, task: str) -> tuple[Training, Training]:
    """Return the checked training rows and test rows, with the classes of both."""
    names = [member_names(part) for part in (table.P_train, table.P_test)]
    if names[0] != names[1]:
        raise ValueError(f"P_train has the members {names[0]}, and P_test {names[1]}.")
    P = [as_labels(side_by_side(part)) for part in (table.P_train, table.P_test)]
    y = [as_labels(part) for part in (table.y_train, table.y_test)]
    if (size := len(P[0])) != len(y[0]):
        raise ValueError(f"P_train has {size} rows, and y_train {len(y[0])}.")
    given, truth = read_precomputed(np.concatenate(P), np.concatenate(y), task)
    train = replace(given, P=given.P[:size], inputs=table.inputs_train)
    test = replace(given, P=given.P[size:], inputs=table.inputs_test)
    return Training(train, truth[:size]), Training(test, truth[size:])
