"""The help of every installed combiner, as a page of the reference."""

import re
from collections.abc import Iterator
from typing import Any

from kfc_core import CombinerSpec
from kfc_core.registry import catalog
from kfc_core.registry.descriptions import details, facts


def page() -> str:
    """Return the page as Markdown."""
    specs = sorted(catalog.specs(CombinerSpec), key=lambda spec: (spec.name, spec.distribution))
    lines = [
        "# Combiners by name\n",
        "This page is made from the plugins' declarations, as is the output of "
        "`kfc plugins NAME`.\n",
        *(line for spec in specs for line in _section(details(spec))),
    ]
    return "\n".join(lines)


def _section(record: dict[str, Any]) -> Iterator[str]:
    yield f"## {_text(record['name'])} ({_text(record['distribution'])})\n"
    yield f"{_text(record['summary'])}\n"
    yield from (f"- **{caption}:** {_text(words)}" for caption, words in facts(record).items())
    if record["params"]:
        yield "\n| parameter | default | accepts | meaning |\n|-|-|-|-|"
    for name, param in record["params"].items():
        cells = (name, param["default"], param["accepted"], param["description"])
        yield f"| {' | '.join(map(_text, cells))} |"
    yield ""


def _text(words: str) -> str:
    """Keep an author's words from being read as Markdown or HTML."""
    marks = r"[&<>|*`\[\]{}\\#]|(?<![^\W_])_|_(?![^\W_])"  # an underscore inside a word is safe
    return re.sub(marks, lambda mark: f"&#{ord(mark[0])};", " ".join(words.split()))
