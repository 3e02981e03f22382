import numpy as np
import pandas as pd
import pytest
from kfc_stacking import RobustStack, SuperLearner, SuperLearnerCombiner, WeightedMeanCombiner
from sklearn.base import is_classifier, is_regressor
from sklearn.datasets import load_diabetes, load_iris
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge, RidgeClassifier
from sklearn.model_selection import KFold, cross_val_predict, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.utils.estimator_checks import parametrize_with_checks


@parametrize_with_checks(
    [
        RobustStack(),
        SuperLearner([Ridge(), DecisionTreeRegressor(random_state=0)], cv=2),
        SuperLearner([LogisticRegression(), DecisionTreeClassifier(random_state=0)], cv=2),
    ],
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_class_weights_have_the_least_brier_score():
    rng = np.random.default_rng(0)
    P = rng.dirichlet([0.5] * 3, size=(400, 2))
    y = np.array([rng.choice(3, p=0.7 * member + 0.3 * other) for member, other in P])
    grid = np.linspace(0, 1, 1001)
    brier = [((w * P[:, 0] + (1 - w) * P[:, 1] - np.eye(3)[y]) ** 2).sum() for w in grid]
    combiner = SuperLearnerCombiner().fit(P, np.array(["a", "b", "c"])[y])
    assert combiner.weights_[0] == pytest.approx(grid[np.argmin(brier)], abs=1e-3)
    np.testing.assert_allclose(combiner.predict_proba(P), combiner.weights_ @ P)


def test_others_speak_where_the_weighted_member_abstains():
    P = np.eye(2)[[[0, 1], [1, 0]]]
    combiner = SuperLearnerCombiner().fit(P, [0, 1])
    assert combiner.predict([[[0, 0], [0, 1]]]) == [1]
    with pytest.raises(ValueError, match="row 0"):
        combiner.predict(np.zeros((1, 2, 2)))


def test_the_meta_model_with_the_least_loss_is_chosen():
    rng = np.random.default_rng(0)
    P = rng.normal(size=(200, 2))
    y = 3 * P[:, 0] - P[:, 1] + rng.normal(size=200)
    metas = [DecisionTreeRegressor(random_state=0), LinearRegression()]
    combiner = SuperLearnerCombiner(["convex", *metas], cv=KFold(4)).fit(P, y)
    blends = [cross_val_predict(m, P, y, cv=KFold(4)) for m in [WeightedMeanCombiner(), *metas]]
    np.testing.assert_allclose(combiner.cv_losses_, [np.mean((b - y) ** 2) for b in blends])
    assert combiner.weights_ is None
    np.testing.assert_allclose(combiner.meta_model_.coef_, LinearRegression().fit(P, y).coef_)


def test_meta_models_for_classes():
    y = np.arange(60) % 3
    liar = np.eye(3)[(y[:, None] + 1) % 3]
    combiner = SuperLearnerCombiner(["convex", LogisticRegression()]).fit(liar, y)
    assert (combiner.predict_proba(liar).argmax(axis=1) == y).all()
    combiner = SuperLearnerCombiner(["convex", RidgeClassifier()]).fit(liar, y)
    assert not hasattr(combiner, "predict_proba")
    assert (combiner.predict(liar) == y).all()
    with pytest.raises(ValueError, match="meta_models is empty"):
        SuperLearnerCombiner([]).fit(liar, y)


def test_the_estimator_equals_its_steps_done_by_hand():
    X, y = load_diabetes(return_X_y=True)
    members = [Ridge(0.1), DecisionTreeRegressor(max_depth=3, random_state=0)]
    model = SuperLearner(members, cv=KFold(3)).fit(X, y)
    held_out = np.column_stack([cross_val_predict(member, X, y, cv=KFold(3)) for member in members])
    refitted = np.column_stack([member.fit(X, y).predict(X) for member in members])
    for ready in (
        SuperLearner(as_predictions=True).fit(held_out, y),
        SuperLearner().fit(held_out, y, as_predictions=True),
    ):
        np.testing.assert_allclose(ready.predict(refitted), model.predict(X))
    assert is_regressor(model)
    assert not hasattr(model, "predict_proba")


def test_the_default_estimators_take_a_raw_table():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"size": rng.normal(size=80), "town": rng.choice(["a", "b"], 80)})
    y = X["size"] + 2 * (X["town"] == "a")
    X.loc[3, "size"] = np.nan
    model = SuperLearner(cv=2, random_state=0).fit(X[:60], y[:60])
    assert model.score(X[60:], y[60:]) > 0.9


def test_classifiers_make_a_classifier():
    model = SuperLearner({"bayes": GaussianNB(), "tree": DecisionTreeClassifier()}, cv=3)
    assert is_classifier(model)
    assert cross_val_score(model, *load_iris(return_X_y=True), cv=3).mean() > 0.9


def test_members_by_name_decide_the_task():
    X, y = load_iris(return_X_y=True)
    classifier = SuperLearner(["logistic_regression", "decision_tree"], cv=2).fit(X, y)
    assert classifier.predict_proba(X).shape == (150, 3)
    regressor = SuperLearner(["ridge", "decision_tree"], cv=2).fit(X, y)
    assert is_regressor(regressor)
    assert regressor.score(X, y) > 0.9
