"""The hooks. A plugin is a module in the entry-point group ``kfc`` that implements any of them.

Each yields frozen declarations that name their code as ``"module:Name"``, so listing plugins
imports no implementation.
"""

from collections.abc import Iterable

import pluggy

from kfc_core.registry.specs import (
    CheckSpec,
    CombinerSpec,
    DivergenceSpec,
    LocalModelSpec,
    TieBreakerSpec,
)

hookspec = pluggy.HookspecMarker("kfc")
hookimpl = pluggy.HookimplMarker("kfc")


@hookspec
def kfc_combiners() -> Iterable[CombinerSpec]:
    """Declare combiners: subclasses of ``BaseCombiner``."""
    return ()


@hookspec
def kfc_tie_breakers() -> Iterable[TieBreakerSpec]:
    """Declare tie rules for votes: subclasses of ``BaseTieBreaker``."""
    return ()


@hookspec
def kfc_divergences() -> Iterable[DivergenceSpec]:
    """Declare Bregman divergences: subclasses of ``BaseDivergence``."""
    return ()


@hookspec
def kfc_local_models() -> Iterable[LocalModelSpec]:
    """Declare models to fit in each cluster: scikit-learn estimators."""
    return ()


@hookspec
def kfc_checks() -> Iterable[CheckSpec]:
    """Declare conformance checks for the combiners of a plugin's own category."""
    return ()
