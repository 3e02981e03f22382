"""Every long fit shows a bar on request, and nothing by default."""

import kfc_cobra as cobra
import kfc_quantify as kq
import pytest
from kfc_stacking import SuperLearner
from kfc_subspace import SubspaceKNNClassifier
from sklearn.base import clone
from sklearn.linear_model import Ridge
from sklearn.naive_bayes import GaussianNB

from kfc_core import EnsembleRegressor, KFCRegressor, call_with
from kfc_core.testing.samples import draw

CLASSES, VALUES = draw(60, 2, 0), draw(60, 0, 0)
RIDGES, METAS = [Ridge(), Ridge(9)], ["convex", Ridge()]
MEMBERS, TUNING, CHOOSING, FOLDS = (
    "Fitting members",
    "Tuning",
    "Choosing a meta-model",
    "Fitting folds",
)
FOLDED = kq.ACC, kq.PACC, kq.DyS, kq.HDy, kq.KDEyML, kq.KDEyHD, kq.KDEyCS


def check_bars(model, X, sample, titles, capsys, **more):
    call_with(clone(model).fit, X, sample.y, **more)
    assert capsys.readouterr() == ("", "")
    call_with(clone(model).set_params(verbose=True).fit, X, sample.y, **more)
    out, err = capsys.readouterr()
    assert not out
    assert [title for title in titles if f"{title}: 100%" not in err] == []


@pytest.mark.parametrize("n_jobs", [None, 2])
@pytest.mark.parametrize(
    ("model", "sample", "titles"),
    [
        (KFCRegressor(combiner="gradientcobra"), VALUES, ["Fitting KFC", TUNING]),
        (EnsembleRegressor(RIDGES, "gradientcobra"), VALUES, [MEMBERS, TUNING]),
        (kq.EoQ(kq.CC(), 2, parallel_backend="multiprocessing"), CLASSES, [MEMBERS]),
        (cobra.CombinedClassifier([GaussianNB()]), CLASSES, [MEMBERS, TUNING]),
        (cobra.GradientCOBRA(RIDGES), VALUES, [MEMBERS, TUNING]),
        (cobra.MixCOBRARegressor(RIDGES), VALUES, [MEMBERS, TUNING]),
        (SuperLearner(RIDGES, meta_models=METAS, cv=2), VALUES, [MEMBERS, CHOOSING]),
        (SubspaceKNNClassifier(max_candidates=1), CLASSES, ["Columns", "Subspaces"]),
        (kq.EoQ(kq.CC(), 3, None, "ds", 2), CLASSES, [MEMBERS, FOLDS]),
        (kq.EoQ(kq.CC(), 3, None, "performance", 2), CLASSES, [MEMBERS, "Scoring members"]),
    ],
)
def test_fits_on_a_table(model, sample, titles, n_jobs, capsys):
    check_bars(clone(model).set_params(n_jobs=n_jobs), sample.X, sample, titles, capsys)


@pytest.mark.parametrize(
    ("model", "sample", "title"),
    [
        (cobra.CombinedClassifier(as_predictions=True), CLASSES, TUNING),
        (cobra.GradientCOBRA(as_predictions=True), VALUES, TUNING),
        (cobra.MixCOBRARegressor(as_predictions=True), VALUES, TUNING),
        (cobra.CobraCombiner(), VALUES, TUNING),
        (SuperLearner(meta_models=METAS, as_predictions=True), VALUES, CHOOSING),
    ],
)
def test_fits_on_precomputed_predictions(model, sample, title, capsys):
    check_bars(model, sample.P, sample, [title], capsys, inputs=sample.X)


@pytest.mark.parametrize("method", FOLDED)
def test_quantifiers_with_folds(method, capsys):
    check_bars(method(), CLASSES.X, CLASSES, [FOLDS], capsys)
