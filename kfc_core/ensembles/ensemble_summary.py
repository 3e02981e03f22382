"""What each member of a fitted ensemble scores out of fold, and what it adds."""

import copy
import html
from typing import Any

import numpy as np
import pandas as pd

from kfc_core.arrays import Array
from kfc_core.combining.scores import score_columns
from kfc_core.data.rows import take_rows
from kfc_core.data.splits import training_folds
from kfc_core.ensembles.residuals import refitted_answers


class NotedFrame(pd.DataFrame):
    """A frame that prints the sentences in ``attrs["notes"]`` below itself."""

    @property
    def _constructor(self) -> type:
        return NotedFrame

    def __repr__(self) -> str:
        return "\n".join([super().__repr__(), *self.attrs.get("notes", ())])

    def _repr_html_(self) -> str | None:
        notes = (f"<p>{html.escape(note)}</p>" for note in self.attrs.get("notes", ()))
        return (table := super()._repr_html_()) and table + "".join(notes)


def summary(model: Any) -> pd.DataFrame:
    """Return the table that ``EnsembleClassifier.summary`` describes."""
    classes, P, held = getattr(model, "classes_", None), model.oof_predictions_, model._held_out_
    names = ["rmse", "r2"] if classes is None else ["log_loss", "roc_auc", "accuracy"]
    table = NotedFrame(
        np.nan,
        pd.Index(model.member_names_, name="member"),
        [*names, "weight", "loss_increase", "seconds"],
    )
    table["seconds"] = model.fit_seconds_
    table["weight"] = _weights(model.cstep_.strategy_, len(table))
    table.attrs["notes"] = notes = [
        f"{name!r} is not cached, and is fitted each time: {why}."
        for name, why in zip(model.member_names_, model._why_uncached_, strict=True)
        if why
    ]
    if P is None or held is None:
        notes.append("Scores need folds: set refit=False, or combiner='hedged_stacking'.")
        return table
    members, (_, y, weights, _) = np.arange(len(table)), held
    scores = score_columns(P, y, weights, classes)
    if classes is None:
        scores["rmse"] = np.array([_loss(column, y, weights, None) for column in P.T])
    table[names] = pd.DataFrame(scores, table.index, names, dtype=float)
    if len(members) > 1:
        whole, *without = _combined_losses(model, [members, *map(members.__ne__, members)])
        table["loss_increase"] = np.subtract(without, whole)
    return table


def _weights(combiner: Any, n_members: int) -> Any:
    weights: Any = getattr(combiner, "coef_", getattr(combiner, "weights_", None))
    if weights is None:
        weights = getattr(getattr(combiner, "meta_model_", None), "coef_", None)
        weights = weights[0] if getattr(weights, "shape", ()) == (1, n_members) else weights
    if weights is None and hasattr(combiner, "weights"):
        given = np.ones(n_members) if combiner.weights is None else np.asarray(combiner.weights)
        weights = given / given.sum() if given.ndim == 1 else None
    return weights if np.shape(weights) == (n_members,) else np.nan


def _loss(answer: Array, y: Array, weights: Array | None, classes: Array | None) -> float:
    """Return the RMSE of values, the log loss of probabilities, or the error rate of labels."""
    if classes is None:
        return float(np.sqrt(np.average((answer - y) ** 2, weights=weights)))
    if answer.ndim == 1:
        return float(np.average(answer != y, weights=weights))
    return float(score_columns(answer[:, None], y, weights, classes)["log_loss"][0])


def _combined_losses(model: Any, subsets: list[Array]) -> list[float]:
    """Return the combiner's loss on each subset of the members, all on the same folds."""
    classes, P = getattr(model, "classes_", None), model.oof_predictions_
    inputs, y, weights, groups = model._held_out_
    stratify = classes is not None
    folds = training_folds(5, P, y, groups, weights, stratify=stratify, random_state=0)
    if not folds.splits:
        return [np.nan] * len(subsets)
    # Shares of votes are no probabilities to take a log loss of.
    method = "predict_proba" if P.ndim == 3 and hasattr(model, "predict_proba") else "predict"
    losses = []
    for subset in subsets:
        cstep = copy.copy(model.cstep_)
        if np.shape(fixed := getattr(model.cstep_.strategy_, "weights", ())) == P.shape[1:2]:
            if not (left := np.asarray(fixed)[subset]).any():
                losses.append(np.nan)
                continue
            cstep.combiner_params = {**(cstep.combiner_params or {}), "weights": left}
        parts = [
            refitted_answers(cstep, method, P[:, subset], y, split, weights, groups, inputs)
            for split in folds.splits
        ]
        answer = folds.gather(parts)
        losses.append(_loss(answer, y[folds.rows], take_rows(weights, folds.rows), classes))
    return losses
