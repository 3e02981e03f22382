"""Features: piecewise-linear curves, each of one source in the table."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from kfc_core.arrays import Array, Rows
from kfc_core.model.features.scaler import Scaler
from kfc_core.model.records import Record
from kfc_core.numerics.blocks import dense, row_blocks


@dataclass
class Sources(Record):
    """What features are made from: columns, look-ups of a category's code, and components.

    Attributes
    ----------
    columns : (sources,)
        The table column of each source; from ``width`` on, a principal component.
    tables : list
        Per source None, or its value for each code from -1, which means unseen, upward.
    wide, components
        On a wide table, the scaler of all its columns, and the loadings on what that returns.
    """

    width: int
    columns: Array
    tables: list[Array | None]
    wide: Scaler | None = None
    components: Array | None = None

    def __post_init__(self) -> None:
        tables = [table for table in self.tables if table is not None]
        sizes = np.array([len(table) for table in tables], dtype=np.intp)[:, None]
        self._coded = np.flatnonzero([table is not None for table in self.tables])
        self._values = np.concatenate([np.empty(0), *tables])
        self._last, self._first = sizes - 2, sizes.cumsum(axis=0) - sizes + 1
        self._projected = np.flatnonzero(self.columns >= self.width)
        self._read = self.columns % self.width

    @classmethod
    def plain(cls, width: int) -> Self:
        """Return every column of a table, as it is."""
        return cls(width, np.arange(width), [None] * width)

    def take(self, sources: Array) -> Self:
        """Return these sources alone."""
        kept = self.replace(columns=self.columns[sources], tables=[self.tables[i] for i in sources])
        return kept if len(kept._projected) else kept.replace(wide=None, components=None)

    def __call__(self, X: Rows) -> Array:
        """Return the sources' values, (sources, rows), in float64."""
        picked = dense(X[:, self._read]).T if sparse.issparse(X) else X.T[self._read]
        V = np.ascontiguousarray(picked, dtype=np.float64)
        if len(self._coded):
            codes = np.minimum(np.maximum(V[self._coded], -1), self._last).astype(np.intp)
            V[self._coded] = self._values[codes + self._first]
        if self.wide is not None and self.components is not None:
            projected = (self.wide(X) @ self.components).T
            V[self._projected] = projected[self.columns[self._projected] - self.width]
        return V


@dataclass
class Features(Record):
    """Feature f is ``offset[f]`` + Σ slope · clip(z, low, high) over its ramps.

    Here z is the scaled value of the feature's source. The ramps are listed feature by feature.

    Attributes
    ----------
    source, offset, n_ramps : (features,)
    low, high, slope : (ramps,)
    """

    sources: Sources
    scaler: Scaler
    source: Array
    offset: Array
    n_ramps: Array
    low: Array
    high: Array
    slope: Array

    def __post_init__(self) -> None:
        count = len(self.slope)
        self._ramp_source = self.source.repeat(self.n_ramps)
        cells = self.slope, np.arange(count), np.append(0, self.n_ramps.cumsum())
        self._sums = sparse.csr_array(cells, shape=(len(self), count))

    @classmethod
    def linear(cls, sources: Sources, scaler: Scaler) -> Self:
        """Return the scaled sources themselves as features."""
        count = len(sources.columns)
        ones = np.ones(count)
        curves = np.arange(count), 0 * ones, ones.astype(int), -np.inf * ones, np.inf * ones, ones
        return cls(sources, scaler, *curves)

    def __len__(self) -> int:
        return len(self.source)

    @property
    def columns(self) -> Array:
        """The table column of each feature, as in `Sources`."""
        return self.sources.columns[self.source]

    def take(self, features: Array) -> Self:
        """Return these features alone, in this order, without the sources that they do not use."""
        used, source = np.unique(self.source[features], return_inverse=True)
        ramps = self._sums[features].indices
        return type(self)(
            self.sources.take(used),
            self.scaler.take(used),
            source,
            self.offset[features],
            self.n_ramps[features],
            *(part[ramps] for part in (self.low, self.high, self.slope)),
        )

    def times(self, factors: Array) -> Self:
        """Return each feature multiplied by its factor."""
        slope = self.slope * factors.repeat(self.n_ramps)
        return self.replace(offset=self.offset * factors, slope=slope)

    def from_sources(self, V: Array) -> Array:
        """Return the features, (features, rows), of the sources' values, which it overwrites."""
        Z, result = self.scaler.scale(V), np.empty((len(self), V.shape[1]))
        for rows in row_blocks(Z.shape[1], max(len(self.slope), 1), cells=2**16):
            ramps = Z[self._ramp_source, rows]
            np.maximum(ramps, self.low[:, None], out=ramps)
            np.minimum(ramps, self.high[:, None], out=ramps)
            np.add(self._sums @ ramps, self.offset[:, None], out=result[:, rows])
        return result

    def __call__(self, X: Rows) -> Array:
        """Return the features of a numeric table, (features, rows), in float64."""
        return self.from_sources(self.sources(X))
