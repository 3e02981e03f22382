"""Count votes. ``codes`` (rows, members) holds class indices, or -1 for an abstention.

Blocks are turned to (members, rows) in a small integer type: numpy then compares long runs of
bytes, many times faster than it reduces along a short last axis.
"""

import numpy as np

from kfc_core.arrays import Array
from kfc_core.numerics.blocks import row_blocks

#: Up to this many, one pass per class, or per member, beats scattered counting.
_FEW_CLASSES, _FEW_MEMBERS = 12, 48
#: Weights of 0.1 and 0.2 must balance one of 0.3.
_ROUNDING = 1e-12


def tally(codes: Array, n_classes: int, weights: Array | None = None) -> Array:
    """Return each class's total of votes, of shape (rows, classes).

    ``weights`` has shape (members,) or (rows, members); without it the totals are integer counts.
    """
    n_rows, n_members = codes.shape
    totals = np.empty((n_rows, n_classes), dtype=np.int64 if weights is None else np.float64)
    if weights is None and n_classes <= _FEW_CLASSES:
        for rows in row_blocks(n_rows, n_members):
            votes = np.ascontiguousarray(codes[rows].T)
            for label in range(n_classes):
                totals[rows, label] = _count(votes == label)
        return totals
    width = n_classes + 1  # the first cell of each row takes its abstentions
    for rows in row_blocks(n_rows, max(n_members, width), 2**15):
        size = (rows.stop - rows.start) * width
        cells = codes[rows] + np.arange(1, size, width)[:, None]
        addends = None if weights is None else np.broadcast_to(weights, codes.shape)[rows].ravel()
        totals[rows] = np.bincount(cells.ravel(), addends, size).reshape(-1, width)[:, 1:]
    return totals


def vote_shares(codes: Array, n_classes: int, weights: Array | None = None) -> Array:
    """Return each class's share of the votes cast, (rows, classes). A row needs one vote."""
    shares = np.empty((len(codes), n_classes))
    cast = np.empty(len(codes))
    for rows in row_blocks(len(codes), n_classes):
        block_weights = weights if weights is None or weights.ndim == 1 else weights[rows]
        totals = tally(codes[rows], n_classes, block_weights)
        cast[rows] = sums = np.einsum("nc->n", totals)
        np.divide(totals, np.where(sums > 0, sums, 1)[:, None], out=shares[rows])
    require_votes(cast > 0)
    return shares


def require_votes(voted: Array) -> None:
    """Refuse, by its number, the first row whose flag in ``voted`` (rows,) is false."""
    if not voted.all():
        raise ValueError(
            f"There is no vote in row {voted.argmin()}: every member abstains (None or NaN), or "
            "has no weight. Drop such rows, or give them a vote."
        )


def first_mode(codes: Array, n_classes: int) -> tuple[Array, Array]:
    """Return each row's commonest class, the one seen first if several, and whether several.

    Both have shape (rows,). A row needs one vote.
    """
    n_rows, n_members = codes.shape
    winners, tied = np.empty(n_rows, dtype=codes.dtype), np.empty(n_rows, dtype=bool)
    if n_members <= _FEW_MEMBERS or n_members**2 < 16 * n_classes:
        for rows in row_blocks(n_rows, n_members, 2**18):
            winners[rows], tied[rows] = _mode_by_pairs(np.ascontiguousarray(codes[rows].T))
    else:
        for rows in row_blocks(n_rows, n_classes):
            winners[rows], tied[rows] = _mode_by_tally(codes[rows], max(n_classes, 1))
    require_votes(winners >= 0)
    return winners, tied


def leaders(codes: Array, n_classes: int, weights: Array | None = None) -> Array:
    """Mark the classes that share each row's largest total, (rows, classes); none if that is 0.

    ``weights`` has shape (members,). Totals that differ only by rounding count as equal.
    """
    n_rows, n_members = codes.shape
    flat = np.zeros(n_rows * n_classes + 1, dtype=bool)
    marks = flat[:-1].reshape(n_rows, n_classes)
    by_member = n_members < min(n_classes, _FEW_MEMBERS if weights is None else _FEW_MEMBERS // 4)
    for rows in row_blocks(n_rows, n_members if by_member else n_classes, 2**16):
        if by_member:  # the total of each vote's class: few classes get a vote
            votes = np.ascontiguousarray(codes[rows].T)
            totals = np.zeros(votes.shape, dtype=np.uint8 if weights is None else np.float64)
            for member, vote in enumerate(votes):
                same = (votes == vote) & (vote >= 0)
                totals += same.view(np.uint8) if weights is None else same * weights[member]
        else:
            totals = tally(codes[rows], n_classes, weights).T
            totals = np.ascontiguousarray(totals) if n_classes <= _FEW_CLASSES else totals
        most = totals.max(axis=0, initial=0)
        best = (totals >= (most if weights is None else most * (1 - _ROUNDING))) & (most > 0)
        if by_member:
            cells = votes + n_classes * np.arange(rows.start, rows.stop)
            # A class's votes all agree; abstentions write False to a spare cell at the end.
            flat[cells if votes.min() >= 0 else np.where(votes < 0, -1, cells)] = best
        else:
            marks[rows] = best.T
    return marks


def first_among(allowed: Array, codes: Array, merit: Array | None = None) -> Array:
    """Return each row's first vote for a class that ``allowed`` (rows, classes) marks.

    With ``merit``, (members,) or (rows, members), the first of those with the most.
    """
    rows = np.arange(len(codes))
    marked = allowed.take(codes + allowed.shape[1] * rows[:, None]) & (codes >= 0)
    scores = marked if merit is None else np.where(marked, merit, -np.inf)
    return codes[rows, scores.argmax(axis=1)]


def member_accuracy(codes: Array, truth: Array, sample_weight: Array | None = None) -> Array:
    """Return each member's share of right votes among those it cast, of shape (members,).

    One right and one wrong vote are added (Laplace's rule), so a lucky few prove little.
    """
    weights = np.ones(len(codes)) if sample_weight is None else sample_weight
    weights = weights / min(1.0, weights[weights > 0].mean())  # or the two would outweigh the rows
    right = np.einsum("n,nm->m", weights, codes == truth[:, None])
    return (right + 1) / (np.einsum("n,nm->m", weights, codes >= 0) + 2)


def _count(flags: Array) -> Array:
    """Count the true flags in each column, in the smallest type that holds the count."""
    return flags.view(np.uint8).sum(axis=0, dtype=np.min_scalar_type(len(flags)))


def _mode_by_pairs(votes: Array) -> tuple[Array, Array]:
    """Count each vote's equals from itself onwards: only a label's first vote has them all."""
    n_members = len(votes)
    support = np.array([_count(votes[member:] == votes[member]) for member in range(n_members)])
    support *= votes >= 0
    best = support == support.max(axis=0)
    earliness = np.arange(n_members, 0, -1, dtype=support.dtype)[:, None] * best
    winners = (votes * (earliness == earliness.max(axis=0))).sum(axis=0, dtype=votes.dtype)
    return winners, _count(best) > 1


def _mode_by_tally(codes: Array, n_classes: int) -> tuple[Array, Array]:
    best = leaders(codes, n_classes)
    winners, n_best = best.argmax(axis=1), np.count_nonzero(best, axis=1)
    tied = n_best > 1
    winners[tied] = first_among(best[tied], codes[tied])
    return np.where(n_best > 0, winners, -1), tied
