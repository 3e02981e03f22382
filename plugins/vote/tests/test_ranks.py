import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from kfc_vote import RankMeanCombiner
from scipy.special import expit
from scipy.stats import rankdata
from sklearn.metrics import roc_auc_score


def both(second):
    return np.stack([1 - second, second], axis=2)


@given(st.integers(0, 999))
def test_two_classes_keep_the_order_of_the_mean_ranks(seed):
    second = np.random.default_rng(seed).random((40, 3)).round(1) ** [1, 2, 5]
    model = RankMeanCombiner().fit(both(second), np.arange(40) % 2)
    ranks, proba = rankdata(second, axis=0).sum(axis=1), model.predict_proba(both(second))[:, 1]
    assert (np.diff(proba[np.argsort(ranks)]) > -1e-12).all()
    assert np.ptp(proba) > 0.1
    assert np.array_equal(model.predict_proba(both(second[:1]))[:, 1], proba[:1])


def test_a_timid_member_counts_as_much_as_a_bold_one_and_a_rare_class_stays_rare():
    rng = np.random.default_rng(0)
    y = rng.random(10_000) < 0.05
    P = both(expit((y[:, None] + rng.normal(size=(10_000, 2))) * [1.5, 0.01] - [4, 3]))
    proba = RankMeanCombiner().fit(P[:5000], y[:5000]).predict_proba(P[5000:])[:, 1]
    plain = roc_auc_score(y[5000:], P[5000:, :, 1].mean(axis=1))
    assert roc_auc_score(y[5000:], proba) > plain + 0.05
    assert proba.mean() == pytest.approx(0.05, abs=0.02)
