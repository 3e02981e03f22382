import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from kfc_vote import BordaCombiner, MedianCombiner, ProductCombiner, TrimmedMeanCombiner
from scipy import stats

from kfc_core import CombinerFactory

SEEDS = st.integers(0, 999)


def proba(model, P):
    return model.fit(P).predict_proba(P)


@given(SEEDS, st.integers(1, 12), st.floats(0, 0.49))
def test_values_equal_numpy_and_scipy(seed, n_members, proportion):
    P = np.random.default_rng(seed).standard_cauchy((20, n_members))
    assert np.allclose(MedianCombiner().predict(P), np.median(P, axis=1))
    assert np.allclose(TrimmedMeanCombiner(0.5).predict(P), np.median(P, axis=1))
    assert np.allclose(
        TrimmedMeanCombiner(proportion).predict(P), stats.trim_mean(P, proportion, 1)
    )


@pytest.mark.parametrize("model", [MedianCombiner(), TrimmedMeanCombiner()])
def test_values_follow_a_change_of_units_and_refuse_infinity(model):
    P = np.random.default_rng(0).normal(size=(20, 5))
    assert np.allclose((model.predict(P * 1e3 + 1e5) - 1e5) / 1e3, model.predict(P))
    with pytest.raises(ValueError, match="infinity"):
        model.predict([[1, 2, np.inf]])


@given(SEEDS, st.integers(1, 5), st.integers(1, 4), st.booleans())
def test_product_equals_the_formula(seed, n_members, n_classes, geometric):
    P = np.random.default_rng(seed).dirichlet(np.ones(n_classes), (10, n_members))
    slow = P.prod(axis=1) ** (1 / n_members if geometric else 1)
    assert np.allclose(proba(ProductCombiner(geometric), P), slow / slow.sum(axis=1)[:, None])


def test_product_survives_vetoes_and_many_members():
    assert ProductCombiner().predict([[[1, 0], [0, 1], [0, 1]]]).tolist() == [1]
    assert np.allclose(proba(ProductCombiner(), np.full((1, 2000, 4), 0.25)), 0.25)


@given(SEEDS, st.integers(1, 5), st.sampled_from([2, 3, 128, 129]))
def test_borda_counts_classes_below_and_half_of_the_equal(seed, n_members, n_classes):
    P = np.random.default_rng(seed).integers(1, 400 if seed % 2 else 3, (3, n_members, n_classes))
    P = P / P.sum(axis=2, keepdims=True)
    each, other = P[..., None], P[..., None, :]
    slow = ((each > other).sum(axis=3) + ((each == other).sum(axis=3) - 1) / 2).sum(axis=1)
    assert np.allclose(proba(BordaCombiner(), P), slow / slow.sum(axis=1)[:, None])


def test_borda_with_one_class():
    assert proba(BordaCombiner(), np.ones((1, 2, 1))).tolist() == [[1]]


@pytest.mark.parametrize("name", ["median", "trimmed_mean", "product", "borda"])
def test_absent_members_are_as_good_as_left_out(name):
    rng = np.random.default_rng(0)
    P, absent = rng.dirichlet(np.ones(3), (30, 9)), rng.random((30, 9)) < 0.4
    P[absent] = np.nan
    soft = name in ("product", "borda")

    def answer(rows):
        rule = CombinerFactory.create(name, category="classification" if soft else "regression")
        return rule.fit(rows).predict_proba(rows) if soft else rule.predict(rows[..., 0])

    alone = [answer(row[None, ~gaps])[0] for row, gaps in zip(P, absent, strict=True)]
    np.testing.assert_allclose(answer(P), alone)
