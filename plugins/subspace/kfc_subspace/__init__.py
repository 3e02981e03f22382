"""Declarations of kfc-subspace. Importing this module loads no implementation."""

from collections.abc import Iterator
from importlib.util import find_spec

if not (find_spec("kfc_core") and find_spec("kfc_core.model")):  # the second came with 0.3.0
    raise ModuleNotFoundError(
        "kfc-subspace needs kfc-core 0.3.0 or newer, which is not installed. Install it from "
        "KFC's checkout, git URL or wheel, and never by name: it is on no package index."
    )

from kfc_core import LocalModelSpec, hookimpl, public_names
from kfc_subspace.parameters import PARAMS

__version__ = "0.3.0"
__getattr__, __dir__, __all__ = public_names(__name__, __file__)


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
