"""Checks of the four laws that every combiner obeys. A check's docstring is its remedy.

Each changes the data in a way that means nothing, and lets the answers move only a little.
"""

from dataclasses import replace

import numpy as np

from kfc_core.arrays import Array
from kfc_core.base import call_with
from kfc_core.testing.faults import require
from kfc_core.testing.samples import LEVELS, Sample, draw
from kfc_core.testing.trials import Answers, CombinerTrial

#: How far values may move on average, where the members err by 0.3 to 0.6; or the share of labels.
_LITTLE = 0.06


def _new_rows(trial: CombinerTrial) -> Sample:
    return draw(200, trial.n_classes, seed=4)


def _distance(trial: CombinerTrial, first: Array, other: Array) -> float:
    return float(np.mean(first != other if trial.classifies else np.abs(first - other)))


def _stays(trial: CombinerTrial, got: Answers, expected: Answers, when: str) -> None:
    """Require near answers, allowing for twice what another seed does to them."""
    moved = _distance(trial, got["predict"], expected["predict"])
    if moved > _LITTLE:
        seeded = [trial.answers(trial.train, _new_rows(trial), seed) for seed in range(4)]
        chance = max(_distance(trial, seeded[0]["predict"], found["predict"]) for found in seeded)
        require(moved <= _LITTLE + 2 * chance, f"Its answers move by {moved:.2f} {when}.")


def order_means_nothing(trial: CombinerTrial) -> None:
    """Let no training row count by its position: shuffle inner folds with random_state. If the
    rows are a sequence in time, learn from them in _partial_fit."""
    train, test, step = trial.train, _new_rows(trial), trial.step()

    def named(sample: Sample, order: int = 1) -> dict[str, Array]:
        return dict(
            list(zip("abcd", trial.read(step, sample).swapaxes(0, 1), strict=True))[::order]
        )

    levels = LEVELS if trial.category == "quantiles" else None
    call_with(step.fit, named(train), train.y, inputs=train.X, quantiles=levels)
    expected, got = ({"predict": step.predict(named(test, k), inputs=test.X)} for k in (1, -1))
    _stays(trial, got, expected, "with the named members in another order")
    if not hasattr(step, "partial_fit"):
        # Sorted by the first member's error, so that the first and the last rows are unlike.
        errors = train.P[:, 0] != train.y if trial.classifies else train.P[:, 0] - train.y
        rows = np.argsort(errors, kind="stable")
        for order in rows, rows[::-1]:
            _stays(trial, trial.answers(train[order], test), expected, "with the rows reordered")


def spelling_means_nothing(trial: CombinerTrial) -> None:
    """Use sample_weight in every sum and mean over the rows, so that a weight of 2 is the row
    twice."""
    if not trial.takes_weights or hasattr(trial.make(), "partial_fit"):
        return
    train, test = trial.train, _new_rows(trial)
    # The weights favour the rows on which the first member errs, so that they matter.
    errs = train.P[:, 0] != train.y if trial.classifies else train.P[:, 0] > train.y
    counts = 1 + 2 * errs
    repeated = trial.answers(train[np.repeat(np.arange(len(counts)), counts)], test)
    weighted = trial.answers(train, test, sample_weight=counts)
    _stays(trial, weighted, repeated, "between whole weights and repeated rows")


def copies_are_no_evidence(trial: CombinerTrial) -> None:
    """Keep a row's copies in one inner fold, and let no penalty fade with their number:
    kfc_core.numerics.effective_rows counts what the rows are worth."""
    train, test = trial.train, _new_rows(trial)
    copied = train[np.tile(np.arange(len(train.y)), 10)]
    answers = (trial.answers(rows, test)["predict"] for rows in (train, copied))
    once, tenfold = (_distance(trial, answer.T, test.y) for answer in answers)
    fault = (
        f"Its error on new rows grows from {once:.2f} to {tenfold:.2f} with ten copies of each row."
    )
    require(tenfold <= 1.25 * once + _LITTLE, fault)


def no_cliff(trial: CombinerTrial) -> None:
    """Let no exact equality, and no late decimal, decide an answer. Single precision is common."""
    train, test = trial.train, _new_rows(trial)

    def rounded(sample: Sample) -> Sample:
        floats = {name: part for name, part in sample.parts.items() if part.dtype.kind == "f"}
        return replace(sample, **{name: part.astype(np.float32) for name, part in floats.items()})

    got = trial.answers(rounded(train), rounded(test))
    _stays(trial, got, trial.answers(train, test), "when the numbers are rounded to float32")
