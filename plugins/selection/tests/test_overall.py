import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from kfc_selection import BestMemberCombiner, GreedySelectionCombiner, overall
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.metrics import get_scorer, log_loss, mean_absolute_error

SEEDS = st.integers(0, 999)


def values(seed, n_rows=40, n_members=5):
    rng = np.random.default_rng(seed)
    y = rng.normal(size=n_rows)
    return y[:, None] + rng.normal(size=(n_rows, n_members)) * rng.uniform(0.3, 2, n_members), y


def probabilities(seed):
    rng = np.random.default_rng(seed)
    return rng.dirichlet(np.ones(3), (30, 4)), np.array(list("abc"))[rng.permutation(30) % 3]


def brier(y, proba, sample_weight=None):
    errors = ((proba - (y[:, None] == np.unique(y))) ** 2).sum(axis=1)
    return np.average(errors, weights=sample_weight)


@given(SEEDS, st.booleans())
def test_greedy_equals_the_plain_procedure(seed, sorted_start):
    P, y = values(seed)

    def loss(picks):
        return round(np.mean((P[:, picks].mean(axis=1) - y) ** 2), 11)

    order = sorted(range(5), key=lambda member: loss([member]))
    path = [min((order[:n] for n in range(1, 6)), key=loss) if sorted_start else []]
    for _ in range(10):
        path.append(min(([*path[-1], member] for member in range(5)), key=loss))
    best = min(filter(None, path), key=loss)
    model = GreedySelectionCombiner(n_steps=10, sorted_start=sorted_start).fit(P, y)
    assert np.allclose(model.weights_, np.bincount(best, minlength=5) / len(best))
    assert np.isclose(model.loss_, loss(best))
    assert np.allclose(model.predict(P), P[:, best].mean(axis=1))


@given(SEEDS, st.booleans())
def test_the_gram_matrix_gives_the_weights_of_the_loss_itself(seed, labels):
    P, y = probabilities(seed)
    if labels:
        P = np.where(P.max(axis=2) > 0.45, np.array(list("abc"), object)[P.argmax(axis=2)], None)
    weights = np.random.default_rng(seed).random(30)
    model = GreedySelectionCombiner(n_steps=8, use="labels" if labels else "probabilities")
    fast, slow = (
        clone(model).set_params(loss=loss).fit(P, y, weights) for loss in (model.loss, brier)
    )
    assert np.allclose(fast.weights_, slow.weights_)
    assert np.isclose(fast.loss_, slow.loss_)


@pytest.mark.parametrize(
    ("name", "function", "data"),
    [
        ("absolute_error", mean_absolute_error, values),
        ("log_loss", log_loss, probabilities),
        ("error_rate", lambda y, p: np.mean(np.unique(y)[p.argmax(axis=1)] != y), probabilities),
    ],
)
def test_named_losses_equal_their_functions(name, function, data):
    named, given = (BestMemberCombiner(loss).fit(*data(0)) for loss in (name, function))
    assert np.allclose(named.losses_, given.losses_)
    named, given = (GreedySelectionCombiner(loss, 3).fit(*data(0)) for loss in (name, function))
    assert np.allclose(named.weights_, given.weights_)


@pytest.mark.parametrize("model", [BestMemberCombiner(), GreedySelectionCombiner()])
@pytest.mark.parametrize(("scale", "shift"), [(1e3, 0), (1, 1e5), (1e-9, 0)])
def test_units_do_not_change_the_choice(model, scale, shift):
    P, y = values(0)
    moved = clone(model).set_params(task="regression").fit(P * scale + shift, y * scale + shift)
    assert np.allclose(moved.weights_, clone(model).fit(P, y).weights_)


def test_best_member_chooses_by_log_loss_where_the_error_rates_tie():
    rare = np.array([[0.1, 0.2, 0.02]] * 3 + [[0.1, 0.3, 0.4]])
    P = np.stack([1 - rare, rare], axis=2)
    model = BestMemberCombiner().fit(P, list("aaab"))
    assert model.best_index_ == 2
    assert np.allclose(model.losses_, [log_loss(list("aaab"), P[:, k]) for k in range(3)])
    assert np.allclose(model.predict_proba(P), P[:, 2])


class Values(BaseEstimator):
    def predict(self, average):
        return average


class Answers(ClassifierMixin, BaseEstimator):
    def predict(self, proba):
        return proba.argmax(axis=1)

    def predict_proba(self, proba):
        return proba


