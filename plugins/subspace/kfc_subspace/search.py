"""Try every candidate subspace, and choose the members among them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from kfc_core import Array, run_jobs
from kfc_core.numerics import GreedyPath, SquaredLoss, greedy_weights, row_blocks
from kfc_subspace.cells import counted_votes
from kfc_subspace.packing import Packed
from kfc_subspace.scoring import score_votes
from kfc_subspace.training import Subspace, Training

#: The most bytes of votes that complementary selection keeps. It recomputes what does not fit.
MOST_BYTES = 2**29


@dataclass(frozen=True)
class Search:
    """The work on candidates, in batches that are the same for any number of workers."""

    data: Training
    scoring: Any
    hard: bool
    n_jobs: int | None
    verbose: bool

    def scores(self, subspaces: list[Subspace], title: str) -> Array:
        """Return each subspace's score."""
        jobs = [(batch,) for batch in self._batches(subspaces)]
        return np.concatenate(self._run(self._score, jobs, title))

    def complementary(
        self, subspaces: list[Subspace], balance: bool, max_votes: int, most: int | None
    ) -> tuple[Array, GreedyPath]:
        """Return each subspace's score, and the greedy path of least squared error."""
        y, row_shares = self.data.y, self.data.weights
        if balance:
            row_shares = row_shares / np.bincount(y, row_shares)[y]
        row_shares = row_shares / row_shares.sum()
        batches = self._batches(subspaces)
        jobs = [(batch, row_shares, MOST_BYTES * len(batch) / len(subspaces)) for batch in batches]
        scores, losses, kept = zip(*self._run(self._evaluate, jobs, "Subspaces"), strict=True)
        not_kept = [number for number, packed in enumerate(kept) if packed is None]

        def gram_column(chosen: int) -> Array:
            """Return the weighted products of one candidate's errors with those of each."""
            number, place = divmod(chosen, len(batches[0]))
            votes = self.votes(batches[number]) if kept[number] is None else kept[number].unpack()
            errors = self._errors(votes[place]) * row_shares[:, None]
            jobs = [(batches[number], errors) for number in not_kept]
            again = iter(self._run(self._recomputed_products, jobs, "Selecting"))
            products = [_dot(packed.unpack(), errors) if packed else next(again) for packed in kept]
            # <V - Y, errors> = <V, errors> - <Y, errors>
            return np.concatenate(products) - errors[np.arange(len(y)), y].sum()

        path = greedy_weights(SquaredLoss(np.concatenate(losses), gram_column), max_votes, most)
        return np.concatenate(scores), path

    def votes(self, subspaces: list[Subspace]) -> Array:
        """Return out-of-fold votes as the ensemble counts them, (subspaces, rows, classes)."""
        return counted_votes(self._soft(subspaces), self.hard)

    def _soft(self, subspaces: list[Subspace]) -> Array:
        return np.array([self.data.held_out_votes(subspace) for subspace in subspaces])

    def _score(self, batch: list[Subspace]) -> Array:
        return score_votes(self.scoring, self.data, batch, self._soft(batch))

    def _evaluate(
        self, batch: list[Subspace], row_shares: Array, room: float
    ) -> tuple[Array, Array, Packed | None]:
        soft = self._soft(batch)
        votes = counted_votes(soft, self.hard)
        errors, packed = self._errors(votes), Packed.of(votes)
        return (
            score_votes(self.scoring, self.data, batch, soft),
            np.einsum("snc,snc,n->s", errors, errors, row_shares),
            packed if packed.nbytes <= room else None,
        )

    def _recomputed_products(self, batch: list[Subspace], errors: Array) -> Array:
        return _dot(self.votes(batch), errors)

    def _errors(self, votes: Array) -> Array:
        return votes - (self.data.y[:, None] == np.arange(len(self.data.classes)))

    def _batches(self, subspaces: list[Subspace]) -> list[list[Subspace]]:
        cells = len(self.data.y) * len(self.data.classes)
        return [subspaces[block] for block in row_blocks(len(subspaces), cells, 2**15)]

    def _run(self, function: Any, jobs: list[Any], title: str) -> list[Any]:
        n_jobs = self.n_jobs if len(jobs) > 1 else 1
        progress = title if self.verbose else None
        return run_jobs(function, jobs, n_jobs=n_jobs, progress=progress) if jobs else []


def _dot(votes: Array, errors: Array) -> Array:
    # einsum adds in one order, however many threads BLAS has in this worker.
    return np.einsum("sx,x->s", votes.reshape(len(votes), -1), errors.ravel())


def best_first(scores: Array, most: int | None) -> Array:
    """Return the indices of the top scores; ties go to the earlier, and NaN comes last."""
    return np.argsort(-scores, kind="stable")[:most]
