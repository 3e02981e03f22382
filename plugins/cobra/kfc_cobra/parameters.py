"""The constructor parameters that several rules and estimators take, each declared once.

A subclass that is a dataclass gets a constructor that only stores, as scikit-learn asks. It must
keep scikit-learn's ``repr``, and compare by identity.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(repr=False, eq=False, kw_only=True)
class TuningParameters:
    """What every rule takes."""

    anchor: Any = "auto"
    loss: Any = "mse"
    optimizer: str = "auto"
    loss_params: Mapping[str, Any] | None = None
    verbose: bool = False
    random_state: Any = None


@dataclass(repr=False, eq=False, kw_only=True)
class KernelParameters(TuningParameters):
    """What the rules with a choice of distance and kernel take."""

    bandwidth: Any = "auto"
    distance_params: Mapping[str, Any] | None = None
    kernel_params: Mapping[str, Any] | None = None
