"""How a KFC model came to each prediction."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from kfc_core.arrays import Array, Rows
from kfc_core.data.frames import as_table, columns_of, is_frame
from kfc_core.data.labels import encode_votes
from kfc_core.data.rows import count_rows
from kfc_core.model.explaining.contributions import explainer_of, has_contributions
from kfc_core.numerics.blocks import dense

MOST_CELLS = 250_000_000


@dataclass(frozen=True, eq=False)
class Explanation:
    """One row's prediction, taken apart: an item of `Explanations`.

    The members are named after their divergences.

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
        Each member's label or value.
    label
        The class that the scores are for; None for regression.
    contributions : DataFrame or None
        A row for each of the user's columns and a column for each member, measured from that
        column's average effect. None, like the next three, unless the local models are linear.
    intercepts : Series or None
        Each member's mean score on the training rows. It is the same for every row of a class.
    scores : Series or None
        ``contributions.sum() + intercepts``: the value before any clipping (its logarithm, under a
        loss with a log link), the log odds of ``label`` against the other class, or its softmax
        score among three or more.
    data : Series or None
        The row as it was given, by column.
    probability : float or None
        The model's probability of ``label``, if it gives probabilities.

    See Also
    --------
    kfc_core.plots.ExplanationDisplay : Draws it.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from kfc_core import KFCRegressor
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> row = KFCRegressor(random_state=0).fit(X, y).explain(X.head(1))[0]
    >>> row.contributions.shape
    (10, 4)
    >>> bool(abs(row.scores.mean() - row.prediction) < 1e-6)
    True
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


@dataclass(frozen=True, eq=False, repr=False)
class Explanations(Sequence[Explanation]):
    """What ``explain`` returns: one `Explanation` per row, and all of them as arrays.

    A contribution estimates a column's interventional Shapley value: what its value adds to the
    row's score, compared with the values of the training rows.

    Attributes
    ----------
    member_names, column_names : list
        The divergences, and the user's columns.
    predictions, agreement : array of shape (rows,)
        The model's labels or values, and how well the members agree, from 0 to 1.
    clusters : dict of str to array of shape (rows, rungs)
        Each member's clusters.
    member_predictions : array of shape (rows, members)
        Each member's label or value.
    labels : array of shape (rows,), or None
        The class that each row's scores are for; None for regression.
    row_index : Index or None
        The index of a pandas table.
    contributions : array of shape (rows, members, columns), or None
        None, like ``intercepts``, ``scores`` and ``data``, unless the local models are linear.
    intercepts : array of shape (rows, members), or None
        Each member's mean score on the training rows.
    scores : array of shape (rows, members), or None
        The intercepts plus the sums of the contributions.
    by_row : bool
        Whether each row is explained for its own predicted class.
    data : DataFrame or None
        A copy of the explained rows.
    probabilities : array of shape (rows,), or None
        The model's probability of each row's label, if it gives probabilities.

    See Also
    --------
    Explanation : One row, with labelled series.
    kfc_core.plots.EffectDisplay : Draws each column's contributions against its values.

    References
    ----------
    S. Lundberg and S.-I. Lee, "A Unified Approach to Interpreting Model Predictions", NeurIPS 2017.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.datasets import load_diabetes
    >>> from kfc_core import KFCRegressor
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> why = KFCRegressor(random_state=0).fit(X, y).explain(X.head())
    >>> np.allclose(why.to_frame().sum(axis=1) + why.baseline, why.predictions)
    True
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
            None if self.data is None else self.data.iloc[[row]].astype(object).iloc[0],
            None if self.probabilities is None else float(self.probabilities[row]),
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

    def to_shap(self) -> Any:
        """Return `to_frame`, the baseline and the rows as a ``shap.Explanation``, for its plots."""
        import shap

        return shap.Explanation(
            self.to_frame().to_numpy(),
            base_values=np.full(len(self), self.baseline),
            data=None if self.data is None else self.data.to_numpy(na_value=np.nan),
            feature_names=[str(name) for name in self.column_names],
        )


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
    if labels is not None and hasattr(model, "predict_proba"):
        found = replace(
            found, probabilities=model.predict_proba(table)[np.arange(len(codes)), codes]
        )
    if not has_contributions(model):
        return found
    two = classes is not None and len(classes) == 2
    explainer, outputs = explainer_of(model), 0 * codes if two else codes
    terms, intercepts = explainer.contributions(X, outputs), explainer.baselines.T[outputs]
    if two and not codes[0]:  # the one score is the log odds of the second class
        terms, intercepts = -terms, -intercepts
    scores = terms.sum(axis=2) + intercepts
    found = replace(found, contributions=terms, intercepts=intercepts, scores=scores, by_row=by_row)
    return replace(found, data=_as_frame(as_table(table)).set_axis(names[1], axis=1))


def _as_frame(table: Rows) -> pd.DataFrame:
    if isinstance(table, pd.DataFrame):
        return table.copy()
    cells = dict(enumerate(columns_of(table))) if is_frame(table) else dense(table)
    return pd.DataFrame(cells, copy=True)
