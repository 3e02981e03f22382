"""Penalised linear and logistic regression, on dense columns beside any number of sparse ones."""

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from kfc_core.arrays import Array, Rows
from kfc_core.local_models.links import Link

_REFRESH = (0, 1, 3, 6, 10, 16, 25, 40)


def fit_glm(
    link: Link,
    X: Array,
    Y: Array,
    weights: Array,
    penalty: Array,
    start: Array,
    wide: Rows = None,
    *,
    max_iter: int,
    tol: float,
) -> Array:
    """Minimise Σ weight·loss + ½ Σ penalty·coefficient², by preconditioned conjugate gradients.

    The preconditioner is the Gram matrix of ``X``, weighted by the link's curvature, and the
    diagonal for ``wide``. For two classes a step just after it is refreshed is Newton's.
    scikit-learn's solvers take no penalty per column, and cost more per call than a whole fit here.

    Parameters
    ----------
    X : (rows, columns), with its own column of ones
    Y : (rows, outputs)
    penalty, start : (all columns,) and (all columns, outputs); those of ``wide`` come last
    wide : (rows, more columns), dense or sparse, optional
    tol : stop when a step gains less than this, per row
    """
    width, dtype = X.shape[1], X.dtype
    linear = type(link) is Link
    w, penalty = weights.astype(dtype), penalty.astype(dtype)[:, None]
    squares = None if wide is None else (wide * wide).T

    def forward(B: Array) -> Array:
        return X @ B if wide is None else X @ B[:width] + wide @ B[width:]

    B = start.astype(dtype)
    scores = forward(B)
    direction = old_step = np.zeros_like(B)
    old_progress, quiet = np.inf, 0
    for iteration in range(max_iter):
        mean = link.mean(scores)
        pull = (Y - mean) * w[:, None]
        gradient = X.T @ pull if wide is None else np.vstack([X.T @ pull, wide.T @ pull])
        gradient -= penalty * B
        if iteration in (_REFRESH[:1] if linear else _REFRESH[:: 1 if Y.shape[1] == 1 else 2]):
            h = w * np.maximum(link.curvature(mean), 1e-3)
            S = X * np.sqrt(h)[:, None]
            gram = (S.T @ S).astype(np.float64)
            gram.flat[:: width + 1] += penalty[:width, 0] + 1e-5 * gram.diagonal()
            factor = cho_factor(gram, check_finite=False)
            diagonal = None if squares is None else (squares @ h)[:, None] + penalty[width:]
            old_progress = np.inf
        step = np.empty_like(B)
        step[:width] = cho_solve(factor, gradient[:width], check_finite=False)
        if diagonal is not None:
            step[width:] = gradient[width:] / diagonal
        progress = float(np.vdot(gradient, step))
        if progress < 1e-20:
            break
        direction = (
            step + max(progress - float(np.vdot(gradient, old_step)), 0) / old_progress * direction
        )
        old_step, old_progress = step, progress
        change = forward(direction)
        slope = float(np.vdot(gradient, direction))
        bend = float(w @ link.bend(mean, change) + np.vdot(penalty * direction, direction))
        if not (bend > 0 and slope):  # the fit is exact, as far as the floats can tell
            break
        length = slope / bend
        if not linear:
            length = _safe_length(link, scores, change, Y, w, penalty, B, direction, length, slope)
        B += length * direction
        scores += length * change
        quiet = quiet + 1 if abs(length * slope) < tol * len(X) else 0
        if quiet == 2:
            break
    return B


def _safe_length(
    link: Link,
    scores: Array,
    change: Array,
    Y: Array,
    w: Array,
    penalty: Array,
    B: Array,
    direction: Array,
    length: float,
    slope: float,
) -> float:
    """Halve a long step until it does not overshoot: far from here the curvature is another."""
    largest = max(float(change.max()), -float(change.min()))
    while abs(length) * largest > 2:
        pull = (Y - link.mean(scores + length * change)) * w[:, None]
        there = np.vdot(pull, change) - np.vdot(penalty * (B + length * direction), direction)
        if there / slope > -0.7:
            break
        length /= 2
    return length
