"""Keep many subspaces' votes in little memory."""

from dataclasses import dataclass

import numpy as np

from kfc_core import Array
from kfc_subspace.merging import distinct


@dataclass(frozen=True)
class Packed:
    """Votes of shape (subspaces, rows, classes), as an index into a table of the distinct ones.

    A few neighbours can vote in only a few ways, so a vote mostly takes one or two bytes. With
    many classes there are more ways, but then the table is mostly zeros, which take one bit each.
    """

    index: Array
    shape: tuple[int, ...]
    bits: Array
    values: Array

    @classmethod
    def of(cls, votes: Array) -> "Packed":
        table, index = distinct(votes.reshape(-1, votes.shape[2]))
        small, filled = index.astype(np.min_scalar_type(len(table))), table > 0
        return cls(small.reshape(votes.shape[:2]), table.shape, np.packbits(filled), table[filled])

    @property
    def nbytes(self) -> int:
        return self.index.nbytes + self.bits.nbytes + self.values.nbytes

    def unpack(self) -> Array:
        table = np.zeros(self.shape)
        table.ravel()[np.unpackbits(self.bits, count=table.size).view(bool)] = self.values
        return table.take(self.index, axis=0)
