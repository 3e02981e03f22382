"""Checks that try a plugin on data. A check's docstring is its remedy."""

import pickle
from dataclasses import replace
from typing import Any

import joblib
import numpy as np
from sklearn.exceptions import NotFittedError

from kfc_core.arrays import Array
from kfc_core.base import call_with, takes
from kfc_core.combining.base import overridden
from kfc_core.registry.specs import PluginError
from kfc_core.testing.faults import Fault, line_of, require
from kfc_core.testing.samples import Sample, joined, tied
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
    require(answer.shape == sample.y.shape, f"{len(sample.y)} rows gave shape {answer.shape}.")
    if trial.classifies:
        right = np.mean(answer == sample.y)
        require(right > 1 / trial.n_classes + 0.1, f"Only {right:.0%} of easy rows are right.")
    else:
        follows = np.ptp(answer) > 0 and np.corrcoef(answer.astype(float), sample.y)[0, 1] > 0.5
        require(follows, "Its answers do not follow an easy target.")


def _through_step(trial: Trial, train: Sample, test: Sample, **offered: Any) -> Answers:
    """Ask a combiner through the C-step, which refuses a wrong length, label or number."""
    made = trial.step() if isinstance(trial, CombinerTrial) else trial.make()
    trial.fit(made, train, **offered)
    return trial.ask(made, test)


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
            _through_step(trial, trial.train, trial.test)
        _follows_truth(trial, trial.expected["predict"], trial.test)
    except (PluginError, Fault) as error:
        wanted = "one of the classes" if trial.classifies else "one finite value"
        if "probabilities" in str(error) or "predict_proba" in str(error):
            wanted = "a probability per class, summing to 1,"
        fix = f"Return {wanted} for each row. If it cannot do {trial.category}, do not declare it."
        raise Fault(str(error), fix) from error


def works_in_estimator(trial: Trial) -> None:
    """Assume no number of rows, members or columns. If a combiner learns, leave requires_fit true:
    otherwise an estimator shows it two rows only."""
    train, test = trial.train, trial.test
    if isinstance(trial, CombinerTrial):
        _same(trial, _through_step(trial, train, test), trial.expected, "in a C-step")
    _follows_truth(trial, trial.estimator().fit(train.X, train.y).predict(test.X), test)


def class_without_rows(trial: Trial) -> None:
    """Allow for a class in classes_ that has no row in y, as a rare one in a fold: take
    no mean, and divide by no count, over its rows."""
    if trial.n_classes < 3:
        return
    train, test = trial.train, trial.test
    for absent in (0, trial.n_classes - 1):
        found = _through_step(trial, train[train.y != absent], test, classes=train.classes)
        if "predict" in found:
            _follows_truth(trial, found["predict"][test.y != absent], test[test.y != absent])


def sample_weights(trial: Trial) -> None:
    """Mend the code that uses sample_weight. It has one entry per row; equal weights must change
    nothing, and rows of weight 0 must teach nothing."""
    made, train, test = trial.make(), trial.train, trial.test
    learns = made.fit
    if isinstance(trial, CombinerTrial) and "fit" not in overridden(made.__class__):
        learns = getattr(made, "_fit", None)
    if learns is None or not takes(learns, "sample_weight"):
        return
    found = _through_step(trial, train, test, sample_weight=np.ones(len(train.y)))
    _same(trial, found, trial.expected, "with every weight 1", tolerance=1e-3)
    wrong = (train.y + 1) % trial.n_classes if trial.classifies else 2 * train.y.mean() - train.y
    misleading = replace(train, y=wrong)
    weights = np.r_[np.linspace(0.5, 2, len(wrong)), np.zeros(2 * len(wrong))]
    rows = joined(train, joined(misleading, misleading))
    found = _through_step(trial, rows, test, sample_weight=weights)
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
    _follows_truth(trial, _through_step(trial, trial.train.members([0]), test)["predict"], test)


def ties(trial: CombinerTrial) -> None:
    """Give a valid answer where members stand two against two, or are copies of one another: take
    the first class, and divide by no spread."""
    _through_step(trial, trial.train, tied(20, trial.n_classes, seed=3))
    copies = [0, 0, 0, 0]
    _through_step(trial, trial.train.members(copies), trial.test.members(copies))


def works_unfitted(trial: CombinerTrial) -> None:
    """Set requires_fit = True if combine needs what fit records, such as classes_."""
    made, test = trial.make(), trial.test
    if not made.requires_fit:
        answer = call_with(made.predict, trial.read(made, test), inputs=test.X)
        _follows_truth(trial, answer, test)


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
