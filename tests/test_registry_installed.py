"""Discovery, with really installed distributions."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from sklearn.datasets import load_breast_cancer
from sklearn.naive_bayes import GaussianNB

from kfc_core import CombinerFactory, CStep, EnsembleClassifier, PluginError
from kfc_core.cli import main
from kfc_core.registry import catalog

ROOT = Path(__file__).parent.parent


def declaring(name, *, api=1, hook="kfc_combiners", target="good_code:First", then=""):
    return f"""
from kfc_core import CombinerSpec, hookimpl
@hookimpl
def {hook}():
    yield CombinerSpec(name={name!r}, target={target!r}, categories={{"classification"}}, api={api})
    {then}
"""


def returning(value):
    imports = "from kfc_core import TieBreakerSpec, hookimpl"
    return f"{imports}\n@hookimpl\ndef kfc_combiners(): return {value}"


CODE = """
from kfc_core import BaseCombiner
class First(BaseCombiner):
    def combine(self, P): return P[:, 0]
class Last(BaseCombiner):
    def combine(self, P): return P[:, -1]
class Short(BaseCombiner):
    def combine(self, P): return P[:2, 0]
class Stranger(BaseCombiner):
    def combine(self, P): return P[:, 0] + 7
"""
SECOND = "yield CombinerSpec(name={!r}, target='a:B', categories='classification', api={})"
BROKEN = {
    "import": (declaring("lost") + "import no_such_module", "No module named 'no_such_module'"),
    "syntax": ("def (", "SyntaxError"),
    "exit": (declaring("lost") + "import sys; sys.exit(3)", "SystemExit: 3"),
    "halfway": (declaring("lost", then="raise RuntimeError('midway')"), "RuntimeError: midway"),
    "newer": (declaring("lost", then=SECOND.format("new", 2)), "api 2, and this kfc-core offers"),
    "twice": (declaring("lost", then=SECOND.format("lost", 1)), "declared twice"),
    "misspelt": (declaring("lost", hook="kfc_combiner"), "Did you mean 'kfc_combiners'?"),
    "bare": (declaring("lost").replace("@hookimpl", ""), "Decorate one of"),
    "half-bare": (declaring("lost") + "def kfc_checks(): pass", "kfc_checks lacks the decorator"),
    "argument": (declaring("lost").replace("combiners()", "combiners(app)"), "app"),
    "number": (returning(3), "must yield CombinerSpec, got int"),
    "strings": (returning(["lost"]), "must yield CombinerSpec, got str"),
    "kind": (returning("[TieBreakerSpec(name='lost', target='a:B', api=1)]"), "got TieBreakerSpec"),
}
GOOD = {"kfc-good": {"good": declaring("first") + "print('hello')", "good_code": CODE}}


@pytest.fixture(scope="module")
def site(install):
    broken = {f"bad-{n}": {f"bad_{n}".replace("-", "_"): s} for n, (s, _) in BROKEN.items()}
    return install(
        GOOD
        | broken
        | {
            "kfc-hollow": {"hollow": declaring("hollow", target="no_such_module:Thing")},
            "kfc-short": {"short": declaring("short", target="good_code:Short")},
            "kfc-stranger": {"stranger": declaring("stranger", target="good_code:Stranger")},
        }
    )


@pytest.mark.parametrize("fault", BROKEN)
def test_a_broken_plugin_costs_only_itself(site, on_path, capsys, fault):
    on_path(site)
    assert main(["plugins", "--json"]) == 0
    errors = {p["distribution"]: p["error"] for p in json.loads(capsys.readouterr().out)["broken"]}
    assert BROKEN[fault][1] in errors[f"bad-{fault}"]
    assert "lost" not in CombinerFactory.available()
    assert CombinerFactory.create("first").predict([["a", "b"]]) == ["a"]
    with pytest.raises(PluginError) as raised:
        CombinerFactory.create("lost")
    assert f"bad-{fault} is broken: {errors[f'bad-{fault}']}" in str(raised.value)


def test_the_listing_shows_the_cause(site, on_path, capsys):
    on_path(site)
    assert main(["plugins"]) == 0
    assert "bad-exit: SystemExit: 3" in capsys.readouterr().out


@pytest.mark.parametrize(
    "text", ["[kfc]\nmain = not a-module!", "[kfc]\nnonsense", "[x]\nnonsense"]
)
def test_malformed_entry_points_cost_no_other_plugin(site, install, on_path, text):
    other = install({"kfc-garbled": {"garbled": declaring("lost")}})
    next(other.glob("*/entry_points.txt")).write_text(text)
    on_path(other, site)
    assert "first" in CombinerFactory.available()
    broken = [plugin.distribution for plugin in catalog.plugins() if plugin.error]
    assert ("kfc-garbled" in broken) == ("[kfc]" in text)


@pytest.mark.parametrize(
    ("file", "content"),
    [("METADATA", None), ("METADATA", b"Version: 1.0"), ("entry_points.txt", b"[kfc]\n\xe9 = a")],
)
def test_unreadable_metadata_costs_no_other_plugin(site, install, on_path, file, content):
    other = install({"kfc-torn": {"torn": declaring("lost")}})
    path = next(other.glob(f"*/{file}"))
    path.unlink() if content is None else path.write_bytes(content)
    on_path(other, site)
    assert "first" in CombinerFactory.available()
    with pytest.raises(PluginError) as raised:
        CombinerFactory.create("lost")
    assert f"in {other}, cannot be read" in str(raised.value)


def test_a_target_that_does_not_import_fails_only_on_use(site, on_path, capsys):
    on_path(site)
    assert CombinerFactory.spec("hollow").distribution == "kfc-hollow"
    with pytest.raises(PluginError, match=r"kfc-hollow.*No module named 'no_such_module'"):
        CombinerFactory.create("hollow")
    assert main(["plugins", "hollow"]) == 1
    assert "does not import" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("name", "message"),
    [("short", r"kfc-short.*\(2,\).*569 rows"), ("stranger", "kfc-stranger.*Unknown label 7")],
)
def test_a_wrong_answer_names_the_plugin(site, on_path, name, message):
    on_path(site)
    X, y = load_breast_cancer(return_X_y=True)
    with pytest.raises(PluginError, match=message):
        EnsembleClassifier([GaussianNB()], name, random_state=0).fit(X, y).predict(X)


@pytest.mark.parametrize("order", [1, -1])
def test_a_clash_fails_only_that_name_and_names_both(install, on_path, capsys, order):
    rival = {"Kfc_Rival": {"rival": declaring("first", target="good_code:Last")}}
    on_path(*[install(GOOD), install(rival)][::order])
    with pytest.raises(PluginError, match=r"'kfc-good:first'.*'kfc-rival:first'"):
        CStep("first").fit([["a", "b"]], ["a"])
    assert CombinerFactory.create("kfc-good:first").predict([["a", "b"]]) == ["a"]
    assert CombinerFactory.create("KFC.rival:first").predict([["a", "b"]]) == ["b"]
    assert CombinerFactory.create("mean").predict([[1, 3]]) == [2]
    main(["plugins"])
    assert "Clash: kfc-rival also offers 'first'" in capsys.readouterr().out


def test_one_distribution_twice_on_the_path_is_no_clash(site, install, on_path):
    on_path(install(GOOD), site)
    assert CombinerFactory.spec("first").distribution == "kfc-good"


def test_the_allow_list(site, on_path, monkeypatch):
    on_path(site)
    monkeypatch.setenv("KFC_PLUGINS", "")
    assert CombinerFactory.available() == ["mean", "soft_vote"]
    assert "good" not in sys.modules
    with pytest.raises(PluginError, match="KFC_PLUGINS='' limits"):
        CombinerFactory.create("first")
    monkeypatch.setenv("KFC_PLUGINS", "KFC_good, kfc-short")
    assert CombinerFactory.available() == ["first", "mean", "short", "soft_vote"]


def test_importing_loads_no_plugin_and_listing_no_implementation(site):
    script = """
