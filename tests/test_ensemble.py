import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import config_context
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.datasets import load_diabetes, load_iris
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import StackingClassifier, StackingRegressor, VotingClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    StratifiedKFold,
    TimeSeriesSplit,
    cross_val_predict,
    cross_validate,
)
from sklearn.multiclass import OutputCodeClassifier
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from kfc_core import BaseCombiner, EnsembleClassifier, EnsembleRegressor

IRIS, SPECIES = load_iris(return_X_y=True)
SPECIES = np.array(["setosa", "versicolor", "virginica"])[SPECIES]
X, Y = (part[:120] for part in load_diabetes(return_X_y=True))
CLASSIFIERS = [
    ("linear", make_pipeline(StandardScaler(), LogisticRegression())),
    ("bayes", GaussianNB()),
    ("tree", DecisionTreeClassifier(max_depth=2, random_state=0)),
]
REGRESSORS = [("ridge", Ridge(0.1)), ("tree", DecisionTreeRegressor(max_depth=3, random_state=0))]


class Recorder(BaseCombiner):
    """Keeps what it was fitted on, and answers with the first member."""

    def _fit(self, P, y, sample_weight=None, groups=None, inputs=None):
        self.seen_ = {"P": P, "y": y, "weights": sample_weight, "groups": groups, "inputs": inputs}

    def combine(self, P):
        return P[:, 0]


class Knows(RegressorMixin, BaseEstimator):
    """Predicts 1 where it was fitted on a row with the same first column, else 0."""

    def fit(self, X, y):
        self.known_ = X[:, 0]
        return self

    def predict(self, X):
        return np.isin(X[:, 0], self.known_).astype(float)


@pytest.mark.parametrize("rows", [slice(None), slice(50, None)], ids=["3 classes", "2 classes"])
def test_stacking_on_probabilities_equals_scikit_learns(rows):
    cv, meta = StratifiedKFold(4, shuffle=True, random_state=0), LogisticRegression(tol=1e-10)
    params = {"use": "probabilities", "meta_model": meta}
    ours = EnsembleClassifier(CLASSIFIERS, "stacking_classifier", cv=cv, combiner_params=params)
    theirs = StackingClassifier(CLASSIFIERS, meta, cv=cv)
    for model in (ours, theirs):
        model.fit(IRIS[rows], SPECIES[rows])
    assert_allclose(ours.predict_proba(IRIS), theirs.predict_proba(IRIS), atol=1e-7)
    assert_array_equal(ours.predict(IRIS), theirs.predict(IRIS))


def test_soft_vote_equals_scikit_learns():
    ours = EnsembleClassifier(CLASSIFIERS, combiner_params={"weights": [3, 1, 2]})
    theirs = VotingClassifier(CLASSIFIERS, voting="soft", weights=[3, 1, 2])
    assert_allclose(
        ours.fit(IRIS, SPECIES).predict_proba(IRIS), theirs.fit(IRIS, SPECIES).predict_proba(IRIS)
    )
    assert ours.oof_predictions_ is None


def test_weighted_stacking_of_values_equals_scikit_learns():
    weights = np.arange(len(Y)) % 4
    ours = EnsembleRegressor(REGRESSORS, "stacking_regressor", cv=KFold(3))
    ours.set_params(combiner__meta_model=Ridge()).fit(X, Y, weights)
    theirs = StackingRegressor(REGRESSORS, Ridge(), cv=KFold(3)).fit(X, Y, sample_weight=weights)
    assert_allclose(ours.predict(X), theirs.predict(X))


def test_out_of_fold_predictions_are_in_row_order_and_members_are_refitted():
    cv = KFold(4, shuffle=True, random_state=0)
    model = EnsembleRegressor(REGRESSORS, Recorder(), cv=cv).fit(X, Y)
    expected = [cross_val_predict(member, X, Y, cv=cv) for _, member in REGRESSORS]
    assert_allclose(model.oof_predictions_.T, expected)
    assert_array_equal(model.cstep_.strategy_.seen_["y"], Y)
    assert_allclose(model.predict(X), Ridge(0.1).fit(X, Y).predict(X))


