import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import config_context
from sklearn.calibration import CalibratedClassifierCV
from sklearn.cluster import KMeans
from sklearn.datasets import load_breast_cancer, load_iris, load_wine, make_friedman1
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    TimeSeriesSplit,
    cross_validate,
    train_test_split,
)
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.tree import DecisionTreeRegressor

from kfc_core import (
    BaseCombiner,
    CombinerFactory,
    FStep,
    KFCClassifier,
    KFCRegressor,
    KStep,
    Polynomial,
)

PUBLISHED = {"n_clusters": 3, "scaling": None, "pooling": False, "cv": 0.5}
FOUR = ["euclidean", "gkl", "logistic", "is"]


@pytest.fixture(scope="module")
def wine():
    X, y = load_wine(return_X_y=True)
    return train_test_split(X, np.array(["ash", "oak", "elm"])[y], random_state=0, stratify=y)


@pytest.fixture(scope="module")
def friedman():
    return train_test_split(*make_friedman1(600, 6, noise=1, random_state=0), random_state=0)


class Recorder(BaseCombiner):
    def _fit(self, P, y):
        self.P_, self.y_ = P, y

    def combine(self, P):
        return P[:, 0]


@pytest.mark.parametrize("name", ["majority_vote", "stacking_classifier", "combined_classifier"])
@pytest.mark.parametrize("by_name", [True, False])
@pytest.mark.parametrize("divergences", [["gkl"], FOUR])
def test_the_steps_compose_to_the_model(wine, name, by_name, divergences):
    X, X_test, y, y_test = wine
    combiner = name if by_name else CombinerFactory.create(name)
    model = KFCClassifier(divergences, "logistic_regression", combiner, random_state=42).fit(X, y)
    P = model.fstep_.predict(X_test, model.kstep_.predict(X_test))
    assert P.shape == (len(X_test), len(divergences))
    assert list(model.fstep_.models_) == divergences
    predicted = model.predict(X_test)
    assert predicted.dtype == y.dtype
    np.testing.assert_array_equal(model.cstep_.predict(P), predicted)
    np.testing.assert_array_equal(model.classes_[model.predict_proba(X_test).argmax(1)], predicted)
    assert model.score(X_test, y_test) > 0.9
    assert model.cstep_.strategy_ is not combiner


@pytest.mark.parametrize("load", [load_iris, load_wine, load_breast_cancer])
@pytest.mark.parametrize("settings", [{}, {"n_clusters": 6, "pooling": False}])
@pytest.mark.parametrize("own", [False, True])
def test_one_class_clusters_negative_values_and_a_lone_row(load, settings, own):
    X, y = load(return_X_y=True)
    X, y[0] = StandardScaler().fit_transform(X), 7
    local = LogisticRegression() if own else "logistic_regression"
    model = KFCClassifier(local_model=local, random_state=0, **settings).fit(X, y)
    assert model.score(X, y) > 0.9
    assert model.predict_proba(-1e6 * X).shape == (len(y), len(set(y)))


def test_the_published_procedure_fits_a_model_per_cluster_on_half_the_rows(friedman):
    X, X_test, y, _ = friedman
    settings = {"combiner": Recorder(), "random_state": 0, **PUBLISHED}
    model = KFCRegressor(local_model_params={"alpha": 1e-6}, **settings).fit(X, y)
    members = ~np.isin(y, model.cstep_.strategy_.y_)
    assert members.sum() == len(y) // 2
    seen, new = model.kstep_.predict(X[members]), model.kstep_.predict(X_test)
    P = model.predict_members(X_test)
    for column, name in enumerate(FOUR):
        for cluster in range(3):
            rows, asked = seen[name][:, 0] == cluster, new[name][:, 0] == cluster
            slow = LinearRegression().fit(X[members][rows], y[members][rows])
            np.testing.assert_allclose(P[asked, column], slow.predict(X_test[asked]), atol=0.01)


def test_raw_scaling_refuses_by_column_name():
    X = pd.DataFrame({"fine": np.linspace(0.1, 0.9, 20), "debt": np.linspace(-1, 1, 20)})
    with pytest.raises(ValueError, match=r"'debt' holds -1.*scaling='learned'"):
        KFCRegressor(**PUBLISHED).fit(X, X["fine"])


