"""Honest residuals of a combination, from what its members held out."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from kfc_core.arrays import Array, Rows
from kfc_core.base import call_with
from kfc_core.cloning import fresh_copy
from kfc_core.data.rows import take_rows
from kfc_core.data.splits import Split
from kfc_core.ensembles.intervals import Residuals

#: With so many rows for each weight, a linear combiner's own errors are within 2% of new ones.
_ROWS_PER_WEIGHT = 50
#: The training rows on which the members' disagreement is measured.
_PROBE_ROWS = 128
#: Averaging is never trusted to remove more than half of a member's squared error.
_MOST_REMOVED = 0.5


def combined_out_of_fold(
    cstep: Any, P: Array, y: Array, weights: Array | None, units: Array, inputs: Rows
) -> Array:
    """Return a fitted C-step's answers for its own rows, as if it had not seen them.

    One that could have learned those rows is fitted again on each half of the ``units``.
    """
    answers = np.array(call_with(cstep.predict, P, inputs=inputs), dtype=float)
    if not getattr(cstep, "requires_fit", True) or _is_linear(P, answers):
        return answers
    half = np.random.default_rng(0).permutation(units.max() + 1)[units] % 2 == 0
    groups = units if units.max() + 1 < len(units) else None
    for held in (half, ~half):
        split = np.flatnonzero(~held), np.flatnonzero(held)
        with warnings.catch_warnings(action="ignore"):  # the real fit has given them
            answers[held] = refitted_answers(cstep, "predict", P, y, split, weights, groups, inputs)
    return answers


def refitted_answers(
    cstep: Any,
    method: str,
    P: Array,
    y: Array,
    split: Split,
    weights: Rows,
    groups: Rows,
    inputs: Rows,
) -> Array:
    """Fit a copy of a fitted C-step on a split's training rows, and answer for its test rows."""
    step, (train, test) = fresh_copy(cstep), split
    per_row = {"sample_weight": weights, "groups": groups, "inputs": inputs}
    keywords = {name: take_rows(column, train) for name, column in per_row.items()}
    call_with(step.fit, P[train], y[train], classes=getattr(cstep, "classes_", None), **keywords)
    return call_with(getattr(step, method), P[test], inputs=take_rows(inputs, test))


def _is_linear(P: Array, answers: Array) -> bool:
    if len(P) < _ROWS_PER_WEIGHT * P.shape[1] or not np.isfinite(P).all():
        return False
    A, centred = P - P.mean(axis=0), answers - answers.mean()
    return bool((centred - A @ np.linalg.lstsq(A, centred)[0]).std() <= 1e-6 * centred.std())


def of_members(held_out: Sequence[Any], y: Array, read: Callable[[Array], Array]) -> Residuals:
    """Return residuals like those of the members' mean, from the rows that each held out.

    The mean's squared error is a member's, less the members' variance (Krogh and Vedelsby, 1995).
    So where each held out rows of its own, the residuals shrink by that share. ``read`` gives the
    members' values for training rows, (rows, members).
    """
    rows = np.concatenate([member.rows for member in held_out])
    values = np.concatenate([member.predictions for member in held_out])
    rows, at, counts = np.unique(rows, return_inverse=True, return_counts=True)
    predictions = np.bincount(at, values[:, 0]) / counts
    errors, shared = y[rows] - predictions, np.delete(np.arange(len(y)), rows)
    if errors.any() and len(shared) and counts.max() == 1:
        P = read(shared[:: len(shared) // _PROBE_ROWS + 1])
        # Mean absolute values, as a few outliers would decide the squares.
        removed = (np.abs(P - P.mean(axis=1, keepdims=True)).mean() / np.abs(errors).mean()) ** 2
        return Residuals(rows, predictions, errors, np.sqrt(1 - min(removed, _MOST_REMOVED)))
    return Residuals(rows, predictions, errors)
