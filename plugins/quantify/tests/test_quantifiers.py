"""What every quantifier promises: batches, labels, tables, copies, errors and intervals."""

import pickle

import kfc_quantify as kq
import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer, load_iris
from sklearn.dummy import DummyClassifier
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

import kfc_core

X, y = load_breast_cancer(return_X_y=True)
X, y = scale(X[::2, :3]), y[::2]
IRIS = load_iris(return_X_y=True)
ALL = [kq.CC(), kq.PCC(), kq.EM()]
ALL += [kind(cv=2) for kind in (kq.ACC, kq.PACC, kq.DyS, kq.HDy, kq.KDEyML, kq.KDEyCS)]
ALL += [kq.KDEyHD(montecarlo_trials=300, cv=2, random_state=0), kq.EoQ(kq.EM(), 3, random_state=0)]


@pytest.fixture(scope="module", params=ALL, ids=lambda model: type(model).__name__)
def model(request):
    return clone(request.param).fit(X, y)


def test_many_bags_equal_one_by_one(model):
    rng = np.random.default_rng(0)
    indices = [rng.integers(200, size=size) for size in (1, 5, 70, 100, 100, 900)]
    alone = [model.predict(X[rows]) for rows in indices]
    assert_allclose(model.predict_many(X, indices=indices), alone, atol=1e-7)
    assert_allclose(model.predict_many(X[rows] for rows in indices), alone, atol=1e-7)
    assert_allclose(np.sum(alone, axis=1), 1)
    assert np.min(alone) >= 0


def test_attributes_clone_pickle_and_labels(model):
    assert model.n_classes_ == 2
    assert_allclose(model.train_prevalence_, [1 - y.mean(), y.mean()])
    expected = model.predict(X[:60])
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X[:60]), expected)
    copy = clone(model)
    with pytest.raises(NotFittedError):
        copy.predict(X)
    copy.fit(X.tolist(), pd.Series(np.array(["01", "02"])[y], dtype="category"))
    assert copy.classes_.tolist() == ["01", "02"]
    assert_allclose(copy.predict(X[:60].tolist()), expected)


def test_set_params_reaches_the_classifier(model):
    prefix = "base_quantifier__" if isinstance(model, kq.EoQ) else ""
    original = LogisticRegression()
    copy = clone(model).set_params(**{f"{prefix}classifier": original})
    copy.set_params(**{f"{prefix}classifier__tol": 0.002}).fit(X, y)
    assert getattr(copy, "estimators_", [copy])[0].classifier_.tol == 0.002
    assert not hasattr(original, "coef_")


def test_interval_holds_the_estimate_and_repeats(model):
    low, high = model.predict_interval(X[:80], n_resamples=60, random_state=0)
    assert (low < model.predict(X[:80])).all()
    assert (model.predict(X[:80]) < high).all()
    inner = model.predict_interval(X[:80], 0.5, n_resamples=60, random_state=0)
    assert (low < inner[0]).all()
    assert_array_equal(model.predict_interval(X[:80], n_resamples=60, random_state=0)[0], low)


def test_interval_of_a_huge_bag_keeps_the_training_error():
    bag = np.tile(X, (40, 1))
    widths = [
        np.diff(kind().fit(X, y).predict_interval(bag, n_resamples=200, random_state=0), axis=0)
        for kind in (kq.CC, kq.ACC)
    ]
    assert widths[0][0, 1] == pytest.approx(2 * 1.96 * np.sqrt(0.23 / len(bag)), rel=0.25)
    assert widths[1][0, 1] > 3 * widths[0][0, 1]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda q: q.predict(X[:0]), "Bag 0 is empty"),
        (lambda q: q.predict_interval(X[:0]), "Bag 0 is empty"),
        (lambda q: q.predict_many([X, X[:0]]), "Bag 1 is empty"),
        (lambda q: q.predict_many(X, indices=[[0], []]), "Bag 1 is empty"),
        (lambda q: q.predict_many([]), "No bag"),
        (lambda q: q.predict_many(X), "list of bags"),
        (lambda q: q.predict_many(X, indices=[0, 1]), "one array of integer row positions"),
        (lambda q: q.predict_many(X, indices=[y == 1]), "one array of integer row positions"),
        (lambda q: q.predict_many(X, indices=[[-1]]), "positions, not index labels"),
        (lambda q: q.predict_many(X, indices=[[999]]), "positions, not index labels"),
        (lambda q: q.predict(X[0]), "Expected 2D array"),
        (lambda q: q.predict(X[:, :2]), "2 features"),
        (lambda q: q.predict(X * np.nan), "NaN"),
        (lambda q: q.predict_interval(X, 95), "confidence"),
        (lambda q: q.fit(X, np.zeros(len(X))), "two classes or more"),
        (lambda q: q.fit(X, np.where(y, "a", None)), "missing label"),
        (lambda q: q.fit(X, y[:5]), "inconsistent"),
        (lambda q: q.fit(X, y, groups=[1, 2]), "groups needs"),
        (lambda q: q.fit(X, y, groups=["a"] * len(y)), "a single group"),
    ],
)
def test_bad_input_names_its_cause_and_leaves_the_model(call, message):
    model = kq.PCC(LogisticRegression()).fit(X, y)
    before = model.predict(X)
    with pytest.raises(ValueError, match=message):
        call(model)
    assert_array_equal(model.predict(X), before)


