"""The stand-alone estimators, the rules inside KFC, and the bandwidth curve."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from kfc_cobra import (
    BandwidthDisplay,
    CobraClassifierCombiner,
    CombinedClassifier,
    GradientCOBRA,
    MixCOBRARegressor,
)
from sklearn.base import clone
from sklearn.datasets import load_diabetes, load_iris, load_wine
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.utils.estimator_checks import parametrize_with_checks

import kfc_core

CLASSIFIERS = [RidgeClassifier(), DecisionTreeClassifier(random_state=0)]
REGRESSORS = [Ridge(), DecisionTreeRegressor(random_state=0)]
VOTES = np.array([["ash", "ash", "oak"], ["ash", "ash", "ash"], ["oak", "oak", "oak"]] * 10)
TRUTH = np.array(["oak", "ash", "oak"] * 10)
SHUFFLED = "Copies of a row fall into different folds, and a weighted row into one."


@parametrize_with_checks(
    [
        CombinedClassifier(CLASSIFIERS, cv=2, n_cv=2),
        GradientCOBRA(REGRESSORS, cv=2, n_cv=2),
        MixCOBRARegressor(REGRESSORS, cv=2, n_cv=2, input_weight=0.1),
    ],
    expected_failed_checks=lambda model: {
        f"check_sample_weight_equivalence_on_{kind}_data": SHUFFLED
        for kind in ("dense", "sparse")
        if isinstance(model, CombinedClassifier)
    },
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("kind", [CombinedClassifier, GradientCOBRA, MixCOBRARegressor])
def test_default_members_take_raw_tables_and_weights(kind):
    X, y = load_iris(return_X_y=True, as_frame=True)
    X = X.assign(plot=np.resize(["north", "south", None], 150)).mask(np.eye(150, 5) > 0)
    model = kind(cv=2, random_state=0).fit(X[::2], y[::2], np.ones(75))
    assert model.score(X[1::2], y[1::2]) > 0.85
    assert list(model.feature_names_in_) == list(X.columns)


def test_the_combiner_shows_its_combined_classifier():
    combiner = CobraClassifierCombiner(n_cv=3)
    assert not hasattr(combiner.cobra, "bandwidth_")
    cobra = combiner.fit(VOTES, TRUTH).cobra
    direct = CombinedClassifier(n_cv=3).fit(VOTES, TRUTH, as_predictions=True)
    assert isinstance(cobra, CombinedClassifier)
    assert cobra.get_params() == direct.get_params()
    assert vars(cobra).keys() == vars(direct).keys()
    assert (cobra.predict_proba(VOTES) == direct.predict_proba(VOTES)).all()
    assert cobra.classes_.tolist() == ["ash", "oak"]
    assert cobra.bandwidth_ == cobra.optimization_outputs_["bandwidth"] == combiner.bandwidth_
    assert (cobra.pred_l_ == VOTES).all()
    assert cobra.global_majority_class_ == "oak"
    assert cobra.distance_matrix_.tolist() == [[0, 1, 2], [1, 0, 3], [2, 3, 0]]


def test_stored_votes_show_abstentions():
    votes = [[1, None], [0, 0], [1, 1]]
    assert CombinedClassifier().fit(votes, [1, 0, 1], as_predictions=True).pred_l_.tolist() == votes


def test_precomputed_predictions():
    X, y = load_diabetes(return_X_y=True)
    P = pd.DataFrame({"a": y + 30 * np.sin(y), "b": y + 900 * X[:, 0]})
    search = GridSearchCV(GradientCOBRA(), {"kernel": ["rbf", "cauchy"]}, cv=2)
    assert search.fit(P, y, as_predictions=True).best_score_ > 0.9
    mixed = MixCOBRARegressor().fit(P, y, as_predictions=True, inputs=X)
    assert mixed.score(P, y, inputs=X) > 0.9
    assert mixed.predict_quantiles(P, [0.1, 0.5, 0.9], inputs=X).shape == (len(y), 3)
    with pytest.raises(ValueError, match="as_predictions=True"):
        MixCOBRARegressor().fit(X, y, inputs=X)


def test_as_predictions_may_be_set_for_good():
    model = clone(CombinedClassifier(as_predictions=True)).fit(VOTES, TRUTH)
    assert model.ensemble_ is None
    assert model.score(VOTES, TRUTH) == 1


@pytest.mark.parametrize("divergences", [["gkl"], ["euclidean", "gkl", "logistic", "is"]])
@pytest.mark.parametrize("combiner", ["combined_classifier", CobraClassifierCombiner()], ids=repr)
def test_combined_classifier_in_kfc(combiner, divergences):
    X_train, X_test, y_train, y_test = train_test_split(*load_wine(return_X_y=True), random_state=0)
    params = {"distance": "hamming", "kernel": "rbf", "n_cv": 5}
    model = kfc_core.KFCClassifier(
        divergences, combiner=combiner, combiner_params=params, random_state=42
    ).fit(X_train, y_train)
    P = model.fstep_.predict(X_test, model.kstep_.predict(X_test))
    assert (model.cstep_.predict(P) == model.predict(X_test)).all()
    assert (model.predict_proba(X_test).argmax(axis=1) == model.predict(X_test)).all()
    assert model.score(X_test, y_test) > 0.9


def test_mixcobra_in_kfc_classifies():
    X, y = load_wine(return_X_y=True)
    model = kfc_core.KFCClassifier(combiner="mixcobra", random_state=0).fit(X[::2], y[::2])
    assert model.score(X[1::2], y[1::2]) > 0.9


@pytest.mark.parametrize("combiner", ["cobra", "gradientcobra", "mixcobra"])
def test_values_and_intervals_in_kfc(combiner):
    X, y = load_diabetes(return_X_y=True)
    model = kfc_core.KFCRegressor(combiner=combiner, random_state=0).fit(X[::2], y[::2])
    low, high = model.predict_quantiles(X[1::2], [0.05, 0.95]).T
    assert model.score(X[1::2], y[1::2]) > 0.35
    assert 0.83 < np.mean((low <= y[1::2]) & (y[1::2] <= high)) < 0.97


def test_the_curve_is_found_inside_any_model_and_names_stay_text():
    X, y = load_diabetes(return_X_y=True)
    alone = GradientCOBRA(REGRESSORS, anchor=None, random_state=0).fit(X, y)
    inside = make_pipeline(kfc_core.EnsembleRegressor(REGRESSORS, "cobra")).fit(X, y)
    first = BandwidthDisplay.from_estimator(alone, name="_$5_a$")
    second = BandwidthDisplay.from_estimator(inside, ax=first.ax_, linestyle=":")
    first.figure_.canvas.draw()
    history = alone.optimization_outputs_["history"]
    assert (first.line_.get_ydata() == history["score"]).all()
    assert first.marker_.get_offsets()[0, 0] == alone.bandwidth_
    assert first.line_.get_color() != second.line_.get_color()
    assert r"_\$5_a\$" in first.ax_.get_legend().get_texts()[0].get_text()
    plt.close(first.figure_)


def test_no_curve_without_a_search():
    with pytest.raises(NotFittedError):
        BandwidthDisplay.from_estimator(GradientCOBRA())
    with pytest.raises(ValueError, match="no bandwidth"):
        BandwidthDisplay.from_estimator(CobraClassifierCombiner(bandwidth=1).fit(VOTES, TRUTH))


def test_members_by_name():
    X = np.random.default_rng(0).normal(size=(60, 2))
    model = GradientCOBRA(["ridge", "k_neighbors"], cv=2, random_state=0).fit(X, X[:, 0])
    assert model.member_names_ == ["ridge", "k_neighbors"]
    assert model.score(X, X[:, 0]) > 0.9
