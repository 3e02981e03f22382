"""Declarations of kfc-quantify. Importing this module loads no implementation."""

from collections.abc import Iterator

import lazy_loader

from kfc_core import CombinerSpec, hookimpl

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


@hookimpl
def kfc_combiners() -> Iterator[CombinerSpec]:
    yield from ()
