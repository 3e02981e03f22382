"""The two stacks of ``hedged_stacking``: regressions with a prior around the convex weights.

The penalties are prior precisions, in nats. They grow with the number of members, so that the prior
on the whole stack stays as wide, whether it has few members or many near copies of one.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import softmax

from kfc_core import Array
from kfc_core.numerics import row_blocks

#: Per member: with ten, a weight lies within about 0.3 of its convex weight.
_WEIGHT_PENALTY = 1.0
#: Per member, added below 0. A negative weight is more often noise than a correction.
_NEGATIVE_PENALTY = 4.0
#: Added for a member that is nearly always absent, whose few rows would be fitted by luck.
_ABSENCE_PENALTY = 30.0
#: Per member, for the coefficient of a probability itself, which varies less than its logarithm.
_LINEAR_PENALTY = 0.3
#: For the intercept of a class: the members' base rates are seldom off by 0.3 in log odds.
_INTERCEPT_PENALTY = 10.0
#: The prior's share for the members' mixture. The rest is their weighted geometric mean.
_MIXTURE_SHARE = 0.5
#: Over classes × √rows, this is added before a logarithm: a member's 0 is no proof.
_SMOOTHING = 0.1
#: Newton's method stops once a step promises fewer nats than this, over all rows.
_TOLERANCE = 0.1
_MOST_STEPS = 40

#: The cells of features in a block, which then stays in the cache.
_BLOCK_CELLS = 2**17
#: Beyond so many probabilities, features are kept in single precision, for speed and memory.
_MOST_DOUBLE_CELLS = 2**19


class ErrorMoments:
    """The weighted sums over the rows that least squares needs, from one pass.

    They are of the members' errors and the centred target, so that a large level costs no digits.
    """

    def __init__(self, P: Array, y: Array, sample_weight: Array | None) -> None:
        size = P.shape[1]
        self.centre = np.average(y, weights=sample_weight)
        sums = np.zeros((size + 2, size + 2))
        for rows in row_blocks(len(y), size, _BLOCK_CELLS // 2):
            table = np.empty((size + 2, len(y[rows])))  # rows last, so that loops run along them
            np.subtract(P[rows].T, y[rows], out=table[:size])
            table[size], table[-1] = y[rows] - self.centre, 1
            if sample_weight is not None:
                table *= np.sqrt(sample_weight[rows])
            sums += table @ table.T
        self.gram, self.with_target = sums[:size, :size], sums[size, :size]
        self.target_squares, self.total = sums.diagonal()[size:]
        self.bias = sums[-1, :size] / self.total


def linear_stack(moments: ErrorMoments, convex: Array, absences: Array) -> tuple[Array, float]:
    """Return the slopes and the intercept. ``absences`` is each member's share of filled rows."""
    size, bias, with_target = len(convex), moments.bias, moments.with_target
    errors = moments.gram - moments.total * np.outer(bias, bias)
    scatter = errors + with_target + with_target[:, None] + moments.target_squares  # of the values
    noise, slopes = convex @ errors @ convex / moments.total, convex
    if noise > 0:
        penalty = (size * _WEIGHT_PENALTY + _ABSENCE_PENALTY * absences**2) * noise
        penalty += 1e-12 * scatter.diagonal()  # for members that are all but exact
        negative = np.full(size, size * _NEGATIVE_PENALTY * noise)
        gradient = (errors + with_target) @ convex
        slopes = convex + _step(scatter + np.diag(penalty), gradient, convex, negative)
    return slopes, float(moments.centre * (1 - slopes.sum()) - bias @ slopes)


def _step(hessian: Array, gradient: Array, start: Array, negative: Array) -> Array:
    """Return the step from ``start`` to the minimum of a quadratic plus ½·negative·min(w, 0)²."""
    extra = negative * (start < 0)
    for _ in range(_MOST_STEPS):
        step = np.linalg.solve(hessian + np.diag(extra), -gradient - extra * start)
        before, extra = extra, negative * (start + step < 0)
        if (before == extra).all():
            break
    return step


