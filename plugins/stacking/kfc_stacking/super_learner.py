"""The super learner of van der Laan, Polley and Hubbard, as a combiner."""

from typing import Any

import numpy as np
from sklearn.utils.metaestimators import available_if
from tqdm import tqdm

from kfc_core import Array, Rows, make_folds, take_rows
from kfc_core.numerics import fill_absent, simplex_least_squares
from kfc_stacking.blending import BlendingCombiner, blend_of
from kfc_stacking.classifier import StackingClassifierCombiner
from kfc_stacking.regressor import StackingRegressorCombiner


def _is_convex(candidate: Any) -> bool:
    return isinstance(candidate, str) and candidate == "convex"


def _all_have_proba(combiner: "SuperLearnerCombiner") -> bool:
    candidates = () if combiner.meta_models is None else combiner.meta_models
    return all(_is_convex(model) or hasattr(model, "predict_proba") for model in candidates)


class SuperLearnerCombiner(BlendingCombiner):
    """Convex weights with the least squared error, or the best of several meta-models.

    For classification it reads probabilities, and the squared error is the Brier score.

    Parameters
    ----------
    meta_models : list, optional
        Estimators to choose among by cross-validation; ``"convex"`` stands for the convex weights.
        By default those weights alone. For a grid of parameters, list a ``GridSearchCV``.
    cv : int or splitter, default=5
        The folds of that choice.
    task : {"classification", "regression"}, optional
        By default that of the estimator, or else inferred from the data.
    random_state : int or RandomState, optional
        Seeds the folds.
    verbose : bool, default=False
        Show a progress bar while choosing among meta-models.

    Attributes
    ----------
    weights_ : array of shape (members,) or None
        The convex weights, unless a meta-model was chosen.
    meta_model_ : estimator or None
        The chosen meta-model, unless the convex weights were chosen.
    cv_losses_ : array of shape (candidates,) or None
        Each candidate's out-of-fold squared error, if there were several.

    See Also
    --------
    SuperLearner : The same rule as an estimator of its own.
    HedgedStackingCombiner : Starts from these weights, and can correct what all members get wrong.

    References
    ----------
    van der Laan, Polley and Hubbard (2007). Super learner. Statistical Applications in Genetics
    and Molecular Biology 6(1).

    Examples
    --------
    >>> from kfc_stacking import SuperLearnerCombiner
    >>> combiner = SuperLearnerCombiner(task="regression")
    >>> combiner.fit([[0, 4], [4, 0], [2, 6]], [1, 3, 3]).weights_.round(6)
    array([0.75, 0.25])
    """

    def __init__(
        self,
        meta_models: Any = None,
        cv: Any = 5,
        task: str | None = None,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self.meta_models = meta_models
        self.cv = cv
        self.task = task
        self.random_state = random_state
        self.verbose = verbose

    def _fit(
        self, P: Array, y: Array, sample_weight: Array | None = None, groups: Rows = None
    ) -> None:
        candidates = ["convex"] if self.meta_models is None else list(self.meta_models)
        if not candidates:
            raise ValueError("meta_models is empty: list estimators or 'convex', or pass None.")
        self.cv_losses_ = None
        if len(candidates) > 1:
            self.cv_losses_ = self._cross_validate(candidates, P, y, sample_weight, groups)
        best = candidates[0 if self.cv_losses_ is None else int(np.nanargmin(self.cv_losses_))]
        self.rule_ = self._fit_rule(best, P, y, sample_weight)
        self.weights_ = self.rule_ if _is_convex(best) else None
        self.meta_model_ = getattr(self.rule_, "meta_model_", None)

    @property
    def used_members(self) -> Array | None:
        """A mask of the members that an ensemble must run at predict, or None for all."""
        return None if self.weights_ is None else self.weights_ > 0

    def _blend(self, P: Array) -> Array:
        return _apply(self.rule_, P)

    @available_if(_all_have_proba)
    def _proba(self, P: Array) -> Array:
        return self._blend(P)

    def _fit_rule(self, candidate: Any, P: Array, y: Array, weights: Array | None) -> Any:
        """Return convex weights, or a fitted stacking combiner."""
        if _is_convex(candidate):
            return simplex_least_squares(P, self._target(y), weights)
        if self.task_ == "regression":
            return StackingRegressorCombiner(candidate).fit(P, y, weights)
        stacking = StackingClassifierCombiner(candidate, use="probabilities")
        return stacking.fit(P, y, weights, classes=self.classes_)

    def _cross_validate(
        self, candidates: list[Any], P: Array, y: Array, weights: Array | None, groups: Rows
    ) -> Array:
        classify = self.task_ == "classification"
        folds = make_folds(self.cv, P, y, groups, stratify=classify, random_state=self.random_state)
        if not folds.splits:
            raise ValueError(f"n_samples={len(y)} leaves no rows to choose a meta-model on.")
        truth, losses = self._target(y[folds.rows]), []
        for candidate in tqdm(candidates, "Choosing a meta-model") if self.verbose else candidates:
            blends = []
            for train, test in folds.splits:
                rule = self._fit_rule(candidate, P[train], y[train], take_rows(weights, train))
                blends.append(_apply(rule, P[test]))
            squares = (folds.gather(blends) - truth).reshape(len(truth), -1) ** 2
            losses.append(np.average(squares.sum(axis=1), weights=take_rows(weights, folds.rows)))
        return np.array(losses)


def _apply(rule: Any, P: Array) -> Array:
    """Return a rule's values, (rows,), or class shares, (rows, classes): one-hot if it has none."""
    if isinstance(rule, StackingRegressorCombiner):
        return rule.combine(fill_absent(P))
    if isinstance(rule, StackingClassifierCombiner):
        return rule.shares(fill_absent(P))
    return blend_of(P, rule)
