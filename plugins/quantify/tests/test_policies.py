"""Policies alone, a third party's, and the category's checks on faulty ones."""

import pickle

import kfc_quantify as kq
import numpy as np
import pytest
from kfc_quantify import BasePolicy, checks
from numpy.testing import assert_allclose
from sklearn.datasets import load_iris
from sklearn.exceptions import NotFittedError
from sklearn.naive_bayes import GaussianNB

from kfc_core import BaseCombiner, CombinerFactory, CombinerSpec, Param, PluginError
from kfc_core.testing import add_plugin, checks_for  # noqa: F401

X, y = load_iris(return_X_y=True)
P = np.array([[[0.1, 0.9], [0.3, 0.7], [0.8, 0.2]]])


def test_the_category_lists_its_policies():
    names = {"average", "median", "performance", "ptr", "ds", "reliability"}
    assert names <= set(CombinerFactory.available_by_category("quantification"))
    median = CombinerFactory.create("median", category="quantification")
    assert_allclose(median.predict(P), [[0.3, 0.7]])


def test_the_median_is_renormalised_and_survives_total_disagreement():
    estimates = [[[0.6, 0.2, 0.2], [0.2, 0.6, 0.2], [0.1, 0.1, 0.8]], np.eye(3)]
    assert_allclose(kq.MedianPolicy().predict(estimates), np.full((2, 3), 1 / 3))


def test_ties_go_to_the_lower_index():
    assert_allclose(kq.PerformancePolicy(2).fit(errors=[1, 1, 1]).predict(P), [[0.2, 0.8]])
    ptr = kq.PtrPolicy(1).fit(train_prevalences=[[0.5, 0.5]] * 3)
    assert_allclose(ptr.predict(P), [[0.1, 0.9]])


def test_reliability_drops_blind_members_unless_all_are():
    blind, half = np.full((3, 3), 1 / 3), np.eye(3) / 2 + 1 / 6
    policy = kq.ReliabilityPolicy().fit(confusions=[np.eye(3), blind, half])
    assert_allclose(policy.weights_, [0.8, 0, 0.2])
    assert policy.selected_.tolist() == [0, 2]
    assert_allclose(policy.fit(confusions=[blind, blind]).weights_, [0.5, 0.5])


def test_misuse_alone():
    with pytest.raises(NotFittedError):
        kq.PtrPolicy(1).predict(P)
    with pytest.raises(ValueError, match="learns from \\['errors'\\]"):
        kq.PerformancePolicy(1).fit(P)
    with pytest.raises(TypeError, match="Unknown facts"):
        kq.PerformancePolicy(1).fit(error=[1])
    with pytest.raises(ValueError, match="disagree"):
        kq.PerformancePolicy(1).fit(P, errors=[1])
    with pytest.raises(ValueError, match="3 members"):
        kq.PerformancePolicy(1).fit(errors=[1, 2]).predict(P)
    with pytest.raises(ValueError, match="Expected 3D array"):
        kq.AveragePolicy().predict(P[0])
    with pytest.raises(ValueError, match="inputs="):
        kq.DsPolicy(1).fit(histograms=np.eye(3, 8)).predict(P)


class InverseError(BasePolicy):
    def __init__(self, power=1.0):
        self.power = power

    def _fit(self, P, y):
        self.weights_ = (abs(P - y[:, None]).mean(axis=(0, 2)) + 1e-3) ** -self.power

    def combine(self, P):
        return np.average(P, axis=1, weights=self.weights_)


def test_a_third_partys_policy_by_name(add_plugin):  # noqa: F811
    params = {"power": Param("How sharply errors count.", float, low=0)}
    add_plugin(
        CombinerSpec(
            name="inverse_error",
            target=InverseError,
            categories={"quantification"},
            params=params,
            api=1,
        )
    )
    model = kq.EoQ(kq.CC(GaussianNB()), 4, selection_policy="inverse_error", random_state=0)
    model.set_params(selection_policy__power=2.0).fit(X, y)
    each = [member.predict(X[40:]) for member in model.estimators_]
    weights = (model.oob_scores_ + 1e-3) ** -2
    assert_allclose(model.predict(X[40:]), np.average(each, axis=0, weights=weights))
    with pytest.raises(PluginError, match="power must be"):
        model.set_params(selection_policy__power=-1).fit(X, y)
    ours = [check for check in checks_for("throwaway") if "policy_" in str(check)]
    assert len(ours) == len(FAULTS)
    for check in ours:
        check()


