"""The F-step of a growing member: a damped, penalised Newton step in each cluster of a rung."""

import numpy as np

from kfc_core.arrays import Array
from kfc_core.model import kernels, settings
from kfc_core.model.features.design import MemberTable
from kfc_core.model.local_models.global_model import GlobalModel
from kfc_core.model.local_models.rungs import Rung
from kfc_core.model.protocols import Proposal, Step

#: A column may vary this little within a level, as a country's population does, and still matter.
_WITHIN_LEVEL = 0.01
#: Each class steps as if the others stood still, so beyond this share they overshoot.
#: A larger learning rate may take up to twice as much.
_MOST_AT_ONCE = 0.3


class RungFitter:
    """Fits one member's rungs. ``strength`` multiplies the penalties."""

    def __init__(self, table: MemberTable, strength: float, learning_rate: float) -> None:
        self.table, self.strength, self.learning_rate = table, strength, learning_rate
        self.most_at_once = max(_MOST_AT_ONCE, min(learning_rate, 2 * _MOST_AT_ONCE))
        self.global_model = GlobalModel(table, self.strength)

    def step(self, proposal: Proposal, residuals: Array, hessian: Array) -> Step:
        """Return the rung for a proposal, or none if it gains too little above chance."""
        table, labels, slopes = self.table, proposal.labels, proposal.slopes
        # By chance alone, a step would gain this much for each degree of freedom.
        noise = float(np.vdot(residuals, residuals) / hessian.sum()) + 1e-30
        if proposal.partition is None:
            return self.global_model.step(residuals, hessian, noise)

        sums = kernels.cluster_sums(table.values, labels, slopes, residuals, hessian)
        boost, penalty, shrinkage = _manner(proposal.role)
        penalty *= len(hessian) ** 0.5  # among many classes, a row says less about each
        penalties = np.full(slopes.shape[1] + 1, self.strength * penalty)
        if proposal.role == "levels":
            penalties[1:] *= _WITHIN_LEVEL
            penalties += _random_effects(sums, noise, penalties)
        step, gain, degrees = kernels.solve_clusters(sums, penalties, table.signs[slopes])
        gain = gain / noise + 1e-30
        evidence = (gain - degrees) / (2 * degrees + 1) ** 0.5
        rate = min(boost * self.learning_rate, 1 if len(hessian) == 1 else self.most_at_once)
        rate *= max(1 - shrinkage * degrees / gain, 0)
        if not rate and not proposal.partition.is_given:
            return Step(None, None, evidence)

        coefficients = (rate * step).astype(np.float32)
        change = kernels.cluster_change(table.values, labels, slopes, coefficients)
        limits = None
        if len(change) == 1 and not proposal.partition.is_given:
            # Slopes fitted to a few close rows would go astray on a new row far from them. So a
            # cluster changes no row by more than it changed one of its own.
            bounds = np.empty((len(slopes), 2), dtype=np.float32)
            bounds[:] = (-np.inf, np.inf) if proposal.bounds is None else rate * proposal.bounds
            limits = kernels.limit_change(labels, hessian.shape[1], bounds, change[0])
        return Step(Rung(slopes, coefficients, limits), change, evidence)


def _manner(role: str) -> tuple[float, float, float]:
    """Return the multiple of the learning rate, the penalty and the shrinkage for a proposal."""
    match role:
        case "searched":
            return 1.0, settings.PENALTY, settings.SHRINKAGE
        case "coarse":
            return settings.CLUSTER_BOOST, settings.PENALTY / 2, settings.SHRINKAGE
        case "fine":
            return settings.CLUSTER_BOOST, settings.FINE_PENALTY, 0.0
        case "levels":
            return settings.LEVELS_BOOST, settings.LEAST_PENALTY, 0.0
    raise ValueError(f"The K-step proposed a partition of the unknown role {role!r}.")


def _random_effects(sums: Array, noise: float, least: Array) -> Array:
    """Return each term's penalty: the noise over its variance between clusters, by moments."""
    information = np.einsum("kcii->kci", sums[:, :, :-1]).reshape(-1, len(least))
    squares = np.square(sums[:, :, -1]).reshape(information.shape)
    weights = 1 / (information + least)
    excess = ((squares / noise - information) * weights).sum(axis=0)
    return (information**2 * weights).sum(axis=0) / np.maximum(excess, 1e-9)
