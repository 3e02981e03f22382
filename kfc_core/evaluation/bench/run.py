"""`benchmark_combiners`: every combiner on every table."""

import numbers
from collections.abc import Collection, Mapping
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import make_scorer, mean_absolute_error, root_mean_squared_error
from sklearn.utils import check_scalar

from kfc_core.ensembles.cache import Key, cached, key_of
from kfc_core.evaluation.bench.predictions import read_table
from kfc_core.evaluation.bench.report import AVERAGES, BEST_MEMBER, Benchmark
from kfc_core.evaluation.bench.suite import suite
from kfc_core.evaluation.bench.tables import Table, read_tables
from kfc_core.evaluation.precomputed import PrecomputedMembers
from kfc_core.evaluation.scoring import NO_INPUTS, Candidate, Fold, Scores, by_name, make_cstep
from kfc_core.numerics.jobs import run_jobs
from kfc_core.registry import catalog
from kfc_core.registry.specs import TASKS, CombinerSpec

#: Each task's metrics. All are losses, so that they can be compared as ratios.
_METRICS: dict[str, dict[str, Any]] = {
    "classification": {
        "log_loss": partial(Candidate.log_loss, least=1e-15),
        "error_rate": lambda candidate, X, y: np.mean(candidate.predict(X) != y),
    },
    "regression": {
        "rmse": make_scorer(root_mean_squared_error),
        "mae": make_scorer(mean_absolute_error),
    },
}
#: By name: a combiner's C-step, or why it has none, and the key of its scores if they are cached.
Entries = dict[str, tuple[Any, Key | None]]


def benchmark_combiners(
    tables: Any = None,
    combiners: Any = None,
    *,
    members: Any = None,
    task: str | Mapping[Any, str] | None = None,
    baseline: str | None = None,
    cv: Any = 5,
    cache: bool | str | PathLike[str] = True,
    rescore: Collection[str] = (),
    n_jobs: int | None = None,
    verbose: bool = False,
    random_state: int = 0,
) -> Benchmark:
    """Score combiners on many tables, and test which differences are beyond noise.

    On each table the members are fitted once per fold. A combiner learns from their out-of-fold
    predictions, and is scored on test rows that neither it nor they saw. A combiner that fails on
    a table loses only that table.

    Parameters
    ----------
    tables : dict or list, optional
        By name, each ``(X, y)``, of which a quarter is held out; your own split, as ``(X_train,
        X_test, y_train, y_test)``; or `MemberPredictions`. By default scikit-learn's five tables,
        and with the extra ``bench`` twenty more.
    combiners : list or dict, optional
        Names, instances or (name, instance) pairs; a dict's keys name the rows. Each is scored on
        the tasks that it serves. By default every installed combiner.
    members : list or dict of estimators, optional
        They get each table untouched: the classifiers those for classification, and the regressors
        the others. By default seven different learners, or with the extra ten, on encoded columns.
    task : {"classification", "regression"}, or a dict of these by table, optional
        By default that of the members, if they have only one. Otherwise a target of fractions, or
        of more than 20 distinct whole numbers, means regression. Of the default tables, it keeps
        those of this task.
    baseline : str, optional
        The row against which wins and losses are counted. By default the plain average,
        ``soft_vote`` or ``mean``, which is then always scored.
    cv : int, splitter or list of splits, default=5
        The members' folds, within the training rows.
    cache : bool or path, default=True
        Where to keep the predictions, with the tables' rows, and the scores of combiners given by
        name. True means ``kfc/bench`` in your cache folder. An entry is made again when it is
        damaged, or its table, its parameters or the source of a package behind it has changed.
    rescore : list of str, optional
        Rows to score anew even if their scores are in the cache.
    n_jobs, verbose : int and bool, optional
        How many tables run at once, through joblib, and whether to show a progress bar.
    random_state : int, default=0
        Seeds the split of ``(X, y)``, the folds and the combiners.

    Returns
    -------
    Benchmark
        Print it for the report.

    Examples
    --------
    >>> from sklearn.datasets import load_iris, load_wine
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> from kfc_core import benchmark_combiners
    >>> tables = {"iris": load_iris(return_X_y=True), "wine": load_wine(return_X_y=True)}
    >>> members = [GaussianNB(), DecisionTreeClassifier(random_state=0)]
    >>> result = benchmark_combiners(tables, ["soft_vote"], members=members, cache=False)
    >>> sorted(result.summary("log_loss").index)
    ['best single member', 'soft_vote']
    """
    check_scalar(random_state, "random_state", numbers.Integral, min_val=0)
    read = read_tables(suite() if tables is None else tables, members, task, cv, random_state)
    folder = cache_folder(cache)
    entries = _entries(combiners, {table.task for table in read}, random_state, baseline)
    jobs = [
        (table, entries[table.task], set(rescore), folder, table.key() if folder else None)
        for table in read
        if table.task in entries
    ]
    if not jobs:
        raise ValueError("None of these combiners serves the task of any of these tables.")
    done = run_jobs(_score_table, jobs, n_jobs=n_jobs, progress="Tables" if verbose else None)
    scores = pd.DataFrame([row for rows in done for row in rows])
    if combiners is None:  # nobody asked for those that these tables cannot serve
        lacking = scores["error"].fillna("").str.startswith(NO_INPUTS)
        lacking = lacking.groupby([scores["task"], scores["combiner"]]).transform("any")
        scores = scores[~lacking].reset_index(drop=True)
    return Benchmark(scores, baseline)


