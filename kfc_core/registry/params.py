"""The declaration of one constructor parameter, and the test of a value against it."""

import difflib
import numbers
from collections.abc import Collection, Iterable, Mapping, Set
from dataclasses import KW_ONLY, dataclass
from types import UnionType
from typing import Any, Literal, get_args


def did_you_mean(word: object, options: Iterable[object], cutoff: float = 0.6) -> str:
    """Return a sentence with the nearest valid spelling, or nothing if none is near."""
    near = difflib.get_close_matches(str(word).lower(), list(map(str, options)), 1, cutoff)
    return f" Did you mean {near[0]!r}?" if near else ""


def _is_a(value: Any, kind: Any) -> bool:
    if kind is callable:
        return callable(value)
    if kind is bool:
        return type(value).__name__ == "bool"  # numpy's too, without importing numpy
    if kind in (int, float):
        number = numbers.Integral if kind is int else numbers.Real
        return isinstance(value, number) and not isinstance(value, bool)
    if kind is list:
        return isinstance(value, Collection) and not isinstance(value, str | Mapping)
    return isinstance(value, kind)


@dataclass(frozen=True)
class Param:
    """A constructor parameter. Its default stays in ``__init__``; a default of None is accepted.

    Parameters
    ----------
    description : str
        One sentence for the help and the docs.
    type : type or tuple of types, optional
        ``float`` admits integers, ``list`` any array-like, and ``callable`` any function.
        With neither ``type`` nor ``choices``, any value is accepted.
    low, high : float, optional
        Bounds on a number.
    closed : {"both", "left", "right", "neither"}
        Which bounds are themselves accepted.
    choices : sequence, optional
        Accepted values, beside those of ``type``. Of the choices' own type, no other is, except
        numbers within the bounds.

    Attributes
    ----------
    accepted : str
        The accepted values in words.
    """

    description: str
    type: Any = None
    _: KW_ONLY
    low: float | None = None
    high: float | None = None
    closed: Literal["both", "left", "right", "neither"] = "both"
    choices: Collection[Any] = ()

    def __post_init__(self) -> None:
        ordered = sorted(self.choices, key=repr) if isinstance(self.choices, Set) else self.choices
        object.__setattr__(self, "choices", tuple(ordered))

    @property
    def _kinds(self) -> list[Any]:
        """The types whose values are accepted beside the choices."""
        declared = self.type or ((float,) if self._bounded else ())
        if isinstance(declared, UnionType):
            declared = get_args(declared)
        kinds = declared if isinstance(declared, tuple) else (declared,)
        ranges = (int, float) if self._bounded else ()
        return [k for k in kinds if k in ranges or not any(_is_a(c, k) for c in self.choices)]

    def accepts(self, value: Any) -> bool:
        """Whether the value is within the declaration."""
        if isinstance(value, str | numbers.Number | None) and value in self.choices:
            return True
        return not (self._kinds or self.choices) or self._fits(value)

    @property
    def _bounded(self) -> bool:
        return self.low is not None or self.high is not None

    def _fits(self, value: Any) -> bool:
        if not any(_is_a(value, kind) for kind in self._kinds):
            return False
        if not _is_a(value, float):
            return True
        at_low, at_high = self.closed in ("both", "left"), self.closed in ("both", "right")
        above = self.low is None or value > self.low or (at_low and value == self.low)
        below = self.high is None or value < self.high or (at_high and value == self.high)
        return above and below

    @property
    def accepted(self) -> str:
        """The accepted values in words, such as ``'auto' or float in (0, inf)``."""
        left = "[" if self.low is not None and self.closed in ("both", "left") else "("
        right = "]" if self.high is not None and self.closed in ("both", "right") else ")"
        low = "-inf" if self.low is None else self.low
        high = "inf" if self.high is None else self.high
        bounds = f" in {left}{low}, {high}{right}" if self._bounded else ""
        kinds = [
            getattr(kind, "__name__", str(kind)) + (bounds if kind in (int, float) else "")
            for kind in self._kinds
        ]
        return " or ".join([*map(repr, self.choices), *kinds]) or "any"
