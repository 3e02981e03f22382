import sys

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from kfc_subspace import SubspaceKNNClassifier, plot_subspaces
from matplotlib.colors import to_rgb
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_iris
from sklearn.exceptions import NotFittedError

from kfc_core.plots import colours

X, y = load_iris(return_X_y=True)


@pytest.fixture(autouse=True)
def _close():
    yield
    plt.close("all")


def draw(size, **options):
    model = SubspaceKNNClassifier(subspace_size=size, selection="ranked").fit(X, y)
    figure = plot_subspaces(model, X, y, n_subspaces=1, sample=X[70], **options)
    figure.canvas.draw()
    return model, figure.axes[0]


def shaded_class(ax, point):
    image = ax.images[0]
    left, right, bottom, top = image.get_extent()
    pixels = np.asarray(image.get_array())
    row = int((point[1] - bottom) / (top - bottom) * pixels.shape[0])
    column = int((point[0] - left) / (right - left) * pixels.shape[1])
    return [to_rgb(colour) for colour in colours(3)].index(tuple(pixels[row, column, :3]))


def test_one_row_of_panels_heaviest_first():
    model = SubspaceKNNClassifier(subspace_size=(1, 2)).fit(X, y)
    figure = plot_subspaces(model, X, y, panel_size=3, grid_resolution=10)
    assert figure.get_size_inches().tolist() == [3 * len(model.subspaces_), 3]
    members = model.subspaces_, model.subspace_weights_, model.subspace_scores_
    for ax, subspace, weight, score in zip(figure.axes, *members, strict=True):
        names = ", ".join(f"x{j}" for j in subspace)
        assert ax.get_title() == f"{names}\nweight {weight:.2f}, score {score:.3f}"
    assert [text.get_text() for text in figure.legends[0].texts] == ["0", "1", "2"]


def test_strips():
    model, ax = draw(1)
    assert model.subspaces_[0] == (3,)
    assert_allclose(ax.get_xlim(), [0.1 - 0.12, 2.5 + 0.12])
    assert [shaded_class(ax, (x, 1)) for x in (0.2, 1.2, 2.2)] == [0, 1, 2]
    assert (ax.lines[0].get_xdata()[0], ax.lines[0].get_linestyle()) == (X[70, 3], "--")
    for code, dots in enumerate(ax.collections):
        assert (dots.get_offsets()[:, 1].round() == code).all()


def test_regions():
    model, ax = draw(2)
    subspace = model.subspaces_[0]
    assert (ax.get_xlabel(), ax.get_ylabel()) == tuple(f"x{j}" for j in subspace)
    assert [shaded_class(ax, X[y == code].mean(0)[[*subspace]]) for code in range(3)] == [0, 1, 2]
    assert_array_equal(ax.collections[-1].get_offsets(), [X[70, subspace]])


def test_three_columns_and_more():
    model, ax = draw(3)
    assert (ax.name, ax.get_zlabel()) == ("3d", f"x{model.subspaces_[0][2]}")
    _, ax = draw(4)
    assert "first two of 4" in ax.get_title()
    assert_array_equal(ax.collections[0].get_offsets(), X[:50, :2])


def test_text_as_typed_a_constant_column_and_a_named_sample():
    frame = pd.DataFrame({r"$\bad_$": X[:, 3], "same": 2.0})
    labels = np.array(["$5_a$", "_low", r"$\x$"])[y]
    model = SubspaceKNNClassifier().fit(frame, labels)
    figure = plot_subspaces(model, frame, labels, sample=frame.iloc[0])
    figure.canvas.draw()  # as mathematics, these names would not parse
    assert len(figure.legends[0].texts) == 3
    assert figure.axes[0].get_ylim() == (1.5, 2.5)
    with pytest.raises(ValueError, match="order"):
        plot_subspaces(model, frame, labels, sample=frame.iloc[0, ::-1])


def test_errors_leave_no_figure():
    model = SubspaceKNNClassifier().fit(X, y)
    wrong = {"sample": [1, 2], "n_subspaces": 0, "grid_resolution": 1, "panel_size": 0}
    for name, value in wrong.items():
        with pytest.raises(ValueError, match=name):
            plot_subspaces(model, X, y, **{name: value})
    with pytest.raises(ValueError, match="Unknown label 3"):
        plot_subspaces(model, X, y + 1)
    with pytest.raises(NotFittedError):
        plot_subspaces(SubspaceKNNClassifier(), X, y)
    assert not plt.get_fignums()


def test_without_matplotlib_the_error_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    with pytest.raises(ImportError, match="'plot' extra"):
        plot_subspaces(SubspaceKNNClassifier().fit(X, y), X, y)
