import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from kfc_selection.neighbours import Neighbours
from scipy import sparse
from scipy.spatial.distance import cdist

TABLES = {
    "plain": lambda rng, shape: rng.normal(size=shape),
    "grid": lambda rng, shape: rng.integers(-3, 4, shape).astype(float),
    "outliers": lambda rng, shape: rng.standard_cauchy(shape) ** 3,
    "too fine for float32": lambda rng, shape: 1e3 + 1e-6 * rng.normal(size=shape),
    "huge": lambda rng, shape: 1e100 * rng.normal(size=shape),
}


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("table", TABLES)
@given(
    seed=st.integers(0, 999),
    n_points=st.sampled_from([1, 5, 70, 700]),
    width=st.sampled_from([1, 2, 12]),
    k=st.sampled_from([1, 7, 100]),
)
def test_neighbours_equal_a_full_sort(table, form, seed, n_points, width, k):
    rng = np.random.default_rng(seed)
    points, queries = (TABLES[table](rng, (size, width)) for size in (n_points, 6))
    counts = rng.integers(1, 3, n_points).astype(float)
    search = pickle.loads(pickle.dumps(Neighbours(form(points), counts, k)))
    ((_, regions),) = search.around(form(queries))
    for row, distances in enumerate(cdist(queries, points, "sqeuclidean")):
        radius = np.sort(np.repeat(distances, counts.astype(int)))[:k][-1]
        found = regions.points[regions.starts[row] : regions.starts[row + 1]]
        assert set(np.flatnonzero(distances <= radius)) <= set(found)
        assert distances[found].max() <= radius * (1 + 1e-6)
        assert (np.diff(distances[found]) >= -1e-6 * radius).all()


def test_a_query_beyond_the_range_of_float32():
    points = np.random.default_rng(0).normal(size=(50, 3))
    ((_, regions),) = Neighbours(points, np.ones(50), 1).around(np.array([[1e60, 0, 0]]))
    assert points[:, 0].argmax() in regions.points
