"""Turn a name or an instance into a fresh, validated object. One resolver serves every kind."""

import inspect
from collections.abc import Collection, Mapping
from typing import Any

from kfc_core.registry import catalog
from kfc_core.registry.params import did_you_mean
from kfc_core.registry.specs import FORWARDED, PluginError, Spec


def resolve(
    kind: type[Spec],
    given: Any,
    params: Mapping[str, Any] | None = None,
    *,
    category: str | None = None,
    random_state: Any = None,
    n_jobs: int | None = None,
) -> Any:
    """Create the plugin object that ``given`` names, or clone it if it is an instance.

    ``params`` are applied; ``random_state``, ``n_jobs`` and ``task`` (the category) are filled in
    where the object takes them and has None; and the result is checked against its declaration.
    An instance without a declaration is accepted.

    Parameters
    ----------
    kind : type
        ``CombinerSpec``, ``TieBreakerSpec``, ``DivergenceSpec`` or ``LocalModelSpec``.
    given : str or object
        A name, ``distribution:name``, or an instance, which is left unchanged.
    params : mapping, optional
        Constructor parameters; ``a__b`` reaches into a nested estimator.
    """
    from kfc_core.cloning import fresh_copy  # here, so that listing plugins loads no scikit-learn

    if params is not None and not isinstance(params, Mapping):
        raise TypeError(f"The {kind.kind}'s parameters must be a dict, got {params!r}.")
    settings = {key: fresh_copy(value) for key, value in (params or {}).items()}
    spec: Spec | None
    if isinstance(given, str):
        spec = catalog.find(kind, given, category)
        takes = spec.defaults()
        _check_keys(settings, [*spec.params, *(key for key in FORWARDED if key in takes)], spec)
        needed = [key for key, default in takes.items() if default is inspect.Parameter.empty]
        if missing := [key for key in needed if key not in settings]:
            raise PluginError(f"The {kind.kind} {spec} needs the parameters {missing}.")
        made = spec.load()(**{key: settings.pop(key) for key in list(settings) if key in takes})
    elif inspect.isclass(given):
        name = given.__name__
        raise TypeError(
            f"A {kind.kind} is a name or an instance, got the class {name}: use {name}()."
        )
    elif given is None:
        raise TypeError(f"A {kind.kind} is a name or an instance, got None.")
    else:
        spec = _declaration(kind, given, category)
        made = fresh_copy(given)
        _check_keys(settings, _own_params(made), spec or type(made).__name__)
    _apply(made, settings)
    current = _own_params(made)
    if category is not None and (task := current.get("task")) not in (None, category):
        raise PluginError(f"{spec or made} has task={task!r}, but is used for {category}.")
    offered = dict(zip(FORWARDED, (random_state, n_jobs, category), strict=True))
    _apply(made, {key: item for key, item in offered.items() if current.get(key, False) is None})
    if spec is not None:
        _check_values(spec, made)
    return made


def check_declared(kind: type[Spec], instance: Any) -> Spec | None:
    """Check an instance's parameters against its declaration, and return that, if it has one."""
    spec = _declaration(kind, instance, getattr(instance, "task", None))
    if spec is not None:
        _check_values(spec, instance)
    return spec


def _declaration(kind: type[Spec], instance: Any, category: str | None) -> Spec | None:
    found = catalog.declarations_of(kind, type(instance))
    return catalog.in_category(found, category)[0] if found else None


def _own_params(made: Any) -> dict[str, Any]:
    return made.get_params(deep=False) if hasattr(made, "get_params") else {}


def _apply(made: Any, settings: dict[str, Any]) -> None:
    for key in settings:
        head, nested, _ = key.partition("__")
        if nested and settings.get(head, getattr(made, head, None)) is None:
            raise PluginError(f"Cannot set {key!r}: {head} is None. Give {head} explicitly too.")
    if settings:
        made.set_params(**settings)


def _check_keys(settings: Mapping[str, Any], valid: Collection[str], owner: object) -> None:
    for key in settings:
        if (head := str(key).partition("__")[0]) not in valid:
            raise PluginError(
                f"{owner} has no parameter {head!r}.{did_you_mean(head, valid)} "
                f"Its parameters: {', '.join(valid) or 'none'}."
            )


def _check_values(spec: Spec, made: Any) -> None:
    for key, value in _own_params(made).items():
        param = spec.params.get(key)
        if param is None or param.accepts(value):
            continue
        if value is None and spec.defaults().get(key, False) is None:
            continue
        raise PluginError(
            f"{spec}: {key} must be {param.accepted}, got {value!r}."
            + did_you_mean(value, param.choices)
        )
