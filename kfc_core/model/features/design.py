"""Learn a table's features, and lay out each member's own.

Each source gives three features. Its *even* scale, half rank and half standard score, is what
partitions and the slopes in grids use. Its *near* scale is the standard score within the usual
range, for the slopes in clusters. Its *linear* scale goes on beyond that range, for the global
model. What looks at the target, the statistics of categories and the screening of a wide table, is
learned from each member's training rows alone.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import randomized_svd

from kfc_core.arrays import Array, Rows
from kfc_core.model import settings
from kfc_core.model.features.categories import shared_tables, target_statistics
from kfc_core.model.features.curves import Features, Sources
from kfc_core.model.features.scaler import SAMPLE_ROWS, Ranges, Scaler
from kfc_core.model.features.screening import screen
from kfc_core.numerics.blocks import row_blocks, spread_rows
from kfc_core.protocols import MemberTable

EVEN, NEAR, LINEAR, CODE = range(4)
#: The cells of a wide table from which its components and its screening are learned.
_WIDE_CELLS = 10**7


@dataclass
class Share:
    """One member's training rows, and the sources that it alone has or may use.

    ``out_of_fold`` holds, by source, the values that its training rows get in place of a look-up.
    """

    train: Array
    sources: list[int] = field(default_factory=list)
    out_of_fold: dict[int, Array] = field(default_factory=dict)
    wide_penalty: float = 0.0


@dataclass
class Design:
    """All the members' features, each with its scale (``kind``) and as in `MemberTable`."""

    features: Features
    kind: Array
    signs: Array
    timing: Array
    shares: list[Share]

    def table(self, X: Rows, member: int, rows: Array) -> MemberTable:
        """Return a member's features for these rows, which start with its training rows."""
        share, every = self.shares[member], self.features
        ids = np.flatnonzero(np.isin(every.source, share.sources))
        own, used = every.take(ids), np.unique(every.source[ids])
        values = np.empty((len(ids), len(rows)), dtype=np.float32)
        for block in row_blocks(len(rows), len(ids) + X.size // X.shape[0], cells=2**20):
            V = own.sources(X[rows[block]])
            for place, source in enumerate(used):
                if source in share.out_of_fold:
                    part = share.out_of_fold[source][block]
                    V[place, : len(part)] = part
            values[:, block] = own.from_sources(V)
        scales = (np.flatnonzero(self.kind[ids] == kind) for kind in (EVEN, NEAR, LINEAR, CODE))
        even, near, linear, codes = scales
        scaler = every.sources.wide
        return MemberTable(
            values=values,
            n_train=len(share.train),
            ids=ids,
            even=even,
            near=near,
            linear=linear,
            codes=codes,
            signs=self.signs[ids],
            timing=self.timing[ids],
            wide=None if scaler is None else scaler(X[rows]).astype(np.float32),
            wide_penalty=share.wide_penalty,
        )


def learn_design(
    X: Rows,
    Y: Array | None,
    weights: Array,
    trains: Sequence[Array],
    rng: np.random.Generator,
    n_levels: Array | None = None,
    signs: Array | None = None,
    timing: Array | None = None,
    additive: bool = False,
) -> Design:
    """Learn the features of members with these training rows.

    ``Y`` is (outputs, rows). Per column, ``n_levels`` is positive for the codes of a category, and
    ``signs`` and ``timing`` are as in `MemberTable`. An ``additive`` global model is curved in each
    source.
    """
    width = X.shape[1]
    n_levels, signs, timing = (
        np.zeros(width, dtype=int) if one is None else one for one in (n_levels, signs, timing)
    )
    shares = [Share(train) for train in trains]
    if Y is not None:
        Y = Y - (Y @ weights / weights.sum())[:, None]
        Y = (Y / (np.abs(Y).max() or 1)).astype(np.float32)
    wide, components, chosen = _choose_columns(X, Y, shares, n_levels, signs)

    columns: list[int] = []
    tables: list[Array | None] = []
    codes_at = []

    def add(column: int, table: Array | None, owners: Sequence[Share]) -> int:
        for share in owners:
            share.sources.append(len(columns))
        columns.append(column)
        tables.append(table)
        return len(columns) - 1

    for column in np.flatnonzero(chosen.any(axis=0)).tolist():
        owners = [share for share, has in zip(shares, chosen[:, column], strict=True) if has]
        if column >= width or not (count := int(n_levels[column])):
            add(column, None, owners)
            continue
        codes = X[:, column].astype(np.intp) + 1
        for table in shared_tables(codes, count):
            add(column, table, owners)
        if count > 2 and Y is not None:
            codes_at.append(add(column, np.arange(count + 1.0), owners))
            for share in owners:
                own = codes[share.train], count, Y[:, share.train], weights[share.train], rng
                for table, values in target_statistics(*own):
                    share.out_of_fold[add(column, table, [share])] = values

    sources = Sources(width, np.array(columns, dtype=np.intp), tables, wide, components)
    source_signs, timing = np.pad([signs, timing], [(0, 0), (0, settings.COMPONENTS)])[:, columns]
    free = np.clip(settings.ADDITIVE_RAMPS // max(len(columns), 1), *settings.ADDITIVE_KNOTS)
    n_knots = np.where(source_signs, settings.CONSTRAINED_KNOTS, free if additive else 2)
    codes = np.array(codes_at, dtype=np.intp)
    features, kind = _learn_curves(sources, X, codes, source_signs, n_knots)
    return Design(features, kind, source_signs[features.source], timing[features.source], shares)


def _choose_columns(
    X: Rows, Y: Array | None, shares: list[Share], n_levels: Array, signs: Array
) -> tuple[Scaler | None, Array | None, Array]:
    """Return a wide table's scaler and components, and which of its columns each member gets.

    That is (members, columns + components) of bools. This also sets each ``wide_penalty``.
    """
    n_rows, width = X.shape
    if width <= settings.MOST_COLUMNS:
        return None, None, np.ones((len(shares), width), dtype=bool)
    most = int(np.clip(_WIDE_CELLS // (1 if sparse.issparse(X) else width), 2000, 100_000))
    sample = X[spread_rows(n_rows, most)]
    wide = Scaler.of_sparse(X) if sparse.issparse(X) else Ranges.of(sample.T).scaler(clip=True)
    # Codes are no amounts, and a constraint must see every path from its column: both bypass this.
    always = (signs != 0) | (n_levels > 0)
    if np.count_nonzero(n_levels) > settings.MOST_COLUMNS // 2:
        # Too many to keep: a line and a parabola in the codes cover most of a few levels.
        always &= (signs != 0) | (n_levels > settings.SCREENED_LEVELS)
    if sparse.issparse(X):  # beside many indicators, the scale of a full column would hide it
        full = np.flatnonzero(np.bincount(X.indices, minlength=width) > n_rows / 2)
    wide.factor[always] = 0
    scaled = wide(sample).astype(np.float32)
    components = randomized_svd(scaled, settings.COMPONENTS, n_iter=2, random_state=0)[2].T
    chosen = np.zeros((len(shares), width + components.shape[1]), dtype=bool)
    chosen[:, :width] = always
    if sparse.issparse(X):
        chosen[:, full[: settings.COMPONENTS]] = True
    for share, own in zip(shares, chosen, strict=True):
        if Y is None:
            own[width:] = True
            continue
        rows = share.train[spread_rows(len(share.train), most)]
        scaled, target = wide(X[rows]).astype(np.float32), Y[:, rows].T
        kept, share.wide_penalty = screen(scaled, target, settings.MOST_COLUMNS - len(components.T))
        projected = scaled @ components
        projected = (projected - projected.mean(axis=0)) / (projected.std(axis=0) + 1e-12)
        own[kept] = own[width + screen(projected, target, settings.COMPONENTS)[0]] = True
    return wide, components, chosen


class _Curve(NamedTuple):
    kind: int
    source: int
    offset: float
    knots: Array
    slopes: Array


def _learn_curves(
    sources: Sources, X: Rows, codes: Array, signs: Array, n_knots: Array
) -> tuple[Features, Array]:
    """Return the features of the sources, ordered by kind and then by source, and their kinds."""
    n_rows, count = X.shape[0], len(sources.columns)
    sample = sources(X[spread_rows(n_rows, SAMPLE_ROWS)])
    if n_rows > sample.shape[1]:  # the extremes must come from all rows
        for rows in row_blocks(n_rows, count + X.size // n_rows, cells=2**19):
            V = sources(X[rows])
            sample[:, 0] = np.minimum(sample[:, 0], V.min(axis=1))
            sample[:, -1] = np.maximum(sample[:, -1], V.max(axis=1))
    ranges = Ranges.of(sample)
    scaler = ranges.scaler()
    scaler.edge = np.where(signs, scaler.far, scaler.edge)  # going back would break the order
    scaler.mean[codes], scaler.factor[codes] = 0, 1
    scaler.far[:, codes] = [[-np.inf], [np.inf]]
    curves = [_Curve(CODE, i, 0, np.array([0, np.inf]), np.ones(1)) for i in codes]
    ordered, usual = scaler.scale(ranges.ordered.copy()), scaler.scale(ranges.usual.T.copy())
    for source in np.setdiff1d(np.flatnonzero(scaler.factor), codes):
        low, high = usual[source]
        curves += _curves(source, ordered[source], low, high, n_knots[source])
    curves.sort(key=lambda curve: curve.kind)
    nothing = np.empty(0)
    features = Features(
        sources,
        scaler,
        np.array([curve.source for curve in curves], dtype=np.intp),
        np.array([curve.offset for curve in curves], dtype=np.float64),
        np.array([len(curve.slopes) for curve in curves], dtype=np.intp),
        np.concatenate([nothing, *(curve.knots[:-1] for curve in curves)]),
        np.concatenate([nothing, *(curve.knots[1:] for curve in curves)]),
        np.concatenate([nothing, *(curve.slopes for curve in curves)]),
    )
    return features, np.array([curve.kind for curve in curves], dtype=np.intp)


def _curves(source: int, ordered: Array, low: float, high: float, n_knots: int) -> Iterator[_Curve]:
    """Yield the rising curves of one source, from its sorted standard scores and usual range."""

    def through(kind: int, knots: Array, heights: Array) -> _Curve:
        slopes = np.diff(heights) / np.diff(knots)
        return _Curve(kind, source, heights[0] - slopes @ knots[:-1], knots, slopes)

    def ramp(kind: int, start: float, end: float) -> _Curve:
        inside = np.clip(ordered, start, end)
        slope = 1 / max(inside.std(), 1e-9)
        return _Curve(kind, source, -slope * inside.mean(), np.array([start, end]), slope * ones)

    ones, usual = np.ones(1), np.clip(ordered, low, high)
    knots = usual[np.rint(np.multiply(settings.KNOTS, len(usual) - 1)).astype(int)]
    knots = knots[np.append(True, np.diff(knots) > 1e-9)]
    ranks = usual.searchsorted(knots) + usual.searchsorted(knots, "right")
    limit, share = settings.EVEN_LIMIT, settings.RANK_SHARE
    heights = share * ranks / np.interp(usual, knots, ranks).std()
    heights += (1 - share) * np.clip(knots, -limit, limit)
    spread = np.interp(usual, knots, heights)
    heights -= spread.mean()
    yield through(EVEN, knots, heights / max(spread.std(), np.abs(heights).max() / limit))
    yield _Curve(NEAR, source, 0, np.array([low, high]), ones)

    # Outliers on one side take over the line there, with a slope of their own.
    ends = [low if ordered[0] < low else -np.inf, high if ordered[-1] > high else np.inf]
    # With more knots than its two ends, the line is cut into ramps, each a feature.
    places = np.linspace(0, len(usual) - 1, n_knots)
    knots = usual[places.astype(int)]
    joints = [ends[0], *knots[np.append(True, np.diff(knots) > 1e-9)][1:-1], ends[1]]
    for start, end in zip([-np.inf, *joints], [*joints, np.inf], strict=True):
        if start < end:
            yield ramp(LINEAR, start, end)