def cache_folder(given: bool | str | PathLike[str]) -> Path | None:
    """Return the folder that the argument ``cache`` means."""
    if given is True:
        from platformdirs import user_cache_path

        return user_cache_path("kfc", appauthor=False) / "bench"
    return Path(given).expanduser() if given else None


def _entries(combiners: Any, tasks: set[str], seed: int, baseline: Any) -> dict[str, Entries]:
    """Return the combiners by name, for each task that any of them serves."""
    given = None if combiners is None else by_name(combiners)
    if given is not None and BEST_MEMBER in given:
        raise ValueError(f"The name {BEST_MEMBER!r} is taken by the report. Choose another.")
    entries: dict[str, Entries] = {}
    for task in tasks:
        if given is None:
            chosen = {name: name for name in catalog.distinct_names(CombinerSpec, task)}
        else:
            chosen = {name: item for name, item in given.items() if task in tasks_of(item)}
        if not chosen:
            continue
        if baseline and baseline not in (given or {}) and baseline != BEST_MEMBER:
            chosen |= {baseline: baseline} if task in tasks_of(baseline) else {}
        if baseline not in (*chosen, BEST_MEMBER):
            chosen.setdefault(AVERAGES[task], AVERAGES[task])
        entries[task] = {}
        for name, combiner in chosen.items():
            cstep = make_cstep(combiner, None, task, seed)
            entries[task][name] = cstep, key_of(cstep) if isinstance(combiner, str) else None
    return entries


def tasks_of(combiner: Any) -> list[str]:
    """Return the tasks that a name or an instance serves. An unknown name is refused."""
    if isinstance(combiner, str):
        specs = catalog.named(CombinerSpec, combiner) or [catalog.find(CombinerSpec, combiner)]
    elif stated := getattr(combiner, "task", None):
        return [stated]
    elif not (specs := catalog.declarations_of(CombinerSpec, type(combiner))):
        reads = getattr(type(combiner), "reads", None)
        fixed = TASKS[1:] if reads == "values" else TASKS[:1]
        return list(fixed if isinstance(reads, str) else TASKS)
    return [task for task in TASKS if any(task in spec.categories for spec in specs)]


def _score_table(
    table: Table, entries: Entries, rescore: set[str], folder: Path | None, key: Key | None
) -> list[dict[str, Any]]:
    """Return a row for each combiner and metric."""
    try:
        train, test = read_table(table.predictions(folder, key), table.task)
    except Exception as error:
        error.add_note(f"This happened on the table {table.name!r}.")
        raise
    classify, metrics = table.task == "classification", _METRICS[table.task]
    model = PrecomputedMembers(classify)

    def score(cstep: Any) -> Scores:
        scores = Fold(model, [cstep], train, test, metrics).score_combiner(cstep)
        if "error" in scores:
            raise RuntimeError(scores["error"])  # so that no failure is cached
        return scores

    on_train, on_test = (Fold(model, [], train, part, metrics) for part in (train, test))
    losses = pd.DataFrame(map(on_train.score_member, range(len(train.X.names))))
    best = {metric: on_test.score_member(losses[metric].argmin())[metric] for metric in metrics}
    results: dict[str, Scores] = {BEST_MEMBER: best}
    for name, (cstep, own_key) in entries.items():
        try:
            both = key and own_key and key + own_key
            results[name], _ = cached(folder, both, partial(score, cstep), anew=name in rescore)
        except Exception as error:
            results[name] = {"error": str(error)}
    # The least loss that a ratio counts, so that one perfect score decides no mean. For
    # classification that is half an error, or half a nat, in all the test rows.
    least = 0.5 / len(test.y) if classify else 1e-12 * (np.abs(test.y).max() or 1)
    return [
        {
            "table": table.name,
            "task": table.task,
            "metric": metric,
            "combiner": name,
            "loss": (loss := result.get(metric, np.nan)),
            "ratio": np.divide(*np.maximum([loss, best[metric]], least)),
            "seconds": result.get("time", np.nan),
            "error": result.get("error"),
        }
        for metric in metrics
        for name, result in results.items()
        if "error" in result or not np.isnan(result[metric])
    ]
