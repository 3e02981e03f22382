import statistics

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from kfc_tiebreak import FirstModeCombiner, PriorTieBreaker, RandomTieBreaker

from kfc_core import TieBreakerSpec, resolve

NAMES = np.array(list("abcd"))
Y = np.array(list("ccccaaabbd"))
# The members are right on 3, 9, 1 and 6 rows.
TRAINING = np.column_stack([np.where(np.arange(10) < n, Y, "e") for n in (3, 9, 1, 6)])
SLOW = {
    "last": lambda tied, votes: next(vote for vote in votes[::-1] if vote in tied),
    "lowest": lambda tied, votes: min(tied),
    "prior": lambda tied, votes: max(tied, key=Y.tolist().count),
    "most_accurate": lambda tied, votes: next(votes[j] for j in (1, 3, 0, 2) if votes[j] in tied),
    "priority": lambda tied, votes: next(vote for vote in ["d", "b", *votes] if vote in tied),
}
ROWS = st.lists(st.sampled_from([*"abcd", None]), min_size=4, max_size=4).filter(any)


@pytest.mark.parametrize("name", SLOW)
@given(st.lists(ROWS, min_size=1, max_size=20))
def test_each_rule_equals_its_plain_statement(name, rows):
    params = {"order": ["d", "b"]} if name == "priority" else None
    rule = resolve(TieBreakerSpec, name, params).fit(TRAINING, Y)
    modes = [statistics.multimode(filter(None, row)) for row in rows]
    expected = [SLOW[name](tied, row) for tied, row in zip(modes, rows, strict=True)]
    codes = np.array([["abcd".find(vote or "?") for vote in row] for row in rows], dtype=np.int8)
    marks = np.array([np.isin(NAMES, tied) for tied in modes])
    assert rule.choose_all(marks, codes, NAMES).tolist() == expected
    assert rule.choose(sorted(modes[0]), rows[0]) == expected[0]


def test_only_prior_and_most_accurate_learn():
    names = [*SLOW, "random", "abstain", "raise"]
    learners = [name for name in names if resolve(TieBreakerSpec, name).requires_fit]
    assert learners == ["prior", "most_accurate"]


def test_prior_uses_the_weights():
    rule = PriorTieBreaker().fit([["a"]] * 3, ["a", "b", "b"], sample_weight=[5, 1, 1])
    assert rule.choose(["a", "b"], ["b", "a"]) == "a"


def test_random_is_fair_over_seeds_and_over_rows():
    draws = [RandomTieBreaker(seed).choose([0, 1, 2], [0, 1, 2]) for seed in range(300)]
    assert np.bincount(draws).min() > 70
    codes = np.random.default_rng(0).permuted(np.tile([0, 1], (2000, 10)), axis=1)
    chosen = RandomTieBreaker(0).choose_all(np.ones((2000, 2), bool), codes, np.arange(2))
    assert 0.45 < chosen.mean() < 0.55
    assert 0.45 < np.mean(chosen == codes[:, 0]) < 0.55


def test_random_leaves_a_generator_as_it_was():
    rule = RandomTieBreaker(np.random.RandomState(3))
    assert len({rule.choose([0, 1, 2], [0, 1, 2]) for _ in range(10)}) == 1


@given(st.lists(ROWS, min_size=1, max_size=20))
def test_first_mode_equals_the_standard_library(rows):
    expected = [statistics.mode(filter(None, row)) for row in rows]
    assert FirstModeCombiner().predict(rows).tolist() == expected
    model = FirstModeCombiner().fit(rows)
    assert model.classes_[model.predict_proba(rows).argmax(axis=1)].tolist() == expected
