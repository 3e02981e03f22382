"""The reference, made from the public names: two indexes, and a page per class or function."""

import importlib
import inspect
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from sklearn.base import ClassifierMixin, RegressorMixin

from kfc_core import BaseCombiner
from kfc_core.migration.importer import listed

ROOT = Path(__file__).parents[2]

#: The core's sections, with the modules that define their names. The first match counts.
FOR_USERS = {
    "Estimators": (
        "model.estimators",
        "ensembles.ensemble",
        "model.clustering.kmeans",
        "data.table",
    ),
    "Explanations and comparisons": ("model.explaining", "evaluation"),
    "Plots": ("plots",),
    "Export": ("model.onnx",),
    "Steps": ("model.kstep", "model.fstep", "combining.cstep"),
    "Losses": ("model.losses",),
    "Divergences": ("model.divergences",),
    "The core's combiners": ("combining.builtin", "registry.factory"),
}
FOR_AUTHORS = {
    "Declarations": ("registry",),
    "Base classes": ("base", "combining.base", "ensembles.stand_alone"),
    "Protocols of the steps": (
        "protocols",
        "model.protocols",
        "model.partitions",
        "model.features",
    ),
    "Labels and checks": ("data", "combining"),
    "Members and folds": (
        "ensembles.members",
        "combining.reading",
        "data.rows",
        "data.splits",
        "cloning",
        "numerics.jobs",
    ),
    "Numerics": ("numerics",),
    "Drawing": ("plots.canvas",),
    "Tests": ("testing",),
    "Stored models": ("migration",),
}
_MODULES = {
    f"kfc_core.{module}": section
    for section, modules in (FOR_USERS | FOR_AUTHORS).items()
    for module in modules
}
_INHERITED = ["fit", "predict", "predict_proba", "predict_quantiles", "predict_members"]
_INHERITED += ["explain", "summary", "predict_many", "predict_interval", "from_evaluation"]
_INTRODUCTIONS = {
    "index.md": "# Reference\n\nThe classes and functions for users. There are also the "
    "[combiners by name](combiners.md), and the names [for plugin authors](authors.md).",
    "authors.md": "# For plugin authors\n\nWhat a plugin may import, beside the "
    "[users' names](index.md). [Writing a plugin](../writing-a-plugin.md) shows their use.",
}


def public() -> dict[str, Any]:
    """Return each class and function that an ``__init__.pyi`` lists, by its public path."""
    found = {"kfc_core.export.to_onnx": importlib.import_module("kfc_core.export").to_onnx}
    for base in (ROOT, *sorted(ROOT.glob("plugins/*"))):
        # A stub that lies deeper, as that of the model's kernels, lists private names.
        for stub in sorted([*base.glob("kfc_*/__init__.pyi"), *base.glob("kfc_*/*/__init__.pyi")]):
            package = importlib.import_module(".".join(stub.parent.relative_to(base).parts))
            found |= {f"{package.__name__}.{n}": getattr(package, n) for n in package.__all__}
    return {
        path: item
        for path, item in found.items()
        # Not a constant, a type alias, or an instance, which its class's page names.
        if getattr(item, "__module__", "").startswith("kfc_") and hasattr(item, "__name__")
    }


def section(path: str, item: Any) -> str:
    """Return the title under which a name is listed: by its module, or by its plugin."""
    package, (parent, _, name) = path.partition(".")[0], path.rpartition(".")
    if name.startswith("Base"):
        return "Base classes"
    if package != "kfc_core":
        return package.replace("_", "-")
    module = item.__module__
    if module == parent:  # a class goes by its package, and the stub has its file
        module += listed((ROOT / "kfc_core" / "__init__.pyi").read_text(encoding="utf-8"))[name]
    while module not in _MODULES:
        module = module.rpartition(".")[0]
        if not module:
            raise LookupError(f"Give the module of {path} a section in {__file__}.")
    return _MODULES[module]


def pages() -> Iterator[tuple[str, str]]:
    """Yield the name and the text of each page, and of ``SUMMARY.md``, their menu."""
    sections: defaultdict[str, dict[str, Any]] = defaultdict(dict)
    for path, item in sorted(public().items(), key=lambda pair: not inspect.isclass(pair[1])):
        sections[section(path, item)][path] = item
        yield (
            f"{path}.md",
            f"::: {path}\n    options:\n      inherited_members: {_inherited(item)}\n",
        )

    plugins = sorted(sections.keys() - FOR_USERS.keys() - FOR_AUTHORS.keys())
    menu = ["* [Index](index.md)", "* [Combiners by name](combiners.md)"]
    for page, titles in {"index.md": [*FOR_USERS, *plugins], "authors.md": FOR_AUTHORS}.items():
        lines, indent = [_INTRODUCTIONS[page]], ""
        if page == "authors.md":
            menu.append("* [For plugin authors](authors.md)")
            indent = "    "
        for title in filter(sections.get, titles):
            lines.append(f"\n## {title}\n\n| name | summary |\n|-|-|")
            menu.append(f"{indent}* {title}")
            for path, item in sections[title].items():
                link = f"[{path.rpartition('.')[2]}]({path}.md)"
                lines.append(f"| {link} | {_summary(item)} |")
                menu.append(f"{indent}    * {link}")
        yield page, "\n".join(lines) + "\n"
    yield "SUMMARY.md", "\n".join(menu) + "\n"


def _inherited(item: Any) -> list[str]:
    """Return the inherited methods to show: not one that this class never offers."""
    bases = getattr(item, "__mro__", ())
    hidden = {
        "predict_quantiles": ClassifierMixin in bases,
        "predict_proba": RegressorMixin in bases,
    }
    if BaseCombiner in bases:
        hidden["predict_quantiles"] = not hasattr(item, "_quantiles")
        hidden["predict_proba"] = not hasattr(item, "_proba")
    methods = [name for name in _INHERITED if callable(getattr(item, name, None))]
    return [name for name in methods if not hidden.get(name)]


def _summary(item: Any) -> str:
    return " ".join(inspect.getdoc(item).partition("\n\n")[0].split()).replace("|", "&#124;")
