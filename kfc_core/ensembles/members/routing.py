"""Decide which of the keywords of ``fit`` go to which member."""

from collections.abc import Iterator, Mapping
from contextlib import nullcontext, suppress
from typing import Any

from sklearn import get_config
from sklearn.frozen import FrozenEstimator
from sklearn.utils import metadata_routing as routing

from kfc_core.cloning import fresh_copy
from kfc_core.combining.parts import nested_params
from kfc_core.ensembles.members.fitting import groups_keyword, weight_keyword
from kfc_core.ensembles.members.jobs import MemberJob

#: Keywords that shift each row's score in ``fit``, and would have to at predict too.
_OFFSETS = {"base_margin", "init_score", "baseline", "offset", "exposure"}


def requests(member: Any) -> list[tuple[str, str | None]]:
    """Return all that a member and its parts have requested, if metadata routing is on.

    Each is a parameter, with the name of the metadata that it asks for, or None if it declines.
    """
    if get_config()["enable_metadata_routing"] and not isinstance(member, FrozenEstimator):
        with suppress(NotImplementedError):  # as by AdaBoost
            return list(_stated(routing.get_routing_for_object(member)))
    return []


def _stated(router: Any) -> Iterator[tuple[str, str | None]]:
    if isinstance(router, routing.MetadataRouter):
        for _, part in router:
            yield from _stated(part.router)
        return
    for method in router.fit, router.transform, router.score, router.split:
        for name, alias in method.requests.items():
            if alias not in (None, routing.WARN):
                yield name, name if alias is True else alias or None


def consumed(member: Any) -> set[str]:
    """Return the names of the metadata that a member's ``fit`` asks for."""
    sources = [source for _, source in requests(member) if source]
    return routing.get_routing_for_object(member).consumes("fit", sources) if sources else set()


def route(members: Mapping[str, Any], offered: Mapping[str, Any]) -> list[MemberJob]:
    """Return the members with the keywords for their ``fit``.

    A member gets what is addressed to it as ``name__keyword``, what it has requested, and the
    weights, unless it has said otherwise about them.
    """
    offered = {key: item for key, item in offered.items() if item is not None}
    asked = {source for member in members.values() for source in consumed(member)}
    unclaimed = offered.keys() - asked - {"sample_weight", "groups"}
    if unknown := sorted(key for key in unclaimed if key.partition("__")[0] not in members):
        raise TypeError(
            f"fit got {unknown}, which no member takes. Write name__parameter, with one "
            f"of the names {list(members)}."
        )
    routed = []
    for name, member in members.items():
        prefix, stated = f"{name}__", requests(member)
        params = {key[len(prefix) :]: offered[key] for key in offered if key.startswith(prefix)}
        reached = [key for key, source in stated if source in offered]
        _refuse_offsets(name, [*params, *reached])
        # Splitters ask for groups by default, so that alone is no word on the weights.
        if any(key != "groups" or not groups_keyword(member) for key, _ in stated):
            routed.append(_by_requests(name, fresh_copy(member), params, offered))
            continue
        if "sample_weight" in offered and not isinstance(member, FrozenEstimator):
            # Once some member asks for the weights, one that cannot take them goes without.
            with suppress(ValueError) if "sample_weight" in asked else nullcontext():
                params.setdefault(weight_keyword(member, name), offered["sample_weight"])
        routed.append(MemberJob(name, member, params))
    return routed


def _by_requests(
    name: str, member: Any, params: dict[str, Any], offered: dict[str, Any]
) -> MemberJob:
    """Leave the routing to scikit-learn, after answering for the parts that have said nothing."""
    parts = {"": member} | nested_params(member)
    for part in parts.values():
        _take_weights_by_default(part)
    for key in params:
        step, _, keyword = key.rpartition("__")
        if step:
            parts[step].set_fit_request(**{keyword: key})
    calls = routing.MethodMapping().add(caller="fit", callee="fit")
    router = routing.MetadataRouter(name).add(member=member, method_mapping=calls)
    wanted = {key: offered[key] for key in consumed(member) & offered.keys()}
    wanted = router.route_params(caller="fit", params=wanted)["member"]["fit"]
    return MemberJob(name, member, {**wanted, **params}, routed=True)


def _take_weights_by_default(part: Any) -> None:
    """Where a part has said nothing of the weights, a predictor takes them and no other does."""
    for method in "fit", "score":
        if not isinstance(part, type) and hasattr(part, f"set_{method}_request"):
            request = routing.get_routing_for_object(part)
            if isinstance(request, routing.MetadataRouter):
                request = getattr(dict(request).get("$self_request"), "router", None)
            if request and getattr(request, method).requests.get("sample_weight", False) is None:
                getattr(part, f"set_{method}_request")(sample_weight=hasattr(part, "predict"))


def _refuse_offsets(name: str, keywords: list[str]) -> None:
    for keyword in keywords:
        if keyword.rpartition("__")[2] in _OFFSETS:
            raise ValueError(
                f"{keyword} would reach the fit of the member {name!r}, and never its predictions. "
                "For an exposure, fit y / exposure with sample_weight=exposure, and multiply the "
                "predictions by the exposure. Give any other offset as a column of X."
            )
