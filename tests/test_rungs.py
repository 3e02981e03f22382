"""The fast routines of the default model, each against a slow and obvious twin."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, softmax

from kfc_core import Euclidean, GeneralisedKL, ItakuraSaito, KFCClassifier, KFCRegressor, KStep
from kfc_core.model import settings as S
from kfc_core.model.clustering.partitions import label
from kfc_core.model.clustering.proposals import PartitionProposer
from kfc_core.model.clustering.search import Search
from kfc_core.model.features.categories import target_statistics
from kfc_core.model.features.design import learn_design
from kfc_core.model.local_models.cluster_sums import cluster_products

seeds = st.integers(0, 10_000)


def table(n_classes, n_rows=480):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(n_rows, 3))).add_prefix("x")
    kind = rng.integers(6, size=n_rows)
    y = X.x0 + 2 * X.x1 * (X.x2 > 0) + np.sin(3 * kind) + 0.3 * rng.normal(size=n_rows)
    y = pd.qcut(y, n_classes, labels=False) if n_classes else y
    return X.assign(kind=pd.Categorical(kind)), y.to_numpy()


def plain_step(kind, X, labels, g, h, turn):
    """Return what one rung adds to the scores of all rows: a ridge regression in each cluster."""
    n, least = len(h), S.PENALTY[kind]
    noise, clusters = (g**2).sum() / h.sum(), []
    for cluster in np.unique(labels[:n]):
        own = labels[:n] == cluster
        centre = np.average(X[:n][own], axis=0, weights=h[own])
        A = np.column_stack([np.ones(len(X)), X - centre])
        clusters.append((cluster, A, A[:n][own].T * h[own] @ A[:n][own], A[:n][own].T @ g[own]))
    information = np.array([np.diag(H) for _, _, H, _ in clusters])
    penalty = least * (information.sum(axis=0) / h.sum() + S.SPREAD_FLOOR)
    if kind == "levels":
        squares = np.array([(b**2).sum(axis=1) for *_, b in clusters])
        excess = ((squares / noise - information) / (information + least)).sum(axis=0)
        penalty = least + (information**2 / (information + least)).sum(axis=0) / excess.clip(1e-9)
    if kind == "global":
        H, b, pooling = clusters[0][2][1:, 1:], clusters[0][3][1:], S.RELEVANCE_POOLING
        penalty = np.full(1 + X.shape[1], least)
        for _ in range(S.RELEVANCE_ROUNDS):
            inverse = np.linalg.inv(H + np.diag(penalty[1:]))
            degrees, squares = np.diag(inverse @ H), ((inverse @ b) ** 2).sum(axis=1)
            left = ((g**2).sum() - (inverse @ b * b).sum()) / (h.sum() - degrees.sum())
            pooled = squares + pooling * squares.sum() / degrees.sum()
            penalty[1:] = S.LEAST_PENALTY + left * (degrees + pooling) / pooled
    fits = [np.linalg.solve(H + np.diag(penalty), b) for *_, H, b in clusters]
    gains = sum((w * b).sum(axis=1) for w, (*_, b) in zip(fits, clusters, strict=True)) / noise
    signal = gains.sum() / (information / (information + penalty)).sum()
    size = S.STEP[kind] * (max(signal, 1) ** S.BOLDNESS if kind in ("grid", "centres") else 1)
    short = 1 / (1 + (n / S.SHORT_TABLE) ** 2)
    shrinkage = S.SHRINKAGE[kind] + short * S.SHORT_SHRINKAGE * (kind in ("grid", "centres"))
    size = min(size, 1) * max(1 - shrinkage / signal, (1 - short) * S.LEAST_STEP * (kind == "grid"))
    if turn == 0:
        clear = np.abs(gains[1:]) / (1 - gains.sum() / h.sum())
        fits[0][1:] *= (
            1 + (1 / S.STEP[kind] - 1) * (clear / (clear + S.CLEAR_GAIN)).clip(short)[:, None]
        )
    change = np.zeros((len(X), g.shape[1]))
    for (cluster, A, _, _), w in zip(clusters, fits, strict=True):
        own, added = labels == cluster, size * A @ w
        if kind != "global" and g.shape[1] == 1:
            seen = np.append(added[:n][own[:n]], 0)
            added = added.clip(seen.min(), seen.max())
        change[own] = added[own]
    return change


def plain_member(features, y, n_classes, proposals):
    """Return a member's scores for the rows of its table, after these proposals."""
    n, Y = features.n_train, y[:, None]
    if n_classes:
        Y = np.eye(n_classes)[y][:, n_classes == 2 :]
    share = Y[:n].mean(axis=0)
    start = np.log(share / (1 - share * (n_classes == 2))) if n_classes else share
    scores = np.tile(start, (len(y), 1))
    first, last, longer = None, None, {}
    for turn, proposal in enumerate(proposals):
        mean = {0: scores, 2: expit(scores)}.get(n_classes, softmax(scores, axis=1))[:n]
        top = mean[:, 0] if n_classes == 2 else (mean**2).sum(axis=1)
        h = np.maximum(top * (1 - top), S.HESSIAN_FLOOR) if n_classes else np.ones(n)
        first = first or h.mean()
        unit, X = np.sqrt(first * h.mean()), features.values[proposal.slopes].T.astype(float)
        g, h = (Y[:n] - mean) / unit, h / unit
        if last is not None:  # with several outputs, the last step shows the true curvature
            kind, moved, old_g, old_h = last
            ratio = (moved**2).sum(axis=1) @ old_h / (moved * (old_g - g)).sum()
            longer[kind] = np.sqrt(longer.get(kind, 1) * np.clip(ratio, 1, n_classes))
        change = plain_step(proposal.kind, X, proposal.labels, g, h, turn)
        change *= longer.get(proposal.kind, 1)
        last = (proposal.kind, change[:n], g, h) if n_classes > 2 and change.any() else None
        scores += change
    return scores


