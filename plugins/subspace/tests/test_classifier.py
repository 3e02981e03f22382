"""The classifier as a scikit-learn estimator: checks, weights, inputs and errors."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from kfc_subspace import SubspaceKNNClassifier
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_iris
from sklearn.exceptions import NotFittedError
from sklearn.metrics import get_scorer
from sklearn.model_selection import GridSearchCV, RepeatedKFold, ShuffleSplit, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

X, y = load_iris(return_X_y=True)
frame = pd.DataFrame(X, columns=list("abcd"))


@parametrize_with_checks([SubspaceKNNClassifier()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_inside_scikit_learn():
    pipeline = make_pipeline(StandardScaler(), SubspaceKNNClassifier())
    grid = {"subspaceknnclassifier__subspace_size": [1, (1, 2)]}
    assert GridSearchCV(pipeline, grid, cv=3).fit(X, y).best_score_ > 0.9
    assert CalibratedClassifierCV(pipeline, cv=3).fit(X, y).score(X, y) > 0.9


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[("n_neighbors", value) for value in (0, True, 2.0, None, 151)],
        *[("subspace_size", value) for value in (0, True, (), (1, 0), (1.5,), [True], "2", 5)],
        *[("n_subspaces", value) for value in (0, True)],
        *[("max_votes", value) for value in (0, None)],
        *[("max_candidates", value) for value in (0, 1e3)],
        *[(name, "other") for name in ("selection", "voting", "weighting", "knn_weights")],
        *[("scoring", value) for value in ("other", 3)],
        *[("metric", value) for value in ("other", 2, "precomputed", "mahalanobis")],
        *[("cv", value) for value in (1, True, 0.5, None, "other", [], [1, 2])],
        *[("cv", value) for value in (ShuffleSplit(), TimeSeriesSplit(), RepeatedKFold())],
        ("cv", [(np.arange(150), np.arange(150))]),
        ("balance_classes", 1),
        ("n_jobs", "two"),
        ("combiner_params", {"weights": [1]}),
    ],
)
def test_a_wrong_parameter_is_named(name, value):
    with pytest.raises(ValueError, match=name):
        SubspaceKNNClassifier(**{name: value}).fit(X, y)


@pytest.mark.parametrize(
    ("settings", "count"),
    [
        ({"subspace_size": 5, "max_candidates": None}, "75,287,520"),
        ({"subspace_size": range(1, 31)}, "1,073,741,823"),
    ],
)
def test_an_absurd_search_is_refused_with_its_count(settings, count):
    with pytest.raises(ValueError, match=f"{count} subspaces"):
        SubspaceKNNClassifier(**settings).fit(np.tile(X, 25), y)


def test_bad_data_leaves_the_model_as_it_was():
    model = SubspaceKNNClassifier().fit(X, y)
    before = model.predict_proba(X)
    for cell, cause in [(np.nan, "NaN"), (np.inf, "inf"), ("oak", "oak"), (1e200, "1e150")]:
        bad = X.astype(object)
        bad[3, 1] = cell
        for call in (model.predict, model.explain, lambda rows: model.fit(rows, y)):
            with pytest.raises(ValueError, match=cause):
                call(bad)
    with pytest.raises(ValueError, match="continuous"):
        model.fit(X, X[:, 0])
    with pytest.raises(ValueError, match="3 features"):
        model.predict(X[:, :3])
    with pytest.raises(TypeError, match=r"[Ss]parse"):
        model.fit(sparse.csr_array(X), y)
    assert_array_equal(model.predict_proba(X), before)
    with pytest.raises(NotFittedError):
        SubspaceKNNClassifier().explain(X)


def test_frames():
    assert SubspaceKNNClassifier().fit(frame, y).feature_names_in_.tolist() == list("abcd")
    expected = SubspaceKNNClassifier().fit(X, y).predict_proba(X)
    other_index = frame.set_axis(np.arange(150)[::-1]).astype("Float64")
    for table in (other_index, pl.DataFrame(X, schema=list("abcd"))):
        model = SubspaceKNNClassifier().fit(table, pd.Series(y))
        assert_array_equal(model.predict_proba(table), expected)
        with pytest.raises(ValueError, match="order"):
            model.predict(table[list("bacd")])


@pytest.mark.parametrize("column", ["oak", pd.Timestamp("2020-01-01")])
def test_a_column_that_is_no_number_is_named(column):
    with pytest.raises(ValueError, match=r"\['extra'\]"):
        SubspaceKNNClassifier().fit(frame.assign(extra=column), y)


@pytest.mark.parametrize("names", [["01", "02", "1"], [2**53, 2**53 + 1, 2**53 + 2]])
def test_labels_are_names(names):
    names = np.array(names)
    plain, named = (SubspaceKNNClassifier().fit(X, labels) for labels in (y, names[y]))
    assert_array_equal(named.predict(X), names[plain.predict(X)], strict=True)
    vote = named.explain(X[:1])[0].votes[0]
    assert vote.feature_names == tuple(f"x{j}" for j in vote.features)


def test_a_single_class_and_a_single_row():
    model = SubspaceKNNClassifier().fit(X, ["oak"] * 150)
    assert model.predict(X[:2]).tolist() == ["oak", "oak"]
    assert model.predict_proba(X[:2]).tolist() == [[1], [1]]
    assert SubspaceKNNClassifier(n_neighbors=1).fit(X[:1], [7]).predict(X[5:6]) == [7]


def test_members_predict_from_their_own_columns():
    model = SubspaceKNNClassifier().fit(X, y)
    members = zip(model.subspace_weights_, model.estimators_, model.subspaces_, strict=True)
    total = sum(weight * member.predict_proba(X[:, S]) for weight, member, S in members)
    assert_allclose(total, model.predict_proba(X))
    with pytest.raises(ValueError, match="subspace has 2"):
        model.estimators_[0].predict(X)


@pytest.mark.parametrize("as_weights", [True, False])
def test_a_copy_is_no_evidence(as_weights):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 4))
    y = X[:, 0] + rng.normal(size=200) > 0
    tenfold = (X, y, np.full(200, 10)) if as_weights else (X.repeat(10, axis=0), y.repeat(10))
    found, expected = (SubspaceKNNClassifier().fit(*table) for table in (tenfold, (X, y)))
    np.testing.assert_allclose(found.predict_proba(-X), expected.predict_proba(-X))


def test_rows_of_no_weight_do_not_exist():
    weights = np.arange(150) % 3 > 0
    for cv in ("loo", 3):
        weighted = SubspaceKNNClassifier(cv=cv).fit(X, y, weights)
        dropped = SubspaceKNNClassifier(cv=cv).fit(X[weights], y[weights])
        assert weighted.selection_path_ == dropped.selection_path_
        assert_array_equal(weighted.predict_proba(X), dropped.predict_proba(X))


def test_weights_that_sum_to_one_keep_the_neighbourhood():
    small = SubspaceKNNClassifier().fit(X, y, np.full(150, 1 / 150))
    assert_allclose(small.predict_proba(X), SubspaceKNNClassifier().fit(X, y).predict_proba(X))


def test_the_scale_of_survey_weights_does_not_shrink_the_neighbourhood():
    weights = np.random.default_rng(0).uniform(0.5, 2, 150)
    small, large = (SubspaceKNNClassifier().fit(X, y, weights * k) for k in (1, 1024))
    assert_allclose(large.predict_proba(X), small.predict_proba(X))


def test_a_heavy_row_does_not_vote_for_itself():
    rng = np.random.default_rng(0)
    noise, labels = rng.normal(size=(400, 3)), rng.integers(2, size=400)
    model = SubspaceKNNClassifier().fit(noise, labels, rng.integers(5, 10, 400))
    assert model.candidate_scores_.max() < 0.6


def test_weighted_scores_are_scikit_learns():
    weights = np.random.default_rng(0).uniform(0.5, 3, 150)
    fast, slow = (
        SubspaceKNNClassifier(scoring=scoring).fit(X, y, weights).candidate_scores_
        for scoring in ("f1_macro", get_scorer("f1_macro"))
    )
    assert_allclose(fast, slow)


def test_the_model_owns_its_rows_and_pickles_plainly():
    rows = X.copy()
    model = SubspaceKNNClassifier().fit(rows, y)
    expected = model.predict_proba(X)
    rows[:] = 0
    stored = pickle.dumps(model)
    assert b"scipy" not in stored
    for same in (model, pickle.loads(stored)):
        assert_array_equal(same.predict_proba(X), expected)
    assert_array_equal([model.predict_proba(X[[i]])[0] for i in range(60, 90)], expected[60:90])


def test_progress_only_on_request(capsys):
    SubspaceKNNClassifier().fit(X, y)
    assert capsys.readouterr() == ("", "")
    SubspaceKNNClassifier(verbose=True, max_candidates=3).fit(X, y)
    shown = capsys.readouterr().err
    assert "Columns: 100%" in shown
    assert "Subspaces: 100%" in shown
