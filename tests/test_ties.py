import numpy as np
import pytest

from kfc_core import BaseTieBreaker, lift_winners

CLASSES = np.array(["a", "b", "c"])


class ByRow(BaseTieBreaker):
    def choose(self, tied, votes):
        return tied[0] if None in list(votes) else tied[-1]


class AllAtOnce(BaseTieBreaker):
    def choose_all(self, tied, codes, classes):
        return classes[codes[:, -1]]


def test_a_rule_for_one_row_serves_many_and_sees_abstentions():
    tied = np.array([[True, False, True], [False, True, True]])
    codes = np.array([[0, 2, -1, -1], [1, 2, 2, 1]])
    assert ByRow().choose_all(tied, codes, CLASSES).tolist() == ["a", "c"]


def test_a_rule_for_many_rows_serves_one():
    assert AllAtOnce().choose(["a", "c"], ["c", None, "a"]) == "a"


def test_a_rule_needs_one_of_the_two():
    with pytest.raises(NotImplementedError, match="choose or choose_all"):
        BaseTieBreaker().choose_all(np.ones((1, 3), bool), np.array([[0, 1, 2]]), CLASSES)


def test_a_rule_learns_if_it_defines_fit():
    class Learner(ByRow):
        def fit(self, P, y=None):
            return self

    assert Learner().requires_fit
    assert not ByRow().requires_fit


def test_only_a_winner_that_argmax_would_miss_is_lifted():
    proba = lift_winners(np.full((3, 2), 0.5), np.array([0, 1, -1]))
    assert proba.tolist() == [[0.5, 0.5], [0.5, np.nextafter(0.5, 1)], [0.5, 0.5]]