@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_a_fit_equals_its_plain_twin(n_classes, monkeypatch):
    """The twin gets the partitions that were proposed, and does all the rest itself."""
    monkeypatch.setattr(S, "CALIBRATION_SPREAD", 0)  # it has a test of its own
    X, y = table(n_classes)
    X = X.assign(kind=X.kind.cat.codes % 2 == 0, row=np.arange(len(y)))  # "row" tells the order
    proposals, tables = [], []

    class Watched(KStep):
        def proposer(self, member, table):
            inner = super().proposer(member, table)
            propose = inner.propose
            inner.propose = lambda *given: proposals.append(propose(*given)) or proposals[-1]
            tables.append(table)
            return inner

    kind = KFCClassifier if n_classes else KFCRegressor
    model = kind(kstep=Watched(["gkl"]), max_rungs=S.MAX_RUNGS, random_state=0).fit(X, y)
    (features,), numbers = tables, model.encoder_.transform(X)
    rows = features.values[features.near[-1]].argsort().argsort()
    found = model.fstep_.scores(numbers, model.kstep_.predict(numbers))[rows, 0]
    planes = {id(parameters) for *_, parameters in model.kstep_.partitions_.members[0]}
    coarse = [one for one in proposals if one.kind != "fine"]
    fine = [one for one in proposals if one.kind == "fine" and id(one.partition[2]) in planes]
    last = max(
        i for i, one in enumerate(coarse) if one.partition and id(one.partition[2]) in planes
    )
    assert 10 < last < len(coarse) and {"grid", "centres"} < {one.kind for one in coarse[:last]}
    # Turns after the last kept partition can have added only the global model.
    errors = [
        found - plain_member(features, y[rows], n_classes, coarse[: last + more] + fine)
        for more in range(1, 5)
    ]
    errors = [error - error.mean(axis=0) for error in errors]  # a fit ends by moving the baseline
    assert min(np.abs(error).max() for error in errors) < 0.01 * found.std()


