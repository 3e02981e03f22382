"""Declarations of kfc-stacking. Importing this module loads no implementation."""

from collections.abc import Iterator

import lazy_loader

from kfc_core import CombinerSpec, Param, hookimpl

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


@hookimpl
def kfc_combiners() -> Iterator[CombinerSpec]:
    yield CombinerSpec(
        name="stacking_classifier",
        target="kfc_stacking.classifier:StackingClassifierCombiner",
        summary="A classifier fitted on the members' one-hot labels, or on their probabilities.",
        categories={"classification"},
        params={
            "meta_model": Param("Any classifier; None means LogisticRegression(max_iter=1000)."),
            "use": Param("What the meta-model reads.", choices=("labels", "probabilities")),
        },
        api=1,
    )
