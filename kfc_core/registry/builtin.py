"""The core's own declarations, made through the hooks that every plugin uses."""

from collections.abc import Iterator

from kfc_core.hookspecs import hookimpl
from kfc_core.registry.params import Param
from kfc_core.registry.specs import CombinerSpec


@hookimpl
def kfc_combiners() -> Iterator[CombinerSpec]:
    weights = {"weights": Param("One non-negative weight per member; None means equal.", list)}
    yield CombinerSpec(
        name="soft_vote",
        target="kfc_core.combining.builtin:SoftVoteCombiner",
        summary="The average of the members' class probabilities.",
        categories={"classification"},
        params=weights,
        api=1,
    )
    yield CombinerSpec(
        name="mean",
        target="kfc_core.combining.builtin:MeanCombiner",
        summary="The average of the members' values.",
        categories={"regression"},
        params=weights,
        api=1,
    )
