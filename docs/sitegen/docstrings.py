"""A griffe extension for the parts of numpydoc's style that would be shown wrongly."""

import re
from pathlib import Path
from typing import Any

import griffe

_SEE_ALSO = re.compile(r"(?<=^See Also\n--------\n).*?(?=\n\n|\Z)", re.S | re.M)
_ENTRY = re.compile(r"^(\w[\w., ]*?)(?: :(.*))?$", re.M)
#: Given ``name : {a, b}, optional``, griffe would show the first choice as the default.
_CHOICES = re.compile(r"(?<= : )\{(.*?)\}")
#: Given ``a, b`` above one description, griffe would show the first's type and default for both.
_SEVERAL = re.compile(r"^(\w+(?:, \w+)+)((?:\n {4}.*)+)", re.M)
_PAGES = Path(__file__).parents[2] / "build" / "docs" / "reference"


class NumpydocAsMarkdown(griffe.Extension):
    """Make a list of See Also, with a link for each name that has a page."""

    def __init__(self) -> None:
        self.paths = sorted(page.stem for page in _PAGES.glob("kfc_*.md"))

    def on_instance(self, *, obj: griffe.Object, **_: Any) -> None:
        if not obj.docstring:
            return

        def entry(match: re.Match[str]) -> str:
            names = ", ".join(self._link(name, obj.package.name) for name in match[1].split(", "))
            return f"- {names}:{match[2]}" if match[2] else f"- {names}"

        text = _SEE_ALSO.sub(lambda listed: _ENTRY.sub(entry, listed[0]), obj.docstring.value)
        text = _CHOICES.sub(lambda choices: choices[1].replace(", ", " or "), text)
        text = _SEVERAL.sub(lambda m: "\n".join(name + m[2] for name in m[1].split(", ")), text)
        obj.docstring.value = re.sub(r"::$", ":", text, flags=re.M)

    def _link(self, name: str, package: str) -> str:
        paths = [path for path in self.paths if f".{path}".endswith(f".{name}")]
        paths.sort(key=lambda path: not path.startswith(package))
        return f"[`{name}`][{paths[0]}]" if paths else f"`{name}`"
