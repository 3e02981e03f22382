"""Fits on a real Dask cluster: two worker processes on loopback."""

import os
import re
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pytest
from distributed import Client, get_task_stream
from joblib import parallel_config
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal
from sklearn.datasets import load_diabetes, load_iris
from sklearn.linear_model import Ridge
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier

from kfc_core import (
    EnsembleClassifier,
    EnsembleRegressor,
    KFCClassifier,
    KFCRegressor,
    PluginError,
    compare_combiners,
    run_jobs,
)

PAGE = (Path(__file__).parents[1] / "docs" / "scaling.md").read_text(encoding="utf-8")
START, *USES = re.findall(r"```py\n(.*?)```", PAGE, re.DOTALL)
X, Y = load_iris(return_X_y=True)
MEMBERS = [GaussianNB(), DecisionTreeClassifier(random_state=0)]
LOCAL_ONLY = """
    from kfc_core import BaseCombiner, CombinerSpec, DivergenceSpec, hookimpl

    class First(BaseCombiner):
        def combine(self, P):
            return P[:, 0]

    @hookimpl
    def kfc_combiners():
        yield CombinerSpec(name="first", target=First, categories="classification", api=1)

    @hookimpl
    def kfc_divergences():
        yield DivergenceSpec(name="homely", target="kfc_core:Euclidean", api=1)
"""


@pytest.fixture(scope="module")
def client():
    """The cluster that the docs start."""
    names = {}
    exec(START, names)
    assert isinstance(names["client"], Client)
    with names["client"] as started:
        assert started.scheduler.address.startswith("tcp://127.0.0.1:")
        yield started


def on_cluster(client, work):
    """Return what ``work`` returns under the Dask backend, having seen workers do its jobs."""
    with get_task_stream(client) as stream, parallel_config(backend="dask"):
        result = work()
    assert len(stream.data) > 1
    return result


@pytest.mark.parametrize(
    "model",
    [
        KFCClassifier(combiner="stacking_classifier", random_state=0),
        EnsembleClassifier(MEMBERS, "super_learner", verbose=True, random_state=0),
    ],
    ids=["kfc", "ensemble"],
)
def test_a_model_equals_the_serial_one(client, model):
    expected = model.fit(X, Y).predict_proba(X)
    assert_array_equal(on_cluster(client, lambda: model.fit(X, Y)).predict_proba(X), expected)


def test_divergences_of_a_long_table_are_spread(client):
    rows = np.random.default_rng(0).normal(size=(50_000, 2))
    target = np.abs(rows).sum(axis=1)
    model = KFCRegressor(n_clusters=3, random_state=0)
    expected = model.fit(rows, target).predict(rows[:500])
    on_cluster(client, lambda: model.fit(rows, target))
    assert_array_equal(model.predict(rows[:500]), expected)


def test_a_comparison_equals_the_serial_one(client):
    def compare():
        model = EnsembleClassifier(MEMBERS, cv=2, random_state=0)
        table = compare_combiners(model, X, Y, ["soft_vote", "weighted_vote"], cv=3)
        return table.drop(columns="time")

    assert_frame_equal(on_cluster(client, compare), compare(), check_exact=True)


@pytest.mark.parametrize("job", ["kfc", "ensemble", "compare"])
def test_the_table_is_sent_once(client, job):
    rows = np.random.default_rng(0).normal(size=(2000, 50 if job == "kfc" else 700))
    model = EnsembleRegressor([Ridge(1), Ridge(2)], "weighted_mean", cv=2)
    if job == "kfc":
        model = KFCRegressor(max_rungs=4, random_state=0)
    before = client.scheduler_comm.byte_count
    if job == "compare":
        on_cluster(client, lambda: compare_combiners(model, rows, rows[:, 0], ["mean"], cv=3))
    else:
        on_cluster(client, lambda: model.fit(rows, rows[:, 0]))
    assert 1 <= (client.scheduler_comm.byte_count - before) / rows.nbytes < 1.5


def test_one_job_stays_at_home(client):
    with parallel_config(backend="dask"):
        assert run_jobs(os.getpid, [(), ()], n_jobs=1) == [os.getpid()] * 2
        assert os.getpid() not in run_jobs(os.getpid, [(), ()])


