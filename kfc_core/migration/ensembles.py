"""Ensembles of formats 1 and 2."""

import numpy as np

from kfc_core.ensembles.combined import CombinedEstimator
from kfc_core.ensembles.ensemble_base import BaseEnsemble
from kfc_core.ensembles.stand_alone import StandAloneEnsemble
from kfc_core.migration.formats import State, converts


@converts(CombinedEstimator)
def _combined(cls: type, state: State) -> None:
    state.pop("_needs_", None)  # today the C-step is asked


@converts(BaseEnsemble)
def _ensemble(cls: type, state: State) -> None:
    """Its combiner learned from one-hot votes in place of margins, and it kept no target."""
    if (members := state.get("estimators_")) is not None:
        state["_methods_"] = [
            "predict_proba" if hasattr(member, "predict_proba") else "predict" for member in members
        ]
        state["_held_out_"] = None
        state["fit_seconds_"] = np.full(len(members), np.nan)


@converts(BaseEnsemble, format=2)
def _held_out_rows(cls: type, state: State) -> None:
    if "estimators_" in state:
        state["_why_uncached_"] = [""] * len(state["estimators_"])
        if (held := state["_held_out_"]) is not None:
            state["_held_out_"] = held.X, held.y, held.sample_weight, held.groups


@converts(StandAloneEnsemble)
def _stand_alone(cls: type, state: State) -> None:
    if "combiner_" in state:
        ensemble, combiner = state.pop("ensemble_"), state.pop("combiner_")
        state["model_"] = combiner if ensemble is None else ensemble
