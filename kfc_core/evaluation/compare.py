"""Score many combiners on the same members, which are fitted once per fold."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_classifier
from sklearn.metrics import get_scorer
from sklearn.utils import ClassifierTags, RegressorTags, Tags, check_consistent_length

from kfc_core.arrays import Rows
from kfc_core.base import numbered
from kfc_core.combining.cstep import CStep
from kfc_core.data.checks import check_sample_weight, check_target
from kfc_core.data.rows import count_rows
from kfc_core.data.splits import make_splits, training_folds, with_weight
from kfc_core.data.table import TableEncoder
from kfc_core.ensembles.combined import CombinedEstimator, MemberOutputs, Needs, Training
from kfc_core.evaluation.candidates import Outcome, describe, score_fold
from kfc_core.evaluation.precomputed import Precomputed, read_precomputed, split_pipeline
from kfc_core.numerics.jobs import run_jobs
from kfc_core.registry import catalog
from kfc_core.registry.resolver import resolve
from kfc_core.registry.specs import CombinerSpec

_SEVERAL = list | tuple | set | Mapping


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
    X : table of shape (rows, columns)
        The inputs, as the model takes them.
    y : array-like of shape (rows,)
        The target.
    combiners : list or dict, optional
        Names or instances; a dict's keys name the rows. By default every installed combiner of
        the task, and the model's own. The model's own name keeps its ``combiner_params``.
    scoring : str, callable, list or dict, optional
        scikit-learn scorers, where greater is better; a dict's keys name them. The first orders
        the table. By default accuracy or R².
    cv : int, float, splitter or list of splits, default=5
        The outer splits. As for the models, an int gives shuffled folds: stratified for
        classification, and grouped if ``groups`` is given or many rows are copies.
    groups, sample_weight : array-like of shape (rows,), optional
        Groups reach the outer and the inner folds; weights reach fitting and scoring.
    n_jobs : int, optional
        Outer folds run at once, through joblib.
    verbose : bool, default=False
        Show a progress bar.
    random_state : int or RandomState, optional
        Seeds the outer folds. By default the model's own.
    return_folds : bool, default=False
        Whether to return the scores of each fold too.

    Returns
    -------
    table : DataFrame
        Indexed by name, best first, with means over the folds:

        - ``kind``: "combiner" or "member";
        - ``score`` and ``std``: the first scorer's mean and standard deviation;
        - a column for each scorer of a list or a dict, named after it;
        - ``log_loss`` (lower is better) and ``roc_auc``, for classification. They are NaN where
          there are no probabilities. With over two classes the AUC is one against the rest;
        - ``time``: seconds per fold, a combiner's own, or what all members took together;
        - ``error``: why a score is missing.
    folds : DataFrame
        With ``return_folds``: the scores and ``time``, indexed by name and fold.

    See Also
    --------
    compare_predictions : The same for predictions that you already have.
    kfc_core.plots.ComparisonDisplay : Plots the table.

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
    {'bayes': 0.96, 'soft_vote': 0.96, 'dummy': 0.33}
    """
    if model is None:
        if not isinstance(X, Precomputed):
            X, y = read_precomputed(X, y)
        model = _PrecomputedMembers(X.classes is not None, random_state)
    head, last = split_pipeline(model)
    classify = is_classifier(last)
    scorers = _scorers(scoring, classify)
    y = check_target(y, count_rows(X), labels=classify)
    weights = check_sample_weight(sample_weight, len(y))
    table = X, y, weights, groups
    seed = last.random_state if random_state is None else random_state
    options = {"stratify": classify, "random_state": seed}
    if isinstance(X, Precomputed):
        splits = make_splits(cv, X, y, groups, **options)
    else:
        splits = training_folds(cv, X, y, groups, **options).splits
    splits = with_weight(splits, weights, tested=True)
    if not splits:
        raise ValueError(f"n_samples={len(y)} leaves no rows to score: no class has two.")

    csteps, refused = _csteps(last, combiners, None if head is not None else _no_inputs(X))
    jobs = [(model, csteps, table, split, scorers) for split in splits]
    title = "Comparing combiners" if verbose else None
    by_combiner, by_member = zip(
        *run_jobs(score_fold, jobs, n_jobs=n_jobs, progress=title), strict=True
    )
    outcomes = {name: [fold[name] for fold in by_combiner] for name in csteps}
    outcomes |= {name: [Outcome(error=error)] * len(splits) for name, error in refused.items()}
    kinds = ["combiner"] * len(outcomes) + ["member"] * len(by_member[0])
    for name in by_member[0]:
        label = f"{name} (member)" if name in outcomes else name
        outcomes[label] = [fold[name] for fold in by_member]
    result, folds = _tables(outcomes, kinds, list(scorers), classify)
    if isinstance(scoring, _SEVERAL):
        result.attrs["scoring"] = next(iter(scorers))
    else:
        result.attrs["scoring"] = _scoring_name(scoring or ("accuracy" if classify else "R²"))
    return (result, folds) if return_folds else result


