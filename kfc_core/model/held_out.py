"""The rows that each member of a KFC model holds out, to learn when to stop."""

import numpy as np

from kfc_core.arrays import Array
from kfc_core.data.splits import Split
from kfc_core.model import settings

#: Held-out rows beyond these do not move the stopping point.
_MOST_HELD_OUT = 20_000
#: Standard errors come from the groups, so few groups are held out in as few parts as this.
_FEWEST_GROUP_PARTS = 4


def member_splits(
    n_members: int, weights: Array, strata: Array, units: Array | None, rng: np.random.Generator
) -> list[Split]:
    """Return each member's training rows, shuffled, and its held-out rows.

    The members hold out different parts. Rows of one of the ``units``, the groups, stay together;
    otherwise the parts are stratified. A class with one row, and a row that
    outweighs half a part, always train. The held-out rows may be none.
    """
    n_rows = len(weights)
    n_parts = int(np.clip(n_rows // settings.HELD_OUT_ROWS, *settings.PARTS))
    order = rng.permutation(n_rows)
    if units is None:
        part = np.empty(n_rows, dtype=np.intp)
        part[order[strata[order].argsort(kind="stable")]] = np.arange(n_rows) % n_parts
        heavy = weights > max(weights.sum() / (2 * n_parts), 2 * weights.mean())
        part[heavy | (np.bincount(strata)[strata] == 1) | (n_rows < 2 * n_parts)] = -1
    else:
        units = np.unique(units, return_inverse=True)[1]
        n_units = int(units.max()) + 1
        enough = max(n_units // settings.HELD_OUT_ROWS, _FEWEST_GROUP_PARTS)
        n_parts = min(n_parts, n_units, enough)
        part = (rng.permutation(n_units) % n_parts)[units] - (n_parts == 1)
    held = [part[order] == member % n_parts for member in range(n_members)]
    return [(order[~own], order[own]) for own in held]


def last_split(splits: list[Split], rows: Array, strata: Array) -> Split | None:
    """Return the last of the user's splits that can judge a member on ``rows``, by position.

    It must hold out enough of those rows, and of no class that it does not train on.
    """
    enough = max(min(settings.HELD_OUT_ROWS, len(rows) // settings.PARTS[1]), 1)
    for split in reversed(splits):
        train, test = (np.flatnonzero(np.isin(rows, side)) for side in split)
        if len(test) >= enough and np.isin(strata[test], strata[train]).all():
            return train, test
    return None


def shared_out(splits: list[Split], strata: Array) -> list[Split]:
    """Give each member only its share of a long table. With a rare class, each keeps all.

    The members start at different places of the shuffled rows, so together they see every row.
    """
    shares = []
    for member, (train, test) in enumerate(splits):
        size = max(settings.MEMBER_ROWS, -(-len(train) // len(splits)))
        rare = np.bincount(strata[train]).min() * size < _MOST_HELD_OUT * len(train)
        if len(train) > size and not rare:
            train = np.roll(train, -member * (len(train) // len(splits)))[:size]
        shares.append((train, test if rare else test[:_MOST_HELD_OUT]))
    return shares
