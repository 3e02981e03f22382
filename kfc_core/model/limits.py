"""The sizes beyond which KFC refuses at once, rather than run out of memory later."""

import numpy as np
from scipy import sparse

from kfc_core.arrays import Array, Rows
from kfc_core.data.checks import check_labels
from kfc_core.data.rows import count_rows, take_rows

MOST_ROWS = 20_000_000
MOST_COLUMNS = 1_000_000
MOST_DENSE_COLUMNS = 50_000
MOST_CLASSES = 1000
MOST_CELLS = 2_000_000_000
MOST_CLASS_CELLS = 200_000_000
_LONG, _SAMPLE = 100_000, 20_000


def check_size_early(X: Rows, labels: Rows) -> None:
    """Refuse what shows in a long table's shape, or in its first labels, before reading it all."""
    if (n_rows := count_rows(X)) < _LONG or not hasattr(X, "shape"):
        return
    check_size(X, None)
    if hasattr(labels, "__len__") and len(labels) == n_rows:
        _, classes = check_labels(take_rows(labels, np.arange(_SAMPLE)), _SAMPLE)
        if len(classes) > MOST_CLASSES:
            raise ValueError(
                f"KFC has a limit of {MOST_CLASSES:,} classes, and the first {_SAMPLE:,} rows "
                f"already have {len(classes):,}."
            )


def check_size(X: Rows, classes: Array | None) -> None:
    """Refuse a training table beyond a limit, and name the limit."""
    shape = X.shape if hasattr(X, "shape") else np.asarray(X, dtype=object).shape
    n_rows, n_columns = (*shape, 1)[:2]
    n_classes, is_sparse = 1 if classes is None else len(classes), sparse.issparse(X)
    for what, size, limit in [
        ("rows", n_rows, MOST_ROWS),
        ("columns", n_columns, MOST_COLUMNS if is_sparse else MOST_DENSE_COLUMNS),
        ("stored cells", X.nnz if is_sparse else n_rows * n_columns, MOST_CELLS),
        ("classes", n_classes, MOST_CLASSES),
        ("rows times classes", n_rows * n_classes, MOST_CLASS_CELLS),
        ("columns times classes", n_columns * n_classes, MOST_CLASS_CELLS // 10),
    ]:
        if size > limit:
            raise ValueError(f"KFC has a limit of {limit:,} {what}, and this table has {size:,}.")