def compare_predictions(
    P: Rows,
    y: Rows,
    combiners: Any = None,
    scoring: Any = None,
    cv: Any = 5,
    *,
    task: str | None = None,
    inputs: Rows = None,
    groups: Rows = None,
    sample_weight: Rows = None,
    n_jobs: int | None = None,
    verbose: bool = False,
    random_state: Any = None,
    return_folds: bool = False,
) -> Any:
    """Cross-validate each combiner on predictions that you already have.

    The members must not have been fitted on these rows. Other parameters, and the result, are
    those of `compare_combiners`.

    Parameters
    ----------
    P : array, frame or dict
        Labels or values of shape (rows, members), or probabilities of shape (rows, members,
        classes) in sorted class order. A frame's columns or a dict's keys name the members. With
        two classes, (rows, members) may hold the second class's probability. A member may be
        absent (None, NaN). Its own score then counts the training rows' mean or prior for it.
    y : array-like of shape (rows,)
        The target.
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
    return compare_combiners(
        None,
        replace(given, inputs=inputs),
        y,
        combiners,
        scoring,
        cv,
        groups=groups,
        sample_weight=sample_weight,
        n_jobs=n_jobs,
        verbose=verbose,
        random_state=random_state,
        return_folds=return_folds,
    )


class _PrecomputedMembers(CombinedEstimator):
    """Members that need no fit: the table, a `Precomputed`, holds their predictions."""

    combiner = combiner_params = n_jobs = None

    def __init__(self, classify: bool, random_state: Any) -> None:
        self.classify = classify
        self.random_state = random_state

    def _check_training(self, X: Rows, y: Rows, sample_weight: Rows, groups: Rows) -> Training:
        if self.classify:
            self.classes_ = X.classes
        return Training(X, y, sample_weight, groups)

    def _fit_members(self, data: Training, needs: Needs) -> MemberOutputs:
        self.member_names_ = data.X.names
        if needs.inputs:
            self.encoder_ = TableEncoder().fit(data.X.inputs)
        return self._predict_members(data.X, needs)

    def _predict_members(self, X: Rows, needs: Needs) -> MemberOutputs:
        inputs = self.encoder_.transform(X.inputs) if needs.inputs else None
        return MemberOutputs({kind: X.read(kind) for kind in needs.reads}, inputs)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if self.classify:
            return replace(tags, estimator_type="classifier", classifier_tags=ClassifierTags())
        return replace(tags, estimator_type="regressor", regressor_tags=RegressorTags())


def _no_inputs(X: Rows) -> str | None:
    """Return why a combiner cannot look at these rows' inputs, or None if it can."""
    if isinstance(X, Precomputed) and X.inputs is None:
        return "This combiner looks at the rows' inputs: pass them as inputs=."
    try:
        TableEncoder().fit(X.inputs if isinstance(X, Precomputed) else X)
    except (TypeError, ValueError) as error:
        return f"This combiner looks at the rows' inputs, which must be a table. {error}"
    return None


