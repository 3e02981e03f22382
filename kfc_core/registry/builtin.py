"""The core's own declarations, made through the hooks that every plugin uses."""

from collections.abc import Iterator

from kfc_core.hookspecs import hookimpl
from kfc_core.registry.params import Param
from kfc_core.registry.specs import CombinerSpec, DivergenceSpec, LocalModelSpec


@hookimpl
def kfc_combiners() -> Iterator[CombinerSpec]:
    weights = {"weights": Param("One non-negative weight per member; None means equal.", list)}
    yield CombinerSpec(
        name="soft_vote",
        target="kfc_core.combining.builtin:SoftVoteCombiner",
        summary="The average of the members' class probabilities.",
        categories={"classification"},
        params=weights,
        api=1,
    )
    yield CombinerSpec(
        name="mean",
        target="kfc_core.combining.builtin:MeanCombiner",
        summary="The average of the members' values.",
        categories={"regression"},
        params=weights,
        api=1,
    )


@hookimpl
def kfc_divergences() -> Iterator[DivergenceSpec]:
    degree = Param("The power p of φ(x) = abs(x)^p.", float, low=1, closed="neither")
    for name, cls, summary in [
        ("euclidean", "Euclidean", "Squared distance; any values."),
        ("gkl", "GeneralisedKL", "Generalised Kullback-Leibler; values of 0 or more."),
        ("logistic", "Logistic", "Logistic loss; values from 0 to 1."),
        ("is", "ItakuraSaito", "Itakura-Saito; positive values."),
        ("exponential", "Exponential", "From φ(x) = exp(x); any values."),
        ("polynomial", "Polynomial", "From φ(x) = abs(x)^p; any values."),
    ]:
        yield DivergenceSpec(
            name=name,
            target=f"kfc_core.model.divergences:{cls}",
            summary=summary,
            params={"degree": degree} if name == "polynomial" else {},
            api=1,
        )


@hookimpl
def kfc_local_models() -> Iterator[LocalModelSpec]:
    yield LocalModelSpec(
        name="ridge",
        target="kfc_core.ensembles.members.linear:LocalRidge",
        summary="The core's own ridge, grown rung by rung. 'Ridge' is scikit-learn's.",
        categories={"regression"},
        params={"alpha": Param("Multiplies every penalty.", float, low=0, closed="neither")},
        api=1,
    )
    yield LocalModelSpec(
        name="logistic_regression",
        target="kfc_core.ensembles.members.linear:LocalLogistic",
        summary="The core's own, grown rung by rung. 'LogisticRegression' is scikit-learn's.",
        categories={"classification"},
        params={"C": Param("Divides every penalty.", float, low=0, closed="neither")},
        api=1,
    )
