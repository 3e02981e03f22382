"""A combiner that learns nothing needs only ``combine``."""

import numpy as np

from kfc_core import Array, BaseCombiner


class HodgesLehmann(BaseCombiner):
    """The median of the means of all pairs of members, each paired with itself too."""

    reads = "values"

    def combine(self, P: Array) -> Array:
        first, second = np.triu_indices(P.shape[1])
        return np.median(P[:, first] + P[:, second], axis=1) / 2
