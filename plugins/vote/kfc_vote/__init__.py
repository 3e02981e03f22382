"""Declarations of kfc-vote. Importing this module loads no implementation."""

from collections.abc import Iterator
from importlib.util import find_spec

if not (find_spec("kfc_core") and find_spec("kfc_core.model")):  # the second came with 0.3.0
    raise ModuleNotFoundError(
        "kfc-vote needs kfc-core 0.3.0 or newer, which is not installed. Install it from "
        "KFC's checkout, git URL or wheel, and never by name: it is on no package index."
    )

from kfc_core import CombinerSpec, Param, TieBreakerSpec, hookimpl, public_names

__version__ = "0.3.0"
__getattr__, __dir__, __all__ = public_names(__name__, __file__)

KFC_FORMAT = 3


def _tie_params(default: str) -> dict[str, Param]:
    return {
        "tie_break": Param(f"A tie rule, by name or as an instance; None means {default}."),
        "tie_break_params": Param("The tie rule's parameters.", dict),
    }


@hookimpl
def kfc_combiners() -> Iterator[CombinerSpec]:
    yield CombinerSpec(
        name="majority_vote",
        target="kfc_vote.votes:MajorityVoteCombiner",
        summary="The label with the most votes.",
        categories={"classification"},
        params=_tie_params("the label seen first in the row"),
        api=1,
    )
    yield CombinerSpec(
        name="weighted_vote",
        target="kfc_vote.votes:WeightedVoteCombiner",
        summary="A vote with given weights, or weights learned from the members' accuracy.",
        categories={"classification"},
        params={
            "weights": Param("One non-negative weight per member; None learns them.", list),
            "weighting": Param("How accuracy becomes a weight.", choices=("log_odds", "accuracy")),
            **_tie_params("the first class"),
        },
        api=1,
    )
    yield CombinerSpec(
        name="dawid_skene",
        target="kfc_vote.dawid_skene:DawidSkeneCombiner",
        summary="Learns each voter's confusion matrix from the votes, with or without truth.",
        categories={"classification"},
        params={
            "smoothing": Param(
                "Pseudo-votes that shrink a voter toward the crowd; None follows the data's size.",
                float,
                low=0,
                closed="neither",
            ),
            "max_iter": Param("The most rounds of expectation-maximisation.", int, low=1),
            "tol": Param("Stop once the probabilities move by less; None is 0.01.", float, low=0),
        },
        api=1,
    )
    yield CombinerSpec(
        name="median",
        target="kfc_vote.values:MedianCombiner",
        summary="The median of the members' values.",
        categories={"regression"},
        api=1,
    )
    yield CombinerSpec(
        name="trimmed_mean",
        target="kfc_vote.values:TrimmedMeanCombiner",
        summary="The mean of the members' values, without the lowest and the highest.",
        categories={"regression"},
        params={
            "proportion": Param(
                "Share of the members cut from each end, rounded down.", float, low=0, high=0.5
            )
        },
        api=1,
    )
    yield CombinerSpec(
        name="product",
        target="kfc_vote.probabilities:ProductCombiner",
        summary="The normalised product of the members' class probabilities.",
        categories={"classification"},
        params={
            "geometric": Param("Take the geometric mean: same labels, milder shares.", bool),
            "floor": Param(
                "Smaller probabilities are raised to this.", float, low=0, high=1, closed="neither"
            ),
        },
        api=1,
    )
    yield CombinerSpec(
        name="borda",
        target="kfc_vote.probabilities:BordaCombiner",
        summary="Each member ranks the classes by probability, and the ranks are summed.",
        categories={"classification"},
        api=1,
    )
    yield CombinerSpec(
        name="rank_mean",
        target="kfc_vote.ranks:RankMeanCombiner",
        summary="The mean rank of the members' probabilities among their training predictions.",
        categories={"classification"},
        api=1,
    )


@hookimpl
def kfc_tie_breakers() -> Iterator[TieBreakerSpec]:
    yield TieBreakerSpec(
        name="first",
        target="kfc_vote.ties:FirstTieBreaker",
        summary="The tied label of the first member that votes for one.",
        api=1,
    )
