"""Declarations as plain data, for the command line and the docs."""

import inspect
from typing import Any

from kfc_core.registry.resolver import resolve
from kfc_core.registry.specs import CombinerSpec, Spec


def outline(spec: Spec) -> dict[str, Any]:
    """Return what a declaration says, without importing its target."""
    return {
        "name": spec.name,
        "kind": spec.kind,
        "distribution": spec.distribution,
        "categories": sorted(spec.categories),
        "summary": spec.summary,
        "target": str(spec.target),
        "api": spec.api,
        "params": {
            name: {"description": param.description, "accepted": param.accepted}
            for name, param in spec.params.items()
        },
    }


def details(spec: Spec) -> dict[str, Any]:
    """Import the target and add its defaults and, for a combiner, what it reads and offers."""
    record, defaults = outline(spec), spec.defaults()
    record["summary"] = spec.summary or (inspect.getdoc(spec.load()) or "").partition("\n")[0]
    required = {name for name, default in defaults.items() if default is inspect.Parameter.empty}
    for name, param in record["params"].items():
        param["default"] = "required" if name in required else repr(defaults.get(name))
    if isinstance(spec, CombinerSpec):
        name = f"{spec.distribution}:{spec.name}"
        params = {key: item for key, item in spec.examples[0].items() if key in required}
        made = [resolve(CombinerSpec, name, params, category=task) for task in record["categories"]]
        methods = ("predict", "predict_proba", "predict_quantiles", "partial_fit")
        reads = [combiner.reads for combiner in made if hasattr(combiner, "reads")]
        record["reads"] = list(dict.fromkeys(reads))
        record["learns"] = any(getattr(combiner, "requires_fit", True) for combiner in made)
        record["methods"] = [m for m in methods if any(hasattr(combiner, m) for combiner in made)]
    return record


def facts(record: dict[str, Any]) -> dict[str, str]:
    """Return the headline facts of ``details`` in words, by their captions."""
    words = {"Categories": ", ".join(record["categories"])}
    if "reads" in record:
        words["Reads"] = " or ".join(record["reads"])
        words["Learns"] = "yes" if record["learns"] else "no, by default"
        words["Methods"] = ", ".join(record["methods"])
    return words | {"Class": record["target"]}