@pytest.mark.parametrize(
    "quantifier",
    [
        kq.DyS(n_bins=1),
        kq.DyS(distance="l1"),
        kq.DyS(tol=0),
        kq.HDy(multiclass="ovo"),
        kq.EM(max_iter=0),
        kq.KDEyML(bandwidth=0),
        kq.KDEyHD(montecarlo_trials=1),
        kq.ACC(cv=1),
    ],
    ids=repr,
)
def test_bad_parameters(quantifier):
    with pytest.raises(ValueError, match=repr(quantifier).split("(")[1].split("=")[0]):
        quantifier.fit(X, y)


@pytest.mark.parametrize("data", [(X, y), (scale(IRIS[0]), IRIS[1])], ids=["two", "three"])
def test_logistic_shortcut_equals_scikit_learn(data):
    plain = LogisticRegression().fit(*data)
    bag = data[0][20:120]
    soft, hard = (kind(LogisticRegression()).fit(*data).predict(bag) for kind in (kq.PCC, kq.CC))
    assert_allclose(soft, plain.predict_proba(bag).mean(axis=0))
    assert_allclose(hard, np.bincount(plain.predict(bag)) / 100)
    raw = data[0] * 1e3 + 1e5
    scaled = make_pipeline(StandardScaler(), LogisticRegression())
    default, explicit = (kq.PCC(clf).fit(raw, data[1]).predict(raw[20:]) for clf in (None, scaled))
    assert_allclose(default, explicit)


@pytest.mark.parametrize("cv", [5, KFold(3, shuffle=True, random_state=0)])
def test_scores_are_out_of_fold(cv):
    expected = cross_val_predict(GaussianNB(), X, y, cv=cv, method="predict_proba")
    assert_allclose(kq.PACC(GaussianNB(), cv=cv).fit(X, y).oof_scores_, expected)


def test_a_one_row_class_costs_the_others_nothing():
    rng = np.random.default_rng(0)
    labels = np.append(rng.integers(2, size=200), 2)
    model = kq.ACC(DecisionTreeClassifier(random_state=0)).fit(rng.random((201, 2)), labels)
    assert model.confusion_[2, 2] == 1
    assert model.confusion_[0, 0] < 0.7  # in sample, the tree would be perfect


@given(st.integers(0, 10**6))
def test_a_row_is_scored_in_sample_only_if_no_fold_can_test_its_class(seed):
    rng = np.random.default_rng(seed)
    groups = np.repeat(range(4), 15)
    mixes = rng.dirichlet([0.3] * 3, 4)  # so that groups often lack a class
    labels = np.concatenate([rng.choice(3, 15, p=mix) for mix in mixes])
    assume(len(set(labels)) == 3)

    class Witness(DummyClassifier):
        """Says 1 of a row whose group it was fitted on, and else 0."""

        def fit(self, X, y):
            assert len(set(y)) == 3
            self.groups_ = X[:, 0]
            return super().fit(X, y)

        def predict(self, X):
            return np.isin(X[:, 0], self.groups_).astype(int)

    model = kq.ACC(Witness(), rebalance=False).fit(groups[:, None], labels, groups)
    assert set(model.confusion_[1]) <= {0, 1}


