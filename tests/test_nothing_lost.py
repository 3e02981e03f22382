"""Every estimator keeps its fit, leaves its input alone, and repeats itself anywhere."""

import functools
import importlib
import inspect
import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import kfc_cobra
import kfc_quantify
import kfc_stacking
import kfc_subspace
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone, is_regressor
from sklearn.linear_model import Ridge
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import kfc_core

CLASSIFIERS = [GaussianNB(), DecisionTreeClassifier(random_state=0)]
REGRESSORS = [Ridge(), DecisionTreeRegressor(random_state=0)]
QUANTIFIERS = ["CC", "PCC", "ACC", "PACC", "EM", "HDy", "DyS", "KDEyML", "KDEyHD", "KDEyCS"]
MODELS = {
    type(model).__name__: model
    for model in [
        kfc_core.KFCClassifier(),
        kfc_core.KFCRegressor(),
        kfc_core.EnsembleClassifier(CLASSIFIERS, "knora_union", cv=2),
        kfc_core.EnsembleRegressor(REGRESSORS, "greedy_selection", cv=2),
        kfc_core.BregmanKMeans(3, divergence="gkl"),
        kfc_cobra.CombinedClassifier(CLASSIFIERS),
        kfc_cobra.GradientCOBRA(REGRESSORS),
        kfc_cobra.MixCOBRARegressor(REGRESSORS),
        kfc_stacking.SuperLearner(REGRESSORS, cv=2),
        kfc_subspace.SubspaceKNNClassifier(),
        kfc_quantify.EoQ(kfc_quantify.PCC(), 3),
        *(getattr(kfc_quantify, name)() for name in QUANTIFIERS),
    ]
}
for model in MODELS.values():
    if "random_state" in model.get_params():
        model.set_params(random_state=0)
every = pytest.mark.parametrize("name", MODELS)


def data(name, seed=0, n_columns=3):
    rng = np.random.default_rng(seed)
    X = rng.uniform(0.1, 0.9, (120, n_columns))
    y = X[:, 0] + X[:, 1] + 0.1 * rng.normal(size=120)
    if is_regressor(MODELS[name]) or name == "SuperLearner":
        return X, y
    return X, np.where(y > 1, f"yes{seed}", "no")


def answers(model, X):
    return getattr(model, "predict_proba", model.predict)(X)


@functools.cache
def stored(name):
    return pickle.dumps(clone(MODELS[name]).fit(*data(name)))


def fitted(name):
    return pickle.loads(stored(name))


def test_no_public_estimator_is_left_out():
    packages = [
        "core",
        "cobra",
        "quantify",
        "selection",
        "stacking",
        "subspace",
        "tiebreak",
        "vote",
    ]
    modules = [importlib.import_module(f"kfc_{package}") for package in packages]
    public = {name: getattr(module, name) for module in modules for name in module.__all__}
    found = {
        name
        for name, cls in public.items()
        if inspect.isclass(cls) and issubclass(cls, kfc_core.Estimator) and hasattr(cls, "predict")
        if not issubclass(cls, kfc_core.BaseCombiner) and not name.startswith("Base")
    }
    assert found - {"KStep", "FStep", "CStep", "RobustStack", "StandAloneEnsemble"} == set(MODELS)


@every
def test_a_failed_refit_keeps_the_earlier_model(name):
    model, (X, _) = fitted(name), data(name)
    before, (wider, y) = answers(model, X), data(name, 1, 4)
    wider[:, -1] = np.inf
    with pytest.raises(ValueError):
        model.fit(wider, y)
    assert_array_equal(answers(model, X), before)


def fit_interrupted(model, X, y, at):
    """Raise KeyboardInterrupt at that call of a function of ours; return the number of calls."""
    calls = 0

    def watch(frame, event, arg):
        nonlocal calls
        ours = frame.f_globals.get("__name__", "").startswith("kfc_")
        if ours and not frame.f_code.co_flags & inspect.CO_GENERATOR:
            calls += 1
            if calls == at:
                raise KeyboardInterrupt

    earlier = sys.gettrace()
    sys.settrace(watch)
    try:
        model.fit(X, y)
    finally:
        sys.settrace(earlier)
    return calls


@every
def test_an_interrupted_refit_keeps_the_earlier_model(name):
    model, (X, _), other = fitted(name), data(name), data(name, 1, 4)
    before, state = answers(model, X), set(vars(model))
    total = fit_interrupted(fitted(name), *other, at=None)
    for at in (total // 4, total // 2, total * 9 // 10):
        with pytest.raises(KeyboardInterrupt):
            fit_interrupted(model, *other, at)
        assert set(vars(model)) == state
        assert_array_equal(answers(model, X), before)


@every
def test_read_only_memory_maps_work_and_the_model_keeps_no_view(name, tmp_path):
    (X, y), mapped = data(name), []
    for stem, array in (("X", X), ("y", y)):
        np.save(tmp_path / stem, array)
        mapped.append(np.load(tmp_path / f"{stem}.npy", mmap_mode="r"))
    expected = answers(fitted(name), X)
    assert_array_equal(answers(clone(MODELS[name]).fit(*mapped), mapped[0]), expected)

    own_X, own_y = X.copy(), y.copy()
    model = clone(MODELS[name]).fit(own_X, own_y)
    answers(model, own_X)
    assert_array_equal(own_X, X)
    assert_array_equal(own_y, y)
    own_X[:], own_y[:] = 0.5, y[0]
    assert_array_equal(answers(model, X), expected)


@every
def test_threads_predict_at_once(name):
    batches = [data(name, seed)[0][: 40 + 10 * seed] for seed in range(8)]
    alone, shared = fitted(name), fitted(name)
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as pool:
            together = list(pool.map(functools.partial(answers, shared), batches))
    finally:
        sys.setswitchinterval(interval)
    for batch, got in zip(batches, together, strict=True):
        assert_array_equal(got, answers(alone, batch))


FIT_ALL = """
import pickle, sys
jobs = pickle.load(sys.stdin.buffer)
models = {name: (model.fit(X, y), X) for name, (model, X, y) in jobs.items()}
said = {name: getattr(m, "predict_proba", m.predict)(X) for name, (m, X) in models.items()}
pickle.dump(said, sys.stdout.buffer)
"""


def test_a_seed_gives_one_model_in_any_process_and_with_any_hash_seed():
    jobs = {name: (clone(model), *data(name)) for name, model in MODELS.items()}
    model, X, y = jobs["KFCClassifier"]
    words = pd.DataFrame({"size": X[:, 0], "kind": [f"k{int(9 * one)}" for one in X[:, 1]]})
    jobs["text columns"] = clone(model), words, y.astype(object)
    for combiner in kfc_core.CombinerFactory.available_by_category("classification"):
        ensemble = clone(MODELS["EnsembleClassifier"]).set_params(combiner=combiner)
        jobs[combiner] = ensemble, X, y.astype(object)
    sent = pickle.dumps(jobs)
    # This process is the other one: its hash seed is random, unless the user has fixed it.
    other = "2" if os.environ.get("PYTHONHASHSEED") == "1" else "1"
    env = os.environ | {"PYTHONHASHSEED": other}
    done = subprocess.run([sys.executable, "-c", FIT_ALL], input=sent, env=env, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    there = pickle.loads(done.stdout)
    for name, (model, X, y) in jobs.items():
        assert_array_equal(there[name], answers(model.fit(X, y), X), err_msg=name)
