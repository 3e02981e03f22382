"""Private dataclasses that are pickled as plain dicts, so that their code is free to move."""

import dataclasses
from typing import Any, ClassVar, Self

from kfc_core.base import Estimator

_KIND = "_record"


class Record:
    """A dataclass of arrays. What ``__post_init__`` derives from its fields is never stored."""

    _kinds: ClassVar[dict[str, type]] = {}

    def __init_subclass__(cls) -> None:
        Record._kinds[cls.__name__] = cls

    def replace(self, **changes: Any) -> Self:
        """Return a copy with these fields changed."""
        return dataclasses.replace(self, **changes)  # type: ignore[type-var]


def _plain(value: Any) -> Any:
    if not isinstance(value, Record):
        return value
    names = [field.name for field in dataclasses.fields(value)]  # type: ignore[arg-type]
    return {_KIND: type(value).__name__} | {name: _plain(getattr(value, name)) for name in names}


def _restored(value: Any) -> Any:
    if not isinstance(value, dict) or _KIND not in value:
        return value
    fields = {name: _restored(item) for name, item in value.items() if name != _KIND}
    return Record._kinds[value[_KIND]](**fields)


class RecordEstimator(Estimator):
    """An estimator whose fitted attributes may be records."""

    def __getstate__(self) -> dict[str, Any]:
        return {name: _plain(value) for name, value in super().__getstate__().items()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__({name: _restored(value) for name, value in state.items()})