def test_a_group_of_one_class_is_held_out_like_the_others():
    rng = np.random.default_rng(0)
    labels = np.append(rng.integers(2, size=400), np.zeros(400, int))
    groups = np.append(np.arange(400) % 4, np.full(400, 4))
    model = kq.ACC(DecisionTreeClassifier(random_state=0))
    confusion = model.fit(rng.random((800, 2)), labels, groups).confusion_
    assert len(model.oof_scores_) == 800
    assert confusion[0, 0] < 0.7  # the tree is perfect on the rows that it has seen


def test_a_large_float32_bag_is_summed_exactly():
    rows, labels = scale(IRIS[0]).astype(np.float32), IRIS[1]
    model = kq.PCC(LogisticRegression()).fit(rows, labels)
    assert_allclose(model.predict(np.tile(rows, (2000, 1))), model.predict(rows), atol=1e-7)


def test_polars_bags_may_differ_in_dtype():
    frame = pl.DataFrame(X.round(), schema=["a", "b", "c"])
    shares = kq.PCC().fit(frame, y).predict_many([frame, frame.cast(pl.Int64)])
    assert_allclose(shares[0], shares[1])


def test_a_table_with_text_and_missing_values():
    frame = pd.DataFrame({"a": X[:, 0], "b": np.where(X[:, 1] > 0, "high", "low"), "c": X[:, 2]})
    frame.loc[::9, "c"] = np.nan
    expected = kq.PACC().fit(frame, y).predict_many([frame[:50], frame[50:]])
    assert expected[0, 1] == pytest.approx(y[:50].mean(), abs=0.15)
    shuffled = frame.set_axis(np.random.default_rng(0).permutation(len(y)))
    for table in shuffled, pl.DataFrame(frame.to_dict("list")):
        model = kq.PACC().fit(table, y)
        assert_allclose(model.predict_many([table[:50], table[50:]]), expected)
        assert_allclose(model.predict_many(table, indices=[range(50)]), expected[:1])
        with pytest.raises(ValueError, match="same order"):
            model.predict_many([table, table[["c", "b", "a"]]])


def test_sparse_rows_and_documents():
    model = kq.ACC(LogisticRegression()).fit(sparse.coo_matrix(X), y)
    dense = kq.ACC(LogisticRegression()).fit(X, y).predict_many([X[:50], X])
    assert_allclose(model.predict_many([sparse.csr_array(X[:50]), sparse.csr_array(X)]), dense)
    default = kq.CC().fit(sparse.csr_array(X), y).predict(sparse.csr_array(X))
    assert default[1] == pytest.approx(y.mean(), abs=0.15)
    texts = ["good fine", "bad poor"] * 10
    model = kq.ACC(make_pipeline(CountVectorizer(), MultinomialNB())).fit(texts, ["+", "-"] * 10)
    assert_allclose(model.predict_many([texts[:1], texts[:4]]), [[1, 0], [0.5, 0.5]], atol=1e-9)


@pytest.mark.parametrize("method", [kq.ACC, kq.EM, kq.DyS, kq.KDEyML])
@pytest.mark.parametrize("name", ["svm", "kfc", "frozen"])
def test_any_classifier_serves(method, name):
    classifier = {
        "svm": LinearSVC,
        "kfc": lambda: kfc_core.KFCClassifier(("euclidean",), n_clusters=2, random_state=0),
        "frozen": lambda: FrozenEstimator(GaussianNB().fit(X, y)),
    }[name]()
    bag = np.concatenate([X[y == 0][:70], X[y == 1][:30]])
    assert method(classifier).fit(X, y).predict(bag)[1] == pytest.approx(0.3, abs=0.15)


def test_a_frozen_classifier_with_an_unknown_label():
    frozen = FrozenEstimator(GaussianNB().fit(*IRIS))
    with pytest.raises(ValueError, match="Unknown label 2"):
        kq.PCC(frozen).fit(IRIS[0][:100], IRIS[1][:100]).predict(IRIS[0])


def test_a_users_quantifier_gets_batches_and_checks():
    class Threshold(kq.BaseQuantifier):
        def _predict(self, X):
            return np.bincount(X[:, 0] < 0)

    class Flipped(kq.CC):
        def predict(self, X):
            return super().predict(X)[::-1]

    model = Threshold().fit(X, y)
    assert model.predict_many([X])[0, 1] == pytest.approx(np.mean(X[:, 0] < 0))
    with pytest.raises(ValueError, match="Threshold returned shape"):
        model.predict(np.ones((2, 3)))
    assert_allclose(Flipped().fit(X, y).predict_many([X])[0], kq.CC().fit(X, y).predict(X)[::-1])
