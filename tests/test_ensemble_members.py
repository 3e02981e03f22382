"""Margins, keywords, routing, fold models, the cache and the summary of the ensembles."""

import functools
import signal
import subprocess
import sys
import types

import joblib
import numpy as np
import pandas as pd
import pyarrow
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_diabetes, load_iris
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.ensemble import VotingRegressor
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LassoCV, LogisticRegression, Perceptron, Ridge, RidgeClassifier
from sklearn.metrics import get_scorer, log_loss, roc_auc_score, root_mean_squared_error
from sklearn.model_selection import (
    GridSearchCV,
    KFold,
    RepeatedKFold,
    cross_val_predict,
    cross_validate,
)
from sklearn.multioutput import MultiOutputRegressor
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsRegressor
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import ExtraTreeRegressor

from kfc_core import EnsembleClassifier, EnsembleRegressor, KFCRegressor, benchmark_combiners

IRIS, SPECIES = load_iris(return_X_y=True)
X, Y = (part[:120] for part in load_diabetes(return_X_y=True))
WEIGHTS = np.arange(120) % 4 + 1.0
CALLS = []
CONFIG = types.SimpleNamespace(power=1)


class Counted(Ridge):
    def fit(self, X, y, sample_weight=None, note=None, ids=None):
        CALLS.append("fit")
        self.seen_ = note, ids, X[:, 0]
        return super().fit(X, y, sample_weight)

    def predict(self, X):
        CALLS.append("predict")
        return super().predict(X)


def calls(method, job):
    CALLS.clear()
    job()
    return CALLS.count(method)


@pytest.mark.parametrize("member", [SVC(), LinearSVC(), RidgeClassifier(), Perceptron()])
def test_margins_keep_the_order_of_the_rows_and_the_members_labels(member):
    model = EnsembleClassifier([member]).fit(1000 * X, Y > 150)
    margins = model.estimators_[0].decision_function(1000 * X)
    assert_array_equal(model.predict_proba(1000 * X)[:, 1].argsort(), margins.argsort())
    assert_array_equal(model.fit(IRIS, SPECIES).predict(IRIS), model.predict_members(IRIS)[:, 0])


def test_keywords_reach_their_member_and_rows_are_cut_to_the_fold():
    model = EnsembleRegressor({"a": Counted(), "b": Counted()}, cv=3, refit=False)
    model.fit(X, Y, a__note=[1, 2], a__ids=pd.Series(X[:, 0], index=Y))
    for fold in model.named_estimators_.a.estimators:
        assert fold.seen_[0] == [1, 2]
        assert_array_equal(*fold.seen_[1:])
    assert model.named_estimators_.b.estimators[0].seen_[0] is None
    with pytest.raises(TypeError, match=r"c__note.*\['a', 'b'\]"):
        model.fit(X, Y, c__note=1)


def test_requests_are_honoured_as_in_scikit_learns_vote():
    def asks(model, alias=True):
        return model.set_fit_request(sample_weight=alias)

    with config_context(enable_metadata_routing=True):
        scorer = get_scorer("r2").set_score_request(sample_weight="scores")
        scaler = StandardScaler().set_fit_request(sample_weight=True)
        members = [
            ("no", Ridge().set_fit_request(sample_weight=False)),
            ("yes", Ridge(2).set_fit_request(sample_weight=True)),
            ("alias", Ridge(3).set_fit_request(sample_weight="other")),
            ("pipe", make_pipeline(scaler, Ridge(99).set_fit_request(sample_weight=False))),
            ("cannot", KNeighborsRegressor()),
            ("router", LassoCV(cv=2).set_fit_request(sample_weight="other")),
            (
                "voter",
                VotingRegressor([("a", asks(Ridge(4), "other")), ("b", asks(Ridge(), False))]),
            ),
            ("columns", make_pipeline(make_column_transformer((scaler, [0, 2])), asks(Ridge(50)))),
            ("search", GridSearchCV(asks(Ridge()), {"alpha": [0.1, 1, 3]}, scoring=scorer, cv=2)),
        ]
        params = {"sample_weight": WEIGHTS, "other": WEIGHTS[::-1], "scores": np.abs(Y - 150) < 9}
        ours, theirs = (
            cross_validate(model.set_score_request(sample_weight=False), X, Y, cv=2, params=params)
            for model in (EnsembleRegressor(members), VotingRegressor(members))
        )
    assert_allclose(ours["test_score"], theirs["test_score"])


def test_with_routing_a_predictor_that_says_nothing_gets_the_weights():
    with config_context(enable_metadata_routing=True):
        half = make_pipeline(StandardScaler().set_fit_request(sample_weight=False), Counted())
        search = GridSearchCV(Ridge(), {"alpha": [1]}, scoring="r2", cv=2)
        model = EnsembleRegressor({"half": half, "search": search})
        model.fit(X, Y, WEIGHTS, half__counted__note="seen")
    half, search = model.estimators_
    assert half[1].seen_[0] == "seen"
    assert_allclose(half[1].coef_, Ridge().fit(half[0].transform(X), Y, WEIGHTS).coef_)
    assert_allclose(search.best_estimator_.coef_, Ridge().fit(X, Y, WEIGHTS).coef_)


