"""The plain vote on a table with a row per rating."""

from collections.abc import Iterator

import numpy as np

from kfc_core import Array, BaseTieBreaker, call_with
from kfc_vote.ratings import Ratings
from kfc_vote.ties import possible_answers, settle

#: A tie rule that learns needs a column per rater. The most cells: gold and tied items × raters.
MOST_CELLS = 100_000_000


def vote(
    ratings: Ratings, classes: Array, gold: Array, counts: Array, rule: BaseTieBreaker
) -> tuple[Array, Array]:
    """Return each item's index into the possible answers, and those.

    ``counts`` has shape (items, classes). Items with a class in ``gold`` get no ruling.
    """
    best = counts == counts.max(axis=1, keepdims=True)
    winners = best.argmax(axis=1)
    tied = (np.count_nonzero(best, axis=1) > 1) & (gold < 0)
    if rule.requires_fit:
        _learn(rule, ratings, classes, gold, int(tied.sum()))
        # Of a rater's repeated ratings, one for a tied label must get the rater's column.
        wanted = tied[ratings.item] & best[ratings.item, ratings.answer]
        blocks = iter([(np.flatnonzero(tied), _by_rater(ratings, tied, wanted))] * bool(tied.any()))
    else:
        call_with(rule.fit, classes[None], None, classes=classes)  # it checks its settings
        blocks = _in_table_order(ratings, tied)
    for rows, codes in blocks:
        winners[rows] = settle(rule, best[rows], codes, classes, ratings.items[rows].to_numpy())
    return winners, possible_answers(rule, classes)


def _learn(
    rule: BaseTieBreaker, ratings: Ratings, classes: Array, gold: Array, n_tied: int
) -> None:
    known, name = gold >= 0, type(rule).__name__
    if not known.any():
        raise ValueError(f"The tie rule {name} learns from known labels: pass gold=.")
    if (cells := (known.sum() + n_tied) * len(ratings.raters)) > MOST_CELLS:
        raise ValueError(
            f"The tie rule {name} takes gold and tied items × raters up to {MOST_CELLS:,}, got "
            f"{cells:,}. Use method='dawid_skene', or a rule that does not learn."
        )
    codes = _by_rater(ratings, known, known[ratings.item])
    votes = np.append(classes.astype(object), np.array(None))[codes]
    call_with(rule.fit, votes, classes[gold[known]], classes=classes)


def _by_rater(ratings: Ratings, items: Array, wanted: Array) -> Array:
    """Return the marked items' codes, a column per rater; ``wanted`` ratings replace the others."""
    rows = np.cumsum(items) - 1
    codes = np.full((items.sum(), len(ratings.raters)), -1, dtype=ratings.answer.dtype)
    for chosen in (items[ratings.item], wanted):
        codes[rows[ratings.item[chosen]], ratings.rater[chosen]] = ratings.answer[chosen]
    return codes


def _in_table_order(ratings: Ratings, tied: Array) -> Iterator[tuple[Array, Array]]:
    """Yield the tied items that have one number of ratings, and their codes side by side."""
    item, label = ratings.item[chosen := tied[ratings.item]], ratings.answer[chosen]
    label, sizes = label[np.argsort(item, kind="stable")], np.bincount(item)
    starts = np.cumsum(sizes) - sizes
    for size in np.unique(sizes[sizes > 0]):
        rows = np.flatnonzero(sizes == size)
        yield rows, label[starts[rows, None] + np.arange(size)]
