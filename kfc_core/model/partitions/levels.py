"""The levels of a column as clusters. They find effects and slopes that differ by level."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from kfc_core.arrays import Array
from kfc_core.model import settings
from kfc_core.model.partitions.base import Labeller, Partition
from kfc_core.model.partitions.search import Search
from kfc_core.model.protocols import Proposal


@dataclass
class Levels(Partition):
    """The one feature is a code, whose whole part is the label, from 0 to ``n_levels`` - 1."""

    n_levels: int

    @property
    def n_clusters(self) -> int:
        return self.n_levels

    @classmethod
    def propose(cls, search: Search, category: int) -> Proposal:
        """Give each level of a category slopes in a few important sources."""
        table = search.table
        place = table.codes[category : category + 1]
        n_levels = len(table.listed.features[place[0]].heights)
        # Within a level, a target statistic would tell the folds apart, and give the target away.
        sources = search.draw(search.shares * ~table.is_statistic, settings.SLOPES)
        labels = table.values[place[0]].astype(np.int32)
        slopes = np.tile(search.scale()[sources], (n_levels, 1))
        return Proposal(cls(place, n_levels), labels, slopes, "levels")

    @classmethod
    def labeller(cls, partitions: Sequence[Self], places: Array) -> Labeller:
        features = np.concatenate([levels.features for levels in partitions])

        def label(V: Array, out: Array) -> None:
            out[places] = V[features]

        return label

    @classmethod
    def onnx(cls, g: Any, V: str, partitions: Sequence[Self]) -> str:
        return g.cast(g.take(V, [levels.features[0] for levels in partitions]), np.int64)