class Largest(BaseCombiner):
    def combine(self, P):
        return P.max(axis=1)


class OwnFit(Largest):
    def fit(self, X, y=None):
        assert (X.shape, y.shape) == ((3, 3, 3), (3, 3))
        return self


@pytest.mark.parametrize("policy", [Largest(), OwnFit()], ids=repr)
def test_a_plain_combiner_serves(policy):
    model = kq.EoQ(kq.CC(GaussianNB()), 3, selection_policy=policy, random_state=0).fit(X, y)
    largest = np.max([member.predict(X) for member in model.estimators_], axis=0)
    assert_allclose(model.predict(X), largest / largest.sum())


@pytest.mark.parametrize(
    ("base", "learn", "message"),
    [
        (BasePolicy, lambda self, accuracy: None, "asks for \\['accuracy'\\]"),
        (BasePolicy, lambda self: setattr(self, "selected_", [1, 0]), "ascending"),
        (BaseCombiner, lambda self, P, y: None, "subclass kfc_quantify.BasePolicy"),
    ],
)
def test_a_policy_that_breaks_the_contract_is_told_how(base, learn, message):
    policy = type("Odd", (base,), {"_fit": learn, "combine": lambda self, P: P[:, 0]})()
    with pytest.raises(PluginError, match=message):
        kq.EoQ(kq.CC(GaussianNB()), 2, selection_policy=policy).fit(X, y)


class Faulty(BasePolicy):
    def __init__(self, fault):
        self.fault = fault

    def combine(self, P):
        match self.fault:
            case "shares":
                return P.mean(axis=2)
            case "unanimity":
                return P.mean(axis=1) + 0.1
            case "bags_alone":
                return np.average(P, axis=1, weights=P.std(axis=(0, 2)) + 1e-9)
            case "class_order":
                return P[np.arange(len(P)), P[:, :, 0].argmax(axis=1)]
            case "repeatable":
                return P.mean(axis=1) + np.random.default_rng().random(P.shape[2])
            case "input_unchanged":
                P.sort(axis=1)
            case "in_ensemble":
                P = P[:, :, ::-1]
        return P.mean(axis=1)


FAULTS = {
    "shares": "Reduce over axis 1",
    "unanimity": "Weight or select whole members",
    "bags_alone": "Never reduce over axis 0",
    "class_order": "treat every column alike",
    "repeatable": "Take random_state",
    "input_unchanged": "Copy it first",
    "in_ensemble": "Keep the classes on the last axis",
}


@pytest.mark.parametrize(("fault", "advice"), FAULTS.items())
def test_each_check_fails_on_its_fault(fault, advice):
    check = getattr(checks, f"check_{fault}")
    check(Faulty(None))
    with pytest.raises(AssertionError, match=advice):
        check(Faulty(fault))


def test_predicting_never_consults_the_registry(monkeypatch):
    model = kq.EoQ(kq.CC(GaussianNB()), 3, selection_policy="ptr", red_size=2).fit(X, y)
    stored, expected = pickle.dumps(model), model.predict(X)
    monkeypatch.setenv("KFC_PLUGINS", "")
    assert_allclose(pickle.loads(stored).predict(X), expected)


@pytest.mark.parametrize(
    ("name", "share"), [("average", 0.4), ("median", 0.2), ("performance", 0.4)]
)
def test_absent_members_are_left_out(name, share):
    P = {"a": [[np.nan] * 2], "b": [[0.1, 0.9]], "c": [[0.2, 0.8]], "d": [[0.9, 0.1]]}
    params = {"red_size": 1} if name == "performance" else {}
    policy = CombinerFactory.create(name, category="quantification", **params)
    np.testing.assert_allclose(policy.fit(errors=[0, 1, 1, 1]).predict(P), [[share, 1 - share]])
