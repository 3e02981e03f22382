"""Each compiled loop against a slow and obvious twin, and the checks at its door."""

import os
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import kfc_core
from kfc_core import Euclidean, GeneralisedKL, ItakuraSaito, KFCRegressor
from kfc_core.model import kernels
from kfc_core.model.features.categories import target_statistics
from kfc_core.model.features.curves import Feature, Features
from kfc_core.model.local_models.rungs import PackedRungs, Rung
from kfc_core.model.partitions.base import labeller_of
from kfc_core.model.partitions.bisection import Bisection
from kfc_core.model.partitions.tree import Tree

generators = st.integers(0, 10_000).map(np.random.default_rng)
f32, u32, i32 = np.float32, np.uint32, np.int32


@given(generators)
def test_features_are_interpolations_and_look_ups(rng):
    X = np.column_stack([3 * rng.normal(size=50), rng.integers(-1, 7, 50)])
    knots, heights, table = np.sort(rng.normal(size=5)), rng.normal(size=5), rng.normal(size=5)
    V = Features.of([Feature(1, None, table), Feature(0, knots, heights)], 2, None)(X)
    assert_array_equal(V[0], [table[int(code) + 1] if code < 4 else table[0] for code in X[:, 1]])
    assert_allclose(V[1], np.interp(X[:, 0], knots, heights), atol=1e-9)


@given(generators)
def test_bins_count_the_edges_below(rng):
    V, edges = rng.integers(9, size=(2, 40)).astype(f32), np.full((2, 256), np.inf, f32)
    edges[:, :255] = np.sort(rng.integers(9, size=(2, 255)))
    assert_array_equal(kernels.bin_values(V, edges), (V[..., None] > edges[:, None]).sum(axis=2))


@given(generators, st.sampled_from([1, 7, 2200]), st.sampled_from([8, 255, 256]))
def test_a_tree_moves_rows_cut_by_cut(rng, n_rows, n_cuts):
    """Four trees of 255 cuts are labelled by bins, of which one feature needs two columns."""
    V = rng.normal(size=(3, n_rows)).round(2)
    trees, expected = [], np.zeros((4, n_rows), int)
    for leaves in expected:
        parents = rng.integers(np.arange(n_cuts) + 1)
        features = rng.choice(3, n_cuts, p=[0.8, 0.1, 0.1])
        trees.append(Tree(features, parents, rng.normal(size=n_cuts).round(2).astype(f32)))
        for cut, threshold in enumerate(trees[-1].thresholds):
            leaves[(leaves == parents[cut]) & (V[features[cut]].astype(f32) > threshold)] = cut + 1
    assert_array_equal(labeller_of(trees)(V), expected)


def grown(bins, residuals, hessian, leaves, signs=(0, 0, 0)):
    cuts, scores = np.empty((leaves, 3), i32), np.empty((leaves, 3))
    paths = np.tile(u32([0, 1]), (leaves, 1))
    count = kernels.grow_tree(
        *(bins, u32([0, 1, 2]), u32([6, 6, 6]), f32(signs), np.arange(len(bins), dtype=u32)),
        *(residuals, hessian, 2.0, 3.0, np.zeros((2 * leaves, 3), f32), cuts, scores, paths),
    )
    return cuts[1:count], scores[:count], paths[:count]


def tree_data(rng):
    residuals, hessian = rng.normal(size=80).astype(f32), rng.uniform(0.5, 2, 80).astype(f32)
    return rng.integers(6, size=(80, 3), dtype=np.uint8), residuals, hessian


@given(generators)
def test_a_tree_takes_the_best_cut_of_any_leaf(rng):
    bins, residuals, hessian = tree_data(rng)
    cuts, scores, paths = grown(bins, residuals, hessian, 6)
    leaves, history = np.zeros(80, int), {0: [0, 1]}

    def gain(leaf, column, cut):
        rows, above = leaves == leaf, bins[:, column] > cut
        parts = rows & ~above, rows & above, rows
        left, right, whole = (residuals[p].sum() ** 2 / (hessian[p].sum() + 2) for p in parts)
        return left + right - whole if min(hessian[part].sum() for part in parts) >= 3 else 0

    assert len(cuts) == 5
    for new, (leaf, column, cut) in enumerate(cuts, 1):
        best = max(gain(*choice) for choice in np.ndindex(new, 3, 6))
        assert gain(leaf, column, cut) == pytest.approx(best, rel=1e-3)
        assert scores[new, 0] == pytest.approx(best, rel=1e-3)
        leaves[(leaves == leaf) & (bins[:, column] > cut)] = new
        history[new] = history[leaf] = list(dict.fromkeys([column, *history[leaf]]))[:2]
    assert paths.tolist() == [history[leaf] for leaf in range(6)]


