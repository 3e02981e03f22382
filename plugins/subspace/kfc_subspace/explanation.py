"""Why one row got its class: each member's vote."""

from dataclasses import dataclass
from typing import Any

from kfc_core import Array


@dataclass(frozen=True, eq=False)
class SubspaceVote:
    """One member's vote on one row.

    Attributes
    ----------
    features : tuple of int
        The member's columns.
    feature_names : tuple of str
        Their names in the frame, or else x0, x1, ...
    score, weight : float
        The member's out-of-fold score, and its weight in the ensemble.
    probabilities : array of shape (classes,)
        Its vote; one-hot with hard voting.
    prediction : label
        Its likeliest class.
    """

    features: tuple[int, ...]
    feature_names: tuple[str, ...]
    score: float
    weight: float
    probabilities: Array
    prediction: Any


@dataclass(frozen=True, eq=False)
class Explanation:
    """The ensemble's answer for one row, and the votes behind it.

    Attributes
    ----------
    prediction : label
        The ensemble's class for the row.
    probabilities : array of shape (classes,)
        The row of ``predict_proba``; None with a combiner that has no probabilities.
    classes : array of shape (classes,)
        The sorted labels.
    votes : tuple of SubspaceVote
        Heaviest first.
    """

    prediction: Any
    probabilities: Array | None
    classes: Array
    votes: tuple[SubspaceVote, ...]

    def agreement(self) -> float:
        """Return the summed weight of the members that predict what the ensemble does."""
        return float(sum(vote.weight for vote in self.votes if vote.prediction == self.prediction))

    def to_records(self) -> list[dict[str, Any]]:
        """Return one dict per vote, ready for ``pandas.DataFrame``."""
        columns = [f"p({label})" for label in self.classes.tolist()]
        return [
            {
                "features": ", ".join(vote.feature_names),
                "score": vote.score,
                "weight": vote.weight,
                "prediction": vote.prediction,
                "agrees": vote.prediction == self.prediction,
                **dict(zip(columns, vote.probabilities.tolist(), strict=True)),
            }
            for vote in self.votes
        ]
