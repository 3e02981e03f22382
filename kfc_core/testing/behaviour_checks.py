"""Checks that try a plugin on data. A check's docstring is its remedy."""

import pickle
from dataclasses import replace
from typing import Any

import joblib
import numpy as np
from sklearn.exceptions import NotFittedError

from kfc_core.arrays import Array
from kfc_core.base import call_with
from kfc_core.combining.base import overridden
from kfc_core.registry.specs import PluginError
from kfc_core.testing.faults import Fault, line_of, require
from kfc_core.testing.samples import LEVELS, Sample, stack_samples, tied
from kfc_core.testing.trials import Answers, CombinerTrial, Trial
from kfc_core.testing.worker import in_worker

_LABELS = ("predict", "choose", "choose_all")


def _same(
    trial: Trial, got: Answers, expected: Answers, when: str, tolerance: float = 1e-6
) -> None:
    require(got.keys() == expected.keys(), f"It offers other methods {when}.")
    for method, answer in got.items():
        wanted = expected[method]
        if answer.shape != wanted.shape or (trial.classifies and method in _LABELS):
            equal = answer.tolist() == wanted.tolist()
        else:
            equal = np.allclose(
                answer.astype(float), wanted.astype(float), tolerance, tolerance / 10
            )
        require(equal, f"{method} gives other answers {when}.")


