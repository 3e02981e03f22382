"""How a KFC model came to each prediction."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from kfc_core.arrays import Array, Rows
from kfc_core.explaining.background import as_table
from kfc_core.explaining.shapley import MOST_WHOLE_COLUMNS, rung_contributions, whole_contributions
from kfc_core.folds.rows import count_rows
from kfc_core.inputs.labels import encode_votes
from kfc_core.numerics.blocks import row_blocks

MOST_CELLS = 250_000_000
#: Rows explained at once are at most this many, and have at most this many columns in all.
_BLOCK_ROWS, _BLOCK_CELLS = 4096, 2**22


@dataclass(frozen=True, eq=False)
class Explanation:
    """One row's prediction, taken apart. Each series and column is named after a divergence.

    Attributes
    ----------
    prediction
        The model's label or value.
    agreement : float
        For classification, the share of the members that predict that label. For regression,
        1 / (1 + the members' variance / the training targets' variance).
    clusters : dict of str to tuple of int
        The row's cluster on each rung.
    member_predictions : Series
    label
        The class that the scores are for; None for regression.
    contributions : DataFrame or None
        A row for each of the user's columns, measured from that column's average effect. None,
        like the next two, unless the local models are linear.
    intercepts : Series or None
        Each member's mean score on the training rows. It is the same for every row of a class.
    scores : Series or None
        ``contributions.sum() + intercepts``: the value before any clipping (its logarithm, under a
        loss with a log link), the log odds of ``label`` against the other class, or its softmax
        score among three or more.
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
    is the index of a pandas table. ``labels`` holds the class that each row's scores are for, and
    ``by_row`` says whether that is each row's own prediction.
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

    @property
    def baseline(self) -> Any:
        """The members' mean score on the training rows, which the contributions are added to.

        It is one number, unless each row is explained for its own class: then one per row.
        """
        if self.intercepts is None:
            raise ValueError(_NOT_LINEAR)
        return self.intercepts.mean(axis=1) if self.by_row else float(self.intercepts[0].mean())

    def to_frame(self) -> pd.DataFrame:
        """Return the contributions, averaged over the members, as (rows, the user's columns).

        A row's sum plus ``baseline`` is the members' mean score. Where each row is explained for
        its own class, the index has a last level, ``"class"``; otherwise ``attrs["class"]`` has it.
        """
        if self.contributions is None:
            raise ValueError(_NOT_LINEAR)
        frame = pd.DataFrame(self.contributions.mean(axis=1), self.row_index, self.column_names)
        if self.by_row:
            return frame.set_index(pd.Index(self.labels, name="class"), append=True)
        frame.attrs = {} if self.labels is None else {"class": self.labels[:1].tolist()[0]}
        return frame


_NOT_LINEAR = "Contributions need linear local models."


def explain(model: Any, table: Rows, label: Any) -> Explanations:
    """Explain a fitted KFC model's predictions for a raw table."""
    if (cells := count_rows(table) * model.n_features_in_ * len(model.member_names_)) > MOST_CELLS:
        raise ValueError(
            f"explain has a limit of {MOST_CELLS:,} contributions (rows times columns times "
            f"members), and these rows need {cells:,}. Explain fewer rows at a time."
        )
    X = model.encoder_.transform(table)
    predictions, clusters = model.predict(table), dict(model.kstep_.predict(X))
    members = np.asarray(model.fstep_.predict(X, clusters))
    classes, labels, codes = getattr(model, "classes_", None), None, np.zeros(len(members), int)
    by_row = classes is not None and label is None and len(classes) != 2
    if classes is None:
        if label is not None:
            raise ValueError("label chooses a class, and a regressor has none.")
        agreement = 1 / (1 + np.square(members.std(axis=1) / model._target_deviation_))
    else:
        agreement = (members == predictions[:, None]).mean(axis=1)
        # Where the combiner abstains, the first member's label is explained.
        own = np.where(np.isin(predictions, classes), predictions, members[:, 0])
        chosen = encode_votes(own if by_row else classes[1:] if label is None else [label], classes)
        if chosen[0].min() < 0:
            raise ValueError(f"label must be one of {classes.tolist()}, got {label!r}.")
        codes += chosen[0]
        labels = classes[codes]
    names = model.member_names_, model.encoder_.input_names()
    index = table.index if isinstance(table, pd.DataFrame) else None
    found = Explanations(*names, predictions, agreement, clusters, members, labels, index)
    if not has_contributions(model):
        return found
    two = classes is not None and len(classes) == 2
    terms, intercepts = contributions(model, X, 0 * codes if two else codes)
    if two and not codes[0]:  # the one score is the log odds of the second class
        terms, intercepts = -terms, -intercepts
    scores = terms.sum(axis=2) + intercepts
    return replace(found, contributions=terms, intercepts=intercepts, scores=scores, by_row=by_row)


