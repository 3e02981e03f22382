"""Declarations of kfc-selection. Importing this module loads no implementation."""

from collections.abc import Iterator
from importlib.util import find_spec

if not (find_spec("kfc_core") and find_spec("kfc_core.model")):  # the second came with 0.3.0
    raise ModuleNotFoundError(
        "kfc-selection needs kfc-core 0.3.0 or newer, which is not installed. Install it from "
        "KFC's checkout, git URL or wheel, and never by name: it is on no package index."
    )

from kfc_core import CombinerSpec, Param, hookimpl, public_names

__version__ = "0.3.0"
__getattr__, __dir__, __all__ = public_names(__name__, __file__)

_BOTH = {"classification", "regression"}
_LOSS = Param(
    "A scikit-learn scorer's name; squared_error, absolute_error, log_loss or error_rate; "
    "or loss(y_true, y_pred).",
    (str, callable),
)
_USE = Param("What a classifier's members give.", choices=("labels", "probabilities"))
_LOCAL = {
    "n_neighbors": Param("Training rows that judge the members near a query.", int, low=1),
    "use": _USE,
    "scale": Param("Standardise the input columns, except those of only 0 and 1.", bool),
    "max_rows": Param("The most training rows to keep; of more, a random sample.", int, low=1),
}


@hookimpl
def kfc_combiners() -> Iterator[CombinerSpec]:
    yield CombinerSpec(
        name="best_member",
        target="kfc_selection.overall:BestMemberCombiner",
        summary="The one member with the least held-out loss.",
        categories=_BOTH,
        params={"loss": _LOSS, "use": _USE},
        examples=[{}, {"use": "labels"}],
        api=1,
    )
    yield CombinerSpec(
        name="greedy_selection",
        target="kfc_selection.overall:GreedySelectionCombiner",
        summary="An average built by forward selection with replacement, for any loss.",
        categories=_BOTH,
        params={
            "loss": _LOSS,
            "n_steps": Param("The most members added, repeats included.", int, low=1),
            "sorted_start": Param("Start from the average of the best few members.", bool),
            "use": _USE,
        },
        examples=[{}, {"use": "labels"}],
        api=1,
    )
    yield CombinerSpec(
        name="local_accuracy",
        target="kfc_selection.local:LocalAccuracyCombiner",
        summary="Per row, the members that do best on the nearest training rows.",
        categories=_BOTH,
        params={
            "margin": Param(
                "Keep members within so many standard errors of the best; 0 keeps the best alone.",
                float,
                low=0,
            ),
            **_LOCAL,
        },
        examples=[{}, {"use": "labels", "margin": 0, "n_neighbors": 7}],
        api=1,
    )
    yield CombinerSpec(
        name="knora_union",
        target="kfc_selection.local:KnoraUnionCombiner",
        summary="Per row, a member gets a vote for each near training row that it got right.",
        categories={"classification"},
        params=_LOCAL,
        api=1,
    )
    yield CombinerSpec(
        name="knora_eliminate",
        target="kfc_selection.local:KnoraEliminateCombiner",
        summary="Per row, the members that got all the nearest training rows right.",
        categories={"classification"},
        params=_LOCAL,
        api=1,
    )
