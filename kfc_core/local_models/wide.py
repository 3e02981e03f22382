"""A Newton step of a linear model on thousands of columns, dense or sparse."""

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.sparse.linalg import LinearOperator, cg

from kfc_core.arrays import Array, Rows

#: Conjugate gradients stop early: the next step goes on from here.
_ITERATIONS, _TOLERANCE = 10, 0.01


def wide_step(
    X: Array,
    wide: Rows,
    descent: Array,
    hessian: Array,
    penalties: tuple[float, float],
    so_far: Array | float,
) -> tuple[Array, Array]:
    """Return the step of the intercept and ``X``, (1 + features, outputs), and that of ``wide``.

    ``X`` is (features, rows) and ``wide`` (rows, columns); rows past the Hessian's are held out.
    The second penalty acts on the wide coefficients' sum, of which ``so_far`` are taken.
    """
    padding = 0, X.shape[1] - len(hessian)
    hessian, descent = np.pad(hessian, padding)[:, None], np.pad(descent.T, (padding, (0, 0)))
    core = np.concatenate([np.ones((1, X.shape[1]), X.dtype), X])
    width, outputs = len(core), descent.shape[1]
    penalty = np.repeat(np.array(penalties, np.float32), [width, wide.shape[1]])[:, None]
    gram = (core * hessian.T) @ core.T.astype(np.float64)
    factor = cho_factor(gram + np.diag(penalty[:width, 0] + 1e-5 * gram.diagonal()))
    diagonal = (wide * wide).T @ hessian + penalty[width:]

    def moments(rows: Array) -> Array:
        return np.concatenate([core @ rows, wide.T @ rows])

    def curvature(flat: Array) -> Array:
        step = flat.reshape(-1, outputs).astype(np.float32)
        return moments(hessian * (core.T @ step[:width] + wide @ step[width:])) + penalty * step

    def preconditioned(flat: Array) -> Array:
        step = flat.reshape(-1, outputs)
        return np.concatenate([cho_solve(factor, step[:width]), step[width:] / diagonal])

    right = moments(descent).astype(np.float64)
    enough = _TOLERANCE * np.linalg.norm(right)
    right[width:] -= penalties[1] * so_far
    A, M = (LinearOperator((right.size,) * 2, f, dtype=float) for f in (curvature, preconditioned))
    step = cg(A, right.ravel(), rtol=0, atol=enough + 1e-20, maxiter=_ITERATIONS, M=M)[0]
    step = step.reshape(-1, outputs).astype(np.float32)
    return step[:width], step[width:]
