"""Type names shared by the core and its plugins."""

from typing import Any, Literal, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
#: Anything with one entry per row: an array, a list, a data frame or a sparse matrix.
Rows: TypeAlias = Any
Task: TypeAlias = Literal["classification", "regression"]
