"""The manual, the READMEs, the examples and the docstrings run as they are written."""

import doctest
import importlib
import re
import runpy
from pathlib import Path

import matplotlib.pyplot as plt
import pytest
from sitegen import outputs

from kfc_core import CombinerFactory
from kfc_core.registry import catalog

ROOT = Path(__file__).parent.parent
READMES = list(ROOT.glob("plugins/*/README.md"))
SOURCES = [*ROOT.glob("kfc_core/**/*.py"), *ROOT.glob("plugins/*/kfc_*/*.py")]


def each(paths):
    return pytest.mark.parametrize("path", sorted(paths), ids=lambda p: str(p.relative_to(ROOT)))


@pytest.fixture(autouse=True)
def own_folder_and_names(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with catalog.replaced(catalog.plugins()):
        yield
    plt.close("all")


@each(page for page in [*READMES, *ROOT.glob("docs/**/*.md")] if outputs.blocks(page))
def test_a_page_runs(path):
    """The output is kept, so that a build of the site need not run the code again."""
    outputs.run(path)


def test_the_readme_shows_what_its_example_prints():
    """The words must be the same. The last digit of a number may differ between machines."""
    shown = outputs.README_OUTPUT.search(outputs.README.read_text(encoding="utf-8"))[0].split()
    printed, remedy = outputs.readme_output().split(), "Run: python docs/build.py --readme"
    assert len(shown) == len(printed), remedy
    for old, new in zip(shown, printed, strict=True):
        if decimals := re.fullmatch(r"-?\d+\.(\d+)", old):
            assert float(new) == pytest.approx(float(old), abs=2.5 / 10 ** len(decimals[1])), remedy
        else:
            assert new == old, remedy


def test_output_follows_the_block_that_made_it(tmp_path, monkeypatch):
    monkeypatch.setattr(outputs, "KEPT", tmp_path / "kept")
    quiet, loud = "```python\nx = 2\n```\n", "```python\nprint('<b>```', x)\n```\n"
    drawn = "```python\nimport matplotlib.pyplot as plt\nplt.plot([x, 1])\n```\n"
    (page := tmp_path / "page.md").write_text(quiet + loud + drawn)
    text = outputs.with_outputs(page, tmp_path)
    assert text.startswith(quiet + loud)
    assert text.index("&lt;b&gt;``` 2") < text.index(drawn) < text.index("](page-3-1.png)")
    assert (tmp_path / "page-3-1.png").exists()
    page.write_text(quiet.replace("2", "3") + loud)
    assert "``` 3" in outputs.with_outputs(page, tmp_path)


@each(ROOT.glob("examples/*.py"))
def test_an_example_runs_and_prints_no_nan(path, capsys):
    runpy.run_path(str(path), run_name="__main__")
    printed = capsys.readouterr().out
    assert printed
    assert "nan" not in printed.split()


@each(source for source in SOURCES if ">>>" in source.read_text(encoding="utf-8"))
def test_docstrings_print_what_they_show(path, monkeypatch):
    name = re.search(r"kfc_\w+/.*(?=\.py)", path.relative_to(ROOT).as_posix())[0]
    module = importlib.import_module(name.replace("/", "."))
    # doctest would take a public class for an import, as its __module__ is the package.
    classes = re.findall(r"^class (\w+)", path.read_text(encoding="utf-8"), re.M)
    monkeypatch.setattr(module, "__test__", {one: vars(module)[one] for one in classes}, False)
    result = doctest.testmod(module)
    assert result.attempted
    assert not result.failed


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_the_table_of_combiners_is_complete(task):
    rows = re.findall(r"^\| (`.*?) \|", (ROOT / "docs" / "choosing.md").read_text("utf-8"), re.M)
    listed = set(re.findall(r"\w+", " ".join(rows)))
    assert set(CombinerFactory.available_by_category(task)) <= listed
