"""Run one benchmark: ``python benchmarks NAME [ARGS]``. Without a name, list them."""

import ast
import os
import runpy
import sys
from pathlib import Path

#: The libraries read these when they are imported. A benchmark that wants more threads asks.
THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "POLARS_MAX_THREADS")


def listing(scripts):
    """Return the usage, and the first line of each script, which is read and not imported."""
    lines = ["Usage: python benchmarks NAME [ARGS]", ""]
    for name, path in scripts.items():
        docstring = ast.get_docstring(ast.parse(path.read_text("utf-8")))
        lines.append(f"{name:<19}{docstring.splitlines()[0].replace('``', '')}")
    return "\n".join(lines)


def main():
    scripts = {path.stem: path for path in sorted(Path(__file__).parent.glob("[a-z]*.py"))}
    if sys.argv[1:] in ([], ["-h"], ["--help"]):
        print(listing(scripts))
        return
    name = sys.argv.pop(1)
    if name not in scripts:
        sys.exit(f"There is no benchmark {name!r}.\n\n{listing(scripts)}")
    os.environ.update(dict.fromkeys(THREAD_LIMITS, "1"))
    runpy.run_module(name, run_name="__main__", alter_sys=True)


if __name__ == "__main__":
    main()
