import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from kfc_core import KFCClassifier, KFCRegressor, LogLoss, QuantileLoss, SquaredError, TweedieLoss


def table(n_rows=3000):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, 4))
    return rng, X, np.exp(0.6 * X[:, 0] - 0.5 * (X[:, 1] > 0.5) + 0.3 * X[:, 2] * X[:, 3])


@pytest.mark.parametrize(
    "loss",
    [SquaredError(), QuantileLoss(0.8), *map(TweedieLoss, [1, 1.4, 2])]
    + [LogLoss(np.arange(count)) for count in (2, 3)],
    ids=repr,
)
def test_the_gradient_is_the_losss_and_the_baseline_its_minimum(loss):
    rng = np.random.default_rng(0)
    y = rng.choice(loss.classes, 101) if isinstance(loss, LogLoss) else rng.gamma(2, size=101)
    Y, weights = loss.targets(y).astype(float), rng.uniform(0.5, 2, 101)
    scores, nudge = rng.normal(size=Y.shape), 1e-6 * np.eye(len(Y))[:, :1]
    gradient, hessian = loss.derivatives(Y, scores)
    slope = (loss.loss(Y, scores + nudge) - loss.loss(Y, scores - nudge)) / 2e-6
    np.testing.assert_allclose(gradient[0], slope, atol=1e-5)
    assert hessian.size == Y.size and hessian.min() > 0 and loss.loss(Y, scores).min() >= 0
    best = loss.baseline(Y, weights)[:, None] + 0 * Y
    totals = [weights @ loss.loss(Y, best + step * nudge) for step in (0, -1e4, 1e4)]
    assert totals[0] <= min(totals)


@pytest.mark.parametrize(("loss", "power"), [("poisson", 1), ("tweedie", 1.5), ("gamma", 2)])
def test_log_links_find_the_mean_and_keep_the_total(loss, power):
    rng, X, mean = table()
    counts = rng.poisson(mean)
    y = {1: counts, 1.5: rng.gamma(2 * counts, 0.5), 2: rng.gamma(2, mean / 2)}[power]
    model = KFCRegressor(loss=loss, random_state=0).fit(X[:2000], 1e4 * y[:2000])
    predicted = model.predict(X) / 1e4
    assert predicted[:2000].sum() == pytest.approx(y[:2000].sum(), rel=0.01)
    ours, ideal = (
        metrics.mean_tweedie_deviance(y[2000:], one[2000:], power=power)
        for one in (predicted, mean)
    )
    assert ours < 1.06 * ideal
    np.testing.assert_allclose(np.exp(model.explain(X[:5]).scores), model.predict_members(X[:5]))


def test_exposure_as_a_rate_with_weights():
    rng, X, rate = table()
    years = rng.uniform(0.1, 3, len(X))
    claims = rng.poisson(rate * years)
    model = KFCRegressor(loss="poisson", random_state=0).fit(X, claims / years, sample_weight=years)
    assert model.predict(X) @ years == pytest.approx(claims.sum(), rel=0.005)
    assert np.corrcoef(np.log(model.predict(X)), np.log(rate))[0, 1] > 0.95


@pytest.mark.parametrize("quantile", [0.1, 0.5, 0.9])
def test_quantiles_cover_and_follow_the_noise(quantile):
    rng, X, _ = table(5000)
    noise = np.exp(0.5 * X[:, 1])
    y = 100 * (np.abs(X[:, 0]) + noise * rng.normal(size=5000))
    settings = {"loss": "quantile", "loss_params": {"quantile": quantile}}
    model = KFCRegressor(**{"loss": "absolute_error"} if quantile == 0.5 else settings)
    predicted = model.set_params(random_state=0).fit(X[:3000], y[:3000]).predict(X[3000:])
    for part in (X[3000:, 1] < 0, X[3000:, 1] > 0):
        assert np.mean((y[3000:] < predicted)[part]) == pytest.approx(quantile, abs=0.04)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"loss": "poisson"}, "non-negative targets, and y holds -1 in row 2"),
        ({"loss": "gamma"}, "positive targets, and y holds 0 in row 0"),
        ({"loss": "mse"}, "loss must be one of"),
        ({"loss": "poisson", "loss_params": {"power": 2}}, "no parameter 'power'"),
        ({"loss": "tweedie", "loss_params": {"power": 0.5}}, "power"),
        ({"loss": "quantile", "loss_params": {"quantile": 90}}, "quantile"),
        ({"loss": "absolute_error", "local_model": "decision_tree"}, "Another loss"),
        ({"loss": "quantile", "combiner": "hedged_stacking"}, "aims at the mean"),
        ({"max_rungs": 0}, "max_rungs"),
    ],
)
def test_a_wrong_loss_is_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        KFCRegressor(**settings).fit(np.eye(4), [0, 1, -1, 2])


def test_class_weight_is_a_weight_on_each_row():
    rng, X, mean = table(400)
    y = pd.Series(np.where(rng.random(400) < mean / 8, "bad", "good"))
    share = (y == "bad").mean()
    for given, weight in [({"bad": 4}, 4), ("balanced", (1 - share) / share)]:
        model = KFCClassifier(class_weight=given, max_rungs=8, random_state=0)
        found = model.fit(X, y).predict_proba(X)
        model.set_params(class_weight=None).fit(X, y, np.where(y == "bad", weight, 1))
        np.testing.assert_allclose(found, model.predict_proba(X), atol=1e-4)
        assert found[:, 0].mean() > 1.5 * share
    with pytest.raises(ValueError, match="class_weight names 'Bad'"):
        KFCClassifier(class_weight={"Bad": 4}).fit(X, y)
