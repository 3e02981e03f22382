"""The subspace nearest-neighbour classifier."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from kfc_core import (
    Array,
    CStep,
    Estimator,
    LocalModelSpec,
    Rows,
    atomic_fit,
    check_columns,
    check_declared,
    check_sample_weight,
    check_target,
    encode_votes,
)
from kfc_subspace.candidates import columns_to_keep, count, subspaces_of, usable_sizes
from kfc_subspace.cells import Rule, counted_votes
from kfc_subspace.explanation import Explanation, SubspaceVote
from kfc_subspace.member import Member, check_rows
from kfc_subspace.search import Search, best_first
from kfc_subspace.training import make_training


def _has_proba(model: "SubspaceKNNClassifier") -> bool:
    cstep = model.cstep_ if hasattr(model, "cstep_") else model._make_cstep()
    return cstep is None or hasattr(cstep, "predict_proba")


class SubspaceKNNClassifier(ClassifierMixin, Estimator):
    """A weighted vote of nearest-neighbour models, each on so few columns that it can be drawn.

    Equally distant rows share the last places among the neighbours, so the model does not depend
    on the order of the rows. Columns are used as they are: standardise them first.

    Parameters
    ----------
    n_neighbors : int, default=5
        The number of neighbours that each member consults.
    subspace_size : int or sequence of int, default=2
        Columns per subspace. Sizes beyond the number of columns are dropped.
    n_subspaces : int or None, default=5
        The most members; None for no limit.
    selection : {"complementary", "ranked"}, default="complementary"
        Add, step by step and with repeats, the subspace that most lowers the squared error of the
        average vote; or take the subspaces with the best scores.
    max_votes : int, default=50
        Steps of complementary selection.
    balance_classes : bool, default=True
        Whether each class counts equally in that squared error.
    max_candidates : int or None, default=1000
        With more subspaces than this, only the columns that score best alone are combined.
    voting : {"soft", "hard"}, default="soft"
        Whether a member gives its neighbours' class shares, or all to the largest.
    weighting : {"score", "uniform"}, default="score"
        The members' weights in ranked selection.
    cv : "loo", int, splitter or list of splits, default="loo"
        How rows are held out; each must be tested once. An int means unshuffled stratified folds.
        With too few rows to hold any out, the training rows are predicted in-sample.
    scoring : str or callable, default="f1_macro"
        A scikit-learn scorer, applied once to a subspace's pooled out-of-fold votes.
    knn_weights : {"uniform", "distance"}, default="uniform"
        Whether the neighbours count alike, or by the inverse of their distance.
    metric : str or callable, default="minkowski"
        Euclidean by default; any metric of scikit-learn's neighbour searches.
    combiner : str or BaseCombiner, optional
        Combines the members in place of the weighted vote. It learns from their out-of-fold votes.
    combiner_params : dict, optional
        The combiner's parameters.
    n_jobs : int, optional
        Workers that share the candidates. The model is the same for any number.
    verbose : bool, default=False
        Whether to show a progress bar.

    Attributes
    ----------
    classes_, n_features_in_, feature_names_in_
        As in scikit-learn.
    screened_features_ : array of int
        The columns that were combined, ascending.
    feature_screening_scores_ : array of shape (columns,) or None
        Each column's score alone, if there was screening.
    candidate_subspaces_, candidate_scores_
        Every subspace that was tried, as a tuple of columns, and its score.
    subspaces_, subspace_weights_, subspace_scores_, estimators_
        The members, heaviest first. An estimator predicts from its own columns only.
    selection_path_ : list of (subspace, loss) or None
        The kept steps of complementary selection.
    feature_scores_ : array of shape (columns,)
        The mean score of the members that use a column, or 0.
    cstep_ : CStep or None
        Holds the fitted combiner, if one was given.

    See Also
    --------
    plot_subspaces : Draws the members.
    Explanation : What ``explain`` returns for each row.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from kfc_subspace import SubspaceKNNClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> model = SubspaceKNNClassifier(n_subspaces=1).fit(X, y)
    >>> model.subspaces_, model.predict(X[[0, 50, 100]])
    ([(2, 3)], array([0, 1, 2]))
    """

    def __init__(
        self,
        *,
        n_neighbors: int = 5,
        subspace_size: int | Sequence[int] = 2,
        n_subspaces: int | None = 5,
        selection: str = "complementary",
        max_votes: int = 50,
        balance_classes: bool = True,
        max_candidates: int | None = 1000,
        voting: str = "soft",
        weighting: str = "score",
        cv: Any = "loo",
        scoring: Any = "f1_macro",
        knn_weights: str = "uniform",
        metric: Any = "minkowski",
        combiner: Any = None,
        combiner_params: Mapping[str, Any] | None = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.subspace_size = subspace_size
        self.n_subspaces = n_subspaces
        self.selection = selection
        self.max_votes = max_votes
        self.balance_classes = balance_classes
        self.max_candidates = max_candidates
        self.voting = voting
        self.weighting = weighting
        self.cv = cv
        self.scoring = scoring
        self.knn_weights = knn_weights
        self.metric = metric
        self.combiner = combiner
        self.combiner_params = combiner_params
        self.n_jobs = n_jobs
        self.verbose = verbose

    @atomic_fit
    def fit(self, X: Rows, y: Rows, sample_weight: Rows = None) -> Self:
        """Choose the subspaces on out-of-fold votes, and fit their members on all rows.

        Parameters
        ----------
        X : dense, numeric table of shape (rows, columns)
            The training rows.
        y : array-like of shape (rows,)
            Their labels.
        sample_weight : array-like of shape (rows,), optional
            How much each row matters. Whole weights act as repeated rows do.
        """
        check_declared(LocalModelSpec, self)
        if not isinstance(self.n_jobs, int | np.integer | None):
            raise ValueError(f"n_jobs must be an int or None, got {self.n_jobs!r}.")
        self.cstep_ = self._make_cstep()
        reads = self.cstep_ and self.cstep_.reads  # refuses a wrong combiner before the search
        table, X = X, check_rows(X, self)
        check_columns(self, table, reset=True)
        codes, self.classes_ = encode_votes(check_target(y, len(X), labels=True))
        weights = check_sample_weight(sample_weight, len(X))
        rule = Rule(int(self.n_neighbors), self.knn_weights == "distance", self.metric)
        data = make_training(X, codes.astype(np.intp), self.classes_, weights, self.cv, rule)

        self._hard_ = self.voting == "hard"
        search = Search(data, self.scoring, self._hard_, self.n_jobs, self.verbose)
        self._list_candidates(search)
        chosen = self._rank(search) if self.selection == "ranked" else self._complement(search)
        self._keep(chosen)
        self.estimators_ = [Member(data.cells(cols), self.classes_) for cols in self.subspaces_]
        if reads:
            self.cstep_.fit(
                self._as_read(search.votes(self.subspaces_)),
                self.classes_[data.y],
                None if (data.weights == 1).all() else data.weights,
                classes=self.classes_,
                inputs=data.X,
            )
        return self

    def predict(self, X: Rows) -> Array:
        """Return one label per row."""
        X = self._check_new(X)
        return self._labels(self._votes(X), X)

    @available_if(_has_proba)
    def predict_proba(self, X: Rows) -> Array:
        """Return class probabilities, (rows, classes). With a combiner, only if that has them."""
        X = self._check_new(X)
        return self._proba(self._votes(X), X)

    def explain(self, X: Rows) -> list[Explanation]:
        """Return, for each row, the prediction and every member's vote."""
        X = self._check_new(X)
        votes, names, classes = self._votes(X), self._column_names(), self.classes_.copy()
        members = zip(self.subspaces_, self.subspace_scores_, self.subspace_weights_, strict=True)
        by_member = []
        for (subspace, score, weight), shares in zip(members, votes, strict=True):
            about = subspace, tuple(names[j] for j in subspace), float(score), float(weight)
            answers = zip(shares, classes[shares.argmax(axis=1)].tolist(), strict=True)
            by_member.append([SubspaceVote(*about, *answer) for answer in answers])
        proba = self._proba(votes, X) if _has_proba(self) else [None] * len(X)
        rows = zip(self._labels(votes, X).tolist(), proba, *by_member, strict=True)
        return [Explanation(label, shares, classes, tuple(cast)) for label, shares, *cast in rows]

    def _make_cstep(self) -> Any:
        if self.combiner is not None:
            # A fixed seed keeps the model repeatable; combiner_params can give another.
            options: dict[str, Any] = {"random_state": 0, "n_jobs": self.n_jobs}
            return CStep(self.combiner, self.combiner_params, "classification", **options)
        if self.combiner_params:
            raise ValueError("combiner_params is given, but combiner is None. Name a combiner.")
        return None

    def _list_candidates(self, search: Search) -> None:
        n_columns = self.n_features_in_
        sizes = usable_sizes(self.subspace_size, n_columns)
        kept = columns_to_keep(sizes, n_columns, self.max_candidates)
        columns, scores = np.arange(n_columns), None
        if self.max_candidates is not None and count(sizes, n_columns) > self.max_candidates:
            scores = search.scores(subspaces_of(columns, [1]), "Columns")
            columns = np.sort(best_first(scores, kept))
        self.screened_features_, self.feature_screening_scores_ = columns, scores
        self.candidate_subspaces_ = subspaces_of(columns, sizes)

    def _complement(self, search: Search) -> dict[int, float]:
        """Return the chosen candidates' weights, by index, in the order of their first picks."""
        candidates = self.candidate_subspaces_
        self.candidate_scores_, path = search.complementary(
            candidates, self.balance_classes, self.max_votes, self.n_subspaces
        )
        steps = zip(path.picks, path.losses.tolist(), strict=True)
        self.selection_path_: list[Any] | None = [(candidates[pick], loss) for pick, loss in steps]
        return {pick: path.weights[pick] for pick in path.picks}

    def _rank(self, search: Search) -> dict[int, float]:
        """Return the chosen candidates' weights, by index, best score first."""
        self.candidate_scores_ = search.scores(self.candidate_subspaces_, "Subspaces")
        self.selection_path_ = None
        best = best_first(self.candidate_scores_, self.n_subspaces)
        weights = np.fmax(self.candidate_scores_[best], 0)
        if self.weighting == "uniform" or not weights.any():
            weights = np.ones(len(best))
        return dict(zip(best, weights / weights.sum(), strict=True))

    def _keep(self, chosen: dict[int, float]) -> None:
        order = sorted(chosen, key=lambda index: -chosen[index])
        self.subspaces_ = [self.candidate_subspaces_[index] for index in order]
        self.subspace_weights_ = np.array([chosen[index] for index in order])
        self.subspace_scores_ = self.candidate_scores_[order]
        columns = np.concatenate(self.subspaces_)
        scores = np.repeat(self.subspace_scores_, list(map(len, self.subspaces_)))
        uses = np.bincount(columns, minlength=self.n_features_in_)
        self.feature_scores_ = np.bincount(columns, scores, len(uses)) / np.maximum(uses, 1)

    def _column_names(self) -> list[str]:
        names = getattr(self, "feature_names_in_", None)
        return [f"x{j}" for j in range(self.n_features_in_)] if names is None else list(names)

    def _check_new(self, X: Rows) -> Array:
        check_is_fitted(self)
        if hasattr(X, "columns"):  # first, as a frame with the wrong columns may hold anything
            check_columns(self, X, reset=False)
            return check_rows(X, self)
        X = check_rows(X, self)
        check_columns(self, X, reset=False)
        return X

    def _votes(self, X: Array) -> Array:
        """Return the members' votes, (members, rows, classes)."""
        members = zip(self.estimators_, self.subspaces_, strict=True)
        votes = [member.cells_.votes(X[:, subspace]) for member, subspace in members]
        return counted_votes(np.array(votes), self._hard_)

    def _as_read(self, votes: Array) -> Array:
        """Return the members' votes in the form that the combiner reads."""
        P = votes.transpose(1, 0, 2)
        return P if self.cstep_.reads == "probabilities" else self.classes_[P.argmax(axis=2)]

    def _proba(self, votes: Array, X: Array) -> Array:
        if self.cstep_ is not None:
            return self.cstep_.predict_proba(self._as_read(votes), inputs=X)
        proba = np.zeros(votes.shape[1:])
        for weight, shares in zip(self.subspace_weights_, votes, strict=True):
            proba += weight * shares
        return np.minimum(proba, 1, out=proba)  # the weights' rounded sum may pass 1

    def _labels(self, votes: Array, X: Array) -> Array:
        if self.cstep_ is not None:
            return self.cstep_.predict(self._as_read(votes), inputs=X)
        return self.classes_[self._proba(votes, X).argmax(axis=1)]