def _follows_truth(trial: Trial, answer: Array, sample: Sample) -> None:
    if trial.category == "quantiles":
        answer = answer[:, len(LEVELS) // 2]
    require(answer.shape == sample.y.shape, f"{len(sample.y)} rows gave shape {answer.shape}.")
    if trial.classifies:
        right = np.mean(answer == sample.y)
        require(right > 1 / trial.n_classes + 0.1, f"Only {right:.0%} of easy rows are right.")
    else:
        follows = np.ptp(answer) > 0 and np.corrcoef(answer.astype(float), sample.y)[0, 1] > 0.5
        require(follows, "Its answers do not follow an easy target.")


def own_fit(trial: CombinerTrial) -> None:
    """Rename fit to _fit. The base class's fit then checks the input, sets classes_, calls _fit
    and returns self. To replace the public fit on purpose, return self and set all that you use."""
    made = trial.make()
    if "fit" not in overridden(made.__class__):
        return
    place = line_of(type(made).fit)
    try:
        returned = trial.fit(made, trial.train)
        if returned is made:
            trial.ask(made, trial.test)
    except NotFittedError as error:
        raise Fault(f"It defines fit, in place of the base class's. {error}", place=place) from None
    except Exception:
        return  # another fault, for works_alone to report
    if returned is not made:
        raise Fault("It defines fit, which does not return self.", place=place)


def works_alone(trial: Trial) -> None:
    """Mend that error. This was a plain fit and prediction, on 90 rows of easy data."""
    made = trial.make()
    require(trial.fit(made, trial.train) is made, "fit does not return self.", "Return self.")
    try:
        if isinstance(trial, CombinerTrial):
            trial.answers(trial.train, trial.test)
        _follows_truth(trial, trial.expected["predict"], trial.test)
    except (PluginError, Fault) as error:
        wanted = "one of the classes" if trial.classifies else "one finite value"
        if trial.category == "quantiles":
            wanted = "one finite value per level,"
        if "probabilities" in str(error) or "predict_proba" in str(error):
            wanted = "a probability per class, summing to 1,"
        fix = f"Return {wanted} for each row. If it cannot do {trial.category}, do not declare it."
        raise Fault(str(error), fix) from error


def works_in_estimator(trial: Trial) -> None:
    """Assume no number of rows, members or columns. If a combiner learns, leave requires_fit true:
    otherwise an estimator shows it two rows only."""
    train, test = trial.train, trial.test
    if isinstance(trial, CombinerTrial):
        _same(trial, trial.answers(train, test), trial.expected, "in a C-step")
    if trial.category != "quantiles":  # no estimator's members give those
        _follows_truth(trial, trial.estimator().fit(train.X, train.y).predict(test.X), test)


def class_without_rows(trial: Trial) -> None:
    """Allow for a class in classes_ that has no row in y, as a rare one in a fold: take
    no mean, and divide by no count, over its rows."""
    if trial.n_classes < 3:
        return
    train, test = trial.train, trial.test
    for absent in (0, trial.n_classes - 1):
        found = trial.answers(train[train.y != absent], test, classes=train.classes)
        if "predict" in found:
            _follows_truth(trial, found["predict"][test.y != absent], test[test.y != absent])


def sample_weights(trial: Trial) -> None:
    """Mend the code that uses sample_weight. It has one entry per row; equal weights must change
    nothing, and rows of weight 0 must teach nothing."""
    train, test = trial.train, trial.test
    if not trial.takes_weights:
        return
    found = trial.answers(train, test, sample_weight=np.ones(len(train.y)))
    _same(trial, found, trial.expected, "with every weight 1", tolerance=1e-3)
    wrong = (train.y + 1) % trial.n_classes if trial.classifies else 2 * train.y.mean() - train.y
    misleading = replace(train, y=wrong)
    weights = np.r_[np.linspace(0.5, 2, len(wrong)), np.zeros(2 * len(wrong))]
    rows = stack_samples(train, stack_samples(misleading, misleading))
    found = trial.answers(rows, test, sample_weight=weights)
    if "predict" in found:
        _follows_truth(trial, found["predict"], test)


def pickle_fitted(trial: Trial) -> None:
    """Keep fitted state in plain attributes: no lambdas, local functions or open files."""
    copy = pickle.loads(pickle.dumps(trial.fitted()))
    _same(trial, trial.ask(copy, trial.test), trial.expected, "after a pickle")


def worker_process(trial: Trial) -> None:
    """Keep all state on the instance, not on the class or in a module, and let no answer depend on
    hash() of text."""
    job = (type(trial), trial.fitted(), trial.make(), trial.train, trial.test)
    sent, fitted_there = in_worker(_ask_both, *job)
    _same(trial, sent, trial.expected, "in a worker process")
    _same(trial, fitted_there, trial.expected, "when fitted in a worker process")


def _ask_both(
    kind: type[Trial], fitted: Any, fresh: Any, train: Sample, test: Sample
) -> tuple[Answers, Answers]:
    sent = kind.ask(fitted, test)
    kind.fit(fresh, train)
    return sent, kind.ask(fresh, test)


def repeatable(trial: Trial) -> None:
    """Take random_state=None in __init__ and draw only from it. Let fit start afresh, and let
    predicting change nothing."""
    made = trial.fitted()
    _same(trial, trial.ask(made, trial.test), trial.expected, "after an equal fit")
    _same(trial, trial.ask(made, trial.test), trial.expected, "when asked again")
    used = trial.fitted(trial.train[:60])
    trial.fit(used, trial.train)
    _same(trial, trial.ask(used, trial.test), trial.expected, "after a refit")


def batch_independent(trial: Trial) -> None:
    """Answer each row from that row and the fitted state alone: learn scales and classes in fit,
    and seed any draw by the row."""
    made, test = trial.fitted(), trial.test
    for rows in (np.arange(len(test.y))[::-1], [3, 4, 5], [0], [-1], [-2], [-3]):
        wanted = {method: answer[rows] for method, answer in trial.expected.items()}
        _same(trial, trial.ask(made, test[rows]), wanted, "for the same rows in another batch")


def input_unchanged(trial: Trial) -> None:
    """Copy an array before you sort it or write to it, and clone an estimator before you fit it."""
    made, train, test = trial.make(), trial.train, trial.test
    given = {f"{name} at fit": part for name, part in train.parts.items()}
    given |= {f"{name} at predict": part for name, part in test.parts.items()}

    def state() -> dict[str, str]:
        watched = given | {f"the parameter {k}": v for k, v in made.get_params(deep=False).items()}
        return {name: joblib.hash(item) for name, item in watched.items()}

    before = state()
    trial.fit(made, train)
    trial.ask(made, test)
    changed = [name for name, digest in state().items() if digest != before[name]]
    require(not changed, f"It changed {', '.join(changed)}.")


def labels_are_names(trial: Trial) -> None:
    """Never compute with labels or convert them. Work on codes, classes = encode_votes(P), and
    return classes[winners]."""
    for names in (
        np.array(["01", "02", "1"]),
        np.array(["ash", "elm", "oak"], dtype=object),
        np.array([-7, 2**53, 2**53 + 1]),
        np.array([0.0, 1.0, 100.0]),
        np.array([False, True]),
    ):
        sized = trial if len(names) >= trial.n_classes else replace(trial, most_classes=len(names))
        names = names[: sized.n_classes]
        got = sized.ask(sized.fitted(sized.train.renamed(names)), sized.test.renamed(names))
        wanted = dict(sized.expected)
        for method in wanted.keys() & _LABELS:
            wanted[method] = names[wanted[method].astype(int)]
            kinds = names.dtype.kind + ("OU" if names.dtype == object else "O")
            dtype = got[method].dtype
            require(dtype.kind in kinds, f"Labels of dtype {names.dtype} came back as {dtype}.")
        _same(trial, got, wanted, f"with the classes renamed to {names.tolist()}")


def probabilities_agree(trial: Trial) -> None:
    """Return (rows, classes) in sorted class order, each row summing to 1, with its argmax at the
    predicted class. ProbabilityCombiner sees to the last; after a tie rule, call lift_winners."""
    if "predict_proba" not in trial.expected:
        return
    proba, test = trial.expected["predict_proba"], trial.test
    require(proba.shape == (len(test.y), trial.n_classes), f"They have shape {proba.shape}.")
    require(proba.min() >= 0 and np.allclose(proba.sum(axis=1), 1), "They are no probabilities.")
    answer = trial.expected["predict"]
    wrong = np.flatnonzero((proba.argmax(axis=1) != answer) & np.isin(answer, test.classes))
    require(not wrong.size, f"Their argmax is not predict in {wrong.size} of {len(answer)} rows.")


def one_member(trial: CombinerTrial) -> None:
    """Handle P with a single member: KFC with one divergence gives that."""
    test = trial.test.members([0])
    _follows_truth(trial, trial.answers(trial.train.members([0]), test)["predict"], test)


def ties(trial: CombinerTrial) -> None:
    """Give a valid answer where members stand two against two, or are copies of one another: take
    the first class, and divide by no spread."""
    trial.answers(trial.train, tied(20, trial.n_classes, seed=3))
    copies = [0, 0, 0, 0]
    trial.answers(trial.train.members(copies), trial.test.members(copies))


def works_unfitted(trial: CombinerTrial) -> None:
    """Set requires_fit = True if combine needs what fit records, such as classes_."""
    made, test = trial.make(), trial.test
    if not made.requires_fit:
        if trial.category == "quantiles":  # it may need the levels, but no truth
            made.fit(trial.read(made, test), quantiles=LEVELS)
        answer = call_with(made.predict, trial.read(made, test), inputs=test.X)
        _follows_truth(trial, answer, test)


def absent_members(trial: CombinerTrial) -> None:
    """With handles_absent, allow for NaN, or -1 from encode_votes, in any member, even in all its
    training rows: see kfc_core.numerics.average_present. Without it, the core fills them in."""
    if not trial.make().handles_absent:
        return
    rng, train, test = np.random.default_rng(0), trial.train, trial.test
    absent = [rng.random(sample.P.shape) < 0.25 for sample in (train, test)]
    absent[0][:, -1] = True
    for mask in absent:
        mask[mask.all(axis=1), 0] = False
    for rows in train, train.without(absent[0]):
        step = trial.fit(trial.step(), rows)
        found = trial.ask(step, test.without(absent[1]))
        _follows_truth(trial, found["predict"], test)
    complete = ~absent[1].any(axis=1)
    wanted = {method: answer[complete] for method, answer in found.items()}
    _same(trial, trial.ask(step, test[complete]), wanted, "beside rows with absent members")


def partial_fit(trial: CombinerTrial) -> None:
    """Let _partial_fit start its state only where that is missing, keep it in attributes that end
    in _, and take a batch of any length."""
    if not hasattr(trial.make(), "partial_fit"):
        return
    train, test = trial.train, trial.test

    def after(*batches: Sample, copy: Any = lambda made: made) -> Any:
        made = trial.make()
        for batch in batches:
            classes = train.classes if trial.classifies else None
            made = trial.fit(copy(made), batch, "partial_fit", classes=classes)
        return made

    batches = train[:1], train[1:60], train[60:]
    found = trial.ask(made := after(*batches), test)
    _follows_truth(trial, found["predict"], test)
    stored = after(*batches, copy=lambda made: pickle.loads(pickle.dumps(made)))
    _same(trial, trial.ask(stored, test), found, "after a pickle between the batches")
    trial.fit(made, train)
    _same(trial, trial.ask(made, test), trial.expected, "in a fit that follows partial_fit")
    # Short batches, so that even a short memory reaches back to the first.
    first, last = train[:2], train[2:4]
    states = [
        joblib.hash(trial.ask(after(*rows), test)) for rows in ([first], [last], [first, last])
    ]
    require(states[0] == states[1] or states[1] != states[2], "A batch undoes the one before.")


def quantiles_in_order(trial: CombinerTrial) -> None:
    """Return a column per level, in their order. The core sorts quantiles that cross, which would
    hide the fault: if they cross by design, sort them yourself."""
    made, test = trial.fitted(), trial.test
    answer = call_with(made.combine, trial.read(made, test), inputs=test.X)
    require((np.diff(answer, axis=1) > -1e-9).all(), "Its quantiles cross.")


def chooses_among_tied(trial: Trial) -> None:
    """Return one of the tied labels, or one that extra_labels lists, the same from choose as from
    choose_all. To refuse, raise a ValueError that speaks of the tie."""
    made, test = trial.make(), trial.test
    require(trial.fit(made, trial.train) is made, "fit does not return self.", "Return self.")
    for answer in trial.expected.values():
        require(answer.shape == test.y.shape, f"{len(test.y)} rows gave shape {answer.shape}.")
        for label, votes in zip(answer.tolist(), test.P.tolist(), strict=True):
            require(label in (*votes, *made.extra_labels), f"It chose {label!r} from {votes}.")
    distinct = {tuple(answer.tolist()) for answer in trial.expected.values()}
    require(len(distinct) <= 1, "choose and choose_all disagree.")


def bregman(trial: Trial) -> None:
    """Let phi and gradient work entry by entry, on any array inside the domain."""
    made = trial.make()
    x = made.into_domain(np.linspace(-3, 3, 40)[:, None])
    low, high = made.domain
    fix = "Let into_domain rise, and stay strictly inside domain."
    require(low < x.min() and x.max() < high, "into_domain leaves the domain.", fix)
    require((np.diff(x, axis=0) >= 0).all(), "into_domain does not rise.", fix)
    x = np.unique(x)[:, None]
    slope, step = made.gradient(x.copy()), 1e-6
    require(made.phi(x.copy()).shape == slope.shape == x.shape, "They change the shape.")
    estimate = (made.phi(x + step) - made.phi(x - step)) / (2 * step)
    require(
        np.allclose(slope, estimate, rtol=1e-3, atol=1e-5),
        f"gradient is not phi's derivative: at {x[-1, 0]:.3g} it is {slope[-1, 0]:.3g}, and phi's "
        f"slope is {estimate[-1, 0]:.3g}.",
        "Return the derivative of phi from gradient.",
    )
    require(
        (np.diff(slope, axis=0) > 0).all(),
        "phi is not strictly convex.",
        "Choose a phi whose gradient rises everywhere, or narrow domain to where it does.",
    )
