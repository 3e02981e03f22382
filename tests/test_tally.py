import statistics

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kfc_core.numerics import first_among, first_mode, leaders, member_accuracy, tally, vote_shares


@st.composite
def ballots(draw):
    n_classes = draw(st.sampled_from([1, 2, 3, 13, 200, 7000]))
    n_members = draw(st.sampled_from([1, 2, 4, 15, 49, 300]))
    rng = np.random.default_rng(draw(st.integers(0, 999)))
    used = rng.choice(n_classes, draw(st.sampled_from([1, 2, 50])))
    codes = rng.choice(np.append(used, -1), size=(25, n_members))
    codes[np.arange(25), rng.integers(n_members, size=25)] = used[0]
    order = draw(st.sampled_from("CF"))
    return codes.astype(np.min_scalar_type(-n_classes - 1), order=order), n_classes


def slow_tally(codes, n_classes, weights):
    totals = np.zeros((len(codes), n_classes))
    for (row, _), code, weight in zip(
        np.ndindex(codes.shape), codes.flat, np.broadcast_to(weights, codes.shape).flat, strict=True
    ):
        totals[row, code] += weight if code >= 0 else 0
    return totals


@given(ballots(), st.sampled_from([0, 1, 2]))
def test_tally_and_shares_equal_a_loop(ballot, ndim):
    codes, n_classes = ballot
    weights = np.random.default_rng(0).random(codes.shape[-ndim:]) if ndim else None
    slow = slow_tally(codes, n_classes, weights if ndim else 1)
    assert np.allclose(tally(codes, n_classes, weights), slow)
    assert np.allclose(vote_shares(codes, n_classes, weights), slow / slow.sum(axis=1)[:, None])


@given(ballots(), st.booleans())
def test_leaders_equal_whole_number_arithmetic(ballot, weighted):
    codes, n_classes = ballot
    tenths = np.random.default_rng(0).integers(4, size=codes.shape[1])
    slow = slow_tally(codes, n_classes, tenths if weighted else 1)
    marks = leaders(codes, n_classes, tenths / 10 if weighted else None)
    assert (marks == ((slow == slow.max(axis=1, keepdims=True)) & (slow > 0))).all()


@given(ballots())
def test_first_mode_equals_the_standard_library(ballot):
    codes, n_classes = ballot
    modes = [statistics.multimode(row[row >= 0].tolist()) for row in codes]
    winners, tied = first_mode(codes, n_classes)
    assert winners.tolist() == [found[0] for found in modes]
    assert tied.tolist() == [len(found) > 1 for found in modes]


@pytest.mark.parametrize("n_members", [4, 60])
@pytest.mark.parametrize("count", [first_mode, vote_shares])
def test_a_row_without_votes_is_named_across_blocks(count, n_members):
    codes = np.ones((80_000, n_members), dtype=np.int8)
    codes[79_000] = -1
    with pytest.raises(ValueError, match="row 79000"):
        count(codes, 3)


def test_first_among_skips_abstentions_and_unmarked_classes():
    allowed = np.array([[False, True, True], [True, False, True]])
    codes = np.array([[-1, 0, 2, 1], [-1, 1, 0, 2]])
    assert first_among(allowed, codes).tolist() == [2, 0]
    assert first_among(allowed, codes, np.array([9, 9, 1, 2])).tolist() == [1, 2]


def test_accuracy_counts_only_votes_cast_and_weights_as_repeats():
    codes, truth = np.array([[0, -1], [1, -1], [1, 0]]), np.array([0, 1, 0])
    assert np.allclose(member_accuracy(codes, truth), [3 / 5, 2 / 3])
    repeated = member_accuracy(codes[[0, 2, 2]], truth[[0, 2, 2]])
    assert np.allclose(member_accuracy(codes, truth, np.array([1.0, 0, 2])), repeated)
    assert np.allclose(member_accuracy(codes, truth, np.full(3, 1e-9)), [3 / 5, 2 / 3])