def test_repeats_are_averaged_and_fold_models_stand_in_for_the_refit():
    cv = RepeatedKFold(n_splits=2, n_repeats=2, random_state=0)
    splits = list(cv.split(X))
    model = EnsembleRegressor([Counted()], cv=cv, refit=False)
    assert calls("fit", lambda: model.fit(X, Y)) == 4
    repeats = [cross_val_predict(Ridge(), X, Y, cv=part) for part in (splits[:2], splits[2:])]
    assert_allclose(model.oof_predictions_[:, 0], np.mean(repeats, axis=0))
    folds = [Ridge().fit(X[train], Y[train]).predict(X) for train, _ in splits]
    assert_allclose(model.predict(X), np.mean(folds, axis=0))


def test_fold_models_average_their_probabilities():
    cv = KFold(3, shuffle=True, random_state=0)
    model = EnsembleClassifier([GaussianNB()], cv=cv, refit=False).fit(IRIS, SPECIES)
    folds = [GaussianNB().fit(IRIS[train], SPECIES[train]) for train, _ in cv.split(IRIS)]
    expected = np.mean([fold.predict_proba(IRIS) for fold in folds], axis=0)
    assert_allclose(model.predict_proba(IRIS), expected)
    assert_array_equal(model.predict_members(IRIS)[:, 0], expected.argmax(axis=1))


@pytest.mark.parametrize(
    "combiner", ["mean", "best_member", "greedy_selection", "super_learner", "weighted_mean"]
)
def test_a_member_of_weight_zero_is_not_asked(combiner):
    params = {"weights": [0, 1]} if combiner == "mean" else None
    model = EnsembleRegressor([Counted(1e9), Ridge(1)], combiner, combiner_params=params).fit(X, Y)
    assert calls("predict", lambda: model.predict(X)) == 0
    assert_allclose(model.predict(X), model.cstep_.predict(model.predict_members(X)))


def test_the_cache_serves_only_what_is_unchanged(tmp_path):
    model = EnsembleRegressor([Ridge()], "weighted_mean", cv=3, memory=str(tmp_path))

    def fits(*data, **changes):
        before = {path: path.stat().st_ino for path in tmp_path.rglob("*")}
        clone(model).set_params(**changes).fit(*(data or (X, Y)))
        files = tmp_path.rglob("kfc/*")
        return sum(before.get(path) != path.stat().st_ino for path in files)

    assert fits() == 4
    assert fits() == fits(combiner="best_member") == fits(refit=False) == 0
    assert fits(estimators=[Ridge(), Ridge(2)]) == fits(ridge__alpha=3) == 4
    assert fits(X, Y + 1) == fits(X[::-1], Y) == fits(X, Y, WEIGHTS) == 4
    assert fits(random_state=1) == 3
    for step in np.tanh, np.sin:
        assert fits(estimators=[make_pipeline(FunctionTransformer(step), Ridge())]) == 4
    plain = clone(model).set_params(memory=None, random_state=0)
    assert_array_equal(model.fit(X, Y).predict(X), plain.fit(X, Y).predict(X))
    assert not model.summary().attrs["notes"]
    joblib.Memory(str(tmp_path)).clear(warn=False)
    assert fits() == 4


def test_the_cache_outlives_the_process(tmp_path):
    script = f"""
import pandas as pd
from kfc_core import EnsembleClassifier

X = pd.DataFrame({{"a": list("uvwxyz"), "b": range(6)}})
model = EnsembleClassifier(["decision_tree", "logistic_regression"], memory={str(tmp_path)!r})
print(model.fit(X, list("pqpqpq")).fit_seconds_.tolist())
"""
    assert len({subprocess.check_output([sys.executable, "-c", script]) for _ in range(2)}) == 1


def power(X):
    return np.abs(X) ** CONFIG.power


class Power(FunctionTransformer):
    def transform(self, X):
        return power(X)


@pytest.mark.parametrize(
    "step",
    [
        FunctionTransformer(power),
        FunctionTransformer(lambda X: power(X)),
        FunctionTransformer(functools.partial(power)),
        FunctionTransformer(np.vectorize(power)),
        Power(),
    ],
)
def test_a_member_with_the_users_own_code_is_fitted_again(step, tmp_path, monkeypatch):
    members = {"mine": make_pipeline(step, Ridge())}
    for value in 1, 0.1:
        monkeypatch.setattr(CONFIG, "power", value)
        model = EnsembleRegressor(members, memory=tmp_path).fit(X, Y)
        assert_array_equal(model.predict(X), EnsembleRegressor(members).fit(X, Y).predict(X))
    assert "'mine' is not cached" in repr(model.summary().round(2))


def test_members_without_a_seed_are_all_fitted_each_time(tmp_path):
    model = EnsembleRegressor([ExtraTreeRegressor()] * 3, memory=tmp_path)
    answers = np.hstack([model.fit(X, Y).predict_members(-X) for _ in range(2)])
    assert np.unique(answers, axis=1).shape[1] == 6
    assert "random_state" in model.summary()._repr_html_()


