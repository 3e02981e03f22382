import numpy as np
import pytest
from kfc_vote import DawidSkeneCombiner, MajorityVoteCombiner
from sklearn.exceptions import ConvergenceWarning


def crowd(n_rows, skills, missing=0.0):
    rng = np.random.default_rng(0)
    truth = rng.choice(3, n_rows, p=[0.5, 0.3, 0.2])
    shape = n_rows, len(skills)
    slips = rng.integers(1, 3, shape) * (rng.random(shape) > skills)
    return np.where(rng.random(shape) < missing, np.nan, (truth[:, None] + slips) % 3), truth


def slow_em(votes, rounds):
    said = votes[:, :, None] == np.arange(3)
    belief = said.sum(axis=1) / said.sum(axis=(1, 2))[:, None]
    for _ in range(rounds):
        counts = np.einsum("nk,njv->jkv", belief, said)
        confusion = counts / counts.sum(axis=2, keepdims=True)
        belief = belief.mean(axis=0) * np.exp(np.einsum("njv,jkv->nk", said, np.log(confusion)))
        belief /= belief.sum(axis=1, keepdims=True)
    return confusion, belief


@pytest.mark.parametrize("n_voters", [6, 40])  # with few, rows of equal votes are merged
@pytest.mark.parametrize("missing", [0, 0.2])
def test_without_smoothing_each_round_equals_plain_em(n_voters, missing):
    votes, _ = crowd(300, np.linspace(0.35, 0.6, n_voters), missing)
    with pytest.warns(ConvergenceWarning):
        model = DawidSkeneCombiner(smoothing=1e-12, max_iter=4, tol=0).fit(votes)
    confusion, belief = slow_em(votes, 4)
    assert np.allclose(model.confusion_, confusion)
    assert np.allclose(model.predict_proba(votes), belief, atol=1e-6)


def test_it_finds_the_good_voters_and_beats_the_vote():
    skills = [0.95, 0.9, 0.6, 0.4, 0.4, 0.34, 0.34, 0.1]
    votes, truth = crowd(40_000, skills, missing=0.1)
    model = DawidSkeneCombiner().fit(votes)
    assert np.allclose(model.accuracy_, skills, atol=0.02)
    assert np.allclose(model.prior_, [0.5, 0.3, 0.2], atol=0.02)
    vote = np.mean(MajorityVoteCombiner().predict(votes) == truth)
    assert np.mean(model.predict(votes) == truth) > vote + 0.1


def test_y_gives_only_the_names():
    votes, truth = crowd(200, [0.8] * 4)
    alone, told = DawidSkeneCombiner().fit(votes), DawidSkeneCombiner().fit(votes, truth[::-1])
    assert (alone.predict_proba(votes) == told.predict_proba(votes)).all()
    assert told.predict(votes).dtype == truth.dtype


def test_a_row_without_votes_gets_the_prior_and_a_silent_voter_changes_nothing():
    votes, _ = crowd(200, [0.8] * 4)
    wider = np.column_stack([votes, np.full(200, np.nan)])
    model = DawidSkeneCombiner().fit(np.vstack([wider, np.full(5, np.nan)]))
    assert np.allclose(model.predict_proba([[np.nan] * 5]), model.prior_)
    assert np.allclose(
        model.predict_proba(wider), DawidSkeneCombiner().fit(votes).predict_proba(votes)
    )


def test_one_voter_is_believed_even_for_a_rare_class():
    votes = np.array([["a"]] * 999 + [["b"]])
    assert (DawidSkeneCombiner().fit(votes).predict(votes) == votes[:, 0]).all()


def test_weights_count_as_repeated_rows():
    votes, _ = crowd(100, [0.7] * 4)
    weights = np.arange(100) % 3
    weighted = DawidSkeneCombiner().fit(votes, sample_weight=weights)
    repeated = DawidSkeneCombiner().fit(np.repeat(votes, weights, axis=0))
    assert np.allclose(weighted.confusion_, repeated.confusion_)


def test_no_votes_and_too_many_classes_are_refused():
    with pytest.raises(ValueError, match="no vote to learn from"):
        DawidSkeneCombiner().fit([[None, None]])
    with pytest.raises(ValueError, match="up to 50,000,000"):
        DawidSkeneCombiner().fit(np.arange(6000).reshape(-1, 2))
