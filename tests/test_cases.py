"""Inputs that break libraries of this kind, where the tests of a single part leave a gap."""

import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from kfc_core import (
    CombinerFactory,
    CombinerSpec,
    CStep,
    EnsembleClassifier,
    KFCClassifier,
    KFCRegressor,
    MeanCombiner,
    PluginError,
)
from kfc_core.registry import catalog
from kfc_core.testing.samples import draw

CLASSES, VALUES = draw(90, 3, 0), draw(90, 0, 0)


def every(*categories):
    return pytest.mark.parametrize(
        ("spec", "category"),
        [
            pytest.param(spec, category, id=f"{spec.name}-{category}")
            for category in categories
            for spec in catalog.specs(CombinerSpec, category)
        ],
    )


def ensemble(combiner="soft_vote", **options):
    return EnsembleClassifier([GaussianNB(), LogisticRegression()], combiner, cv=2, **options)


@every("classification", "regression", "quantification")
def test_a_clone_keeps_every_setting(spec, category):
    settings = {name: f"the {name}" for name in spec.defaults()}
    assert clone(spec.load()(**settings)).get_params(deep=False) == settings


@every("classification", "regression", "quantification")
def test_a_misspelt_key_is_refused(spec, category):
    with pytest.raises(PluginError, match="no parameter 'wieghts'"):
        CombinerFactory.create(spec.name, category=category, wieghts=1)


@every("classification")
def test_predict_proba_exists_before_and_after_fit_where_it_works(spec, category):
    model = ensemble(spec.name, combiner_params=spec.examples[0], random_state=0)
    assert hasattr(model, "predict_proba")
    proba = model.fit(CLASSES.X, CLASSES.y).predict_proba(CLASSES.X)
    assert_array_equal(proba.argmax(axis=1), model.predict(CLASSES.X))


@pytest.mark.parametrize("make", [ensemble, KFCClassifier])
def test_predict_proba_is_absent_before_and_after_fit_where_it_cannot_work(make):
    model = make(combiner="stacking_classifier", combiner_params={"meta_model": LinearSVC()})
    assert not hasattr(model, "predict_proba")
    assert not hasattr(model.fit(CLASSES.X, CLASSES.y), "predict_proba")


@pytest.mark.parametrize("make", [ensemble, KFCClassifier])
def test_mean_as_an_instance_is_refused_in_a_classifier(make):
    with pytest.raises(PluginError, match=r"regression combiner.*majority_vote.*soft_vote"):
        make(combiner=MeanCombiner()).fit(CLASSES.X, CLASSES.y)


def test_instances_given_to_two_kfc_models_are_not_shared():
    given = {"local_model": Ridge(), "combiner": CombinerFactory.create("weighted_mean")}
    untouched = joblib.hash(given)
    first = KFCRegressor(random_state=0, **given).fit(VALUES.X, VALUES.y)
    expected = first.predict(VALUES.X)
    KFCRegressor(random_state=1, **given).fit(VALUES.X, -VALUES.y)
    assert_array_equal(first.predict(VALUES.X), expected)
    assert joblib.hash(given) == untouched


def test_kfc_ignores_the_index_and_names_columns_out_of_order():
    frame = pd.DataFrame(VALUES.X, columns=["age", "debt", "size"])
    expected = KFCRegressor(random_state=0).fit(frame, VALUES.y).predict(frame)
    moved = frame.set_axis(np.random.default_rng(0).permutation(len(frame)))
    model = KFCRegressor(random_state=0).fit(moved, pd.Series(VALUES.y, moved.index))
    np.testing.assert_allclose(model.predict(moved), expected, rtol=1e-12)
    with pytest.raises(ValueError, match=r"Out of place: \['size', 'age'\]"):
        model.predict(frame.iloc[:, ::-1])


@pytest.mark.parametrize("divergence", ["gkl", "logistic", "is"])
def test_zeros_and_negative_values_fit_each_divergence(divergence):
    X = np.column_stack([np.maximum(VALUES.X, 0), np.minimum(VALUES.X, 0), np.zeros(90)])
    assert KFCRegressor([divergence], random_state=0).fit(X, VALUES.y).score(X, VALUES.y) > 0.9


def test_weights_reach_the_last_step_of_a_pipeline_as_meta_model():
    meta = make_pipeline(StandardScaler(), Ridge())
    spoilt = np.arange(90) % 2 == 0
    step = CStep("stacking_regressor", {"meta_model": meta})
    step.fit(VALUES.P, np.where(spoilt, -VALUES.y, VALUES.y), sample_weight=1.0 * ~spoilt)
    assert np.abs(step.predict(VALUES.P) - VALUES.y).mean() < 0.5
