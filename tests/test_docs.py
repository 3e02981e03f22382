"""The manual, the READMEs, the examples and the docstrings run as they are written."""

import doctest
import importlib
import re
import runpy
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

from kfc_core import CombinerFactory
from kfc_core.registry import catalog

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *ROOT.glob("docs/**/*.md"), *ROOT.glob("plugins/*/README.md")]
PAGES.remove(ROOT / "docs" / "writing-a-plugin.md")  # test_authors_path.py follows it, installing
SOURCES = [*ROOT.glob("kfc_core/**/*.py"), *ROOT.glob("plugins/*/kfc_*/*.py")]


def blocks(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.S | re.M)


def each(paths):
    return pytest.mark.parametrize("path", sorted(paths), ids=lambda p: str(p.relative_to(ROOT)))


@pytest.fixture(autouse=True)
def own_folder_and_names(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with catalog.replaced(catalog.plugins()):
        yield
    plt.close("all")


@each(page for page in PAGES if blocks(page))
def test_a_page_runs(path):
    Path("page.py").write_text("".join(blocks(path)), encoding="utf-8")
    runpy.run_path("page.py", run_name="__main__")


@each(ROOT.glob("examples/*.py"))
def test_an_example_runs_and_prints_no_gap(path, capsys):
    runpy.run_path(str(path), run_name="__main__")
    printed = capsys.readouterr().out
    assert printed
    assert "nan" not in printed.split()


@each(source for source in SOURCES if ">>>" in source.read_text(encoding="utf-8"))
def test_docstrings_print_what_they_show(path):
    name = re.search(r"kfc_\w+/.*(?=\.py)", path.relative_to(ROOT).as_posix())[0]
    result = doctest.testmod(importlib.import_module(name.replace("/", ".")))
    assert result.attempted
    assert not result.failed


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_the_table_of_combiners_is_complete(task):
    rows = re.findall(r"^\| (`.*?) \|", (ROOT / "docs" / "choosing.md").read_text("utf-8"), re.M)
    listed = set(re.findall(r"\w+", " ".join(rows)))
    assert set(CombinerFactory.available_by_category(task)) <= listed
