"""scikit-learn moves its private names without notice, so nothing here imports one."""

import ast
from pathlib import Path

ROOT = Path(__file__).parent.parent


def private_imports(source):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            start = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for name in (start + alias.name for alias in node.names):
                top, *parts = name.split(".")
                if top == "sklearn" and any(p.startswith("_") and p[-2:] != "__" for p in parts):
                    yield name


def test_the_scan_tells_private_from_public():
    source = "import sklearn._loss\nfrom sklearn.base import clone, _a\nfrom sklearn._b import c"
    assert list(private_imports(source)) == ["sklearn._loss", "sklearn.base._a", "sklearn._b.c"]


def test_nothing_imports_a_private_scikit_learn_name():
    folders = ("kfc_core", "plugins", "examples", "benchmarks", "tests", "docs")
    files = [path for folder in folders for path in (ROOT / folder).rglob("*.py")]
    assert len(files) > 50
    assert [(f, name) for f in files for name in private_imports(f.read_text("utf-8"))] == []
