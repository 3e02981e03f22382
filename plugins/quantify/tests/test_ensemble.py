import kfc_quantify as kq
import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config
from kfc_quantify import EoQ
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer, load_iris
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.preprocessing import scale
from sklearn.tree import ExtraTreeClassifier

X, y = load_breast_cancer(return_X_y=True)
X, y = scale(X[::3, :2]), y[::3]
BAG, CC = X[:50], kq.CC(GaussianNB())
IDS = np.arange(len(y))[:, None]
EXTREME = {"sampling_strategy": "dirichlet", "dirichlet_alpha": 0.001}


class Spy:
    """A quantifier from outside the framework. It remembers what it saw."""

    def fit(self, X, y):
        self.trained, self.labels, self.asked = X[:, 0], y, []
        self.classes_, self.counts = np.unique(y, return_counts=True)

    def predict(self, X):
        self.asked.append(X[:, 0])
        return self.counts / self.counts.sum()


class OwnGenerate(kq.BaseBagGenerator):
    def generate(self, X, y):
        rng = np.random.default_rng(self.random_state)
        for rows in rng.integers(len(y), size=(self.n_bags, len(y))):
            yield X[rows], y[rows]


def members(model):
    return np.array([member.predict(BAG) for member in model.estimators_])


@pytest.mark.parametrize(("policy", "pool"), [("average", np.mean), ("median", np.median)])
def test_policies_of_all_members(policy, pool):
    model = EoQ(CC, 5, selection_policy=policy, red_size=2, random_state=0).fit(X, y)
    assert_allclose(model.predict(BAG), pool(members(model), axis=0))
    assert model.oob_scores_ is None
    assert model.selected_indices_.tolist() == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("aggregate", ["mean", "median"])
def test_ptr(aggregate):
    model = EoQ(CC, 8, selection_policy="ptr", red_size=3, random_state=0)
    each = members(model.set_params(selection_policy__aggregate=aggregate).fit(X, y))
    nearest = np.linalg.norm(model.member_train_prevalences_ - each.mean(axis=0), axis=1).argsort()
    assert_allclose(model.predict(BAG), getattr(np, aggregate)(each[nearest[:3]], axis=0))


def test_ds():
    drawn = []

    class Recorded(kq.PriorShiftBagGenerator):
        def indices(self, X, y):
            drawn.extend(bags := super().indices(X, y))
            return bags

    def roots(scores):
        return np.sqrt(np.histogram(scores[:, 1], 8, (0, 1))[0] / len(scores))

    model = EoQ(CC, 8, Recorded(), "ds", red_size=3, random_state=0).fit(X, y)
    scores = cross_val_predict(GaussianNB(), X, y, method="predict_proba")
    new = roots(GaussianNB().fit(X, y).predict_proba(BAG))
    nearest = np.argsort([np.sum((roots(scores[rows]) - new) ** 2) for rows in drawn])
    assert_allclose(model.predict(BAG), members(model)[nearest[:3]].mean(axis=0))
    with pytest.raises(ValueError, match=r"'ds' handles at most 2 classes"):
        model.fit(*load_iris(return_X_y=True))


def test_ds_scores_a_group_that_no_fold_can_leave_out():
    groups = np.where(y == 0, 0, np.arange(len(y)) % 5)
    model = EoQ(CC, 4, selection_policy="ds", red_size=2, random_state=0).fit(X, y, groups)
    assert_allclose(model.policy_.histograms_.sum(axis=1), np.ones(4))


@pytest.mark.filterwarnings("ignore:The confusion matrix is singular")
def test_reliability_weights_acc_by_tpr_minus_fpr_squared():
    model = EoQ(kq.ACC(GaussianNB(), cv=2), 5, selection_policy="reliability", random_state=1)
    model.fit(X, y)
    weights = [np.diff(member.confusion_[1])[0] ** 2 for member in model.estimators_]
    assert_allclose(model.predict(BAG), np.average(members(model), axis=0, weights=weights))


