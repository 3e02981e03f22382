import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.model_selection import GroupKFold, KFold, RepeatedKFold, TimeSeriesSplit

from kfc_core import make_folds
from kfc_core.data.splits import training_folds
from kfc_core.numerics import distinct_rows

ROWS = np.arange(12)


def folds_of(cv, y=ROWS, groups=None, stratify=False, seed=0):
    return make_folds(cv, y, np.asarray(y), groups, stratify=stratify, random_state=seed)


@given(st.lists(st.sampled_from("abcd"), min_size=2, max_size=40), st.integers(2, 6))
def test_every_fold_trains_on_every_class_and_tests_each_row_once(labels, n_folds):
    y = np.array(labels)
    folds = folds_of(n_folds, y, stratify=True)
    assert len(folds.splits) <= n_folds
    assert folds.rows.tolist() == [row for row, one in enumerate(labels) if labels.count(one) > 1]
    for train, test in folds.splits:
        assert sorted([*train, *test]) == list(range(len(y)))
        assert set(y[train]) == set(labels)


@given(
    st.lists(st.tuples(st.integers(0, 2), st.sampled_from("uvwxyz")), max_size=40),
    st.sampled_from([2, 5, 0.5]),
    st.booleans(),
)
def test_no_group_straddles_a_fold(rows, cv, stratify):
    y, groups = map(np.array, zip((0, "u"), (0, "v"), *rows, strict=True))
    folds = folds_of(cv, y, pd.Series(groups, index=y), stratify)
    assert folds.splits
    for train, test in folds.splits:
        assert len(train) and len(test)
        assert not set(groups[train]) & set(groups[test])


@pytest.mark.parametrize("cv", [3, 0.5, None])
def test_the_seed_shuffles(cv):
    tests = [folds_of(cv, seed=seed).splits[0][1].tolist() for seed in (0, 0, 1)]
    assert tests[0] == tests[1] != tests[2]


def test_gather_restores_the_order_of_the_rows():
    folds = folds_of(4)
    assert folds.gather([10 * test for _, test in folds.splits]).tolist() == (10 * ROWS).tolist()


def test_a_share_is_one_stratified_split_without_refit():
    y = np.array([0] * 8 + [1] * 4 + [2])
    folds = folds_of(0.75, y, stratify=True)
    ((train, test),) = folds.splits
    assert not folds.refit
    assert (np.bincount(y[train]).tolist(), np.bincount(y[test]).tolist()) == ([6, 3, 1], [2, 1])


@pytest.mark.parametrize(
    ("cv", "rows"),
    [
        (TimeSeriesSplit(3), ROWS[3:]),
        (RepeatedKFold(n_splits=2, n_repeats=3, random_state=0), ROWS),
        ([([0, 1], [5, 3])], [3, 5]),
        ([((0, 1), range(4, 6)), ([0], [])], [4, 5]),
        ([(ROWS < 10, ROWS >= 10)], [10, 11]),
    ],
)
def test_splitters_and_lists(cv, rows):
    assert folds_of(cv).rows.tolist() == list(rows)


def test_groups_reach_a_splitter_and_others_ignore_them():
    assert folds_of(GroupKFold(2), groups=ROWS % 2).splits[0][1].tolist() == ROWS[1::2].tolist()
    assert folds_of(KFold(2), groups=ROWS % 2).splits[0][1].tolist() == ROWS[:6].tolist()


@pytest.mark.parametrize(
    ("cv", "groups", "message"),
    [
        *((cv, None, "cv must be") for cv in (1, 0, 1.0, 2.5, True, np.nan, object())),
        ("prefit", None, "FrozenEstimator"),
        ([([0, 1], [1, 2])], None, "rows that it tests"),
        ([([0], [12])], None, "among 12 rows"),
        ([1, 2], None, r"no \(train, test\) pair"),
        (iter([]), None, "no split"),
        (3, np.zeros(12), "single group"),
        (0.5, np.zeros(12), "single group"),
        (3, [None, *range(11)], "not missing"),
    ],
)
def test_refusals(cv, groups, message):
    with pytest.raises(ValueError, match=message):
        folds_of(cv, groups=groups)


def test_repeated_folds_are_averaged_and_their_labels_voted():
    cv = [([0], [1, 2]), ([0], [2, 3]), ([0], [2])]
    folds = training_folds(cv, ROWS, ROWS, stratify=False)
    assert folds.rows.tolist() == [1, 2, 3]
    assert folds.gather([[1, 2], [4, 5], [9]]).tolist() == [1, 5, 5]
    assert folds.gather([["a", "a"], ["c", "b"], ["c"]], labels=True).tolist() == ["a", "c", "b"]


@pytest.mark.parametrize("cv", [3, 0.5])
def test_copies_stay_together_beside_a_huge_column_and_missing_values(cv):
    X = np.random.default_rng(0).normal(size=(30, 4))
    X[:, 0], X[::3, 1] = 1e18, np.nan
    folds = training_folds(cv, np.tile(X, (3, 1)), np.zeros(90), stratify=False)
    assert folds.splits
    assert not any(set(train % 30) & set(test % 30) for train, test in folds.splits)


@pytest.mark.parametrize("form", ["array", "frame", "names", "one number repeats"])
def test_copies_stay_together_beside_a_column_that_numbers_them(form):
    rng = np.random.default_rng(0)
    cases, numbers = rng.permutation(np.arange(500) // 5), np.arange(500)
    X, y = rng.normal(size=(100, 2))[cases], rng.normal(size=100)[cases]
    column = {"names": numbers.astype(str), "one number repeats": numbers.clip(1)}.get(
        form, numbers
    )
    table = pd.DataFrame(X).assign(row=column)
    table = table.to_numpy() if form == "array" else table
    for train, test in training_folds(3, table, y, stratify=False, random_state=0).splits:
        assert not np.isin(cases[test], cases[train]).any()


def test_a_training_part_without_weight_is_dropped():
    folds = training_folds(KFold(3), ROWS, ROWS, weights=ROWS < 4, stratify=False)
    assert folds.rows.tolist() == ROWS[4:].tolist()


@given(
    st.lists(st.tuples(*[st.sampled_from([0.0, -0.0, 1.0, -1.0, 1e18, np.nan])] * 3), min_size=1),
    st.sampled_from([list, np.array, pd.DataFrame, lambda rows: sparse.coo_array(np.array(rows))]),
)
def test_distinct_rows_equal_a_dictionary(rows, form):
    seen = {}
    expected = [seen.setdefault(str([cell + 0 for cell in row]), len(seen)) for row in rows]
    assert distinct_rows(form(rows)).tolist() == expected
