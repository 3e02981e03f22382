"""Count votes."""

import numpy as np

from kfc_core.arrays import Array
from kfc_core.numerics.blocks import row_blocks


def tally(codes: Array, n_classes: int, weights: Array | None = None) -> Array:
    """Return each class's total of votes, of shape (rows, classes).

    ``codes`` (rows, members) holds class indices, or -1 for an abstention. ``weights`` has shape
    (members,) or (rows, members); without it the totals are integer counts.
    """
    n_rows, n_members = codes.shape
    totals = np.empty((n_rows, n_classes), dtype=np.int64 if weights is None else np.float64)
    width = n_classes + 1  # the first cell of each row takes its abstentions
    for rows in row_blocks(n_rows, max(n_members, width)):
        block = codes[rows]
        cells = block + np.arange(1, len(block) * width, width)[:, None]
        mass = None if weights is None else np.broadcast_to(weights, codes.shape)[rows].ravel()
        totals[rows] = np.bincount(cells.ravel(), mass, len(block) * width).reshape(-1, width)[
            :, 1:
        ]
    return totals
