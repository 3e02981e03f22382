"""The linear blend of members from which an anchored rule starts."""

import numpy as np

from kfc_core import Array
from kfc_core.numerics import simplex_least_squares

_MOST_CELLS = 2**21


def linear_blend(P: Array, y: Array, weights: Array) -> tuple[Array, float]:
    """Return the coefficients and the intercept.

    They go from the best convex blend toward free least squares, as far as leaving out single rows
    bears that out. Least squares alone follows the few largest targets of a skewed table.
    """
    convex = simplex_least_squares(P, y, weights)
    some = slice(None, None, P.size // _MOST_CELLS + 1)
    roots = np.sqrt(weights[some])
    design = np.column_stack([P[some], np.ones(len(roots))]) * roots[:, None]
    errors = (y[some] - P[some] @ convex) * roots
    U, sizes, Vt = np.linalg.svd(design, full_matrices=False)
    kept = sizes > 1e-6 * sizes[0]
    U, along = U[:, kept], errors @ U[:, kept]
    step = along / sizes[kept] @ Vt[kept]
    leverages = np.einsum("ij,ij->i", U, U)
    # What least squares predicts of each row's error when that row is left out.
    left_out = errors - (errors - U @ along) / np.maximum(1 - leverages, 1e-15)
    share = np.clip(left_out @ errors / (left_out @ left_out or 1), 0, 1)
    return convex + share * step[:-1], float(share * step[-1])
