"""What ``explain`` returns."""

import html
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from kfc_core.arrays import Array


class Printed:
    """Prints as a table and some text below it, or in a notebook as HTML."""

    def _printed(self) -> tuple[pd.DataFrame, str]:
        raise NotImplementedError

    def __repr__(self) -> str:
        return "\n\n".join(map(str, self._printed())).rstrip()

    def _repr_html_(self) -> str:
        table, text = self._printed()
        parts = f"{table._repr_html_() or ''}<pre>{html.escape(text)}</pre>"
        # These classes keep a notebook from reading dollar signs as mathematics.
        return f'<div class="tex2jax_ignore mathjax_ignore">{parts}</div>'


@dataclass(frozen=True, eq=False, repr=False)
class Explanation(Printed):
    """One row of `Explanations`.

    Attributes
    ----------
    prediction, agreement, clusters, label, probability, model_score, weights
        As in `Explanations`, for this row.
    member_predictions, intercepts, scores, data, contributions
        The same, as Series; ``contributions`` is a frame of the user's columns by the members.
    """

    prediction: Any
    agreement: float
    clusters: dict[str, tuple[int, ...]]
    member_predictions: pd.Series
    label: Any
    contributions: pd.DataFrame | None
    intercepts: pd.Series | None
    scores: pd.Series | None
    data: pd.Series | None = None
    probability: float | None = None
    model_score: float | None = None
    weights: Array | None = None

    @property
    def baseline(self) -> float:
        """The model's mean score on the training rows."""
        return float(_mean(self.intercepts, self.weights, axis=0))

    def to_series(self) -> pd.Series:
        """Return the model's contributions, by column: this row of `Explanations.to_frame`."""
        total = None if self.model_score is None else self.model_score - self.baseline
        terms = adding_up(_mean(self.contributions, self.weights, axis=1), total)
        return pd.Series(terms, getattr(self.contributions, "index", None), name="contribution")

    def _printed(self) -> tuple[pd.DataFrame, str]:
        line = f"Predicted {displayed(self.prediction)}, agreement {self.agreement:.2f}"
        if self.contributions is None:
            return self.member_predictions.to_frame("prediction"), line
        terms, of_label = self.to_series(), "" if self.label is None else f" of {self.label}"
        values = "" if self.data is None else self.data.map(displayed)
        table = terms.to_frame().assign(value=values).iloc[np.argsort(-terms.abs().to_numpy())]
        total = self.baseline + terms.sum()
        sums = f"{displayed(self.baseline)} + contributions = {displayed(total)}"
        return table, f"Score{of_label}: baseline {sums}\n{line}"


