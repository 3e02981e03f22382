"""Small, seeded data on which the checks try a plugin."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from kfc_core.arrays import Array

#: The levels of the members' quantiles, and how far each lies from the member's value.
LEVELS = np.array([0.1, 0.25, 0.5, 0.75, 0.9])
OFFSETS = np.array([-0.64, -0.34, 0.0, 0.34, 0.64])


@dataclass(frozen=True)
class Sample:
    """Rows of inputs, the truth, and what four good members say of each.

    ``P`` holds labels or values, (rows, members); ``proba`` is (rows, members, classes), with no
    classes in regression.
    """

    X: Array
    y: Array
    P: Array
    proba: Array
    classes: Array

    @property
    def parts(self) -> dict[str, Array]:
        """The arrays that have one entry per row."""
        return {"X": self.X, "y": self.y, "P": self.P, "proba": self.proba}

    def __getitem__(self, rows: Any) -> Self:
        return replace(self, **{name: part[rows] for name, part in self.parts.items()})

    def members(self, columns: list[int]) -> Self:
        """Keep or repeat members."""
        return replace(self, P=self.P[:, columns], proba=self.proba[:, columns])

    def without(self, absent: Array) -> Self:
        """Make members absent where this (rows, members) mask says."""
        P, proba = np.where(absent, np.nan, self.P), np.where(absent[..., None], np.nan, self.proba)
        return replace(self, P=P, proba=proba)

    def renamed(self, names: Array) -> Self:
        """Give the classes 0, 1, ... other names."""
        return replace(self, y=names[self.y], P=names[self.P], classes=names)


def draw(n_rows: int, n_classes: int, seed: int) -> Sample:
    """Return a classification sample, or with no classes a regression sample."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 3))
    classes = np.arange(n_classes)
    if not n_classes:
        y = 10 + X @ [2.0, -1.0, 0.5]
        P = y[:, None] + rng.normal(size=(n_rows, 4)) * [0.3, 0.4, 0.5, 0.6]
        return Sample(X, y + 0.2 * rng.normal(size=n_rows), P, np.empty((n_rows, 4, 0)), classes)
    labels = rng.permutation(n_rows) % n_classes
    truth = np.eye(n_classes)[labels]
    X[:, :n_classes] += 3 * truth
    odds = np.exp(2 * truth[:, None] + rng.normal(size=(n_rows, 4, n_classes)))
    return Sample(X, labels, odds.argmax(axis=2), odds / odds.sum(axis=2, keepdims=True), classes)


def tied(n_rows: int, n_classes: int, seed: int) -> Sample:
    """Return a sample in which two members stand against two, in every order."""
    sample = draw(n_rows, n_classes, seed)
    rng = np.random.default_rng(seed)
    side = rng.permuted(np.tile([0, 0, 1, 1], (n_rows, 1)), axis=1)
    if not n_classes:
        return replace(sample, P=sample.y[:, None] + side - 0.5)
    votes = (sample.y[:, None] + side) % n_classes
    return replace(sample, P=votes, proba=np.eye(n_classes)[votes])


def stack_samples(top: Sample, bottom: Sample) -> Sample:
    """Put one sample below another."""
    parts = {name: np.concatenate([part, bottom.parts[name]]) for name, part in top.parts.items()}
    return replace(top, **parts)