@pytest.mark.parametrize(
    "local",
    ["linear_regression", "KNeighborsRegressor", "decision_tree", make_pipeline(Ridge())],
)
def test_any_regressor_as_the_local_model(friedman, local):
    X, X_test, y, y_test = friedman
    assert KFCRegressor(local_model=local, random_state=0).fit(X, y).score(X_test, y_test) > 0.6


def test_a_cluster_too_small_for_its_model_uses_the_global_one(wine):
    X, X_test, y, _ = wine
    local = KNeighborsClassifier(60)
    model = KFCClassifier(local_model=local, n_clusters=8, pooling=False, random_state=0).fit(X, y)
    assert model.predict(X_test).shape == (len(X_test),)
    assert not hasattr(local, "classes_")


def test_local_models_see_the_original_labels():
    X, y = load_breast_cancer(return_X_y=True)
    X, y = StandardScaler().fit_transform(X[:, :2]), np.array(["yes", "no"])[y]

    def share(weight):
        local = LogisticRegression(class_weight={"no": 1, "yes": weight})
        return (
            KFCClassifier(local_model=local, random_state=0).fit(X, y).predict(X) == "yes"
        ).mean()

    assert share(5) > share(1) + 0.03


@pytest.mark.parametrize("local", ["ridge", make_pipeline(StandardScaler(), Ridge())])
def test_weights_count(friedman, local):
    X, X_test, y, y_test = friedman
    spoilt = np.arange(len(y)) % 3 == 0
    for light in (0, 1e-5):
        model = KFCRegressor(local_model=local, random_state=0)
        model.fit(X, np.where(spoilt, -y, y), sample_weight=np.where(spoilt, light, 5))
        assert model.score(X_test, y_test) > 0.6
    assert model.fit(X, np.where(spoilt, -y, y)).score(X_test, y_test) < 0


def test_weights_for_a_local_model_that_takes_none(wine):
    with pytest.raises(ValueError, match="KNeighborsClassifier"):
        KFCClassifier(local_model="k_neighbors").fit(wine[0], wine[2], np.ones(len(wine[2])))


def test_the_combiner_learns_out_of_fold_in_row_order(friedman):
    X, _, y, _ = friedman
    memoriser = DecisionTreeRegressor(random_state=0)
    model = KFCRegressor(local_model=memoriser, combiner=Recorder(), random_state=0).fit(X, y)
    seen = model.cstep_.strategy_
    np.testing.assert_array_equal(seen.y_, y)
    assert 0.6 < np.corrcoef(seen.P_[:, 0], y)[0, 1] < 0.95


def test_time_order():
    X, y = np.arange(12.0)[:, None], np.arange(12.0)
    model = KFCRegressor(combiner=Recorder(), cv=TimeSeriesSplit(3), random_state=0).fit(X, y)
    np.testing.assert_array_equal(model.cstep_.strategy_.y_, y[3:])


@pytest.mark.parametrize("shape", [(300, 10), (200, 100), (120, 2000)])
def test_out_of_fold_scores_on_noise_stay_at_chance(shape):
    accuracies = []
    for seed in range(10):  # a member holds out few rows, so one fit says little
        rng = np.random.default_rng(seed)
        X, y = rng.normal(size=shape), np.arange(shape[0]) % 2
        accuracies.append(KFCClassifier(random_state=0).fit(X, y).summary()["oof_score"].mean())
    assert np.mean(accuracies) < 0.56
    assert KFCRegressor(random_state=0).fit(X, rng.normal(size=len(y))).oof_scores_.mean() < 0.05


@pytest.mark.parametrize("cv", [3, GroupKFold(3)])
def test_groups_reach_the_inner_folds_through_routing(cv):
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(60), 6)
    X, y = rng.normal(size=(60, 4))[groups] + 0.01 * rng.normal(size=(360, 4)), rng.normal(size=60)
    with config_context(enable_metadata_routing=True):
        model, params = KFCRegressor(cv=cv, random_state=0), {"groups": groups}
        found = cross_validate(
            model, X, y[groups], cv=GroupKFold(2), params=params, return_estimator=True
        )
    assert np.mean([fold.oof_scores_ for fold in found["estimator"]]) < 0.1
    assert KFCRegressor(random_state=0).fit(X, y[groups]).oof_scores_.min() > 0.6