@dataclass(frozen=True, eq=False, repr=False)
class Explanations(Printed, Sequence[Explanation]):
    """What ``explain`` returns: one `Explanation` per row, and all of them as arrays.

    A contribution estimates a column's interventional Shapley value (Lundberg and Lee, 2017): what
    its value adds to the row's score, compared with the values of the training rows. The score is
    the prediction; its logarithm, under a loss with a log link; or a class's log odds, or softmax
    score among three or more. Only linear local models have scores and contributions.

    Attributes
    ----------
    member_names, column_names : list
        The divergences, and the user's columns.
    predictions, agreement : array of shape (rows,)
        The model's labels, and the share of the members that predict them. For regression, its
        values, and 1 / (1 + the members' variance / the training targets' variance).
    clusters, member_predictions : dict of arrays of shape (rows, rungs), and (rows, members)
        Each member's clusters, and its labels or values.
    labels, probabilities, by_row : arrays of shape (rows,) or None, and bool
        The class that each row's scores are for; its probability; and whether it is the row's own.
    row_index, data : Index and DataFrame, or None
        The index of a pandas table, and a copy of the explained rows.
    contributions, intercepts, scores : arrays of shape (rows, members, [columns]), or None
        Each member's contributions; its mean score on the training rows; and the sum of those.
    model_scores, weights : array of shape (rows,) and (members,), or None
        The scores that give the model's own answers, and the combiner's weights of the members.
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
    by_row: bool = False
    data: pd.DataFrame | None = None
    probabilities: Array | None = None
    model_scores: Array | None = None
    weights: Array | None = None

    def __len__(self) -> int:
        return len(self.predictions)

    def __getitem__(self, row: Any) -> Any:
        if isinstance(row, slice):
            return [self[index] for index in range(len(self))[row]]

        def by_member(values: Array | None) -> Any:
            return None if values is None else pd.Series(values[row], self.member_names)

        terms, names = self.contributions, (self.column_names, self.member_names)
        return Explanation(
            self.predictions[row],
            float(self.agreement[row]),
            {name: tuple(np.ravel(labels[row]).tolist()) for name, labels in self.clusters.items()},
            by_member(self.member_predictions),
            None if self.labels is None else self.labels[row],
            None if terms is None else pd.DataFrame(terms[row].T, *names),
            by_member(self.intercepts),
            by_member(self.scores),
            None if self.data is None else self.data.iloc[[row]].astype(object).iloc[0],
            None if self.probabilities is None else float(self.probabilities[row]),
            None if self.model_scores is None else float(self.model_scores[row]),
            self.weights,
        )

    @property
    def baseline(self) -> Any:
        """The model's mean score on the training rows, which the contributions are added to.

        It is one number, unless each row is explained for its own class: then one per row.
        """
        baselines = _mean(self.intercepts, self.weights, axis=1)
        return baselines if self.by_row else float(baselines[0])

    def to_frame(self) -> pd.DataFrame:
        """Return the model's contributions, as (rows, the user's columns).

        A row's sum plus ``baseline`` is the model's score. Where each row is explained for its own
        class, the index has a last level, ``"class"``; otherwise ``attrs["class"]`` has it.
        """
        totals = None if self.model_scores is None else self.model_scores - self.baseline
        terms = adding_up(_mean(self.contributions, self.weights, axis=1), totals)
        frame = pd.DataFrame(terms, self.row_index, self.column_names)
        if self.by_row:
            return frame.set_index(pd.Index(self.labels, name="class"), append=True)
        frame.attrs = {} if self.labels is None else {"class": self.labels[:1].tolist()[0]}
        return frame

    def to_shap(self) -> Any:
        """Return `to_frame`, the baseline and the rows as a ``shap.Explanation``, for its plots."""
        import shap

        values, baselines = self.to_frame().to_numpy(), np.full(len(self), self.baseline)
        columns = [] if self.data is None else [_for_shap(cells) for _, cells in self.data.items()]
        tables = map(np.column_stack, zip(*columns, strict=True))
        names = [str(name) for name in self.column_names]
        return shap.Explanation(values, baselines, *tables, feature_names=names)

    def _printed(self) -> tuple[pd.DataFrame, str]:
        if self.contributions is None:
            table = pd.DataFrame(self.member_predictions, self.row_index, self.member_names)
            return table, "The members' predictions"
        table = self.to_frame()
        of_label = f" of {table.attrs['class']}" if table.attrs else ""
        base = "each class's baseline" if self.by_row else f"baseline {displayed(self.baseline)}"
        return table, f"Score{of_label}: {base} + these contributions"


def adding_up(terms: Array, totals: Any) -> Array:
    """Return terms, (..., columns), with these sums. The gap goes by size, so that 0 stays 0."""
    if totals is None:
        return terms
    sizes = np.abs(terms) + 1e-300
    sizes /= sizes.sum(axis=-1, keepdims=True)
    return terms + (totals - terms.sum(axis=-1))[..., None] * sizes


def displayed(value: Any) -> str:
    """Return a cell for a label: a fraction to four digits or its whole part, the rest as it is."""
    if isinstance(value, float | np.floating) and not np.isnan(value):
        return f"{value:.0f}" if 1000 <= abs(float(value)) < 1e15 else f"{value:.4g}"
    if pd.isna(value):
        return "(missing)"
    return value if isinstance(value, str) else str(value).removesuffix(" 00:00:00")


def _mean(values: Any, weights: Array | None, axis: int) -> Array:
    if values is None:
        raise ValueError("Contributions need linear local models.")
    return np.average(np.asarray(values), axis, weights)


def _for_shap(column: pd.Series) -> tuple[Array, Array]:
    """Return a column as numbers, by which shap places and colours rows, and as it is shown."""
    column = column.infer_objects()
    if column.dtype.kind == "M":  # in years, as shap has no axis of dates
        days = (column - pd.Timestamp(0, tz=column.dt.tz)) / pd.Timedelta(days=1)
        return 1970 + days.to_numpy(float, na_value=np.nan) / 365.2425, column.to_numpy(object)
    if column.dtype.kind in "biuf":
        return (numbers := column.to_numpy(float, na_value=np.nan)), numbers
    words = np.array([displayed(cell) for cell in column], dtype=object)
    return pd.factorize(words, sort=True)[0].astype(float), words
