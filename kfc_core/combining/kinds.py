"""The kinds of predictions: for each its axes, its check, its filling-in and its answer.

Values and quantiles are here. Labels and probabilities are in ``class_kinds``.
"""

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
from sklearn.utils import check_consistent_length

from kfc_core.arrays import Array, Rows
from kfc_core.base import call_with
from kfc_core.combining.predictions import match_members, warn_of_order
from kfc_core.data.checks import as_counts, as_finite, check_sample_weight, check_target
from kfc_core.data.labels import as_labels
from kfc_core.numerics.blocks import row_blocks, spread_rows
from kfc_core.numerics.simplex import fill_absent
from kfc_core.registry.params import did_you_mean
from kfc_core.registry.specs import PluginError

#: Checked predictions, and the (rows, members) mask of the absent ones, or None if there are none.
Checked = tuple[Any, Array | None]

#: The table. A subclass of `PredictionKind` that sets ``name`` adds its row.
PREDICTION_KINDS: dict[str, "PredictionKind"] = {}
#: What the checks record of a fit.
_LAYOUT = {"_columns_", "feature_names_in_", "trained_on_", "_classes_", "_loss_sums_"}
#: The members' own losses come from a sample of so many rows, so that they slow no large fit.
_MOST_SUMMARY_ROWS = 20_000


