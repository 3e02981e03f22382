"""Class shares under shift. Importing this module loads the declarations, no implementation."""

from collections.abc import Iterator
from importlib.util import find_spec

if not (find_spec("kfc_core") and find_spec("kfc_core.model")):  # the second came with 0.3.0
    raise ModuleNotFoundError(
        "kfc-quantify needs kfc-core 0.3.0 or newer, which is not installed. Install it from "
        "KFC's checkout, git URL or wheel, and never by name: it is on no package index."
    )

from kfc_core import CheckSpec, CombinerSpec, Param, hookimpl, public_names

__version__ = "0.3.0"
__getattr__, __dir__, __all__ = public_names(__name__, __file__)

_SELECTING = {
    "red_size": Param("The number of members to keep; EoQ passes its own.", int, low=1),
    "aggregate": Param("How the kept members are pooled.", choices=("mean", "median")),
}
_POLICIES: dict[str, tuple[str, dict[str, Param]]] = {
    "average": ("The mean of all members' class shares.", {}),
    "median": ("Each class's median share over the members, renormalised.", {}),
    "reliability": ("Members weighted by how well their classifiers separate the classes.", {}),
    "performance": ("The members with the least error on validation bags.", _SELECTING),
    "ptr": ("The members whose training shares are nearest to the mean estimate.", _SELECTING),
    "ds": ("The members whose training scores are nearest to the bag's; two classes.", _SELECTING),
}
_CHECKS = {
    "shares": "It returns non-negative shares of shape (bags, classes), for one member too.",
    "unanimity": "Where all members agree, it returns their estimate.",
    "bags_alone": "A bag's shares do not depend on the other bags of its batch.",
    "class_order": "Reversing the classes only reverses the shares.",
    "repeatable": "A refit, a second call and a pickled copy give the same shares.",
    "input_unchanged": "It leaves the members' estimates as they were.",
    "in_ensemble": "Inside EoQ, it recovers the shares of two well-separated classes.",
}


@hookimpl
def kfc_combiners() -> Iterator[CombinerSpec]:
    for name, (summary, params) in _POLICIES.items():
        yield CombinerSpec(
            name=name,
            target=f"kfc_quantify.policies:{name.title()}Policy",
            summary=summary,
            categories={"quantification"},
            params=params,
            examples=[{}, {"aggregate": "median"}] if params else [{}],
            api=1,
        )


@hookimpl
def kfc_checks() -> Iterator[CheckSpec]:
    for name, summary in _CHECKS.items():
        yield CheckSpec(
            name=f"policy_{name}",
            target=f"kfc_quantify.checks:check_{name}",
            summary=summary,
            categories={"quantification"},
            api=1,
        )
