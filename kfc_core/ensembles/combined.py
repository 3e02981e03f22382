"""What KFC and the ensembles share: members predict out of fold, and a C-step learns from that."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from sklearn.base import is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_random_state
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from kfc_core.arrays import Array, Rows
from kfc_core.base import Estimator, atomic_fit, call_with, takes
from kfc_core.combining.cstep import CStep
from kfc_core.data.checks import check_columns, check_sample_weight, check_target
from kfc_core.data.labels import classes_of, warn_of_spellings
from kfc_core.data.rows import count_rows, take_rows
from kfc_core.data.splits import Folds, group_numbers, training_folds
from kfc_core.ensembles.intervals import FEWEST_RESIDUALS, MOST_RESIDUALS, Intervals, Residuals
from kfc_core.ensembles.residuals import combined_out_of_fold
from kfc_core.numerics.blocks import spread_rows


@dataclass(frozen=True)
class Needs:
    """What one or more C-steps need from the members."""

    reads: Collection[str]
    out_of_fold: bool = False
    inputs: bool = False


@dataclass(frozen=True)
class MemberOutputs:
    """The members' predictions by kind (labels, values, probabilities), and the numeric inputs.

    From a fit, ``rows`` says which training rows these are, and ``held_out`` whether the
    members never saw them. Otherwise the members may have ``residuals`` of other rows.
    """

    predictions: dict[str, Array]
    inputs: Rows = None
    rows: Array | None = None
    held_out: bool = False
    residuals: Residuals | None = None


@dataclass(frozen=True)
class Training:
    """The checked arguments of ``fit``."""

    X: Rows
    y: Array
    sample_weight: Array | None = None
    groups: Rows = None
    #: Further keywords, for the members.
    params: dict[str, Any] = field(default_factory=dict)
    #: Where it is known, a number for each row that its copies share.
    draws: Array | None = None

    def take(self, rows: Array | None) -> Self:
        """Return these rows, without ``params``. None means every row."""
        parts = {
            name: take_rows(part, rows) for name, part in vars(self).items() if name != "params"
        }
        return type(self)(**parts)


def _cstep_has(method: str) -> Any:
    return available_if(
        lambda model: hasattr(vars(model).get("cstep_") or model._make_cstep(), method)
    )


class _WithQuantiles:
    """Like ``available_if``, but the error of a fitted model says how to get the method."""

    def __init__(self, method: Any) -> None:
        self._method = method

    def __get__(self, model: Any, owner: type | None = None) -> Any:
        if model is not None and is_classifier(model):
            raise AttributeError(f"{type(model).__name__} has no attribute 'predict_quantiles'.")
        fitted = getattr(model, "cstep_", None)
        if not (
            fitted is None or hasattr(fitted, "predict_quantiles") or hasattr(model, "_intervals_")
        ):
            raise NotFittedError(  # an AttributeError too, so that hasattr works
                f"predict_quantiles needs the residuals of {FEWEST_RESIDUALS} held-out rows or "
                f"more, and this model kept none. Refit it {model._how_to_hold_out}. A model that "
                "release 0.1.0 stored needs a refit in any case."
            )
        return self._method.__get__(model, owner)


class CombinedEstimator(Estimator, ABC):
    """Members, and a C-step that combines them. Subclasses say what the members are."""

    # With metadata routing, groups reach the inner folds unless the user says otherwise.
    __metadata_request__fit = {"groups": True}  # noqa: RUF012

    #: What to set for `predict_quantiles`.
    _how_to_hold_out: str

    combiner: Any
    combiner_params: Any
    cv: Any
    n_jobs: int | None
    verbose: bool
    random_state: Any

    @abstractmethod
    def _fit_members(self, data: Training, needs: Needs) -> tuple[Training, MemberOutputs]:
        """Fit the members and set ``member_names_``. Return the rows as they got them, and outputs.

        The C-step is fitted on those. They are out of fold if ``needs`` says so, and otherwise of a
        few rows, only to show the layout.
        """

    @abstractmethod
    def _predict_members(self, X: Rows, needs: Needs) -> MemberOutputs:
        """Return the fitted members' predictions for new rows."""

    @atomic_fit
    def fit(self, X: Rows, y: Rows, sample_weight: Rows = None, groups: Rows = None) -> Self:
        """Fit the members, and the combiner on their out-of-fold predictions.

        Parameters
        ----------
        X : table of shape (rows, columns)
            An array, a frame or a sparse matrix. It may hold text, dates and missing values.
        y : array-like of shape (rows,)
            The labels or values.
        sample_weight : array-like of shape (rows,), optional
            How much each row matters.
        groups : array-like of shape (rows,), optional
            Rows of one group never straddle a fold.
        """
        return self._fit_all(X, y, sample_weight, groups, {})

    def _fit_all(
        self, X: Rows, y: Rows, sample_weight: Rows, groups: Rows, params: dict[str, Any]
    ) -> Self:
        cstep = self._make_cstep()
        needs = self._needs_of(cstep)
        data = replace(self._check_training(X, y, sample_weight, groups), params=params)
        data, outputs = self._fit_members(data, needs)
        self.cstep_ = self._fit_cstep(cstep, outputs, data)
        if not is_classifier(self) and not hasattr(cstep, "predict_quantiles"):
            self._fit_intervals(outputs, data)
        return self

    def _fit_intervals(self, outputs: MemberOutputs, data: Training) -> None:
        held = outputs.residuals
        rows = outputs.rows if held is None else held.rows
        if rows is None or (held is None and not outputs.held_out):
            return
        weights = np.ones(len(data.y)) if data.sample_weight is None else data.sample_weight
        at = np.flatnonzero(weights[rows])
        at = at[spread_rows(len(at), MOST_RESIDUALS)]
        if len(rows := rows[at]) < FEWEST_RESIDUALS:
            return
        units = np.arange(len(rows))
        if data.groups is not None:
            groups = group_numbers(data.groups, len(data.y))[rows]
            units = groups if groups.any() else units
        if held is None:
            (P,), y = outputs.predictions.values(), data.y[rows]
            per_row = take_rows(data.sample_weight, rows), units, take_rows(outputs.inputs, at)
            try:
                predictions = combined_out_of_fold(self.cstep_, P[at], y, *per_row)
            except ValueError:  # half the rows or groups are too few for this combiner
                return
            held = Residuals(rows, predictions, y - predictions)
        else:
            held = Residuals(rows, held.predictions[at], held.errors[at], held.shrinkage)
        columns = self._noise_columns(take_rows(data.X, rows), fit=True)
        targets, keeps_order = data.y[weights > 0], self._is_constrained()
        found = Intervals.learn(held, *columns, weights[rows], units, targets, keeps_order)
        self._intervals_ = vars(found)

    def _is_constrained(self) -> bool:
        """Whether the prediction must be monotonic in some column, and so the quantiles too."""
        return False

    def _noise_columns(self, X: Rows, fit: bool = False) -> tuple[Array, Array]:
        """Return the dense numeric columns on which the noise may depend, and their levels."""
        return np.empty((count_rows(X), 0)), np.arange(0)

    def predict(self, X: Rows) -> Array:
        """Return one label or value per row."""
        return self._combine("predict", X)

    @_cstep_has("predict_proba")
    def predict_proba(self, X: Rows) -> Array:
        """Return class probabilities, (rows, classes). Exists where the combiner has them."""
        return self._combine("predict_proba", X)

    @_WithQuantiles
    def predict_quantiles(self, X: Rows, quantiles: Rows = (0.05, 0.95)) -> Array:
        """Return quantiles of a regression's target. The default is a 90% prediction interval.

        They come from the residuals of held-out rows, and widen where those do. A combiner that
        has quantiles of its own, as the kernel combiners do, gives those instead.

        Parameters
        ----------
        X : table of shape (rows, columns)
            New rows, with the columns of the fit.
        quantiles : array-like of numbers in [0, 1], default=(0.05, 0.95)
            The levels, in any order.

        Returns
        -------
        array of shape (rows, quantiles)
        """
        check_is_fitted(self, "cstep_")
        if hasattr(self.cstep_, "predict_quantiles"):
            return self._combine("predict_quantiles", X, quantiles)
        return Intervals(**self._intervals_)(self.predict(X), self._noise_columns(X)[0], quantiles)

    def predict_members(self, X: Rows, reads: str | None = None) -> Array:
        """Return each member's prediction, in the order of ``member_names_``.

        Labels or values, of shape (rows, members); or with ``reads="probabilities"``, class
        probabilities of shape (rows, members, classes).
        """
        reads = reads or self._plain_reads
        if reads != self._plain_reads and not (is_classifier(self) and reads == "probabilities"):
            raise ValueError(f"The members of {type(self).__name__} give no {reads!r}.")
        self._check_new(X)
        return self._predict_members(X, Needs([reads])).predictions[reads]

    def _combine(self, method: str, X: Rows, *args: Any) -> Array:
        self._check_new(X)
        answer = getattr(self.cstep_, method)
        on_votes = method == "predict_proba" and "labels" in self._needs_.reads
        if on_votes and getattr(self.cstep_, "probability_share_", None):
            both = Needs(("labels", "probabilities"), inputs=self._needs_.inputs)
            outputs = self._predict_members(X, both)
            votes, members = (outputs.predictions[kind] for kind in both.reads)
            return answer(votes, inputs=outputs.inputs, probabilities=members)
        parts = [
            call_with(answer, *outputs.predictions.values(), *args, inputs=outputs.inputs)
            for outputs in self._output_blocks(X)
        ]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def _output_blocks(self, X: Rows) -> Iterable[MemberOutputs]:
        """Return what the C-step reads for new rows, whole or in consecutive blocks."""
        return [self._predict_members(X, self._needs_)]

    @property
    def _needs_(self) -> Needs:
        return self._needs_of(self.cstep_)

    @property
    def _task(self) -> str:
        return "classification" if is_classifier(self) else "regression"

    @property
    def _plain_reads(self) -> str:
        return "labels" if is_classifier(self) else "values"

    def _seed(self) -> int | None:
        """Return ``random_state`` as None or an int, which every fold and worker can share."""
        if isinstance(self.random_state, np.random.RandomState):
            return int(self.random_state.randint(2**31 - 1))
        check_random_state(self.random_state)
        return self.random_state

    def _make_cstep(self) -> Any:
        return CStep(
            self.combiner,
            self.combiner_params,
            self._task,
            random_state=self.random_state,
            n_jobs=self.n_jobs,
            verbose=self.verbose,
        )

    def _needs_of(self, cstep: Any) -> Needs:
        probabilities = getattr(cstep, "reads", None) == "probabilities"
        return Needs(
            ("probabilities" if probabilities else self._plain_reads,),
            getattr(cstep, "requires_fit", True),
            getattr(cstep, "needs_inputs", takes(cstep.predict, "inputs")),
        )

    def _check_training(self, X: Rows, y: Rows, sample_weight: Rows, groups: Rows) -> Training:
        if not (n_rows := count_rows(X)):
            raise ValueError("Found a table with 0 sample(s), while a minimum of 1 is required.")
        shape: Any = np.shape(y[:1]) if isinstance(y, list) else getattr(y, "shape", ())
        if len(shape) == 2 and shape[1] > 1:
            wrapper = "MultiOutputClassifier" if is_classifier(self) else "MultiOutputRegressor"
            raise ValueError(
                f"y has {shape[1]} columns, but y should be a 1d array: {type(self).__name__} "
                f"predicts one target. For several, wrap it in sklearn.multioutput.{wrapper}."
            )
        y = check_target(y, n_rows, labels=is_classifier(self))
        if groups is not None and count_rows(groups) != n_rows:
            raise ValueError(f"groups needs one label per row ({n_rows}), got {len(groups)}.")
        check_columns(self, X, reset=True)
        if is_classifier(self):
            self.classes_ = classes_of(y)
            warn_of_spellings(self.classes_)
        return Training(X, y, check_sample_weight(sample_weight, n_rows), groups)

    def _check_new(self, X: Rows) -> None:
        check_is_fitted(self, "member_names_")
        if getattr(X, "ndim", 2) == 1 and hasattr(self, "n_features_in_"):
            raise ValueError(
                f"Expected 2D array, got 1D array of shape {X.shape}. Reshape your data: one row "
                "is X.reshape(1, -1), or frame.iloc[[i]]."
            )
        check_columns(self, X, reset=False)

    def _make_folds(self, data: Training, needs: Needs, seed: int | None) -> Folds:
        folds = training_folds(
            self.cv,
            data.X,
            data.y,
            data.groups,
            data.sample_weight,
            stratify=is_classifier(self),
            random_state=seed,
            draws=data.draws,
        )
        if needs.out_of_fold and not folds.splits:
            raise ValueError(
                f"The combiner learns from held-out rows, and n_samples={len(data.y)} leaves none: "
                "it needs two rows or more, of one class at least."
            )
        return folds

    def _fit_cstep(self, cstep: Any, outputs: MemberOutputs, data: Training) -> Any:
        (reads,) = self._needs_of(cstep).reads
        call_with(
            cstep.fit,
            outputs.predictions[reads],
            take_rows(data.y, outputs.rows),
            sample_weight=take_rows(data.sample_weight, outputs.rows),
            classes=getattr(self, "classes_", None),
            groups=take_rows(data.groups, outputs.rows),
            inputs=outputs.inputs,
        )
        return cstep


def gather_folds(folds: Folds, parts: Sequence[dict[str, Array]]) -> dict[str, Array]:
    """Join each fold's predictions, by kind, into predictions for ``folds.rows``."""
    return {
        kind: folds.gather([part[kind] for part in parts], labels=kind == "labels")
        for kind in parts[0]
    }


def layout_rows(data: Training) -> Array:
    """Return a few rows, of positive weight, to show a combiner that learns nothing its layout."""
    weights = data.sample_weight
    return (np.arange(len(data.y)) if weights is None else np.flatnonzero(weights))[:2]
