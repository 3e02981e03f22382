"""Find a tie rule, ask it, and check its answer."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from kfc_core import (
    Array,
    BaseTieBreaker,
    PluginError,
    TieBreakerSpec,
    as_labels,
    call_with,
    encode_votes,
    resolve,
)
from kfc_core.numerics import first_among


class FirstTieBreaker(BaseTieBreaker):
    """The tied label of the first member that votes for one: the majority vote's default rule."""

    def choose_all(self, tied: Array, codes: Array, classes: Array) -> Array:
        return classes[first_among(tied, codes)]


def make_rule(
    tie_break: str | BaseTieBreaker | None, params: Mapping[str, Any] | None, random_state: Any
) -> BaseTieBreaker | None:
    """Return a new, unfitted tie rule, or None if none is named."""
    if tie_break is None:
        if params:
            raise PluginError("tie_break_params is given, but tie_break names no rule.")
        return None
    rule = resolve(TieBreakerSpec, tie_break, params, random_state=random_state)
    if not isinstance(rule, BaseTieBreaker):
        raise TypeError(f"A tie rule subclasses BaseTieBreaker, got {type(rule).__name__}.")
    return rule


def possible_answers(rule: BaseTieBreaker, classes: Array) -> Array:
    """Return the classes, followed by the rule's own labels."""
    if not rule.extra_labels:
        return classes
    dtype = None if classes.dtype.kind in "US" else classes.dtype
    return np.append(classes, np.array(rule.extra_labels, dtype=dtype))


def settle(rule: BaseTieBreaker, tied: Array, codes: Array, classes: Array, rows: Array) -> Array:
    """Return the rule's choice for each row, as an index into `possible_answers`."""
    answer = as_labels(call_with(rule.choose_all, tied, codes, classes, rows=rows))
    fault = f"The tie rule {type(rule).__name__} must return one of the tied labels for each row."
    try:
        chosen, _ = encode_votes(answer, possible_answers(rule, classes))
    except ValueError as error:
        raise PluginError(f"{fault} {error}") from None
    n_rows, n_classes = tied.shape
    if chosen.shape != (n_rows,) or chosen.min() < 0:
        raise PluginError(fault)
    cells = np.arange(0, tied.size, n_classes) + chosen
    if not (tied.take(cells, mode="clip") | (chosen >= n_classes)).all():
        raise PluginError(fault)
    return chosen
