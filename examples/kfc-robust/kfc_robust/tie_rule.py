"""A tie rule that learns has ``fit`` and ``choose``."""

from collections import Counter
from typing import Any, Self

from kfc_core import BaseTieBreaker, Rows


class Rarest(BaseTieBreaker):
    """Give a tie to the class that was rarest in training: it is the easiest to miss."""

    def fit(self, P: Rows, y: Rows = None) -> Self:
        if y is None:
            raise ValueError("The rule 'rarest' counts the classes, so fit needs y.")
        self.counts_ = Counter(y)
        return self

    def choose(self, tied: Rows, votes: Rows) -> Any:
        return min(tied, key=lambda label: self.counts_[label])