class Interrupted(MLPRegressor):
    def _update_no_improvement_count(self, *args):
        signal.raise_signal(signal.SIGINT)


@pytest.mark.filterwarnings("ignore:Training interrupted")
def test_ctrl_c_stops_a_fit_even_where_a_network_swallows_it(tmp_path):
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        EnsembleRegressor([Interrupted()]).fit(X, Y)
    with pytest.raises(KeyboardInterrupt):
        benchmark_combiners([(X, Y + 0.5)], ["mean"], members=[Interrupted()], cache=tmp_path)
    assert signal.signal(signal.SIGINT, handler) is signal.default_int_handler


def test_summary_of_values():
    members = {"ridge": Ridge(0.1), "flat": DummyRegressor()}
    table = EnsembleRegressor(members, "weighted_mean", cv=KFold(3)).fit(X, Y).summary()
    held_out = cross_val_predict(Ridge(0.1), X, Y, cv=KFold(3))
    assert table.rmse["ridge"] == pytest.approx(root_mean_squared_error(Y, held_out))
    assert table.weight["ridge"] > 0.9
    assert table.loss_increase["ridge"] == pytest.approx(table.rmse.diff()["flat"], abs=1)
    assert abs(table.loss_increase["flat"]) < 1
    assert (table.seconds > 0).all()
    fixed = EnsembleRegressor(members, combiner_params={"weights": [3, 1]})
    assert fixed.fit(X, Y).summary().rmse.isna().all()
    assert "refit=False" in repr(fixed.summary())
    table = fixed.set_params(refit=False).fit(X, Y).summary()
    assert table.weight.tolist() == [0.75, 0.25]
    assert table.loss_increase["ridge"] > 5


@pytest.mark.parametrize("combiner", ["super_learner", "local_accuracy"])
def test_summary_of_probabilities(combiner):
    model = EnsembleClassifier([GaussianNB(), LogisticRegression(max_iter=999)], combiner)
    row = model.fit(IRIS, SPECIES).summary().iloc[0]
    held_out = model.oof_predictions_[:, 0]
    assert row.log_loss == pytest.approx(log_loss(SPECIES, held_out))
    assert row.roc_auc == pytest.approx(roc_auc_score(SPECIES, held_out, multi_class="ovr"))
    assert np.isfinite(row.loss_increase)


def test_summary_of_votes_counts_errors():
    model = EnsembleClassifier([GaussianNB(), DummyClassifier()], "weighted_vote", random_state=0)
    table = model.fit(IRIS, SPECIES).summary()
    assert table.log_loss.isna().all()
    assert table.loss_increase.iloc[0] == pytest.approx(-table.accuracy.diff().iloc[1])


class Answers(ClassifierMixin, BaseEstimator):
    def __init__(self, row=None):
        self.row = row

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        return self

    def predict(self, X):
        return np.full(len(X), 7)

    def predict_proba(self, X):
        return np.tile(self.row, (len(X), 1))


@pytest.mark.parametrize("row", [[1, 0], [1, 1, 1], [2, -1, 0], [np.nan] * 3, list("abc"), None])
def test_any_bad_output_names_its_member(row):
    model = EnsembleClassifier({"odd": Answers(row)}, "soft_vote" if row else "majority_vote")
    with pytest.raises(ValueError) as caught:
        model.fit(IRIS, SPECIES)
    assert "'odd'" in str(caught.value)


@pytest.mark.parametrize("model", [EnsembleRegressor([Ridge()]), KFCRegressor(["euclidean"])])
def test_two_targets_are_sent_to_the_wrapper_that_takes_them(model):
    both = np.column_stack([Y, -Y])
    for y in both, both.tolist(), pd.DataFrame(both):
        with pytest.raises(ValueError, match="MultiOutputRegressor"):
            model.fit(X, y)
    assert MultiOutputRegressor(model).fit(X, both).predict(X).shape == both.shape


def test_members_by_name_take_a_raw_table():
    frame = pd.DataFrame({"size": X[:, 2], "sex": np.where(X[:, 1] > 0, "f", "m")})
    model = EnsembleRegressor(["ridge", "lasso", ("tree", "decision_tree")]).fit(frame, Y)
    assert model.member_names_ == ["ridge", "lasso", "tree"]
    assert model.score(frame, Y) > 0.3
    with pytest.raises(ValueError, match="Ridge"):
        EnsembleRegressor(["rige"]).fit(frame, Y)


def test_records_and_arrow_tables_are_told_what_to_pass_unless_a_member_takes_them():
    frame = pd.DataFrame(X).add_prefix("x")
    records, fitted = frame.to_dict("records"), EnsembleRegressor([Ridge()]).fit(frame, Y)
    for table in records, frame.to_dict("list"), pyarrow.table(frame):
        for call in fitted.predict, lambda table: clone(fitted).fit(table, Y):
            with pytest.raises(TypeError, match=r"pd.DataFrame\(records\), table.to_pandas"):
                call(table)
    model = EnsembleRegressor([make_pipeline(DictVectorizer(), Ridge())]).fit(records, Y)
    assert_allclose(model.predict(records), fitted.predict(frame), rtol=1e-3)
