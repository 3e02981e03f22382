"""The checks around each call of a combiner: what goes in, and the one check of what comes back.

The ``owner`` of a call keeps the members' names and the classes. That is the combiner itself, or
the C-step for a combiner whose author replaced its public methods.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from pandas import isna
from sklearn.utils import check_consistent_length

from kfc_core.arrays import Array, Rows
from kfc_core.base import call_with
from kfc_core.combining.predictions import (
    as_floats,
    check_predictions,
    class_probabilities,
    has_fractions,
    holds_probabilities,
    likeliest,
    match_members,
    refuse_ratings,
    side_by_side,
)
from kfc_core.combining.reading import one_hot
from kfc_core.data.checks import (
    as_counts,
    check_labels,
    check_sample_weight,
    check_target,
)
from kfc_core.data.labels import as_labels, classes_of, encode_votes, index_votes
from kfc_core.registry.specs import PluginError

#: Probabilities in float32 sum to 1 about this closely.
_SUM_TOLERANCE = 1e-5
#: Enough of the members' probabilities to order rows with equal votes, and too little to show.
_ORDERING_SHARE = 1e-9


def check_training(
    owner: Any, combiner: Any, P: Rows, y: Rows, sample_weight: Rows, classes: Rows
) -> tuple[Rows, Array | None, Array | None]:
    """Return ``P``, ``y`` and the weights as the combiner learns from them.

    Sets the owner's members, ``trained_on_`` and, for classification, ``classes_`` and
    ``probability_share_``.
    """
    P = match_members(owner, P, reset=True)
    if owner.task_ == "classification":
        P, y = _learn_classes(owner, combiner, P, y, classes)
    else:
        owner.trained_on_, P = "values", check_predictions(P, combiner.reads)
        y = None if y is None else check_target(y, len(P), labels=False)
    weights = check_sample_weight(sample_weight, len(P))
    return P, y, None if weights is None else as_counts(weights)


def _learn_classes(
    owner: Any, combiner: Any, P: Rows, y: Rows, classes: Rows
) -> tuple[Rows, Array | None]:
    if len(P.shape) not in (2, 3) or 0 in P.shape:
        check_predictions(P, combiner.reads)
    refuse_ratings(P)
    known = None
    if y is not None and combiner.takes_partial_y and (unknown := isna(y := as_labels(y))).any():
        check_consistent_length(P, y)
        y, known = y.ravel(), None if unknown.all() else encode_votes(y)[1]
    elif y is not None:
        y, known = check_labels(y, len(P))
    if classes is not None:
        classes = classes_of(as_labels(classes))
        known = classes if known is None else encode_votes(known, classes)[1]
    soft = holds_probabilities(P, known)
    owner.trained_on_ = "probabilities" if soft else "labels"
    if soft:
        known = np.arange(P.shape[2]) if known is None else known
        P = class_probabilities(P, known)
    elif combiner.reads == "probabilities" and (known is None or has_fractions(P)):
        check_predictions(P, "probabilities")  # these are no votes either, so say what is read
    else:
        P = index_votes(P)
        if y is None and classes is None and combiner.encodes_votes and not combiner.requires_fit:
            owner._stateless_ = True
        known = classes_of(known, P) if classes is None else classes
    assert known is not None
    if combiner.max_classes is not None and len(known) > combiner.max_classes:
        raise ValueError(
            f"{type(combiner).__name__} handles at most {combiner.max_classes} classes, got "
            f"{len(known)}. Choose another combiner."
        )
    owner.classes_ = known
    if (share := combiner.probability_share) is None:
        share = _ORDERING_SHARE if combiner.reads == "labels" else 0.0
    owner.probability_share_ = share
    return _as_read(owner, combiner, P, known), y


def _as_read(owner: Any, combiner: Any, P: Rows, classes: Array) -> Rows:
    """Turn votes, or checked probabilities, into the kind that the combiner reads."""
    if combiner.reads == "probabilities":
        return P if len(P.shape) == 3 else one_hot(P, classes)
    if len(P.shape) == 3:
        return likeliest(P, classes)
    if combiner.encodes_votes and owner is combiner:
        return P
    codes, _ = encode_votes(P, classes)
    return as_labels(P) if codes.min() < 0 else classes[codes]  # so that 2.0 becomes 2


def checked_call(
    owner: Any,
    combiner: Any,
    public: str,
    method: Callable[..., Any],
    P: Rows,
    inputs: Rows,
    *args: Any,
) -> Array:
    """Call ``method`` on behalf of the ``public`` one, and check both ``P`` and the answer."""
    fitted = hasattr(owner, "n_features_in_")
    P = match_members(owner, P, reset=False) if fitted else side_by_side(P)
    classes = np.asarray(owner.classes_) if hasattr(owner, "classes_") else None
    if not fitted and combiner.reads == "labels":
        refuse_ratings(P)
    if public == "predict" and len(P.shape) == 2 and "_stateless_" in vars(owner):
        classes = None
    if classes is None or len(P.shape) not in (2, 3) or 0 in P.shape:
        keeps = combiner.encodes_votes and combiner.reads == "labels" and hasattr(P, "columns")
        P = read = P if keeps else check_predictions(P, combiner.reads)
    else:
        # What the fit saw decides, since one row's probabilities can look like votes.
        two = len(classes) == 2 and getattr(owner, "trained_on_", None) == "probabilities"
        if len(P.shape) == 3 or (two and as_floats(P) is not None):
            P = class_probabilities(P, classes)
        elif combiner.reads == "probabilities" and has_fractions(P):
            check_predictions(P, "probabilities")
        read = _as_read(owner, combiner, P, classes)
    if inputs is not None:
        check_consistent_length(read, inputs)

    width: tuple[int, ...] = ()
    if public == "predict_quantiles":
        width = (np.size(args[0]),)
    elif public == "predict_proba":
        width = read.shape[2:] if classes is None else classes.shape
    answer = call_with(method, read, *args, inputs=inputs)
    answer = check_answer(combiner, public, answer, (len(P), *width), classes)
    share = vars(owner).get("probability_share_")
    if share and public == "predict_proba" and len(P.shape) == 3:
        return with_member_probabilities(answer, P, share)
    return answer


def check_answer(
    combiner: Any, public: str, answer: Any, shape: tuple[int, ...], classes: Array | None
) -> Array:
    """Return a combiner's answer as an array of labels or of floats, or blame the combiner."""

    def fault(text: str) -> PluginError:
        name = vars(combiner).get("_step_name", type(combiner).__name__)
        return PluginError(f"The combiner {name} {text}")

    answer = as_labels(answer)
    if public == "predict_proba" and len(shape) == 1:  # before a fit, votes name no classes
        shape += answer.shape[1:2] or (1,)
    if answer.shape != shape:
        raise fault(
            f"returned shape {answer.shape} from {public} for {shape[0]} rows; expected {shape}."
        )
    if public == "predict" and combiner.reads != "values":
        if classes is None:
            return answer
        if extra := getattr(combiner, "extra_labels_", ()):
            dtype = None if classes.dtype.kind in "US" else classes.dtype
            classes = np.append(classes, np.array(extra, dtype=dtype))
        try:
            codes, _ = encode_votes(answer, classes)
        except ValueError as error:
            raise fault(f"gave a wrong answer. {error}") from None
        if codes.min() < 0:
            raise fault(f"gave no label for row {codes.argmin()}.")
        # A C-step mends the dtype. Alone, a combiner shows its own, for kfc check to judge.
        return classes.take(codes) if "_step_name" in vars(combiner) else answer
    try:
        numbers = answer.astype(np.float64, copy=False)
    except (TypeError, ValueError) as error:
        raise fault(f"must return numbers: {error}.") from None
    if not np.isfinite(numbers).all():
        raise fault("returned NaN or infinite values.")
    if public == "predict_proba" and (
        numbers.min() < 0 or np.abs(np.einsum("nc->n", numbers) - 1).max() > _SUM_TOLERANCE
    ):
        raise fault("returned probabilities that are negative or do not sum to 1.")
    return numbers


def with_member_probabilities(proba: Array, members: Array, share: float) -> Array:
    """Mix the members' mean probabilities into those that a combiner found from their votes.

    Rows with the same votes otherwise get the same probabilities, and where a class is rare that
    is nearly every row. A row whose likeliest class would change is left as it is.
    """
    sums = np.einsum("nmc->nc", members)
    totals = np.einsum("nc->n", sums)[:, None]
    mean = np.divide(sums, totals, out=proba.copy(), where=totals > 0)
    mixed = proba + share * (mean - proba)
    return np.where((mixed.argmax(axis=1) == proba.argmax(axis=1))[:, None], mixed, proba)
