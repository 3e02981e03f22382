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
    scores = (
        encode_votes(np.ravel(model.predict(X)), classes)[0]
        if hard
        else aligned_proba(model, X, classes)
    )
    if not scores.min() >= 0:
        raise ValueError(f"{type(model).__name__} gave a missing label or probability (NaN).")
    return scores


def out_of_fold_scores(
    classifier: Any,
    fitted: Any,
    cv: Any,
    X: Rows,
    y: Array,
    groups: Rows,
    *,
    hard: bool = False,
    verbose: bool = False,
    n_jobs: int | None = None,
) -> tuple[Array, Array]:
    """Return held-out scores of the training rows, in row order, and those rows' class codes.

    With a number of folds, a class that no fold can leave out is scored by ``fitted``, the model
    of all rows. With a splitter, rows that it never tests are left out.
    """
    codes, classes = encode_votes(y)
    tests, parts = [], []
    if isinstance(cv, numbers.Integral) and int(cv) >= 2:
        folds = _fold_numbers(int(cv), codes, groups)
        masks = [folds == fold for fold in np.unique(folds[folds >= 0])]
        splits = [(np.flatnonzero(~mask), np.flatnonzero(mask)) for mask in masks]
        if len(kept := np.flatnonzero(folds < 0)):
            tests.append(kept)
            parts.append(read_scores(fitted, take_rows(X, kept), classes, hard=hard))
    else:
        splits = make_folds(cv, X, y, groups, stratify=True, random_state=0).splits
    jobs = [(classifier, X, y, train, test, classes, hard) for train, test in splits]
    parts += run_jobs(
        _score_fold, jobs, n_jobs=n_jobs, progress="Fitting folds" if verbose else None
    )
    rows = np.concatenate([*tests, *(test for _, test in splits)])
    if not (counts := np.bincount(codes[rows], minlength=len(classes))).all():
        raise ValueError(f"cv tests no row of the class {classes.tolist()[counts.argmin()]!r}.")
    order = np.argsort(rows)
    return np.concatenate(parts)[order], codes[rows[order]]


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


def _fold_numbers(n_folds: int, codes: Array, groups: Array | None) -> Array:
    """Return each row's unshuffled stratified fold, or -1 if every fold must train on it."""
    strata = codes if groups is None else group_strata(codes, groups)
    sizes = np.bincount(strata)
    folds = np.full(len(strata), -1)
    if len(free := np.flatnonzero(sizes[strata] > 1)):
        splitter = StratifiedKFold(min(n_folds, int(sizes[sizes > 1].min())))
        for fold, (_, test) in enumerate(splitter.split(free, strata[free])):
            folds[free[test]] = fold
    return folds if groups is None else folds[groups]
