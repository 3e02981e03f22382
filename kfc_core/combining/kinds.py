"""The kinds of predictions: for each its axes, its check, its filling-in and its answer."""

import warnings
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from sklearn.utils import check_consistent_length

from kfc_core.arrays import Array, Rows
from kfc_core.base import call_with
from kfc_core.combining.predictions import match_members, refuse_strangers, warn_of_order
from kfc_core.combining.tasks import as_floats, has_fractions, holds_probabilities, refuse_scores
from kfc_core.data.checks import (
    as_counts,
    as_finite,
    check_labels,
    check_sample_weight,
    check_target,
)
from kfc_core.data.labels import (
    CodedVotes,
    as_labels,
    classes_of,
    encode_votes,
    filled_votes,
    index_votes,
)
from kfc_core.numerics.blocks import row_blocks, spread_rows
from kfc_core.numerics.simplex import fill_absent
from kfc_core.numerics.votes import first_mode
from kfc_core.registry.params import did_you_mean
from kfc_core.registry.specs import PluginError

#: Checked predictions, and the (rows, members) mask of the absent ones, or None if there are none.
Checked = tuple[Any, Array | None]

#: The table. A subclass of `PredictionKind` that sets ``name`` adds its row.
KINDS: dict[str, "PredictionKind"] = {}
#: What the checks record of a fit.
_LAYOUT = {"_columns_", "feature_names_in_", "trained_on_", "_classes_", "_loss_sums_"}
#: The members' own losses come from a sample of so many rows, so that they slow no large fit.
MOST_SUMMARY_ROWS = 20_000
#: Probabilities in float32 sum to 1 about this closely.
_SUM_TOLERANCE = 1e-5
#: Saved probabilities are often rounded to two decimals: so far off for each class, and in all.
_ROUNDING, _MOST_ROUNDING = 0.0051, 0.1
#: Enough of the members' probabilities to order rows with equal votes, and too little to show.
_ORDERING_SHARE = 1e-9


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
            KINDS[cls.name] = cls()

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
        P = match_members(combiner, P, reset=reset)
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
        return P, _with_a_member(absent)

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
        rows = spread_rows(len(P), MOST_SUMMARY_ROWS)
        own = getattr(combiner, "_summary_losses", None)
        losses = own(P[rows], y[rows]) if own else self.losses(P[rows], y[rows], combiner)
        shares = np.ones(len(losses)) if weights is None else weights[rows]
        present = np.ones(losses.shape) if absent is None else ~absent[rows]
        losses = losses if absent is None else np.where(present, losses, 0)
        sums = np.array([shares @ losses, shares @ present]) * (len(P) / len(losses))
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