@given(generators, st.sampled_from([1, -1]))
def test_the_bounds_of_a_trees_leaves_keep_a_constraint(rng, sign):
    cuts, scores, _ = grown(*tree_data(rng), 8, (sign, 0, 0))
    tree = Tree(cuts[:, 1], cuts[:, 0], cuts[:, 2])
    leaves = labeller_of([tree])(np.indices((6, 6, 6), float).reshape(3, -1)).reshape(6, -1)[::sign]
    lower, upper = leaves[:-1], leaves[1:]
    assert ((lower == upper) | (scores[lower, 2] <= scores[upper, 1])).all()


@given(generators, st.sampled_from([Euclidean(), GeneralisedKL(), ItakuraSaito()]))
def test_a_bisection_sends_each_row_to_the_nearer_centre(rng, divergence):
    grid = np.linspace(0.5, 4, 1000)
    tangents = np.column_stack(
        [divergence.gradient(grid) * (grid[1] - grid[0]), divergence.phi(grid)]
    )
    points, weights = rng.integers(1000, size=(200, 3)), rng.uniform(0.5, 2, 3)
    planes, children, draws = np.empty((1, 4), f32), np.empty((1, 2), i32), f32([[0.25, 0.5]])
    arguments = tangents, weights, 1000.0, 10, 0, draws.astype(float), planes, children
    assert kernels.grow_bisection(points.astype(f32), *arguments) == 1
    x = grid[points]
    first, second = (divergence(x[..., None], x[row, :, None]) @ weights for row in (50, 100))
    clear = np.abs(first - second) > 0.02 * np.abs(first - second).max()  # planes are rounded
    labels = labeller_of([Bisection(np.arange(3), planes, children)])(points.T.astype(f32, "C"))[0]
    assert_array_equal(labels[clear], (second < first)[clear])


@given(generators, st.integers(0, 2))
def test_rows_follow_the_planes_down_to_small_cells(rng, rounds):
    grid, points = np.arange(100.0), rng.integers(100, size=(400, 4)).astype(f32)
    planes, children = np.empty((99, 5), f32), np.empty((99, 2), i32)
    arguments = np.column_stack([2 * grid, grid**2]), np.ones(4), 1000.0, 12, rounds
    count = kernels.grow_bisection(points, *arguments, rng.random((400, 2)), planes, children)

    def leaf(point, cut=0):
        child = children[cut, int(planes[cut] @ [*point, 1] > 0)]
        return ~child if child < 0 else leaf(point, child)

    bisection = Bisection(np.arange(4), planes[:count], children[:count])
    labels = labeller_of([bisection])(points.T.copy())[0]
    assert labels.tolist() == [leaf(point) for point in points]
    assert_array_equal(labeller_of([bisection])(points[:3].T.copy())[0], labels[:3])
    assert 1 <= np.bincount(labels, minlength=count + 1).min() <= np.bincount(labels).max() <= 24


@given(generators, st.integers(1, 3), st.sampled_from([40, 900]))
def test_a_step_is_a_ridge_regression_in_each_cluster(rng, n_outputs, n):
    V, labels = rng.normal(size=(4, n + 9)).astype(f32), rng.integers(3, size=n + 9, dtype=i32)
    features, penalties = u32([[0, 1], [3, 2], [1, 3], [0, 2]]), rng.uniform(1, 5, 3)
    residuals = rng.normal(size=(n_outputs, n)).astype(f32)
    hessian = rng.uniform(0.5, 2, residuals.shape).astype(f32)
    sums = kernels.cluster_sums(V, labels, features, residuals, hessian)
    step, gain, degrees = kernels.solve_clusters(sums, penalties, np.zeros((4, 2), f32))
    expected, gains, freedoms = np.zeros((n_outputs, n + 9)), 0, 0
    for cluster, output in np.ndindex(3, n_outputs):
        X, h = V[features[cluster]].T, hessian[output] * (labels[:n] == cluster)
        A = np.column_stack([np.ones(n + 9), X - np.average(X[:n], axis=0, weights=h)])
        gram, moments = A[:n].T * h @ A[:n], A[:n].T @ (residuals[output] * (h > 0))
        inverse = np.linalg.inv(gram + np.diag(penalties))
        expected[output] += A @ inverse @ moments * (labels == cluster)
        gains, freedoms = gains + moments @ inverse @ moments, freedoms + np.trace(inverse @ gram)
    assert_allclose(
        kernels.cluster_change(V, labels, features, step.astype(f32)), expected, atol=1e-4
    )
    assert gain == pytest.approx(gains, rel=1e-3)
    assert (
        freedoms - 1e-3 <= degrees <= 9 * n_outputs
    )  # as if each slope came before the later ones
    assert not step[3].any()
    assert (kernels.solve_clusters(sums, penalties, np.ones((4, 2), f32))[0][:, 1:] >= 0).all()


