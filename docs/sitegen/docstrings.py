"""A griffe extension for the parts of numpydoc's style that would be shown wrongly."""

import re
from pathlib import Path
from typing import Any

import griffe

_SEE_ALSO = re.compile(r"(?<=^See Also\n--------\n).*?(?=\n\n|\Z)", re.S | re.M)
_ENTRY = re.compile(r"^(\w[\w., ]*?)(?: :(.*))?$", re.M)
#: Given ``name : {a, b}, optional``, griffe would show the first choice as the default.
_CHOICES = re.compile(r"(?<= : )\{(.*?)\}")
#: Given ``a, b`` above one description, griffe would repeat it, with the first's default for both.
#: It does not split them at an en space.
_SEVERAL = re.compile(r"^\w+(?:, \w+)+(?= : |\n {4})", re.M)
#: Griffe would read ``array-like`` or ``a, b or c`` as Python. An invisible mark prevents that.
_TYPE = re.compile(r"^(\w[\w, ]* : )(.+?)(?=, default|, optional|$)", re.M)
_TABLE = re.compile(r"^=+(?: +=+)+\n(.*)\n[= ]+\n((?:.+\n)+?)[= ]+$", re.M)
_NAME = re.compile(r"(?<!`)`(\w+)`(?!`)")
_PAGES = Path(__file__).parents[2] / "build" / "docs" / "reference"


class NumpydocAsMarkdown(griffe.Extension):
    """Write See Also as a list and tables in Markdown, and link each name that has a page."""

    def __init__(self) -> None:
        self.paths = sorted(page.stem for page in _PAGES.glob("kfc_*.md"))

    def on_instance(self, *, obj: griffe.Object, **_: Any) -> None:
        if not obj.docstring:
            return

        def entry(match: re.Match[str]) -> str:
            names = ", ".join(self._link(name, obj.package.name) for name in match[1].split(", "))
            return f"- {names}:{match[2]}" if match[2] else f"- {names}"

        text = _NAME.sub(lambda name: self._link(name[1], obj.package.name), obj.docstring.value)
        text = _SEE_ALSO.sub(lambda listed: _ENTRY.sub(entry, listed[0]), text)
        text = _CHOICES.sub(lambda choices: choices[1].replace(", ", " or "), text)
        text = _TYPE.sub(_type_as_words, text)
        text = _SEVERAL.sub(lambda names: names[0].replace(" ", "\N{EN SPACE}"), text)
        text = _TABLE.sub(_markdown_table, text)
        obj.docstring.value = re.sub(r"::$", ":", text, flags=re.M)

    def _link(self, name: str, package: str) -> str:
        paths = [path for path in self.paths if f".{path}".endswith(f".{name}")]
        paths.sort(key=lambda path: not path.startswith(package))
        return f"[`{name}`][{paths[0]}]" if paths else f"`{name}`"


def _type_as_words(match: re.Match[str]) -> str:
    return match[0] + "\N{WORD JOINER}" if re.search("[-,]", match[2]) else match[0]


def _markdown_table(match: re.Match[str]) -> str:
    header, *rows = (re.split(" {2,}", line) for line in [match[1], *match[2].splitlines()])
    return "\n".join(f"| {' | '.join(cells)} |" for cells in [header, ["-"] * len(header), *rows])
