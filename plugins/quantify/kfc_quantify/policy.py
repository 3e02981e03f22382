"""The contract of the category ``quantification``: what a policy may ask for, and must return."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from kfc_core import Array, BaseCombiner, PluginError, PredictionKind, Rows, call_with
from kfc_core.numerics import fill_absent
from kfc_quantify.shares import as_shares

CATEGORY = "quantification"
#: What a policy can learn from, and the axis on which each lists the members.
FACTS = {"P": 1, "y": None, "errors": 0, "train_prevalences": 0, "confusions": 0, "histograms": 0}
#: The facts that come from validation bags, for which the members must give up rows.
VALIDATED = frozenset({"P", "y", "errors"})
N_BINS = 8


class Shares(PredictionKind):
    """The members' estimates of each bag's class shares. A policy learns from facts about them."""

    name = "shares"
    task = CATEGORY
    axes = ("bags", "members", "classes")

    def fit(
        self,
        combiner: Any,
        method: Callable[..., Any] | None,
        P: Rows,
        y: Rows,
        *,
        reset: bool,
        whole: bool,
        **facts: Any,
    ) -> None:
        if unknown := facts.keys() - FACTS.keys():
            raise TypeError(f"Unknown facts {sorted(unknown)}. A policy learns from {list(FACTS)}.")
        if P is not None:
            P = super().prepare(*self.check(P), combiner)
        given = {"P": P, "y": y, **facts}
        arrays = {key: np.array(fact, float) for key, fact in given.items() if fact is not None}
        sizes = {arrays[key].shape[axis] for key in arrays if (axis := FACTS[key]) is not None}
        if len(sizes) > 1:
            raise ValueError(f"The facts disagree on the number of members: {sorted(sizes)}.")
        combiner.n_members_ = sizes.pop() if sizes else None
        if method is not None:
            names = _named_facts(method)
            if missing := set(names.values()) - arrays.keys():
                who = type(combiner).__name__
                raise ValueError(f"{who} learns from {sorted(missing)}: pass that.")
            method(**{name: arrays[fact] for name, fact in names.items()})

    def prepare(self, P: Array, absent: Array | None, combiner: Any) -> Array:
        if (expected := getattr(combiner, "n_members_", None)) not in (None, P.shape[1]):
            raise ValueError(f"P has {P.shape[1]} members, but the policy knows {expected}.")
        if np.nanmin(P) < -1e-9 or np.nanmax(P) > 1 + 1e-6:
            raise ValueError(f"Shares lie in [0, 1], got {np.nanmin(P)} to {np.nanmax(P)}.")
        selected = selected_members(combiner, P.shape[1])
        if absent is None:
            return P[:, selected]
        # Where every selected member is absent, the others answer for them.
        filled: Any = absent[:, selected].all(axis=1) | (not combiner.handles_absent)
        return np.where(filled[:, None, None], fill_absent(P), P)[:, selected]

    def check_answer(self, answer: Any, P: Array, combiner: Any) -> Array:
        return as_shares(answer, (len(P), P.shape[2]), f"The policy {type(combiner).__name__}")


class BasePolicy(BaseCombiner):
    """Combines the estimates of an ensemble's members: (bags, members, classes) to (bags, classes).

    Write ``combine(P)``; its result is renormalised. If it also takes ``inputs``, it gets each
    bag's histogram of scores, (bags, 8). To learn, write ``_fit``, and name in its signature the
    facts that you need: ``train_prevalences``, ``confusions``, ``histograms``, ``errors``, ``P`` or
    ``y``. Only those are computed. The guide to class shares describes each.

    A ``_fit`` that sets ``selected_``, an ascending array of members, discards the others: they are
    never asked to predict, and ``combine`` gets only the selected.

    See Also
    --------
    EoQ : Takes a policy as ``selection_policy``.

    Examples
    --------
    >>> from kfc_quantify import BasePolicy
    >>> class Best(BasePolicy):
    ...     def _fit(self, errors):
    ...         self.selected_ = [errors.argmin()]
    ...     def combine(self, P):
    ...         return P[:, 0]
    >>> Best().fit(errors=[0.2, 0.1]).predict([[[0.5, 0.5], [0.3, 0.7]]])
    array([[0.3, 0.7]])
    """

    reads = "shares"


def _overrides_fit(policy: Any) -> bool:
    return type(policy).fit is not BaseCombiner.fit


def _named_facts(method: Any) -> dict[str, str]:
    """Return the fact that each parameter asks for. As in scikit-learn, P may be called X."""
    parameters = inspect.signature(method).parameters.values()
    names = [p.name for p in parameters if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)]
    if unknown := [name for name in names if name not in (*FACTS, "X")]:
        raise PluginError(f"{method.__qualname__} asks for {unknown}. Name only {list(FACTS)}.")
    return {name: "P" if name == "X" else name for name in names}


def needs_of(policy: Any) -> set[str]:
    """Return the facts that a policy learns from."""
    if not isinstance(policy, BaseCombiner):
        raise TypeError(f"A policy subclasses kfc_quantify.BasePolicy, got {policy!r}.")
    if _overrides_fit(policy):
        return set(_named_facts(policy.fit).values())
    if not hasattr(policy, "_fit"):
        return set()
    if not isinstance(policy, BasePolicy):
        raise PluginError(f"{type(policy).__name__} learns: subclass kfc_quantify.BasePolicy.")
    return set(_named_facts(policy._fit).values())


def reads_scores(policy: Any) -> bool:
    """Whether a policy looks at histograms of scores, and so needs the shared classifier."""
    return "histograms" in needs_of(policy) or policy.needs_inputs


def class_limit(policy: Any) -> int | None:
    """Return the most classes that a policy handles, or None. The histograms are binary."""
    return 2 if reads_scores(policy) else policy.max_classes


def fit_policy(policy: Any, facts: Mapping[str, Array]) -> None:
    """Fit a policy in place, on those facts that it asks for."""
    if _overrides_fit(policy):
        policy.fit(**{name: facts[fact] for name, fact in _named_facts(policy.fit).items()})
    elif isinstance(policy, BasePolicy):
        policy.fit(**facts)


def selected_members(policy: Any, n_members: int) -> Array:
    """Return the members that a fitted policy keeps."""
    kept = np.asarray(getattr(policy, "selected_", range(n_members)))
    valid = kept.ndim == 1 and kept.size and kept.dtype.kind in "iu"
    if not (valid and (np.diff([-1, *kept.tolist(), n_members]) > 0).all()):
        raise PluginError(
            f"{type(policy).__name__}.selected_ must list members from 0 to {n_members - 1}, "
            f"ascending and each once, got {kept.tolist()}."
        )
    return kept


def apply_policy(policy: Any, P: Array, inputs: Rows = None) -> Array:
    """Return a policy's checked, renormalised answer for the estimates of its selected members."""
    return Shares().check_answer(call_with(policy.combine, P, inputs=inputs), P, policy)
