import pickle

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.special import expit, softmax
from sklearn.datasets import make_friedman1
from sklearn.utils import estimator_html_repr

from kfc_core import FStep, KFCClassifier, KFCRegressor, KStep
from kfc_core.model.local_models.rungs import PackedRungs
from kfc_core.plots import EffectDisplay, ExplanationDisplay, PartitionDisplay


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def table(kind):
    X, y = make_friedman1(400, 6, noise=0.5, random_state=0)
    rng = np.random.default_rng(0)
    if kind == "frame":
        town = rng.choice(["Oslo", "Rome", None], len(y))
        frame = pd.DataFrame(X, columns=["$5_a$", *"bcdef"]).assign(town=town)
        frame.loc[::9, "b"] = np.nan
        return frame, y + 3 * (town == "Oslo")
    extra = rng.normal(size=(len(y), 200))
    wide = np.column_stack([X, extra * (extra > 1)])
    return sparse.csr_array(wide) if kind == "sparse" else wide, y


@pytest.mark.parametrize(
    ("kind", "pooling"), [("frame", True), ("frame", False), ("wide", False), ("sparse", True)]
)
@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_contributions_add_up_to_each_member(kind, pooling, n_classes):
    X, y = table(kind)
    new = X[:30]
    if not n_classes:
        model = KFCRegressor(pooling=pooling, max_rungs=20, random_state=0).fit(X, y)
        found = model.explain(new)
        total = found.contributions.sum(axis=2) + found.intercepts
        np.testing.assert_allclose(total, model.predict_members(new), rtol=1e-9)
        assert found.contributions.shape == (30, 4, X.shape[1])
        return
    labels = np.array(list("abc"))[pd.qcut(y, n_classes, labels=False)]
    model = KFCClassifier(pooling=pooling, max_rungs=20, random_state=0).fit(X, labels)
    each = [model.explain(new, label=label) for label in model.classes_]
    scores = np.stack([one.contributions.sum(axis=2) + one.intercepts for one in each], axis=2)
    proba = expit(scores) if n_classes == 2 else softmax(scores, axis=2)
    np.testing.assert_allclose(proba, model.predict_members(new, "probabilities"), atol=1e-9)
    scores = np.column_stack([one.baseline + one.to_frame().sum(axis=1) for one in each])
    proba = expit(scores) if n_classes == 2 else softmax(scores, axis=1)
    np.testing.assert_allclose(proba, model.predict_proba(new), rtol=1e-9)


@pytest.mark.parametrize("weights", [None, [5, 1, 0, 2]])
@pytest.mark.parametrize("loss", ["squared_error", "poisson", "tweedie"])
def test_contributions_add_up_to_the_prediction(loss, weights):
    rng = np.random.default_rng(0)
    X, years = rng.normal(size=(600, 3)), rng.uniform(0.1, 3, 600)
    rate = rng.poisson(np.exp(X[:, 0] + X[:, 1] * X[:, 2] / 2) * years) / years
    model = KFCRegressor(
        loss=loss, combiner_params={"weights": weights}, max_rungs=20, random_state=0
    )
    model.fit(X, rate, sample_weight=years)
    new = np.vstack([X[:50], 8 * X[:50]])  # far out, so that some predictions are clipped
    why, inverse_link = model.explain(new), np.array if loss == "squared_error" else np.exp
    assert not np.allclose(inverse_link(np.average(why.scores, 1, weights)), model.predict(new))
    total = why.baseline + why.to_frame().sum(axis=1)
    np.testing.assert_allclose(inverse_link(total), model.predict(new), rtol=1e-9)
    assert why.baseline == pytest.approx(np.average(why.intercepts[0], weights=weights))
    np.testing.assert_allclose(why[70].to_series(), why.to_frame().iloc[70])


class Wrapper:
    def __init__(self, inner):
        self.inner = inner

    def __getattr__(self, name):
        if name == "inner" or name.startswith("__"):
            raise AttributeError(name)
        return getattr(self.inner, name)


def test_steps_that_only_forward_explain_alike():
    X, y = table("frame")
    plain, wrapped = (
        KFCRegressor(kstep=wrap(KStep()), fstep=wrap(FStep()), max_rungs=12, random_state=0).fit(
            X, y
        )
        for wrap in (lambda step: None, Wrapper)
    )
    pd.testing.assert_frame_equal(
        wrapped.explain(X[:9]).to_frame(), plain.explain(X[:9]).to_frame()
    )