class _OfClasses(PredictionKind):
    """Votes and probabilities stand in for each other: ``check`` returns whichever was given."""

    task = "classification"

    def learn(
        self, combiner: Any, P: Rows, y: Rows, reset: bool, classes: Rows = None
    ) -> tuple[Rows, Array | None, dict[str, Any]]:
        y, known = _check_truth(combiner, y, len(P))
        if classes is not None:
            classes = classes_of(as_labels(classes))
        if not reset:
            if classes is not None and classes.tolist() != combiner.classes_.tolist():
                raise ValueError(f"classes must stay {combiner.classes_}, got {classes}.")
            classes = combiner.classes_
        if classes is not None:
            known = classes if known is None else encode_votes(known, classes)[1]
        if reset:
            P = self._learn_classes(combiner, P, known, complete=classes is not None)
        return P, y, {"classes": combiner.classes_}

    def _learn_classes(self, combiner: Any, P: Rows, known: Array | None, complete: bool) -> Rows:
        soft = holds_probabilities(P, known)
        if soft:
            known = np.arange(P.shape[2]) if known is None else known
        elif known is None and self.name == "probabilities":
            self.as_array(P)  # without classes these are no votes, so say what is read
        else:
            refuse_strangers(P)
            votes = index_votes(P)
            if not complete:
                refuse_scores(votes, known)
            if self.name == "probabilities" and has_fractions(P):
                self.as_array(P)
            if known is None and not combiner.requires_fit:
                combiner._stateless_ = True
            known = known if complete else classes_of(known, votes)
            P = CodedVotes(*encode_votes(votes, known))
        assert known is not None
        if combiner.max_classes is not None and len(known) > combiner.max_classes:
            raise ValueError(
                f"{type(combiner).__name__} handles at most {combiner.max_classes} classes, got "
                f"{len(known)}. Choose another combiner."
            )
        combiner.trained_on_ = "probabilities" if soft else "labels"
        # The checks keep a name of their own: an author's fit may set classes_ from y alone.
        combiner.classes_ = combiner._classes_ = known
        if (share := combiner.probability_share) is None:
            share = _ORDERING_SHARE if self.name == "labels" else 0.0
        combiner.probability_share_ = share
        return P

    def check(self, P: Rows, combiner: Any = None) -> Checked:
        classes = known_classes(combiner)
        if len(P.shape) not in (2, 3) or 0 in P.shape:
            self.as_array(P)
        if classes is None and len(P.shape) != len(self.axes):
            self.as_array(P)
        if len(P.shape) == 3:
            return check_probabilities(P, classes)
        if classes is None:
            refuse_strangers(P)
        elif not isinstance(P, CodedVotes):
            # What the fit saw decides, since one row's probabilities can look like votes.
            two = len(classes) == 2 and vars(combiner).get("trained_on_") == "probabilities"
            if two and as_floats(P) is not None:
                return check_probabilities(P, classes)
            if self.name == "probabilities" and has_fractions(P):
                self.as_array(P)
        if classes is not None and "_stateless_" in vars(combiner):
            classes = None
        votes = CodedVotes(*encode_votes(P, classes))
        return votes, None if votes.codes.min() >= 0 else _with_a_member(votes.codes < 0)

    def losses(self, P: Any, y: Array, combiner: Any) -> Array:
        if isinstance(P, CodedVotes):
            return (P.codes != y[:, None]).astype(np.float64)
        return -np.log(np.maximum(P[np.arange(len(P)), :, y], np.finfo(float).eps))

    def _add_losses(
        self, combiner: Any, P: Any, y: Array, weights: Array | None, absent: Any, reset: bool
    ) -> None:
        truth, classes = encode_votes(y, known_classes(combiner))
        if truth.min() < 0:
            weights = (truth >= 0) * (1.0 if weights is None else weights)
        super()._add_losses(combiner, P, truth, weights, absent, reset)
        warn_if_reversed(P, truth, classes, weights)

    def check_answer(self, answer: Any, P: Any, combiner: Any) -> Array:
        answer = _shaped(combiner, "predict", answer, (len(P),))
        classes = known_classes(combiner)
        if classes is None or "_stateless_" in vars(combiner):
            return answer
        if extra := getattr(combiner, "extra_labels_", ()):
            dtype = None if classes.dtype.kind in "US" else classes.dtype
            classes = np.append(classes, np.array(extra, dtype=dtype))
        try:
            codes, _ = encode_votes(answer, classes)
        except ValueError as error:
            raise _fault(combiner, f"gave a wrong answer. {error}") from None
        if codes.min() < 0:
            raise _fault(combiner, f"gave no label for row {codes.argmin()}.")
        return answer if answer.dtype == classes.dtype else classes.take(codes)


class Labels(_OfClasses):
    name = "labels"

    def prepare(self, P: Any, absent: Array | None, combiner: Any) -> Any:
        if not isinstance(P, CodedVotes):
            P = CodedVotes(likeliest(P, absent), known_classes(combiner))
        if combiner.handles_absent:
            return P
        if absent is None:
            return P.classes.take(P.codes)
        commonest, _ = first_mode(P.codes, len(P.classes))
        return filled_votes(P, np.where(absent, commonest[:, None], P.codes))


class Probabilities(_OfClasses):
    name = "probabilities"
    axes = ("rows", "members", "classes")

    def prepare(self, P: Any, absent: Array | None, combiner: Any) -> Any:
        if isinstance(P, CodedVotes):
            P = sure_probabilities(P)
        return super().prepare(P, absent, combiner)


def kind_named(reads: str, owner: str = "A combiner") -> PredictionKind:
    """Return the table's row for this value of ``reads``."""
    if isinstance(reads, str) and reads in KINDS:
        return KINDS[reads]
    raise PluginError(
        f"{owner} has reads = {reads!r}, which is no kind of predictions."
        f"{did_you_mean(reads, KINDS)} The kinds are: {', '.join(KINDS)}."
    )


