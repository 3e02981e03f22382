import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import config_context
from sklearn.base import clone
from sklearn.datasets import load_diabetes, load_wine
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.metrics import accuracy_score, log_loss, r2_score, roc_auc_score
from sklearn.model_selection import GroupKFold, KFold, ShuffleSplit, cross_val_score, cross_validate
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from kfc_core import (
    BaseCombiner,
    CombinerFactory,
    CStep,
    EnsembleClassifier,
    EnsembleRegressor,
    KFCClassifier,
    KFCRegressor,
    compare_combiners,
    compare_predictions,
)
from kfc_core.combining.scores import score_columns

WINE, GRAPE = load_wine(return_X_y=True)
GRAPE = np.array(["x", "y", "z"])[GRAPE]
X, Y = (part[:150] for part in load_diabetes(return_X_y=True))
CV = KFold(3, shuffle=True, random_state=0)
CLASSIFIER = EnsembleClassifier(
    {"bayes": GaussianNB(), "tree": DecisionTreeClassifier(max_depth=2, random_state=0)},
    cv=2,
    random_state=0,
)
REGRESSOR = EnsembleRegressor(
    {"ridge": Ridge(0.1), "tree": DecisionTreeRegressor(max_depth=2, random_state=0)},
    cv=2,
    random_state=0,
)


class Vandal(BaseCombiner):
    def _fit(self, P, y):
        P[:] = 0

    def combine(self, P):
        P[:] = 0
        raise RuntimeError("no idea")


class FirstInput(BaseCombiner):
    def combine(self, P, inputs=None):
        return inputs[:, 0]


class Counted(Ridge):
    fits = 0

    def fit(self, X, y):
        Counted.fits += 1
        return super().fit(X, y)


@pytest.mark.parametrize(
    ("model", "X", "y", "combiners", "scoring", "cv"),
    [
        (CLASSIFIER, WINE, GRAPE, ["soft_vote", "stacking_classifier"], None, CV),
        (CLASSIFIER, WINE, GRAPE, ["stacking_classifier"], "neg_log_loss", CV),
        (CLASSIFIER, WINE, GRAPE == "y", ["super_learner"], "roc_auc", CV),
        (REGRESSOR, X, Y, ["mean", "weighted_mean"], None, ShuffleSplit(3, random_state=0)),
        (REGRESSOR, X, Y, ["mean"], lambda model, X, y: model.predict(X[:3] + 1).sum(), CV),
    ],
)
def test_scores_equal_cross_validating_each_choice(model, X, y, combiners, scoring, cv):
    table = compare_combiners(model, X, y, combiners, scoring, cv)
    choices = {name: clone(model).set_params(combiner=name) for name in combiners}
    for name, choice in (choices | model.estimators).items():
        scores = cross_val_score(choice, X, y, scoring=scoring, cv=cv)
        assert table.loc[name, ["score", "std"]].tolist() == pytest.approx(
            [scores.mean(), scores.std()]
        )
    assert table["score"].is_monotonic_decreasing
    assert table["kind"].value_counts().to_dict() == {"combiner": len(combiners), "member": 2}
    assert (table["time"] > 0).all()
    assert not hasattr(model, "member_names_")


@pytest.mark.parametrize(
    ("model", "X", "y", "combiners", "scoring"),
    [
        (KFCClassifier(), WINE, GRAPE, ["soft_vote", "stacking_classifier"], "neg_log_loss"),
        (KFCRegressor(), X, Y, ["mean", "weighted_mean"], None),
        (KFCRegressor(n_clusters=2, pooling=False, cv=0.5), X, Y, ["mean", "weighted_mean"], None),
    ],
)
def test_kfc_scores_equal_cross_validating_each_choice(model, X, y, combiners, scoring):
    model.set_params(divergences=["euclidean", "gkl"], random_state=0)
    table = compare_combiners(model, X, y, combiners, scoring, CV)
    assert set(table.index) == {*combiners, "euclidean", "gkl"}
    assert table["error"].isna().all()
    for name in combiners:
        scores = cross_val_score(model.set_params(combiner=name), X, y, scoring=scoring, cv=CV)
        assert table.loc[name, "score"] == pytest.approx(scores.mean())


