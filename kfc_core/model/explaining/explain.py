"""Take a fitted KFC model's predictions apart."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from kfc_core.arrays import Array, Rows
from kfc_core.data.frames import as_table, columns_of, is_frame
from kfc_core.data.labels import encode_votes
from kfc_core.data.rows import count_rows
from kfc_core.model.explaining.contributions import explainer_of
from kfc_core.model.explaining.explanations import Explanations
from kfc_core.numerics.blocks import dense
from kfc_core.numerics.jobs import map_rows

MOST_CONTRIBUTIONS = 250_000_000


def explain(model: Any, table: Rows, label: Any) -> Explanations:
    """Explain a fitted KFC model's predictions for a raw table."""
    n_terms = count_rows(table) * model.n_features_in_ * len(model.member_names_)
    if n_terms > MOST_CONTRIBUTIONS:
        raise ValueError(
            f"explain has a limit of {MOST_CONTRIBUTIONS:,} contributions (rows times columns "
            f"times members), and these rows need {n_terms:,}. Explain fewer rows at a time."
        )
    X, classes = model._encode(table, model.kstep_), getattr(model, "classes_", None)
    if classes is None and label is not None:
        raise ValueError("label chooses a class, and a regressor has none.")
    explainer, needs, combiner, given = explainer_of(model), model._needs_, model, table
    if explainer is None:
        clusters, members = _run_steps(model.kstep_, model.fstep_.predict, X)
    else:
        clusters, scores = _run_steps(model.kstep_, model.fstep_.scores, X)
        P = explainer.target.predictions(scores.T).T
        members = P[..., 0] if classes is None else classes[P.argmax(axis=2)]
        averages = not (needs.out_of_fold or needs.inputs or "labels" in needs.reads)
        if averages and model.fstep is None:  # then the members need not predict again
            combiner, given = model.cstep_, members if classes is None else P
    predictions, rows = combiner.predict(given), np.arange(len(members))
    proba = combiner.predict_proba(given) if hasattr(model, "predict_proba") else None

    by_row = classes is not None and label is None and len(classes) != 2
    codes, labels = np.zeros_like(rows), None
    if classes is None:
        agreement = 1 / (1 + np.square(members.std(axis=1) / model._target_deviation_))
    else:
        agreement = (members == predictions[:, None]).mean(axis=1)
        # Where the combiner abstains, the first member's label is explained.
        predicted = np.where(np.isin(predictions, classes), predictions, members[:, 0])
        wanted = predicted if by_row else classes[1:] if label is None else [label]
        codes += encode_votes(wanted, classes)[0]
        if codes.min() < 0:
            raise ValueError(f"label must be one of {classes.tolist()}, got {label!r}.")
        labels = classes[codes]
    names = model.member_names_, model.encoder_.input_names()
    index = table.index if isinstance(table, pd.DataFrame) else None
    found = Explanations(*names, predictions, agreement, clusters, members, labels, index)
    found = replace(
        found, by_row=by_row, probabilities=None if proba is None else proba[rows, codes]
    )
    if explainer is None:
        return found

    two = classes is not None and len(classes) == 2
    outputs, weights = 0 * codes if two else codes, _weights(model)
    terms, baselines = explainer.contributions(X, scores.T, outputs), explainer.baselines.T[outputs]
    if two and not codes[0]:  # the one score is the log odds of the second class
        terms, baselines = -terms, -baselines
    totals = terms.sum(axis=2) + baselines
    # The members are combined after the link and the clipping, so not into their mean score.
    mean = exact = np.average(totals, 1, weights)
    with np.errstate(all="ignore"):
        if classes is None:
            exact = _link(explainer.target.loss.inverse_link, predictions, mean)
        elif proba is not None and "probabilities" in needs.reads:
            level = np.average(logsumexp(scores, axis=2), 1, weights)
            exact = np.log(proba[rows, codes]) + (-np.log(proba[rows, 1 - codes]) if two else level)
    data = _as_frame(as_table(table)).set_axis(names[1], axis=1)
    found = replace(found, contributions=terms, intercepts=baselines, scores=totals, data=data)
    return replace(found, model_scores=np.where(np.isfinite(exact), exact, mean), weights=weights)


def _run_steps(kstep: Any, read: Callable[..., Array], X: Rows) -> tuple[dict[str, Array], Array]:
    """Return each member's clusters, in int16 where they fit, and what ``read`` makes of them."""
    clusters: dict[str, list[Array]] = {}
    outputs = []
    for block, found in map_rows(lambda block: (block, kstep.predict(block)), X):
        outputs.append(read(block, found))
        for name, labels in found.items():
            fits = np.asarray(labels).dtype.kind in "iu" and np.abs(labels).max(initial=0) < 2**15
            clusters.setdefault(name, []).append(np.asarray(labels, np.int16 if fits else None))
    return {name: np.concatenate(part) for name, part in clusters.items()}, np.concatenate(outputs)


def _weights(model: Any) -> Array | None:
    """Return the combiner's weights, if it is a weighted mean of the members."""
    weights = np.asarray(getattr(getattr(model.cstep_, "strategy_", None), "weights_", None))
    fit = weights.shape == (len(model.member_names_),) and weights.min() >= 0 and weights.any()
    return weights / weights.sum() if fit else None


def _link(inverse_link: Callable[[Array], Array], values: Array, guesses: Array) -> Array:
    """Return the scores that give these values, by bisection; NaN where there is none."""
    if np.array_equal(inverse_link(values[None])[0], values):
        return values
    scores, step = guesses[None].copy(), 2**10 * (1 + np.abs(guesses))
    for _ in range(64):
        step /= 2
        scores += np.copysign(step, values - inverse_link(scores))
    return np.where(np.isclose(inverse_link(scores), values, atol=0), scores, np.nan)[0]


def _as_frame(table: Rows) -> pd.DataFrame:
    if isinstance(table, pd.DataFrame):
        return table.copy()
    cells = dict(enumerate(columns_of(table))) if is_frame(table) else dense(table)
    return pd.DataFrame(cells, copy=True)
