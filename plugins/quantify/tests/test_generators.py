import numpy as np
import pandas as pd
import pytest
from kfc_quantify import CovariateShiftBagGenerator, PriorShiftBagGenerator
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone

X, y = np.arange(60.0)[:, None], np.repeat(["a", "b", "c"], [30, 25, 5])


@pytest.mark.parametrize("kind", [PriorShiftBagGenerator, CovariateShiftBagGenerator])
def test_bags_are_rows_of_the_table_with_the_recorded_shares(kind):
    generator = kind(n_bags=7, random_state=0)
    index = np.arange(60)[::-1]
    bags = generator.to_list(pd.DataFrame(X, index=index), pd.Series(y, index=index))
    assert generator.classes_.tolist() == ["a", "b", "c"]
    for (rows, labels), shares in zip(bags, generator.sampled_prevalences_, strict=True):
        assert len(rows) == 60
        assert_array_equal(y[rows[0].astype(int)], labels)
        assert_allclose([(labels == label).mean() for label in "abc"], shares)
    assert_array_equal(clone(generator).indices(X, y), [rows[0] for rows, _ in bags])


def test_uniform_shares_cover_the_simplex():
    generator = PriorShiftBagGenerator(600, 50, random_state=0, dirichlet_alpha=100)
    generator.indices(X, y)
    assert_allclose(generator.sampled_prevalences_.mean(axis=0), 1 / 3, atol=0.03)
    assert_allclose(generator.sampled_prevalences_.var(axis=0), 1 / 18, atol=0.01)


def test_leftovers_go_to_the_largest_remainders_and_bags_are_shuffled():
    alpha = np.array([0.44, 0.37, 0.19]) * 1e9
    generator = PriorShiftBagGenerator(20, 10, sampling_strategy="dirichlet", dirichlet_alpha=alpha)
    bags = generator.indices(X, y)
    assert_allclose(generator.sampled_prevalences_, [[0.4, 0.4, 0.2]] * 20)
    assert len(set(y[bags[:, 0]])) > 1


def test_replacement_is_forced_only_where_a_pool_is_too_small():
    even = {"sampling_strategy": "dirichlet", "dirichlet_alpha": 1e9}
    for rows in PriorShiftBagGenerator(5, 45, with_replacement=False, **even).indices(X, y):
        assert len(set(rows[rows < 55])) == 30
        assert np.sum(rows >= 55) == 15
    assert CovariateShiftBagGenerator(2, 99, with_replacement=False).indices(X, y).shape == (2, 99)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_covariate_bags_follow_the_kernel(container):
    table = np.random.default_rng(0).normal(size=(60, 4))
    generator = CovariateShiftBagGenerator(2, 50_000, random_state=0)
    bags = generator.indices(container(table), y)
    for rows, pivot in zip(bags, generator.pivot_indices_, strict=True):
        weights = np.exp(-np.sum((table - table[pivot]) ** 2, axis=1) / 4)
        assert_allclose(
            np.bincount(rows, minlength=60) / 50_000, weights / weights.sum(), atol=0.005
        )


def test_a_narrow_kernel_without_replacement_takes_the_nearest_rows():
    generator = CovariateShiftBagGenerator(9, 11, False, 0, gamma=1e4)
    for rows, pivot in zip(generator.indices(X, y), generator.pivot_indices_, strict=True):
        assert set(rows) == set(np.argsort(abs(np.arange(60) - pivot))[:11])


@pytest.mark.parametrize(
    ("generator", "message"),
    [
        (PriorShiftBagGenerator(sampling_strategy="grid"), "Unknown sampling_strategy"),
        (PriorShiftBagGenerator(sampling_strategy="dirichlet", dirichlet_alpha=[1, 2]), "of 3"),
        (PriorShiftBagGenerator(sampling_strategy="dirichlet", dirichlet_alpha=0), "positive"),
        (PriorShiftBagGenerator(n_bags=0), "n_bags"),
        (PriorShiftBagGenerator(bag_size=0), "bag_size"),
        (CovariateShiftBagGenerator(gamma=-1), "gamma"),
    ],
)
def test_bad_parameters(generator, message):
    with pytest.raises(ValueError, match=message):
        generator.to_list(X, y)