@pytest.mark.parametrize(("combiners", "fits"), [(["mean"], 3), (None, 3 * (2 + 1))])
def test_members_are_fitted_once_per_fold(combiners, fits):
    Counted.fits = 0
    table = compare_combiners(EnsembleRegressor([Counted()], cv=2), X, Y, combiners, cv=3)
    assert Counted.fits == fits
    assert {*table.index} == {
        "counted",
        *(combiners or CombinerFactory.available_by_category("regression")),
    }


def test_pure_noise_stays_at_chance():
    rng = np.random.default_rng(0)
    model = EnsembleClassifier([KNeighborsClassifier(1), DecisionTreeClassifier(random_state=0)])
    model.set_params(cv=2, random_state=0)
    table = compare_combiners(model, rng.normal(size=(600, 5)), rng.integers(2, size=600), cv=2)
    assert table["error"].isna().all()
    assert table["score"].between(0.43, 0.57).all()


def test_a_failing_combiner_is_a_row_and_spoils_no_other():
    table = compare_combiners(REGRESSOR, X, Y, [Vandal(), "maen", "weighted_mean"], cv=CV)
    alone = compare_combiners(REGRESSOR, X, Y, "weighted_mean", cv=CV)
    assert table["score"].dropna().to_dict() == alone["score"].to_dict()
    assert table.loc["Vandal", "error"] == "RuntimeError: no idea"
    assert "Did you mean 'mean'" in table.loc["maen", "error"]


def test_names_of_rows_and_the_models_own_parameters():
    model = EnsembleRegressor({"mean": Ridge(0.1), "weak": Ridge(1e6)})
    model.set_params(combiner__weights=[1, 0])
    equal = CombinerFactory.create("mean")
    score = compare_combiners(model, X, Y, ["mean", equal, ("mine", equal)], cv=CV)["score"]
    assert score["mean"] == score["mean (member)"] > score["mean_2"] == score["mine"]


@pytest.mark.parametrize("routing", [False, True])
def test_groups_and_weights_reach_every_level(routing):
    groups, weights = np.arange(150) % 9, np.arange(150) % 4
    model = clone(REGRESSOR).set_params(combiner="weighted_mean", cv=GroupKFold(2))
    scores = []
    for train, test in GroupKFold(3).split(X, groups=groups):
        answer = model.fit(X[train], Y[train], weights[train], groups[train]).predict(X[test])
        scores.append(r2_score(Y[test], answer, sample_weight=weights[test]))
    with config_context(enable_metadata_routing=routing):
        table = compare_combiners(
            model, X, Y, ["weighted_mean"], cv=GroupKFold(3), groups=groups, sample_weight=weights
        )
    assert table.loc["weighted_mean", "score"] == pytest.approx(np.mean(scores))


def test_an_int_keeps_groups_together():
    rng = np.random.default_rng(0)
    groups = np.arange(100).repeat(4)
    X, y = rng.normal(size=(100, 2))[groups], rng.integers(2, size=100)[groups]
    X += 1e-6 * rng.normal(size=X.shape)  # exact copies would stay together without groups
    model = EnsembleClassifier([KNeighborsClassifier(1)], random_state=0)
    assert compare_combiners(model, X, y, ["soft_vote"])["score"].min() > 0.95
    assert compare_combiners(model, X, y, ["soft_vote"], groups=groups)["score"].max() < 0.7


def test_workers_give_the_same_table(capsys):
    serial = compare_combiners(REGRESSOR, X, Y, ["weighted_mean"], cv=2)
    assert not any(capsys.readouterr())
    both = compare_combiners(REGRESSOR, X, Y, ["weighted_mean"], cv=2, n_jobs=2, verbose=True)
    pd.testing.assert_frame_equal(both.drop(columns="time"), serial.drop(columns="time"))
    assert "2/2" in capsys.readouterr().err


def test_a_pipeline_is_fitted_inside_each_fold():
    members = [LogisticRegression(), KNeighborsClassifier()]
    model = make_pipeline(StandardScaler(), EnsembleClassifier(members))
    table = compare_combiners(model, WINE, GRAPE, ["soft_vote"], "neg_log_loss", CV)
    expected = cross_val_score(model, WINE, GRAPE, scoring="neg_log_loss", cv=CV).mean()
    assert table.loc["soft_vote", "score"] == pytest.approx(expected)


