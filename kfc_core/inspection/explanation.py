"""How a KFC model came to each prediction."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from kfc_core.arrays import Array, Rows
from kfc_core.features.scaler import spread_rows
from kfc_core.folds.rows import count_rows
from kfc_core.inputs.labels import encode_votes
from kfc_core.local_models.fstep import FStep
from kfc_core.numerics.blocks import row_blocks

MOST_CELLS = 250_000_000


@dataclass(frozen=True, eq=False)
class Explanation:
    """One row's prediction, taken apart. Each series and column is named after a divergence.

    Attributes
    ----------
    prediction
        The model's label or value.
    agreement : float
        For classes, the share of the members that predict that label. For values, 1 / (1 + the
        members' variance / the training targets' variance).
    clusters : dict of str to tuple of int
        The row's cluster on each rung.
    member_predictions : Series
    label
        The class that the scores are for; None for regression.
    contributions : DataFrame or None
        A row for each of the user's columns, measured from the column's mean. None, like the next
        two, unless the local models are linear.
    intercepts : Series or None
    scores : Series or None
        ``contributions.sum() + intercepts``: the value before any clipping, the log odds of
        ``label`` against the other class, or its softmax score among three or more.
    """

    prediction: Any
    agreement: float
    clusters: dict[str, tuple[int, ...]]
    member_predictions: pd.Series
    label: Any
    contributions: pd.DataFrame | None
    intercepts: pd.Series | None
    scores: pd.Series | None


@dataclass(frozen=True, eq=False, repr=False)
class Explanations(Sequence[Explanation]):
    """A sequence with one `Explanation` per row, which also holds them all as arrays.

    ``contributions`` has shape (rows, members, columns); ``member_predictions``, ``intercepts``
    and ``scores`` (rows, members); ``clusters`` maps each member to (rows, rungs). ``row_index``
    is the index of a pandas table.
    """

    member_names: list[str]
    column_names: list[Any]
    predictions: Array
    agreement: Array
    clusters: dict[str, Array]
    member_predictions: Array
    labels: Array | None
    row_index: pd.Index | None = None
    contributions: Array | None = None
    intercepts: Array | None = None
    scores: Array | None = None

    def __len__(self) -> int:
        return len(self.predictions)

    def __repr__(self) -> str:
        return f"<Explanations of {len(self)} rows by {', '.join(self.member_names)}>"

    def __getitem__(self, row: Any) -> Any:
        if isinstance(row, slice):
            return [self[one] for one in range(len(self))[row]]

        def by_member(values: Array | None) -> Any:
            return None if values is None else pd.Series(values[row], self.member_names)

        terms = self.contributions
        return Explanation(
            self.predictions[row],
            float(self.agreement[row]),
            {name: tuple(np.ravel(labels[row]).tolist()) for name, labels in self.clusters.items()},
            by_member(self.member_predictions),
            None if self.labels is None else self.labels[row],
            None
            if terms is None
            else pd.DataFrame(terms[row].T, self.column_names, self.member_names),
            by_member(self.intercepts),
            by_member(self.scores),
        )

    def to_frame(self) -> pd.DataFrame:
        """Return the contributions, averaged over the members, as (rows, the user's columns)."""
        if self.contributions is None:
            raise ValueError("Contributions need linear local models.")
        return pd.DataFrame(self.contributions.mean(axis=1), self.row_index, self.column_names)


def explain(model: Any, table: Rows, label: Any) -> Explanations:
    """Explain a fitted KFC model's predictions for a raw table."""
    model._check_new(table)
    if (cells := count_rows(table) * model.n_features_in_ * len(model.member_names_)) > MOST_CELLS:
        raise ValueError(
            f"explain has a limit of {MOST_CELLS:,} contributions (rows times columns times "
            f"members), and these rows need {cells:,}. Explain fewer rows at a time."
        )
    X = model.encoder_.transform(table)
    predictions, clusters = model.predict(table), dict(model.kstep_.predict(X))
    members = np.asarray(model.fstep_.predict(X, clusters))
    classes, labels, outputs = getattr(model, "classes_", None), None, np.zeros(len(members), int)
    if classes is None:
        if label is not None:
            raise ValueError("label chooses a class, and a regressor has none.")
        scale = model.fstep_.fitted_.target.scale if isinstance(model.fstep_, FStep) else 1.0
        agreement = 1 / (1 + members.var(axis=1) / scale**2)
    else:
        agreement = (members == predictions[:, None]).mean(axis=1)
        # Where the combiner abstains, the first member's label is explained.
        labels = np.where(np.isin(predictions, classes), predictions, members[:, 0])
        chosen = encode_votes(labels if label is None else [label], classes)[0]
        if chosen.min() < 0:
            raise ValueError(f"label must be one of {classes.tolist()}, got {label!r}.")
        outputs = np.broadcast_to(chosen, len(members)).astype(int)
        labels = classes[outputs]
    names = model.member_names_, model.encoder_.input_names()
    index = table.index if isinstance(table, pd.DataFrame) else None
    found = Explanations(*names, predictions, agreement, clusters, members, labels, index)
    split = _split(model, X, clusters, outputs)
    if split is None:
        return found
    terms, intercepts = split
    return replace(
        found, contributions=terms, intercepts=intercepts, scores=terms.sum(2) + intercepts
    )


def importances(model: Any, X: Rows, y: Array, weights: Array | None) -> Array | None:
    """Return each column's share of the absolute contributions, on a sample of training rows."""
    if not isinstance(model.fstep_, FStep):
        return None
    rows = np.arange(len(y)) if weights is None else np.flatnonzero(weights)
    rows = rows[spread_rows(len(rows), int(np.clip(10**6 // X.shape[1], 20, 300)))]
    classes = getattr(model, "classes_", None)
    outputs = np.zeros(len(rows), int) if classes is None else encode_votes(y[rows], classes)[0]
    split = _split(model, X[rows], model.kstep_.predict(X[rows]), outputs)
    if split is None:
        return None
    terms = split[0].mean(axis=1)
    sizes = np.abs(terms if classes is not None else terms - terms.mean(axis=0)).mean(axis=0)
    return sizes / (sizes.sum() or 1)


def _split(model: Any, X: Rows, clusters: Any, outputs: Array) -> tuple[Array, Array] | None:
    """Return (rows, members, the user's columns) contributions and (rows, members) intercepts."""
    fstep = model.fstep_
    if not isinstance(fstep, FStep):
        return None
    labels = fstep.stack(clusters, X.shape[0], fstep.fitted_.depth)
    owners = sparse.eye_array(model.n_features_in_, format="csr")[model.encoder_.sources_]
    terms = np.empty((X.shape[0], labels.shape[1], model.n_features_in_))
    intercepts = np.empty(terms.shape[:2])
    for rows in row_blocks(X.shape[0], labels.shape[1] * X.shape[1], cells=2**19):
        block = fstep.fitted_.contributions(X[rows], labels[..., rows], outputs[rows])
        if block is None:
            return None
        summed = block[0].reshape(-1, X.shape[1]) @ owners
        terms[rows] = summed.reshape(*block[1].shape, -1).transpose(1, 0, 2)
        intercepts[rows] = block[1].T
    return terms, intercepts