def test_reliability_rates_members_without_folds_out_of_bag():
    noise = np.random.default_rng(0).random((len(y), 2))
    model = EoQ(kq.CC(ExtraTreeClassifier()), 6, selection_policy=Keeper(), random_state=0)
    confusions = model.fit(noise, y).policy_.confusions_
    assert abs(np.mean(confusions[:, 1, 1] - confusions[:, 1, 0])) < 0.1
    assert np.mean(np.linalg.det(model.fit(X, y).policy_.confusions_)) > 0.4


class Keeper(kq.AveragePolicy):
    def _fit(self, confusions):
        self.confusions_ = confusions


class Closeness(kq.QuantificationMetric):
    lower_is_better = False

    def compute(self, true, estimated):
        return 1 - abs(true - estimated).mean()


def test_performance_validates_on_unseen_rows_and_never_asks_the_discarded():
    model = EoQ(Spy(), 6, None, "performance", 2, n_val_samples=9, random_state=0).fit(IDS, y)
    asked = list(model.estimators_[0].asked)
    assert [len(rows) for rows in asked] == [round(0.4 * len(y))] * 9
    true = np.array([y[rows].mean() for rows in asked])
    errors = abs(true - model.member_train_prevalences_[:, 1:]).mean(axis=1)
    assert_allclose(model.oob_scores_, errors)
    assert_array_equal(model.selected_indices_, np.sort(errors.argsort()[:2]))
    kept = model.member_train_prevalences_[model.selected_indices_]
    assert_allclose(model.predict(IDS), kept.mean(axis=0))
    for at, member in enumerate(model.estimators_):
        assert not np.isin(member.trained, asked).any()
        assert len(member.asked) == 9 + (at in model.selected_indices_)
    higher = clone(model).set_params(metric=Closeness()).fit(IDS, y)
    assert_allclose(higher.oob_scores_, 1 - errors)
    assert_array_equal(higher.selected_indices_, model.selected_indices_)


def test_bags_are_repaired_and_the_generator_is_left_alone():
    labels = np.array(["a", "b", "c"])[np.arange(len(y)) % 3]
    generator = kq.PriorShiftBagGenerator(2, 10, **EXTREME)
    model = EoQ(Spy(), 5, generator, random_state=0).fit(IDS, labels)
    assert_allclose(np.sort(model.member_train_prevalences_), [[0.1, 0.1, 0.8]] * 5)
    for member in model.estimators_:
        assert_array_equal(labels[member.trained], member.labels)
    assert (generator.n_bags, generator.random_state) == (2, None)
    assert not hasattr(generator, "classes_")


@pytest.mark.parametrize("base", [kq.PACC(), kq.DyS(), kq.KDEyML(), kq.KDEyCS()], ids=repr)
def test_members_survive_one_row_classes(base):
    model = EoQ(base, 2, kq.PriorShiftBagGenerator(bag_size=8, **EXTREME), random_state=2).fit(X, y)
    assert model.member_train_prevalences_.min() == 1 / 8
    assert model.predict(BAG).sum() == pytest.approx(1)


class NoPeeking(GaussianNB):
    """Refuses rows that it was fitted on."""

    def fit(self, X, y):
        self.seen_ = X[:, 0]
        return super().fit(X, y)

    def predict(self, X):
        assert not np.isin(X[:, 0], self.seen_).any(), "a copy straddles the folds"
        return super().predict(X)


@pytest.mark.parametrize("kind", ["plain", "own generate", "nested"])
def test_copies_of_a_row_never_straddle_folds(kind):
    mild = kq.PriorShiftBagGenerator(sampling_strategy="dirichlet", dirichlet_alpha=20)
    base = kq.ACC(NoPeeking())
    with pytest.raises(AssertionError, match="straddles"):
        base.fit(*mild.to_list(IDS, y)[0])
    if kind == "nested":
        base = EoQ(base, 2, mild, "performance", 1)
    model = EoQ(base, 2, OwnGenerate() if kind == "own generate" else mild, random_state=0)
    assert len(model.fit(IDS, y).estimators_) == 2


