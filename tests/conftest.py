"""Fixtures that really install plugins, with no index, outside the environment under test."""

import os
import shlex
import site
import subprocess
import sys
import sysconfig
import textwrap
import venv
import zipfile

import pytest
from uv import find_uv_bin

from kfc_core.registry import catalog
from kfc_core.testing import add_plugin, core_only  # noqa: F401

OFFLINE = ["--offline", "--no-index", "--no-deps", "--no-build-isolation", "--no-cache"]


def _uv_pip(python, *args, cwd=None):
    options = OFFLINE if args[0] == "install" else []
    command = [find_uv_bin(), "--no-config", "pip", *args, "--python", python, *options]
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done


def _wheel(folder, name, modules):
    """Write a wheel from {module: source}. The first module is its entry point."""
    stem = f"{name.replace('-', '_')}-1.0"
    contents = {f"{module}.py": textwrap.dedent(source) for module, source in modules.items()}
    contents |= {
        f"{stem}.dist-info/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n",
        f"{stem}.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{stem}.dist-info/entry_points.txt": f"[kfc]\nmain = {next(iter(modules))}\n",
    }
    record = f"{stem}.dist-info/RECORD"
    contents[record] = "".join(f"{path},,\n" for path in [*contents, record])
    path = folder / f"{stem}-py3-none-any.whl"
    with zipfile.ZipFile(path, "w") as archive:
        for place, text in contents.items():
            archive.writestr(place, text)
    return path


@pytest.fixture(scope="session")
def install(tmp_path_factory):
    """Give ``install({distribution: {module: source}})``, which returns a new site folder."""

    def into_new_folder(distributions):
        folder = tmp_path_factory.mktemp("plugins")
        wheels = [_wheel(folder, name, modules) for name, modules in distributions.items()]
        _uv_pip(sys.executable, "install", "--target", folder / "site", *wheels)
        return folder / "site"

    return into_new_folder


@pytest.fixture
def on_path(monkeypatch):
    """Give ``on_path(*folders)``: discovery then starts afresh, with them first on the path."""
    added = []

    def put(*folders):
        for folder in reversed(folders):
            monkeypatch.syspath_prepend(folder)
        added.extend(folders)
        catalog._installed.cache_clear()

    yield put
    catalog._installed.cache_clear()
    for folder in added:
        for module in folder.glob("*.py"):
            sys.modules.pop(module.stem, None)


class Environment:
    """A virtual environment that sees this one's packages, and keeps its installs to itself."""

    def __init__(self, folder):
        self.folder = folder
        paths = sysconfig.get_paths("venv", {"base": folder / "env", "platbase": folder / "env"})
        venv.create(folder / "env", symlinks=os.name != "nt")
        self.python = os.path.join(paths["scripts"], os.path.basename(sys.executable))
        with open(os.path.join(paths["purelib"], "outer.pth"), "w") as file:
            file.writelines(
                f"import site; site.addsitedir({p!r})\n" for p in site.getsitepackages()
            )

    def run(self, line, *more):
        """Run a ``pip``, ``kfc``, ``pytest`` or ``python`` command, and return what it prints."""
        program, *args = *shlex.split(line), *map(str, more)
        if program == "pip":
            return _uv_pip(self.python, *args, cwd=self.folder).stdout
        start = {"kfc": ["-m", "kfc_core"], "pytest": ["-m", "pytest"], "python": []}[program]
        command = [self.python, *start, *args]
        env = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        done = subprocess.run(command, cwd=self.folder, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout


@pytest.fixture
def environment(tmp_path):
    return Environment(tmp_path)
