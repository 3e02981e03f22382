"""Ensembles of quantifiers (Pérez-Gállego et al., 2017 and 2019)."""

import numbers
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
from sklearn.utils import check_random_state, check_scalar

from kfc_core import (
    Array,
    CombinerSpec,
    PluginError,
    Rows,
    call_with,
    encode_votes,
    fresh_copy,
    resolve,
    run_jobs,
    take_rows,
)
from kfc_quantify.aggregative import Aggregative
from kfc_quantify.bags import Bags
from kfc_quantify.base import BaseQuantifier, estimate
from kfc_quantify.histograms import histograms
from kfc_quantify.intervals import KeptRows
from kfc_quantify.metrics import get_metric
from kfc_quantify.policies import check_red_size
from kfc_quantify.policy import (
    CATEGORY,
    N_BINS,
    VALIDATED,
    apply_policy,
    class_limit,
    fit_policy,
    needs_of,
    reads_scores,
    selected_members,
)
from kfc_quantify.pools import Pool
from kfc_quantify.scores import fit_classifier, out_of_fold_scores, read_scores

_SEEDS = 2**31 - 1


def _seeded(estimator: Any, seed: int) -> Any:
    """Return a clone in which every ``random_state`` that was None, at any depth, is ``seed``."""
    copy = fresh_copy(estimator)
    params = copy.get_params() if hasattr(copy, "get_params") else {}
    unset = [key for key in params if key.endswith("random_state") and params[key] is None]
    return copy.set_params(**dict.fromkeys(unset, seed)) if unset else copy


def _fit_member(base: Any, seed: int, pool: Pool, rows: Array) -> Any:
    member, labels = _seeded(base, seed), pool.classes[pool.codes[rows]]
    if isinstance(member, BaseQuantifier):
        member._is_member = True
    call_with(member.fit, take_rows(pool.X, rows), labels, groups=pool.groups[rows])
    return member


def _confusion(member: Any, pool: Pool, rows: Array) -> Array:
    """Return a member's own confusion matrix, or else its estimates for each class out of bag."""
    if hasattr(member, "confusion_"):
        return member.confusion_
    unseen = ~np.isin(pool.groups, pool.groups[rows])
    pure = []
    for class_rows in Bags.by_class(pool.codes, len(pool.classes)):
        out_of_bag = class_rows[unseen[class_rows]]
        pure.append(out_of_bag if len(out_of_bag) else class_rows)
    X, bags = Bags.from_indices(pure, len(pool.codes)).compact(pool.X)
    return estimate(member, X, bags, pool.classes).T


