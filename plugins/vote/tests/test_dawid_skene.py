import numpy as np
import pandas as pd
import pytest
from kfc_vote import DawidSkeneCombiner, MajorityVoteCombiner
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import log_loss

from kfc_core import CStep


def crowd(n_rows, skills, missing=0.0, shares=(0.5, 0.3, 0.2), seed=0):
    rng = np.random.default_rng(seed)
    truth = rng.choice(len(shares), n_rows, p=shares)
    shape = n_rows, len(skills)
    slips = rng.integers(1, len(shares), shape) * (rng.random(shape) > skills)
    votes = (truth[:, None] + slips) % len(shares)
    return np.where(rng.random(shape) < missing, np.nan, votes), truth


def three_votes(votes, seed):
    ranks = np.random.default_rng(seed).random(votes.shape).argsort(axis=1)
    return np.where(ranks < 3, votes, np.nan)


def rules(seed):
    rng = np.random.default_rng(seed)
    truth, names = rng.integers(2, size=1000), np.arange(10) % 2
    fires = rng.random((1000, 10)) < np.where(truth[:, None] == names, 0.4, 0.06)
    return np.where(fires, names, np.nan)[fires.any(axis=1)], truth[fires.any(axis=1)]


def gain(votes, truth):
    labels = DawidSkeneCombiner().fit(votes).predict(votes)
    return np.mean(labels == truth) - np.mean(MajorityVoteCombiner().predict(votes) == truth)


@pytest.mark.parametrize("n_voters", [6, 40])  # with few, rows of equal votes are merged
@pytest.mark.parametrize("missing", [0, 0.2])
def test_without_smoothing_a_round_equals_the_plain_formulas(n_voters, missing):
    votes, _ = crowd(300, np.linspace(0.35, 0.6, n_voters), missing)
    with pytest.warns(ConvergenceWarning):
        model = DawidSkeneCombiner(smoothing=1e-12, max_iter=1, tol=0).fit(votes)
    said = votes[:, :, None] == np.arange(3)
    n_votes = said.sum(axis=(1, 2))[:, None]
    counts = np.einsum("nk,njv->jkv", said.sum(axis=1) / n_votes, said)
    assert np.allclose(model.confusion_, counts / counts.sum(axis=2, keepdims=True))


@pytest.mark.parametrize("missing", [0, 0.2])
def test_the_probabilities_equal_the_plain_formulas(missing):
    votes, _ = crowd(300, np.linspace(0.4, 0.8, 8), missing)
    model = DawidSkeneCombiner().fit(votes)
    evidence = model._evidence_.reshape(3, 8, 3)  # label, voter, truth
    for row, proba in zip(votes, model.predict_proba(votes), strict=True):
        voters = np.flatnonzero(~np.isnan(row))
        logs = evidence[row[voters].astype(int), voters].sum(axis=0)
        logs /= 1 + (len(voters) - 1) * model.correlation_
        belief = model._mixes_[voters].mean(axis=0) * np.exp(logs)
        assert np.allclose(proba, belief / belief.sum())


def test_the_hard_rows_of_a_common_class_do_not_become_a_rare_one():
    rng = np.random.default_rng(0)
    truth = (rng.random(1000) < 0.1).astype(int)
    skills = rng.beta(3, 0.8, (1000, 1))  # a row is as hard for all voters
    assert gain(truth[:, None] ^ (rng.random((1000, 9)) > skills), truth) > -0.01


def test_it_finds_the_good_voters_and_beats_the_vote():
    skills = [0.95, 0.9, 0.6, 0.4, 0.4, 0.34, 0.34, 0.1]
    votes, truth = crowd(60_000, skills, missing=0.1)
    model = DawidSkeneCombiner().fit(votes)
    assert np.allclose(model.accuracy_, skills, atol=0.02)
    assert np.allclose(model.prior_, [0.5, 0.3, 0.2], atol=0.03)
    assert gain(votes, truth) > 0.1


@pytest.mark.parametrize("shares", [(0.5, 0.5), (0.95, 0.05), (0.6, 0.35, 0.05)])
@pytest.mark.parametrize("spread", [0, 0.2])
def test_a_thin_crowd_is_no_worse_than_the_vote(shares, spread):
    gains = []
    for seed in range(10):
        votes, truth = crowd(120, 0.7 + spread * np.linspace(-1, 1, 40), 0, shares, seed)
        gains.append(gain(three_votes(votes, seed), truth))
    assert np.mean(gains) > -0.01
    assert min(gains) > -0.05


@pytest.mark.parametrize("seed", range(3))
def test_rules_that_name_one_class_or_abstain(seed):
    votes, _ = rules(seed)
    lead = np.nansum(2 * votes - 1, axis=1)  # the rules are equally good, so the vote is best
    labels = DawidSkeneCombiner().fit(votes).predict(votes)
    assert (labels == (lead > 0))[lead != 0].all()


def test_rules_add_to_a_weak_judge():
    votes, truth = rules(0)
    judges = np.where(np.random.default_rng(1).random((len(truth), 3)) < 0.6, 0, 1) ^ truth[:, None]
    both = np.column_stack([votes, judges])
    assert np.mean(DawidSkeneCombiner().fit(both).predict(both) == truth) > 0.9


def test_voters_who_always_say_the_rare_class_are_not_followed():
    votes, truth = crowd(1500, [0.85] * 90, shares=(0.95, 0.05))
    votes[:, :15] = 1
    assert gain(three_votes(votes, 0), truth) > 0.05


@pytest.mark.parametrize("blank", [None, np.nan])
def test_a_few_known_labels_expose_a_backward_majority(blank):
    votes, truth = crowd(300, [0.85, 0.85, 0.15, 0.15, 0.15], shares=(0.5, 0.5))
    y = np.where(np.arange(300) % 6 == 0, truth, blank)
    for model in (DawidSkeneCombiner(), CStep("dawid_skene")):
        labels = model.fit(votes, y).predict(votes)
        assert np.mean(labels == truth) > 0.9
        assert labels.dtype.kind == "i"


def test_y_with_no_known_label_is_no_y():
    votes, _ = crowd(100, [0.8] * 4)
    blank = DawidSkeneCombiner().fit(votes, pd.Series([None] * 100))
    assert (blank.confusion_ == DawidSkeneCombiner().fit(votes).confusion_).all()


def test_hard_rows_temper_the_probabilities():
    easy, hard = crowd(500, [0.9] * 25), crowd(500, [0.42] * 25, seed=1)
    votes, truth = (np.concatenate(both) for both in zip(easy, hard, strict=True))
    model = DawidSkeneCombiner().fit(votes)
    tempered, model.correlation_ = log_loss(truth, model.predict_proba(votes)), 0.0
    assert tempered < 0.8 * log_loss(truth, model.predict_proba(votes))
    assert DawidSkeneCombiner().fit(easy[0]).correlation_ < 0.01


def test_a_silent_voter_changes_nothing():
    votes, _ = crowd(200, [0.8] * 4)
    wider = np.column_stack([votes, np.full(200, np.nan)])
    model = DawidSkeneCombiner().fit(wider)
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
    with pytest.raises(ValueError, match="every member is absent"):
        DawidSkeneCombiner().fit([[None, None]])
    with pytest.raises(ValueError, match="up to 50,000,000"):
        DawidSkeneCombiner().fit(np.arange(6000).reshape(-1, 2))