@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_predictions_are_the_sums_of_the_stored_rungs(n_classes):
    X, y = table(n_classes, 1500)
    model = (KFCClassifier if n_classes else KFCRegressor)(max_rungs=40, random_state=0).fit(X, y)
    new = model.encoder_.transform(X[:200].assign(x0=3 * X.x0, kind=np.arange(200) % 8))
    parts, rungs = model.kstep_.partitions_, model.fstep_.fitted_
    cut, V = parts.features(new), rungs.features(new)
    found = model.fstep_.scores(new, model.kstep_.predict(new))
    assert {kind for own in parts.members for kind, *_ in own} == {"grid", "levels", "centres"}
    for member, own in enumerate(rungs.members):
        total = (rungs.linear[member] @ V).T
        for index, (features, B) in enumerate(own):
            partition = kind, spanned, _ = parts.members[member][index]
            values = cut[spanned]
            values = parts.coordinates(values, member, spanned) if kind == "centres" else values
            cells = label(partition, values)
            added = B[cells, 0] + np.einsum("fn,nfc->nc", V[features], B[cells, 1:])
            total += (
                added.clip(*rungs.limits[member][index][cells].T[..., None])
                if rungs.limits
                else added
            )
        expected = rungs.baseline[member] + rungs.target.scale * total
        np.testing.assert_allclose(found[:, member], expected, atol=1e-9)


@given(seeds, st.integers(1, 40), st.integers(0, 4), st.integers(1, 3))
def test_cluster_products(seed, count, width, outputs):
    rng = np.random.default_rng(seed)
    X, g, h = rng.normal(size=(width, 300)), rng.normal(size=(outputs, 300)), rng.random(300) + 0.1
    labels, A = rng.integers(count, size=300) // 2, np.vstack([np.ones(300), X])
    slow = [A * (labels == k) @ np.vstack([A * h, g]).T for k in range(count)]
    np.testing.assert_allclose(cluster_products(X, labels, count, g, h), slow, atol=1e-9)


@given(seeds)
def test_the_best_cut_is_that_of_a_search_over_all_values(seed):
    rng = np.random.default_rng(seed)
    U = rng.integers(12, size=(1, 200)).astype(np.float32)
    g, h = rng.normal(size=(1, 200)).astype(np.float32), np.ones(200, np.float32)
    cells, search = rng.integers(2, size=200), Search(U, rng)
    search.look_at(g, h)

    def gain(threshold):
        sides = [
            (cells == cell) & ((U[0] > threshold) == side) for cell in (0, 1) for side in (0, 1)
        ]
        return sum(g[0, side].sum() ** 2 / (side.sum() + S.SEARCH_PENALTY) for side in sides)

    assert gain(search.best_cut(0, cells, 2)) == pytest.approx(max(map(gain, range(12))), rel=1e-4)


@pytest.mark.parametrize("divergence", [Euclidean(), GeneralisedKL(), ItakuraSaito()], ids=repr)
def test_whole_planes_find_the_centre_of_least_divergence(divergence):
    rng, rows = np.random.default_rng(0), np.arange(2000)
    X = rng.normal(size=(2000, 3))
    features = learn_design(X, None, np.ones(2000), [rows], rng).table(X, 0, rows)
    proposer = PartitionProposer(divergence, features, 0)
    points, weights = divergence.into_domain(proposer.U.T.astype(float)), np.array([0.5, 1, 2])
    found = (proposer._planes(proposer.A[:-1, :10].T, weights) @ proposer.A).argmax(axis=0)
    terms = divergence(points[:, None, :, None], points[None, :10, :, None])
    assert np.mean(found == (terms @ weights).argmin(axis=1)) > 0.98
    if not isinstance(divergence, Euclidean):
        squares = np.square(points[:, None] - points[:10]) @ weights
        assert np.mean(found == squares.argmin(axis=1)) < 0.95


@given(seeds)
def test_a_rows_statistic_hardly_follows_its_own_target(seed):
    """Its target reaches it only through the overall mean and prior, which all rows share."""
    rng = np.random.default_rng(seed)
    codes = rng.integers(1, 400, size=2000)
    Y = rng.normal(size=(1, 2000)) + rng.normal(size=400)[codes]
    moved = Y + 3 * (np.arange(2000) == 0)
    (table, own), (moved_table, moved_own) = (
        next(target_statistics(codes, 399, one, np.ones(2000), np.random.default_rng(0)))
        for one in (Y, moved)
    )
    assert abs(moved_own[0] - own[0]) < 0.15
    assert (codes == codes[0]).sum() == 1 or moved_table[codes[0]] - table[codes[0]] > 0.15
