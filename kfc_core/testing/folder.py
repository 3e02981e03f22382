"""Make a plugin's source folder visible as if it were installed, for the length of a check."""

import contextlib
import sys
import tempfile
import tomllib
from collections.abc import Iterator
from pathlib import Path

from kfc_core.registry import catalog
from kfc_core.registry.discovery import discover, normalise
from kfc_core.registry.specs import PluginError
from kfc_core.testing.worker import forget_worker


@contextlib.contextmanager
def from_source(folder: Path) -> Iterator[str]:
    """Yield the distribution's name. The folder's code shadows any installed copy."""
    try:
        project = tomllib.loads((folder / "pyproject.toml").read_text(encoding="utf-8"))["project"]
        name = normalise(project["name"])
    except (OSError, KeyError, tomllib.TOMLDecodeError) as error:
        raise PluginError(
            f"{folder} needs a pyproject.toml with a [project] name ({type(error).__name__}: "
            f"{error}). Give the plugin's folder, or the name of an installed distribution."
        ) from None
    points = "".join(
        f"[{group}]\n" + "".join(f"{key} = {module}\n" for key, module in listed.items())
        for group, listed in project.get("entry-points", {}).items()
    )
    with tempfile.TemporaryDirectory() as site:
        (record := Path(site, f"{name.replace('-', '_')}-0.dist-info")).mkdir()
        (record / "METADATA").write_text(f"Name: {name}\nVersion: 0\n", encoding="utf-8")
        (record / "entry_points.txt").write_text(points, encoding="utf-8")
        before = list(sys.path)
        sys.path[:0] = [site, str(folder.resolve() / "src"), str(folder.resolve())]
        try:
            with catalog.replaced(discover()):
                yield name
        finally:
            sys.path[:] = before
            forget_worker()