def test_members_do_not_depend_on_the_combiner():
    X, y = make_friedman1(9000, 5, noise=1, random_state=0)
    plain, learned = (
        KFCRegressor(combiner=c, random_state=0).fit(X, y) for c in ("mean", Recorder())
    )
    np.testing.assert_array_equal(plain.predict_members(X[:50]), learned.predict_members(X[:50]))
    assert len(learned.cstep_.strategy_.y_) == len(y)


@pytest.mark.parametrize("n_rows", [500, 51_000])
def test_n_jobs_changes_nothing(n_rows):
    X, y = make_friedman1(n_rows, 10, noise=1, random_state=0)
    one, two = (KFCRegressor(n_jobs=jobs, random_state=0).fit(X, y) for jobs in (1, 2))
    np.testing.assert_array_equal(one.predict(X[:500]), two.predict(X[:500]))


@pytest.mark.parametrize(("width", "n_classes"), [(1, 2), (2, 3), (30, 5)])
def test_rows_do_not_depend_on_their_batch_or_a_pickle(width, n_classes):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, width))
    y = np.digitize(np.sin(4 * X).sum(axis=1), np.linspace(-0.8, 0.8, n_classes - 1))
    model = KFCClassifier(random_state=0).fit(X, y)
    whole = model.predict_proba(X)
    np.testing.assert_allclose(
        [model.predict_proba(X[[i]])[0] for i in range(150)], whole[:150], 1e-9
    )
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).predict_proba(X), whole)


def test_a_pickle_from_a_later_format_is_refused():
    state = KFCClassifier().__getstate__() | {"_kfc_format": 99}
    with pytest.raises(ValueError, match="format 99"):
        KFCClassifier().__setstate__(state)


def test_the_unit_of_the_target_does_not_matter(friedman):
    X, X_test, y, _ = friedman
    plain, moved = (
        KFCRegressor(random_state=0).fit(X, t).predict(X_test) for t in (y, 1e3 * y + 1e5)
    )
    np.testing.assert_allclose((moved - 1e5) / 1e3, plain, atol=1e-3)


@pytest.mark.parametrize(
    "form", [sparse.csr_array, sparse.csc_matrix, pd.DataFrame, np.asfortranarray]
)
def test_the_container_does_not_matter(friedman, form):
    X, X_test, y, _ = friedman
    expected = KFCRegressor(random_state=0).fit(X, y).predict(X_test)
    np.testing.assert_allclose(
        KFCRegressor(random_state=0).fit(form(X), y).predict(form(X_test)), expected
    )


def test_repeated_divergences_get_numbers(wine):
    model = KFCClassifier(["polynomial", Polynomial(4), "exponential"], n_clusters=[2, 5])
    clusters = model.fit(wine[0], wine[2]).kstep_.predict(wine[1])
    assert list(clusters) == ["polynomial", "polynomial_2", "exponential"]
    assert clusters["polynomial_2"].shape == (len(wine[1]), 2)


def test_in_pipelines_searches_and_calibration(wine):
    X, X_test, y, y_test = wine
    params = {"tie_break": "lowest"}
    model = KFCClassifier(combiner="majority_vote", combiner_params=params, random_state=0)
    grid = {"kfcclassifier__combiner__tie_break": ["last"], "kfcclassifier__local_model__C": [3]}
    best = GridSearchCV(make_pipeline(MinMaxScaler(), model), grid, cv=2).fit(X, y).best_estimator_
    assert best[-1].cstep_.strategy_.tie_break == "last"
    assert best[-1].local_model_params == {"C": 3}
    assert model.set_params(combiner__tie_break="last").combiner_params is not params
    calibrated = CalibratedClassifierCV(KFCClassifier(random_state=0), cv=2).fit(X, y)
    assert calibrated.score(X_test, y_test) > 0.9


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"combiner": "mean"}, "regression combiner.*soft_vote"),
        ({"combiner_params": {"weight": 1}}, "Did you mean 'weights'"),
        ({"local_model_params": {"c": 1}}, "no parameter 'c'"),
        ({"local_model": "svc", "local_model_params": {"kernal": 1}}, "Did you mean 'kernel'"),
        ({"local_model": "ridge"}, "regression local model"),
        ({"local_model": "logistic_regresion"}, "Did you mean 'logistic_regression'"),
        ({"local_model": Ridge()}, "classification model"),
        ({"divergences": ["gk"]}, "Did you mean 'gkl'"),
        ({"divergences": [Polynomial(1)]}, "degree must be"),
        ({"divergences": []}, "empty"),
        ({"n_clusters": 0}, "n_clusters"),
        ({"n_clusters": 10**6}, "limit"),
        ({"scaling": "minmax"}, "scaling"),
        ({"pooling": "no"}, "pooling"),
        ({"cv": 1}, "cv"),
    ],
)
def test_bad_settings_are_named(wine, settings, message):
    with pytest.raises(ValueError, match=message):
        KFCClassifier(**settings).fit(wine[0], wine[2])