class EoQ(BaseQuantifier):
    """An ensemble of quantifiers, each fitted on a bag with other class shares.

    Around a built-in method, it keeps up to 2,500 training rows per class, for
    ``predict_interval``.

    Parameters
    ----------
    base_quantifier : quantifier
        Anything with ``fit(X, y)`` and ``predict(X)`` that returns shares, even an `EoQ`.
    n_estimators : int, default=30
        The number of members.
    bag_generator : BaseBagGenerator, optional
        By default, uniform prior shift. A clone is used, with its own ``n_bags`` and seed. A bag
        that lacks a class gets one row of it.
    selection_policy : str or BasePolicy, default="average"
        Any combiner of the category ``quantification``. Built in: "average", "median",
        "reliability", and those that keep ``red_size`` members: "performance", "ptr" and "ds".
    red_size : int, optional
        Passed to a policy that takes it.
    metric : str or QuantificationMetric, default="ae"
        Scores the members for a policy that validates them, such as "performance".
    val_split : float, default=0.4
        The share of rows held out for such a policy.
    n_val_samples : int, optional
        The number of validation bags; by default ``n_estimators``.
    n_jobs : int, optional
        Members fitted, scored or asked at once. It never changes the result.
    parallel_backend : str, default="loky"
        A joblib backend. The default gives way to one chosen with ``joblib.parallel_config``.
    random_state : int or RandomState, optional
        Seeds the bags, and whatever in the base or the policy has ``random_state=None``.
    selection_policy_params : dict, optional
        The policy's parameters.
    verbose : bool, default=False
        Show progress bars while fitting.

    Attributes
    ----------
    estimators_ : list
        Every member, the discarded too.
    member_train_prevalences_ : array of shape (n_estimators, classes)
        The class shares of each member's training bag.
    oob_scores_ : array of shape (n_estimators,), or None
        Each member's mean metric on the validation bags, if the policy asked for those.
    selected_indices_ : array
        The members that predict, ascending.
    policy_ : BasePolicy
        The fitted policy.
    classes_, n_classes_, train_prevalence_
        As in `BaseQuantifier`.

    See Also
    --------
    BasePolicy : The base class of policies.

    References
    ----------
    P. Pérez-Gállego, J. R. Quevedo and J. J. del Coz (2017). Using ensembles for problems with
    characterizable changes in data distribution: a case study on quantification. Information Fusion
    34, 87-100.

    P. Pérez-Gállego, A. Castaño, J. R. Quevedo and J. J. del Coz (2019). Dynamic ensemble selection
    for quantification tasks. Information Fusion 45, 1-15.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from kfc_quantify import CC, EoQ
    >>> X, y = load_iris(return_X_y=True)
    >>> model = EoQ(CC(), 10, selection_policy="ptr", red_size=3, random_state=0).fit(X, y)
    >>> model.predict(X[:50]).round(1)
    array([1., 0., 0.])
    """

    def __init__(
        self,
        base_quantifier: Any,
        n_estimators: int = 30,
        bag_generator: Any = None,
        selection_policy: Any = "average",
        red_size: int | None = None,
        metric: Any = "ae",
        val_split: float = 0.4,
        n_val_samples: int | None = None,
        n_jobs: int | None = None,
        parallel_backend: str = "loky",
        random_state: Any = None,
        *,
        selection_policy_params: Mapping[str, Any] | None = None,
        verbose: bool = False,
    ) -> None:
        self.base_quantifier = base_quantifier
        self.n_estimators = n_estimators
        self.bag_generator = bag_generator
        self.selection_policy = selection_policy
        self.red_size = red_size
        self.metric = metric
        self.val_split = val_split
        self.n_val_samples = n_val_samples
        self.n_jobs = n_jobs
        self.parallel_backend = parallel_backend
        self.random_state = random_state
        self.selection_policy_params = selection_policy_params
        self.verbose = verbose

    def _fit(self, X: Rows, y: Array, groups: Array | None = None) -> None:
        self._check_params()
        rng = check_random_state(self.random_state)
        seeds = rng.randint(_SEEDS, size=5).tolist()
        policy_seed, split_seed, train_seed, val_seed, score_seed = seeds
        self.policy_ = self._make_policy(policy_seed)
        needs = needs_of(self.policy_)
        base = self._innermost()
        classifier = _seeded(getattr(base, "classifier", None), score_seed)
        if isinstance(base, Aggregative) and not self._is_member:
            self._kept_ = KeptRows(classifier, X, y, groups)

        groups = np.arange(len(y)) if groups is None else groups
        pool = Pool(X, encode_votes(y)[0], groups, self.classes_)
        if needs & VALIDATED:
            pool, held_out = pool.split(self.val_split, split_seed)
            n_bags = self.n_val_samples or self.n_estimators
            validation = held_out.draw(self.bag_generator, n_bags, val_seed)
        pool, bags = pool.draw(self.bag_generator, self.n_estimators, train_seed)
        pool.repair(bags, rng)

        seeded = zip(rng.randint(_SEEDS, size=len(bags)).tolist(), bags, strict=True)
        jobs = [(self.base_quantifier, seed, pool, rows) for seed, rows in seeded]
        self.estimators_ = self._run(_fit_member, jobs, "Fitting members")
        self.member_train_prevalences_ = pool.shares(bags)

        self.oob_scores_: Array | None = None
        self.scorer_ = None
        facts = {"train_prevalences": self.member_train_prevalences_}
        if needs & VALIDATED:
            facts |= self._validate(*validation)
        if "confusions" in needs:
            rated = [(self.estimators_[at], pool, rows) for at, rows in enumerate(bags)]
            facts["confusions"] = np.array(self._run(_confusion, rated, "Rating members"))
        if reads_scores(self.policy_):
            facts["histograms"] = self._fit_scorer(classifier, pool, bags)
        fit_policy(self.policy_, facts)
        self.selected_indices_ = selected_members(self.policy_, self.n_estimators)
        # Extreme bags often give a blind member. That is worth a warning only if all are.
        caveats = [getattr(self.estimators_[at], "_caveat_", None) for at in self.selected_indices_]
        self._caveat_ = f"In every member: {caveats[0]}" if all(caveats) else None

    def _check_params(self) -> None:
        base = self.base_quantifier
        usable = hasattr(base, "fit") and hasattr(base, "predict") and not isinstance(base, type)
        if not usable or hasattr(base, "predict_proba") or hasattr(base, "decision_function"):
            raise ValueError(
                f"base_quantifier must be a quantifier, such as ACC(classifier), got {base!r}."
            )
        check_scalar(self.n_estimators, "n_estimators", numbers.Integral, min_val=1)
        if self.n_val_samples is not None:
            check_scalar(self.n_val_samples, "n_val_samples", numbers.Integral, min_val=1)
        get_metric(self.metric)

    def _innermost(self) -> Any:
        base = self.base_quantifier
        return base._innermost() if isinstance(base, EoQ) else base

    def _make_policy(self, seed: int) -> Any:
        try:
            policy = resolve(
                CombinerSpec,
                self.selection_policy,
                self.selection_policy_params,
                category=CATEGORY,
                random_state=seed,
            )
        except PluginError as error:
            raise PluginError(f"Invalid selection_policy. {error}") from None
        if hasattr(policy, "red_size"):
            policy.red_size = policy.red_size if self.red_size is None else self.red_size
            check_red_size(policy.red_size, self.n_estimators)
        if self.n_classes_ > (limit := class_limit(policy) or self.n_classes_):
            raise ValueError(
                f"The policy {self.selection_policy!r} handles at most {limit} classes, but y has "
                f"{self.n_classes_}. Use another, such as 'ptr'."
            )
        return policy

    def _validate(self, pool: Pool, bags: Bags) -> dict[str, Array]:
        metric, true = get_metric(self.metric), pool.shares(bags)
        P = self._ask(range(self.n_estimators), pool.X, bags, "Scoring members")
        scores = np.array([metric(true, estimates) for estimates in P.swapaxes(0, 1)])
        self.oob_scores_ = scores
        return {"P": P, "y": true, "errors": scores if metric.lower_is_better else -scores}

    def _fit_scorer(self, classifier: Any, pool: Pool, bags: Bags) -> Array:
        """Fit the shared classifier; return the training bags' histograms of out-of-fold scores."""
        X, y = pool.X, pool.classes[pool.codes]
        self.scorer_ = fit_classifier(classifier, X, y)
        scores, _, rows = out_of_fold_scores(
            classifier, self.scorer_, X, y, pool.groups, verbose=self.verbose, n_jobs=self.n_jobs
        )
        if len(rows) < len(y):  # some group is in every fold's training part
            held_out, scores = scores, read_scores(self.scorer_, X, self.classes_)
            scores[rows] = held_out
        return histograms(scores[:, 1], bags, N_BINS)

    def _estimate(self, X: Rows, bags: Bags) -> Array:
        inputs = None
        if self.scorer_ is not None:
            inputs = histograms(read_scores(self.scorer_, X, self.classes_)[:, 1], bags, N_BINS)
        return apply_policy(self.policy_, self._ask(self.selected_indices_, X, bags), inputs)

    def _ask(self, members: Iterable[int], X: Rows, bags: Bags, title: str | None = None) -> Array:
        """Return these members' estimates, of shape (bags, members, classes)."""
        jobs = [(self.estimators_[at], X, bags, self.classes_) for at in members]
        return np.stack(self._run(estimate, jobs, title), axis=1)

    def _run(self, function: Callable[..., Any], jobs: list[Any], title: str | None) -> list[Any]:
        # Naming joblib's default would override a backend that the user has configured.
        backend = None if self.parallel_backend == "loky" else self.parallel_backend
        progress = title if self.verbose else None
        return run_jobs(function, jobs, n_jobs=self.n_jobs, progress=progress, backend=backend)