def _csteps(
    model: CombinedEstimator, combiners: Any, no_inputs: str | None
) -> tuple[dict[str, CStep], dict[str, str]]:
    """Return a C-step for each usable combiner, and the reason against each other one."""
    csteps, refused = {}, {}
    for name, given in by_name(_installed(model) if combiners is None else combiners).items():
        own = given is model.combiner or (isinstance(given, str) and given == model.combiner)
        params = model.combiner_params if own else None
        try:
            # An instance, unlike a name from CombinerFactory.register, reaches the workers.
            made = resolve(CombinerSpec, given, params, category=model._task)
            cstep = CStep(made, None, model._task, random_state=model.random_state)
            needs_inputs = cstep.needs_inputs
        except Exception as error:
            refused[name] = describe(error)
            continue
        if not (needs_inputs and no_inputs):
            csteps[name] = cstep
        elif combiners is not None:
            refused[name] = no_inputs
    return csteps, refused


def _installed(model: CombinedEstimator) -> list[Any]:
    names = catalog.distinct_names(CombinerSpec, model._task)
    return names + ([] if isinstance(model.combiner, str | None) else [model.combiner])


def by_name(combiners: Any) -> dict[str, Any]:
    """Return one combiner, a list of them or of (name, combiner), or a dict, as a dict."""
    if isinstance(combiners, Mapping):
        return dict(combiners)
    single = isinstance(combiners, str) or not np.iterable(combiners)
    names, items = [], []
    for item in [combiners] if single else combiners:
        if isinstance(item, tuple) and len(item) == 2:
            name, item = item
        else:
            name = item if isinstance(item, str) else _declared_name(item)
        names.append(name)
        items.append(item)
    return dict(zip(numbered(names), items, strict=True))


def _declared_name(combiner: Any) -> str:
    specs = catalog.declarations_of(CombinerSpec, type(combiner))
    return next((s.name for s in specs if s.load() is type(combiner)), type(combiner).__name__)


def _scorers(scoring: Any, classify: bool) -> dict[str, Any]:
    """Return the scorers by the names of their columns."""
    if not isinstance(scoring, _SEVERAL):
        return {"score": get_scorer(scoring or ("accuracy" if classify else "r2"))}
    if not isinstance(scoring, Mapping):
        listed = sorted(scoring, key=_scoring_name) if isinstance(scoring, set) else scoring
        scoring = dict(zip(numbered(map(_scoring_name, listed)), listed, strict=True))
    if not scoring or scoring.keys() & {"kind", "score", "std", "time", "error"}:
        raise ValueError(
            "scoring needs one scorer or more, and none named kind, score, std, time or error. "
            f"Got {list(scoring)}: a dict gives them other names."
        )
    return {name: get_scorer(one) for name, one in scoring.items()}


def _scoring_name(scoring: Any) -> str:
    return scoring if isinstance(scoring, str) else getattr(scoring, "__name__", "scorer")


def _tables(
    outcomes: dict[Any, list[Outcome]], kinds: list[str], scorers: list[str], classify: bool
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the table of means, best first, and that of the folds."""
    names = pd.Index(list(outcomes), name="name", tupleize_cols=False)
    extra = ["log_loss", "roc_auc"] if classify else []
    columns = list(dict.fromkeys(["score", *scorers, *extra, "time"]))
    records = [
        one.scores | {"score": one.scores.get(scorers[0]), "time": one.seconds}
        for each in outcomes.values()
        for one in each
    ]
    n_folds = len(records) // len(names)
    index = pd.MultiIndex.from_product([names, range(n_folds)], names=["name", "fold"])
    folds = pd.DataFrame(records, index, columns, dtype=float)
    cube = folds.to_numpy().reshape(len(names), n_folds, -1)
    table = pd.DataFrame(cube.mean(axis=1), names, columns)
    if classify and "roc_auc" not in scorers:  # a fold of one class has none, and is no failure
        table["roc_auc"] = pd.DataFrame(cube[..., columns.index("roc_auc")], names).mean(axis=1)
    table.insert(0, "kind", kinds)
    table.insert(2, "std", cube[..., 0].std(axis=1))
    errors = [[one.error for one in each if one.error] for each in outcomes.values()]
    table["error"] = [found[0] if found else None for found in errors]
    if all(errors) and table[scorers].isna().all(axis=None):
        raise ValueError(f"Nothing could be scored. {errors[-1][0]}")
    if classify:  # decides between equal scores, as accuracies are when a class is rare
        table = table.sort_values("log_loss", kind="stable")
    return table.sort_values("score", ascending=False, kind="stable"), folds
