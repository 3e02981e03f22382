"""Checks of what a KFC model is told about its target and its columns, before any fitting."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from kfc_core.arrays import Array
from kfc_core.data.columns import NUMBER
from kfc_core.data.labels import encode_votes
from kfc_core.data.table import TableEncoder
from kfc_core.registry.params import did_you_mean

#: A lone target this many times the span of all the others away from them is taken for a mistake,
#: if there are at least so many distinct values to judge by.
_MISTAKE, _FEWEST_VALUES = 100.0, 10


def without_mistake(y: Array) -> Array:
    """Return numeric targets, with a lone absurd one replaced by its nearest neighbour in value."""
    values = np.unique(y)
    if len(values) < _FEWEST_VALUES:
        return y
    for odd, nearest, farthest in (values[[0, 1, -1]], values[[-1, -2, 0]]):
        rows = np.flatnonzero(y == odd)
        if len(rows) == 1 and abs(odd - nearest) > _MISTAKE * abs(nearest - farthest):
            warnings.warn(
                f"y is {odd:g} in row {rows[0]} (counting from 0), while all other targets lie "
                f"between {min(nearest, farthest):g} and {max(nearest, farthest):g}. It is taken "
                f"for a mistake, and read as {nearest:g}. Correct or remove that row.",
                stacklevel=2,
            )
            return np.where(y == odd, nearest, y)
    return y


def class_weights(given: Any, y: Array, classes: Array, sample_weight: Array) -> Array:
    """Return the weight that ``class_weight`` gives each row."""
    codes = encode_votes(y, classes)[0]
    if isinstance(given, str) and given == "balanced":
        totals = np.bincount(codes, sample_weight, len(classes))
        return (totals.mean() / np.where(totals, totals, np.inf))[codes]
    if not isinstance(given, Mapping):
        raise ValueError(f"class_weight must be 'balanced' or a dict by class, got {given!r}.")
    known = classes.tolist()
    # A fold may lack a class, so an unknown key is a fault only while some class has no weight.
    if (unknown := [key for key in given if key not in known]) and set(known) - set(given):
        raise ValueError(f"class_weight names {unknown[0]!r}, and the classes are {known[:20]}.")
    weights = np.array([given.get(label, 1) for label in known], dtype=np.float64)
    if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.any()):
        raise ValueError(f"class_weight must hold finite weights of 0 or more, got {given!r}.")
    return weights[codes]


def monotonic_signs(given: Any, encoder: TableEncoder) -> Array:
    """Return 1, -1 or 0 for each encoded column, from the user's ``monotonic_cst``.

    An ordered category gets its sign on its rank and on its codes, which follow the same order.
    Free effects of its levels would break the constraint, so the model must take codes that have
    a sign as numbers: ``np.where(signs, 0, encoder.n_levels_)``.
    """
    names, signs = encoder.input_names(), np.zeros(len(encoder.sources_), dtype=int)
    if given is None:
        return signs
    if isinstance(given, pd.Series) and not given.index.equals(pd.RangeIndex(len(names))):
        given = given.to_dict()
    if not isinstance(given, Mapping) and np.shape(given) != (len(names),):
        raise ValueError(
            "monotonic_cst must be a dict by column name, or have one entry for each of the "
            f"{len(names)} columns, got {given!r}."
        )
    for name, sign in (
        given.items() if isinstance(given, Mapping) else zip(names, given, strict=True)
    ):
        if name not in names:
            raise ValueError(
                f"monotonic_cst names {name!r}, which is no column. The columns are {names[:20]}."
                + did_you_mean(str(name), list(map(str, names)))
            )
        if sign not in (-1, 0, 1):
            raise ValueError(f"monotonic_cst for {name!r} must be 1, -1 or 0, got {sign!r}.")
        if not sign:
            continue
        place = names.index(name)
        column = NUMBER if encoder.columns_ is None else encoder.columns_[place]
        outputs = np.flatnonzero(encoder.sources_ == place)
        if column.get("ranks") and encoder.categories == "codes":
            signs[outputs] = sign
        elif column["kind"] == "category" or column["cycles"]:
            reason = "dates, with their seasons" if column["cycles"] else "text or categories"
            raise ValueError(
                f"monotonic_cst constrains {name!r}, which holds {reason}. Give it as numbers, or "
                "as an ordered Categorical, in the order that you mean."
            )
        else:  # the first output is the value; the others mark what is no number
            signs[outputs[:1]] = sign
    return signs
