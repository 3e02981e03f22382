"""Declarations of kfc-forecast. Importing this module loads no implementation."""

from collections.abc import Iterator
from importlib.util import find_spec

if not (find_spec("kfc_core") and find_spec("kfc_core.model")):  # the second came with 0.3.0
    raise ModuleNotFoundError(
        "kfc-forecast needs kfc-core 0.3.0 or newer, which is not installed. Install it from "
        "KFC's checkout, git URL or wheel, and never by name: it is on no package index."
    )

from kfc_core import CombinerSpec, Param, hookimpl, public_names

__version__ = "0.3.0"
__getattr__, __dir__, __all__ = public_names(__name__, __file__)

KFC_FORMAT = 1

_FOR_QUANTILES = [
    ("quantile_mean", "QuantileMean", "The mean of the members' quantiles at each level."),
    ("quantile_median", "QuantileMedian", "The median of the members' quantiles at each level."),
    ("linear_pool", "LinearPool", "The quantiles of a mixture of the members' distributions."),
    ("weighted_pool", "WeightedPool", "A pool of quantiles, weighted by recent pinball loss."),
]
_FOR_POINTS = [
    ("ml_poly", "MLPoly", "Convex weights that follow each member's regret over time."),
    ("online_stacking", "OnlineStacking", "Regressions that forget, mixed with ML-Poly."),
]
_LOSS = Param("The loss to minimise.", choices=("absolute_error", "squared_error"))


@hookimpl
def kfc_combiners() -> Iterator[CombinerSpec]:
    for category, combiners in ("quantiles", _FOR_QUANTILES), ("regression", _FOR_POINTS):
        for name, stem, summary in combiners:
            yield CombinerSpec(
                name=name,
                target=f"kfc_forecast.combiners:{stem}Combiner",
                summary=summary,
                categories={category},
                params={"loss": _LOSS} if category == "regression" else {},
                api=1,
            )
