"""Metrics, the protocol, and the plots of its results."""

import io

import kfc_quantify as kq
import matplotlib.pyplot as plt
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_breast_cancer, load_iris
from sklearn.exceptions import NotFittedError

X, y = load_breast_cancer(return_X_y=True)
X, y = X[:, :2], np.array(["$5_a$", "_b"])[y]
ODD = r"$\nonsense$"  # as mathematics, this would fail to draw


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.fixture(scope="module")
def result():
    return kq.evaluate({ODD: kq.CC(), "_pacc": kq.PACC()}, X, y, random_state=0)


def test_metrics_validate_and_average():
    assert kq.ae([[1, 0], [0.5, 0.5]], [[0, 1], [0.5, 0.5]]) == 0.5
    assert kq.RelativeAbsoluteError(epsilon=0.5)([1, 0], [0, 1]) == pytest.approx(4 / 3)
    with pytest.raises(ValueError, match="one shape"):
        kq.ae([0.5, 0.5], [0.2, 0.3, 0.5])
    with pytest.raises(ValueError, match="NaN"):
        kq.kld([0.5, 0.5], [np.nan, 1])
    with pytest.warns(UserWarning, match="sum to 1"):
        kq.ae([0.5, 0.5], [0.5, 0.6])


def test_adjusting_beats_counting_under_shift(result):
    summary = result.summary("ae", kq.nkld)
    assert summary.columns.tolist() == ["ae", "nkld"]
    assert summary.loc[ODD, "ae"] == pytest.approx(abs(result.true - result.estimates[ODD]).mean())
    assert summary.loc["_pacc", "ae"] < summary.loc[ODD, "ae"] / 2


def test_the_protocol_scales_on_the_training_half_and_shares_its_bags():
    seen = []

    class Witness(kq.BaseQuantifier):
        def _fit(self, X, y):
            assert len(X) == 284
            assert_allclose([X.mean(axis=0), X.std(axis=0)], [[0, 0], [1, 1]], atol=1e-9)
            self.trained_ = X

        def _predict(self, X):
            assert not np.isin(X @ [1, np.pi], self.trained_ @ [1, np.pi]).any()
            seen.append(X)
            return self.train_prevalence_

    result = kq.evaluate([Witness(), Witness()], X, y, random_state=0)
    assert list(result.estimates) == ["Witness", "Witness_2"]
    assert np.shape(seen) == (400, 250, 2)
    assert_array_equal(seen[:200], seen[200:])
    assert result.train_prevalence[1] == pytest.approx(357 / 569, abs=0.003)


def test_labels_that_one_side_lacks():
    X, y = load_iris(return_X_y=True)
    with pytest.raises(ValueError, match="Unknown label 2"):
        kq.evaluate_fitted(kq.CC().fit(X[:100], y[:100]), X, y)
    assert not kq.evaluate_fitted(kq.CC().fit(X, y), X[50:], y[50:], n_bags=5).true[:, 0].any()
    with pytest.raises(ValueError, match=r"\[2\] have one row"):
        kq.evaluate(kq.CC(), X[:101], y[:101])
    with pytest.raises(NotFittedError):
        kq.evaluate_fitted(kq.CC(), X, y)


def legend(ax):
    ax.figure.savefig(io.BytesIO(), format="svg")
    return [text.get_text().lstrip("\N{ZERO WIDTH SPACE}") for text in ax.get_legend().get_texts()]


def test_diagonal(result):
    ax = kq.DiagonalDisplay.from_evaluation(result, label="$5_a$").ax_
    points = np.column_stack([result.true[:, 0], result.estimates[ODD][:, 0]])
    assert_allclose(ax.collections[0].get_offsets(), points)
    assert ax.get_xlabel() == r"True share of \$5_a\$"
    assert "_pacc" in legend(ax)


def test_error_by_shift(result):
    ax = kq.ErrorByShiftDisplay.from_evaluation(result, n_bins=4).ax_
    order = abs(result.true - result.train_prevalence).mean(axis=1).argsort()
    expected = result.errors()[ODD].to_numpy()[order].reshape(4, 50).mean(axis=1)
    assert_allclose(ax.containers[0][0].get_ydata().astype(float), expected)
    assert "_pacc" in legend(ax)


def test_from_estimator_draws_on_given_axes():
    ax = plt.subplots()[1]
    model = kq.CC().fit(X[::2], y[::2])
    display = kq.DiagonalDisplay.from_estimator(model, X[1::2], y[1::2], n_bags=7, ax=ax)
    assert display.figure_ is ax.figure
    assert len(ax.collections[0].get_offsets()) == 7


def test_coverage_plot():
    series = [[0.1, 0.12, 0.9], np.array([0.5, 1.0])]
    figure = kq.prevalence_coverage_plot(series, [ODD, "_b"], ODD, [0.3, 0.6], n_bins=4, title=ODD)
    (ax,) = figure.axes
    assert [bar.get_height() for bar in ax.patches] == [2, 0, 0, 1, 0, 0, 1, 1]
    assert [len(rug.get_segments()) for rug in ax.collections] == [3, 2]
    assert [(line.get_xdata()[0], line.get_ls()) for line in ax.lines] == [(0.3, "--"), (0.6, "--")]
    assert "min 0.10, max 0.90, mean 0.37, coverage 50% of bins" in ax.texts[0].get_text()
    assert "_b" in legend(ax)
    bare = plt.subplots()[1]
    options = {"show_rug": False, "show_stats": False, "density": True, "grid": False}
    assert kq.prevalence_coverage_plot([0.1, 0.6], n_bins=2, ax=bare, **options) is bare.figure
    assert [bar.get_height() for bar in bare.patches] == [1, 1]
    assert not bare.collections
    assert not bare.texts


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([[0.1], [0.2]], ["one"]), "1 labels for 2"),
        ((np.eye(2),), "1-D"),
        (([0.5, 1.2],), r"\[0, 1\], got 1.2"),
        (([np.nan],), r"\[0, 1\]"),
    ],
)
def test_coverage_plot_refuses(arguments, message):
    with pytest.raises(ValueError, match=message):
        kq.prevalence_coverage_plot(*arguments)
    assert not plt.get_fignums()