def test_members_are_aligned_by_label():
    class Partial(Spy):
        def fit(self, X, y):
            self.classes_, self.counts, self.asked = np.array([2, 0]), np.array([3, 1]), []

    model = EoQ(Partial(), 2).fit(*load_iris(return_X_y=True))
    assert_allclose(model.predict(np.ones((3, 4))), [0.25, 0, 0.75])


def test_workers_and_refits_give_the_same_model():
    base = kq.CC(ExtraTreeClassifier())  # random, and not seeded by the user
    model = EoQ(base, 4, selection_policy="performance", red_size=2, random_state=0)
    expected = model.fit(X, y).predict(BAG)
    for backend in "loky", "threading":
        other = clone(model).set_params(n_jobs=2, parallel_backend=backend).fit(X, y)
        assert_array_equal(other.predict(BAG), expected)
        assert_array_equal(other.oob_scores_, model.oob_scores_)
    assert (
        clone(model).set_params(random_state=1).fit(X, y).oob_scores_ != other.oob_scores_
    ).any()


def test_a_configured_backend_is_used():
    with parallel_config(backend="threading"):
        model = EoQ(Spy(), 2, n_jobs=2).fit(IDS, y)
        model.predict(IDS)
    assert model.estimators_[0].asked  # a process would have written into a copy


@pytest.mark.parametrize("generator", [None, kq.CovariateShiftBagGenerator(), OwnGenerate()])
def test_sparse_input(generator):
    model = EoQ(kq.PCC(LogisticRegression()), 2, generator, "performance", 1, random_state=0)
    expected = model.fit(X, y).predict(BAG)
    assert_allclose(model.fit(sparse.csr_array(X), y).predict(sparse.csr_array(BAG)), expected)


def test_a_frame_with_another_index():
    frame = pd.DataFrame(X, columns=["a", "b"], index=np.arange(len(y))[::-1])
    model = EoQ(CC, 3, selection_policy="ds", red_size=2, random_state=0)
    expected = model.fit(X, y).predict(BAG)
    assert_allclose(model.fit(frame, pd.Series(y, frame.index)).predict(frame[:50]), expected)


def test_it_warns_only_if_every_member_is_blind():
    model = EoQ(kq.ACC(DummyClassifier(strategy="constant", constant=1), cv=2), 2).fit(X, y)
    with pytest.warns(UserWarning, match="In every member"):
        assert_allclose(model.predict(BAG), [0.5, 0.5])
    model = EoQ(kq.ACC(cv=2), 12, kq.PriorShiftBagGenerator(bag_size=12), random_state=0).fit(X, y)
    assert min(abs(np.linalg.det(member.confusion_)) for member in model.estimators_) == 0
    model.predict(BAG)


@pytest.mark.parametrize("verbose", [False, True])
def test_verbose(verbose, capsys):
    EoQ(Spy(), 3, verbose=verbose).fit(IDS, y).predict(IDS)
    shown = capsys.readouterr().err
    assert ("Fitting members" in shown and "3/3" in shown) if verbose else not shown


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"selection_policy": "avrage"}, "Did you mean 'average'"),
        ({"selection_policy": "mean"}, "For quantification use: average"),
        ({"selection_policy_params": {"x": 1}}, "no parameter 'x'"),
        ({"metric": "mse"}, "Unknown metric"),
        ({"n_estimators": 0}, "n_estimators"),
        ({"n_val_samples": 0}, "n_val_samples"),
        ({"selection_policy": "ptr"}, "red_size"),
        ({"selection_policy": "ds", "red_size": 0}, "red_size"),
        ({"selection_policy": "performance", "red_size": 31}, "red_size"),
        ({"selection_policy": "performance", "red_size": 1, "val_split": 1}, "val_split"),
        ({"selection_policy": "performance", "red_size": 1, "val_split": 0.994}, "absent"),
        ({"bag_generator": kq.PriorShiftBagGenerator(bag_size=1)}, "bag_size=1"),
        ({"base_quantifier": GaussianNB()}, "must be a quantifier"),
    ],
)
def test_bad_parameters(params, message):
    with pytest.raises(ValueError, match=message):
        EoQ(CC).set_params(**params).fit(X, y)
