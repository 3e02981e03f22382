"""Decide which of the keywords of ``fit`` go to which member."""

from collections.abc import Mapping
from contextlib import nullcontext, suppress
from typing import Any

from sklearn import get_config
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import MetadataRequest, get_routing_for_object

from kfc_core.arrays import Array
from kfc_core.combining.parts import wrapped
from kfc_core.ensembles.members.fitting import weight_keyword


def fit_requests(member: Any) -> dict[str, str | None]:
    """Return what ``set_fit_request`` has said in a member, if metadata routing is on.

    Each keyword of the member's ``fit`` maps to the name of the metadata that it asks for, or to
    None if it declines.
    """
    if not get_config()["enable_metadata_routing"] or isinstance(member, FrozenEstimator):
        return {}
    if isinstance(member, Pipeline):
        return {
            f"{name}__{keyword}": source
            for name, step in member.steps
            for keyword, source in fit_requests(step).items()
        }
    if isinstance(routing := get_routing_for_object(member), MetadataRequest):
        return _stated(routing)
    # A model that routes to a splitter, a scorer or a callback has requests of its own too.
    own = dict(routing).get("$self_request")
    return (_stated(own.router) if own else {}) | fit_requests(wrapped(member))


def _stated(request: MetadataRequest) -> dict[str, str | None]:
    stated = {key: alias for key, alias in request.fit.requests.items() if alias is not None}
    return {key: key if alias is True else alias or None for key, alias in stated.items()}


def route(
    members: Mapping[str, Any], sample_weight: Array | None, params: Mapping[str, Any]
) -> dict[str, dict[str, Any]]:
    """Return the keywords for each member's ``fit``.

    A member gets what is addressed to it as ``name__keyword``, what it has requested, and the
    weights, unless it has said otherwise about them.
    """
    offered = {**params, "sample_weight": sample_weight}
    routed, unclaimed = {}, set(params)
    stated = {name: fit_requests(member) for name, member in members.items()}
    # Once some member asks for the weights, one that cannot take them is known to go without.
    optional = any("sample_weight" in requests.values() for requests in stated.values())
    for name, member in members.items():
        requests, prefix = stated[name], f"{name}__"
        sources = {keyword: source for keyword, source in requests.items() if source}
        sources |= {key.removeprefix(prefix): key for key in params if key.startswith(prefix)}
        if sample_weight is not None and not isinstance(member, FrozenEstimator):
            with suppress(ValueError) if optional else nullcontext():
                if (keyword := weight_keyword(member, name)) not in requests:
                    sources.setdefault(keyword, "sample_weight")
        routed[name] = {
            keyword: offered[source]
            for keyword, source in sources.items()
            if offered.get(source) is not None
        }
        unclaimed -= set(sources.values())
    if unclaimed:
        raise TypeError(
            f"fit got {sorted(unclaimed)}, which no member takes. Write name__parameter, with one "
            f"of the names {list(members)}."
        )
    return routed