class PredictionKind:
    """One kind of predictions, which a combiner names in ``reads``.

    The core has labels, values, probabilities and quantiles. A plugin with a category of its own
    subclasses this, sets the three attributes, and replaces the methods that differ. As they stand,
    they serve any numbers with a numeric ``y``, and an answer that lacks the members' axis.

    Attributes
    ----------
    name : str
        What a combiner writes in ``reads``.
    task : str
        The category that such combiners serve.
    axes : tuple of str
        The axes of ``P``. The first two are the rows and the members.

    See Also
    --------
    BaseCombiner : Lists the core's kinds.

    Examples
    --------
    >>> from kfc_core import BaseCombiner, PredictionKind
    >>> class Points(PredictionKind):
    ...     name, task, axes = "points", "location", ("rows", "members", "coordinates")
    >>> class Centre(BaseCombiner):
    ...     reads = "points"
    ...     def combine(self, P):
    ...         return P.mean(axis=1)
    >>> Centre().predict({"gps": [[0.0, 2.0]], "wifi": [[1.0, 4.0]], "radio": [[None, None]]})
    array([[0.5, 3. ]])
    """

    name: ClassVar[str]
    task: ClassVar[str]
    axes: ClassVar[tuple[str, ...]] = ("rows", "members")

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            PREDICTION_KINDS[cls.name] = cls()

    def fit(
        self,
        combiner: Any,
        method: Callable[..., Any] | None,
        P: Rows,
        y: Rows,
        *,
        reset: bool,
        whole: bool,
        sample_weight: Rows = None,
        groups: Rows = None,
        inputs: Rows = None,
        **keywords: Any,
    ) -> None:
        """Check a batch, and hand it to ``method``.

        The first batch (``reset``) sets the layout. It is the ``whole`` data in ``fit``.
        """
        warn_of_order(P, y=y, sample_weight=sample_weight, groups=groups)
        P = match_members(combiner, P, reset=reset, y=keywords.get("classes", y))
        if len(P.shape) < 2 or 0 in P.shape:
            self.as_array(P)
        P, y, keywords = self.learn(combiner, P, y, reset, **keywords)
        P, absent = self.check(P, combiner)
        weights = check_sample_weight(sample_weight, len(P))
        if groups is not None or inputs is not None:
            check_consistent_length(P, groups, inputs)
        if y is not None:
            self._add_losses(combiner, P, y, weights, absent, reset)
        elif combiner.requires_fit and _needs_truth(combiner, method):
            raise ValueError("This estimator requires y to be passed, but the target y is None.")
        if method is not None:
            if weights is not None and whole:
                weights = as_counts(weights)
            keywords |= {"sample_weight": weights, "groups": groups, "inputs": inputs}
            # An author's own fit may call the base class's, which sees neither names nor classes.
            layout = {name: item for name, item in vars(combiner).items() if name in _LAYOUT}
            # What a combiner reads may follow from what it was given.
            call_with(method, kind_of(combiner).prepare(P, absent, combiner), y, **keywords)
            vars(combiner).update(layout)

    def learn(
        self, combiner: Any, P: Rows, y: Rows, reset: bool, classes: Rows = None
    ) -> tuple[Rows, Array | None, dict[str, Any]]:
        """Record what a fit says of the kind. Return ``P``, the checked ``y``, and keywords."""
        combiner.trained_on_ = self.name
        return P, None if y is None else check_target(y, len(P), labels=False), {}

    def as_array(self, P: Rows) -> Array:
        """Return ``P`` as an array with this kind's axes."""
        P = as_labels(P)
        if P.ndim != len(self.axes) or not P.size:
            shape = f"({', '.join(self.axes)})"
            if P.ndim == len(self.axes):
                raise ValueError(f"Expected at least one of each of {shape}, got shape {P.shape}.")
            raise ValueError(
                f"Expected {len(self.axes)}D array, got {P.ndim}D array of shape {P.shape}. "
                f"This combiner reads {self.name} of shape {shape}."
            )
        return P

    def check(self, P: Rows, combiner: Any = None) -> Checked:
        """Return ``P`` as floats, and which members are absent from each row, if any are."""
        P = as_finite(self.as_array(P), "P", check=False)
        if np.isfinite(P).all():
            return P, None
        if np.isinf(P).any():
            as_finite(np.where(np.isnan(P), 0, P), "P")
        missing = np.isnan(P)
        absent = missing if P.ndim == 2 else missing.all(axis=tuple(range(2, P.ndim)))
        if np.count_nonzero(missing) > np.count_nonzero(absent) * P[0, 0].size:
            partly = missing.reshape(*absent.shape, -1).any(axis=2) & ~absent
            row, member = np.argwhere(partly)[0]
            raise ValueError(
                f"Member {member} has NaN for only some of its {self.axes[2]} in row {row}. Give "
                "them all, or make them all NaN if the member is absent."
            )
        return P, with_a_member(absent)

    def prepare(self, P: Any, absent: Array | None, combiner: Any) -> Any:
        """Return checked predictions as the combiner's own methods get them."""
        return P if absent is None or combiner.handles_absent else fill_absent(P)

    def losses(self, P: Any, y: Array, combiner: Any) -> Array:
        """Return each member's loss on each row, (rows, members)."""
        errors = P - y.reshape(-1, *[1] * (P.ndim - 1))
        with np.errstate(over="ignore"):
            np.square(errors, out=errors)
        return errors if P.ndim == 2 else errors.reshape(*P.shape[:2], -1).mean(axis=2)

    def check_answer(self, answer: Any, P: Any, combiner: Any) -> Array:
        """Return what ``combine`` said of ``P``, or blame the combiner."""
        return checked_numbers(combiner, "predict", answer, (len(P), *P.shape[2:]))

    def _add_losses(
        self, combiner: Any, P: Any, y: Array, weights: Array | None, absent: Any, reset: bool
    ) -> None:
        """Add to each member's sum of losses and of rows, for ``summary``."""
        sample = np.arange(len(P))[spread_rows(len(P), _MOST_SUMMARY_ROWS)]
        measure = getattr(combiner, "_summary_losses", lambda P, y: self.losses(P, y, combiner))
        sums = np.zeros((2, P.shape[1]))
        for block in row_blocks(len(sample), np.prod(P.shape[1:]), 2**15):
            rows = block if len(sample) == len(P) else sample[block]
            losses = measure(P[rows], y[rows])
            shares = np.ones(len(losses)) if weights is None else weights[rows]
            sums[0] += shares @ (losses if absent is None else np.where(absent[rows], 0, losses))
            sums[1] += shares.sum() if absent is None else shares @ ~absent[rows]
        sums *= len(P) / len(sample)
        combiner._loss_sums_ = sums if reset else sums + vars(combiner).get("_loss_sums_", 0)


class Values(PredictionKind):
    name = "values"
    task = "regression"


