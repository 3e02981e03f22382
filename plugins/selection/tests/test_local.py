import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from kfc_selection import KnoraEliminateCombiner, KnoraUnionCombiner, LocalAccuracyCombiner
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.linear_model import LinearRegression
from sklearn.tree import DecisionTreeRegressor

from kfc_core import EnsembleRegressor

RULES = [
    KnoraUnionCombiner(),
    KnoraEliminateCombiner(),
    LocalAccuracyCombiner(use="labels", task="classification"),
]


def experts(n_rows, seed=0, width=3):
    """Member 0 is right on the left, member 1 on the right; otherwise all guess."""
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(n_rows, width)), rng.integers(3, size=n_rows)
    P = rng.integers(3, size=(n_rows, 4))
    P[np.arange(n_rows), (X[:, 0] > 0).astype(int)] = y
    return P, y, X


def union(hits):
    return hits.sum(axis=0) if hits.any() else np.ones(hits.shape[1])


def eliminate(hits):
    return next(
        hits[:k].all(axis=0) for k in range(len(hits), -1, -1) if hits[:k].all(axis=0).any()
    )


def ola(hits):
    return hits.sum(axis=0) == hits.sum(axis=0).max()


@pytest.mark.parametrize(
    ("model", "slow"),
    [
        (RULES[0], union),
        (RULES[1], eliminate),
        (LocalAccuracyCombiner(margin=0, task="classification"), ola),
    ],
)
@given(st.integers(0, 999), st.sampled_from([1, 3, 7, 99]), st.booleans())
def test_each_rule_equals_its_plain_statement(model, slow, seed, k, soft):
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(70, 2)) * [1, 100], rng.permutation(60) % 3
    proba = rng.dirichlet(np.ones(3), (70, 4))
    votes = proba.argmax(axis=2)
    P, rows = (proba, proba) if soft else (votes, np.eye(3)[votes])
    model = clone(model).set_params(n_neighbors=k, use="probabilities" if soft else "labels")
    model.fit(P[:60], y, inputs=X[:60])
    Z = X / X[:60].std(axis=0)
    near = cdist(Z[60:], Z[:60]).argsort(axis=1)[:, :k]
    weights = np.array([slow(hits) for hits in (votes[:60] == y[:, None])[near]], dtype=float)
    expected = np.einsum("nmc,nm->nc", rows[60:], weights / weights.sum(axis=1)[:, None])
    assert np.allclose(model.predict_proba(P[60:], inputs=X[60:]), expected)


@pytest.mark.parametrize("model", RULES)
def test_local_experts_are_found(model):
    (P, y, X), (P_new, y_new, X_new) = experts(1500), experts(500, seed=1)
    model = clone(model).fit(P, y, inputs=X)
    assert np.mean(model.predict(P_new, inputs=X_new) == y_new) > 0.8  # a plain vote gets 0.64


@pytest.mark.parametrize("model", RULES)
@pytest.mark.parametrize("width", [3, 200])
def test_sparse_frames_units_order_and_repeats_change_nothing(model, width):
    (P, y, X), (P_new, _, X_new) = experts(150, width=width), experts(40, 1, width)
    X, X_new = X.round(), X_new.round()  # equal rows and equal distances
    repeats = np.arange(150) % 3

    def answer(form=np.asarray, rows=slice(None), weights=repeats):
        fitted = clone(model).fit(P[rows], y[rows], weights, inputs=form(X[rows]))
        return fitted.predict_proba(P_new, inputs=form(X_new))

    expected = answer()
    for form in (sparse.csr_matrix, sparse.coo_array, pd.DataFrame, lambda X: X * 1e3 + 1e5):
        assert np.allclose(answer(form), expected)
    assert np.allclose(
        answer(rows=np.repeat(np.arange(150), repeats)[::-1], weights=None), expected
    )


def test_a_text_column_says_where_each_member_is_good():
    X = pd.DataFrame({"site": ["north", "south"] * 40, "gap": [1.0, 1.0, np.nan, np.nan] * 20})
    P, y = np.tile([1.0, 5.0], (80, 1)), np.tile([1.0, 5.0], 40)
    assert (
        LocalAccuracyCombiner(task="regression").fit(P, y, inputs=X).predict(P, inputs=X) == y
    ).all()


