"""Conversions of stored models."""

from typing import Any

from kfc_core import converts
from kfc_stacking.hedged import HedgedStackingCombiner


@converts(HedgedStackingCombiner)
def _hedged(cls: type, state: dict[str, Any]) -> None:
    """The stored stack stays a stacking classifier, which has ``shares`` as today's stack has."""
    if "weights_" in state:
        state["hedge_"] = state["hedge"]
