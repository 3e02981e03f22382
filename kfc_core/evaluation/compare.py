"""Score many combiners on the same members, which are fitted once per fold."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import pandas as pd
from sklearn.base import is_classifier
from sklearn.metrics import get_scorer
from sklearn.utils import check_consistent_length

from kfc_core.arrays import Rows
from kfc_core.base import with_distinct_names
from kfc_core.data.checks import check_sample_weight, check_target
from kfc_core.data.rows import count_rows
from kfc_core.data.splits import Split, make_splits, training_folds, with_weight
from kfc_core.ensembles.combined import Training
from kfc_core.evaluation.precomputed import (
    Precomputed,
    PrecomputedMembers,
    read_precomputed,
    split_pipeline,
)
from kfc_core.evaluation.scoring import NO_INPUTS, Candidate, Fold, Scores, by_name, make_cstep
from kfc_core.numerics.jobs import run_jobs
from kfc_core.registry import catalog
from kfc_core.registry.specs import CombinerSpec


def compare_combiners(
    model: Any,
    X: Rows,
    y: Rows,
    combiners: Any = None,
    scoring: Any = None,
    cv: Any = 5,
    *,
    groups: Rows = None,
    sample_weight: Rows = None,
    n_jobs: int | None = None,
    verbose: bool = False,
    random_state: Any = None,
    return_folds: bool = False,
) -> Any:
    """Cross-validate a model with each combiner, beside each of its members.

    In each outer fold the members' inner out-of-fold predictions and their refit are computed
    once and shared. Every score comes from rows that neither the members nor the combiner saw,
    and equals that of ``cross_val_score`` with the same splits and a seeded model.

    Parameters
    ----------
    model : KFC or Ensemble model, a Pipeline that ends in one, or None
        It is cloned. With None, ``X`` holds precomputed predictions: see `compare_predictions`.
    X, y : table of shape (rows, columns), and array-like of shape (rows,)
        The inputs, as the model takes them, and the target.
    combiners : list or dict, optional
        Names or instances; a dict's keys name the rows. By default every installed combiner of
        the task, and the model's own. The model's own name keeps its ``combiner_params``.
    scoring : str, callable, list or dict, optional
        scikit-learn scorers, where greater is better; a dict's keys name them. The first orders
        the table. By default accuracy or R².
    cv : int, float, splitter or list of splits, default=5
        The outer splits. As for the models, an int gives shuffled folds: stratified for
        classification, and grouped if ``groups`` is given. A row's copies stay together.
    groups, sample_weight : array-like of shape (rows,), optional
        Groups reach the outer and the inner folds; weights reach fitting and scoring.
    n_jobs, verbose : int and bool, optional
        How many outer folds run at once, through joblib, and whether to show a progress bar.
    random_state : int or RandomState, optional
        Seeds the outer folds. By default the model's own.
    return_folds : bool, default=False
        Whether to return a second frame too: the scores and ``time``, indexed by name and fold.

    Returns
    -------
    DataFrame
        Indexed by name, best first, with means over the folds:

        - ``kind``: "combiner" or "member";
        - ``score`` and ``std``: the first scorer's mean and standard deviation;
        - a column for each scorer of a list or a dict, named after it;
        - ``log_loss`` (lower is better) and ``roc_auc``, for classification. They are NaN where
          there are no probabilities. With over two classes the AUC is one against the rest;
        - ``time``: seconds per fold, a combiner's own, or what all members took together;
        - ``error``: why a score is missing.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.dummy import DummyClassifier
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from kfc_core import EnsembleClassifier, compare_combiners
    >>> X, y = load_iris(return_X_y=True)
    >>> model = EnsembleClassifier({"bayes": GaussianNB(), "dummy": DummyClassifier()})
    >>> table = compare_combiners(model, X, y, ["soft_vote"], random_state=0)
    >>> table["score"].round(2).to_dict()
    {'bayes': 0.95, 'soft_vote': 0.95, 'dummy': 0.33}
    """
    if model is None:
        if not isinstance(X, Precomputed):
            X, y = read_precomputed(X, y)
        model = PrecomputedMembers(X.classes is not None, random_state)
    _, last = split_pipeline(model)
    classify = is_classifier(last)
    scorers, title = _scorers(scoring, classify)
    y = check_target(y, count_rows(X), labels=classify)
    weights = check_sample_weight(sample_weight, len(y))
    seed = last.random_state if random_state is None else random_state
    options = {"stratify": classify, "random_state": seed}
    if isinstance(X, Precomputed):
        splits = make_splits(cv, X, y, groups, **options)
    else:
        splits = training_folds(cv, X, y, groups, **options).splits
    splits = with_weight(splits, weights, tested=True)
    if not splits:
        raise ValueError(f"n_samples={len(y)} leaves no rows to score: no class has two.")

    csteps = _csteps(last, combiners)
    extra = {"log_loss": _log_loss, "roc_auc": Candidate.roc_auc} if classify else {}
    every = scorers | {name: scorer for name, scorer in extra.items() if name not in scorers}
    data = Training(X, y, weights, groups)
    jobs = [(model, csteps, data, split, every) for split in splits]
    progress = "Comparing combiners" if verbose else None
    done = run_jobs(_score_split, jobs, n_jobs=n_jobs, progress=progress)
    rows = {name: [scores[name] for scores in done] for name in done[0]}
    if combiners is None:  # nobody asked for those that this table cannot serve
        rows = {name: row for name, row in rows.items() if NO_INPUTS not in row[0].get("error", "")}
    table, folds = _tables(rows, list(scorers), list(extra))
    table.attrs["scoring"] = title
    return (table, folds) if return_folds else table


def compare_predictions(
    P: Rows,
    y: Rows,
    combiners: Any = None,
    scoring: Any = None,
    cv: Any = 5,
    *,
    task: str | None = None,
    inputs: Rows = None,
    **options: Any,
) -> Any:
    """Cross-validate each combiner on predictions that you already have.

    The members must not have been fitted on these rows. The other parameters, with ``groups``,
    ``sample_weight`` and the other ``options``, and the result are those of `compare_combiners`.

    Parameters
    ----------
    P : array, frame or dict
        Labels or values of shape (rows, members), or probabilities of shape (rows, members,
        classes) in sorted class order. A frame's columns or a dict's keys name the members. With
        two classes, (rows, members) may hold the second class's probability. A member may be
        absent (None, NaN). Its own score then counts the training rows' mean or prior for it.
    task : {"classification", "regression"}, optional
        By default regression if ``y`` or ``P`` holds fractions that are no such probabilities. It
        is needed for whole numbers, unless there are just two.
    inputs : table of shape (rows, columns), optional
        The rows' inputs. Without them, combiners that look at inputs are left out.

    Examples
    --------
    >>> import numpy as np
    >>> from kfc_core import compare_predictions
    >>> y = np.linspace(0, 9, 50)
    >>> table = compare_predictions({"high": y + 1, "low": y - 1}, y, ["mean"])
    >>> table.index[0], round(float(table["score"].iloc[0]), 2)
    ('mean', 1.0)
    """
    given, y = read_precomputed(P, y, task)
    if inputs is not None:
        check_consistent_length(given.P, inputs)
    given = replace(given, inputs=inputs)
    return compare_combiners(None, given, y, combiners, scoring, cv, **options)


def _csteps(model: Any, combiners: Any) -> dict[str, Any]:
    """Return each combiner's C-step by name. The model's own keeps its parameters."""
    if combiners is None:
        combiners = catalog.distinct_names(CombinerSpec, model._task)
        combiners = combiners + ([] if isinstance(model.combiner, str | None) else [model.combiner])
    csteps = {}
    for name, given in by_name(combiners).items():
        is_models = given is model.combiner or (isinstance(given, str) and given == model.combiner)
        params = model.combiner_params if is_models else None
        csteps[name] = make_cstep(given, params, model._task, model.random_state)
    return csteps


def _score_split(
    model: Any, csteps: dict[str, Any], data: Training, split: Split, scorers: Any
) -> dict[Any, Scores]:
    """Return the scores of each combiner and member."""
    train, test = map(data.take, split)
    fold = Fold(model, csteps.values(), train, test, scorers)
    found = {}
    for name, cstep in csteps.items():
        found[name] = fold.score_combiner(cstep) | {"kind": "combiner"}
    for index, name in enumerate(fold.model.member_names_):
        label = f"{name} (member)" if name in found else name
        found[label] = fold.score_member(index) | {"kind": "member"}
    return found


def _scorers(scoring: Any, classify: bool) -> tuple[dict[str, Any], str]:
    """Return the scorers by the names of their columns, and what to call the first in a plot."""
    if not isinstance(scoring, list | tuple | set | Mapping):
        scorer = get_scorer(scoring or ("accuracy" if classify else "r2"))
        return {"score": scorer}, _scoring_name(scoring or ("accuracy" if classify else "R²"))
    if not isinstance(scoring, Mapping):
        listed = sorted(scoring, key=_scoring_name) if isinstance(scoring, set) else scoring
        scoring = with_distinct_names([(_scoring_name(scorer), scorer) for scorer in listed])
    if not scoring or scoring.keys() & {"kind", "score", "std", "time", "error"}:
        raise ValueError(
            "scoring needs one scorer or more, and none named kind, score, std, time or error. "
            f"Got {list(scoring)}: a dict gives them other names."
        )
    return {name: get_scorer(scorer) for name, scorer in scoring.items()}, next(iter(scoring))


def _scoring_name(scoring: Any) -> str:
    return scoring if isinstance(scoring, str) else getattr(scoring, "__name__", "scorer")


def _log_loss(candidate: Candidate, X: Rows, y: Rows, sample_weight: Rows = None) -> float:
    return candidate.log_loss(X, y, sample_weight) if candidate.soft else float("nan")


def _tables(
    rows: dict[Any, list[Scores]], scorers: list[str], extra: list[str]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the table of means, best first, and that of the folds."""
    names = pd.Index(list(rows), name="name", tupleize_cols=False)
    columns = list(dict.fromkeys(["score", *scorers, *extra, "time"]))
    records = [fold | {"score": fold.get(scorers[0])} for row in rows.values() for fold in row]
    n_folds = len(records) // len(names)
    index = pd.MultiIndex.from_product([names, range(n_folds)], names=["name", "fold"])
    folds = pd.DataFrame(records, index, columns, dtype=float)
    cube = folds.to_numpy().reshape(len(names), n_folds, -1)
    table = pd.DataFrame(cube.mean(axis=1), names, columns)
    if extra and "roc_auc" not in scorers:  # a fold of one class has none, and is no failure
        table["roc_auc"] = pd.DataFrame(cube[..., columns.index("roc_auc")], names).mean(axis=1)
    table.insert(0, "kind", [row[0]["kind"] for row in rows.values()])
    table.insert(2, "std", cube[..., 0].std(axis=1))
    errors = [[fold["error"] for fold in row if "error" in fold] for row in rows.values()]
    table["error"] = [found[0] if found else None for found in errors]
    if all(errors) and table[scorers].isna().all(axis=None):
        raise ValueError(f"Nothing could be scored. {errors[-1][0]}")
    if extra:  # decides between equal scores, as accuracies are when a class is rare
        table = table.sort_values("log_loss", kind="stable")
    return table.sort_values("score", ascending=False, kind="stable"), folds
