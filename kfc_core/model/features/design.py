"""Learn what the members read of a table, and lay out each member's own features.

What looks at the target, the statistics of categories and the screening of a wide table, is learned
from each member's training rows alone.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from kfc_core.arrays import Array, Rows
from kfc_core.data.splits import Split
from kfc_core.model import settings
from kfc_core.model.features.categories import has_indicators, plain_tables, target_statistics
from kfc_core.model.features.curves import Feature, FeatureList, Projection
from kfc_core.model.features.events import one_off_events
from kfc_core.model.features.scales import Source
from kfc_core.model.features.screening import choose_columns, learn_projection, unscreened
from kfc_core.numerics.blocks import dense, row_blocks, spread_rows

#: The rows from which quantiles and moments are taken. The extremes come from all rows.
_SAMPLE_ROWS = 4096
#: A curved global model has about this many pieces in all, and at most this many knots a column.
_CURVED_RAMPS, _CURVED_KNOTS = 300, 8
#: In a constrained column it has this many, so that it can undo a rung that is too steep.
_CONSTRAINED_KNOTS = 33


class MemberTable:
    """One member's features, for its training rows and then its held-out rows.

    It is provisional, like the growing part of the steps' protocols, which gets it.

    Attributes
    ----------
    values : float32 array of shape (features, rows)
        The training rows are shuffled.
    n_train : int
        The number of training rows.
    ranked, standard : arrays of shape (sources,)
        The places in ``values`` of the numbers to partition by, each a column or a statistic of a
        category: as half rank and half standard score, which come first, and as standard scores.
    linear : array
        The places of the global model's features, which extend beyond the training range.
    codes : array
        The places of the codes of levels: those of categories, and of numbers that repeat.
    signs : array of shape (features,)
        1 or -1 where the score may only rise or fall with the feature, otherwise 0.
    is_statistic : array of shape (sources,)
        Whether a source is a target statistic, which in the training rows also varies by fold.
    wide : array or sparse matrix of shape (rows, columns), or None
        All columns of a wide table, scaled. The features then cover only some of them.
    wide_penalty : float
        The ridge penalty that suits those columns, in rows.
    """

    def __init__(
        self,
        _design: "Design",
        _sources: Sequence[Source],
        _codes: Sequence[Feature],
        _split: Split,
        _wide_penalty: float,
    ) -> None:
        self._X, self._rows, self._sources = _design.X, np.concatenate(_split), _sources
        self.n_train, self.wide_penalty = len(_split[0]), _wide_penalty
        self.listed = FeatureList([], self._X.shape[1], _design.projection)
        scaled = [(source.ranked, source) for source in _sources]
        scaled += [(source.standard, source) for source in _sources]
        scaled += [(piece, source) for source in _sources for piece in source.linear]
        owners = [source for _, source in scaled]
        features = [*(feature for feature, _ in scaled), *_codes]
        places, self.values = self._add(features, owners, np.float32)
        ends = [len(_sources), 2 * len(_sources), len(scaled)]
        self.ranked, self.standard, self.linear, self.codes = np.split(places, ends)
        self.signs = np.zeros(len(places), dtype=np.float32)
        self.signs[: len(owners)] = [source.sign for source in owners]
        self.is_statistic = np.array([source.stand_ins is not None for source in _sources])
        self.wide = None
        if _design.projection is not None:
            self.wide = _design.projection.scaler(self._X[self._rows]).astype(np.float32)

    def add(
        self, functions: Sequence[Callable[[Array], Array]], dtype: Any = np.float32
    ) -> tuple[Array, Array]:
        """Make a further feature of each source, a function of its ranked one, for partitions.

        This returns their places and their values, (sources, rows), which ``values`` does not get.
        """
        pairs = zip(self._sources, functions, strict=True)
        features = [source.ranked.mapped(function) for source, function in pairs]
        return self._add(features, self._sources, dtype)

    def _add(
        self, features: list[Feature], owners: Sequence[Source], dtype: Any
    ) -> tuple[Array, Array]:
        packed, X = self.listed.pack(features), self._X
        values = np.empty((len(features), len(self._rows)), dtype=dtype)
        for block in row_blocks(len(self._rows), len(features) + X.size // X.shape[0], 2**16):
            values[:, block] = packed(X[self._rows[block]])
        for row, feature, source in zip(values, features, owners, strict=False):
            if source.stand_ins is not None:
                row[: self.n_train] = feature.heights[source.stand_ins]
        places = len(self.listed.features) + np.arange(len(features), dtype=np.uint32)
        self.listed.features.extend(features)
        return places, values


@dataclass
class Design:
    """What the members share of a numeric table ``X``.

    Attributes
    ----------
    n_levels, signs : arrays of shape (columns,)
        The number of levels of each category's codes, otherwise 0; and the monotonic constraints.
    periods : dict
        The lengths of each date's cycles, by the column that holds its days.
    curved : bool
        Whether the global model bends in each column, as it must where the partitions are few.
    sources : dict
        By column, what has been learned of it so far without the target.
    """

    X: Rows
    n_levels: Array
    signs: Array
    periods: dict[int, list[float]]
    curved: bool
    projection: Projection | None
    sources: dict[int, list[Source]]

    @classmethod
    def learn(
        cls, X: Rows, n_levels: Any = 0, signs: Any = 0, periods: Any = (), *, curved: bool = False
    ) -> Self:
        """Learn what needs no target."""
        width = X.shape[1]
        n_levels, signs = np.broadcast_to(n_levels, width), np.broadcast_to(signs, width)
        projection = learn_projection(X, n_levels, signs) if width > settings.WIDE_TABLE else None
        design = cls(X, n_levels, signs, dict(periods), curved, projection, {})
        if projection is None:
            design.sources = design._plain_sources(np.arange(width))
        return design

    def choose(self, Y: Array | None, train: Array) -> tuple[dict[int, list[Source]], float]:
        """Return the sources for these training rows by column, and a wide table's penalty."""
        if self.projection is None:
            return self.sources, 0.0
        if Y is not None:
            Y = Y / (np.abs(Y).max() or 1)
        always = unscreened(self.n_levels, self.signs)
        columns, penalty = choose_columns(self.X, self.projection, always, Y, train)
        return self._plain_sources(columns), penalty

    def sources_for(self, Y: Array | None, train: Array) -> list[Source]:
        """Return the sources of a table that has no categories."""
        return [source for group in self.choose(Y, train)[0].values() for source in group]

    def table(
        self, Y: Array, weights: Array, units: Array, split: Split, rng: np.random.Generator
    ) -> MemberTable:
        """Return a member's features for its split of the rows. Rows of one unit share a fold."""
        train = split[0]
        Y = Y[:, train] - Y[:, train].mean(axis=1, keepdims=True)
        Y = Y / (np.abs(Y).max() or 1)
        by_column, wide_penalty = self.choose(Y, train)
        sources = [source for group in by_column.values() for source in group]
        folds = rng.integers(settings.STATISTIC_FOLDS, size=len(units))[units[train]]
        codes = []
        for column in by_column:
            n_levels = int(self.n_levels[column]) if column < len(self.n_levels) else 0
            if n_levels > 2:
                codes.append(Feature(column, None, np.arange(n_levels + 1.0)))
            codes += [source.levels for source in by_column[column] if source.levels]
            if not has_indicators(n_levels):
                row_codes = self.X[train, column].astype(np.intp) + 1
                statistics = target_statistics(row_codes, n_levels, Y, weights[train], folds)
                for table, stand_ins in statistics:
                    source = Source.of_lookup(column, table, row_codes[:_SAMPLE_ROWS], stand_ins)
                    sources += [source] if source else []
            if column in self.periods and len(Y) == 1:
                events = one_off_events(column, self.X[train, column], Y[0], self.periods[column])
                sources += [Source(events, events, [events])] if events else []
        return MemberTable(self, sources, codes, split, wide_penalty)

    def _plain_sources(self, columns: Array) -> dict[int, list[Source]]:
        samples, found = self._samples(columns), {}
        n_knots = 2
        if self.curved:
            n_knots = int(np.clip(_CURVED_RAMPS // max(len(columns), 1), 2, _CURVED_KNOTS))
        for column, sample in zip(columns.tolist(), samples, strict=True):
            found[column] = list(filter(None, self._sources_of(column, sample, n_knots)))
        return found

    def _sources_of(self, column: int, sample: Array, n_knots: int) -> Iterator[Source | None]:
        if column >= self.X.shape[1]:
            yield Source.of_number(column, sample, 0, n_knots)
        elif self.n_levels[column]:
            codes = self.X[:, column].astype(np.intp) + 1
            for table in plain_tables(codes, int(self.n_levels[column])):
                yield Source.of_lookup(column, table, sample.astype(np.intp) + 1)
        else:
            sign = int(self.signs[column])
            yield Source.of_number(column, sample, sign, _CONSTRAINED_KNOTS if sign else n_knots)

    def _samples(self, columns: Array) -> Array:
        """Return a sorted sample of each column or component, with its extremes at the ends."""
        X, width = self.X, self.X.shape[1]
        table = X if len(columns) == width else X[:, columns[columns < width]]
        rows = spread_rows(X.shape[0], _SAMPLE_ROWS)
        samples = np.sort(np.array(dense(table[rows]).T, dtype=np.float64, order="C"))
        if not isinstance(rows, slice):
            ends = table.min(axis=0), table.max(axis=0)
            samples[:, 0], samples[:, -1] = (np.ravel(dense(end)) for end in ends)
        if self.projection is None:
            return samples
        loadings = self.projection.loadings[:, columns[columns >= width] - width]
        return np.vstack([samples, np.sort((self.projection.scaler(X[rows]) @ loadings).T)])
