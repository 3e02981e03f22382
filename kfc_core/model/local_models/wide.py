"""Newton steps of a linear model on thousands of columns, dense or sparse."""

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.sparse.linalg import LinearOperator, cg

from kfc_core.arrays import Array, Rows
from kfc_core.model import settings

#: Conjugate gradients stop early: the next step goes on from here.
_ITERATIONS, _TOLERANCE = 5, 0.05


class WideModel:
    """A ridge model of all the columns of ``table``, (rows, columns), beside a few dense features.

    The ``penalty`` that screening estimates takes the other columns' effects for noise. So it is
    only the first, and falls to what the fitted slopes and the residuals then show.
    """

    def __init__(self, table: Rows, penalty: float, strength: float) -> None:
        self.table, self.squares = table, table * table
        self.penalty = self.most = penalty
        self.strength = strength
        self.slopes = np.zeros((table.shape[1], 1), dtype=np.float32)

    def step(self, X: Array, residuals: Array, hessian: Array) -> tuple[Array, Array, Array]:
        """Return the steps of the intercept with ``X``, and of the slopes; and the scores' change.

        ``X`` is (features, rows), and the rows past the Hessian's are held out.
        """
        n_train, wide = len(hessian), self.table
        padding = 0, X.shape[1] - n_train
        hessian = np.pad(hessian, padding)[:, None]
        residuals = np.pad(residuals.T, (padding, (0, 0)))
        information = self.squares.T @ hessian
        if size := float(np.vdot(self.slopes, self.slopes)):  # MacKay's update
            degrees = float((information / (information + self.penalty)).sum())
            noise = float(np.vdot(residuals, residuals) / hessian.sum())
            noise /= max(1 - degrees / n_train, 1e-3)
            fitting = min(self.most, degrees * noise / size + settings.LEAST_PENALTY)
            # The slopes lag behind a falling penalty, so it goes a little further.
            self.penalty = fitting * float(np.clip((fitting / self.penalty) ** 2, 0.5, 1))

        core = np.concatenate([np.ones((1, X.shape[1]), X.dtype), X])
        width, outputs = len(core), residuals.shape[1]
        penalties = np.array([10 * settings.LEAST_PENALTY, self.penalty], np.float32)
        penalties *= self.strength
        penalty = penalties.repeat([width, wide.shape[1]])[:, None]
        gram = ((core * hessian.T) @ core.T).astype(np.float64)
        factor = cho_factor(gram + np.diag(penalty[:width, 0] + 1e-4 * gram.diagonal()))

        def moments(rows: Array) -> Array:
            return np.concatenate([core @ rows, wide.T @ rows])

        def scores(step: Array) -> Array:
            return core.T @ step[:width] + wide @ step[width:]

        def curvature(flat: Array) -> Array:
            step = flat.reshape(-1, outputs).astype(np.float32)
            return moments(hessian * scores(step)) + penalty * step

        def preconditioned(flat: Array) -> Array:
            step = flat.reshape(-1, outputs)
            others = step[width:] / (information + penalty[width:])
            return np.concatenate([cho_solve(factor, step[:width]), others])

        right = moments(residuals).astype(np.float64)
        right[width:] -= penalties[1] * self.slopes
        shape = right.size, right.size
        A = LinearOperator(shape, curvature, dtype=float)
        M = LinearOperator(shape, preconditioned, dtype=float)
        step = cg(A, right.ravel(), rtol=_TOLERANCE, atol=1e-20, maxiter=_ITERATIONS, M=M)[0]
        step = step.reshape(-1, outputs).astype(np.float32)
        return step[:width], step[width:], scores(step).T

    def take(self, step: Array) -> None:
        """Add a step of the slopes, which the next one's penalty then counts."""
        self.slopes = self.slopes + step
