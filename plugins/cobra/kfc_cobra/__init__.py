"""Declarations of kfc-cobra. Importing this module loads no implementation."""

from collections.abc import Collection, Iterator
from importlib.util import find_spec

if not (find_spec("kfc_core") and find_spec("kfc_core.model")):  # the second came with 0.3.0
    raise ModuleNotFoundError(
        "kfc-cobra needs kfc-core 0.3.0 or newer, which is not installed. Install it from "
        "KFC's checkout, git URL or wheel, and never by name: it is on no package index."
    )

from kfc_cobra.names import CLASS_LOSSES, DISTANCES, KERNELS, OPTIMIZERS, VALUE_LOSSES
from kfc_core import CombinerSpec, Param, add_aliases, hookimpl, public_names

__version__ = "0.3.0"
__getattr__, __dir__, __all__ = public_names(__name__, __file__)

add_aliases(
    {"kfc_cobra.estimators:CombinedClassifier": "kfc_cobra.combined_classifier:CombinedClassifier"}
)


def _auto_or_positive(description: str) -> Param:
    return Param(description, (float, list), low=0, closed="neither", choices=["auto"])


def _tuning(losses: Collection[str], optimizers: Collection[str] = OPTIMIZERS) -> dict[str, Param]:
    return {
        "n_cv": Param("Folds for tuning: a number, or a splitter.", (int, object), low=2),
        "anchor": Param(
            "How many rows the members' own consensus counts for; None is the published rule.",
            float,
            low=0,
            high=float("inf"),
            closed="neither",
            choices=["auto", None],
        ),
        "loss": Param("What tuning minimises.", callable, choices=list(losses)),
        "loss_params": Param("The loss's arguments, such as delta or tau.", dict),
        "optimizer": Param("How the bandwidth is searched for.", choices=optimizers),
        "verbose": Param("Whether to show a progress bar.", (bool, int)),
    }


@hookimpl
def kfc_combiners() -> Iterator[CombinerSpec]:
    window = {
        "distance": Param("How two rows are compared.", callable, choices=list(DISTANCES)),
        "distance_params": Param("The distance's arguments, such as p.", dict),
        "kernel": Param("How weight falls with distance.", callable, choices=list(KERNELS)),
        "kernel_params": Param("The kernel's arguments, such as q or threshold.", dict),
        "bandwidth": _auto_or_positive("An inverse width, or a list to choose from."),
    }
    merging = {
        "tolerance": Param(
            "The error allowed for merging stored rows, as a share of the target's spread.",
            float,
            low=0,
            high=1,
        )
    }
    yield CombinerSpec(
        name="combined_classifier",
        target="kfc_cobra.combined_classifier:CobraClassifierCombiner",
        summary="A vote among the training rows on which the members voted alike.",
        categories={"classification"},
        params=window | _tuning(CLASS_LOSSES),
        api=1,
    )
    yield CombinerSpec(
        name="cobra",
        target="kfc_cobra.regressors:CobraCombiner",
        summary="An average over the training rows on which enough members predict alike.",
        categories={"regression"},
        params={
            "threshold": _auto_or_positive("The largest difference at which a member agrees."),
            "share": Param(
                "The share of members that must agree.",
                float,
                low=0,
                high=1,
                closed="right",
                choices=["auto"],
            ),
            **_tuning(VALUE_LOSSES, ("auto", "grid")),
            **merging,
        },
        api=1,
    )
    yield CombinerSpec(
        name="gradientcobra",
        target="kfc_cobra.regressors:GradientCobraCombiner",
        summary="A kernel average over the training rows with similar predictions.",
        categories={"regression"},
        params=window | _tuning(VALUE_LOSSES) | merging,
        api=1,
    )
    input_weight = Param(
        "The weight of the inputs' distance against the predictions'.",
        float,
        low=0,
        high=float("inf"),
        closed="left",
        choices=["auto"],
    )
    yield CombinerSpec(
        name="mixcobra",
        target="kfc_cobra.mixcobra:MixCobraCombiner",
        summary="A kernel rule over the training rows with similar predictions and inputs.",
        categories={"classification", "regression"},
        params={
            **window,
            "input_weight": input_weight,
            **_tuning(VALUE_LOSSES | CLASS_LOSSES),
            **merging,
        },
        api=1,
    )
