import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import load_wine
from sklearn.exceptions import NotFittedError
from sklearn.metrics import r2_score
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from kfc_core import EnsembleClassifier, diversity


@given(st.integers(0, 999))
def test_votes_equal_counting_pair_by_pair(seed):
    rng = np.random.default_rng(seed)
    y, P = rng.choice(list("abc"), 80), rng.choice([*"aabbcc", None], (80, 3))
    table = diversity(P, y)
    right = y[:, None] == P
    for i, j in (0, 1), (0, 2), (1, 2):
        one, other = right[pd.notna(P[:, [i, j]]).all(axis=1)][:, [i, j]].T
        alike = (one & other).sum() * (~one & ~other).sum()
        unlike = (one & ~other).sum() * (~one & other).sum()
        expected = [
            np.mean(one != other),
            np.mean(~one & ~other),
            (alike - unlike) / (alike + unlike),
            np.corrcoef(one, other)[0, 1],
            np.mean(right[:, i] | right[:, j]),
        ]
        np.testing.assert_allclose(table.loc[(f"member_{i}", f"member_{j}")], expected, atol=1e-12)
    summary = [*table.iloc[:3, :4].mean(), right.any(axis=1).mean()]
    np.testing.assert_allclose(table.loc[("all", "all")], summary)


def test_values_equal_their_formulas_far_from_zero():
    rng = np.random.default_rng(0)
    y = 1e6 + rng.normal(size=50_000)
    errors = rng.normal(size=(50_000, 3)) + rng.normal(size=(50_000, 1)) + [0, 1, 2]
    table = diversity(pd.DataFrame(y[:, None] + errors, columns=["z", "m", "a"]), y)
    expected = [
        np.sqrt(np.mean((errors[:, 0] - errors[:, 2]) ** 2)),
        np.corrcoef(errors.T)[0, 2],
        r2_score(y, y + np.abs(errors[:, [0, 2]]).min(axis=1)),
    ]
    np.testing.assert_allclose(table.loc[("z", "a")], expected)
    assert table["oracle"].iloc[-1] == pytest.approx(r2_score(y, y + np.abs(errors).min(axis=1)))


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_weights_equal_repeated_rows(task):
    rng = np.random.default_rng(0)
    P, y, weights = (rng.integers(3, size=shape) for shape in [(40, 3), 40, 40])
    repeated = diversity(None, P.repeat(weights, axis=0), y.repeat(weights), task=task)
    pd.testing.assert_frame_equal(diversity(P, y, task=task, sample_weight=weights), repeated)


def test_a_model_equals_its_labels_and_its_probabilities():
    X, y = load_wine(return_X_y=True)
    model = EnsembleClassifier({"bayes": GaussianNB(), "tree": DecisionTreeClassifier(max_depth=2)})
    with pytest.raises(NotFittedError):
        diversity(model, X, y)
    pipeline = make_pipeline(StandardScaler(), model).fit(X[::2], y[::2])
    table = diversity(pipeline, X[1::2], y[1::2])
    assert table.index[0] == ("bayes", "tree")
    for reads in "labels", "probabilities":
        P = model.predict_members(pipeline[0].transform(X[1::2]), reads)
        np.testing.assert_allclose(diversity(P, y[1::2], task="classification"), table)


def test_undefined_measures_are_nan_and_bad_calls_are_refused():
    assert np.isnan(diversity([[0, 0], [1, 0]], [0, 1])["q_statistic"]).all()
    with pytest.raises(ValueError, match="two members"):
        diversity([[0], [1]], [0, 1])
    with pytest.raises(ValueError, match="needs the truth"):
        diversity(None, [[0, 1]])
    with pytest.raises(TypeError, match="KFC or Ensemble"):
        diversity(GaussianNB(), [[0]], [0])
