"""The conformance checks that ``__init__`` declares and describes. Each takes a new policy."""

import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from kfc_core import Array, fresh_copy
from kfc_core.testing import require
from kfc_quantify.counting import PACC
from kfc_quantify.ensemble import EoQ
from kfc_quantify.policy import N_BINS, apply_policy, class_limit, fit_policy, selected_members


@contextmanager
def _failing_with(advice: str) -> Iterator[None]:
    try:
        yield
    except AssertionError:
        raise
    except Exception as error:
        raise AssertionError(f"{advice} It raised {type(error).__name__}: {error}") from error


def _configured(policy: Any, n_members: int) -> Any:
    """Return a clone with what an ensemble's user must give it: a seed, and members to keep."""
    policy = fresh_copy(policy)
    if getattr(policy, "random_state", 0) is None:
        policy.random_state = 0
    if hasattr(policy, "red_size"):
        policy.red_size = min(policy.red_size or 3, n_members)
    return policy


class _Trial:
    """A policy fitted on made-up members, and twelve bags to ask it about."""

    def __init__(
        self, policy: Any, n_members: int = 7, n_classes: int = 3, flip: bool = False
    ) -> None:
        n_classes = min(n_classes, class_limit(policy) or n_classes)
        rng, order = np.random.default_rng(0), slice(None, None, -1 if flip else 1)

        def shares(*shape: int, width: int = n_classes) -> Array:
            return rng.dirichlet(np.ones(width), shape)[..., order].copy()

        true = shares(20)
        validation = 0.7 * true[:, None] + 0.3 * shares(20, n_members)
        mistakes = shares(n_members, n_classes)[:, order].mT
        facts = {
            "P": validation,
            "y": true,
            "errors": abs(validation - true[:, None]).mean(axis=(0, 2)),
            "train_prevalences": shares(n_members),
            "confusions": 0.6 * np.eye(n_classes) + 0.4 * mistakes,
            "histograms": shares(n_members, width=N_BINS),
        }
        self.P, self.inputs = shares(12, n_members), shares(12, width=N_BINS)
        self.policy = _configured(policy, n_members)
        fit_policy(self.policy, facts)
        self.P = self.P[:, selected_members(self.policy, n_members)]

    def answer(self, bags: slice = slice(None)) -> Array:
        return apply_policy(self.policy, self.P[bags].copy(), self.inputs[bags].copy())


def check_shares(policy: Any) -> None:
    for n_members, n_classes in (7, 2), (7, 4), (1, 3):
        with _failing_with(
            f"With {n_members} member(s): combine(P) must turn (bags, members, classes) into "
            "finite, non-negative shares of shape (bags, classes). Reduce over axis 1."
        ):
            _Trial(policy, n_members, n_classes).answer()


def check_unanimity(policy: Any) -> None:
    trial = _Trial(policy)
    trial.P[:] = trial.P[:, :1]
    require(
        np.allclose(trial.answer(), trial.P[:, 0], atol=1e-6),
        "All members gave the same shares, and the policy returned others. Weight or select whole "
        "members; a correction of the estimate belongs in a quantifier.",
    )


def check_bags_alone(policy: Any) -> None:
    trial = _Trial(policy)
    alone = [trial.answer(slice(at, at + 1))[0] for at in range(len(trial.P))]
    require(
        np.allclose(trial.answer(), alone, atol=1e-9),
        "A bag's shares changed with its batch. Never reduce over axis 0 in combine: learn such "
        "statistics in _fit.",
    )


def check_class_order(policy: Any) -> None:
    require(
        np.allclose(
            _Trial(policy).answer(), _Trial(policy, flip=True).answer()[:, ::-1], atol=1e-6
        ),
        "Reversing the classes changed the shares. Labels are names: treat every column alike.",
    )


def check_repeatable(policy: Any) -> None:
    trial = _Trial(policy)
    first, again = trial.answer(), trial.answer()
    with _failing_with("The fitted policy must pickle: store arrays, not lambdas or open files."):
        trial.policy = pickle.loads(pickle.dumps(trial.policy))
    require(
        (first == [again, trial.answer(), _Trial(policy).answer()]).all(),
        "The same input gave other shares. Take random_state in __init__, draw from it in _fit "
        "only, and change no attribute in combine.",
    )


def check_input_unchanged(policy: Any) -> None:
    trial = _Trial(policy)
    P, inputs = trial.P.copy(), trial.inputs.copy()
    apply_policy(trial.policy, P, inputs)
    require(
        np.array_equal(P, trial.P) and np.array_equal(inputs, trial.inputs),
        "combine changed its input. Copy it first, or avoid in-place operations such as sort.",
    )


def check_in_ensemble(policy: Any) -> None:
    y = np.repeat([0, 1], 40)
    X = np.random.default_rng(0).normal(6 * y[:, None], 1, (80, 2))
    with _failing_with("The policy must work as the selection_policy of an EoQ."):
        model = EoQ(PACC(cv=2), 5, selection_policy=_configured(policy, 5), random_state=0)
        share = model.fit(X, y).predict(X[:50])[1]
    require(
        abs(share - 0.2) < 0.1,
        f"Good members estimated a share of 0.2, and the policy returned {share:.2f}. Keep the "
        "classes on the last axis, in their order.",
    )
