"""Format 1 to 2: the C-step."""

from kfc_core.combining.cstep import CStep
from kfc_core.migration.formats import State, converts


@converts(CStep)
def share_the_members_names(cls: type, state: State) -> None:
    """The combiner now matches the members by name, where the step did."""
    if "strategy_" in state:
        strategy = state["strategy_"].__dict__
        if "_columns_" in strategy:  # the core's fit ran
            names = state.keys() & {"_columns_", "feature_names_in_"}
            strategy.update({key: state[key] for key in names})
        strategy["_step_name"] = state["name_"]
        state["probability_share_"] = 0.0
