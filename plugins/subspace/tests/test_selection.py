"""Folds, scores, screening and both selections, against plain scikit-learn on tie-free rows."""

from itertools import combinations

import numpy as np
import pytest
from kfc_subspace import SubspaceKNNClassifier, search
from kfc_subspace.packing import Packed
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.metrics import f1_score, log_loss, roc_auc_score
from sklearn.model_selection import KFold, StratifiedKFold, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier

X, y = make_classification(120, 6, n_informative=4, n_classes=3, weights=[0.6, 0.3], random_state=0)
PAIRS = list(combinations(range(6), 2))


def loo(subspace, target=y):
    return KNeighborsClassifier().fit(X[:, subspace], target).predict_proba(None)


def f1(votes):
    return f1_score(y, votes.argmax(axis=1), average="macro")


@pytest.mark.parametrize("voting", ["soft", "hard"])
@pytest.mark.parametrize(("balance", "most"), [(True, 3), (False, None)])
def test_complementary_selection(voting, balance, most):
    def cast(votes):
        return np.eye(3)[votes.argmax(axis=1)] if voting == "hard" else votes

    votes = [cast(loo(pair)) for pair in PAIRS]
    importance = 1 / np.bincount(y)[y] if balance else None
    picks, path = [], []
    for _ in range(20):
        allowed = sorted(set(picks)) if len(set(picks)) == most else range(len(PAIRS))
        means = [np.mean([votes[j] for j in [*picks, new]], axis=0) for new in allowed]
        losses = [np.average(((Q - np.eye(3)[y]) ** 2).sum(1), weights=importance) for Q in means]
        picks.append(allowed[np.round(losses, 11).argmin()])
        path.append(min(losses))
    picks = picks[: np.round(path, 11).argmin() + 1]
    members = sorted(dict.fromkeys(picks), key=picks.count, reverse=True)

    model = SubspaceKNNClassifier(
        voting=voting, balance_classes=balance, n_subspaces=most, max_votes=20
    ).fit(X, y)
    assert model.selection_path_ == [
        (PAIRS[pick], pytest.approx(loss)) for pick, loss in zip(picks, path, strict=False)
    ]
    assert model.subspaces_ == [PAIRS[j] for j in members]
    assert_allclose(model.subspace_weights_, [picks.count(j) / len(picks) for j in members])
    new = X[:30] + 0.3
    knn = [KNeighborsClassifier().fit(X[:, PAIRS[j]], y) for j in picks]
    each = [cast(m.predict_proba(new[:, PAIRS[j]])) for m, j in zip(knn, picks, strict=True)]
    assert_allclose(model.predict_proba(new), np.mean(each, axis=0))


def test_ranked_selection():
    scores = np.array([f1(loo(pair)) for pair in PAIRS])
    best = np.argsort(-scores, kind="stable")[:5]
    model = SubspaceKNNClassifier(selection="ranked").fit(X, y)
    assert_allclose(model.candidate_scores_, scores)
    assert model.subspaces_ == [PAIRS[j] for j in best]
    assert_allclose(model.subspace_weights_, scores[best] / scores[best].sum())
    assert model.selection_path_ is None
    for settings in ({"weighting": "uniform"}, {"scoring": "neg_log_loss"}):
        assert_allclose(clone(model).set_params(**settings).fit(X, y).subspace_weights_, 0.2)
    assert len(model.set_params(n_subspaces=None).fit(X, y).subspaces_) == 15


def test_ties_go_to_the_earlier_candidate():
    twice = np.hstack([X[:, :1]] * 3)
    assert SubspaceKNNClassifier(subspace_size=1).fit(twice, y).subspaces_ == [(0,)]
    ranked = SubspaceKNNClassifier(subspace_size=1, selection="ranked", max_candidates=2)
    assert ranked.fit(twice, y).subspaces_ == [(0,), (1,)]


def test_scorers_get_pooled_soft_votes():
    model = SubspaceKNNClassifier(scoring="neg_log_loss", voting="hard").fit(X, y)
    assert_allclose(model.candidate_scores_, [-log_loss(y, loo(pair)) for pair in PAIRS])
    two = np.where(y == 0, "no", "yes")
    model = SubspaceKNNClassifier(scoring="roc_auc").fit(X, two)
    assert_allclose(model.candidate_scores_, [roc_auc_score(two, loo(S, two)[:, 1]) for S in PAIRS])


def test_a_callable_scorer_sees_the_rows_as_given():
    model = SubspaceKNNClassifier(scoring=lambda member, rows, _: f1(member.predict_proba(rows)))
    assert_allclose(model.fit(X, y).candidate_scores_, [f1(loo(pair)) for pair in PAIRS])


@pytest.mark.parametrize(
    ("cv", "same"),
    [
        (3, StratifiedKFold(3)),
        (500, StratifiedKFold(np.bincount(y).min())),
        (KFold(4, shuffle=True, random_state=0),) * 2,
        (list(KFold(2).split(X)),) * 2,
    ],
)
def test_folds(cv, same):
    model = SubspaceKNNClassifier(cv=cv).fit(X[:, :2], y)
    votes = cross_val_predict(KNeighborsClassifier(), X[:, :2], y, cv=same, method="predict_proba")
    assert_allclose(model.candidate_scores_, f1(votes))


@pytest.mark.parametrize(
    ("cv", "labels"),
    [("loo", [0, 0, 1, 1, 0]), (3, [0, 0, 0, 0, 0, 0, 1]), (2, [0, 0, 0, 1, 1, 1])],
)
def test_too_few_rows_are_predicted_in_sample(cv, labels):
    model = SubspaceKNNClassifier(cv=cv, knn_weights="distance").fit(X[: len(labels)], labels)
    assert (model.candidate_scores_ == 1).all()


@pytest.mark.parametrize(
    ("sizes", "most", "kept"),
    [(2, 14, 5), (2, 10, 5), (2, 9, 4), ((2, 1, 2, 9), 6, 3), ((1, 3), 1, 3)],
)
def test_screening(sizes, most, kept):
    model = SubspaceKNNClassifier(subspace_size=sizes, max_candidates=most).fit(X, y)
    alone = np.array([f1(loo([column])) for column in range(6)])
    assert_allclose(model.feature_screening_scores_, alone)
    columns = sorted(np.argsort(-alone)[:kept])
    assert model.screened_features_.tolist() == columns
    expected = [S for size in np.unique(sizes) for S in combinations(columns, size)]
    assert model.candidate_subspaces_ == expected


def test_no_screening_at_the_limit():
    assert SubspaceKNNClassifier(max_candidates=15).fit(X, y).feature_screening_scores_ is None


@pytest.mark.parametrize("n_classes", [4, 100])
def test_votes_pack_small_and_exactly(n_classes):
    rng = np.random.default_rng(0)
    votes = rng.multinomial(5, [1 / n_classes] * n_classes, size=(3, 5000)) / 5
    packed = Packed.of(votes)
    assert_array_equal(packed.unpack(), votes)
    assert packed.nbytes < votes.nbytes / 14


def test_workers_and_a_lack_of_memory_change_nothing(monkeypatch):
    rows, labels = make_classification(3000, 5, random_state=0)
    model = SubspaceKNNClassifier(knn_weights="distance", n_subspaces=3).fit(rows, labels)
    others = [clone(model).set_params(n_jobs=2).fit(rows, labels)]
    monkeypatch.setattr(search, "MOST_BYTES", 0)
    others.append(clone(model).fit(rows, labels))
    for other in others:
        assert other.selection_path_ == model.selection_path_
        assert_array_equal(other.candidate_scores_, model.candidate_scores_)
