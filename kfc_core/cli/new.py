"""``kfc new``: write a complete combiner package from the files in ``template/``."""

import keyword
import re
import sys
from importlib.resources import files
from pathlib import Path
from string import Template

import kfc_core
from kfc_core.registry import catalog
from kfc_core.registry.discovery import CORE, normalise
from kfc_core.registry.specs import API_VERSION, CombinerSpec, PluginError


def run(name: str, category: str) -> int:
    if not re.fullmatch(r"[A-Za-z0-9]([A-Za-z0-9._-]*[A-Za-z0-9])?", name):
        raise PluginError(
            f"{name!r} is not a valid distribution name. Use ASCII letters and digits, with '-', "
            "'_' or '.' between them, as in kfc-mine."
        )
    if normalise(name) == CORE:
        raise PluginError(f"{name!r} is the core's own name. Choose another, such as kfc-mine.")
    words = _words(name, category)
    layout = {
        "pyproject.toml": "pyproject.toml",
        "README.md": "README.md",
        f"{words['module']}/__init__.py": f"{category}_declaration.py",
        f"{words['module']}/combiner.py": f"{category}_combiner.py",
        "tests/test_combiner.py": f"{category}_test.py",
    }
    try:
        Path(name).mkdir()
    except FileExistsError:
        raise PluginError(f"{name} exists already, and nothing is overwritten.") from None
    for place, source in layout.items():
        text = (files(__package__) / "template" / f"{source}.in").read_text(encoding="utf-8")
        path = Path(name, place)
        path.parent.mkdir(exist_ok=True)
        path.write_text(Template(text).substitute(words), encoding="utf-8")
    Path(name, words["module"], "py.typed").touch()
    print(
        f"Wrote {name}/, with the {category} combiner {words['name']!r}. Next:\n"
        f"  pip install -e ./{name}\n"
        f"  kfc check {name}\n"
        f"Then make it yours in {name}/{words['module']}/combiner.py."
    )
    return 0


def _words(distribution: str, category: str) -> dict[str, str]:
    """Derive the names of the module, the combiner and its class, so that each can be used."""
    module = normalise(distribution).replace("-", "_")
    name = module.removeprefix("kfc_")
    reserved = {*keyword.kwlist, *sys.stdlib_module_names, "tests"}
    if not module.isidentifier() or module in reserved:
        module = f"kfc_{module}"
    others = [s for s in catalog.specs(CombinerSpec) if s.distribution != normalise(distribution)]
    taken = {spec.name for spec in others}
    while name in taken or name[0].isdigit() or _class_name(name) in dir(kfc_core):
        name = f"my_{name}"
    return {
        "distribution": distribution,
        "module": module,
        "name": name,
        "cls": _class_name(name),
        "category": category,
        "estimator": "KFCClassifier" if category == "classification" else "KFCRegressor",
        "api": str(API_VERSION),
    }


def _class_name(name: str) -> str:
    return name.title().replace("_", "").removesuffix("Combiner") + "Combiner"
