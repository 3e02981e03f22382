import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from kfc_core.numerics import AnyLoss, SquaredLoss, greedy_weights


def squared(errors, asked=None):
    """The mean squared error of an average of ``errors``, (rows, candidates)."""
    gram = errors.T @ errors / len(errors)

    def column(index):
        if asked is not None:
            asked.append(index)
        return gram[:, index]

    return SquaredLoss(gram.diagonal(), column)


def slow_path(errors, n_steps, most):
    picks, path = [], []
    for _ in range(n_steps):
        allowed = sorted(set(picks)) if len(set(picks)) == most else range(errors.shape[1])
        losses = {new: np.mean(errors[:, [*picks, new]].mean(axis=1) ** 2) for new in allowed}
        picks.append(next(new for new in allowed if losses[new] <= min(losses.values()) + 1e-12))
        path.append(losses[picks[-1]])
    kept = 1 + next(step for step, loss in enumerate(path) if loss <= min(path) + 1e-12)
    return picks[:kept], path[:kept]


@given(st.integers(0, 2**32 - 1), st.integers(1, 15), st.sampled_from([None, 1, 2, 4]))
def test_both_objectives_follow_the_definition(seed, n_steps, most):
    rng = np.random.default_rng(seed)
    errors = rng.integers(-2, 3, (rng.integers(1, 9), rng.integers(1, 8))) / 3  # with many ties
    picks, losses = slow_path(errors, n_steps, most)
    for objective in (squared(errors), AnyLoss(errors, lambda mean: np.mean(mean**2))):
        path = greedy_weights(objective, n_steps, most)
        assert path.picks.tolist() == picks
        assert_allclose(path.losses, losses, atol=1e-12)
        assert_allclose(path.weights * len(picks), np.bincount(picks, minlength=errors.shape[1]))


def test_opposite_errors_cancel_and_the_earliest_best_step_is_kept():
    asked = []
    path = greedy_weights(squared(np.array([[5.0, 1, 1, -2]]), asked), 30)
    assert path.picks.tolist() == [1, 3, 1]
    assert_allclose(path.weights, [0, 2 / 3, 0, 1 / 3])
    assert asked == [1, 3]


def test_probabilities_are_averaged_whole():
    P = np.array([[[1, 0], [0, 1], [0.9, 0.1]]])
    path = greedy_weights(AnyLoss(P, lambda mean: np.abs(mean - 0.5).sum()), 2)
    assert path.picks.tolist() == [2, 1]
    assert_allclose(path.losses, [0.8, 0.1])


def test_an_undefined_loss_never_wins():
    objective = AnyLoss(np.array([[-1.0, 3, 2]]), lambda mean: mean[0] if mean[0] > 1 else np.nan)
    assert greedy_weights(objective, 3).weights.tolist() == [0, 0, 1]


@pytest.mark.parametrize("limits", [(0, None), (3, 0)])
def test_limits_below_one_are_refused(limits):
    with pytest.raises(ValueError, match="1 or more"):
        greedy_weights(squared(np.ones((1, 2))), *limits)