def test_one_row():
    X, y = table("frame")
    model = KFCClassifier(random_state=0).fit(X, np.where(y > 15, "high", "low"))
    why = model.explain(X[:5])
    row = why[3]
    assert why.clusters["gkl"].dtype == np.int16
    assert str(row).splitlines()[1].split()[0] == row.to_series().abs().idxmax()
    assert str(why).startswith(str(why.to_frame()))
    assert (row.prediction, row.label) == (model.predict(X[:5])[3], model.classes_[1])
    assert row.agreement == (row.member_predictions == row.prediction).mean()
    assert list(row.contributions.index) == list(X.columns)
    assert list(row.clusters) == list(row.contributions.columns) == model.member_names_
    assert row.clusters["gkl"] == tuple(model.kstep_.predict(model.encoder_.transform(X))["gkl"][3])
    pd.testing.assert_series_equal(row.contributions.sum() + row.intercepts, row.scores)


def test_contributions_of_a_linear_law_are_its_terms():
    X = np.random.default_rng(0).normal(size=(500, 3))
    for local in ("ridge", "linear_regression"):
        model = KFCRegressor(local_model=local, random_state=0).fit(X, X @ [3, -1, 0] + 7)
        expected = (X[:20] - X.mean(axis=0)) * [3, -1, 0]
        np.testing.assert_allclose(model.explain(X[:20]).to_frame(), expected, atol=0.1)
        np.testing.assert_allclose(model.feature_importances_, [0.75, 0.25, 0], atol=0.04)


def test_other_local_models_give_all_but_contributions():
    X, y = table("frame")
    model = KFCRegressor(local_model="decision_tree", random_state=0).fit(X, y)
    row = model.explain(X[:1])[0]
    assert row.contributions is None
    assert row.prediction == pytest.approx(row.member_predictions.mean())
    assert not hasattr(model, "feature_importances_")
    assert "Columns" not in str(model.summary())
    assert "gkl" in str(row) and "gkl" in str(model.explain(X[:2]))


def test_summary_and_importances():
    X, y = table("frame")
    model = KFCRegressor(random_state=0).fit(X, y)
    summary = model.summary()
    assert list(summary.index) == model.member_names_
    assert 0.7 < summary["oof_score"].mean() < 0.97
    assert summary["rungs"].tolist() == [*map(len, model.kstep_.n_clusters_.values())]
    importances = pd.Series(model.feature_importances_, X.columns)
    assert (importances.idxmax(), importances.idxmin()) == ("d", "f")
    assert summary.importances.index[0] == "d"
    assert {*summary.pairs.index[0]} == {"$5_a$", "b"}
    assert all(word in str(summary) for word in ("euclidean", "town", "&"))
    assert "..." not in str(summary)
    assert max(map(len, str(summary).splitlines())) <= 80
    assert str(pickle.loads(pickle.dumps(summary))) == str(summary)


def test_plots_show_labels_as_typed():
    X, y = table("frame")
    model = KFCClassifier(random_state=0).fit(X, np.where(y > 15, "$1_$", "_low"))
    bars = ExplanationDisplay.from_estimator(model, X[:1], max_columns=7)
    assert rf"\$5_a\$ = {X.iloc[0, 0]:.4g}" in [
        one.get_text() for one in bars.ax_.get_yticklabels()
    ]
    assert f"P(_low) = {model.predict_proba(X[:1])[0, 1]:.3g}" in bars.ax_.get_title()
    assert f"baseline {model.explain(X[:1]).baseline:.4g}" in bars.ax_.get_xlabel()
    widths = sorted(bar.get_width() for bar in bars.ax_.patches)
    np.testing.assert_allclose(widths, sorted(model.explain(X[:1]).to_frame().iloc[0]))
    for features in (None, ("$5_a$", "town")):
        parts = PartitionDisplay.from_estimator(model, X, features=features)
        assert len(parts.axes_) == 4
        assert sum(len(dots.get_offsets()) for dots in parts.axes_[0].collections) == len(X)
    for display in (bars, parts):
        display.figure_.canvas.draw()


