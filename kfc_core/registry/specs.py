"""Frozen declarations, as the hooks yield them."""

import inspect
import pkgutil
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import Any, ClassVar

from kfc_core.registry.params import Param

#: The plugin interface that this core offers.
API_VERSION = 1
#: The tasks of the estimators.
TASKS = ("classification", "regression")
#: The categories of combiners that the core itself serves.
CATEGORIES = (*TASKS, "quantiles")
#: Parameters that the core fills in where a constructor takes them. They need no declaration.
FORWARDED = ("random_state", "n_jobs", "task")


class PluginError(ValueError):
    """A name cannot be resolved, or a plugin breaks its declaration or its contract."""


def check_task(task: object) -> None:
    """Refuse what is neither one of the `TASKS` nor None."""
    if task not in (None, *TASKS):
        raise ValueError(f"task must be 'classification' or 'regression', got {task!r}.")


@dataclass(frozen=True, kw_only=True)
class Spec:
    """The fields and the validation that all declarations share. `CombinerSpec` describes them."""

    kind: ClassVar[str]
    hook: ClassVar[str]

    name: str
    target: Any
    categories: Collection[str]
    params: Mapping[str, Param] = field(default_factory=dict, hash=False)
    api: int
    summary: str = ""
    examples: Sequence[Mapping[str, Any]] = field(default=({},), hash=False)
    distribution: str = ""

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not self.name or ":" in self.name:
            raise ValueError(f"A {self.kind}'s name is a string without ':', got {self.name!r}.")
        if not callable(self.target) and not re.fullmatch(r"[\w.]+:[\w.]+", str(self.target)):
            raise ValueError(f"{self.name!r}: target must be 'module:Name', got {self.target!r}.")
        categories = {self.categories} if isinstance(self.categories, str) else self.categories
        if not categories or not all(isinstance(category, str) for category in categories):
            raise ValueError(f"{self.name!r}: categories must name one or more, as strings.")
        if not all(isinstance(param, Param) for param in self.params.values()):
            raise TypeError(f"{self.name!r}: params must map each name to a Param.")
        if not self.examples or not all(isinstance(example, Mapping) for example in self.examples):
            raise TypeError(f"{self.name!r}: examples must list one or more dicts of parameters.")
        object.__setattr__(self, "examples", tuple(self.examples))
        object.__setattr__(self, "categories", frozenset(categories))
        object.__setattr__(self, "params", MappingProxyType(dict(self.params)))

    def __str__(self) -> str:
        return f"{self.name!r} ({self.distribution})"

    def load(self) -> Any:
        """Import the target."""
        if callable(self.target):
            return self.target
        try:
            return pkgutil.resolve_name(self.target)
        except (Exception, SystemExit) as error:
            raise PluginError(
                f"The {self.kind} {self} cannot be used: its target {self.target!r} does not "
                f"import ({type(error).__name__}: {error})."
            ) from error

    def defaults(self) -> dict[str, Any]:
        """Import the target and return its constructor's parameters, with their defaults."""
        parameters = inspect.signature(self.load()).parameters.values()
        named = [p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
        return {parameter.name: parameter.default for parameter in named}


@dataclass(frozen=True, kw_only=True)
class CombinerSpec(Spec):
    """Declares a combiner. Yield it from the hook ``kfc_combiners``.

    Parameters
    ----------
    name : str
        What users write in ``combiner=``. It is unique within a category.
    target : str
        ``"module:Class"``, imported only when used. It is a subclass of `BaseCombiner`.
    categories : set of str
        ``"classification"``, ``"regression"``, ``"quantiles"``, or a plugin's own.
    params : mapping of str to Param, optional
        The constructor's parameters. ``random_state``, ``n_jobs`` and ``task`` need no entry.
    api : int
        The plugin interface that you wrote against, as a literal number.
    summary : str, optional
        One line for listings.
    examples : list of dict, optional
        The settings that ``kfc check`` tries. By default it tries only the defaults. They must
        suit any number of members, and the classes 0, 1 and 2.
    distribution : str
        Filled in by discovery.
    """

    kind = "combiner"
    hook = "kfc_combiners"


@dataclass(frozen=True, kw_only=True)
class TieBreakerSpec(Spec):
    """Declares a tie rule. Yield it from the hook ``kfc_tie_breakers``.

    The fields are those of `CombinerSpec`. Users write its ``name`` in a vote's ``tie_break=``, and
    its ``target`` is a subclass of `BaseTieBreaker`. The category is classification by default.
    """

    kind = "tie rule"
    hook = "kfc_tie_breakers"
    categories: Collection[str] = frozenset({"classification"})


@dataclass(frozen=True, kw_only=True)
class DivergenceSpec(Spec):
    """Declares a Bregman divergence. Yield it from the hook ``kfc_divergences``.

    The fields are those of `CombinerSpec`. Users write its ``name`` in ``divergences=``, and its
    ``target`` is a subclass of `BaseDivergence`. It serves both tasks by default.
    """

    kind = "divergence"
    hook = "kfc_divergences"
    categories: Collection[str] = frozenset(TASKS)


@dataclass(frozen=True, kw_only=True)
class LocalModelSpec(Spec):
    """Declares a model to fit in each cluster. Yield it from the hook ``kfc_local_models``.

    The fields are those of `CombinerSpec`. Users write its ``name`` in ``local_model=``, and its
    ``target`` is a scikit-learn estimator.
    """

    kind = "local model"
    hook = "kfc_local_models"


@dataclass(frozen=True, kw_only=True)
class CheckSpec(Spec):
    """Declares a check for the combiners of a category. Yield it from the hook ``kfc_checks``.

    The fields are those of `CombinerSpec`; ``params`` and ``examples`` are not used. The ``target``
    is ``"module:function"``. That takes one unfitted combiner, and raises ``AssertionError`` with a
    message that says how to mend the fault. It runs for every combiner of the ``categories``,
    whoever wrote it.
    """

    kind = "check"
    hook = "kfc_checks"


KINDS: tuple[type[Spec], ...] = (
    CombinerSpec,
    TieBreakerSpec,
    DivergenceSpec,
    LocalModelSpec,
    CheckSpec,
)
