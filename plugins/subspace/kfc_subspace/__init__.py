"""Declarations of kfc-subspace. Importing this module loads no implementation."""

from collections.abc import Iterator

import lazy_loader

from kfc_core import LocalModelSpec, hookimpl
from kfc_subspace.parameters import PARAMS

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


@hookimpl
def kfc_local_models() -> Iterator[LocalModelSpec]:
    yield LocalModelSpec(
        name="subspace_knn",
        target="kfc_subspace.classifier:SubspaceKNNClassifier",
        summary="A weighted vote of nearest-neighbour models, each on a few columns.",
        categories={"classification"},
        params=PARAMS,
        api=1,
    )