@dataclass(frozen=True)
class LogisticStack:
    """A softmax of the members' probabilities and their logarithms, with one weight for each.

    The members' convex mixture counts as one more member, the last. ``coef`` is (2, members + 1):
    the weights of the logarithms, then of the probabilities. So the parameters do not multiply with
    the classes, and a member can be made bolder or more cautious, at the extremes or in between.
    """

    convex: Array
    smoothing: float
    coef: Array
    intercept: Array

    @classmethod
    def fit(
        cls, P: Array, codes: Array, sample_weight: Array | None, convex: Array, absences: Array
    ) -> Self:
        """Minimise the penalised log loss by Newton's method. ``codes`` are class indices."""
        n_rows, n_members, n_classes = P.shape
        weights = np.ones(n_rows) if sample_weight is None else sample_weight
        smoothing = _SMOOTHING / (n_classes * np.sqrt(weights.sum()))
        dtype = np.float32 if P.size > _MOST_DOUBLE_CELLS else np.float64
        blocks = [
            _Block(P[rows], codes[rows], weights[rows].astype(dtype), convex, smoothing)
            for rows in row_blocks(n_rows, 2 * P[0].size, _BLOCK_CELLS * (1 + n_members // 25))
        ]
        sizes = [n_members + 1, n_members + 1, n_classes]
        per_member = n_members * np.array([_WEIGHT_PENALTY, _LINEAR_PENALTY])
        penalty = np.repeat([*per_member, _INTERCEPT_PENALTY], sizes)
        penalty[: 2 * sizes[0]] += np.tile(np.append(_ABSENCE_PENALTY * absences**2, 0), 2)
        negative = np.repeat([n_members * _NEGATIVE_PENALTY, 0, 0], sizes)
        prior = np.zeros(sum(sizes))
        prior[: sizes[0]] = np.append((1 - _MIXTURE_SHARE) * convex, _MIXTURE_SHARE)

        def cost(point: Array) -> float:
            return (penalty @ (point - prior) ** 2 + negative @ np.minimum(point, 0) ** 2) / 2

        point, least = prior, sum(block.loss(prior) for block in blocks)
        for _ in range(_MOST_STEPS):
            gradient, hessian = penalty * (point - prior), np.diag(penalty)
            for block in blocks:
                block.add_derivatives(gradient, hessian)
            step = _step(hessian, gradient, point, negative)
            if step @ hessian @ step < 2 * _TOLERANCE:
                point = point + step
                break
            for _ in range(_MOST_STEPS):
                value = sum(block.loss(point + step) for block in blocks) + cost(point + step)
                if value <= least:
                    break
                step /= 2
            point, gain, least = point + step, least - value, value
            if gain < _TOLERANCE:
                break
        return cls(convex, smoothing, point[:-n_classes].reshape(2, -1), point[-n_classes:])

    def shares(self, P: Array) -> Array:
        """Return class probabilities, (rows, classes)."""
        shares = np.empty((len(P), P.shape[2]))
        for rows in row_blocks(len(P), P[0].size):
            # einsum sums each row in the same order, whatever the batch; BLAS does not.
            block = np.ascontiguousarray(P[rows])
            mixture = np.einsum("nmc,m->nc", block, self.convex)
            scores = np.einsum("nmc,m->nc", np.log(block + self.smoothing), self.coef[0, :-1])
            scores += np.einsum("nmc,m->nc", block, self.coef[1, :-1])
            scores += (
                self.coef[0, -1] * np.log(mixture + self.smoothing) + self.coef[1, -1] * mixture
            )
            shares[rows] = softmax(scores + self.intercept, axis=1)
        return shares


class _Block:
    """Some rows' features, (features, classes, rows), and their log loss.

    Of two classes only the second's lead over the first is kept, which halves the work.
    """

    def __init__(
        self, P: Array, codes: Array, weights: Array, convex: Array, smoothing: float
    ) -> None:
        n_rows, n_members, n_classes = P.shape
        features = np.empty((2, n_members + 1, n_classes, n_rows), weights.dtype)
        logs, plain = features
        plain[:-1] = P.transpose(1, 2, 0)
        plain[-1] = np.tensordot(convex.astype(weights.dtype), plain[:-1], 1)
        np.log(np.add(plain, float(smoothing), out=logs), out=logs)
        features = features.reshape(-1, n_classes, n_rows)
        self.binary = n_classes == 2
        self.features = features[:, 1:] - features[:, :1] if self.binary else features
        self.flat = self.features.reshape(len(features), -1)
        self.cells, self.weights = codes.astype(np.intp) * n_rows + np.arange(n_rows), weights
        self.proba = np.empty((n_classes, n_rows), weights.dtype)

    def loss(self, point: Array) -> float:
        """Return the weighted log loss, and keep the probabilities for `add_derivatives`."""
        scores, size = self.proba, len(self.flat)
        scores[:] = point[size:, None]
        products = point[:size].astype(scores.dtype) @ self.flat
        scores[int(self.binary) :] += products.reshape(self.features.shape[1:])
        scores -= scores.max(axis=0)
        of_truth = scores.take(self.cells)
        sums = np.exp(scores, out=scores).sum(axis=0)
        scores /= sums
        return float(np.sum(self.weights * (np.log(sums) - of_truth), dtype=np.float64))

    def add_derivatives(self, gradient: Array, hessian: Array) -> None:
        """Add the gradient and the Hessian at the point that `loss` saw last."""
        size, proba = len(self.flat), self.proba
        weighted = proba * self.weights
        errors = weighted.copy()
        errors.ravel()[self.cells] -= self.weights
        gradient[:size] += self.flat @ errors[int(self.binary) :].ravel()
        gradient[size:] += errors.sum(axis=1)
        if self.binary:
            roots = np.sqrt(weighted[0] * proba[1])
            spread = self.flat * roots
            cross = np.outer(spread @ roots, [-1, 1])
        else:
            roots = np.sqrt(weighted)
            spread = self.features - np.einsum("kcn,cn->kn", self.features, proba)[:, None]
            spread *= roots
            cross = np.einsum("kcn,cn->kc", spread, roots)
            spread = spread.reshape(size, -1)
        hessian[:size, :size] += spread @ spread.T
        hessian[:size, size:] += cross
        hessian[size:, :size] += cross.T
        hessian[size:, size:] += np.diag(weighted.sum(axis=1)) - weighted @ proba.T
