"""Labelled rows: split off validation rows, draw bags as positions, and repair them."""

import numbers
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.utils import check_scalar

from kfc_core import Array, Rows, as_labels, encode_votes, fresh_copy, make_folds, take_rows
from kfc_core.numerics import distinct_rows
from kfc_quantify.bags import Bags, stack_rows
from kfc_quantify.generators import BaseBagGenerator, PriorShiftBagGenerator
from kfc_quantify.scores import group_strata


@dataclass(frozen=True)
class Pool:
    """Labelled rows to draw bags from. Rows of one group are copies, or belong together."""

    X: Rows
    codes: Array
    groups: Array
    classes: Array

    def take(self, rows: Array) -> "Pool":
        return Pool(take_rows(self.X, rows), self.codes[rows], self.groups[rows], self.classes)

    def split(self, val_split: float, seed: int) -> tuple["Pool", "Pool"]:
        """Return a stratified training part and the validation part; no group is in both."""
        check_scalar(
            val_split, "val_split", numbers.Real, min_val=0, max_val=1, include_boundaries="neither"
        )
        groups = encode_votes(self.groups)[0]
        strata = group_strata(self.codes, groups)
        sizes = np.bincount(strata, minlength=len(self.classes))
        if (lost := (sizes > 0) & (sizes * (1 - val_split) < 0.5)).any():
            raise ValueError(
                f"With val_split={val_split}, the classes {self.classes[lost].tolist()} are absent "
                "from the training part. Lower val_split, or add rows of them."
            )
        folds = make_folds(1 - val_split, strata, strata, stratify=True, random_state=seed)
        training = np.isin(groups, folds.splits[0][0])
        return self.take(np.flatnonzero(training)), self.take(np.flatnonzero(~training))

    def draw(self, generator: Any, n_bags: int, seed: int) -> tuple["Pool", Bags]:
        """Return bags from a clone of the generator, and the pool that they are positions in."""
        generator = PriorShiftBagGenerator() if generator is None else fresh_copy(generator)
        generator.n_bags, generator.random_state = n_bags, seed
        y = self.classes[self.codes]
        if type(generator).generate is BaseBagGenerator.generate:
            indices = generator.indices(self.X, y)
            return self, Bags(indices.ravel(), np.full(n_bags, indices.shape[1]))
        # A user's own generate gives rows, not positions: append them, and find copies by value.
        tables, labels = zip(*generator.generate(self.X, y), strict=True)
        if len(tables) != n_bags:
            raise ValueError(f"{type(generator).__name__} gave {len(tables)} of {n_bags} bags.")
        X = stack_rows([self.X, *tables])
        codes = encode_votes(np.concatenate([y, *map(as_labels, labels)]), self.classes)[0]
        bags = Bags.consecutive([len(part) for part in labels])
        values = distinct_rows(X)
        groups = int(self.groups.max()) + 1 + np.arange(len(values))
        groups[values[: len(y)]] = self.groups
        return Pool(X, codes, groups[values], self.classes), Bags(bags.rows + len(y), bags.sizes)

    def repair(self, bags: Bags, rng: Any) -> None:
        """Give each bag, in place, a row of every class that it lacks, from its largest class."""
        n_classes = len(self.classes)
        if bags.sizes.min() < n_classes:
            raise ValueError(
                f"bag_size={bags.sizes.min()} cannot hold a row of each of {n_classes} classes."
            )
        for rows in bags:
            for absent in np.flatnonzero(np.bincount(self.codes[rows], minlength=n_classes) == 0):
                held = self.codes[rows]
                place = rng.choice(np.flatnonzero(held == np.bincount(held).argmax()))
                rows[place] = rng.choice(np.flatnonzero(self.codes == absent))

    def shares(self, bags: Bags) -> Array:
        """Return the bags' true class shares, of shape (bags, classes)."""
        counts = [np.bincount(self.codes[rows], minlength=len(self.classes)) for rows in bags]
        return np.array(counts) / bags.sizes[:, None]
