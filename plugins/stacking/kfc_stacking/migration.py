"""Conversions of stored models."""

from typing import Any

import numpy as np

from kfc_core import converts
from kfc_stacking.hedged import HedgedStackingCombiner, stand_in_weights
from kfc_stacking.regressor import StackingRegressorCombiner


@converts(HedgedStackingCombiner)
def _hedged(cls: type, state: dict[str, Any]) -> None:
    """The stored stack stays a stacking classifier, which has ``shares`` as today's stack has."""
    if "weights_" in state:
        state["hedge_"] = state["hedge"]


@converts(HedgedStackingCombiner, StackingRegressorCombiner, format=2)
def _unbounded(cls: type, state: dict[str, Any]) -> None:
    """Format 2 kept neither the sign of the targets nor the members' biases."""
    if state.get("task_") == "regression" and "n_features_in_" in state:
        state["not_negative_"] = False
        if issubclass(cls, HedgedStackingCombiner):
            state["bias_"] = np.zeros(state["n_features_in_"])


@converts(HedgedStackingCombiner, format=2)
def _stand_ins(cls: type, state: dict[str, Any]) -> None:
    """Format 2 did not keep the members' own losses, so they count as equally skilled."""
    if state.get("task_") == "classification" and "weights_" in state:
        convex = state["weights_"]
        state["stand_in_weights_"] = stand_in_weights(convex, np.ones(len(convex)))
