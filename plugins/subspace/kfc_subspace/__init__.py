"""Declarations of kfc-subspace. Importing this module loads no implementation."""

from collections.abc import Iterator, Mapping
from importlib.util import find_spec

if not (find_spec("kfc_core") and find_spec("kfc_core.model")):  # the second came with 0.3.0
    raise ModuleNotFoundError(
        "kfc-subspace needs kfc-core 0.3.0 or newer, which is not installed. Install it from "
        "KFC's checkout, git URL or wheel, and never by name: it is on no package index."
    )

from kfc_core import LocalModelSpec, Param, hookimpl, public_names

__version__ = "0.3.0"
__getattr__, __dir__, __all__ = public_names(__name__, __file__)

_PARAMS = {
    "n_neighbors": Param("Neighbours that vote in each subspace.", int, low=1),
    "subspace_size": Param("Columns per subspace: one size, or several.", (int, list), low=1),
    "n_subspaces": Param("Most members; None for no limit.", int, low=1, choices=[None]),
    "selection": Param("How members are chosen.", choices=["complementary", "ranked"]),
    "max_votes": Param("Steps of complementary selection.", int, low=1),
    "balance_classes": Param("Whether classes count equally in complementary selection.", bool),
    "max_candidates": Param("Beyond this many, columns are screened.", int, low=1, choices=[None]),
    "voting": Param("Whether a member gives shares or one class.", choices=["soft", "hard"]),
    "weighting": Param("The members' weights in ranked selection.", choices=["score", "uniform"]),
    "cv": Param("'loo', a number of folds, or a splitter or splits that test each row once."),
    "scoring": Param("A scikit-learn scorer or its name; larger is better.", (str, callable)),
    "knn_weights": Param("How neighbours are weighted.", choices=["uniform", "distance"]),
    "metric": Param("A metric of scikit-learn's neighbour searches.", (str, callable)),
    "combiner": Param("A combiner's name or instance, to use in place of the weighted vote."),
    "combiner_params": Param("The combiner's parameters.", Mapping, choices=[None]),
    "verbose": Param("Whether to show a progress bar.", (bool, int)),
}


@hookimpl
def kfc_local_models() -> Iterator[LocalModelSpec]:
    yield LocalModelSpec(
        name="subspace_knn",
        target="kfc_subspace.classifier:SubspaceKNNClassifier",
        summary="A weighted vote of nearest-neighbour models, each on a few columns.",
        categories={"classification"},
        params=_PARAMS,
        api=1,
    )
