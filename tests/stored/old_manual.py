"""Run the examples in a release's checkout on today's code: python old_manual.py CHECKOUT

With --install, the plugin tutorial and the example plugin run too. The tutorial installs a package,
so use a throwaway environment that has the release's examples/kfc-robust.
"""

import os
import re
import runpy
import subprocess
import sys
import tempfile
import traceback
from contextlib import chdir, redirect_stdout
from io import StringIO
from pathlib import Path

from upgrades import UPGRADES

from kfc_core.registry import catalog

CHANGELOG = Path(__file__).parents[2] / "CHANGELOG.md"
TUTORIAL = "docs/writing-a-plugin.md"


def upgraded(checkout, name):
    text = (checkout / name).read_text(encoding="utf-8")
    changelog = " ".join(CHANGELOG.read_text(encoding="utf-8").split())
    for page, then, now, step in UPGRADES:
        if page == name and then in text:
            assert step in changelog, f"the changelog lacks the upgrade step {step!r}"
            text = text.replace(then, now)
    return text


def run(checkout, name):
    code = upgraded(checkout, name)
    if name.endswith(".md"):
        code = "".join(re.findall(r"^```python\n(.*?)^```", code, re.S | re.M))
    elif not Path("data").exists():
        Path("data").symlink_to(checkout / "examples" / "data")
    Path("page.py").write_text(code, encoding="utf-8")
    with catalog.replaced(catalog.plugins()), redirect_stdout(StringIO()):
        runpy.run_path("page.py", run_name="__main__")


def follow_tutorial(checkout, name):
    script, page = "", upgraded(checkout, name)
    for language, file, block in re.findall(r'```(\w+)(?: title="(.*?)")?\n(.*?)```', page, re.S):
        if file:
            Path(file).write_text(block)
        elif language == "bash":
            subprocess.run(["bash", "-ec", block], check=True, stdout=subprocess.DEVNULL)
        else:
            script += block
    subprocess.run([sys.executable, "-c", script], check=True)


def main(checkout, install):
    os.environ["MPLBACKEND"] = "Agg"
    patterns = ["README.md", "docs/**/*.md", "plugins/*/README.md", "examples/*.py"]
    patterns += ["examples/kfc-robust/use.py"] * install
    names = [p.relative_to(checkout).as_posix() for one in patterns for p in checkout.glob(one)]
    names = sorted(name for name in names if install or name != TUTORIAL)
    failed = []
    for name in names:
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            try:
                (follow_tutorial if name == TUTORIAL else run)(checkout, name)
            except Exception:
                failed.append(name)
                print(f"FAILED {name}\n{traceback.format_exc()}")
    print(f"{len(names) - len(failed)} of {len(names)} pages and scripts run.", *failed)
    return bool(failed) or not names


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]).resolve(), "--install" in sys.argv))