@pytest.mark.parametrize("cv", [None, 3, 0.5, KFold(2), [(range(60), range(60, 120))]])
def test_the_combiner_never_learns_from_rows_that_the_members_saw(cv):
    ids = np.arange(120.0)[:, None]
    model = EnsembleRegressor([Knows()], Recorder(), cv=cv).fit(ids, Y)
    assert len(model.oof_predictions_) >= 60
    assert not model.oof_predictions_.any()
    assert model.predict(ids).sum() == (60 if cv == 0.5 else 120)


def test_in_time_order_the_combiner_learns_from_tested_rows_only():
    rows = np.arange(12.0)
    model = EnsembleRegressor([DummyRegressor()], Recorder(), cv=TimeSeriesSplit(3))
    seen = model.fit(rows[:, None], rows, rows + 1, groups=-rows).cstep_.strategy_.seen_
    for part in model.oof_indices_, seen["y"], seen["inputs"][:, 0], seen["weights"] - 1:
        assert_array_equal(part, rows[3:])
    assert_array_equal(seen["groups"], -rows[3:])


@pytest.mark.filterwarnings("ignore:Every member is far worse than chance")
def test_folds_that_lack_a_class_or_hold_just_one():
    model = EnsembleClassifier(CLASSIFIERS, "super_learner", cv=TimeSeriesSplit(2))
    held_out = model.fit(IRIS, SPECIES).oof_predictions_
    assert_array_equal(held_out[:50, :, 0], 1)
    assert_array_equal(held_out[50:, :, 2], 0)


def test_a_class_with_one_row_fits():
    model = EnsembleClassifier(CLASSIFIERS[::2], "stacking_classifier").fit(
        IRIS[:101], SPECIES[:101]
    )
    assert model.predict_proba(IRIS).shape == (150, 3)


def test_folds_that_nothing_needs_are_skipped_but_cv_is_checked():
    assert EnsembleRegressor(REGRESSORS, cv=GroupKFold(3)).fit(X, Y).oof_indices_ is None
    with pytest.raises(ValueError, match="cv must be"):
        EnsembleRegressor(REGRESSORS, cv=1).fit(X, Y)


@pytest.mark.parametrize("inner", [GroupKFold(2), 3])
def test_routing_takes_groups_and_weights_into_the_inner_folds(inner):
    groups, weights = np.arange(120) % 12, np.arange(1.0, 121)
    with config_context(enable_metadata_routing=True):
        model = EnsembleRegressor([make_pipeline(KnowsWeighted())], Recorder(), cv=inner)
        model.set_fit_request(sample_weight=True).set_score_request(sample_weight=False)
        params = {"groups": groups, "sample_weight": weights}
        done = cross_validate(
            model, groups[:, None], Y, cv=GroupKFold(3), params=params, return_estimator=True
        )
    for fitted in done["estimator"]:
        seen = fitted.cstep_.strategy_.seen_
        assert not seen["P"].any()
        assert_array_equal((seen["weights"] - 1) % 12, seen["groups"])


class KnowsWeighted(Knows):
    def fit(self, X, y, sample_weight=None):
        assert_array_equal((sample_weight - 1) % 12, X[:, 0])
        return super().fit(X, y)


@pytest.mark.parametrize("routing", [False, True])
def test_groups_reach_members_with_folds_of_their_own(routing):
    groups = np.arange(120) % 12
    nested = EnsembleRegressor([Knows()], Recorder(), cv=2)
    search = make_pipeline(StandardScaler(), GridSearchCV(Ridge(), {}, cv=GroupKFold(2)))
    with config_context(enable_metadata_routing=routing):
        model = EnsembleRegressor([nested, search], Recorder(), cv=2)
        model.fit(groups[:, None], Y, groups=groups)
    assert not model.estimators_[0].oof_predictions_.any()


def test_a_member_that_takes_no_weights_is_named():
    model = EnsembleRegressor([("near", make_pipeline(StandardScaler(), KNeighborsRegressor()))])
    with pytest.raises(ValueError, match=r"'near'.*takes none"):
        model.fit(X, Y, np.ones(120))


def test_members_see_the_users_labels():
    y = np.where(Y > 150, "yes", "no")
    member = LogisticRegression(class_weight={"no": 1, "yes": 5})
    ours = EnsembleClassifier([member], "stacking_classifier").fit(X, y)
    assert_allclose(
        ours.predict_members(X, "probabilities")[:, 0], member.fit(X, y).predict_proba(X)
    )