def test_progress_is_shown_only_on_request(wine, capsys):
    KFCClassifier().fit(wine[0], wine[2])
    assert capsys.readouterr() == ("", "")
    KFCClassifier(verbose=True).fit(wine[0], wine[2])
    assert "4/4" in capsys.readouterr().err


def test_the_steps_work_alone(friedman):
    X, X_test, y, y_test = friedman
    kstep = KStep(random_state=0).fit(X, y)
    fstep = FStep(random_state=0).fit(X, y, kstep.predict(X))
    error = fstep.predict(X_test, kstep.predict(X_test)).mean(axis=1) - y_test
    assert error.var() < 0.15 * y_test.var()
    assert not hasattr(fstep, "predict_proba")
    assert KStep(["gkl"], 3).fit(X).predict(X)["gkl"].max() == 2
    unknown = {name: labels * 0 - 1 for name, labels in kstep.predict(X).items()}
    assert np.ptp(fstep.predict(X, unknown), axis=1).max() < 0.01  # only their baselines differ


class OwnK:
    def fit(self, X, y=None, sample_weight=None):
        self.kmeans = KMeans(3, n_init=1, random_state=0).fit(X)

    def predict(self, X):
        return {"plain": self.kmeans.predict(X)[:, None]}


class OwnF:
    def fit(self, X, y, clusters, sample_weight=None):
        self.models_ = {name: KNeighborsClassifier(1).fit(X, y) for name in clusters}

    def predict(self, X, clusters):
        return np.column_stack([model.predict(X) for model in self.models_.values()])


class OwnC:
    def fit(self, P, y):
        self.accuracy = (y[:, None] == P).mean()

    def predict(self, P):
        return P[:, -1]


@pytest.mark.parametrize("names", [["kstep"], ["fstep"], ["cstep"], ["kstep", "fstep", "cstep"]])
def test_own_steps_replace_ours_and_are_cloned_per_fold(wine, names):
    X, X_test, y, y_test = wine
    steps = {name: {"kstep": OwnK, "fstep": OwnF, "cstep": OwnC}[name]() for name in names}
    model = KFCClassifier(random_state=0, **steps).fit(X, y)
    assert model.score(X_test, y_test) > 0.65
    for name, step in steps.items():
        assert type(getattr(model, f"{name}_")) is type(step)
        assert not vars(step)
    assert hasattr(model, "predict_proba") == ("cstep" not in names)
    if len(names) == 3:
        assert model.cstep_.accuracy < 0.9  # one neighbour is always right on its own rows


@pytest.mark.parametrize(
    ("shape", "n_classes", "message"),
    [
        ((2, 60_000), 2, "50,000 columns"),
        ((50_000, 45_000), 2, "cells"),
        ((2002, 1), 1001, "classes"),
    ],
)
def test_limits_are_named(shape, n_classes, message):
    X = np.broadcast_to(1.0, shape)
    with pytest.raises(ValueError, match=f"limit.*{message}"):
        KFCClassifier().fit(X, np.arange(shape[0]) % n_classes)


def test_a_long_table_is_refused_before_its_labels_are_all_read():
    n_rows = 10**12  # no machine could hold these labels
    X, y = np.broadcast_to(1.0, (n_rows, 2)), np.broadcast_to(np.array("a", object), n_rows)
    with pytest.raises(ValueError, match="limit of 20,000,000 rows"):
        KFCClassifier().fit(X, y)
    with pytest.raises(ValueError, match="first 20,000 rows already have"):
        KFCClassifier().fit(X[:100_000], pd.Series(np.arange(100_000), np.arange(100_000)[::-1]))
