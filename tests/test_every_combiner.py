"""What every installed combiner does beyond ``kfc check``, which allows authors more room."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn import config_context
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from kfc_core import CombinerFactory, CombinerSpec, EnsembleClassifier, call_with
from kfc_core.registry import catalog
from kfc_core.testing.samples import draw

#: These tune on inner folds, which follow the order of the rows.
INNER_FOLDS = {"cobra", "gradientcobra", "mixcobra", "combined_classifier"}
seeds = given(seed=st.integers(1, 10_000))
few = settings(max_examples=3)


def every(*categories, skip=()):
    made = [
        pytest.param(
            CombinerFactory.create(spec.name, category=category, random_state=0, **example),
            category,
            id=f"{spec.name}-{category}-{number}",
        )
        for category in categories
        for spec in catalog.specs(CombinerSpec, category)
        for number, example in enumerate(spec.examples)
        if spec.name not in skip
    ]
    return pytest.mark.parametrize(("combiner", "task"), made)


classifiers, regressors = every("classification"), every("regression")
both = every("classification", "regression")
without_folds = every("classification", "regression", skip=INNER_FOLDS)


def samples(task, seed):
    n_classes = 3 if task == "classification" else 0
    return draw(90, n_classes, seed), draw(40, n_classes, seed + 1)


def read(combiner, sample):
    return sample.proba if combiner.reads == "probabilities" else sample.P


def fit(combiner, sample, **more):
    return clone(combiner).fit(read(combiner, sample), sample.y, inputs=sample.X, **more)


def labels(fitted, sample):
    return fitted.predict(read(fitted, sample), inputs=sample.X)


def numbers(fitted, sample):
    """Return the probabilities, or else the values."""
    method = getattr(fitted, "predict_proba", fitted.predict)
    return method(read(fitted, sample), inputs=sample.X)


def reordered(sample, names):
    """Rename the classes; probabilities follow the sorted order of the new names."""
    renamed = sample.renamed(names)
    return type(sample)(sample.X, renamed.y, renamed.P, sample.proba[..., names.argsort()], names)


@classifiers
@few
@seeds
def test_renaming_classes_only_renames_the_answers(combiner, task, seed):
    train, test = samples(task, seed)
    plain = fit(combiner, train)
    shares = numbers(plain, test)
    clear = np.diff(np.sort(shares)[:, -2:])[:, 0] > 1e-2
    for names in (np.array([0, 100, 1]), np.array(["oak", "ash", "fir"])):
        renamed, rows = fit(combiner, reordered(train, names)), reordered(test, names)
        assert_allclose(numbers(renamed, rows), shares[:, names.argsort()], atol=1e-6)
        assert_array_equal(labels(renamed, rows)[clear], names[labels(plain, test)][clear])
        assert getattr(renamed, "bandwidth_", 0) == pytest.approx(getattr(plain, "bandwidth_", 0))


@both
@few
@seeds
def test_copies_of_one_member_stay_close_to_it(combiner, task, seed):
    train, test = (sample.members([0, 0, 0]) for sample in samples(task, seed))
    answer, own = labels(fit(combiner, train), test), test.P[:, 0]
    if task == "classification":
        assert (answer == own).mean() >= 0.7
    else:
        assert np.median(np.abs(answer - own)) < 0.15 * own.std()


@both
@few
@seeds
def test_doubling_every_member_changes_little(combiner, task, seed):
    """A rule that learns nothing gives the same labels or values; a penalty may shift another."""
    train, test = samples(task, seed)
    twice = [0, 1, 2, 3] * 2
    once = labels(fit(combiner, train), test)
    doubled = labels(fit(combiner, train.members(twice)), test.members(twice))
    if not combiner.requires_fit:
        assert_allclose(doubled, once)
    elif task == "classification":
        assert (doubled == once).mean() >= 0.85
    else:
        assert np.abs(doubled - once).mean() < 0.1 * once.std()


@without_folds
@few
@seeds
def test_whole_weights_equal_repeated_rows_in_any_order(combiner, task, seed):
    train, test = samples(task, seed)
    rng = np.random.default_rng(seed)
    counts = rng.integers(4, size=90)
    weighted = fit(combiner, train, sample_weight=counts)
    repeated = fit(combiner, train[rng.permutation(np.repeat(np.arange(90), counts))])
    assert_allclose(numbers(weighted, test), numbers(repeated, test), atol=1e-6)


@both
def test_absent_members_cost_little_and_a_row_needs_one(combiner, task):
    absent = np.random.default_rng(0).random((90, 4)) < [0.25, 0.25, 0.25, 0]
    train, test = samples(task, 0)
    fitted = fit(combiner, train.without(absent))
    answer = labels(fitted, test.without(absent[:40]))
    if task == "classification":
        assert (answer == test.y).mean() >= 0.8
    else:
        assert np.median(np.abs(answer - test.y)) < 0.4
    assert fitted.summary()["rows"].tolist() == (~absent).sum(axis=0).tolist()
    with pytest.raises(ValueError, match="row 0: every member is absent"):
        labels(fitted, test.without(np.ones((40, 4), dtype=bool)))


@regressors
def test_no_blend_is_negative_where_no_target_and_no_member_is(combiner, task):
    if getattr(combiner, "constraint", "convex") != "convex":
        return  # the user asked for a plain line
    train, test = (
        replace(one, y=np.maximum(one.y - 10, 0), P=np.maximum(one.P - 10, 0) * 0.7 + 0.3)
        for one in samples(task, 0)
    )
    assert labels(fit(combiner, train), replace(test, P=test.P - 0.3)).min() >= 0


@regressors
@pytest.mark.parametrize(("shift", "scale"), [(1e5, 1), (0, 1e3)])
def test_values_follow_their_units(combiner, task, shift, scale):
    def moved(one):
        return type(one)(one.X, one.y * scale + shift, one.P * scale + shift, one.proba, ())

    if getattr(combiner, "constraint", "convex") != "convex":
        # Weights that need not sum to 1 can follow a shift only with an intercept.
        combiner = clone(combiner).set_params(fit_intercept=True)
    train, test = samples(task, 0)
    got = labels(fit(combiner, moved(train)), moved(test))
    assert_allclose((got - shift) / scale, labels(fit(combiner, train), test), atol=1e-4)


@classifiers
def test_odd_votes(combiner, task):
    train, test = samples(task, 0)
    fitted = fit(combiner, train)
    if fitted.reads == "probabilities":
        return

    def answer(*votes):
        return fitted.predict([votes], inputs=test.X[:1])

    assert answer(2.0, 2.0, 2.0, 2.0).tolist() == [2]
    assert answer(2.0, 2.0, 2.0, 2.0).dtype == train.y.dtype
    assert answer(np.nan, np.nan, 1, 1).tolist() == [1]
    with pytest.raises(ValueError, match=r"0\.4"):
        answer(0.4, 1, 1, 1)


@both
def test_a_bad_refit_keeps_the_fit_and_no_input_is_written_to(combiner, task):
    train, test = samples(task, 0)
    for array in [*train.parts.values(), *test.parts.values()]:
        array.flags.writeable = False
    fitted = fit(combiner, train)
    before = numbers(fitted, test)
    with pytest.raises(ValueError, match="negative"):
        fitted.fit(read(fitted, test)[:, :2], test.y, -np.ones(40), inputs=test.X)
    assert_array_equal(numbers(fitted, test), before)


@both
def test_scikit_learns_output_setting_changes_nothing(combiner, task):
    train, test = samples(task, 0)
    expected = numbers(fit(combiner, train), test)
    with config_context(transform_output="pandas"):
        assert_array_equal(numbers(fit(combiner, train), test), expected)


@every("quantification")
@few
@seeds
def test_a_policy_ignores_the_batch_and_the_order_of_classes(combiner, task, seed):
    rng = np.random.default_rng(seed)
    P, trained = rng.dirichlet([1, 1], (20, 12)), rng.dirichlet([1, 1], 12)
    inputs, histograms = rng.dirichlet(np.ones(8), 20), rng.dirichlet(np.ones(8), 12)
    errors, confusions = rng.random(12), rng.dirichlet([1, 1], (12, 2)).mT / 2 + np.eye(2) / 2
    policy = clone(combiner)
    if "red_size" in policy.get_params():
        policy.set_params(red_size=4)

    def ask(step, rows=slice(None), members=slice(None)):
        policy.fit(
            errors=errors[members],
            train_prevalences=trained[members, ::step],
            confusions=confusions[members, ::step, ::step],
            histograms=histograms[members, ::step],
        )
        bags = P[rows][:, members, ::step]
        return call_with(policy.predict, bags, inputs=inputs[rows, ::step])[:, ::step]

    whole = ask(1)
    assert_allclose(ask(-1), whole)
    assert_allclose(np.vstack([ask(1, slice(1)), ask(1, slice(1, None))]), whole)
    assert_allclose(ask(1, members=[3] * 12), P[:, 3])


@both
@pytest.mark.parametrize("kind", ["equal", "counts", "any"])
def test_the_scale_of_small_weights_means_nothing(combiner, task, kind):
    train, test = samples(task, 0)
    rng = np.random.default_rng(0)
    weights = {
        "equal": np.ones(90),
        "counts": rng.integers(4, size=90),
        "any": rng.random(90),
    }
    plain, tiny = (fit(combiner, train, sample_weight=weights[kind] * k) for k in (1, 0.001))
    assert_allclose(numbers(tiny, test), numbers(plain, test), atol=1e-6)


@classifiers
@pytest.mark.parametrize("names", [[0, 1], ["no", "yes"], [1, 2]], ids=str)
def test_every_layout_of_probabilities_gives_one_answer(combiner, task, names):
    sample = draw(60, 2, 0).renamed(np.array(names))
    full, rows = sample.proba.copy(), {"inputs": sample.X}
    full[0] = [0, 1]  # alone, this row looks like votes
    frame = pd.DataFrame(full[..., 1], columns=list("abcd"))
    expected = clone(combiner).fit(full, sample.y, **rows).predict_proba(full, **rows)
    if "task" in combiner.get_params():
        combiner = clone(combiner).set_params(task=None)
    for P in (frame, frame.to_dict("list"), dict(zip("abcd", full.swapaxes(0, 1), strict=True))):
        fitted = clone(combiner).fit(P, sample.y, **rows)
        assert fitted.feature_names_in_.tolist() == list("abcd")
        assert_allclose(fitted.predict_proba(frame[list("dbca")], **rows), expected, atol=1e-6)
        assert fitted.predict(frame[:1], inputs=sample.X[:1]) == names[expected[0].argmax()]


@both
def test_use_before_a_needed_fit(combiner, task):
    sample, _ = samples(task, 0)
    if combiner.requires_fit:
        for method in (combiner.combine, combiner.predict):
            with pytest.raises(NotFittedError):
                call_with(method, read(combiner, sample), inputs=sample.X)


@pytest.fixture(scope="module")
def rare():
    """Members that rank well and never vote for the rare class."""
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, size=(3000, 2))
    y = rng.random(3000) < expit(2 * X[:, 0] - 3.5)
    members = {str(n): FrozenEstimator(LogisticRegression().fit(X[n:], y[n:])) for n in (0, 300)}
    assert not any(member.predict(X).any() for member in members.values())
    return members, X, y


@classifiers
def test_probabilities_rank_rows_when_a_class_is_rare(combiner, task, rare):
    members, X, y = rare
    model = EnsembleClassifier(members, combiner, cv=2, random_state=0).fit(X[:2000], y[:2000])
    proba = model.predict_proba(X[2000:])
    assert roc_auc_score(y[2000:], proba[:, 1]) > 0.68
    assert_array_equal(proba.argmax(axis=1), model.predict(X[2000:]))
