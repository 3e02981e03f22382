import numpy as np
import pandas as pd
import pytest
from kfc_stacking import StackingRegressorCombiner
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_diabetes
from sklearn.ensemble import StackingClassifier, StackingRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline

from kfc_core import EnsembleClassifier, EnsembleRegressor

CASES = [
    (EnsembleRegressor, "stacking_regressor", Ridge(), StackingRegressor),
    (EnsembleClassifier, "stacking_classifier", LogisticRegression(tol=1e-9), StackingClassifier),
]


@pytest.mark.parametrize(("ensemble", "name", "linear", "peer"), CASES)
def test_it_equals_scikit_learns_on_numbers(ensemble, name, linear, peer):
    X, y = load_diabetes(return_X_y=True)
    y, method = (y, "predict") if peer is StackingRegressor else (y > 140, "predict_proba")
    params = {"passthrough": True, "meta_model": linear}
    ours = ensemble([linear], name, cv=KFold(3), combiner_params=params).fit(X, y)
    theirs = peer([("a", linear)], linear, cv=KFold(3), passthrough=True).fit(X, y)
    np.testing.assert_allclose(getattr(ours, method)(X), getattr(theirs, method)(X), 1e-5)


@pytest.mark.parametrize("n_shops", [3, 400])
@pytest.mark.parametrize(("ensemble", "name", "linear", "peer"), CASES)
def test_the_default_learns_from_a_raw_table(ensemble, name, linear, peer, n_shops):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"size": rng.normal(size=1500), "town": rng.choice(["a", "b", None], 1500)})
    X["income"], X["shop"] = rng.normal(1e6, 1e5, 1500), rng.integers(n_shops, size=1500)
    X["shop"] = "no. " + X["shop"].astype(str) + " high street"
    y = X["size"] + 3 * (X["town"] == "a") + X["income"] / 1e5 - 11
    y = y if peer is StackingRegressor else y > 0
    member = make_pipeline(make_column_transformer(("passthrough", ["size"])), linear)
    model = ensemble([member], name, combiner_params={"passthrough": True}, random_state=0)
    assert model.fit(X[:1200], y[:1200]).score(X[1200:], y[1200:]) > 0.88


def test_alone_it_asks_for_the_inputs():
    with pytest.raises(ValueError, match="pass inputs="):
        StackingRegressorCombiner(passthrough=True).fit([[1.0], [2.0]], [1, 2])
