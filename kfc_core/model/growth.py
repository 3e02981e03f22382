"""Grow the members of a KFC model, rung by rung, through the optional part of the protocols."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from kfc_core.arrays import Array, Rows
from kfc_core.data.splits import Split
from kfc_core.model import settings
from kfc_core.model.features.design import Design
from kfc_core.model.local_models.target import Target
from kfc_core.model.stopping import Judge
from kfc_core.protocols import Fitter, GrowingFStepProtocol, GrowingKStepProtocol, Proposer

thread_pools = functools.cache(ThreadpoolController)


@dataclass(frozen=True)
class Member:
    """A member so far: its rungs, their partitions, and its scores for its rows, (outputs, rows).

    ``turns`` counts the proposals that led to them: coarse ones, then fine ones. ``factor``
    multiplies the sum of the finished member's rungs.
    """

    baseline: Array
    scores: Array
    rungs: list[Any] = field(default_factory=list)
    partitions: list[Any] = field(default_factory=list)
    turns: tuple[int, int] = (0, 0)
    factor: float = 1.0

    def then(self, partition: Any, rung: Any, change: Array | None, fine: bool) -> "Member":
        """Return the member one turn later."""
        turns = self.turns[0] + (not fine), self.turns[1] + fine
        if change is None:
            return Member(self.baseline, self.scores, self.rungs, self.partitions, turns)
        partitions = self.partitions if partition is None else [*self.partitions, partition]
        return Member(self.baseline, self.scores + change, [*self.rungs, rung], partitions, turns)


def rung_budget(max_rungs: int | str, n_outputs: int) -> int:
    """Return the most rungs of a member."""
    if isinstance(max_rungs, str):
        return round(settings.MAX_RUNGS / n_outputs**settings.OUTPUT_DISCOUNT)
    return int(max_rungs)


@dataclass(frozen=True)
class Growth:
    """What the members of a round share.

    ``Y`` is (outputs, rows). ``units`` numbers the rows' groups, if there are any.
    """

    kstep: GrowingKStepProtocol
    fstep: GrowingFStepProtocol
    design: Design
    target: Target
    max_rungs: int
    Y: Array
    weights: Array
    units: Array | None

    def member(
        self, X: Rows, index: int, name: str, split: Split, like: Member | None
    ) -> tuple[Member, Array]:
        """Grow one member on its split of the table. This is one job, and may run in a worker.

        It returns the member, with fair scores for its held-out rows alone, and its mean score.
        With no held-out rows, it takes the turns and the factor of the member that it is ``like``.
        """
        rows, n, loss = np.concatenate(split), len(split[0]), self.target.loss
        Y, weights = self.Y.take(rows, axis=1), self.weights[rows]
        baseline = loss.baseline(Y[:, :n], weights[:n])
        member = Member(baseline, np.tile(baseline.astype(Y.dtype)[:, None], len(rows)))
        units = None if self.units is None else self.units[split[1]]
        judge = Judge(loss, Y[:, n:], member.scores[:, n:], weights[n:], units)
        turns, factor = (None, 1.0) if like is None else (like.turns, like.factor)
        if len(split[1]):
            most = min(self.max_rungs, n)  # a table supports no more rungs than it has rows
            n_fine = min(settings.FINE_RUNGS, int(settings.FINE_SHARE * most))
            turns = most - n_fine, n_fine
        # One BLAS thread: these products are small, and the model must not depend on n_jobs.
        with thread_pools().limit(limits=1, user_api="blas"):
            table = self.design.table(X, index, rows)
            if len(table.even):
                steps = self.kstep.proposer(name, table), self.fstep.fitter(table, self.max_rungs)
                turns = turns or (min(settings.RUNGS_UNCHECKED, self.max_rungs), 0)
                member = self._grow(member, *steps, judge, Y[:, :n], weights[:n], turns)
            if len(Y) > 1 and len(split[1]):
                factor = judge.calibration(member.scores[:, n:], baseline)
            scores = factor * member.scores + (1 - factor) * baseline.astype(Y.dtype)[:, None]
            shift = loss.balance(Y, scores, weights)
            mean = np.average(scores, axis=1, weights=weights) + shift
        done = replace(member, baseline=baseline + shift, scores=judge.fair_scores, factor=factor)
        return done, mean

    def _grow(
        self,
        member: Member,
        proposer: Proposer,
        fitter: Fitter,
        judge: Judge,
        Y: Array,
        weights: Array,
        turns: Sequence[int],
    ) -> Member:
        """Add coarse rungs and then fine ones, each until the held-out loss stops falling."""
        n, weights = len(weights), weights.astype(np.float32)
        scale = Y.dtype.type(self.target.scale)
        for fine, most in zip((False, True), turns, strict=True):
            judge.start(member.scores[:, n:], fine)
            kept = member
            for _ in range(most):
                descent, hessian = self.target.derivatives(Y, member.scores[:, :n], weights)
                proposal = proposer.propose(descent, hessian, fine)
                step = fitter.step(proposal, descent, hessian)
                change = None if step.change is None else scale * step.change
                member = member.then(proposal.partition, step.rung, change, fine)
                proposer.observe(proposal, step, judge.observe(member.scores[:, n:]))
                if judge.keeps:
                    kept = member
                if judge.stops:
                    break
            member = kept
        return member