import sys
from kfc_core import CombinerFactory
from kfc_core.cli import main
assert not {"good", "kfc_vote"} & set(sys.modules)
main(["plugins"])
assert "good" in sys.modules
assert not {"good_code", "numpy", "sklearn", "pandas", "scipy"} & set(sys.modules)
"""
    env = os.environ | {"PYTHONPATH": str(site)}
    done = subprocess.run([sys.executable, "-c", script], env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_a_plugin_shadowed_by_a_distribution_of_its_name_is_not_loaded(install, on_path):
    plugin = install({"kfc-twice": {"twice": declaring("twice")}})
    plain = install({"kfc-twice": {"twice": ""}})
    next(plain.glob("*.dist-info/entry_points.txt")).unlink()
    on_path(plain, plugin)
    assert "kfc-twice" not in [one.distribution for one in catalog.plugins()]
    on_path(plugin, plain)
    assert "twice" in CombinerFactory.available()


@pytest.mark.parametrize(
    "path", sorted(ROOT.glob("[pe]*/*/kfc_*/__init__.py")), ids=lambda p: p.parent.name
)
def test_a_plugin_without_the_core_says_where_that_comes_from(path):
    done = subprocess.run([sys.executable, "-IS", path], capture_output=True, text=True)
    assert "git URL or wheel, and never by name" in done.stderr.splitlines()[-1]
