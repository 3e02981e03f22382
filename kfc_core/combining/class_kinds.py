"""The two kinds of predictions for classification, labels and probabilities."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_consistent_length

from kfc_core.arrays import Array, Rows
from kfc_core.combining.kinds import (
    Checked,
    PredictionKind,
    blame,
    checked_numbers,
    checked_shape,
    with_a_member,
)
from kfc_core.combining.predictions import refuse_strangers
from kfc_core.combining.tasks import as_floats, has_fractions, holds_probabilities, refuse_scores
from kfc_core.data.checks import as_finite, check_labels
from kfc_core.data.labels import (
    CodedVotes,
    as_labels,
    classes_of,
    encode_votes,
    filled_votes,
    index_votes,
)
from kfc_core.numerics.blocks import row_blocks
from kfc_core.numerics.simplex import fill_absent
from kfc_core.numerics.votes import first_mode

#: Probabilities in float32 sum to 1 about this closely.
_SUM_TOLERANCE = 1e-5
#: Saved probabilities are often rounded to two decimals: so far off for each class, and in all.
_ROUNDING, _MOST_ROUNDING = 0.0051, 0.1
#: Enough of the members' probabilities to order rows with equal votes, and too little to show.
_ORDERING_SHARE = 1e-9
#: Up to this many, adding the classes one by one is quicker than a reduction.
_FEW_CLASSES = 4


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
        return votes, None if votes.codes.min() >= 0 else with_a_member(votes.codes < 0)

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
        answer = checked_shape(combiner, "predict", answer, (len(P),))
        classes = known_classes(combiner)
        if classes is None or "_stateless_" in vars(combiner):
            return answer
        if extra := getattr(combiner, "extra_labels_", ()):
            dtype = None if classes.dtype.kind in "US" else classes.dtype
            classes = np.append(classes, np.array(extra, dtype=dtype))
        try:
            codes, _ = encode_votes(answer, classes)
        except ValueError as error:
            raise blame(combiner, f"gave a wrong answer. {error}") from None
        if codes.min() < 0:
            raise blame(combiner, f"gave no label for row {codes.argmin()}.")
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
    low, high = np.fmin.reduce(P, axis=None), np.fmax.reduce(P, axis=None)
    if low < -1e-9 or high > 1 + 1e-6:
        raise ValueError(
            f"Probabilities lie in [0, 1], got values from {low} to {high}. "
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
    if np.count_nonzero(np.isnan(P)) < np.count_nonzero(absent) * P.shape[2]:
        P = np.where(absent[..., None], np.nan, P)
    return P, with_a_member(absent)


def are_probabilities(P: Array, tolerance: float, least: float = 0.0) -> bool:
    """Whether no entry is NaN or below ``least``, and the last axis sums to about 1."""
    for rows in row_blocks(len(P), P.size // len(P), 2**16):  # each is read from memory once
        block = P[rows]
        if not np.minimum.reduce(block, axis=None) >= least:
            return False
        if block.shape[-1] <= _FEW_CLASSES:
            excess = block[..., 0] - 1
            for index in range(1, block.shape[-1]):
                excess += block[..., index]
        else:
            excess = np.einsum("...c->...", block) - 1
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


def checked_proba(combiner: Any, answer: Any, P: Any) -> Array:
    """Return the probabilities that a combiner gave for ``P``, or blame the combiner."""
    classes = known_classes(combiner)
    # Before a fit, votes name no classes.
    width = (np.shape(P)[2:] or np.shape(answer)[1:2] or (1,)) if classes is None else classes.shape
    proba = checked_numbers(combiner, "predict_proba", answer, (len(P), *width))
    if not are_probabilities(proba, _SUM_TOLERANCE):
        raise blame(combiner, "returned probabilities that are negative or do not sum to 1.")
    return proba


def _check_truth(combiner: Any, y: Rows, n_rows: int) -> tuple[Array | None, Array | None]:
    """Return the labels and their classes. A combiner that needs no truth may get part of it."""
    if y is None:
        return None, None
    if not combiner.__sklearn_tags__().target_tags.required:
        y = as_labels(y)
        if y.dtype.kind in "OU" and (blank := pd.Series(y.ravel()).isin([""]).to_numpy()).any():
            y = np.where(blank, np.array(None), y.ravel())  # missing, as among the votes
        unknown = pd.isna(y)
        if unknown.any():
            check_consistent_length(range(n_rows), y)
            return y.ravel(), None if unknown.all() else encode_votes(y)[1]
    return check_labels(y, n_rows)
