"""The bench: its scores against plain ones, its tests against slow ones, and its cache."""

import csv
import importlib
import itertools
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal
from scipy.sparse import csr_array
from scipy.stats import rankdata
from sklearn.datasets import load_wine, make_friedman1
from sklearn.linear_model import LinearRegression
from sklearn.metrics import log_loss, root_mean_squared_error
from sklearn.model_selection import KFold, cross_val_predict, train_test_split
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from kfc_core import BaseCombiner, CStep, MemberPredictions, PluginError, benchmark_combiners
from kfc_core.cli import main
from kfc_core.evaluation.bench import portfolio, significance, suite
from kfc_core.plots import RankDisplay, pyplot

BEST = "best single member"
REGRESSORS = [LinearRegression(), DecisionTreeRegressor(random_state=0)]
CLASSIFIERS = [GaussianNB(), DecisionTreeClassifier(max_depth=2, random_state=0)]
FRIEDMAN = {f"t{seed}": make_friedman1(60, random_state=seed) for seed in range(3)}
COUNTING = """
from sklearn.linear_model import LinearRegression
from kfc_core import BaseCombiner, CombinerSpec, hookimpl

calls, most = [], [999]

class Member(LinearRegression):
    def fit(self, X, y):
        if len(calls) >= most[0]:
            raise KeyboardInterrupt
        calls.append("member")
        return super().fit(X, y)

class Rule(BaseCombiner):
    def combine(self, P):
        calls.append("rule")
        return P[:, 0] + 0.5

@hookimpl
def kfc_combiners():
    yield CombinerSpec(name="counted", target="counting:Rule", categories="regression", api=1)
"""


class Last(BaseCombiner):
    reads = "values"

    def combine(self, P):
        if len(P) == 13:
            raise RuntimeError("unlucky")
        P[:, :-1] = 0
        return P[:, -1]


def ready(count, rows=200):
    """Members of which the last is by far the worst."""
    rng = np.random.default_rng(0)
    return {
        f"t{number}": MemberPredictions(
            *train_test_split(y[:, None] + rng.normal(size=(rows, 3)) * [1, 1, 5], y, shuffle=False)
        )
        for number, y in enumerate(rng.normal(size=(count, rows)) * 10)
    }


def losses(result):
    return result.scores.set_index(["table", "combiner", "metric"])["loss"]


@pytest.mark.parametrize("classify", [True, False])
def test_the_scores_are_those_of_a_plain_loop(classify):
    X, y = load_wine(return_X_y=True) if classify else FRIEDMAN["t0"]
    X, X_test, y, y_test = split = train_test_split(X, y, random_state=0)
    members, cv = CLASSIFIERS if classify else REGRESSORS, KFold(3)
    method, metric = ("predict_proba", "log_loss") if classify else ("predict", "rmse")
    loss = log_loss if classify else root_mean_squared_error

    def bagged(member):
        fits = (member.fit(X[train], y[train]) for train, _ in cv.split(X))
        return np.mean([getattr(one, method)(X_test) for one in fits], axis=0)

    P = np.stack([cross_val_predict(one, X, y, cv=cv, method=method) for one in members], axis=1)
    P_test = np.stack([bagged(one) for one in members], axis=1)
    stacked = CStep("super_learner", random_state=0).fit(P, y)
    best = np.argmin([loss(y, P[:, j]) for j in range(2)])

    result = benchmark_combiners([split], "super_learner", members=members, cv=cv, cache=False)
    found = losses(result)["table_0"]
    expected = loss(y_test, getattr(stacked, method)(P_test))
    assert found["super_learner", metric] == pytest.approx(expected)
    assert found[BEST, metric] == pytest.approx(loss(y_test, P_test[:, best]))
    ratio = result.summary(metric).loc["super_learner", "ratio"]
    assert ratio == pytest.approx(expected / found[BEST, metric])


def test_the_portfolio_reads_a_raw_table_and_learns_nothing_from_noise():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"id": rng.integers(150, size=400).astype(str), "x": rng.normal(size=400)})
    X["id"], X.loc[::7, "x"], y = "shop " + X["id"], np.nan, rng.normal(size=400)
    own, new = portfolio.encode(X[:300], y[:300], [X[300:]], classify=False)
    assert own.shape[1] == new.shape[1] == 3
    assert abs(np.corrcoef(own[:, -1], y[:300])[0, 1]) < 0.15
    effect = X["id"].map(dict(zip(X["id"], y, strict=True))).to_numpy()
    own, new = portfolio.encode(X[:300], effect[:300], [X[300:]], classify=False)
    assert np.corrcoef(new[:, -1], effect[300:])[0, 1] > 0.5


