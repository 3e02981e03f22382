"""Grow a member of a KFC model rung by rung: gradient boosting, through the steps' protocols."""

import functools
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from kfc_core.arrays import Array
from kfc_core.data.splits import Split
from kfc_core.model import settings
from kfc_core.model.features.curves import FeatureList
from kfc_core.model.features.design import Design, MemberTable
from kfc_core.model.numeric import is_auto
from kfc_core.model.partitions.base import Partition, check_partition
from kfc_core.model.protocols import Fitter, GrowingFStepProtocol, GrowingKStepProtocol, Proposer
from kfc_core.model.target import Target
from kfc_core.model.validation import EarlyStopping

thread_pools = functools.cache(ThreadpoolController)
#: The rungs of a member that has no row to spare.
_RUNGS_UNCHECKED = 20


@dataclass
class Member:
    """A grown member. Its scores are ``baseline`` + ``factor`` · the target's scale · its rungs.

    Attributes
    ----------
    partitions, rungs : lists
        Each partition, and the models in its clusters.
    global_rungs : list
        The steps of the global model.
    rounds : (int, int)
        The proposals that led to it: coarse ones, then fine ones.
    held_out_scores, mean_score : (outputs, held-out rows) and (outputs,)
    """

    features: FeatureList
    baseline: Array
    factor: float
    rounds: tuple[int, int]
    held_out_scores: Array
    mean_score: Array
    partitions: list[Partition] = field(default_factory=list)
    rungs: list[Any] = field(default_factory=list)
    global_rungs: list[Any] = field(default_factory=list)


class Growth:
    """A member while it grows. ``Y``, ``weights`` and ``groups`` follow the rows of its table."""

    def __init__(
        self,
        target: Target,
        table: MemberTable,
        Y: Array,
        weights: Array,
        groups: Array | None,
        proposer: Proposer,
        fitter: Fitter,
    ) -> None:
        self.target, self.table, self.proposer, self.fitter = target, table, proposer, fitter
        self.Y, self.weights, n = Y, weights.astype(np.float32), table.n_train
        self.baseline = target.loss.baseline(Y[:, :n], weights[:n])
        self.scores = np.tile(self.baseline.astype(Y.dtype)[:, None], Y.shape[1])
        held_out = Y[:, n:], self.scores[:, n:], weights[n:], None if groups is None else groups[n:]
        self.stopping = EarlyStopping(target.loss, *held_out)
        self.steps: list[tuple[Partition | None, Any]] = []
        self.rounds, self.factor = [0, 0], 1.0

    def add_rungs(self, most: int, *, fine: bool) -> None:
        """Take up to ``most`` proposals, and keep those up to where the held-out loss is low."""
        n, stopping = self.table.n_train, self.stopping
        Y, weights, scale = self.Y[:, :n], self.weights[:n], self.Y.dtype.type(self.target.scale)
        scores, steps, kept = self.scores, self.steps, len(self.steps)
        stopping.start(scores[:, n:], fine)
        derivatives = self.target.derivatives(Y, scores[:, :n], weights)
        for count in range(1, most + 1 if len(self.table.ranked) else 0):
            if (proposal := self.proposer.propose(*derivatives, fine)) is None:
                break
            if proposal.partition is not None:
                check_partition(proposal.partition)
            step = self.fitter.step(proposal, *derivatives)
            if step.change is not None:
                scores = scores + scale * step.change
                steps.append((proposal.partition, step.rung))
                derivatives = self.target.derivatives(Y, scores[:, :n], weights)
            self.proposer.observe(proposal, step, stopping.observe(scores[:, n:]))
            if stopping.keeps:
                self.scores, kept, self.rounds[fine] = scores, len(steps), count
            elif stopping.stops:
                break
        # A partition that was asked for stays, even if it adds nothing.
        dropped = [step for step in steps[kept:] if step[0] is not None and step[0].is_given]
        steps[kept:] = [(partition, rung.times(0)) for partition, rung in dropped]

    def member(self) -> Member:
        """Return the member as it stands, with its baseline balanced on all its rows."""
        start = self.baseline.astype(self.Y.dtype)[:, None]
        scores = start + self.factor * (self.scores - start)
        weights = self.weights.astype(np.float64)
        shift = self.target.loss.balance(self.Y, scores, weights)
        mean = np.average(scores, axis=1, weights=weights) + shift
        rounds = self.rounds[0], self.rounds[1]
        fair = self.stopping.fair_scores
        member = Member(self.table.listed, self.baseline + shift, self.factor, rounds, fair, mean)
        places: dict[int, int] = {}
        for partition, rung in self.steps:
            if partition is None:
                member.global_rungs.append(rung)
            elif id(partition) in places:
                member.rungs[places[id(partition)]] = member.rungs[places[id(partition)]].plus(rung)
            else:
                places[id(partition)] = len(member.rungs)
                member.partitions.append(partition)
                member.rungs.append(rung)
        return member


@dataclass(frozen=True)
class Shared:
    """What the members of one fit share. ``Y`` is (outputs, rows), and ``groups`` are numbers."""

    kstep: GrowingKStepProtocol
    fstep: GrowingFStepProtocol
    design: Design
    target: Target
    max_rungs: int
    Y: Array
    weights: Array
    groups: Array | None

    def grow(self, name: str, split: Split, seed: int, like: Member | None) -> Member:
        """Grow one member on its split of the table. This is one job, and may run in a worker.

        With no held-out rows, it takes the rounds and the factor of the member that it is ``like``.
        """
        rows, n = np.concatenate(split), len(split[0])
        n_fine = min(settings.FINE_RUNGS, self.max_rungs // 4)
        rounds = self.max_rungs - n_fine, n_fine
        if n == len(rows):
            rounds = like.rounds if like else (min(_RUNGS_UNCHECKED, self.max_rungs), 0)
        units = np.arange(len(self.weights)) if self.groups is None else self.groups
        # One BLAS thread: these products are small, and the model must not depend on n_jobs.
        with thread_pools().limit(limits=1, user_api="blas"):
            table = self.design.table(
                self.Y, self.weights, units, split, np.random.default_rng(seed)
            )
            steps = self.kstep.proposer(name, table), self.fstep.fitter(table, self.max_rungs)
            groups = None if self.groups is None else self.groups[rows]
            Y = self.Y.take(rows, axis=1)
            growth = Growth(self.target, table, Y, self.weights[rows], groups, *steps)
            growth.add_rungs(rounds[0], fine=False)
            growth.add_rungs(rounds[1], fine=True)
            if like:
                growth.factor = like.factor
            elif n < len(rows) and len(Y) > 1:
                growth.factor = growth.stopping.calibration(growth.scores[:, n:], growth.baseline)
            return growth.member()


def rung_budget(max_rungs: Any, fstep: Any, n_outputs: int) -> int:
    """Return the most rungs of a member. By default, smaller steps get more."""
    if not is_auto(max_rungs):
        return int(max_rungs)
    rate: Any = getattr(fstep, "learning_rate", "auto")
    slowness = 1 if is_auto(rate) else min(max(settings.LEARNING_RATE / rate, 1), 100)
    return round(settings.MAX_RUNGS * slowness / n_outputs**settings.OUTPUT_DISCOUNT)
