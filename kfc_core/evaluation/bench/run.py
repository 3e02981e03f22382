"""`benchmark_combiners`: every combiner on every table."""

import numbers
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_scalar

from kfc_core.combining.cstep import CStep
from kfc_core.ensembles.cache import Key, cached, key_of
from kfc_core.evaluation.bench.report import BEST_MEMBER, Benchmark
from kfc_core.evaluation.bench.scoring import METRICS, Scorer
from kfc_core.evaluation.bench.suite import suite
from kfc_core.evaluation.bench.tables import Table, read_tables
from kfc_core.evaluation.candidates import describe
from kfc_core.evaluation.compare import by_name
from kfc_core.numerics.jobs import run_jobs
from kfc_core.registry import catalog
from kfc_core.registry.resolver import resolve
from kfc_core.registry.specs import TASKS, CombinerSpec

_NO_INPUTS = "It looks at the rows' inputs, and this table has none that can be read as numbers."


@dataclass(frozen=True)
class _Entry:
    """A combiner's C-step and the key of its scores, or why it could not be made."""

    cstep: CStep | None = None
    key: Key | None = None
    anew: bool = False
    error: str | None = None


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
    n_jobs : int, optional
        Tables run at once, through joblib.
    verbose : bool, default=False
        Show a progress bar.
    random_state : int, default=0
        Seeds the split of ``(X, y)``, the folds and the combiners.

    Returns
    -------
    Benchmark
        Print it for the report. Its ``scores`` are a frame with a row per table, combiner and
        metric.

    See Also
    --------
    compare_combiners : Cross-validates the combiners on one table.
    kfc_core.plots.RankDisplay : Draws the mean ranks.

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
    for own in entries.values():
        own |= {name: replace(own[name], anew=True) for name in own.keys() & set(rescore)}
    jobs = [
        (table, entries[table.task], folder, table.key() if folder else None)
        for table in read
        if table.task in entries
    ]
    if not jobs:
        raise ValueError("None of these combiners serves the task of any of these tables.")
    done = run_jobs(_score_table, jobs, n_jobs=n_jobs, progress="Tables" if verbose else None)
    scores = pd.DataFrame([row for rows in done for row in rows])
    if combiners is None:  # nobody asked for those that these tables cannot serve
        lacking = (scores["error"] == _NO_INPUTS).groupby([scores["task"], scores["combiner"]])
        scores = scores[~lacking.transform("any")].reset_index(drop=True)
    return Benchmark(scores, baseline)


def cache_folder(given: bool | str | PathLike[str]) -> Path | None:
    """Return the folder that the argument ``cache`` means."""
    if given is True:
        from platformdirs import user_cache_path

        return user_cache_path("kfc", appauthor=False) / "bench"
    return Path(given).expanduser() if given else None


def _entries(
    combiners: Any, tasks: set[str], seed: int, baseline: str | None
) -> dict[str, dict[str, _Entry]]:
    """Return the combiners by name, for each task that any of them serves."""
    given = None if combiners is None else by_name(combiners)
    if given is not None and BEST_MEMBER in given:
        raise ValueError(f"The name {BEST_MEMBER!r} is taken by the report. Choose another.")
    entries = {}
    for task in tasks:
        if given is None:
            own = {name: name for name in catalog.distinct_names(CombinerSpec, task)}
        elif not (own := {name: one for name, one in given.items() if task in tasks_of(one)}):
            continue
        default = Benchmark.AVERAGES[task]
        if baseline and baseline not in (given or {}) and baseline != BEST_MEMBER:
            own |= {baseline: baseline} if task in tasks_of(baseline) else {}
        if baseline not in (*own, BEST_MEMBER):
            own.setdefault(default, default)
        entries[task] = {name: _entry(one, task, seed) for name, one in own.items()}
    return entries


def tasks_of(combiner: Any) -> list[str]:
    """Return the tasks that a name or an instance serves. An unknown name is refused."""
    if isinstance(combiner, str):
        specs = catalog.named(CombinerSpec, combiner) or [catalog.find(CombinerSpec, combiner)]
    elif own := getattr(combiner, "task", None):
        return [own]
    elif not (specs := catalog.declarations_of(CombinerSpec, type(combiner))):
        reads = getattr(type(combiner), "reads", None)
        fixed = TASKS[1:] if reads == "values" else TASKS[:1]
        return list(fixed if isinstance(reads, str) else TASKS)
    return [task for task in TASKS if any(task in spec.categories for spec in specs)]


def _entry(combiner: Any, task: str, seed: int) -> _Entry:
    try:
        # An instance, unlike a name from CombinerFactory.register, reaches the workers.
        made = resolve(CombinerSpec, combiner, category=task)
    except Exception as error:
        return _Entry(error=describe(error))
    cstep = CStep(made, None, task, random_state=seed)
    return _Entry(cstep, key_of(cstep) if isinstance(combiner, str) else None)


def _score_table(
    table: Table, entries: dict[str, _Entry], folder: Path | None, key: Key | None
) -> list[dict[str, Any]]:
    """Return a row for each combiner and metric."""
    try:
        scorer = Scorer(table.predictions(folder, key), table.task)
    except Exception as error:
        error.add_note(f"This happened on the table {table.name!r}.")
        raise
    best = scorer.best_member()
    results: dict[str, dict[str, Any]] = {BEST_MEMBER: best}
    for name, entry in entries.items():
        if entry.cstep is None:
            results[name] = {"error": entry.error}
            continue
        try:
            both = key and entry.key and key + entry.key
            score = partial(scorer.combiner, entry.cstep)
            results[name] = cached(folder, both, score, anew=entry.anew)[0]
        except Exception as error:
            lacking = entry.cstep.needs_inputs and scorer.inputs[0] is None
            results[name] = {"error": _NO_INPUTS if lacking else describe(error)}
    return [
        {
            "table": table.name,
            "task": table.task,
            "metric": metric,
            "combiner": name,
            "loss": (loss := result.get(metric, np.nan)),
            "ratio": np.divide(*np.maximum([loss, best[metric]], scorer.resolution())),
            "seconds": result.get("seconds", np.nan),
            "error": result.get("error"),
        }
        for metric in METRICS[table.task]
        for name, result in results.items()
        if metric in result or "error" in result
    ]
