"""Declarations, the resolver and the factory."""

import dataclasses
import pickle
import tomllib
from importlib.resources import files

import numpy as np
import pytest
from sklearn.datasets import load_diabetes
from sklearn.linear_model import Ridge
from sklearn.model_selection import cross_val_score

from kfc_core import (
    BaseCombiner,
    CombinerFactory,
    CombinerSpec,
    CStep,
    EnsembleRegressor,
    MeanCombiner,
    Param,
    PluginError,
    resolve,
)
from kfc_core.registry import catalog
from kfc_core.registry.specs import KINDS

PUBLISHED = tomllib.loads((files("kfc_core.registry") / "published.toml").read_text())


class Tuned(BaseCombiner):
    def __init__(self, q=0.5, side="low", model=None, random_state=None, n_jobs=None, task=None):
        self.q, self.side, self.model = q, side, model
        self.random_state, self.n_jobs, self.task = random_state, n_jobs, task

    def combine(self, P):
        return P[:, 0]


PARAMS = {
    "q": Param("", float, low=0, high=1),
    "side": Param("", choices=("low", "high")),
    "model": Param(""),
}


def spec(kind=CombinerSpec, **fields):
    usual = {"name": "tuned", "target": Tuned, "categories": {"regression"}, "api": 1}
    return kind(**usual | {"params": PARAMS} | fields)


@pytest.fixture
def tuned(add_plugin, core_only):
    add_plugin(spec())


@pytest.mark.parametrize(
    ("param", "words", "good", "bad"),
    [
        (Param("", float, low=0, high=1), "float in [0, 1]", [0, np.float32(1)], [2, np.nan, "1"]),
        (Param("", low=0, closed="neither"), "float in (0, inf)", [1e-9], [0, True, None]),
        (Param("", int, low=1, choices=[-1]), "-1 or int in [1, inf)", [-1, np.int8(5)], [0, 2.0]),
        (Param("", int | str), "int or str", [np.int64(1), "a"], [1.5]),
        (Param("", (str, callable), choices={"a"}), "'a' or callable", ["a", len], ["b"]),
        (Param("", bool), "bool", [True, np.True_], [1, "yes"]),
        (Param("", list), "list", [[1], (1,), np.ones(2)], ["ab", {}, 1]),
        (Param(""), "any", [None, np.ones(2)], []),
    ],
)
def test_accepted_values(param, words, good, bad):
    assert param.accepted == words
    assert [param.accepts(value) for value in good + bad] == [True] * len(good) + [False] * len(bad)


def test_declarations_are_frozen():
    with pytest.raises(dataclasses.FrozenInstanceError):
        spec().name = "other"
    with pytest.raises(TypeError):
        spec().params["x"] = Param("")


@pytest.mark.parametrize(
    "fields",
    [
        {"name": "a:b"},
        {"target": "a.B"},
        {"categories": []},
        {"params": {"q": 1}},
        {"examples": {}},
    ],
)
def test_a_malformed_declaration_is_refused(fields):
    with pytest.raises((TypeError, ValueError), match=next(iter(fields))):
        spec(**fields)


def test_the_installed_plugins_load_and_do_not_clash():
    assert [plugin.error for plugin in catalog.plugins() if plugin.error] == []
    assert [one for kind in KINDS for one in catalog.specs(kind) if catalog.rivals(one)] == []


def test_the_factory_lists(tuned):
    assert CombinerFactory.available() == ["mean", "soft_vote", "tuned"]
    assert CombinerFactory.available_by_category("regression") == ["mean", "tuned"]
    assert CombinerFactory.supports("tuned", "regression")
    assert not CombinerFactory.supports("tuned", "classification")
    assert not CombinerFactory.supports("absent", "regression")


@pytest.mark.parametrize(
    ("name", "params", "message"),
    [
        ("tunde", {}, "Did you mean 'tuned'"),
        ("tuned", {"sied": "low"}, r"'tuned' \(throwaway\).*Did you mean 'side'"),
        ("tuned", {"side": "hihg"}, r"'tuned' \(throwaway\).*Did you mean 'high'"),
        ("tuned", {"q": 2}, r"'tuned' \(throwaway\): q must be float in \[0, 1\], got 2"),
        ("tuned", {"q": None}, "got None"),
        ("tuned", {"model__alpha": 1}, "model is None"),
        ("tuned", {"category": "classification"}, "For classification use: soft_vote"),
        ("tuned", {"category": "regresion"}, "Did you mean 'regression'"),
        ("tuned", {"task": "classification"}, "is a regression combiner"),
    ],
)
def test_the_declaration_is_enforced(tuned, name, params, message):
    with pytest.raises(PluginError, match=message):
        CombinerFactory.create(name, **params)


def test_a_missing_parameter_names_the_plugin(add_plugin):
    add_plugin(spec(target=lambda q: Tuned(q)))
    with pytest.raises(PluginError, match=r"throwaway.*needs the parameters \['q'\]"):
        CombinerFactory.create("tuned")


