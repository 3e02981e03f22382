"""Conversions of what kfc-vote stored in earlier formats."""

from typing import Any

import numpy as np

from kfc_core import converts
from kfc_vote.dawid_skene import DawidSkeneCombiner


@converts(DawidSkeneCombiner, format=1)
def add_evidence(cls: type, state: dict[str, Any]) -> None:
    """Format 1 took the votes to be independent, and read them by the confusion matrices alone."""
    if "confusion_" in state:
        by_label = np.log(state["confusion_"].transpose(2, 0, 1), order="C")
        state["_evidence_"] = by_label.reshape(-1, len(state["prior_"]))
        state["correlation_"] = 0.0


@converts(DawidSkeneCombiner, format=2)
def add_queues(cls: type, state: dict[str, Any]) -> None:
    """Format 2 had one class mix for all voters, and could overrule any unanimous vote."""
    if "confusion_" in state:
        state["_mixes_"] = np.tile(state["prior_"], (len(state["confusion_"]), 1))
        state["_overrules_"] = None
