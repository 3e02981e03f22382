"""Stacked generalisation over any scikit-learn estimators, with any combiner."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin, clone, is_classifier, is_regressor
from sklearn.dummy import DummyClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import Bunch, Tags, get_tags

from kfc_core.arrays import Array, Rows
from kfc_core.base import numbered
from kfc_core.estimators.combined import (
    CombinedEstimator,
    MemberOutputs,
    Needs,
    Training,
    gather_folds,
    layout_rows,
)
from kfc_core.estimators.diagram import MemberDiagram
from kfc_core.folds.rows import take_rows
from kfc_core.folds.splits import Folds, is_share
from kfc_core.inputs.labels import classes_of, stack_labels
from kfc_core.inputs.table import TableEncoder
from kfc_core.members.fitting import fit_weighted, weight_keyword
from kfc_core.members.reading import read_member
from kfc_core.parallel import run_jobs


@contextmanager
def _blaming(name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        error.add_note(f"This happened in the ensemble's member {name!r}.")
        raise


def _fit_member(
    name: str,
    member: Any,
    table: tuple[Rows, Array, Array | None, Rows],
    train: Array | None,
    test: Array | None,
    reads: Collection[str],
    classes: Array | None,
    keep: bool,
) -> tuple[Any, dict[str, Array]]:
    """Fit a clone on ``train``. Return it if it is to be kept, and its predictions for ``test``.

    ``table`` holds X, y, the weights and the groups.
    """
    X, y, weights, groups = (take_rows(part, train) for part in table)
    # An early fold in time order may hold one class, which many classifiers refuse.
    if not keep and classes is not None and not _is_frozen(member) and (y == y[0]).all():
        member = DummyClassifier()
    with _blaming(name):
        fitted = fit_weighted(clone(member), X, y, weights, groups)
        read = (
            {} if test is None else read_member(fitted, take_rows(table[0], test), reads, classes)
        )
    return fitted if keep else None, read


def _is_pair(item: Any) -> bool:
    return isinstance(item, list | tuple) and len(item) == 2


def _class_name(member: Any) -> str:
    model = member.estimator if _is_frozen(member) else member
    return type(model[-1] if isinstance(model, Pipeline) else model).__name__.lower()


def _is_frozen(member: Any) -> bool:
    return isinstance(member, FrozenEstimator)


def _has_tags(member: Any) -> bool:
    return hasattr(member, "__sklearn_tags__") and not isinstance(member, type)


def _side_by_side(members: list[dict[str, Array]], kind: str) -> Array:
    columns = [member[kind] for member in members]
    # Each member stays contiguous: that is a plain copy, and sums over members run fastest on it.
    return stack_labels(columns) if kind == "labels" else np.stack(columns).swapaxes(0, 1)


class _Ensemble(MemberDiagram, CombinedEstimator):
    # Resampling repeats many rows. A few incidental copies barely mislead
    # a combiner's handful of weights, and new data will hold them too.
    _min_copies = 0.2

    estimators: Any
    verbose: bool

    @property
    def named_estimators(self) -> Bunch:
        """The unfitted members by name."""
        return Bunch(**dict(self._named()))

    def _named(self) -> list[tuple[str, Any]]:
        """Return (name, member) pairs. A bare member is named after its class."""
        if isinstance(self.estimators, Mapping):
            return list(self.estimators.items())
        if not isinstance(self.estimators, list | tuple):
            return []
        bare = iter(numbered(_class_name(item) for item in self.estimators if not _is_pair(item)))
        return [tuple(item) if _is_pair(item) else (next(bare), item) for item in self.estimators]

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        params = super().get_params(deep)
        for name, member in self._named() if deep else []:
            params.setdefault(name, member)
            if hasattr(member, "get_params") and not isinstance(member, type):
                params |= {f"{name}__{key}": item for key, item in member.get_params().items()}
        return params

    def set_params(self, **params: Any) -> Self:
        self.estimators = params.pop("estimators", self.estimators)
        if any(name in params for name, _ in self._named()):
            self.estimators = [(name, params.pop(name, old)) for name, old in self._named()]
        return super().set_params(**params)

    def _members(self, weighted: bool) -> dict[str, Any]:
        names = [name for name, _ in self._named()]
        taken = self.get_params(deep=False)
        for name in names:
            if not isinstance(name, str) or "__" in name or name in taken or names.count(name) > 1:
                raise ValueError(
                    f"The member name {name!r} cannot be used. Names are distinct strings, "
                    "without '__', and none is a parameter of the ensemble."
                )
        members = {name: member for name, member in self._named() if member != "drop"}
        if not members:
            raise ValueError("estimators must list one or more estimators or (name, estimator).")
        other_task = is_regressor if is_classifier(self) else is_classifier
        for name, member in members.items():
            usable = hasattr(member, "fit") and not isinstance(member, type)
            if not usable or (_has_tags(member) and other_task(member)):
                raise ValueError(f"The member {name!r} is no {self._task} model: {member!r}.")
            if weighted and not _is_frozen(member):
                weight_keyword(member, name)
        return members

    def _fit_members(self, data: Training, needs: Needs) -> MemberOutputs:
        members = self._members(weighted=data.sample_weight is not None)
        if is_classifier(self):  # a frozen member may know classes that these rows lack
            for member in filter(_is_frozen, members.values()):
                self.classes_ = classes_of(self.classes_, getattr(member, "classes_", None))
        held_out = is_share(self.cv) or needs.out_of_fold
        folds = self._make_folds(data, needs, self._seed()) if held_out else Folds([])
        rounds: list[tuple[Array | None, Array | None]] = [*folds.splits]
        if folds.refit:
            rounds.append((None, None if held_out else layout_rows(data)))
        table = data.X, data.y, data.sample_weight, data.groups
        classes = getattr(self, "classes_", None)
        jobs = [
            (name, member, table, *split, needs.reads, classes, split is rounds[-1])
            for split in rounds
            for name, member in members.items()
        ]
        title = "Fitting members" if self.verbose else None
        done = run_jobs(_fit_member, jobs, n_jobs=self.n_jobs, progress=title)
        size = len(members)
        self.member_names_ = list(members)
        self.estimators_ = [fitted for fitted, _ in done[-size:]]
        self.named_estimators_ = Bunch(**dict(zip(members, self.estimators_, strict=True)))

        reads = [read for _, read in done if read]
        by_round = [reads[start : start + size] for start in range(0, len(reads), size)]
        parts = [{kind: _side_by_side(one, kind) for kind in needs.reads} for one in by_round]
        predictions = gather_folds(folds, parts) if held_out else parts[0]
        rows = folds.rows if held_out else layout_rows(data)
        self.oof_indices_ = rows if held_out else None
        if not needs.inputs:
            return MemberOutputs(predictions, None, rows)
        self.encoder_ = TableEncoder().fit(data.X)
        return MemberOutputs(predictions, self.encoder_.transform(take_rows(data.X, rows)), rows)

    def _keep(self, outputs: MemberOutputs) -> None:
        (P,) = outputs.predictions.values()
        self.oof_predictions_ = None if self.oof_indices_ is None else P

    def _predict_members(self, X: Rows, needs: Needs) -> MemberOutputs:
        reads = []
        for name, member in self.named_estimators_.items():
            with _blaming(name):
                reads.append(read_member(member, X, needs.reads, getattr(self, "classes_", None)))
        predictions = {kind: _side_by_side(reads, kind) for kind in needs.reads}
        return MemberOutputs(predictions, self.encoder_.transform(X) if needs.inputs else None)

    def _diagram_parts(self) -> dict[str, Any]:
        if hasattr(self, "cstep_"):
            return {**self.named_estimators_, "combiner": self.cstep_.strategy_}
        return {str(name): member for name, member in self._named()}

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        members = [member for _, member in self._named() if _has_tags(member)]
        accepted = [get_tags(member).input_tags for member in members]
        tags.input_tags.sparse = all(one.sparse for one in accepted)
        tags.input_tags.allow_nan = all(one.allow_nan for one in accepted)
        return tags


class EnsembleClassifier(ClassifierMixin, _Ensemble):
    """Combine any classifiers with any installed combiner.

    A combiner that learns is fitted on the members' out-of-fold predictions; the members are then
    refitted on every row. With ``FrozenEstimator`` members, such a combiner needs rows that they
    never saw. Weights reach every member, or a pipeline's last step; groups reach a member that
    takes them or whose own ``cv`` splits by group.

    Parameters
    ----------
    estimators : list of (name, estimator), list of estimators, or dict
        The members. They get the table untouched. ``"drop"`` leaves one out.
    combiner : str or BaseCombiner, default="soft_vote"
    cv : int, float, splitter or list of splits, default=5
        An int gives shuffled folds, stratified for classes, and grouped if ``fit`` gets groups or
        many rows are copies. A share such as 0.5 fits the members on that part and the combiner on
        the rest, with no refit.
    combiner_params : dict, optional
    n_jobs : int, optional
        Members and folds fitted at once, through joblib.
    verbose : bool, default=False
        Show a progress bar.
    random_state : int or RandomState, optional
        Seeds the folds and the combiner. Members keep their own.

    Attributes
    ----------
    estimators_, named_estimators_, member_names_
        The fitted members as a list and by name, and their names.
    cstep_ : CStep
        Its ``strategy_`` is the fitted combiner.
    oof_predictions_ : array or None
        What the combiner learned from, in row order. None if it learns nothing.
    oof_indices_ : array or None
        The rows of ``oof_predictions_``: those that some fold tests.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from sklearn.neighbors import KNeighborsClassifier
    >>> from kfc_core import EnsembleClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> EnsembleClassifier([GaussianNB(), KNeighborsClassifier()]).fit(X, y).predict(X[:2])
    array([0, 0])
    """

    def __init__(
        self,
        estimators: Any,
        combiner: Any = "soft_vote",
        *,
        cv: Any = 5,
        combiner_params: Mapping[str, Any] | None = None,
        n_jobs: int | None = None,
        verbose: bool = False,
        random_state: Any = None,
    ) -> None:
        self.estimators = estimators
        self.combiner = combiner
        self.cv = cv
        self.combiner_params = combiner_params
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.random_state = random_state


class EnsembleRegressor(RegressorMixin, _Ensemble):
    """Combine any regressors with any installed combiner.

    The parameters and attributes are those of `EnsembleClassifier`, with ``combiner="mean"``.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import Ridge
    >>> from sklearn.neighbors import KNeighborsRegressor
    >>> from kfc_core import EnsembleRegressor
    >>> X, y = load_diabetes(return_X_y=True)
    >>> EnsembleRegressor([Ridge(), KNeighborsRegressor()]).fit(X, y).predict_members(X).shape
    (442, 2)
    """

    def __init__(
        self,
        estimators: Any,
        combiner: Any = "mean",
        *,
        cv: Any = 5,
        combiner_params: Mapping[str, Any] | None = None,
        n_jobs: int | None = None,
        verbose: bool = False,
        random_state: Any = None,
    ) -> None:
        self.estimators = estimators
        self.combiner = combiner
        self.cv = cv
        self.combiner_params = combiner_params
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.random_state = random_state
