"""A classifier's scores for new rows, and out of fold for its training rows."""

import numbers
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.model_selection import StratifiedKFold

from kfc_core import (
    Array,
    Rows,
    aligned_proba,
    encode_votes,
    fit_weighted,
    fresh_copy,
    make_folds,
    run_jobs,
    take_rows,
)
from kfc_quantify.logistic import TableLogistic, from_logits, logits


def fit_classifier(classifier: Any, X: Rows, y: Array) -> Any:
    """Return a fitted clone of the classifier; None means logistic regression."""
    model = TableLogistic() if classifier is None else fresh_copy(classifier)
    return fit_weighted(model, X, y)


def read_scores(model: Any, X: Rows, classes: Array, *, hard: bool = False) -> Array:
    """Return the predicted class codes (rows,) if ``hard``, else probabilities (rows, classes)."""
    values = logits(model, X)
    if values is not None and len(model.classes_) == len(classes):
        return from_logits(values, hard=hard)
    if hard:
        scores = encode_votes(np.ravel(model.predict(X)), classes)[0]
    else:
        scores = aligned_proba(model, X, classes)
    if not scores.min() >= 0:
        raise ValueError(f"{type(model).__name__} gave a missing label or probability (NaN).")
    return scores


def out_of_fold_scores(
    classifier: Any,
    fitted: Any,
    X: Rows,
    y: Array,
    groups: Rows,
    *,
    cv: Any = 5,
    hard: bool = False,
    verbose: bool = False,
    n_jobs: int | None = None,
) -> tuple[Array, Array, Array]:
    """Return held-out scores of the training rows, in row order, with their codes and positions.

    Rows that no fold tests are left out. But with a number of folds, a class that none can test is
    scored by ``fitted``, the model of all rows.
    """
    codes, classes = encode_votes(y)
    by_number = isinstance(cv, numbers.Integral) and int(cv) >= 2
    if by_number:
        splits = _unshuffled_splits(cv, codes, groups)
    else:
        splits = make_folds(cv, X, y, groups, stratify=True, random_state=0).splits
    jobs = [(classifier, X, y, train, test, classes, hard) for train, test in splits]
    progress = "Fitting folds" if verbose else None
    parts = run_jobs(_score_fold, jobs, n_jobs=n_jobs, progress=progress)

    rows = np.concatenate([np.arange(0), *(test for _, test in splits)])
    untested = np.bincount(codes[rows], minlength=len(classes)) == 0
    if untested.any():
        if not by_number:
            raise ValueError(f"cv tests no row of the class {classes[untested].tolist()[0]!r}.")
        in_sample = np.flatnonzero(untested[codes])
        parts.append(read_scores(fitted, take_rows(X, in_sample), classes, hard=hard))
        rows = np.concatenate([rows, in_sample])
    order = np.argsort(rows)
    return np.concatenate(parts)[order], codes[rows[order]], rows[order]


def _score_fold(
    classifier: Any, X: Rows, y: Array, train: Array, test: Array, classes: Array, hard: bool
) -> Array:
    with config_context(skip_parameter_validation=True):  # the fit on all rows has done it
        model = fit_classifier(classifier, take_rows(X, train), y[train])
    return read_scores(model, take_rows(X, test), classes, hard=hard)


def balancing_factors(probabilities: Array) -> Array:
    """Return the factors, one per class, that turn these into probabilities under equal shares."""
    return 1 / np.maximum(probabilities.mean(axis=0), 1 / len(probabilities))


def group_strata(codes: Array, groups: Array) -> Array:
    """Return the class by which to stratify each group: the rarest that it holds."""
    order = np.argsort(np.bincount(codes)[codes], kind="stable")
    return codes[order[np.unique(groups[order], return_index=True)[1]]]


def _unshuffled_splits(n_folds: int, codes: Array, groups: Rows) -> list[tuple[Array, Array]]:
    """Return stratified splits that keep each group whole, and train on every class."""
    if groups is None:
        groups, strata = np.arange(len(codes)), codes
    else:
        groups = np.unique(groups, return_inverse=True)[1]
        strata = group_strata(codes, groups)
    sizes = np.bincount(strata)
    n_folds = int(sizes[sizes > 1].min(initial=n_folds))
    folds = n_folds + strata.astype(np.intp)  # a group alone in its stratum is a fold by itself
    if len(dealt := np.flatnonzero(sizes[strata] > 1)):
        for fold, (_, test) in enumerate(StratifiedKFold(n_folds).split(dealt, strata[dealt])):
            folds[dealt[test]] = fold
    # A class that lies wholly in one fold cannot be left out, so its groups are never tested.
    occurs = np.zeros((int(codes.max()) + 1, folds.max() + 1), dtype=bool)
    occurs[codes, folds[groups]] = True
    confined = occurs.sum(axis=1) == 1
    folds[groups[confined[codes]]] = -1
    folds = folds[groups]
    tests = [folds == fold for fold in np.flatnonzero(np.bincount(folds[folds >= 0]))]
    return [(np.flatnonzero(~test), np.flatnonzero(test)) for test in tests]