def test_documents_leave_out_combiners_that_need_a_table():
    model = EnsembleClassifier([make_pipeline(CountVectorizer(), MultinomialNB())])
    table = compare_combiners(model, ["good", "bad"] * 9, [1, 0] * 9, ["soft_vote", FirstInput()])
    assert table.loc["soft_vote", "score"] == 1
    assert "must be a table" in table.loc["FirstInput", "error"]


def test_precomputed_values_equal_cross_validating_the_c_step():
    P = pd.DataFrame({"low": 0.8 * Y, "noisy": Y + 500 * X[:, 0]}, index=Y)
    table = compare_combiners(None, P, Y, ["weighted_mean"], cv=CV)
    step = CStep("weighted_mean")
    scores = [
        r2_score(Y[test], step.fit(P.iloc[train], Y[train]).predict(P.iloc[test]))
        for train, test in CV.split(P)
    ]
    assert table.loc["weighted_mean", "score"] == pytest.approx(np.mean(scores))
    assert set(table.index) == {"weighted_mean", "low", "noisy"}


def test_every_layout_of_probabilities_gives_one_table():
    rng = np.random.default_rng(0)
    y = rng.choice(["no", "yes"], 60)
    second = 0.3 * (y == "yes")[:, None] + 0.7 * rng.random((60, 2))
    full = np.stack([1 - second, second], axis=2)
    named = {f"member_{j}": full[:, j] for j in range(2)}
    first, *others = (
        compare_predictions(P, truth, ["soft_vote", "stacking_classifier"], "roc_auc", CV)["score"]
        for P, truth in [(full, y), (second, y), (second.tolist(), 1 * (y == "yes")), (named, y)]
    )
    assert first.notna().all()
    for other in others:
        pd.testing.assert_series_equal(other, first)


def test_precomputed_votes_with_abstentions():
    y = ["a", "a", "b"] * 10
    votes = {"sure": y, "silent": [None] * 30}
    table = compare_predictions(votes, y, ["soft_vote", "stacking_classifier"], random_state=0)
    assert table["score"].tolist() == pytest.approx([1, 1, 1, 2 / 3])


