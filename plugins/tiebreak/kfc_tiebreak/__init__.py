"""Declarations of kfc-tiebreak. Importing this module loads no implementation."""

from collections.abc import Iterator
from importlib.util import find_spec

if not (find_spec("kfc_core") and find_spec("kfc_core.model")):  # the second came with 0.3.0
    raise ModuleNotFoundError(
        "kfc-tiebreak needs kfc-core 0.3.0 or newer, which is not installed. Install it from "
        "KFC's checkout, git URL or wheel, and never by name: it is on no package index."
    )

from kfc_core import CombinerSpec, Param, TieBreakerSpec, hookimpl, public_names

__version__ = "0.3.0"
__getattr__, __dir__, __all__ = public_names(__name__, __file__)


@hookimpl
def kfc_combiners() -> Iterator[CombinerSpec]:
    yield CombinerSpec(
        name="first_mode",
        target="kfc_tiebreak.first_mode:FirstModeCombiner",
        summary="The commonest label of the row; of several, the one seen first.",
        categories={"classification"},
        api=1,
    )


@hookimpl
def kfc_tie_breakers() -> Iterator[TieBreakerSpec]:
    yield TieBreakerSpec(
        name="last",
        target="kfc_tiebreak.fixed:LastTieBreaker",
        summary="The tied label of the last member that votes for one.",
        api=1,
    )
    yield TieBreakerSpec(
        name="lowest",
        target="kfc_tiebreak.fixed:LowestTieBreaker",
        summary="The tied label that sorts first.",
        api=1,
    )
    yield TieBreakerSpec(
        name="priority",
        target="kfc_tiebreak.fixed:PriorityTieBreaker",
        summary="The tied label that comes first in your order of the classes.",
        params={"order": Param("Labels, the preferred first. Required.", list)},
        examples=[{"order": [2, 0, 1]}],
        api=1,
    )
    yield TieBreakerSpec(
        name="random",
        target="kfc_tiebreak.fixed:RandomTieBreaker",
        summary="A tied label drawn from the seed and the row's own votes.",
        api=1,
    )
    yield TieBreakerSpec(
        name="abstain",
        target="kfc_tiebreak.fixed:AbstainTieBreaker",
        summary="A label of your choice in place of an answer.",
        params={"label": Param("The label for a tie, of the classes' dtype. Required.")},
        examples=[{"label": -1}],
        api=1,
    )
    yield TieBreakerSpec(
        name="raise",
        target="kfc_tiebreak.fixed:RaiseTieBreaker",
        summary="A ValueError that names the first tied row.",
        api=1,
    )
    yield TieBreakerSpec(
        name="prior",
        target="kfc_tiebreak.learned:PriorTieBreaker",
        summary="The tied label that was commonest in training.",
        api=1,
    )
    yield TieBreakerSpec(
        name="most_accurate",
        target="kfc_tiebreak.learned:MostAccurateTieBreaker",
        summary="The tied label of the member that was most accurate in training.",
        api=1,
    )
