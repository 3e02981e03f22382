"""Conversions of the C-step."""

from kfc_core.combining.cstep import CStep
from kfc_core.migration.formats import State, converts


@converts(CStep)
def mix_in_no_probabilities(cls: type, state: State) -> None:
    """Format 1 gave the probabilities of the votes alone."""
    if "strategy_" in state:
        state["probability_share_"] = 0.0


@converts(CStep, format=2)
def hand_the_layout_over(cls: type, state: State) -> None:
    """The combiner keeps what the checks need, which the step kept for some, and no step's name."""
    if "strategy_" not in state:
        return
    strategy = state["strategy_"].__dict__
    layout = {"feature_names_in_", "n_features_in_", "trained_on_", "probability_share_", "task_"}
    strategy.update({name: state[name] for name in layout & state.keys()})
    strategy["_columns_"] = state.pop("_columns_", None)
    if "classes_" in state:
        strategy["_classes_"] = state["classes_"]
    strategy.pop("_step_name", None)
    strategy.pop("_step_task", None)
