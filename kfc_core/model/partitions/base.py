"""What a kind of partition must offer, and the fitted partitions of all members."""

import functools
import itertools
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from kfc_core.arrays import Array, Rows
from kfc_core.model.features.curves import Features
from kfc_core.model.records import Record

#: It takes all features, (features, rows), and fills its own rows of the labels, (rungs, rows).
Labeller = Callable[[Array, Array], None]


@dataclass
class Partition(Record, ABC):
    """A rule that gives each row a cluster. A kind is a dataclass that adds its parameters.

    It is provisional, like the growing part of the steps' protocols, in which a K-step proposes it.

    Parameters
    ----------
    features : array
        The places of the features that it reads. Its parameters name them only by their position
        here, so it can be pointed at another table by replacing this one field.

    See Also
    --------
    Proposal : Offers one as the next rung.

    Examples
    --------
    >>> import numpy as np
    >>> from kfc_core import Partition
    >>> class BySign(Partition):
    ...     n_clusters = 2
    ...     def label(self, V):
    ...         return (V[0] > 0).astype(int)
    >>> BySign(features=np.array([3])).label(np.array([[-1.0, 2.0]]))
    array([0, 1])
    """

    features: Array
    #: Whether the user asked for it. It is then proposed several times, and always kept.
    is_given: ClassVar[bool] = False

    @property
    @abstractmethod
    def n_clusters(self) -> int:
        """The labels run from 0 to one less than this."""

    def label(self, V: Array) -> Array:
        """Return each row's cluster, from its own features, (features, rows), in float64."""
        raise NotImplementedError

    @classmethod
    def labeller(cls, partitions: Sequence[Self], places: Array) -> Labeller:
        """Return what labels many partitions. A kind with a kernel has this in place of `label`."""

        def label_each(V: Array, out: Array) -> None:
            for place, partition in zip(places.tolist(), partitions, strict=True):
                out[place] = partition.label(V[partition.features])

        return label_each

    @classmethod
    def onnx(cls, g: Any, V: str, partitions: Sequence[Self]) -> str:
        """Add to the graph ``g`` the labels of these partitions: int64, (rows, partitions).

        ``V`` names all features in the graph: float64, (rows, features).
        """
        raise ValueError(f"to_onnx cannot write a partition of the kind {cls.__name__}.")


def labeller_of(partitions: Sequence[Partition]) -> Callable[[Array], Array]:
    """Return the function from features, (features, rows), to int32 labels, (partitions, rows)."""
    labellers = [
        kind.labeller([partitions[place] for place in places], places)
        for kind, places in by_kind(partitions).items()
    ]

    def label(V: Array) -> Array:
        labels = np.empty((len(partitions), V.shape[1]), dtype=np.int32)
        for labeller in labellers:
            labeller(V, labels)
        return labels

    return label


def by_kind(partitions: Sequence[Partition]) -> dict[Any, Array]:
    """Return the places of the partitions of each class."""
    places = defaultdict(list)
    for place, partition in enumerate(partitions):
        places[type(partition)].append(place)
    return {kind: np.array(found, dtype=np.uint32) for kind, found in places.items()}


def check_partition(partition: Any) -> None:
    """Refuse what is no known kind of partition."""
    if not isinstance(partition, Partition):
        raise TypeError(
            f"The K-step proposed a partition of an unknown kind, {type(partition).__name__}. "
            "A kind is a subclass of kfc_core.Partition."
        )


@dataclass
class Partitions(Record):
    """Each member's list of partitions, all of the same ``features``."""

    features: Features
    members: list[list[Partition]]

    def __call__(self, X: Rows) -> list[Array]:
        """Return each member's labels for a numeric table, (rungs, rows)."""
        labels = self._label(self.features(X))
        ends = itertools.accumulate(map(len, self.members), initial=0)
        return [labels[start:end] for start, end in itertools.pairwise(ends)]

    @functools.cached_property
    def _label(self) -> Callable[[Array], Array]:
        return labeller_of([partition for member in self.members for partition in member])