def has_contributions(model: Any) -> bool:
    """Whether the model's scores can be shared out, which needs linear local models."""
    fitted = getattr(model.fstep_, "fitted_", None)
    if _has_rungs(model):
        return True
    linear = hasattr(fitted, "linear") or (
        hasattr(getattr(fitted, "overall", None), "coef_") and not hasattr(model, "classes_")
    )
    return linear and len(model.encoder_.sources_) <= MOST_WHOLE_COLUMNS


def _has_rungs(model: Any) -> bool:
    fitted = getattr(model.fstep_, "fitted_", None)
    return hasattr(model.kstep_, "partitions_") and hasattr(fitted, "linear")


def member_scores(model: Any, X: Rows) -> Array:
    """Return the scores of an encoded table, (outputs, members, rows)."""
    return model.fstep_.scores(X, model.kstep_.predict(X)).T


def background_of(model: Any) -> Rows:
    """Return the encoded rows against which a model's contributions are measured."""
    return as_table(model._background_, len(model.encoder_.sources_))


def contributions(model: Any, X: Rows, outputs: Array) -> tuple[Array, Array]:
    """Return (rows, members, the user's columns) and the intercepts, (rows, members)."""
    background, sources = background_of(model), model.encoder_.sources_
    means = model._mean_scores_
    means = member_scores(model, background).mean(axis=2).T if means is None else means
    intercepts = means.T[outputs]
    terms = np.zeros((*intercepts.shape, model.n_features_in_))
    for rows in row_blocks(X.shape[0], max(X.shape[1], _BLOCK_CELLS // _BLOCK_ROWS), _BLOCK_CELLS):
        arguments = sources, X[rows], background, outputs[rows]
        if _has_rungs(model):
            shares = rung_contributions(model.kstep_.partitions_, model.fstep_.fitted_, *arguments)
        else:
            shares = whole_contributions(lambda table: member_scores(model, table), *arguments)
        # The background's columns are independent, so its mean is not quite the training rows'.
        scores = member_scores(model, X[rows])[outputs[rows], :, np.arange(shares.shape[2])]
        shares = shares.transpose(2, 0, 1)
        rest, sizes = scores - intercepts[rows] - shares.sum(axis=2), np.abs(shares) + 1e-300
        shares += rest[..., None] * (sizes / sizes.sum(axis=2, keepdims=True))
        terms[rows, :, : shares.shape[2]] = shares
    return terms, intercepts


def importances(model: Any) -> Array:
    """Return each column's share of the root mean square contributions, on the background."""
    if not has_contributions(model):
        raise AttributeError("feature_importances_ needs linear local models.")
    if not model._importances_:  # they take about a second, so they wait until they are asked for
        X = background_of(model)
        terms = contributions(model, X, member_scores(model, X).mean(axis=1).argmax(axis=0))[0]
        sizes = np.hypot.reduce(terms.mean(axis=1), axis=0)
        model._importances_[:] = sizes / (sizes.sum() or 1)
    return np.array(model._importances_)
