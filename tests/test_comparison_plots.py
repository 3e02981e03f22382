import matplotlib.pyplot as plt
import numpy as np
import pytest
from sklearn.datasets import load_wine
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier

from kfc_core import EnsembleClassifier, diversity
from kfc_core.plots import ComparisonDisplay, DiversityDisplay, VotePatternDisplay

BAD_MATHS = r"$5_\a$"
X, Y = load_wine(return_X_y=True)
Y = np.array([BAD_MATHS, "_b", "c"])[Y]
MODEL = EnsembleClassifier(
    {BAD_MATHS: GaussianNB(), "tree": DecisionTreeClassifier(random_state=0)}, random_state=0
).fit(X[::2], Y[::2])


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def test_comparison_draws_each_score_and_marks_failures():
    _, ax = plt.subplots()
    display = ComparisonDisplay.from_estimator(MODEL, X, Y, ["soft_vote", "mean"], cv=3, ax=ax)
    display.figure_.canvas.draw()
    members = display.table.query("kind == 'member'")
    marks, _, (bars,) = ax.containers[1]
    np.testing.assert_allclose(marks.get_xdata().astype(float), members["score"])
    np.testing.assert_allclose(np.ptp(bars.get_segments(), axis=1)[:, 0], 2 * members["std"])
    assert [text.get_text() for text in ax.texts] == ["failed"]
    ahead = int(display.table.loc["soft_vote", "score"] > members["score"].max())
    assert ax.get_title().startswith(f"{ahead} of 1 combiners")


def test_diversity_draws_the_measure_on_both_sides():
    display = DiversityDisplay.from_estimator(MODEL, X[1::2], Y[1::2], measure="disagreement")
    display.figure_.canvas.draw()
    value = diversity(MODEL, X[1::2], Y[1::2])["disagreement"].iloc[0]
    assert display.image_.get_array().tolist() == [[None, value], [value, None]]
    with pytest.raises(ValueError, match="q_statistic"):
        display.plot(measure="q")


def test_vote_patterns_are_counted_with_ties_and_abstentions():
    votes = [["a", "a"], ["a", "b"], ["a", "a"], [None, "b"], ["a", "a"], ["a", "b"], [None, None]]
    display = VotePatternDisplay.from_predictions(votes, list("abbbaaa"), top=2)
    assert display.patterns.tolist() == [[0, 0], [0, 1], [-1, 1], [-1, -1]]
    assert display.counts.tolist() == [3, 2, 1, 1]
    assert display.right.tolist() == [2, 1, 1, 0]
    assert display.agreement_ == 4 / 7
    assert "2 of 4 patterns" in display.ax_.get_title()


def test_vote_patterns_of_a_model_and_of_many_members():
    display = VotePatternDisplay.from_estimator(MODEL, X)
    display.figure_.canvas.draw()
    votes = MODEL.predict_members(X)
    assert display.agreement_ == pytest.approx(np.mean(votes[:, 0] == votes[:, 1]))
    wide = VotePatternDisplay.from_predictions(np.tile(votes, 10), top=3)
    assert len(wide.ax_.get_legend().get_texts()) == 3
    with pytest.raises(ValueError, match="need class labels"):
        VotePatternDisplay.from_predictions(X)