class Quantiles(PredictionKind):
    """Sorting mends quantiles that cross, and never raises their pinball loss."""

    name = "quantiles"
    task = "quantiles"
    axes = ("rows", "members", "levels")

    def learn(
        self,
        combiner: Any,
        P: Rows,
        y: Rows,
        reset: bool,
        classes: Rows = None,
        quantiles: Rows = None,
    ) -> tuple[Rows, Array | None, dict[str, Any]]:
        if reset:
            if quantiles is None:
                raise ValueError("Pass the levels of P's last axis, as quantiles=[0.1, 0.5, 0.9].")
            combiner.quantiles_ = check_levels(quantiles)
            if (np.diff(combiner.quantiles_) <= 0).any():
                raise ValueError(f"quantiles must be in ascending order, got {quantiles!r}.")
        elif quantiles is not None and not np.array_equal(quantiles, combiner.quantiles_):
            raise ValueError(f"quantiles must stay {combiner.quantiles_}, got {quantiles!r}.")
        P, y, _ = super().learn(combiner, P, y, reset)
        return P, y, {"quantiles": combiner.quantiles_}

    def check(self, P: Rows, combiner: Any = None) -> Checked:
        P, absent = super().check(P)
        levels = getattr(combiner, "quantiles_", None)
        if levels is not None and P.shape[2] != len(levels):
            raise ValueError(f"P has {P.shape[2]} levels, but quantiles has {len(levels)}.")
        return _uncrossed(P), absent

    def losses(self, P: Array, y: Array, combiner: Any) -> Array:
        errors, levels = y[:, None, None] - P, combiner.quantiles_
        return (errors @ levels - np.einsum("nmq->nm", np.minimum(errors, 0))) / len(levels)

    def check_answer(self, answer: Any, P: Array, combiner: Any) -> Array:
        return _uncrossed(super().check_answer(answer, P, combiner))


def kind_named(reads: str, owner: str = "A combiner") -> PredictionKind:
    """Return the table's row for this value of ``reads``."""
    if isinstance(reads, str) and reads in PREDICTION_KINDS:
        return PREDICTION_KINDS[reads]
    raise PluginError(
        f"{owner} has reads = {reads!r}, which is no kind of predictions."
        f"{did_you_mean(reads, PREDICTION_KINDS)} The kinds are: {', '.join(PREDICTION_KINDS)}."
    )


def kind_of(combiner: Any) -> PredictionKind:
    """Return the kind of predictions that a combiner reads."""
    return kind_named(combiner.reads, type(combiner).__name__)


def check_levels(quantiles: Rows) -> Array:
    """Return the levels of quantiles as a 1-D array."""
    levels = np.array(quantiles, dtype=float, ndmin=1)
    if levels.ndim != 1 or not levels.size or not ((levels >= 0) & (levels <= 1)).all():
        raise ValueError(f"quantiles must be numbers in [0, 1], got {quantiles!r}.")
    return levels


def checked_numbers(combiner: Any, method: str, answer: Any, shape: tuple[int, ...]) -> Array:
    """Return a combiner's answer as finite floats of this shape, or blame the combiner."""
    answer = checked_shape(combiner, method, answer, shape)
    try:
        numbers = answer.astype(np.float64, copy=False)
    except (TypeError, ValueError) as error:
        raise blame(combiner, f"must return numbers: {error}.") from None
    if not np.isfinite(numbers).all():
        raise blame(combiner, "returned NaN or infinite values.")
    return numbers


def _needs_truth(combiner: Any, method: Any) -> bool:
    """Whether a missing ``y`` is the core's to refuse. An author's own fit decides for itself."""
    return method != combiner.fit and combiner.__sklearn_tags__().target_tags.required


def with_a_member(absent: Array) -> Array:
    """Return the mask of the absent members, unless it leaves a row empty."""
    if (empty := np.einsum("nm->n", ~absent) == 0).any():
        raise ValueError(
            f"There is no prediction in row {empty.argmax()}: every member is absent (None or "
            "NaN). Drop such rows, or give them a member."
        )
    return absent


def _uncrossed(P: Array) -> Array:
    return np.sort(P, axis=-1) if (P[..., 1:] < P[..., :-1]).any() else P


def checked_shape(combiner: Any, method: str, answer: Any, shape: tuple[int, ...]) -> Array:
    """Return a combiner's answer as an array of this shape, or blame the combiner."""
    answer = as_labels(answer)
    if answer.shape != shape:
        found = f"returned shape {answer.shape} from {method} for {shape[0]} rows"
        raise blame(combiner, f"{found}; expected {shape}.")
    return answer


def blame(combiner: Any, text: str) -> PluginError:
    return PluginError(f"The combiner {type(combiner).__name__} {text}")
