"""What every estimator, step and combiner here adds to scikit-learn's base class."""

import functools
import inspect
import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Self, TypeVar, cast

from sklearn.base import BaseEstimator

from kfc_core.cloning import rebuilt
from kfc_core.migration import formats
from kfc_core.registry import catalog

Method = TypeVar("Method", bound=Callable[..., Any])


class Estimator(BaseEstimator):
    """A scikit-learn estimator whose pickles carry a format number.

    Where a parameter ``x`` holds a name and has a companion ``x_params``, ``set_params(x__y=...)``
    writes into a copy of ``x_params``, so that a grid search reaches a plugin chosen by name.
    """

    def set_params(self, **params: Any) -> Self:
        current = self.get_params(deep=False) | params
        for key in [key for key in params if "__" in key]:
            head, _, tail = key.partition("__")
            holder = f"{head}_params"
            if isinstance(current.get(head), str) and holder in current:
                inner = {**(current[holder] or {}), tail: params.pop(key)}
                current[holder] = params[holder] = inner
        return super().set_params(**params)

    def __sklearn_clone__(self) -> Self:
        try:
            return super().__sklearn_clone__()
        except RuntimeError:  # a parameter holds a model that only fresh_copy can copy
            return rebuilt(self)

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__() | formats.stamp(type(self))
        if isinstance(state.get("combiner"), str):
            state["combiner"] = catalog.portable(state["combiner"])
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        formats.convert(type(self), state)
        super().__setstate__(state)


def atomic_fit(fit: Method) -> Method:
    """Decorate ``fit`` to start from no fitted state, and to restore the old one if it fails.

    Where a subclass reaches it through ``super()``, it drops only what it had itself learned, so
    that what the subclass has just set stays.
    """

    @functools.wraps(fit)
    def guarded(self: Any, *args: Any, **kwargs: Any) -> Any:
        before = self.__dict__
        overridden = getattr(type(self), fit.__name__) is not guarded
        stale = before.get("_learned_", ()) if overridden else _fitted_names(before)
        kept = {key: value for key, value in before.items() if key not in stale}
        self.__dict__ = dict(kept)
        try:
            result = fit(self, *args, **kwargs)
        except BaseException:
            self.__dict__ = before
            raise
        if overridden:
            self._learned_ = _fitted_names(vars(self).keys() - kept.keys())
        return result

    return cast(Method, guarded)


def _fitted_names(names: Iterable[str]) -> list[str]:
    return sorted(name for name in names if name.endswith("_"))


@functools.lru_cache(maxsize=1024)
def _parameters(function: Callable[..., Any]) -> frozenset[str]:
    return frozenset(inspect.signature(function).parameters)


def takes(method: Callable[..., Any], name: str) -> bool:
    """Whether a method's signature names this parameter."""
    return name in _parameters(getattr(method, "__func__", method))


def call_with(method: Callable[..., Any], *args: Any, **offered: Any) -> Any:
    """Call a method, passing each offered keyword only if it takes it and it is not None."""
    taken = {key: item for key, item in offered.items() if item is not None and takes(method, key)}
    return method(*args, **taken)


def numbered(names: Iterable[str]) -> list[str]:
    """Tell repeated names apart, as ``name``, ``name_2``, ``name_3``."""
    counters: defaultdict[str, Iterator[int]] = defaultdict(lambda: itertools.count(1))
    return [name if (k := next(counters[name])) == 1 else f"{name}_{k}" for name in names]


def with_distinct_names(pairs: Sequence[tuple[str, Any]]) -> dict[str, Any]:
    """Return (name, item) pairs as a dict, with repeated names `numbered`."""
    names = numbered(name for name, _ in pairs)
    return dict(zip(names, (item for _, item in pairs), strict=True))
