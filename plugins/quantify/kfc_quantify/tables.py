"""Join tables in whatever container they come."""

from collections.abc import Sequence
from functools import reduce

import numpy as np
import pandas as pd
from scipy import sparse

from kfc_core import Rows


def stack_rows(tables: Sequence[Rows]) -> Rows:
    """Return tables one below the other, in the container that they came in."""
    if all(isinstance(table, pd.DataFrame | pd.Series) for table in tables):
        return pd.concat(tables, ignore_index=True)
    if any(sparse.issparse(table) for table in tables):
        return sparse.vstack([sparse.csr_array(table) for table in tables], format="csr")
    if all(isinstance(table, list | tuple) for table in tables):
        return [row for table in tables for row in table]
    if all(hasattr(table, "vstack") for table in tables):  # polars
        return reduce(lambda top, bottom: top.vstack(bottom), tables)
    return np.concatenate(tables)
