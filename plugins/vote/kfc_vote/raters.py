"""Estimate the raters from expected counts of their ratings: the M-step of the crowd model.

Counts and matrices have the axes (truth, label, rater), so that numpy works along the long one.
"""

import numpy as np

from kfc_core import Array

#: The ratings that it takes to tell a rater's skill from the crowd's. It is also the most that one
#: rater counts in the crowd's matrix: a busy spammer is one rater.
SKILL_RATINGS = 50.0
#: The ratings that it takes to show a preference for a label.
PREFERENCE_RATINGS = 10.0
#: Pseudo-ratings in a row of a rater's matrix, per class and √ratings. The model is never exact,
#: and under a fixed number a busy rater's matrix would follow its faults.
MATRIX_RATINGS = 0.4
#: Pseudo-ratings where a few do: in a rater's reported accuracy, and a row of the crowd's matrix.
FEW_RATINGS = 4.0
#: The pseudo-ratings of raters whose labels differ no more than by chance.
MOST_ALIKE = 50.0
#: Keeps a class or a rater that has no ratings from a division by zero.
TINY = 1e-9


def confusion_matrices(counts: Array, rules: Array, smoothing: float | None = None) -> Array:
    """Return P(label | truth): the crowd's matrix, bent to each rater as far as its counts allow.

    ``rules`` is what `rule_probabilities` returns. ``smoothing`` fixes the pseudo-ratings of a row.
    """
    n_classes, by_truth, by_label = len(counts), counts.sum(axis=1), counts.sum(axis=0)
    seen, right = by_label.sum(axis=0), counts.trace()

    # The crowd. Before any data, three ratings of four are right, and all errors equally likely.
    influence = (1 - rules) * SKILL_RATINGS / (SKILL_RATINGS + seen)
    mean = (influence @ right + 1.5) / (influence @ seen + 2)
    crowd = counts @ influence + FEW_RATINGS * _symmetric(mean, n_classes)

    # A rater's skill scales the odds of a right label.
    skill = (right + SKILL_RATINGS * mean) / (seen + SKILL_RATINGS)
    centre = np.repeat(crowd[..., None], len(seen), axis=2)
    centre[np.diag_indices(n_classes)] *= skill / (1 - skill) * (1 - mean) / mean

    # A rater's preference scales a label, by how much more often it is given than expected.
    expected = np.einsum("kvj,kj->vj", _normalise(centre), by_truth + TINY)
    extra = PREFERENCE_RATINGS * expected / expected.sum(axis=0)
    centre *= (by_label + extra) / (expected + extra)

    # Where a rater's queue is short of a class, pseudo-ratings make up the shortfall. Otherwise
    # the few items of that class would be the other raters' errors, and the rater blind to it.
    usual = np.outer(by_truth.sum(axis=1), seen) / (seen.sum() + TINY)
    shortfall = np.maximum(usual - by_truth, 0)[:, None]
    extra = MATRIX_RATINGS * n_classes * np.sqrt(seen) + concentration(by_label) + shortfall
    return _normalise(counts + (smoothing or extra) * _normalise(centre))


def concentration(by_label: Array) -> float:
    """Return the pseudo-ratings that keep a rater near the crowd: many, where raters are alike.

    ``by_label`` counts the ratings, (label, rater). The answer is half the concentration of a
    Dirichlet prior on the raters' shares of the labels, by the method of moments.
    """
    seen = by_label.sum(axis=0)
    weights = 1 / (seen + PREFERENCE_RATINGS)
    shares = by_label @ weights / (seen @ weights + TINY)
    variance = 1 - shares @ shares
    excess = ((by_label - shares[:, None] * seen) ** 2).sum(axis=0) - seen * variance
    spread = weights**2 @ excess / (weights**2 @ (seen * (seen - 1)) * variance + TINY)
    return float(1 / (2 * np.clip(spread, 0, 1) + 1 / MOST_ALIKE))


def rule_probabilities(by_label: Array) -> Array:
    """Return each rater's probability of being a rule, which names one class or abstains."""
    seen, used = by_label.sum(axis=0), by_label > 0
    one_label = used.sum(axis=0) == 1
    by_luck = (by_label.sum(axis=1, keepdims=True) / (seen.sum() + TINY)) ** np.maximum(seen, 1)
    # A rater with few ratings may keep to one label by luck. Rules have the share beyond that.
    lucky = by_luck.sum(axis=0)
    share = np.clip(seen @ (one_label - lucky) / (seen @ (1 - lucky) + 1), TINY, 1)
    as_rule, as_rater = share / len(by_label), (1 - share) * (by_luck * used).sum(axis=0)
    return one_label * as_rule / (as_rule + as_rater)


def without_shared_bias(confusion: Array, seen: Array, prior: Array, share: float) -> Array:
    """Move the matrices a ``share`` of the way to where the average rater errs symmetrically."""
    average = confusion @ ((seen + TINY) / (seen + TINY).sum())
    correction = _symmetric(average.diagonal() @ prior, len(prior)) / average
    return _normalise(confusion * correction[..., None] ** share)


def accuracies(counts: Array) -> tuple[Array, Array]:
    """Return the share of each rater's ratings that are right, and the ratings behind it."""
    seen, right = counts.sum(axis=(0, 1)), counts.trace()
    mean = (right.sum() + 1.5) / (seen.sum() + 2)
    return (right + FEW_RATINGS * mean) / (seen + FEW_RATINGS), seen + FEW_RATINGS


def _symmetric(accuracy: float, n_classes: int) -> Array:
    """Return the confusion matrix of a rater whose errors are all equally likely."""
    return np.where(np.eye(n_classes), accuracy, (1 - accuracy) / max(n_classes - 1, 1))


def _normalise(matrices: Array) -> Array:
    matrices /= matrices.sum(axis=1, keepdims=True)
    return matrices
