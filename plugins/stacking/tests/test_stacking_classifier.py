import numpy as np
import pytest
from kfc_stacking import StackingClassifierCombiner
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.metrics import accuracy_score
from sklearn.naive_bayes import GaussianNB
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier


def voters(rows, classes, accuracy=0.9, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.integers(classes, size=rows)
    wrong = (y[:, None] + rng.integers(1, classes, size=(rows, 3))) % classes
    return np.where(rng.random((rows, 3)) < accuracy, y[:, None], wrong), y


def test_labels_are_names_not_numbers():
    combiner = StackingClassifierCombiner().fit(*voters(3000, 10))
    P, y = voters(3000, 10, seed=1)
    assert accuracy_score(y, combiner.predict(P)) > 0.97


@pytest.mark.parametrize("rows", [300, 1500], ids=["plain", "merged"])
@pytest.mark.parametrize("classes", [2, 3, 12])
def test_equals_logistic_regression_on_one_hot_votes(rows, classes):
    P, y = voters(rows, classes, 0.7)
    weights = np.random.default_rng(0).random(rows)
    weights /= weights.mean()
    P = np.where(np.arange(P.size).reshape(P.shape) % 7, P, np.nan)
    encoder = OneHotEncoder(categories=[np.arange(classes)] * 3, handle_unknown="ignore")
    table = encoder.fit_transform(np.nan_to_num(P, nan=-1))
    expected = LogisticRegression(max_iter=1000).fit(table, y, weights).predict_proba(table)
    combiner = StackingClassifierCombiner().fit(P, y, weights)
    np.testing.assert_allclose(combiner.predict_proba(P), expected, atol=1e-5)


@pytest.mark.parametrize("classes", [2, 4])
def test_the_default_on_probabilities_equals_the_same_model_given(classes):
    rng = np.random.default_rng(0)
    P, y = rng.dirichlet([1] * classes, size=(20_000, 3)), rng.integers(classes, size=200)
    default, given = (
        StackingClassifierCombiner(meta, "probabilities").fit(P[:200], y).predict_proba(P)
        for meta in (None, LogisticRegression(max_iter=1000))
    )
    np.testing.assert_allclose(default, given)


def test_heavy_weights_are_no_evidence_and_sure_members_are_no_copies():
    rng = np.random.default_rng(0)
    P, y = rng.random((150, 20)), rng.integers(2, size=150)
    once, heavy = (StackingClassifierCombiner().fit(P, y, w) for w in (None, [900] * 150))
    np.testing.assert_allclose(heavy.predict_proba(P), once.predict_proba(P), atol=1e-3)
    rare = (np.arange(2000) < 40).astype(int)
    sure = np.eye(2)[rare][:, None].repeat(3, axis=1)
    assert (StackingClassifierCombiner().fit(sure, rare).predict(sure) == rare).all()


def test_a_tie_of_equal_members_falls_alike_in_every_batch():
    y = np.arange(60) % 2
    combiner = StackingClassifierCombiner().fit(np.tile(y[:, None], 6), y)
    P = np.random.default_rng(0).integers(2, size=(100, 6))
    assert combiner.predict(P).tolist() == [combiner.predict([row])[0] for row in P]


def test_perfect_members_of_many_classes_raise_no_warning():
    P, y = voters(1200, 30, accuracy=1)
    assert (StackingClassifierCombiner().fit(P, y).predict(P) == y).all()


@pytest.mark.parametrize("labels", [["01", "02"], [False, True], [2**53, 2**53 + 1]])
def test_labels_come_back_in_their_own_dtype(labels):
    P, y = (np.array(labels)[part] for part in voters(100, 2, accuracy=1))
    answer = StackingClassifierCombiner().fit(P, y).predict(P)
    assert answer.dtype == y.dtype
    assert (answer == y).all()


def test_the_meta_model_is_cloned_and_sees_the_users_labels():
    P, y = (np.array(["no", "yes"])[part] for part in voters(400, 2, 0.6))
    meta = LogisticRegression(class_weight={"no": 1, "yes": 50})
    combiner = StackingClassifierCombiner(meta).fit(P, y)
    assert set(combiner.predict(P)) == {"yes"}
    assert not hasattr(meta, "coef_")
    assert clone(combiner).meta_model.class_weight == meta.class_weight


@pytest.mark.parametrize("meta", [None, GaussianNB(), DecisionTreeClassifier(), RidgeClassifier()])
def test_probabilities_exist_when_the_meta_model_has_them(meta):
    P, y = voters(400, 10)
    combiner = StackingClassifierCombiner(meta)
    expected = not isinstance(meta, RidgeClassifier)
    assert hasattr(combiner, "predict_proba") == expected
    assert hasattr(combiner.fit(P, y), "predict_proba") == expected
    assert accuracy_score(y, combiner.predict(P)) > 0.75
    if expected:
        assert (combiner.predict_proba(P).argmax(axis=1) == combiner.predict(P)).all()


def test_classes_that_training_lacks_get_no_probability():
    combiner = StackingClassifierCombiner().fit([[1], [2]], [1, 1], classes=[0, 1, 2])
    np.testing.assert_array_equal(combiner.predict_proba([[0]]), [[0, 1, 0]])


def test_bad_use_is_refused():
    P, y = voters(50, 3)
    with pytest.raises(NotFittedError):
        StackingClassifierCombiner().predict(P)
    for meta in (Ridge(), "ridge", LogisticRegression):
        with pytest.raises(ValueError, match="meta-model must be"):
            StackingClassifierCombiner(meta).fit(P, y)
    with pytest.raises(ValueError, match="Did you mean 'probabilities'"):
        StackingClassifierCombiner(use="probability").fit(P, y)
    with pytest.raises(ValueError, match=r"0\.4"):
        StackingClassifierCombiner().fit(P, y).predict([[0.4, 1, 2]])
