import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kfc_core import KFCClassifier, KFCRegressor


def table(seed, n_rows=500, width=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n_rows, 3 + width))).add_prefix("x")
    X = X.assign(x1=np.exp(2 * X.x1), kind=rng.choice([*"abcd"], n_rows))
    y = np.tanh(2 * X.x0) * (2 + np.tanh(X.x2)) - (X.x1 > 1) * (1 + (X.kind == "a"))
    return X.assign(x0=X.x0.mask(rng.random(n_rows) < 0.05)), y + 0.5 * rng.normal(size=n_rows)


@settings(max_examples=8)
@given(
    st.integers(0, 1000),
    st.sampled_from(["squared_error", "poisson", "absolute_error", "classes"]),
    st.lists(st.sampled_from([1, -1]), min_size=2, max_size=3),
    st.sampled_from([0, 0, 150]),
    st.sampled_from(["auto", "auto", 3]),
)
def test_a_sweep_of_any_row_keeps_the_order_even_against_the_data(seed, loss, signs, width, sizes):
    X, y = table(seed, width=width)
    constraints = dict(zip(X, signs, strict=False))
    options = {"monotonic_cst": constraints, "max_rungs": 40, "random_state": seed}
    options["n_clusters"] = sizes
    if loss == "classes":
        model = KFCClassifier(**options).fit(X, y > y.median())
    else:
        model = KFCRegressor(loss=loss, **options).fit(X, np.exp(y / 3))
    for name, sign in constraints.items():
        beyond = np.geomspace(1, 1e12, 15)
        values = np.sort(np.r_[X[name].dropna()[:100], beyond, -beyond])
        swept = X.iloc[np.arange(12).repeat(len(values))].assign(**{name: np.tile(values, 12)})
        found = model.predict_proba(swept)[:, 1] if loss == "classes" else model.predict(swept)
        assert (sign * np.diff(found.reshape(12, -1))).min() >= -1e-12 * np.abs(found).max()


def test_true_constraints_cost_nothing():
    X, y = table(0, 4000)
    errors = []
    for constraints in (None, [1, -1, 0, 0]):
        model = KFCRegressor(monotonic_cst=constraints, random_state=0).fit(X[:2000], y[:2000])
        errors.append(np.sqrt(np.mean((model.predict(X[2000:]) - y[2000:]) ** 2)))
    assert errors[1] < 1.01 * errors[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"monotonic_cst": {"x00": 1}}, "'x00', which is no column.*Did you mean 'x0'"),
        ({"monotonic_cst": {"kind": 1}}, "'kind', which holds text"),
        ({"monotonic_cst": pd.Series({"kind": 1, "x0": 0, "x1": 0, "x2": 0})}, "holds text"),
        ({"monotonic_cst": {"x0": 2}}, "must be 1, -1 or 0"),
        ({"monotonic_cst": [1, 0]}, "each of the 4 columns"),
        ({"monotonic_cst": {"x0": 1}, "combiner": "gradientcobra"}, "'gradientcobra'"),
        ({"monotonic_cst": {"x0": 1}, "pooling": False}, "default scaling, pooling"),
    ],
)
def test_what_cannot_hold_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        KFCRegressor(**options).fit(*table(0, 50))


def test_many_classes_are_refused():
    with pytest.raises(ValueError, match="needs two classes"):
        KFCClassifier(monotonic_cst={"x0": 1}).fit(table(0, 60)[0], np.arange(60) % 3)


def test_constrained_columns_of_a_few_values():
    """Their pieces sum to their lines, so the global model's system is singular."""
    rng = np.random.default_rng(0)
    X = 2.0 ** rng.integers(5, size=(5000, 3))
    y = X @ [30, 20, 10] + rng.normal(size=5000)
    model = KFCRegressor(monotonic_cst=[1, 1, 1], max_rungs=20, random_state=0)
    assert model.fit(X, y).score(X, y) > 0.99
