"""The C-step: it resolves a combiner, and checks for one that does not check for itself."""

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Ridge
from sklearn.metrics import accuracy_score

from kfc_core import (
    BaseCombiner,
    CombinerSpec,
    CStep,
    CStepProtocol,
    MeanCombiner,
    PluginError,
    ProbabilityCombiner,
)

P, Y = np.array([[1, 2], [2, 2], [3, 1]]), np.array([1, 2, 3])


class Minimal(BaseCombiner):
    def __init__(self, random_state=None):
        self.random_state = random_state

    def fit(self, X, y=None):
        return self

    def combine(self, P):
        return P[:, 0].astype(object)


class Says(BaseCombiner):
    def __init__(self, answer=None):
        self.answer = answer

    def combine(self, P):
        return self.answer

    def predict_proba(self, P):
        return self.answer


def test_the_least_that_an_author_can_write_is_complete():
    step = CStep(Minimal(), random_state=4).fit(P, Y, sample_weight=[1, 1, 2], inputs=P)
    assert isinstance(step, CStepProtocol)
    np.testing.assert_array_equal(step.predict(P), Y, strict=True)
    assert accuracy_score(Y, step.predict(P.astype(float))) == 1
    assert step.strategy_.random_state == 4
    assert type(step.strategy_).fit is vars(Minimal)["fit"]
    assert not hasattr(step, "predict_proba")
    assert CStep(Minimal(), task="regression").fit(P, Y).predict(P).dtype == float


def test_the_step_checks_for_a_combiner_with_its_own_fit():
    with pytest.raises(ValueError, match="Expected 2D array, got 1D"):
        CStep(Minimal()).fit(Y, Y)
    with pytest.raises(ValueError, match="inconsistent numbers"):
        CStep(Minimal()).fit(P, Y[:2])
    with pytest.raises(ValueError, match="Unknown label 3"):
        CStep(Minimal()).fit(P[:2], Y[1:], classes=[1, 2])
    with pytest.raises(ValueError, match="Unknown label 9"):
        CStep(Minimal()).fit(P, Y).predict([[1, 9]])
    assert CStep(Minimal(), task="regression").fit(P, Y).predict([[np.nan, 1]]) == [1]


def test_the_step_checks_for_a_combiner_with_its_own_predict_proba():
    step = CStep(Says(np.eye(3))).fit(P, Y)
    np.testing.assert_array_equal(step.predict_proba(P), np.eye(3))
    with pytest.raises(ValueError, match="Unknown label 9"):
        step.predict_proba([[1, 9]] * 3)


@pytest.mark.parametrize(
    ("bad", "message"), [([1, 2], "Expected 2D"), ([[None, None]], "NaN"), ([[]], "at least one")]
)
def test_bad_input_is_refused_at_fit_and_at_predict(bad, message):
    for call in (CStep("mean").fit, CStep("mean").fit(P).predict):
        with pytest.raises(ValueError, match=message):
            call(bad)


def test_probabilities_map_to_the_classes_despite_an_own_fit():
    class Own(ProbabilityCombiner):
        reads = "probabilities"
        fit = Minimal.fit

        def _proba(self, P):
            return P[:, 0]

    proba = np.eye(3)[:, None]
    assert CStep(Own()).fit(proba, Y).predict(proba[1:]).tolist() == [2, 3]
    with pytest.raises(ValueError, match="3 classes, but there are 2"):
        CStep(Own()).fit(proba, [1, 2, 2])


@pytest.mark.parametrize(
    ("task", "method", "answer", "message"),
    [
        ("classification", "predict", [1, 2], r"shape \(2,\)"),
        ("classification", "predict", None, r"shape \(\)"),
        ("classification", "predict", [1, 2, 7], "Unknown label 7"),
        ("classification", "predict", [1, None, 2], "no label for row 1"),
        ("classification", "predict_proba", np.ones((3, 2)) / 2, r"expected \(3, 3\)"),
        ("classification", "predict_proba", np.ones((3, 3)), "sum to 1"),
        ("classification", "predict_proba", np.full((3, 3), np.nan), "NaN"),
        ("regression", "predict", [1, np.inf, 2], "infinite"),
        ("regression", "predict", ["a", "b", "c"], "must return numbers"),
    ],
)
def test_a_wrong_answer_is_refused(task, method, answer, message):
    step = CStep(Says(answer), task=task).fit(P, Y)
    with pytest.raises(PluginError, match=f"Says.*{message}"):
        getattr(step, method)(P)


def test_an_abstention_label_is_let_out_whole():
    class Abstains(Says):
        extra_labels_ = ("undecided",)

    step = CStep(Abstains(["undecided", "a"])).fit([["a"], ["b"]], ["a", "b"])
    assert step.predict([["a"], ["b"]]).tolist() == ["undecided", "a"]


@pytest.mark.parametrize("combiner", ["mean", MeanCombiner()])
def test_mean_is_refused_for_classes_with_the_valid_names(combiner):
    with pytest.raises(PluginError, match=r"'mean' \(kfc-core\) is a regression .*soft_vote"):
        CStep(combiner, task="classification").fit(P, Y)


def test_what_is_no_combiner_for_the_task_is_refused(add_plugin):
    add_plugin(CombinerSpec(name="rank", target=Minimal, categories="ranking", api=1))
    with pytest.raises(PluginError, match="is a ranking combiner"):
        CStep("rank").fit(P, Y)
    with pytest.raises(TypeError, match="meta_model"):
        CStep(Ridge()).fit(P, Y)
    with pytest.raises(ValueError, match="task must be"):
        CStep("mean", task="regress").fit(P, Y)
    with pytest.raises(TypeError, match="must be a dict"):
        CStep("mean", [1, 2]).fit(P, Y)


@pytest.mark.parametrize("base", [Says, Minimal])
def test_a_two_class_method_refuses_three_at_fit(base):
    binary = type("Binary", (base,), {"max_classes": 2})
    with pytest.raises(ValueError, match="Binary handles at most 2 classes, got 3"):
        CStep(binary()).fit(P, Y)
    assert CStep(binary()).fit(P[:2], Y[:2]).classes_.tolist() == [1, 2]


def test_an_undeclared_combiner_that_reads_values_does_regression_on_whole_numbers():
    values = type("Values", (Minimal,), {"reads": "values"})
    assert CStep(values()).fit(P, Y).predict([[7, 8]]) == [7]


def test_one_instance_serves_two_steps():
    shared = MeanCombiner()
    first = CStep(shared).fit(P, Y)
    CStep(shared, {"weights": [1, 0, 0]}).fit([[1, 2, 3]], [1])
    assert first.predict([[1, 3]]) == [2]
    assert vars(shared) == {"weights": None}


def test_set_params_reaches_a_combiner_chosen_by_name():
    params = {}
    step = CStep("mean", params).set_params(combiner__weights=[1, 0])
    assert step.fit(P).predict([[1, 3]]) == [1]
    assert params == {}


def test_before_fit():
    assert hasattr(CStep("soft_vote"), "predict_proba")
    assert (CStep("soft_vote").reads, CStep("mean").requires_fit) == ("probabilities", False)
    with pytest.raises(NotFittedError):
        CStep("mean").predict(P)


def test_columns_in_another_order_are_matched_by_name():
    frame = pd.DataFrame(P, columns=["a", "b"])
    assert CStep(Minimal()).fit(frame, Y).predict(frame[["b", "a"]]).tolist() == [1, 2, 3]