def kind_of(combiner: Any) -> PredictionKind:
    """Return the kind of predictions that a combiner reads."""
    return kind_named(combiner.reads, type(combiner).__name__)


def check_predictions(P: Rows, reads: str) -> Array:
    """Return predictions as an array of the kind ``reads``. Only votes may be absent from it."""
    kind = kind_named(reads)
    P = kind.as_array(P)
    return P if reads == "labels" else kind.check(as_finite(P, "P"))[0]


def check_levels(quantiles: Rows) -> Array:
    """Return the levels of quantiles as a 1-D array."""
    levels = np.array(quantiles, dtype=float, ndmin=1)
    if levels.ndim != 1 or not levels.size or not ((levels >= 0) & (levels <= 1)).all():
        raise ValueError(f"quantiles must be numbers in [0, 1], got {quantiles!r}.")
    return levels


def check_probabilities(P: Rows, classes: Array | None) -> Checked:
    """Check (rows, members, classes), or the second class's probability as (rows, members).

    A member with a NaN, or with 0 for every class, is absent, and becomes all NaN.
    """
    P = as_finite(as_labels(P), "P", check=False)
    if P.ndim == 2:
        P = np.stack([1 - P, P], axis=2)
    if classes is not None and P.shape[2] != len(classes):
        raise ValueError(
            f"P has probabilities for {P.shape[2]} classes, but there are {len(classes)}. "
            "If y lacks some, pass them all to a combiner's fit as classes=."
        )
    tolerance = min(_ROUNDING * P.shape[2], _MOST_ROUNDING)
    if are_probabilities(P, tolerance, least=-1e-9):
        return P, None
    if (P < -1e-9).any() or (P > 1 + 1e-6).any():
        raise ValueError(
            f"Probabilities lie in [0, 1], got values from {np.nanmin(P)} to {np.nanmax(P)}. "
            "If they are in percent, divide them by 100."
        )
    sums = np.einsum("nmc->nm", P)
    absent = ~(sums > 0)
    if (wrong := ~absent & (np.abs(sums - 1) > tolerance)).any():
        row, member = np.argwhere(wrong)[0]
        raise ValueError(
            f"The probabilities of member {member} in row {row} sum to {sums[row, member]:.3g}, "
            "and not to 1. Classes exclude each other: for several yes-or-no labels (multilabel), "
            "combine each label on its own, as P[:, :, label]."
        )
    return np.where(absent[..., None], np.nan, P), _with_a_member(absent)


