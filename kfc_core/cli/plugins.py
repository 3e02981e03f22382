"""``kfc plugins``: list the declarations, or show the help of one name."""

import contextlib
import json
import sys
import textwrap
from collections.abc import Iterator
from typing import Any

from kfc_core.registry import catalog
from kfc_core.registry.descriptions import details, facts, outline
from kfc_core.registry.specs import KINDS, PluginError


def run(name: str | None, as_json: bool) -> int:
    with contextlib.redirect_stdout(sys.stderr):  # what a plugin prints must not spoil the JSON
        found: Any = _everything() if name is None else _named(name)
    if as_json:
        print(json.dumps(found, indent=2))
    else:
        print("\n\n".join(_listing(found) if name is None else map(_help, found)))
    return 0


def _everything() -> dict[str, list[dict[str, Any]]]:
    found = {
        kind.hook.removeprefix("kfc_"): [
            outline(spec) | {"clashes": [other.distribution for other in catalog.rivals(spec)]}
            for spec in sorted(catalog.specs(kind), key=lambda spec: spec.name)
        ]
        for kind in KINDS
    }
    broken = [plugin for plugin in catalog.plugins() if plugin.error]
    return found | {"broken": [{"distribution": p.distribution, "error": p.error} for p in broken]}


def _named(name: str) -> list[dict[str, Any]]:
    found = [spec for kind in KINDS for spec in catalog.named(kind, name)]
    if not found:
        known = sorted({offered for kind in KINDS for offered in catalog.names(kind)})
        raise PluginError(catalog.explain_unknown("name", name, known))
    return [details(spec) for spec in found]


def _listing(found: dict[str, list[dict[str, Any]]]) -> Iterator[str]:
    for key, records in found.items():
        if records and key != "broken":
            rows = [[f"{records[0]['kind'].upper()}S", "DISTRIBUTION", "CATEGORIES", "PARAMETERS"]]
            rows += [
                [r["name"], r["distribution"], ", ".join(r["categories"]), ", ".join(r["params"])]
                for r in records
            ]
            widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
            lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
            lines += [
                f"Clash: {', '.join(r['clashes'])} also offers {r['name']!r}. "
                f"For this one write '{r['distribution']}:{r['name']}'."
                for r in records
                if r["clashes"]
            ]
            yield "\n".join(lines)
    if found["broken"]:
        yield "\n".join(
            ["BROKEN", *(f"{p['distribution']}: {p['error']}" for p in found["broken"])]
        )
    yield "For the help of one name: kfc plugins NAME"


def _help(record: dict[str, Any]) -> str:
    lines = [f"{record['name']}: a {record['kind']} from {record['distribution']}"]
    lines += [record["summary"], ""]
    lines += [f"{caption + ':':12}{words}" for caption, words in facts(record).items()]
    lines.append("Parameters:" if record["params"] else "Parameters: none")
    for name, param in record["params"].items():
        lines.append(f"  {name}: {param['accepted']} (default: {param['default']})")
        lines += [f"      {line}" for line in textwrap.wrap(param["description"], 80)]
    return "\n".join(lines)
