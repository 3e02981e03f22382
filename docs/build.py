"""Build the site into ``site/``. The pages are first completed in ``build/docs``."""

import argparse
import contextlib
import shutil
import subprocess
import sys
import tempfile

import matplotlib
from sitegen import combiners, diagrams, outputs, reference

DOCS, STAGE = outputs.ROOT / "docs", outputs.ROOT / "build" / "docs"


def stage() -> None:
    """Copy the pages, with the output of their code, and write the reference."""
    diagrams.refresh()
    shutil.rmtree(STAGE, ignore_errors=True)
    sources = shutil.ignore_patterns("*.py", "*.toml", "sitegen", "__pycache__")
    shutil.copytree(DOCS, STAGE, ignore=sources)
    for page in sorted(DOCS.rglob("*.md")):
        copy = STAGE / page.relative_to(DOCS)
        copy.write_text(outputs.with_outputs(page, copy.parent), encoding="utf-8")
    (STAGE / "reference").mkdir()
    for name, text in [("combiners.md", combiners.page()), *reference.pages()]:
        (STAGE / "reference" / name).write_text(text, encoding="utf-8")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--serve", action="store_true", help="serve the site on this computer")
    parser.add_argument("--readme", action="store_true", help="only refresh the README's output")
    options = parser.parse_args()
    matplotlib.use("Agg")
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):  # pages write files
        if options.readme:
            outputs.refresh_readme()
            sys.exit()
        stage()
    command = ["serve"] if options.serve else ["build", "--clean", "--strict"]
    sys.exit(subprocess.call([sys.executable, "-m", "zensical", *command], cwd=outputs.ROOT))
