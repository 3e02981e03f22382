"""The inputs of ``breadth.py``: seeded tables and votes, and the containers that they come in."""

import functools

import numpy as np
import pandas as pd
import polars as pl
from scipy import sparse
from scipy.special import softmax

LABEL_FORMS = ["numpy text", "numpy objects", "pandas", "pandas text", "pandas categorical"]
LABEL_FORMS += ["polars", "polars text", "polars categorical"]


@functools.lru_cache(maxsize=32)
def table(n_rows, n_classes):
    """Return ten positive columns, and classes, or values if ``n_classes`` is None."""
    rng = np.random.default_rng(0)
    X = rng.uniform(0.05, 0.95, (n_rows, 10))
    signal = X[:, 0] + X[:, 1] * X[:, 2] + 0.1 * rng.standard_normal(n_rows)
    if n_classes is None:
        return X, signal
    return X, signal.argsort().argsort() * n_classes // n_rows


@functools.lru_cache(maxsize=16)
def predictions(reads, n_rows, n_members, n_classes):
    """Return what members that are mostly right say of ``table``."""
    rng, shape = np.random.default_rng(1), (n_rows, n_members)
    y = table(n_rows, n_classes)[1][:, None]
    if reads == "values":
        return y + 0.2 * rng.standard_normal(shape)
    votes = np.where(rng.random(shape) < 0.5, y, rng.integers(n_classes, size=shape))
    if reads == "labels":
        return votes
    scores = rng.random((*shape, n_classes)) + 3 * (votes[..., None] == np.arange(n_classes))
    return softmax(scores, axis=2)


def in_form(array, form):
    """Return a 1-D or 2-D array in a container; text and categories stand for whole numbers."""
    library, _, kind = form.partition(" ")
    if library == "sparse":
        return sparse.csr_array(array)
    names = np.array([f"class_{k:02}" for k in range(array.max() + 1)]) if kind else None
    if library == "numpy":
        return array if not kind else (names if kind == "text" else names.astype(object))[array]
    if array.ndim == 2:
        columns = {f"m{j}": in_form(column, form) for j, column in enumerate(array.T)}
        return pd.DataFrame(columns) if library == "pandas" else pl.DataFrame(columns)
    if not kind:
        return pd.Series(array) if library == "pandas" else pl.Series(array)
    if library == "pandas":
        column = pd.Series(pd.Categorical.from_codes(array, names.tolist()))
        return column.astype("str") if kind == "text" else column
    column = pl.Series(names).gather(array)
    return column if kind == "text" else column.cast(pl.Categorical)


def encode_once(data):
    """Turn a container into numbers, by the plain call of its own library."""
    if isinstance(data, pd.DataFrame):
        plain = all(dtype.kind in "if" for dtype in data.dtypes)
        return data.to_numpy() if plain else [pd.factorize(column) for _, column in data.items()]
    if isinstance(data, pl.DataFrame):
        return data.to_numpy() if data.dtypes[0].is_numeric() else list(map(encode_once, data))
    if sparse.issparse(data):
        return data.toarray()
    if isinstance(data, pl.Series) and not data.dtype.is_numeric():
        return data.cast(pl.Enum(data.unique().cast(pl.String))).to_physical().to_numpy()
    if isinstance(data, pl.Series) or data.dtype.kind in "if":
        return np.asarray(data)
    return pd.factorize(data.ravel() if isinstance(data, np.ndarray) else data)
