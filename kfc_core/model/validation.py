"""The rows that each member holds out, and what they say about when to stop."""

from typing import Any

import numpy as np

from kfc_core.arrays import Array
from kfc_core.data.splits import Split
from kfc_core.model import settings
from kfc_core.model.losses import BaseLoss

#: A fall by less than this share of the baseline's loss is no progress, however low the loss is.
_NEGLIGIBLE = 2e-5
#: Beyond this many held-out rows, the overrun falls with the root of their number.
_SURE_ROWS = 1000
#: Held-out rows beyond these do not move the stopping point.
_MOST_HELD_OUT = 20_000
#: Standard errors come from the groups, so few groups are held out in as few parts as this.
_FEWEST_GROUP_PARTS = 4


class EarlyStopping:
    """Follows the held-out loss, round by round. With no held-out rows, every round is kept.

    Attributes
    ----------
    keeps : bool
        Whether the member is worth keeping as it is after the last round.
    stops : bool
        Whether the loss has stopped falling.
    fair_scores : array of shape (outputs, rows)
        Held-out scores that stopping has not flattered: each half of the rows has its scores from
        the round that was best for the other half.
    """

    def __init__(
        self, loss: BaseLoss, Y: Array, scores: Array, weights: Array, units: Array | None
    ) -> None:
        self.loss, self.Y, self.weights = loss, Y, weights / (weights.sum() or 1)
        self.units = None if units is None else np.unique(units, return_inverse=True)[1]
        by_unit = self.units is not None and self.units.any()
        sides: Any = self.units if by_unit else np.arange(len(weights))
        self.halves = sides % 2 == np.arange(2)[:, None]
        self.half_weights, self.half_best = self.halves * self.weights, np.full(2, np.inf)
        self.fair_scores = scores.copy()
        # The more rows there are, the less the best round is chance.
        self.overrun = 1 + (settings.OVERRUN - 1) / (1 + len(weights) / _SURE_ROWS) ** 0.5
        self.negligible = _NEGLIGIBLE * float(loss.loss(Y, scores) @ self.weights)

    def start(self, scores: Array, fine: bool) -> None:
        """Begin the coarse or the fine rungs, from these scores."""
        self.fine, self.round, self.best_round = fine, 0, -1
        self.reference = self.loss.loss(self.Y, scores)
        self.best = self.last = float(self.reference @ self.weights)
        self.keeps = self.stops = False

    def observe(self, scores: Array) -> float:
        """Take the scores after one more round, and return the relative fall of the loss."""
        if not len(self.weights):
            self.keeps = True
            return 0.0
        losses = self.loss.loss(self.Y, scores)
        by_half = self.half_weights @ losses
        for half in np.flatnonzero(by_half < self.half_best):
            self.half_best[half] = by_half[half]
            np.copyto(self.fair_scores, scores, where=self.halves[1 - half])
        now, before = float(by_half.sum()), self.last
        # The first global step is shrunk by its own evidence, which comes from far more rows.
        first = not self.round and not self.fine
        progress = self.best - now > settings.TOLERANCE * self.best + self.negligible
        if self.units is None:
            # Shrinkage guards independent rows: a few more coarse rungs stay unless they harm.
            renew = progress or first
            near = not self.fine and self.round <= self.overrun * (self.best_round + 3)
            self.keeps = renew or (near and self._rise(losses) <= 1)
        else:
            # A group's rows can pass their shared noise off as signal: rungs must clearly help.
            self.keeps = renew = first or self._rise(losses) < -settings.GROUP_PROOF
        if renew:
            self.reference = losses
        if progress or first:
            self.best, self.best_round = now, self.round
        patience = settings.FINE_PATIENCE if self.fine else settings.PATIENCE
        self.stops = self.round - self.best_round > patience
        self.round, self.last = self.round + 1, now
        return (before - now) / (before or 1)

    def calibration(self, scores: Array, baseline: Array) -> float:
        """Return the factor of the rungs' sum that fits the held-out rows; near 1 if few."""
        deviations, start = np.linspace(-1, 6, 22), baseline[:, None]
        factors = np.exp(settings.CALIBRATION_SPREAD * deviations)
        losses = [self.loss.loss(self.Y, start + factor * (scores - start)) for factor in factors]
        posterior = len(self.weights) * (np.array(losses) @ self.weights) + deviations**2 / 2
        return float(factors[posterior.argmin()])

    def _rise(self, losses: Array) -> float:
        """Return the rise of the loss over the reference, in standard errors."""
        rises = losses - self.reference
        rises /= np.abs(rises).max() or 1  # or the squares of a huge target overflow
        mean = float(rises @ self.weights)
        deviations = (rises - mean) * self.weights
        if self.units is not None:
            deviations = np.bincount(self.units, deviations)
        return mean / (float(np.sqrt(deviations @ deviations)) + 1e-30)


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
    return [(order[~is_held], order[is_held]) for is_held in held]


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
