"""From the ``local_model`` argument to an unfitted model."""

import functools
from collections.abc import Mapping
from typing import Any

from sklearn.utils import all_estimators

from kfc_core.ensembles.members.given import may_do
from kfc_core.ensembles.members.linear import LocalLogistic, LocalRidge
from kfc_core.registry import catalog
from kfc_core.registry.params import did_you_mean
from kfc_core.registry.resolver import resolve
from kfc_core.registry.specs import LocalModelSpec, PluginError


@functools.cache
def _scikit_learn(kind: str) -> dict[str, type]:
    """Return scikit-learn's classifiers or regressors by lower-case name, suffix optional."""
    found = {name.lower(): cls for name, cls in all_estimators(kind)}
    return {name.removesuffix(kind): cls for name, cls in found.items()} | found


def resolve_local_model(
    given: Any, params: Mapping[str, Any] | None, task: str, random_state: Any = None
) -> Any:
    """Return a fresh local model: the core's, a plugin's, or else scikit-learn's of that name."""
    classify = task == "classification"
    if isinstance(given, str) and not catalog.named(LocalModelSpec, given):
        known = _scikit_learn("classifier" if classify else "regressor")
        plain = given.lower().replace("_", "")
        if plain not in known:
            try:
                catalog.find(LocalModelSpec, given, task)
            except PluginError as error:
                raise PluginError(
                    f"{error}\nThe name of any scikit-learn {task} model serves too."
                    + did_you_mean(plain, [cls.__name__ for cls in known.values()])
                ) from None
        given = known[plain]()
    model = resolve(LocalModelSpec, given, params, category=task, random_state=random_state)
    if not is_batched(model) and not (hasattr(model, "fit") and may_do(model, task)):
        raise ValueError(f"local_model must be a {task} model, got {model!r}.")
    return model


def is_batched(model: Any) -> bool:
    """Whether this is one of the core's own models, which fit all clusters at once."""
    return isinstance(model, LocalRidge | LocalLogistic)
