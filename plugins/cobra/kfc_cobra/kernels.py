"""Kernels k(t), where t is the bandwidth times the (squared) distance."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from kfc_cobra.names import KERNELS, canonical, checked_params
from kfc_core import Array

#: A distance that equals the radius must count as inside, however it was rounded.
EDGE = 1 + 1e-9

# These are given by their logarithm, so that a far query's weights can be kept from underflow.
_LOG_SHAPES: dict[str, Any] = {
    "gaussian": lambda t: -t,
    "exponential": lambda t, q=1.0: -(t**q),
    "reverse_cosh": lambda t, q=1.0: q * (np.log(2) - np.logaddexp(t, -t)),
}
_SHAPES: dict[str, Any] = {
    "cauchy": lambda t: 1 / (1 + t),
    "epanechnikov": lambda t: np.maximum(1 - t, 0),
    "biweight": lambda t: np.maximum(1 - t, 0) ** 2,
    "triweight": lambda t: np.maximum(1 - t, 0) ** 3,
    "triangular": lambda t: np.maximum(1 - t, 0),
    "truncated_gaussian": lambda t, threshold=3.0: np.exp(-t) * (t <= threshold),
    "uniform": lambda t: t <= EDGE,
    "naive": lambda t: t <= EDGE,
    "cobra": lambda t, threshold=0.5: t < threshold,
}


@dataclass(frozen=True)
class Kernel:
    """A kernel by its main name, or a user's function of an array."""

    shape: Any
    params: dict[str, Any]

    @classmethod
    def resolve(cls, given: Any, params: Mapping[str, Any] | None = None) -> Self:
        shape = canonical("kernel", given, KERNELS)
        function = shape if callable(shape) else (_LOG_SHAPES | _SHAPES)[shape]
        kernel = cls(shape, checked_params("kernel", function, 1, params))
        if not callable(shape) and not all(value > 0 for value in kernel.params.values()):
            raise ValueError(f"kernel_params must be positive numbers, got {params!r}.")
        return kernel

    @property
    def never_zero(self) -> bool:
        """Whether a total weight of zero can only come from underflow."""
        return isinstance(self.shape, str) and self.shape in _LOG_SHAPES

    @property
    def steps(self) -> bool:
        """Whether the kernel is 0 or 1, so that a loss has no slope in the bandwidth."""
        return self.shape in ("uniform", "naive", "cobra")

    def __call__(self, t: Array, relative: bool = False) -> Array:
        """Return k(t). With ``relative``, a row may be scaled so that it does not underflow."""
        if self.never_zero:
            logs = _LOG_SHAPES[self.shape](t, **self.params)
            if relative:
                logs -= logs.max(axis=-1, keepdims=True)
            return np.exp(np.maximum(logs, -700, out=logs), out=logs)  # subnormals are slow
        if isinstance(self.shape, str):
            return _SHAPES[self.shape](t, **self.params).astype(np.float64, copy=False)
        weights = np.array(self.shape(t, **self.params), dtype=np.float64)
        if weights.shape != t.shape or not (np.isfinite(weights) & (weights >= 0)).all():
            raise ValueError("The kernel must return one finite, non-negative weight per entry.")
        return weights
