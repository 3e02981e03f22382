"""A new kind of partition needs one class: the model then predicts, explains and exports it."""

import pickle
from dataclasses import dataclass

import numpy as np
import onnxruntime
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from kfc_core import KFCRegressor, KStep, Partition, Proposal
from kfc_core.export import to_onnx


@dataclass
class Rings(Partition):
    """The label is the number of ``limits`` that the features' sum of squares is above."""

    limits: np.ndarray

    @property
    def n_clusters(self):
        return len(self.limits) + 1

    def label(self, V):
        return self.limits.searchsorted(np.square(V).sum(axis=0))

    @classmethod
    def onnx(cls, g, V, partitions):
        labels = []
        for rings in partitions:
            squares = g("ReduceSumSquare", g.take(V, rings.features), [1])
            above = g.cast(g("Greater", squares, rings.limits), np.int64)
            labels.append(g("ReduceSum", above, [1]))
        return g.join(labels)


class RingProposer:
    """Proposes rings in two columns at a time, with a slope in each."""

    def __init__(self, table):
        self.table, self.rng = table, np.random.default_rng(0)

    def propose(self, residuals, hessian, fine):
        if fine:
            return None
        features = self.rng.choice(self.table.ranked, 2, replace=False)
        rings = Rings(features, np.sort(self.rng.uniform(0, 5, size=7)))
        labels = rings.label(self.table.values[features]).astype(np.int32)
        return Proposal(rings, labels, np.tile(features, (rings.n_clusters, 1)))

    def observe(self, proposal, step, gain):
        pass


class RingStep(KStep):
    def proposer(self, member, table):
        return RingProposer(table)


def table(seed):
    """The target is a ripple in the first two columns. The third is noise."""
    X = np.random.default_rng(seed).normal(size=(1000, 3))
    return X, np.cos(X[:, 0] ** 2 + X[:, 1] ** 2)


@pytest.fixture(scope="module")
def model():
    return KFCRegressor(kstep=RingStep(["euclidean"]), max_rungs=60, random_state=0).fit(*table(0))


def test_it_predicts(model):
    assert {type(one) for one in model.kstep_.partitions_.members[0]} == {Rings}
    assert model.score(*table(1)) > 0.7


def test_it_pickles(model):
    X, _ = table(1)
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), model.predict(X))


def test_it_explains(model):
    X = table(1)[0][:200]
    why = model.explain(X)
    assert_allclose(why.contributions.sum(axis=2) + why.intercepts, model.predict_members(X))
    first, second, noise = np.abs(why.contributions).mean(axis=(0, 1))
    assert noise < min(first, second) / 4


def test_it_exports(model):
    X, _ = table(1)
    session = onnxruntime.InferenceSession(to_onnx(model).SerializeToString())
    exported = session.run(None, {f"x{j}": X[:, [j]] for j in range(3)})[0]
    assert_allclose(exported, model.predict(X), atol=1e-12)


def test_a_kind_without_onnx_is_refused_by_name(model, monkeypatch):
    monkeypatch.delattr(Rings, "onnx")
    with pytest.raises(ValueError, match="kind Rings"):
        to_onnx(model)


class TupleProposer(RingProposer):
    def propose(self, residuals, hessian, fine):
        proposal = super().propose(residuals, hessian, fine)
        return Proposal(("rings", proposal.partition.limits), proposal.labels, proposal.slopes)


class TupleStep(KStep):
    def proposer(self, member, table):
        return TupleProposer(table)


def test_what_is_no_partition_is_refused():
    with pytest.raises(TypeError, match="unknown kind, tuple"):
        KFCRegressor(kstep=TupleStep()).fit(*table(0))
