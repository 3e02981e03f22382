"""Run a page's ``python`` blocks in order, and show under each what it printed and drew.

The output is kept in ``build/outputs`` for as long as neither the blocks nor the library change.
"""

import contextlib
import functools
import hashlib
import html
import importlib.util
import io
import re
import runpy
import shutil
import sys
from importlib import metadata
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd

from kfc_core.registry import catalog
from kfc_core.registry.discovery import load_plugin

ROOT = Path(__file__).parents[2]
KEPT = ROOT / "build" / "outputs"
BLOCK = re.compile(r"^```python\n(.*?)^```\n", re.S | re.M)
#: A block whose title is a file of a plugin's package: its module's name, its own, and its code.
PLUGIN_FILE = re.compile(r'^```python title="[\w-]+/(kfc_\w+)/(\w+\.py)"\n(.*?)^```\n', re.S | re.M)
README = ROOT / "README.md"
#: The README is read without a build, so the output of its first block is written in it.
README_OUTPUT = re.compile(r"(?<=^```text\n).*?(?=^```)", re.S | re.M)
#: Print every column of a frame on one line: the page scrolls.
WHOLE_FRAMES = ("display.max_columns", None, "display.width", 1000, "display.precision", 3)


def blocks(page: Path) -> list[str]:
    """Return the code that a page runs."""
    return BLOCK.findall(page.read_text(encoding="utf-8"))


def run(page: Path) -> Path:
    """Run a page as one script, in the working directory. Return the folder of its output.

    Block N leaves what it printed in ``N.txt``, and its figures in ``N-1.png``, ``N-2.png``...
    """
    printed, files = io.StringIO(), {}

    def collect(block: int) -> None:
        files[f"{block}.txt"] = printed.getvalue().encode()
        printed.seek(0)
        printed.truncate()
        for count, number in enumerate(plt.get_fignums(), 1):
            plt.figure(number).savefig(image := io.BytesIO(), dpi=100, bbox_inches="tight")
            files[f"{block}-{count}.png"] = image.getvalue()
        plt.close("all")

    script = "".join(f"{code}_collect({block})\n" for block, code in enumerate(blocks(page), 1))
    with (
        contextlib.redirect_stdout(printed),
        pd.option_context(*WHOLE_FRAMES),
        catalog.replaced(catalog.plugins()),  # names that a page registers end with it
    ):
        _load_plugins(page)
        Path("page.py").write_text(script, encoding="utf-8")
        runpy.run_path("page.py", {"_collect": collect}, "__main__")
    (folder := _folder(page)).mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (folder / name).write_bytes(content)
    return folder


def _load_plugins(page: Path) -> None:
    """Write the plugins that a page spells out, and use them as if they were installed."""
    files = PLUGIN_FILE.findall(page.read_text(encoding="utf-8"))
    for package, name, code in files:
        Path(package).mkdir(exist_ok=True)
        Path(package, name).write_text(code, encoding="utf-8")
    for package in {package for package, *_ in files}:
        spec = importlib.util.spec_from_file_location(
            package, Path(package, "__init__.py").resolve()
        )
        sys.modules[package] = module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        catalog.add(load_plugin(package, package, lambda module=module: module))


def with_outputs(page: Path, destination: Path) -> str:
    """Return a page's text with its output, and copy its figures to the folder ``destination``."""
    text = page.read_text(encoding="utf-8")
    if not blocks(page):
        return text
    kept = _folder(page) if _folder(page).exists() else run(page)
    numbers = iter(range(1, len(blocks(page)) + 1))

    def shown(match: re.Match[str]) -> str:
        block, parts = next(numbers), [match[0]]
        if printed := (kept / f"{block}.txt").read_text(encoding="utf-8").rstrip():
            parts.append(f'<pre class="output"><code>{html.escape(printed)}</code></pre>\n')
        for figure in sorted(kept.glob(f"{block}-*.png")):
            shutil.copy(figure, destination / (name := f"{page.stem}-{figure.name}"))
            if block == 1:  # a guide opens with its picture
                parts.insert(0, f"![The plot that the code below draws]({name})\n")
            else:
                parts.append(f"![The plot that the code above draws]({name})\n")
        return "\n".join(parts)

    return BLOCK.sub(shown, text)


def readme_output() -> str:
    """Run the README, and return what its first block prints."""
    return re.sub(r" +$", "", (run(README) / "1.txt").read_text(encoding="utf-8"), flags=re.M)


def refresh_readme() -> None:
    """Write today's output into the README."""
    text, printed = README.read_text(encoding="utf-8"), readme_output()
    README.write_text(README_OUTPUT.sub(lambda _: printed, text, count=1), encoding="utf-8")


def _folder(page: Path) -> Path:
    code = repr([_library(), *blocks(page), *PLUGIN_FILE.findall(page.read_text(encoding="utf-8"))])
    return KEPT / f"{page.stem}-{hashlib.sha256(code.encode()).hexdigest()[:16]}"


@functools.cache
def _library() -> str:
    """Return a digest of what the output depends on, other than the page."""
    sources = [Path(__file__), *ROOT.glob("kfc_core/**/*.py"), *ROOT.glob("plugins/*/kfc_*/*.py")]
    digest = hashlib.sha256(b"".join(source.read_bytes() for source in sorted(sources)))
    versions = map(metadata.version, ("matplotlib", "numpy", "pandas", "scikit-learn"))
    return " ".join([digest.hexdigest(), *versions])
