"""``kfc new``: write a complete plugin package from the files in ``template/``."""

import keyword
import re
import sys
from importlib.resources import files
from pathlib import Path
from string import Template

import kfc_core
from kfc_core.registry import catalog
from kfc_core.registry.discovery import CORE, normalise
from kfc_core.registry.specs import API_VERSION, KINDS, TASKS, PluginError

#: By kind: the end of its class's name, and the README's example of its use.
_KINDS = {
    "combiner": ("Combiner", '{estimator}(combiner="{name}")'),
    "tie rule": (
        "TieBreaker",
        'KFCClassifier(combiner="majority_vote", combiner_params={{"tie_break": "{name}"}})',
    ),
    "divergence": ("Divergence", '{estimator}(divergences=["euclidean", "{name}"])'),
    "local model": ("Model", '{estimator}(local_model="{name}")'),
}


def run(name: str, kind: str, category: str | None) -> int:
    kind = kind.replace("-", " ")
    if (
        category
        and (kind, category) != ("tie rule", TASKS[0])
        and kind in ("tie rule", "divergence")
    ):
        serves = TASKS[0] if kind == "tie rule" else "both tasks"
        raise PluginError(f"A {kind} serves {serves}. Leave out --category.")
    if category == "quantiles" and kind != "combiner":
        raise PluginError(
            f"Only a combiner serves quantiles. A {kind} serves {' or '.join(TASKS)}."
        )
    if not re.fullmatch(r"[A-Za-z0-9]([A-Za-z0-9._-]*[A-Za-z0-9])?", name):
        raise PluginError(
            f"{name!r} is not a valid distribution name. Use ASCII letters and digits, with '-', "
            "'_' or '.' between them, as in kfc-mine."
        )
    if normalise(name) == CORE:
        raise PluginError(f"{name!r} is the core's own name. Choose another, such as kfc-mine.")
    words = _words(name, kind, category or TASKS[0])
    module, file = words["module"], words["file"]
    folder = f"{words['category']}_{file}" if kind == "combiner" else file
    layout = {
        "pyproject.toml": "pyproject.toml",
        "README.md": "README.md",
        f"{module}/__init__.py": f"{folder}/declaration.py",
        f"{module}/{file}.py": f"{folder}/code.py",
        f"tests/test_{file}.py": f"{folder}/test.py",
    }
    try:
        Path(name).mkdir()
    except FileExistsError:
        raise PluginError(f"{name} exists already, and nothing is overwritten.") from None
    for place, source in layout.items():
        path = Path(name, place)
        path.parent.mkdir(exist_ok=True)
        path.write_text(Template(_template(source)).substitute(words), encoding="utf-8")
    Path(name, module, "py.typed").touch()
    print(
        f"Wrote {name}/, with the {kind} {words['name']!r}. Next:\n"
        f"  pip install -e ./{name}\n"
        f"  kfc check {name}\n"
        f"Then make it yours in {name}/{module}/{file}.py."
    )
    return 0


def _words(distribution: str, kind: str, category: str) -> dict[str, str]:
    """Derive the names of the module, the declaration and its class, so that each can be used."""
    module = normalise(distribution).replace("-", "_")
    name = module.removeprefix("kfc_")
    reserved = {*keyword.kwlist, *sys.stdlib_module_names, "tests"}
    if not module.isidentifier() or module in reserved:
        module = f"kfc_{module}"
    specs = catalog.specs(next(spec_type for spec_type in KINDS if spec_type.kind == kind))
    taken = {spec.name for spec in specs if spec.distribution != normalise(distribution)}
    suffix, use = _KINDS[kind]
    if category == "quantiles":
        use = 'CStep("{name}")  # fit(P, y, quantiles=levels), with P as (rows, members, levels)'
    while name in taken or name[0].isdigit() or hasattr(kfc_core, _class_name(name, suffix)):
        name = f"my_{name}"
    role = "Classifier" if category == "classification" else "Regressor"
    return {
        "distribution": distribution,
        "module": module,
        "file": kind.replace(" ", "_"),
        "name": name,
        "cls": _class_name(name, suffix),
        "kind": kind,
        "category": category,
        "role": role,
        "entry": "CStep" if category == "quantiles" else f"KFC{role}",
        "use": use.format(estimator=f"KFC{role}", name=name),
        "api": str(API_VERSION),
        "guard": Template(_template("guard.py")).substitute(distribution=distribution).strip(),
    }


def _class_name(name: str, suffix: str) -> str:
    return name.title().replace("_", "").removesuffix(suffix) + suffix


def _template(name: str) -> str:
    return (files(__package__) / "template" / f"{name}.in").read_text(encoding="utf-8")