def test_an_instance_is_checked_along_its_mro_and_an_undeclared_one_is_accepted(tuned):
    class Child(Tuned):
        pass

    class Stranger(BaseCombiner):
        __init__, combine = Tuned.__init__, Tuned.combine

    with pytest.raises(PluginError, match="q must be"):
        resolve(CombinerSpec, Child(q=2))
    with pytest.raises(PluginError, match="is a regression combiner"):
        resolve(CombinerSpec, Child(), category="classification")
    with pytest.raises(PluginError, match="Did you mean 'side'"):
        resolve(CombinerSpec, Stranger(), {"sied": 1})
    assert resolve(CombinerSpec, Stranger(q=2), category="classification").q == 2


@pytest.mark.parametrize("given", [Tuned, None])
def test_a_class_or_none_is_refused(given):
    with pytest.raises(TypeError, match="a name or an instance"):
        resolve(CombinerSpec, given)


@pytest.mark.parametrize("kind", KINDS[:4])
def test_one_resolver_fills_what_is_taken_and_none(add_plugin, kind):
    add_plugin(spec(kind))
    offered = {"category": "regression", "random_state": 3, "n_jobs": 2}
    made = resolve(kind, "tuned", {"q": 1}, **offered)
    assert (made.q, made.random_state, made.n_jobs, made.task) == (1, 3, 2, "regression")
    own = Tuned(random_state=0)
    made = resolve(kind, own, {"q": 1}, **offered)
    assert (made.q, made.random_state, made.n_jobs) == (1, 0, 2)
    assert vars(own) == vars(Tuned(random_state=0))


def test_seed_and_jobs_reach_only_a_combiner_that_takes_them(tuned):
    assert CombinerFactory.create("tuned", random_state=1).random_state == 1
    assert vars(CombinerFactory.create("mean", random_state=1, n_jobs=2)) == {"weights": None}


def test_nested_parameters_leave_the_users_objects_alone(tuned):
    params = {"model": Ridge(), "model__alpha": 5}
    assert resolve(CombinerSpec, "tuned", params).model.alpha == 5
    assert params["model"].alpha == 1
    assert len(params) == 2


def test_a_name_in_two_categories(tuned, add_plugin):
    add_plugin(spec(name="mean", categories={"ranking"}), distribution="other")
    with pytest.raises(PluginError, match="Choose with category="):
        CombinerFactory.spec("mean")
    assert type(CombinerFactory.create("mean", category="ranking")) is Tuned
    assert CombinerFactory.spec("mean", category="regression").distribution == "kfc-core"
    assert type(CStep("mean").fit([[1, 2]], [1]).strategy_) is MeanCombiner


def test_register_reads_the_signature_wins_and_may_run_again(core_only):
    for scale in (2, 3):

        @CombinerFactory.register("mean", categories={"regression"})
        class Scaled(BaseCombiner):
            def __init__(self, scale=scale):
                self.scale = scale

            def combine(self, P):
                return self.scale * P[:, 0]

        assert CombinerFactory.create("mean").predict([[1.0]]) == [scale]
    assert list(CombinerFactory.spec("mean").params) == ["scale"]
    assert type(CombinerFactory.create("kfc-core:mean")) is MeanCombiner
    assert CombinerFactory.available() == ["mean", "soft_vote"]


@pytest.mark.parametrize("name", ["largest", "mean"])
def test_a_registered_class_reaches_a_worker_as_an_instance_only(core_only, name):
    @CombinerFactory.register(name, categories={"regression"})
    class Largest(BaseCombiner):
        def combine(self, P):
            return P.max(axis=1)

    def scores(combiner, n_jobs):
        model = EnsembleRegressor([Ridge(), Ridge(9)], combiner)
        data = load_diabetes(return_X_y=True)
        return cross_val_score(model, *data, cv=2, n_jobs=n_jobs)

    np.testing.assert_allclose(scores(Largest(), 2), scores(name, None))
    with pytest.raises(ValueError, match="pass the instance"):
        scores(name, 2)


def test_predicting_never_consults_the_registry(tuned, monkeypatch):
    stored = pickle.dumps(CStep("tuned").fit([[1.5, 2]], [1]))
    monkeypatch.setattr(catalog, "specs", None)
    assert pickle.loads(stored).predict([[3, 4]]) == [3]


def test_an_unknown_name_is_traced_to_its_published_plugin():
    for plugin in [one for one in catalog.plugins() if one.distribution in PUBLISHED]:
        names = {spec.name for spec in plugin.specs if spec.kind != "check"}
        assert names == set(PUBLISHED[plugin.distribution])
    with catalog.replaced(catalog.plugins()[:1]), pytest.raises(PluginError) as caught:
        CombinerFactory.create("hedged_stacking")
    assert "It is in the plugin kfc-stacking" in str(caught.value)
    assert "\n" not in str(caught.value)


def test_a_class_in_place_of_an_instance_is_told_so():
    for model in CStep(MeanCombiner), EnsembleRegressor([MeanCombiner()], MeanCombiner):
        with pytest.raises(TypeError, match=r"got the class MeanCombiner: use MeanCombiner\(\)"):
            model.fit([[1], [2], [3]], [1, 2, 3])
