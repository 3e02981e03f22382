"""The names that users may write for kernels, distances and losses, and what each one means.

The declarations read this module, so it imports nothing heavy.
"""

import inspect
from collections.abc import Callable, Mapping
from typing import Any


def _aliases(**others: str) -> dict[str, str]:
    return {alias: name for name, more in others.items() for alias in (name, *more.split())}


KERNELS = _aliases(
    gaussian="rbf radial normal",
    exponential="",
    reverse_cosh="inverse_cosh",
    cauchy="",
    epanechnikov="",
    biweight="",
    triweight="",
    triangular="triang",
    truncated_gaussian="",
    uniform="0-1",
    cobra="",
    naive="",
)
DISTANCES = _aliases(
    euclidean="l2", manhattan="l1", minkowski="lp", chebyshev="", cosine="", hamming=""
)
VALUE_LOSSES = _aliases(
    mse="l2 squared_error mean_squared_error",
    mae="l1 mean_absolute_error",
    huber="",
    quantile="",
    mape="mean_absolute_percentage_error",
    weighted_mse="weighted_mean_squared_error",
)
CLASS_LOSSES = _aliases(brier="mse", log_loss="cross_entropy", hinge="", error="zero_one")
OPTIMIZERS = ("auto", "grid", "gradient")


def canonical(what: str, given: Any, names: Mapping[str, str]) -> Any:
    """Return the main spelling of a name. A callable stays as it is."""
    if callable(given):
        return given
    if given not in names:
        raise ValueError(f"The {what} must be a callable or one of {list(names)}, got {given!r}.")
    return names[given]


def checked_params(
    what: str, function: Callable[..., Any], n_arrays: int, params: Mapping[str, Any] | None
) -> dict[str, Any]:
    """Return ``params`` if the function takes them after its leading arrays."""
    if params:
        signature = inspect.signature(function)
        try:
            signature.bind(*range(n_arrays), **params)
        except TypeError as error:
            taken = ", ".join(list(signature.parameters)[n_arrays:]) or "none"
            raise ValueError(f"{what}_params: {error}. This {what} takes: {taken}.") from None
    return dict(params or {})
