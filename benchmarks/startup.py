"""Start-up with 50 more plugins installed, beside ``import sklearn.ensemble``.

Writes 50 packages with ``kfc new`` and lays them out in a temporary folder as an installer would:
modules, bytecode and metadata. Each time is the least of three whole Python processes.
"""

import compileall
import contextlib
import io
import json
import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

from common.harness import report

from kfc_core.cli import main

PLUGINS = 50
BASELINE = "import sklearn.ensemble"
COMMANDS = {
    BASELINE: ["-c", BASELINE],
    "pass": ["-c", "pass"],
    "import kfc_core": ["-c", "import kfc_core"],
    "CombinerFactory.available()": ["-c", "import kfc_core; kfc_core.CombinerFactory.available()"],
    "kfc plugins": ["-m", "kfc_core", "plugins"],
    "kfc plugins --json": ["-m", "kfc_core", "plugins", "--json"],
}


def install_plugins(folder: Path) -> Path:
    site = folder / "site"
    for number in range(PLUGINS):
        name, module = f"kfc-trial{number}", f"kfc_trial{number}"
        with contextlib.chdir(folder), contextlib.redirect_stdout(io.StringIO()):
            main(["new", name])
        info = site / f"{module}-0.1.0.dist-info"
        info.mkdir(parents=True)
        readme = (folder / name / "README.md").read_text()
        head = f"Metadata-Version: 2.1\nName: {name}\nVersion: 0.1.0\n"
        (info / "METADATA").write_text(f"{head}\n{readme}")
        (info / "entry_points.txt").write_text(f"[kfc]\ntrial{number} = {module}\n")
        (folder / name / module).rename(site / module)
    compileall.compile_dir(site, quiet=1)
    return site


def measure(site: Path) -> list[dict[str, object]]:
    env = os.environ | {"PYTHONPATH": str(site), "OMP_NUM_THREADS": "1"}

    def python(args: list[str]) -> bytes:
        return subprocess.check_output([sys.executable, *args], env=env, cwd=site.parent)

    listed = json.loads(python(COMMANDS["kfc plugins --json"]))["combiners"]
    if sum(one["name"].startswith("trial") for one in listed) != PLUGINS:
        raise RuntimeError("The listing lacks some of the plugins.")

    def processor_time(args: list[str]) -> float:
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        python(args)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime

    times = {name: min(processor_time(args) for _ in range(3)) for name, args in COMMANDS.items()}
    return [
        {
            "process": f"`{name}`",
            "seconds": seconds,
            "share of the first": seconds / times[BASELINE],
        }
        for name, seconds in times.items()
    ]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        report("startup", measure(install_plugins(Path(temporary))))
