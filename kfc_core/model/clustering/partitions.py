"""The fitted partitions of all members, and the clusters of new rows.

A partition is a plain tuple ``(kind, features, parameters)``:

- ``"grid"``: one threshold per feature. The label has a bit for each, set where the row is above.
- ``"levels"``: the one feature is a category's code, and the label. The parameter counts them.
- ``"centres"``: planes of shape (clusters, features + 1), whose argmax is the nearest centre.
"""

import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np

from kfc_core.arrays import Array, Rows
from kfc_core.model import settings
from kfc_core.model.clustering.divergences import BaseDivergence
from kfc_core.model.clustering.lloyd import nearest
from kfc_core.model.features.curves import Features
from kfc_core.model.records import Record
from kfc_core.numerics.blocks import row_blocks

Partition = tuple[str, Array, Any]
#: Coordinates are whole numbers up to this, and a plane's slopes sum to at most `PLANE_NORM` in
#: size. Then float32 multiplies and adds exactly, so no label depends on BLAS or on the batch.
LATTICE, PLANE_NORM = 1024, 4096
#: Below this many rows, all rungs of a like size are labelled in one product.
_FEW_ROWS = 48


def lattice(divergence: BaseDivergence) -> tuple[float, float]:
    """Return the origin and the step at which a divergence's coordinates fill the lattice."""
    low, origin, high = divergence.into_domain(np.array([-1.0, 0.0, 1.0]) * settings.EVEN_LIMIT)
    return float(origin), float(max(high - origin, origin - low) / LATTICE)


def coordinates(V: Array, divergence: BaseDivergence | None, origin: Any, step: float) -> Array:
    """Return features (features, rows) as the planes read them: in the domain, from the origin.

    With a ``step``, they are rounded to its multiples, in float32. With no divergence they are
    in the domain already.
    """
    if divergence is not None:
        V = divergence.into_domain(V.astype(np.float32, copy=False))
    if not step:
        return V.astype(np.float64) - origin
    return np.rint((V - np.float32(origin)) * np.float32(1 / step), dtype=np.float32)


def label(partition: Partition, V: Array) -> Array:
    """Return one partition's labels, for its own features (or coordinates), (features, rows)."""
    kind, _, parameters = partition
    if kind == "levels":
        return V[0].astype(np.intp)
    if kind == "centres":
        return nearest(
            np.concatenate([V, np.ones((1, V.shape[1]))], dtype=parameters.dtype), parameters
        )
    return (1 << np.arange(len(V))[::-1]) @ (V.astype(np.float32) > parameters[:, None])


def n_clusters(partition: Partition) -> int:
    """Return how many labels a partition can give."""
    kind, features, parameters = partition
    return (
        2 ** len(features)
        if kind == "grid"
        else parameters
        if kind == "levels"
        else len(parameters)
    )


@dataclass
class Partitions(Record):
    """Each member's partitions of the same features.

    Attributes
    ----------
    spaces : list
        Per member, the arguments of `coordinates` after the first. The origin is a number, or has
        shape (features, 1).
    members : list of lists of partitions
    """

    features: Features
    spaces: list[tuple[BaseDivergence | None, Any, float]]
    members: list[list[Partition]]

    def __post_init__(self) -> None:
        """Stack the partitions of each kind, so that few numpy calls label them all."""
        rungs = [(member, *one) for member, own in enumerate(self.members) for one in own]
        self._ends = np.cumsum([0, *map(len, self.members)])
        tables = [len(table) for table in self.features.sources.tables if table is not None]
        self._dtype = np.min_scalar_type(
            -max([2**15, *tables, *(n_clusters(r[1:]) for r in rungs)])
        )
        grids, levels, centres = (
            [place for place, one in enumerate(rungs) if one[1] == kind]
            for kind in ("grid", "levels", "centres")
        )
        self._levels = levels, [rungs[place][2][0] for place in levels]

        depth = max((len(rungs[place][2]) for place in grids), default=0)
        cut = np.zeros((depth, len(grids)), dtype=np.intp)
        thresholds = np.full((depth, len(grids), 1), np.inf, dtype=np.float32)
        for index, (_, _, features, values) in enumerate(rungs[place] for place in grids):
            cut[-len(features) :, index], thresholds[-len(features) :, index, 0] = features, values
        self._grids = np.array(grids, dtype=np.intp), cut, thresholds

        # Coordinates are stacked member by member, above one row of ones.
        self._used = np.unique(np.concatenate([np.arange(0), *(rungs[i][2] for i in centres)]))
        ones = len(self.members) * len(self._used)
        self._centres = []

        def size(place: int) -> int:
            return (len(rungs[place][3]) - 1).bit_length()

        for _, group in itertools.groupby(sorted(centres, key=size), key=size):
            places = list(group)
            count, width = np.max([rungs[place][3].shape for place in places], axis=0)
            rows = np.full((len(places), width), ones)
            planes = np.zeros((len(places), count, width), dtype=rungs[places[0]][3].dtype)
            own_parts = []
            for index, (member, _, features, own) in enumerate(rungs[place] for place in places):
                at = member * len(self._used) + self._used.searchsorted(features)
                rows[index, : len(at)] = at
                planes[index, :, : len(at) + 1] = own[0]  # a repeat of the first never wins
                planes[index, : len(own), : len(at) + 1] = own
                own_parts.append((np.append(at, ones), own))
            self._centres.append((places, rows, planes, own_parts))

    def __call__(self, X: Rows) -> list[Array]:
        """Return each member's labels, (rungs, rows)."""
        labels = np.empty((self._ends[-1], X.shape[0]), dtype=self._dtype)
        for rows in row_blocks(X.shape[0] if len(labels) else 0, 1, cells=2**12):
            self._assign(self.features(X[rows]), labels[:, rows])
        return [labels[start:end] for start, end in itertools.pairwise(self._ends)]

    def coordinates(self, V: Array, member: int, features: Array) -> Array:
        """Return a member's coordinates of these features, from their values."""
        divergence, origin, step = self.spaces[member]
        return coordinates(V, divergence, origin[features] if np.ndim(origin) else origin, step)

    def _assign(self, V: Array, labels: Array) -> None:
        levels, features = self._levels
        labels[levels] = V[features]
        places, cut, thresholds = self._grids
        single = V.astype(np.float32) if len(places) else V
        for part in row_blocks(len(places), V.shape[1], cells=2**16):
            cells = np.zeros((len(places[part]), V.shape[1]), dtype=np.uint8)
            for own, values in zip(cut[:, part], thresholds[:, part], strict=True):
                cells += cells
                cells += (single[own] > values).view(np.uint8)
            labels[places[part]] = cells
        if not self._centres:
            return
        V = V[self._used]
        parts = [self.coordinates(V, member, self._used) for member in range(len(self.members))]
        A = np.concatenate([*parts, np.ones((1, V.shape[1]), dtype=parts[0].dtype)])
        for alike, rows, planes, own_parts in self._centres:
            if V.shape[1] < _FEW_ROWS:
                labels[alike] = (planes @ A[rows]).argmax(axis=1)
                continue
            for place, (own_rows, own_planes) in zip(alike, own_parts, strict=True):
                labels[place] = nearest(A[own_rows], own_planes)