def test_inputs_reach_the_combiners_that_look_at_them():
    P = np.zeros((150, 1))
    with_inputs = compare_predictions(P, Y, [FirstInput()], task="regression", inputs=Y[:, None])
    assert with_inputs.loc["FirstInput", "score"] == 1
    without = compare_predictions(P, Y, [FirstInput()], task="regression")
    assert "inputs=" in without.loc["FirstInput", "error"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((Ridge(), X, Y), "KFC or Ensemble"),
        ((REGRESSOR, X, Y[1:]), "inconsistent numbers"),
        ((REGRESSOR, X, Y, ["mean"], []), "one scorer"),
        ((REGRESSOR, X, Y, ["mean"], "accuracy"), "Nothing could be scored"),
        ((None, Y + 0.5, Y), "Expected 2D"),
        ((None, {"a": [1], "b": [1, 2]}, [1]), "one shape"),
        ((None, np.full((4, 1, 3), 1 / 3), [0, 1, 0, 1]), "3 classes, but there are 2"),
    ],
)
def test_refusals(arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        compare_combiners(*arguments)


def test_copies_of_rows_do_not_lift_noise_above_chance():
    rows = np.repeat(np.arange(150), 3)
    noise = np.random.default_rng(0).integers(2, size=150)[rows]
    model = EnsembleClassifier([DecisionTreeClassifier(random_state=0)], random_state=0)
    assert compare_combiners(model, X[rows], noise, ["soft_vote"])["score"].max() < 0.62


def test_a_fold_of_weightless_rows_is_not_scored():
    weights, splits = np.arange(150) >= 50, list(KFold(3).split(X))
    found, expected = (
        compare_combiners(REGRESSOR, X, Y, ["mean"], cv=cv, sample_weight=weights)["score"]
        for cv in (splits, splits[1:])
    )
    assert found.to_dict() == expected.to_dict()


def test_a_member_without_probabilities_is_ranked_by_its_scores():
    y, member = np.median(Y) < Y, RidgeClassifier()
    table = compare_combiners(EnsembleClassifier({"m": member}), X, y, ["soft_vote"], "roc_auc", CV)
    expected = cross_val_score(member, X, y, scoring="roc_auc", cv=CV).mean()
    assert table.loc["m", "score"] == pytest.approx(expected)


@pytest.mark.parametrize("output", ["pandas", "polars"])
def test_a_global_transform_output_changes_no_score(output):
    model = KFCRegressor(["euclidean", "gkl"], n_clusters=2, cv=2, random_state=0)
    expected = compare_combiners(model, X, Y, cv=2)["score"]
    with config_context(transform_output=output):
        assert compare_combiners(model, X, Y, cv=2)["score"].to_dict() == expected.to_dict()


@pytest.mark.parametrize(("y", "auc"), [(GRAPE == "y", "roc_auc"), (GRAPE, "roc_auc_ovr")])
def test_several_scorers_and_each_fold_equal_cross_validate(y, auc):
    scoring, names = ["balanced_accuracy", "neg_log_loss", auc], ["soft_vote", "majority_vote"]
    table, folds = compare_combiners(CLASSIFIER, WINE, y, names, scoring, CV, return_folds=True)
    default = compare_combiners(CLASSIFIER, WINE, y, names, cv=CV)
    assert table["score"].equals(table["balanced_accuracy"])
    choices = {name: clone(CLASSIFIER).set_params(combiner=name) for name in names}
    for name, choice in (choices | CLASSIFIER.estimators).items():
        expected = cross_validate(choice, WINE, y, scoring=scoring, cv=CV)
        for one in scoring:
            np.testing.assert_allclose(folds.loc[name][one], expected[f"test_{one}"])
        assert default.loc[name, "log_loss"] == pytest.approx(-expected["test_neg_log_loss"].mean())
        assert default.loc[name, "roc_auc"] == pytest.approx(expected[f"test_{auc}"].mean())


def test_a_member_without_probabilities_has_no_log_loss():
    y = np.median(Y) < Y
    table = compare_combiners(EnsembleClassifier({"m": RidgeClassifier()}), X, y, [], cv=CV)
    expected = cross_val_score(RidgeClassifier(), X, y, scoring="roc_auc", cv=CV).mean()
    assert np.isnan(table.loc["m", "log_loss"])
    assert table.loc["m", "roc_auc"] == pytest.approx(expected)
    assert compare_predictions({"m": y}, y, [])[["log_loss", "roc_auc"]].isna().all(axis=None)


def test_a_scorer_that_fails_costs_only_its_column():
    table = compare_combiners(REGRESSOR, X, Y, ["mean"], {"fit": "r2", "odd": "accuracy"}, CV)
    assert table["fit"].notna().all()
    assert table["odd"].isna().all()
    assert table["error"].str.contains("continuous").all()


@given(st.integers(2, 4), st.integers(0, 999))
def test_score_columns_equal_scikit_learns(n_classes, seed):
    rng = np.random.default_rng(seed)
    counts = rng.integers(1, 4, size=(30, 2, n_classes))  # many ties
    P, y = counts / counts.sum(axis=2, keepdims=True), np.arange(30) % n_classes
    weights = {"sample_weight": rng.random(30)}
    found = score_columns(P, y, classes=np.arange(n_classes), **weights)
    scores = P[:, 1, 1] if n_classes == 2 else P[:, 1]
    assert [found[name][1] for name in ("accuracy", "log_loss", "roc_auc")] == pytest.approx(
        [
            accuracy_score(y, P[:, 1].argmax(axis=1), **weights),
            log_loss(y, P[:, 1], **weights),
            roc_auc_score(y, scores, multi_class="ovr", **weights),
        ]
    )
    r2 = score_columns(P[..., 0], y, **weights)["r2"][1]
    assert r2 == pytest.approx(r2_score(y, P[:, 1, 0], **weights))


def test_rounded_values_are_not_taken_for_classes():
    P = np.column_stack([Y + 9, Y - 7]).astype(int)
    for call in (compare_predictions, CombinerFactory.create("hedged_stacking").fit):
        with pytest.raises(ValueError, match="task='regression'"):
            call(P, Y)
    assert compare_predictions(P, Y, ["mean"], task="regression")["score"].min() > 0.9
