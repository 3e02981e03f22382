"""How linear scores of shape (..., outputs) give a prediction, and the curvature of their loss."""

import numpy as np

from kfc_core.arrays import Array


class Link:
    """Squared error: the score is the prediction. The subclasses have the log loss."""

    def mean(self, scores: Array) -> Array:
        """Return the expected target, quickly, for fitting."""
        return scores

    def curvature(self, mean: Array) -> Array:
        """Return one number per row to stand for the loss's second derivative."""
        return np.ones(mean.shape[:-1], dtype=mean.dtype)

    def bend(self, mean: Array, direction: Array) -> Array:
        """Return each row's exact second derivative along a change of its scores."""
        return direction[..., 0] ** 2

    def start(self, Y: Array, weights: Array) -> Array:
        """Return the best constant score."""
        return weights @ Y / weights.sum()


class Sigmoid(Link):
    """Two classes: one score, the log odds of the second."""

    def mean(self, scores: Array) -> Array:
        return 0.5 + 0.5 * np.tanh(0.5 * scores)

    def curvature(self, mean: Array) -> Array:
        return mean[..., 0] * (1 - mean[..., 0])

    def bend(self, mean: Array, direction: Array) -> Array:
        return (mean * (1 - mean) * direction**2)[..., 0]

    def start(self, Y: Array, weights: Array) -> Array:
        return np.log((weights @ Y + 0.01) / (weights @ (1 - Y) + 0.01))


class Softmax(Link):
    """One score per class."""

    def mean(self, scores: Array) -> Array:
        shares = np.clip(scores, -40, 40)  # cheaper than subtracting each row's maximum
        np.exp(shares, out=shares)
        shares /= np.einsum("...c->...", shares)[..., None]
        return shares

    def curvature(self, mean: Array) -> Array:
        likeliest = np.einsum("...c,...c->...", mean, mean)  # about the largest probability
        return likeliest * (1 - likeliest)

    def bend(self, mean: Array, direction: Array) -> Array:
        moved = mean * direction
        return np.einsum("nc,nc->n", moved, direction) - np.einsum("nc->n", moved) ** 2

    def start(self, Y: Array, weights: Array) -> Array:
        logs = np.log(weights @ Y + 0.01)
        return logs - logs.mean()


def probabilities(scores: Array, n_classes: int) -> Array:
    """Return exact class probabilities, (..., classes), for any finite scores of either link."""
    if n_classes == 2:
        odds = np.exp(np.clip(scores, -700, 700))
        first = 1 / (1 + odds)
        return np.concatenate([first, first * odds], axis=-1)
    if np.abs(scores).max() > 300:
        scores = scores - scores.max(axis=-1, keepdims=True)
    shares = np.exp(scores)
    shares /= np.einsum("...c->...", shares)[..., None]
    return shares


def link_for(classes: Array | None) -> Link:
    """Return the link for these classes, or for regression."""
    return Link() if classes is None else Sigmoid() if len(classes) == 2 else Softmax()
