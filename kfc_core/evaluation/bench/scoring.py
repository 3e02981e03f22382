"""Fit one combiner on a table's out-of-fold predictions, and score it on the test rows."""

import copy
import time
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.base import clone

from kfc_core.arrays import Array, Rows
from kfc_core.combining.cstep import CStep
from kfc_core.combining.predictions import member_names, side_by_side
from kfc_core.data.labels import as_labels, encode_votes
from kfc_core.evaluation.bench.predictions import MemberPredictions, numeric_inputs
from kfc_core.evaluation.precomputed import read_precomputed

#: Each task's metrics. All are losses, so that they can be compared as ratios.
METRICS = {"classification": ("log_loss", "error_rate"), "regression": ("rmse", "mae")}
#: The least probability that the log loss counts, so that it stays finite.
_LEAST_PROBABILITY = 1e-15


class Scorer:
    """Holds one table's checked predictions: the training rows, and then the test rows."""

    def __init__(self, table: MemberPredictions, task: str) -> None:
        self.table, self.task = table, task
        names = [member_names(part) for part in (table.P_train, table.P_test)]
        if names[0] != names[1]:
            raise ValueError(f"P_train has the members {names[0]}, and P_test {names[1]}.")
        P = [as_labels(side_by_side(part)) for part in (table.P_train, table.P_test)]
        y = [as_labels(part) for part in (table.y_train, table.y_test)]
        if len(P[0]) != len(y[0]):
            raise ValueError(f"P_train has {len(P[0])} rows, and y_train {len(y[0])}.")
        given, self.y = read_precomputed(np.concatenate(P), np.concatenate(y), task)
        self.classes = given.classes
        self.rows = slice(len(y[0])), slice(len(y[0]), None)
        self.parts = [replace(given, P=given.P[rows]) for rows in self.rows]

    @cached_property
    def inputs(self) -> tuple[Rows, Rows]:
        """The numeric inputs of the training and the test rows, or two Nones."""
        return numeric_inputs(self.table)

    def combiner(self, cstep: CStep) -> dict[str, float]:
        """Return a combiner's losses by metric, and the ``seconds`` of its fit and its answers."""
        # Copies, so that a combiner that writes to its input spoils no other.
        P, P_test = (part.P.copy() for part in self.parts)
        inputs, new = copy.deepcopy(self.inputs) if cstep.needs_inputs else (None, None)
        y, start = self.y[self.rows[0]].copy(), time.perf_counter()
        fitted = clone(cstep).fit(P, y, classes=self.classes, inputs=inputs)
        answers, proba = fitted.predict(P_test, inputs=new), None
        if self.classes is not None and hasattr(fitted, "predict_proba"):
            proba = fitted.predict_proba(P_test, inputs=new)
        return {"seconds": time.perf_counter() - start} | self._losses(1, answers, proba)

    def best_member(self) -> dict[str, float]:
        """Return by metric the test loss of the member that is best on the training rows."""
        own, test = (list(self._member_losses(part)) for part in (0, 1))
        return {
            metric: test[np.argmin([losses[metric] for losses in own])][metric]
            for metric in METRICS[self.task]
        }

    def resolution(self) -> float:
        """Return the least loss that a ratio counts, so that one perfect score decides no mean.

        For classification that is half an error, or half a nat, in all the test rows.
        """
        y = self.y[self.rows[1]]
        if self.classes is None:
            return 1e-12 * float(np.abs(y).max() or 1)
        return 0.5 / len(y)

    def _member_losses(self, part: int) -> Any:
        given = self.parts[part]
        answers = given.read("values" if self.classes is None else "labels")
        proba = None if self.classes is None else given.read("probabilities")
        for member in range(answers.shape[1]):
            yield self._losses(
                part, answers[:, member], proba if proba is None else proba[:, member]
            )

    def _losses(self, part: int, answers: Array, proba: Array | None) -> dict[str, float]:
        y = self.y[self.rows[part]]
        if self.classes is None:
            errors = np.abs(answers - y)
            return {"rmse": float(np.sqrt(np.mean(errors**2))), "mae": float(errors.mean())}
        losses = {"error_rate": float(np.mean(answers != y))}
        if proba is not None:
            true = proba[np.arange(len(y)), encode_votes(y, self.classes)[0]]
            losses["log_loss"] = float(-np.log(np.maximum(true, _LEAST_PROBABILITY)).mean())
        return losses
