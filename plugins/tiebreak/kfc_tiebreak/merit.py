"""What the rules that rank the classes share."""

import numpy as np

from kfc_core import Array, Rows
from kfc_core.numerics import first_among


def best_among(tied: Array, codes: Array, merit: Rows) -> Array:
    """Return the index of each row's tied class of most ``merit``; of equals, the first seen."""
    scores = np.where(tied, merit, -np.inf)
    most = np.take_along_axis(scores, scores.argmax(axis=1)[:, None], axis=1)
    return first_among(scores == most, codes)
