"""Declarations of kfc-stacking. Importing this module loads no implementation."""

from collections.abc import Iterator
from importlib.util import find_spec

if not (find_spec("kfc_core") and find_spec("kfc_core.model")):  # the second came with 0.3.0
    raise ModuleNotFoundError(
        "kfc-stacking needs kfc-core 0.3.0 or newer, which is not installed. Install it from "
        "KFC's checkout, git URL or wheel, and never by name: it is on no package index."
    )

from kfc_core import CombinerSpec, Param, hookimpl, public_names

__version__ = "0.3.0"
__getattr__, __dir__, __all__ = public_names(__name__, __file__)

KFC_FORMAT = 3

_PASSTHROUGH = Param("Whether the meta-model also reads the rows' inputs.", bool)


@hookimpl
def kfc_combiners() -> Iterator[CombinerSpec]:
    yield CombinerSpec(
        name="stacking_classifier",
        target="kfc_stacking.classifier:StackingClassifierCombiner",
        summary="A classifier fitted on the members' probabilities, or on their one-hot labels.",
        categories={"classification"},
        params={
            "meta_model": Param("Any classifier; None means LogisticRegression(max_iter=1000)."),
            "use": Param("What the meta-model reads.", choices=("auto", "labels", "probabilities")),
            "passthrough": _PASSTHROUGH,
        },
        examples=[{}, {"use": "labels"}, {"passthrough": True}],
        api=1,
    )
    yield CombinerSpec(
        name="stacking_regressor",
        target="kfc_stacking.regressor:StackingRegressorCombiner",
        summary="A regressor fitted on the members' values.",
        categories={"regression"},
        params={
            "meta_model": Param("Any regressor; None means a robust linear one."),
            "passthrough": _PASSTHROUGH,
        },
        examples=[{}, {"passthrough": True}],
        api=1,
    )
    yield CombinerSpec(
        name="weighted_mean",
        target="kfc_stacking.weighted:WeightedMeanCombiner",
        summary="The members' weighted mean with the least squared, absolute or pinball loss.",
        categories={"regression"},
        params={
            "constraint": Param(
                "Weights are non-negative and sum to 1, only non-negative, or free.",
                choices=("convex", "non_negative", None),
            ),
            "fit_intercept": Param("Whether to learn a constant too.", bool),
            "loss": Param(
                "Aims at the target's mean, its median, or a quantile.",
                choices=("squared_error", "absolute_error", "quantile"),
            ),
            "quantile": Param(
                "The level for loss='quantile'.", float, low=0, high=1, closed="neither"
            ),
        },
        examples=[
            {},
            {"constraint": "non_negative", "fit_intercept": True},
            {"constraint": None},
            {"loss": "quantile", "quantile": 0.7},
        ],
        api=1,
    )
    yield CombinerSpec(
        name="super_learner",
        target="kfc_stacking.super_learner:SuperLearnerCombiner",
        summary="Convex weights on values or probabilities, or the best of several meta-models.",
        categories={"classification", "regression"},
        params={
            "meta_models": Param(
                "Estimators, or 'convex', to choose among by cross-validation; None means convex.",
                list,
            ),
            "cv": Param("The folds of that choice: an int or a splitter."),
            "verbose": Param("Whether to show a progress bar for that choice.", (bool, int)),
        },
        api=1,
    )
    yield CombinerSpec(
        name="hedged_stacking",
        target="kfc_stacking.hedged:HedgedStackingCombiner",
        summary="A linear stack of values or probabilities, hedged with convex weights.",
        categories={"classification", "regression"},
        params={
            "hedge": Param(
                "The share of the convex weights.", float, low=0, high=1, choices=("auto",)
            ),
            "loss": Param(
                "'auto' leaves quantiles at their level; 'squared_error' centres them.",
                choices=("auto", "squared_error"),
            ),
        },
        api=1,
    )