def test_without_inputs_rows_are_near_if_their_predictions_are():
    y = np.linspace(-1, 1, 200)
    P = np.column_stack([y + 0.1 * (y > 0), y - 0.1 * (y <= 0)])
    model = LocalAccuracyCombiner().fit(P, y)
    assert np.allclose(model.predict([[-0.5, -0.6], [0.6, 0.5]]), [-0.5, 0.5])
    votes, truth = [["a", "b"], ["b", "c"]] * 10, ["a", "c"] * 10
    assert KnoraUnionCombiner().fit(votes, truth).predict(votes).tolist() == truth


def test_inputs_go_to_both_fit_and_predict_or_to_neither():
    P, y, X = experts(30)
    with pytest.raises(ValueError, match="fitted with inputs"):
        KnoraUnionCombiner().fit(P, y, inputs=X).predict(P)
    with pytest.raises(ValueError, match="fitted without inputs"):
        KnoraUnionCombiner().fit(P, y).predict(P, inputs=X)
    with pytest.raises(ValueError, match="features"):
        KnoraUnionCombiner().fit(P, y, inputs=X).predict(P, inputs=X[:, :2])


@pytest.mark.parametrize("model", RULES)
def test_a_member_that_abstains_is_passed_over(model):
    y, X = np.arange(30) % 2, np.arange(30.0)[:, None]
    model = clone(model).fit(
        np.column_stack([y, 1 - y, np.where(X[:, 0] == 1, 1 - y, y)]), y, inputs=X
    )
    assert model.predict([[None, 0, 1], [None, 0, None]], inputs=[[0], [0]]).tolist() == [1, 0]
    with pytest.raises(ValueError, match="row 1"):
        model.predict([[0, 0, 0], [None] * 3], inputs=[[0], [0]])


def test_alike_members_stay_near_their_average_only_with_a_margin():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(2000, 3)), rng.normal(size=2000)
    P = y[:, None] + rng.normal(size=(2000, 1)) + rng.normal(size=(2000, 5))

    def ratio(model):
        answers = model.fit(P[:1000], y[:1000], inputs=X[:1000]).predict(P[1000:], inputs=X[1000:])
        return np.std(answers - y[1000:]) / np.std(P[1000:].mean(axis=1) - y[1000:])

    assert ratio(LocalAccuracyCombiner()) < 1.05 < 1.2 < ratio(LocalAccuracyCombiner(margin=0))


def test_copies_and_heavy_weights_do_not_shrink_the_neighbourhood():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(300, 3)), rng.normal(size=300)
    P = y[:, None] + rng.normal(size=(300, 4))

    def answers(rows, weights=None):
        model = LocalAccuracyCombiner().fit(P[rows], y[rows], weights, inputs=X[rows])
        return model.predict(P[200:], inputs=X[200:])

    rows = np.arange(200)
    assert np.allclose(answers(np.tile(rows, 10)), answers(rows))
    heavy = rng.integers(500, 5000, 200)
    assert np.allclose(answers(rows, heavy), answers(rows, heavy / np.pi))
    assert np.std(answers(rows, heavy) - y[200:]) < 1.1 * np.std(answers(rows) - y[200:])


def test_the_counts_of_a_table_of_counts_are_neighbours():
    """In each of 60 cells another member is right in 70 rows of 100."""
    X, y = np.arange(60.0).repeat(2)[:, None], np.tile([0, 1], 60)
    P, likelier = np.tile([0, 1], (120, 1)), X[:, 0] % 2
    model = LocalAccuracyCombiner(use="labels", task="classification")
    model.fit(P, y, np.where(y == likelier, 70, 30), inputs=X)
    assert (model.predict(P, inputs=X) == likelier).all()


def test_only_a_seeded_sample_of_many_rows_is_kept():
    P, y, X = experts(200)
    first, second, other = (
        KnoraUnionCombiner(max_rows=50, random_state=seed).fit(P, y, inputs=X) for seed in (1, 1, 2)
    )
    assert len(first.losses_) == 50
    assert (first.losses_ == second.losses_).all()
    assert (first.losses_ != other.losses_).any()


def test_an_ensemble_passes_its_inputs():
    X = np.random.default_rng(0).uniform(-1, 1, (400, 1))
    y = np.where(X[:, 0] > 0.5, 5.0, X[:, 0])
    members = [("line", LinearRegression()), ("tree", DecisionTreeRegressor(max_depth=3))]
    plain, local = (
        EnsembleRegressor(members, rule, random_state=0).fit(X, y).score(X, y)
        for rule in ("mean", "local_accuracy")
    )
    assert local > 0.99 > plain