def test_a_notebook_shows_the_model_and_escapes_names():
    X, y = table("frame")
    model = KFCRegressor(random_state=0).fit(X.rename(columns={"c": "<b>c</b>"}), y)
    html = estimator_html_repr(model) + model.summary()._repr_html_()
    assert "KFCRegressor" in html
    assert "<b>c</b>" not in html
    why = model.explain(X.rename(columns={"c": "<b>c</b>"}).assign(town="<i>")[:1])
    for html in (why._repr_html_(), why[0]._repr_html_()):
        assert "&lt;b&gt;c&lt;/b&gt;" in html
        assert "<i>" not in html


def test_the_frame_of_contributions_keeps_the_index():
    X, y = table("frame")
    model = KFCClassifier(random_state=0).fit(X, y > 15)
    assert model.explain(X.iloc[[9, 4, 7]]).to_frame().index.tolist() == [9, 4, 7]
    with pytest.raises(ValueError, match="label must be one of"):
        model.explain(X[:1], label=np.nan)


def test_effects_are_curves_bars_and_pairs():
    X, y = table("frame")
    model = KFCRegressor(max_rungs=40, random_state=0).fit(X, y)
    curve, bars, pair = EffectDisplay.from_estimator(model, X, ["d", "town", (0, "town")]).axes_
    assert np.polyfit(*curve.lines[1].get_data(), 1)[0] == pytest.approx(10, abs=1.5)
    means = model.explain(X).to_frame()["town"].groupby(X.town.fillna("(missing)")).mean()
    levels = [label.get_text() for label in bars.get_xticklabels()]
    np.testing.assert_allclose([bar.get_height() for bar in bars.patches], means[levels])
    assert (pair.get_xlabel(), len(pair.get_legend().get_texts())) == (r"\$5_a\$", 3)
    EffectDisplay.from_estimator(model, X).figure_.canvas.draw()
    with pytest.raises(ValueError, match="columns of X"):
        EffectDisplay.from_estimator(model, X, "Town")


def test_partitions_are_drawn_with_the_other_columns_fixed():
    X, y = table("frame")
    model = KFCRegressor(n_clusters=5, random_state=0).fit(X, y)
    display = PartitionDisplay.from_estimator(model, X, features=["c", "d"])
    np.testing.assert_array_equal(display.points, X[["c", "d"]])
    shuffled = X.sample(frac=1, random_state=0).reset_index(drop=True).assign(c=X.c, d=X.d)
    other = PartitionDisplay.from_estimator(model, shuffled, features=["c", "d"], rung=0)
    assert len(set(display.clusters["is"])) > 1
    np.testing.assert_array_equal(other.clusters["is"], display.clusters["is"])


def test_a_model_without_rungs_is_explained_and_drawn():
    X, y = table("frame")
    model = KFCRegressor(max_rungs=1, random_state=0).fit(X, y)
    model.kstep_.partitions_ = model.kstep_.partitions_.replace(members=[[]] * 4)
    model.fstep_.fitted_.members = [PackedRungs.of([], 1)] * 4
    assert "no such rung" in PartitionDisplay.from_estimator(model, X).axes_[0].get_title()
    assert model.summary().pairs.empty


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning", "ignore::DeprecationWarning")
def test_shap_draws_the_result():
    import shap

    X, y = table("frame")
    day = pd.Series(pd.date_range("2020", periods=len(X), tz="UTC")).mask(X.index % 7 == 0)
    X = X.rename(columns={"$5_a$": "a"}).assign(day=day)
    why = KFCClassifier(max_rungs=20, random_state=0).fit(X, y > 15).explain(X[:50])
    values = why.to_shap()
    np.testing.assert_allclose(values.values.sum(1) + values.base_values, why.model_scores)
    shap.plots.waterfall(values[int(X.town.eq("Oslo").argmax())], show=False)
    ticks = [one.get_text() for one in plt.gcf().axes[0].get_yticklabels()]
    assert any("Oslo = town" in tick for tick in ticks)
    plt.close("all")
    ticks = shap.plots.beeswarm(values, show=False).get_yticklabels()
    assert "town" in [one.get_text() for one in ticks]
    plt.close("all")
    shap.plots.violin(values, show=False)
    plt.close("all")
    ticks = shap.plots.scatter(
        values[:, "town"], color=values[:, "day"], show=False
    ).get_xticklabels()
    assert {one.get_text() for one in ticks} == {"Oslo", "Rome", "(missing)"}
    plt.close("all")
    dots = shap.plots.scatter(values[:, "day"], color=values, show=False).collections[0]
    assert len(dots.get_offsets()) == day[:50].count()