def test_a_member_with_labels_alone_gives_one_hot_rows():
    member = OutputCodeClassifier(GaussianNB(), random_state=0)
    model = EnsembleClassifier([member, SVC(decision_function_shape="ovo")]).fit(IRIS, SPECIES)
    one_hot = model.predict_members(IRIS)[..., None] == model.classes_
    assert_array_equal(model.predict_members(IRIS, "probabilities"), one_hot)


def test_frozen_members_are_not_refitted_and_keep_their_classes():
    zeros = np.zeros((5, 1))
    member = DecisionTreeClassifier().fit(zeros, list("acccc"))
    for y, expected in ("abcbc", [0.2, 0, 0.8]), ("ccccc", [0.2, 0.8]):
        model = EnsembleClassifier([FrozenEstimator(member)]).fit(zeros, list(y), np.ones(5))
        assert model.classes_.tolist() == sorted({"a", *y})
        assert_allclose(clone(model).fit(zeros, list(y)).predict_proba([[0]]), [expected])
    with pytest.raises(ValueError, match=r"'old' has the classes \['a', 'c'\].*\['b', 'c'\]"):
        EnsembleClassifier({"old": FrozenEstimator(member)}).fit(zeros, list("bcbcb"))
    frozen = FrozenEstimator(Ridge().fit(X[:60], Y[:60]))
    model = EnsembleRegressor([frozen], Recorder()).fit(X[60:], Y[60:])
    assert_allclose(model.oof_predictions_[:, 0], frozen.predict(X[60:]))


def test_frames_of_any_index_reach_members_untouched():
    frame = pd.DataFrame(X).add_prefix("x")
    by_name = make_pipeline(make_column_transformer(("passthrough", ["x2", "x8"])), Ridge(0.1))
    model = EnsembleRegressor([by_name, Ridge()], "weighted_mean", random_state=0)
    expected = clone(model).fit(frame, Y).predict(frame)
    index = np.random.default_rng(0).permutation(120)
    moved = frame.set_axis(index)
    assert_allclose(model.fit(moved, pd.Series(Y, index)).predict(moved), expected)
    with pytest.raises(ValueError, match="x9"):
        model.predict(frame.iloc[:, ::-1])


@pytest.mark.parametrize(
    "container", [sparse.coo_matrix, sparse.csc_array, np.ndarray.tolist, pl.DataFrame]
)
def test_sparse_tables_lists_and_polars(container):
    model = EnsembleRegressor([Ridge(tol=1e-12), Ridge(9, tol=1e-12)], "weighted_mean", cv=KFold(2))
    expected = model.fit(X, Y).predict(X)
    assert_allclose(model.fit(container(X), Y).predict(container(X)), expected)


@pytest.mark.parametrize("container", [list, np.array, pd.Series])
def test_documents(container):
    texts = container(["good film", "bad film", "good play", "bad play"] * 5)
    member = make_pipeline(CountVectorizer(), MultinomialNB())
    model = EnsembleClassifier([member], "stacking_classifier").fit(texts, [True, False] * 10)
    assert model.predict(container(["bad", "good"])).tolist() == [False, True]


def test_names_nested_parameters_and_search():
    model = EnsembleRegressor([Ridge(), Ridge(), make_pipeline(DummyRegressor())], "weighted_mean")
    assert list(model.named_estimators) == ["ridge", "ridge_2", "dummyregressor"]
    grid = {"ridge_2__alpha": [0.01, 1e6], "ridge": ["drop"], "combiner__fit_intercept": [True]}
    best = GridSearchCV(model, grid, cv=2).fit(X, Y).best_estimator_
    assert best.member_names_ == ["ridge_2", "dummyregressor"]
    assert best.named_estimators_.ridge_2.alpha == 0.01
    assert best.cstep_.strategy_.fit_intercept
    assert model.combiner_params is None


def test_calibration_and_pickling():
    model = CalibratedClassifierCV(EnsembleClassifier(CLASSIFIERS[1:], "super_learner"), cv=2)
    expected = model.fit(IRIS, SPECIES).predict_proba(IRIS)
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict_proba(IRIS), expected)


