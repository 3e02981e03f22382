"""The command line, and the reference that shares its code."""

import json
import os
import re
import runpy
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from sitegen import combiners
from sklearn.datasets import load_wine

import kfc_core
from kfc_core import BaseCombiner, CombinerSpec, Param
from kfc_core.cli import demo, main

ROOT = Path(__file__).parent.parent


class Quantile(BaseCombiner):
    """Some <b>quantile</b> | *any*."""

    def __init__(self, q=0.25):
        self.q = q

    def combine(self, P):
        return P[:3, 0]


@pytest.fixture
def quantile(core_only, add_plugin):
    params = {"q": Param("Which one.", float, low=0, high=1)}
    add_plugin(
        CombinerSpec(name="q", target=Quantile, categories="regression", params=params, api=1)
    )


def output(capsys, *argv, status=0):
    assert main(argv) == status
    return "".join(capsys.readouterr())


def test_the_listing(quantile, capsys):
    rows = [line.split() for line in output(capsys, "plugins").splitlines()]
    assert ["q", "throwaway", "regression", "q"] in rows
    listed = json.loads(output(capsys, "plugins", "--json"))
    assert [one["name"] for one in listed["combiners"]] == ["mean", "q", "soft_vote"]
    assert listed["combiners"][1]["params"]["q"]["accepted"] == "float in [0, 1]"


def test_the_help_of_one_name(quantile, capsys):
    text = " ".join(output(capsys, "plugins", "q").split())
    assert "Some <b>quantile</b> | *any*. Categories: regression Reads: values" in text
    assert "q: float in [0, 1] (default: 0.25) Which one." in text
    assert json.loads(output(capsys, "plugins", "q", "--json"))[0]["reads"] == ["values"]
    assert "Did you mean 'mean'" in output(capsys, "plugins", "maen", status=1)


def test_every_installed_name_has_a_whole_help(capsys):
    listed = json.loads(output(capsys, "plugins", "--json"))
    for record in (one for records in listed.values() for one in records):
        assert record["summary"] in output(capsys, "plugins", record["name"])
        assert record["summary"], record["name"]


def test_the_reference_comes_from_the_declarations_and_keeps_text_as_text(quantile):
    page = combiners.page()
    assert "## soft_vote (kfc-core)" in page
    assert "| q | 0.25 | float in &#91;0, 1&#93; | Which one. |" in page
    assert not any(raw in page for raw in ("<b>", "*any*"))


def test_the_demo_scores_models_and_combiners_and_settles_a_tie(monkeypatch, capsys):
    monkeypatch.setattr(demo, "load_digits", load_wine)  # CI runs it whole, from the wheels
    text = output(capsys, "demo")
    errors = re.findall(r"^\w[\w ]+? +(\d+) g +\d+ ms +\d+ ms$", text, re.M)
    assert [250 < int(error) < 400 for error in errors] == [True] * 3
    assert re.search(r"^Sex +MALE +\+\d+ g$", text, re.M)
    scored = re.findall(r"^(\w+) +0\.9\d\d +\d\.\d{3}  \w", text, re.M)
    assert scored == ["majority_vote", "soft_vote", "best_member", "hedged_stacking"]
    assert re.findall(r"^tie_break='\w+' +(\w+)", text, re.M) == ["reject", "review"]


def test_check_gives_a_remedy_for_each_failure(quantile, capsys):
    text = output(capsys, "check", "kfc-cor", status=1)
    assert "Did you mean 'kfc-core'?\nFix: " in text
    assert "0 of 1 checks passed" in text


@pytest.mark.parametrize("name", ["", "a b", "../up", "a/b", "a-", "é", "a\n", 'a"', "KFC_core"])
def test_new_refuses_a_bad_name(tmp_path, monkeypatch, capsys, name):
    monkeypatch.chdir(tmp_path)
    assert repr(name) in output(capsys, "new", name, status=1)
    assert not list(tmp_path.iterdir())


def test_new_overwrites_nothing(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("mine").mkdir()
    Path("mine/README.md").write_text("kept")
    assert "exists already" in output(capsys, "new", "mine", status=1)
    assert [path.read_text() for path in Path("mine").iterdir()] == ["kept"]


@pytest.mark.parametrize(
    ("name", "module", "combiner"),
    [
        ("My.Rule", "my_rule", "my_rule"),
        ("3d", "kfc_3d", "my_3d"),
        ("class", "kfc_class", "class"),
        ("json", "kfc_json", "json"),
        ("kfc-mean", "kfc_mean", "my_mean"),
        ("kfc-base", "kfc_base", "my_base"),
    ],
)
def test_new_derives_names_that_work(core_only, tmp_path, monkeypatch, name, module, combiner):
    monkeypatch.chdir(tmp_path)
    assert main(["new", name]) == 0
    project = tomllib.loads(Path(name, "pyproject.toml").read_text())["project"]
    assert project["entry-points"]["kfc"] == {combiner: module}
    (spec,) = runpy.run_path(f"{name}/{module}/__init__.py")["kfc_combiners"]()
    assert spec.name == combiner
    assert spec.target.partition(":")[2] in runpy.run_path(f"{name}/{module}/combiner.py")


def test_it_prints_its_version_and_on_a_console_that_is_not_utf_8():
    def printed(*arguments):
        command = [sys.executable, "-m", "kfc_core", *arguments]
        return subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "ascii"})

    assert printed("--version").decode().split() == ["kfc-core", kfc_core.__version__]
    assert b"polynomial" in printed("plugins")
