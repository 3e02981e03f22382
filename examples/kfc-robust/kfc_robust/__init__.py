"""The declarations. Listing plugins runs this module, so it imports nothing heavy."""

from collections.abc import Iterator
from importlib.util import find_spec

if find_spec("kfc_core") is None:
    raise ModuleNotFoundError(
        "kfc-robust is a plugin for kfc-core, which is not installed. Install it from KFC's "
        "checkout, git URL or wheel, and never by name: it is on no package index."
    )

from kfc_core import CombinerSpec, DivergenceSpec, LocalModelSpec, Param, TieBreakerSpec, hookimpl


@hookimpl
def kfc_combiners() -> Iterator[CombinerSpec]:
    yield CombinerSpec(
        name="hodges_lehmann",
        target="kfc_robust.combiner:HodgesLehmann",
        summary="The median of the members' pairwise means.",
        categories={"regression"},
        api=1,
    )


@hookimpl
def kfc_tie_breakers() -> Iterator[TieBreakerSpec]:
    yield TieBreakerSpec(
        name="rarest",
        target="kfc_robust.tie_rule:Rarest",
        summary="The tied class that was rarest in training.",
        api=1,
    )


@hookimpl
def kfc_divergences() -> Iterator[DivergenceSpec]:
    yield DivergenceSpec(
        name="log_cosh",
        target="kfc_robust.divergence:LogCosh",
        summary="Like the Euclidean near 0, and only linear far out.",
        params={"scale": Param("Where it turns linear.", float, low=0, closed="neither")},
        api=1,
    )


@hookimpl
def kfc_local_models() -> Iterator[LocalModelSpec]:
    yield LocalModelSpec(
        name="clipped_ridge",
        target="kfc_robust.local_model:ClippedRidge",
        summary="Ridge regression that stays within its cluster's targets.",
        categories={"regression"},
        params={"alpha": Param("The strength of the penalty.", float, low=0)},
        api=1,
    )
