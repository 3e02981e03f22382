"""One member of the ensemble, and the check of the rows that members are given."""

from typing import Any

import pandas as pd
from sklearn.utils import check_array

from kfc_core import Array, Rows
from kfc_subspace.cells import Cells


def check_rows(X: Rows, owner: Any) -> Array:
    """Return a table as dense, finite float64 whose squared distances cannot overflow."""
    try:
        X = check_array(X, dtype="numeric", estimator=owner, input_name="X").astype(
            float, copy=False
        )
    except (TypeError, ValueError) as error:
        frame = isinstance(X, pd.DataFrame)
        if not (others := frame and list(X.select_dtypes(exclude=["number", "bool"]))):
            raise
        raise ValueError(
            f"X must hold numbers, but the columns {others} are not numeric. Put "
            f"kfc_core.TableEncoder before this model in a pipeline. ({error})"
        ) from error
    if not (largest := max(X.max(), -X.min())) <= 1e150:
        raise ValueError(f"X holds {largest:g}; distances need numbers within ±1e150, and no NaN.")
    return X


class Member:
    """A fitted nearest-neighbour model. It takes the columns of its own subspace only."""

    def __init__(self, cells: Cells, classes: Array) -> None:
        self.cells_, self.classes_ = cells, classes

    def predict_proba(self, X: Rows) -> Array:
        """Return the neighbours' class shares, (rows, classes)."""
        X = check_rows(X, "A member")
        if X.shape[1] != (size := self.cells_.points.shape[1]):
            raise ValueError(f"X has {X.shape[1]} columns, but this member's subspace has {size}.")
        return self.cells_.votes(X)

    def predict(self, X: Rows) -> Array:
        """Return the class with the largest share."""
        return self.classes_[self.predict_proba(X).argmax(axis=1)]