@pytest.mark.parametrize(
    ("estimators", "combiner", "message"),
    [
        ([], "soft_vote", "one or more"),
        (GaussianNB(), "soft_vote", "one or more"),
        ([Ridge()], "soft_vote", "no classification model"),
        ([("bayes", GaussianNB)], "soft_vote", "no classification model"),
        ([("cv", GaussianNB())], "soft_vote", "'cv' cannot be used"),
        ([("a", GaussianNB())] * 2, "soft_vote", "'a' cannot be used"),
        ([GaussianNB()], "mean", "regression combiner.*soft_vote"),
    ],
)
def test_refusals(estimators, combiner, message):
    with pytest.raises(ValueError, match=message):
        EnsembleClassifier(estimators, combiner).fit(IRIS, SPECIES)


def test_a_failed_refit_names_the_member_and_keeps_the_old_model():
    model = EnsembleRegressor(REGRESSORS[::-1], "weighted_mean").fit(X, Y)
    expected = model.predict(X)
    with pytest.raises(ValueError, match="member 'ridge'"):
        model.fit(np.where(X > 0.1, np.nan, X)[:, :5], Y)
    assert_array_equal(model.predict(X), expected)


def test_a_member_that_predicts_nan_is_named():
    broken = Ridge().fit(X, Y)
    broken.intercept_ = np.nan
    with pytest.raises(ValueError, match=r"(?s)predicted NaN.*member 'old'"):
        EnsembleRegressor({"old": FrozenEstimator(broken)}).fit(X, Y)


def test_a_shared_combiner_instance_is_left_unfitted():
    combiner = Recorder()
    first = EnsembleRegressor(REGRESSORS, combiner).fit(X, Y)
    EnsembleRegressor(REGRESSORS, combiner).fit(X, -Y)
    assert_array_equal(first.cstep_.strategy_.seen_["y"], Y)
    assert not hasattr(combiner, "seen_")


@pytest.mark.parametrize(("combiner", "expected"), [("soft_vote", True), (Recorder(), False)])
def test_predict_proba_exists_where_the_combiner_has_it(combiner, expected):
    model = EnsembleClassifier([GaussianNB()], combiner)
    assert hasattr(model, "predict_proba") == expected
    assert hasattr(model.fit(IRIS, SPECIES), "predict_proba") == expected


def test_workers_give_the_same_model_and_a_bar_only_on_request(capsys):
    model = EnsembleRegressor(REGRESSORS, "weighted_mean", random_state=0)
    expected = model.fit(X, Y).predict(X)
    assert not any(capsys.readouterr())
    assert_array_equal(model.set_params(n_jobs=2, verbose=True).fit(X, Y).predict(X), expected)
    assert "12/12" in capsys.readouterr().err


def test_a_notebook_shows_the_members_with_their_names_as_text():
    model = EnsembleRegressor({'<b>"old"': Ridge(), "tree": DecisionTreeRegressor()})
    assert ">tree<" in make_pipeline(model)._repr_html_()
    assert "<span>Not fitted" in model._repr_html_()
    page = model.fit(X, Y)._repr_mimebundle_()["text/html"]
    assert "<span>Fitted" in page and "MeanCombiner" in page
    assert "&lt;b&gt;&quot;old&quot;" in page
    assert '<b>"old"' not in page
    with config_context(display="text"):
        assert list(model._repr_mimebundle_()) == ["text/plain"]


@pytest.mark.parametrize(
    "form", [np.asarray, pd.DataFrame, pl.DataFrame, sparse.csr_array, np.ndarray.tolist]
)
def test_copies_of_a_row_stay_in_one_fold(form):
    rows = np.repeat(np.arange(60), 3)
    noise = np.random.default_rng(0).normal(size=60)[rows]
    model = EnsembleRegressor([DecisionTreeRegressor(random_state=0)], "best_member", cv=3)
    assert not np.isclose(model.fit(form(X[rows]), noise).oof_predictions_[:, 0], noise).any()


def test_a_fold_that_trains_on_no_weight_is_left_out():
    model = EnsembleRegressor([Ridge()], "best_member", cv=TimeSeriesSplit(3))
    model.fit(X, Y, sample_weight=np.arange(120) >= 40)
    assert_array_equal(model.oof_indices_, np.arange(60, 120))


def test_weights_reach_a_pipeline_behind_a_transformed_target():
    member = TransformedTargetRegressor(make_pipeline(StandardScaler(), Ridge()))
    weights = np.arange(120) % 3
    model = EnsembleRegressor([member]).fit(X, Y, sample_weight=weights)
    assert_allclose(model.predict(X), member.fit(X, Y, ridge__sample_weight=weights).predict(X))
