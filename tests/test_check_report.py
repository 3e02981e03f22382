"""What ``kfc check`` tells an author who has made one mistake: one cause, its line, one remedy."""

import subprocess
import sys
from pathlib import Path

import pytest

from kfc_core.cli import main

CODE, DECLARATION = "kfc_slip/combiner.py", "kfc_slip/__init__.py"
# The file, its text before and after the mistake, the author's line, and words of the report.
MISTAKES = {
    "class": (DECLARATION, ":SlipCombiner", ":SlipCombine", "target=", "mean 'SlipCombiner'"),
    "module": (DECLARATION, ".combiner:", ".combine:", "target=", "mean 'kfc_slip.combiner'"),
    "fit": (CODE, "def _fit", "def fit", "def fit(", "Fix: Rename fit to _fit"),
    "import": (CODE, "import numpy", "import nunpy", "import nunpy", "No module named 'nunpy'"),
    "syntax": (CODE, "reads = ", "reads = = ", "reads = = ", "SyntaxError"),
    "crash": (CODE, "P, self.weights_", "P, self.weights_[0]", "support = ", "Fix: Mend that"),
    "method": (CODE, "def _proba", "def proba", "class Slip", "Fix: Define _proba."),
    "weights": (CODE, "else sample_weight", "else weight", "weights = ", "uses sample_weight"),
    "hook": (DECLARATION, "api=1", "api=1 / 0", "api=1 / 0", "ZeroDivisionError"),
    "group": ("pyproject.toml", "points.kfc]", "points.kfc_core]", None, "points in 'kfc_core'"),
}


@pytest.fixture
def change(tmp_path, monkeypatch, capsys):
    """Write a new package, and give a function that replaces text in one of its files."""
    monkeypatch.chdir(tmp_path)
    main(["new", "kfc-slip"])
    capsys.readouterr()

    def replace(file, before, after):
        text = (path := Path("kfc-slip", file)).read_text()
        assert before in text
        path.write_text(text.replace(before, after))

    yield replace
    for name in ("kfc_slip", "kfc_slip.combiner"):
        sys.modules.pop(name, None)


@pytest.mark.parametrize("mistake", MISTAKES)
def test_one_mistake_is_one_failure_at_the_authors_line(change, capsys, mistake):
    *edit, line, words = MISTAKES[mistake]
    change(DECLARATION, "        api=", '        examples=[{}, {"power": 1}],\n        api=')
    change(*edit)
    assert main(["check", "./kfc-slip/"]) == 1
    report = capsys.readouterr().out
    assert report.count("FAILED") == report.count("Fix:") == 1
    assert words in report
    assert len(report.splitlines()) < 10
    if line:
        place, shown = report.partition("\nAt ")[2].splitlines()[:2]
        path, _, number = place.rpartition(":")
        assert Path(path).samefile(Path("kfc-slip", edit[0]))
        assert Path(path).read_text().splitlines()[int(number) - 1].strip() == shown.strip()
        assert line in shown


def test_a_folder_is_checked_and_not_its_installed_copy(change, install, on_path, capsys):
    on_path(install({"kfc-slip": {"stale": "1 / 0"}}))
    assert main(["check", "./kfc-slip"]) == 0
    assert "ok     slip-classification" in capsys.readouterr().out
    assert main(["check", "kfc-slip"]) == 1


def test_pytest_reports_the_cause_once_too(change, environment):
    change(*MISTAKES["class"][:3])
    environment.run("pip install ./kfc-slip")
    command = [environment.python, "-m", "pytest", "kfc-slip", "-k", "conformance"]
    report = subprocess.run(command, capture_output=True, text=True).stdout
    assert " 1 failed, 3 passed, " in report.splitlines()[-1]
    assert len(report.splitlines()) < 30


@pytest.mark.parametrize(
    ("given", "words"),
    [("./nowhere", "needs a pyproject.toml"), ("soft_vote", "Run kfc check kfc-core")],
)
def test_what_is_no_plugin_is_named(capsys, given, words):
    assert main(["check", given]) == 1
    assert words in "".join(capsys.readouterr())


def test_an_allow_list_is_named_only_where_it_is_the_cause(monkeypatch, capsys):
    monkeypatch.setenv("KFC_PLUGINS", "")
    main(["check", "kfc-absent"])
    assert "KFC_PLUGINS" not in capsys.readouterr().out
    main(["check", "kfc-vote"])
    assert "KFC_PLUGINS='' leaves kfc-vote out" in capsys.readouterr().out