def test_a_worker_that_lacks_a_plugin_says_so(client, install, on_path):
    on_path(install({"kfc-local-only": {"kfc_local_only": LOCAL_ONLY}}))
    by_name = KFCClassifier(["homely"], combiner="weighted_vote", max_rungs=8)
    ensemble = EnsembleClassifier(MEMBERS)
    assert by_name.fit(X, Y).score(X, Y) > 0.9
    with parallel_config(backend="dask"):
        with pytest.raises(PluginError, match=r"(?s)'homely'.*on workers too"):
            by_name.fit(X, Y)
        with pytest.raises(PluginError, match=r"'kfc_local_only'.*on every worker"):
            compare_combiners(ensemble, X, Y, ["first"])
    assert by_name.score(X, Y) > 0.9


def test_the_docs_fit_and_predict_a_frame_and_an_array(client):
    table, target = load_diabetes(return_X_y=True, as_frame=True)
    names = {"KFCRegressor": KFCRegressor, "X": table, "y": target}
    for block in USES:
        exec(block, names)
    expected = KFCRegressor(random_state=0).fit(table, target).predict(table)
    for lazy in (names["from_frame"], names["from_array"]):
        assert lazy.npartitions == 4
        np.testing.assert_allclose(lazy.compute(), expected, rtol=1e-6)

    predict, model, late = names["predict"], names["model"], table.index >= 300
    frame = names["frame"][names["frame"].index.to_series() >= 300]
    assert frame.map_partitions(len).compute().min() == 0
    array = frame.to_dask_array(lengths=True)
    for lazy in (
        frame.map_partitions(predict, model, meta=np.empty(0)),
        array.map_blocks(predict, names["on_arrays"], drop_axis=1, meta=np.empty(0)),
    ):
        np.testing.assert_allclose(lazy.compute(), expected[late], rtol=1e-6)


def test_a_frame_with_text_gives_text_labels(client):
    table, target = load_iris(return_X_y=True, as_frame=True)
    table["size"] = np.where(table.iloc[:, 0] > 6, "large", "small")
    model = KFCClassifier(random_state=0).fit(table, np.array(["a", "b", "c"])[target])
    names = {}
    exec(USES[-1].partition("frame = ")[0], names)
    predict, frame = names["predict"], dd.from_pandas(table, npartitions=3)
    long = table.iloc[:, 2] > 2  # no row of the first part
    lazy = frame[frame.iloc[:, [2]].sum(axis=1) > 2].map_partitions(
        predict, model, meta=predict(table[:0], model)
    )
    assert_array_equal(lazy.compute(), model.predict(table[long]))


def test_the_model_is_the_same_when_a_worker_ends_mid_fit(client, tmp_path):
    class Held(Ridge):
        """Says which process fits it, and waits to be let go."""

        def fit(self, X, y):
            (tmp_path / f"{os.getpid()}.pid").touch()
            until(lambda: (tmp_path / "go").exists())
            return super().fit(X, y)

    def until(condition):
        deadline = time.monotonic() + 120
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.02)

    def fit():
        with parallel_config(backend="dask"):
            return model.fit(table, target).predict(table)

    table, target = load_diabetes(return_X_y=True)
    model = EnsembleRegressor([Held(0.1), Held(1)], "weighted_mean", random_state=0)
    workers = set(client.run(os.getpid).values())
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(fit)
        try:
            until(lambda: any(tmp_path.glob("*.pid")))
            # The first to start is the one that unpacked the data.
            first = int(min(tmp_path.glob("*.pid"), key=lambda path: path.stat().st_mtime).stem)
            assert first in workers
            os.kill(first, signal.SIGTERM)
            until(lambda: first not in client.run(os.getpid, on_error="ignore").values())
        finally:
            (tmp_path / "go").touch()
        got = running.result()
    assert_array_equal(got, model.fit(table, target).predict(table))
    client.wait_for_workers(2)


def test_a_cluster_with_one_thread():
    # The other cluster has the default port.
    local = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    small = Client(n_workers=1, threads_per_worker=1, processes=False, **local)
    with small, parallel_config(backend="dask"):
        assert run_jobs(pow, [(2, 3), (3, 2)]) == [8, 9]
