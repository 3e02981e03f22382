"""The distinct rows of class codes, against a dict."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from kfc_core.numerics import distinct_patterns


@given(
    n_members=st.sampled_from([0, 1, 5, 39, 40, 200]),
    n_classes=st.sampled_from([1, 2, 3, 127, 100_000]),
    order=st.sampled_from("CF"),
    seed=st.integers(0, 1000),
)
def test_equals_a_dict_of_rows(n_members, n_classes, order, seed):
    rng = np.random.default_rng(seed)
    codes = rng.integers(-1, n_classes, (4, n_members))[rng.integers(4, size=60)]
    codes[rng.random(codes.shape) < 0.5 / max(n_members, 1)] = -1  # rows that differ in one place
    examples, index = distinct_patterns(codes.astype(np.min_scalar_type(-n_classes - 1), order))
    seen = {}
    assert index.tolist() == [seen.setdefault(tuple(row), len(seen)) for row in codes.tolist()]
    assert list(map(tuple, codes[examples].tolist())) == list(seen)