@given(generators)
def test_limits_span_the_training_rows_changes_within_the_bounds(rng):
    labels, change = rng.integers(4, size=30, dtype=i32), rng.normal(size=30).astype(f32)
    bounds = np.sort(2 * rng.normal(size=(4, 2))).astype(f32)
    own = [np.clip([0, *change[:20][labels[:20] == k]], *bounds[k]) for k in range(4)]
    expected = f32([[part.min(), part.max()] for part in own])
    clipped = np.clip(change, *expected[labels].T)
    assert_array_equal(kernels.limit_change(labels, 20, bounds, change), expected)
    assert_array_equal(change, clipped)


@given(generators, st.integers(1, 3))
def test_rungs_add_their_clusters_lines(rng, n_outputs):
    V, labels = rng.normal(size=(5, 20)), rng.integers(-1, 5, size=(6, 20))
    rungs, expected = [], np.zeros((20, n_outputs))
    for width, own in enumerate(labels):
        limits = np.sort(rng.normal(size=(4, 2))).astype(f32) if n_outputs == 1 else None
        coefficients = rng.normal(size=(4, 1 + width, n_outputs)).astype(f32)
        rungs.append(rung := Rung(rng.integers(5, size=(4, width)), coefficients, limits))
        for row in np.flatnonzero((own >= 0) & (own < 4)):
            line = np.append(1, V[rung.features[own[row]], row]) @ coefficients[own[row]]
            expected[row] += line if limits is None else np.clip(line, *limits[own[row]])
    PackedRungs.of(rungs, n_outputs).add(V, labels, found := np.zeros((20, n_outputs)))
    assert_allclose(found, expected, atol=1e-12)


@given(generators)
def test_a_rows_target_statistic_comes_from_other_folds(rng):
    codes, folds = rng.integers(1, 7, 300), rng.integers(8, size=300)
    y = 3 * np.sin(codes) + rng.normal(size=300)
    ((table, stand_ins),) = target_statistics(codes, 6, y[None], np.ones(300), folds)
    y -= y.mean()
    own = codes == np.abs(table).argmax()
    prior = y[own].sum() / table[codes[own][0]] - own.sum()
    for row in range(20):
        others = (codes == codes[row]) & (folds != folds[row])
        distances = np.abs(table - y[others].sum() / (others.sum() + prior))
        assert distances[stand_ins[row]] == pytest.approx(distances.min())


def arrays_in(value):
    """Yield each array of a pickled state, as its container and its key there."""
    items = value.items() if isinstance(value, dict) else enumerate(value)
    for key, item in items:
        if isinstance(item, np.ndarray) and item.size:
            yield value, key
        elif isinstance(item, dict | list):
            yield from arrays_in(item)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("step", ["kstep_", "fstep_"])
def test_a_damaged_model_gives_an_error_and_never_a_crash(step):
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.normal(size=(300, 2)), rng.integers(5, size=300)])
    y = np.sin(3 * X[:, 0] * X[:, 1]) + X[:, 2] % 2
    model = KFCRegressor(["gkl"], max_rungs=16, random_state=0).fit(X, y)
    stored, errors = pickle.dumps(getattr(model, step).__getstate__()), []
    damages = [
        lambda a: a[:-1],
        lambda a: a[..., :-1],
        lambda a: np.full_like(a, 2**30),
        lambda a: ~a if a.dtype.kind in "iu" else a * np.nan,
        lambda a: a.astype(np.int8),
    ]
    for index, damage in np.ndindex(len(list(arrays_in(pickle.loads(stored)))), len(damages)):
        holder, key = list(arrays_in(state := pickle.loads(stored)))[index]
        holder[key] = damages[damage](holder[key])
        try:
            getattr(model, step).__setstate__(state)
            assert model.predict(X).shape == (300,)
        except (ValueError, TypeError, IndexError) as error:
            errors.append(str(error))
    assert any("may be damaged" in error for error in errors)


def test_numba_is_loaded_only_to_run_a_model():
    code = (
        "import sys, kfc_core; kfc_core.KFCRegressor(), kfc_core.CStep('mean').fit([[1, 2]], [1])"
    )
    subprocess.run([sys.executable, "-c", f"{code}; assert 'numba' not in sys.modules"], check=True)


def test_processes_compile_at_once_from_an_install_that_cannot_be_written(tmp_path):
    package = shutil.copytree(Path(kfc_core.__file__).parent, tmp_path / "kfc_core")
    shutil.rmtree(cache := package / "model/kernels/__pycache__", ignore_errors=True)
    cache.touch()  # not even root can write into a file
    code = "from kfc_core.model import kernels; kernels.grow_bisection"
    env = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}

    def start(home):
        own = env | {"XDG_CACHE_HOME": str(home)}
        options = {"cwd": tmp_path, "env": own, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen([sys.executable, "-c", code], **options)

    runs = [start(tmp_path / "home"), start(tmp_path / "home"), start(cache)]
    said = [run.communicate()[1] for run in runs]
    assert [run.returncode for run in runs] == [0, 0, 0], said
    assert max(one.count("is compiling") for one in said[:2]) == 1
    assert "NUMBA_CACHE_DIR" in said[2]
    assert start(tmp_path / "home").communicate()[1] == ""
