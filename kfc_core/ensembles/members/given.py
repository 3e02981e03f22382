"""From the ``estimators`` argument to named members."""

from collections.abc import Collection, Mapping
from typing import Any

from sklearn.base import is_classifier, is_regressor
from sklearn.frozen import FrozenEstimator

from kfc_core.arrays import Array
from kfc_core.base import numbered
from kfc_core.combining.parts import last_step
from kfc_core.data.labels import classes_of


def named_members(estimators: Any) -> list[tuple[str, Any]]:
    """Return (name, member) pairs. A bare member is named after its class."""
    if isinstance(estimators, Mapping):
        return list(estimators.items())
    if not isinstance(estimators, list | tuple):
        return []
    bare = iter(numbered(_own_name(item) for item in estimators if not _is_pair(item)))
    return [tuple(item) if _is_pair(item) else (next(bare), item) for item in estimators]


def _is_pair(item: Any) -> bool:
    return isinstance(item, list | tuple) and len(item) == 2


def _own_name(member: Any) -> str:
    if isinstance(member, str):
        return member
    model = member.estimator if isinstance(member, FrozenEstimator) else member
    return type(last_step(model)[1]).__name__.lower()


def has_tags(member: Any) -> bool:
    """Whether this is an instance that ``is_classifier`` and ``get_tags`` can read."""
    return hasattr(member, "__sklearn_tags__") and not isinstance(member, type)


def may_do(model: Any, task: str) -> bool:
    """Whether a model's tags, if it has any, allow this task."""
    of_other_task = is_regressor if task == "classification" else is_classifier
    return not (has_tags(model) and of_other_task(model))


def check_names(names: list[Any], reserved: Collection[str]) -> None:
    """Refuse names that ``set_params`` could not tell apart."""
    for name in names:
        if not isinstance(name, str) or "__" in name or name in reserved or names.count(name) > 1:
            raise ValueError(
                f"The member name {name!r} cannot be used. Names are distinct strings, "
                "without '__', and none is a parameter of the ensemble."
            )


def shared_classes(classes: Array, members: Mapping[str, Any]) -> Array:
    """Return the classes of ``y``, or those of a fitted member that knows them all and more.

    Refuse a fitted member with other classes: it was most likely fitted on encoded labels.
    """
    known = {
        name: classes_of(member.classes_).tolist()
        for name, member in members.items()
        if isinstance(member, FrozenEstimator) and hasattr(member, "classes_")
    }
    for labels in known.values():
        if set(labels) > set(classes.tolist()):
            classes = classes_of(classes, labels)
    for name, labels in known.items():
        if not set(labels) <= set(classes.tolist()):
            raise ValueError(
                f"The fitted member {name!r} has the classes {labels}, but the ensemble's are "
                f"{classes.tolist()}. Give the ensemble y as that member saw it."
            )
    return classes
