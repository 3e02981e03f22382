"""The classifier's parameters, as declared to the core and enforced at fit."""

from collections.abc import Mapping
from typing import Any

from kfc_core import Param

PARAMS = {
    "n_neighbors": Param("Neighbours that vote in each subspace.", int, low=1),
    "subspace_size": Param("Columns per subspace: one size, or several.", (int, list), low=1),
    "n_subspaces": Param("Most members; None for no limit.", int, low=1, choices=[None]),
    "selection": Param("How members are chosen.", choices=["complementary", "ranked"]),
    "max_votes": Param("Steps of complementary selection.", int, low=1),
    "balance_classes": Param("Whether classes count equally in complementary selection.", bool),
    "max_candidates": Param(
        "Beyond this many subspaces, columns are screened; None for never.",
        int,
        low=1,
        choices=[None],
    ),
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


def check_parameters(given: Mapping[str, Any]) -> None:
    """Refuse a value outside its declaration, also where the registry is told to skip us."""
    for name, param in (PARAMS | {"n_jobs": Param("Workers.", int, choices=[None])}).items():
        if name in given and not param.accepts(given[name]):
            raise ValueError(f"{name} must be {param.accepted}, got {given[name]!r}.")
    if (metric := given.get("metric")) in ("precomputed", "mahalanobis", "seuclidean", "pyfunc"):
        raise ValueError(
            f"metric={metric!r} needs more than a subspace's columns. Scale or whiten the columns "
            "first, or pass a function of two rows."
        )