def test_each_table_gets_its_task_and_its_members():
    X, y = FRIEDMAN["t0"]
    tables = {"text": (X, np.where(y > 14, "a", "b")), "counts": (X, (9 * y).astype(int))}
    tables["stars"] = X, (y // 6).astype(int)
    result = benchmark_combiners(
        tables,
        ["majority_vote", "median"],
        members=CLASSIFIERS + REGRESSORS,
        task={"stars": "regression"},
        cache=False,
    )
    rows = result.scores.groupby("table")["combiner"].agg(set)
    assert rows["text"] == {BEST, "soft_vote", "majority_vote"}
    assert rows["counts"] == rows["stars"] == {BEST, "mean", "median"}
    assert result.scores["error"].isna().all()


def test_a_sparse_table_and_a_class_of_one_row_are_scored(monkeypatch):
    monkeypatch.setattr(suite, "EXTRA", ["no_such_package"])
    X, y = FRIEDMAN["t0"]
    labels = np.where(np.arange(60) == 0, "rare", np.where(y > 14, "a", "b"))
    split = csr_array(X[:45]), csr_array(X[45:]), labels[:45], labels[45:]
    result = benchmark_combiners([("odd", split)], ["soft_vote"], cv=2, cache=False)
    assert losses(result)["odd", "soft_vote", "log_loss"] < 1


def test_a_combiner_that_needs_absent_inputs_is_left_out_unless_asked_for():
    assert "mixcobra" not in benchmark_combiners(ready(1, rows=40)).summary("rmse").index
    assert "looks at the rows' inputs" in str(benchmark_combiners(ready(1), ["mixcobra"]))


def test_an_absent_member_counts_as_the_training_mean():
    y = np.arange(40.0) + 0.5
    P = np.column_stack([np.where(np.arange(40) == 39, np.nan, y), y + 30])
    table = MemberPredictions(P[:30], P[30:], y[:30], y[30:])
    found = losses(benchmark_combiners({"t": table}, ["mean"]))["t"]
    assert found[BEST, "mae"] == pytest.approx((y[39] - y[:30].mean()) / 10)
    assert found["mean", "mae"] == pytest.approx((9 * 15 + 30) / 10)


def test_a_failure_costs_one_cell_and_gains_nothing():
    tables = ready(3) | {"short": ready(1, rows=52)["t0"]}
    result = benchmark_combiners(tables, {"last": Last(), "median": "median"})
    failed = result.scores.dropna(subset="error")
    assert set(zip(failed["table"], failed["combiner"], strict=True)) == {("short", "last")}
    row = result.summary("rmse").loc["last"]
    assert (row["rank"], row["losses"], row["failed"]) == (4, 4, 1)
    assert "last failed on 1 table. On short: RuntimeError: unlucky" in str(result)
    alone = losses(benchmark_combiners(tables, ["median"]))  # Last also writes to its input
    assert losses(result)[alone.index].equals(alone)


def test_the_verdict_tells_a_lead_from_noise_and_from_too_few_tables():
    result = benchmark_combiners(ready(12), ["weighted_mean", ("last", Last())])
    assert result.summary("rmse").index[0] == "weighted_mean"
    assert result.verdict("weighted_mean").startswith(
        "By rmse, weighted_mean ranks 1 of 4. Against the baseline, mean, it won 12, tied 0 and "
        f"lost 0: it is better beyond noise (p = {result.summary('rmse')['p'].iloc[0]:.3f})."
    )
    assert "lost 12: it is worse beyond noise" in result.verdict("last")
    assert "It is the baseline." in result.verdict("mean")
    twins = benchmark_combiners(ready(12), dict.fromkeys("ab", "weighted_mean"), baseline="b")
    assert "tied 12 and lost 0: that is within noise (p = 1.000)" in twins.verdict("a")
    few = benchmark_combiners(ready(4), ["weighted_mean"])
    assert "as any result on 4 tables would be (p = 0.250)" in few.verdict("weighted_mean")


def test_a_baseline_is_scored_even_if_it_is_not_listed():
    result = benchmark_combiners(ready(3), ["mean"], baseline="weighted_mean")
    assert result.summary("mae").loc["mean", ["wins", "ties", "losses"]].tolist() == [0, 0, 3]


@given(st.lists(st.integers(-99, 99), min_size=1, max_size=9, unique_by=abs))
def test_wilcoxon_equals_counting_every_choice_of_signs(gaps):
    kept = np.array([gap for gap in gaps if gap])
    ranks = rankdata(np.abs(kept))
    sums = np.array([ranks @ signs for signs in itertools.product([-1, 1], repeat=len(kept))])
    expected = np.mean(np.abs(sums) >= abs(ranks @ np.sign(kept)))
    assert significance.wilcoxon(np.array(gaps, float)) == pytest.approx(expected)


@given(st.lists(st.floats(0, 1), min_size=1, max_size=8))
def test_holm_equals_its_definition(p):
    expected = [max(min(1, q * sum(r >= q for r in p)) for q in p if q <= own) for own in p]
    assert significance.holm(np.array(p)) == pytest.approx(expected)


def test_the_diagram_has_the_published_critical_difference_and_keeps_names_as_text():
    assert significance.critical_difference(4, 14) == pytest.approx(1.25, abs=0.005)  # Demšar
    result = benchmark_combiners(ready(12), {"$x^$": "weighted_mean", "last": Last()})
    display = RankDisplay.from_benchmark(result)
    display.figure_.canvas.draw()
    assert display.ax_.texts[0].get_text().strip() == r"\$x^\$ (1.0)"
    assert display.groups_[0] == ["$x^$", BEST]
    pyplot().close(display.figure_)


def test_names_stay_text_in_the_csv(tmp_path):
    result = benchmark_combiners({"=1+1": ready(1)["t0"]}, {"@a,\n": "median", "007": "mean"})
    result.to_csv(tmp_path / "scores.csv")
    with open(tmp_path / "scores.csv", newline="") as file:
        rows = list(csv.reader(file, quoting=csv.QUOTE_NONNUMERIC))[1:]
    assert {row[0] for row in rows} == {"'=1+1"}
    assert {"'@a,\n", "007"} <= {row[3] for row in rows}
    assert [row[4] for row in rows] == result.scores["loss"].tolist()


def test_the_cache_spares_finished_work_and_never_serves_a_stale_result(install, on_path, tmp_path):
    on_path(site := install({"kfc-counting": {"counting": COUNTING}}))
    plugin = importlib.import_module("counting")

    def run(tables=FRIEDMAN, rescore=(), **params):
        plugin.calls.clear()
        members = [plugin.Member(**params)]
        options = {"members": members, "cv": 2, "cache": tmp_path, "rescore": rescore}
        result = benchmark_combiners(tables, ["counted"], **options)
        return result.scores.drop(columns="seconds"), *map(plugin.calls.count, ["member", "rule"])

    plugin.most[0] = 4
    with pytest.raises(KeyboardInterrupt):
        run()
    plugin.most[0] = 999
    scores, *work = run()
    assert work == [4, 2]  # the first table was finished
    assert run()[1:] == (0, 0)
    assert_frame_equal(run()[0], scores)
    assert run(rescore=["counted"])[1:] == (0, 3)

    for number, path in enumerate(tmp_path.iterdir()):
        data = path.read_bytes()
        path.write_bytes(data[:40] if number % 2 else data[:-9] + bytes([data[-9] ^ 1]) + data[-8:])
    again, *work = run()
    assert work == [6, 3]
    assert_frame_equal(again, scores)

    X, y = FRIEDMAN["t0"]
    assert run(FRIEDMAN | {"t0": (X, y + 1)})[1:] == (2, 1)
    assert run(fit_intercept=False)[1:] == (6, 3)

    files = len(list(tmp_path.iterdir()))
    (site / "counting.py").write_text(COUNTING.replace("+ 0.5", "+ 50.0"))
    plugin = importlib.reload(sys.modules["counting"])
    assert run()[0].query("combiner == 'counted'")["loss"].min() > 40
    assert len(list(tmp_path.iterdir())) == files


def test_workers_give_the_same_scores():
    one, two = (
        benchmark_combiners(FRIEDMAN, ["median"], members=REGRESSORS, cache=False, n_jobs=n_jobs)
        for n_jobs in (1, 2)
    )
    assert losses(one).equals(losses(two))


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"tables": {}}, ValueError, "tables is empty"),
        ({"tables": FRIEDMAN["t0"]}, TypeError, "as a dict"),
        ({"combiners": ["maen"]}, PluginError, "Did you mean 'mean'"),
        ({"combiners": ["soft_vote"]}, ValueError, "None of these combiners"),
        ({"baseline": "maen"}, PluginError, "Did you mean 'mean'"),
        ({"task": "values"}, ValueError, "task must be"),
        ({"task": {"t9": "regression"}}, ValueError, "task names"),
        ({"members": []}, ValueError, "one or more estimators"),
        ({"members": CLASSIFIERS}, ValueError, "on the table 't0'"),
    ],
)
def test_bad_arguments_are_named(arguments, error, message):
    with pytest.raises(error, match=message):
        benchmark_combiners(**{"tables": FRIEDMAN, "cache": False} | arguments)


def test_the_command_without_the_extra(core_only, monkeypatch, tmp_path, capsys):
    monkeypatch.setattr(suite, "EXTRA", ["no_such_package"])
    path = tmp_path / "scores.csv"
    assert main(["bench", "mean", "--cache", str(tmp_path), "--csv", str(path)]) == 0
    printed = capsys.readouterr()
    assert "1/1" in printed.err
    assert "Regression, rmse, on 1 table. The baseline is mean." in printed.out
    assert "By rmse, mean ranks" in printed.out
    assert printed.out.count("<--") == printed.out.count("\nmean <--") == 2
    assert (
        pd.read_csv(path).query("metric == 'rmse'")["loss"].between(45, 65).tolist() == [True] * 2
    )
    assert main(["bench", "maen"]) == 1
