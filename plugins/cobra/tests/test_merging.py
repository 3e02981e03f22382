"""Merged rows against the exact sums, and memory that stays linear."""

import pickle
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from kfc_cobra import (
    CobraClassifierCombiner,
    CobraCombiner,
    GradientCobraCombiner,
    MixCobraCombiner,
)
from kfc_cobra.lattice import Lattice
from kfc_cobra.merging import Landmarks
from scipy.spatial.distance import cdist


def table(rows, members, seed):
    rng = np.random.default_rng(seed)
    signal = rng.normal(size=rows)
    P = signal[:, None] + 0.1 * rng.normal(size=(rows, members))
    return P, signal + np.sin(2 * signal) + 0.3 * rng.normal(size=rows)


@given(st.integers(0, 999), st.integers(1, 3), st.floats(0.2, 3))
def test_lattice_sums(seed, width, gamma):
    rng = np.random.default_rng(seed)
    points, queries = rng.normal(size=(2000, width)), rng.uniform(-1, 1, size=(20, width))
    values = rng.random((2000, 2))
    exact = np.exp(-gamma * cdist(queries, points, "sqeuclidean")) @ values
    np.testing.assert_allclose(Lattice.build(points, values, gamma).sums(queries), exact, rtol=3e-3)


@pytest.mark.parametrize("anchor", [None, 4])
@pytest.mark.parametrize(("members", "bandwidth", "kind"), [(3, 30, Lattice), (8, 0.2, Landmarks)])
def test_merged_predictions_stay_within_the_tolerance(members, bandwidth, kind, anchor):
    P, y = table(12_000, members, 0)
    Q = table(1000, members, 1)[0]
    Q = np.vstack([Q, 3 * Q[:100], Q[:100] + np.arange(members), np.full((1, members), 600)])
    merged = GradientCobraCombiner(bandwidth=bandwidth, anchor=anchor).fit(P, y)
    exact = GradientCobraCombiner(bandwidth=bandwidth, anchor=anchor, tolerance=0).fit(P, y)
    assert isinstance(merged.smoother_.merged.stand_in, kind)
    assert exact.smoother_.merged is None
    found = merged.predict(Q)
    assert 0 < np.abs(found - exact.predict(Q)).max() < 0.001 * y.std()
    alone = [merged.predict(Q[[row]])[0] for row in range(0, len(Q), 100)]
    np.testing.assert_allclose(alone, found[::100], atol=1e-7)


@pytest.mark.parametrize(
    "rule",
    [CobraCombiner(0.2, 1, anchor=1), GradientCobraCombiner(), CobraClassifierCombiner()],
    ids=repr,
)
def test_no_matrix_of_rows_by_rows(rule):
    P, y = table(8000, 12, 0)
    if rule.reads == "labels":
        P, y = np.random.default_rng(0).integers(3, size=P.shape), (y > 0).astype(int)
    tracemalloc.start()
    rule.fit(P, y).predict(P)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8000**2
    assert len(pickle.dumps(rule)) < 2 * P.nbytes


@pytest.mark.parametrize("anchor", [1.0, None])
@pytest.mark.parametrize("input_weight", [0.05, 20.0])
def test_single_precision_class_sums_equal_the_exact_ones(anchor, input_weight):
    rng = np.random.default_rng(0)
    y, X = rng.integers(3, size=5200), rng.standard_t(3, size=(5200, 4))
    votes = np.where(rng.random((5200, 4)) < 0.6, y[:, None], rng.integers(3, size=(5200, 4)))
    votes = np.where(rng.random(votes.shape) < [0, 0.2, 0.2, 0.2], np.nan, votes)
    X[:3] *= [[10], [1e3], [1e9]]
    settings = {"bandwidth": 1.5, "input_weight": input_weight, "anchor": anchor}
    settings["task"] = "classification"
    fast, exact = (
        MixCobraCombiner(**settings, tolerance=tolerance).fit(
            votes[200:], y[200:], 1 + np.arange(5000) % 3, inputs=X[200:]
        )
        for tolerance in (0.001, 0)
    )
    assert fast.smoother_.fast is not None
    assert exact.smoother_.fast is None
    found, expected = (rule.predict_proba(votes[:200], inputs=X[:200]) for rule in (fast, exact))
    assert np.abs(found - expected).max() < 1e-4
    assert (fast.predict(votes[:200], inputs=X[:200]) == found.argmax(axis=1)).all()