def are_probabilities(P: Array, tolerance: float, least: float = 0.0) -> bool:
    """Whether no entry is NaN or below ``least``, and the last axis sums to about 1."""
    for rows in row_blocks(len(P), P.size // len(P), 2**16):  # each is read from memory once
        block = P[rows]
        if not np.minimum.reduce(block, axis=None) >= least:
            return False
        # Along a short last axis, one addition is much quicker than a reduction.
        two = block.shape[-1] == 2
        excess = block[..., 0] + block[..., 1] if two else np.einsum("...c->...", block)
        excess = excess - 1
        if np.maximum.reduce(np.abs(excess, out=excess), axis=None) > tolerance:
            return False
    return True


def known_classes(combiner: Any) -> Any:
    """Return the classes against which a combiner's input and answers are checked, or None."""
    state = getattr(combiner, "__dict__", {})
    classes = state.get("_classes_", state.get("classes_"))
    return None if classes is None else np.asarray(classes)


def likeliest(P: Array, absent: Array | None) -> Array:
    """Return the code of each member's likeliest class, or -1 where it is absent."""
    codes = P.argmax(axis=2).astype(np.min_scalar_type(-P.shape[2] - 1))
    return codes if absent is None else np.where(absent, -1, codes)


def sure_probabilities(votes: CodedVotes) -> Array:
    """Return votes as probabilities of 0 and 1, (rows, members, classes), and NaN if absent."""
    P = (votes.codes[..., None] == np.arange(len(votes.classes))).astype(np.float64)
    P[votes.codes < 0] = np.nan
    return P


def warn_if_reversed(P: Any, truth: Array, classes: Array, weights: Array | None) -> None:
    """Warn if every member's predictions clearly run against the truth's class codes."""
    # A thousand rows show that; fewer if there are very many members and classes.
    n_rows = min(1000, 2**20 // (P.shape[1] * len(classes)) + 1)
    rows = np.arange(0, len(P), len(P) // n_rows + 1)
    if weights is not None and not weights[rows].any():
        return
    proba = fill_absent(sure_probabilities(P[rows]) if isinstance(P, CodedVotes) else P[rows])
    target = (truth[rows, None] == np.arange(len(classes))).astype(np.float64)
    shares = np.ones(len(rows)) if weights is None else weights[rows]
    shares = shares / shares.sum()
    proba, target = proba - np.tensordot(shares, proba, 1), target - shares @ target
    covariance = np.einsum("nmc,nc->m", proba, target * shares[:, None])
    variances = np.einsum("nmc,nmc,n->m", proba, proba, shares) * (shares @ target**2).sum()
    # A correlation below -0.1, and four standard errors below 0.
    bound = max(0.1, 4 * np.sqrt(shares @ shares))
    if (covariance < -bound * np.sqrt(variances) - 1e-12).all():
        warnings.warn(
            "Every member is far worse than chance on these rows. Probabilities must follow the "
            f"sorted classes, {classes[:10].tolist()}, and one column per member is that of the "
            "second class: if yours is that of the first, pass 1 - P.",
            UserWarning,
            stacklevel=2,
        )


def checked_numbers(combiner: Any, method: str, answer: Any, shape: tuple[int, ...]) -> Array:
    """Return a combiner's answer as finite floats of this shape, or blame the combiner."""
    answer = _shaped(combiner, method, answer, shape)
    try:
        numbers = answer.astype(np.float64, copy=False)
    except (TypeError, ValueError) as error:
        raise _fault(combiner, f"must return numbers: {error}.") from None
    if not np.isfinite(numbers).all():
        raise _fault(combiner, "returned NaN or infinite values.")
    return numbers


def checked_proba(combiner: Any, answer: Any, P: Any) -> Array:
    """Return the probabilities that a combiner gave for ``P``, or blame the combiner."""
    classes = known_classes(combiner)
    # Before a fit, votes name no classes.
    width = (np.shape(P)[2:] or np.shape(answer)[1:2] or (1,)) if classes is None else classes.shape
    proba = checked_numbers(combiner, "predict_proba", answer, (len(P), *width))
    if not are_probabilities(proba, _SUM_TOLERANCE):
        raise _fault(combiner, "returned probabilities that are negative or do not sum to 1.")
    return proba


def _check_truth(combiner: Any, y: Rows, n_rows: int) -> tuple[Array | None, Array | None]:
    """Return the labels and their classes. A combiner that needs no truth may get part of it."""
    if y is None:
        return None, None
    if not combiner.__sklearn_tags__().target_tags.required:
        unknown = pd.isna(y := as_labels(y))
        if unknown.any():
            check_consistent_length(range(n_rows), y)
            return y.ravel(), None if unknown.all() else encode_votes(y)[1]
    return check_labels(y, n_rows)


def _needs_truth(combiner: Any, method: Any) -> bool:
    """Whether a missing ``y`` is the core's to refuse. An author's own fit decides for itself."""
    return method != combiner.fit and combiner.__sklearn_tags__().target_tags.required


def _with_a_member(absent: Array) -> Array:
    if (empty := np.einsum("nm->n", ~absent) == 0).any():
        raise ValueError(
            f"There is no prediction in row {empty.argmax()}: every member is absent (None or "
            "NaN). Drop such rows, or give them a member."
        )
    return absent


def _uncrossed(P: Array) -> Array:
    return np.sort(P, axis=-1) if (P[..., 1:] < P[..., :-1]).any() else P


def _shaped(combiner: Any, method: str, answer: Any, shape: tuple[int, ...]) -> Array:
    answer = as_labels(answer)
    if answer.shape != shape:
        found = f"returned shape {answer.shape} from {method} for {shape[0]} rows"
        raise _fault(combiner, f"{found}; expected {shape}.")
    return answer


def _fault(combiner: Any, text: str) -> PluginError:
    return PluginError(f"The combiner {type(combiner).__name__} {text}")
