"""Private dataclasses that are pickled as plain dicts, so that their code is free to move."""

import dataclasses
from typing import Any, ClassVar, Self

from kfc_core.base import Estimator

_CLASS = "_class"


class Record:
    """A dataclass of arrays. What ``__post_init__`` derives from its fields is never stored.

    A subclass from outside this package is pickled as any object is, under its own name.
    """

    _classes: ClassVar[dict[str, type]] = {}

    def __init_subclass__(cls) -> None:
        if cls.__module__.startswith(f"{__package__}."):
            Record._classes[cls.__name__] = cls

    def replace(self, **changes: Any) -> Self:
        """Return a copy with these fields changed."""
        return dataclasses.replace(self, **changes)  # type: ignore[type-var]

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), tuple(_fields(self).values())


def _fields(record: Any) -> dict[str, Any]:
    return {field.name: getattr(record, field.name) for field in dataclasses.fields(record)}


def _plain(value: Any) -> Any:
    if type(value) is list:
        return [_plain(item) for item in value]
    if Record._classes.get(type(value).__name__) is not type(value):
        return value
    fields = {name: _plain(item) for name, item in _fields(value).items()}
    return {_CLASS: type(value).__name__} | fields


def _restored(value: Any) -> Any:
    if type(value) is list:
        return [_restored(item) for item in value]
    if not isinstance(value, dict) or _CLASS not in value:
        return value
    fields = {name: _restored(item) for name, item in value.items() if name != _CLASS}
    return Record._classes[value[_CLASS]](**fields)


class RecordEstimator(Estimator):
    """An estimator whose fitted attributes may be records."""

    def __getstate__(self) -> dict[str, Any]:
        return {name: _plain(value) for name, value in super().__getstate__().items()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__({name: _restored(value) for name, value in state.items()})