FOR_VALUES = ["r2", "neg_root_mean_squared_error", "neg_mean_absolute_percentage_error"]
FOR_TWO = ["roc_auc", "average_precision", "neg_brier_score", "f1", "precision", "recall"]
FOR_MANY = [
    "accuracy", "balanced_accuracy", "matthews_corrcoef", "neg_log_loss", "f1_macro",
    "precision_weighted", "jaccard_macro", "recall_micro", "roc_auc_ovr", "roc_auc_ovr_weighted",
    "jaccard_micro",
]  # fmt: skip


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("name", "n_classes"),
    [
        *((name, 0) for name in [*FOR_VALUES, "neg_median_absolute_error", "explained_variance"]),
        *((name, 2) for name in FOR_TWO + FOR_MANY[:4]),
        *((name, 3) for name in FOR_MANY),
    ],
)
def test_a_scorers_name_gives_minus_its_score(name, n_classes, weighted):
    rng = np.random.default_rng(n_classes)
    (P, y), model = values(0, 50, 3), Answers() if n_classes else Values()
    if n_classes:  # sixteenths, so that scores tie exactly
        P = (1 + rng.multinomial(16 - n_classes, [1 / n_classes] * n_classes, (50, 3))) / 16
        y, model.classes_ = rng.integers(n_classes, size=50), np.arange(n_classes)
    weights = rng.integers(1, 4, 50) if weighted else None
    labels = np.array(list("abc"))[y] if n_classes else y

    def loss(average):
        return -get_scorer(name)(model, average, y, sample_weight=weights)

    best = BestMemberCombiner(name).fit(P, labels, weights)
    assert np.allclose(best.losses_, [loss(P[:, member]) for member in range(3)])
    greedy = GreedySelectionCombiner(name, 1, sorted_start=False).fit(P, labels, weights)
    assert greedy.loss_ == pytest.approx(best.losses_.min())


def test_where_the_best_member_abstains_the_others_vote():
    model = BestMemberCombiner(use="labels").fit([["a", "b", "a"], ["b", "a", "b"]], ["b", "a"])
    assert model.predict([["b", "a", "b"], ["b", None, "b"]]).tolist() == ["a", "b"]


def test_the_sorted_start_keeps_many_alike_members_near_their_average():
    rng = np.random.default_rng(0)
    y = rng.normal(size=3000)
    P = y[:, None] + rng.normal(size=(3000, 1)) + rng.normal(size=(3000, 100))
    answers = GreedySelectionCombiner().fit(P[:300], y[:300]).predict(P[300:])
    assert np.std(answers - y[300:]) < 1.05 * np.std(P[300:].mean(axis=1) - y[300:])


def test_unsuitable_losses_and_sizes_are_refused(monkeypatch):
    with pytest.raises(ValueError, match="is for classification"):
        GreedySelectionCombiner("log_loss").fit(*values(0))
    with pytest.raises(ValueError, match="get_scorer_names"):
        BestMemberCombiner("auc").fit(*probabilities(0))
    with pytest.raises(ValueError, match="finite number"):
        BestMemberCombiner(lambda y, answers: np.nan).fit(*values(0))
    monkeypatch.setattr(overall, "MOST_CELLS", 7)
    with pytest.raises(ValueError, match="up to 7"):
        GreedySelectionCombiner("log_loss", use="labels").fit([[0, 1], [1, 1]], [0, 1])


@pytest.mark.parametrize("rule", [BestMemberCombiner, GreedySelectionCombiner])
@pytest.mark.parametrize("seen", [0, 1, 3, 20])
def test_a_poor_member_gets_no_credit_for_the_rows_that_it_missed(rule, seen):
    rng = np.random.default_rng(seen)
    y = rng.normal(size=400)
    P = y[:, None] + rng.normal(size=(400, 4)) * [1, 1, 1, 3]
    P[seen:, 3] = np.nan
    assert rule().fit(P, y).weights_[3] < 0.1


def test_a_good_member_that_joined_late_is_the_best():
    rng = np.random.default_rng(0)
    y = rng.normal(size=2000)
    P = y[:, None] + rng.normal(size=(2000, 3)) * [3, 10, 1]
    P[:1700, 2] = np.nan
    assert BestMemberCombiner().fit(P, y).best_index_ == 2
