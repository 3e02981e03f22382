"""The command ``kfc``. Each subcommand is a module with a ``run``, imported only when chosen."""

import argparse
import importlib
import io
import sys
from collections.abc import Sequence
from pathlib import Path

from kfc_core import __version__
from kfc_core.registry.specs import CATEGORIES, TASKS, PluginError


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="kfc", description="List, write, check and score plugins."
    )
    parser.add_argument("--version", action="version", version=f"kfc-core {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)

    def command(name: str, summary: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=summary, description=summary)

    plugins = command("plugins", "List what is installed, or show the help of one name.")
    plugins.add_argument("name", nargs="?", metavar="NAME", help="a name, or distribution:name")
    plugins.add_argument("--json", action="store_true", dest="as_json", help="print JSON")
    command("demo", "Show the KFC model, a few combiners and a tie, on real data.")
    new = command("new", "Write a complete plugin package into a new folder.")
    new.add_argument("name", metavar="NAME", help="the distribution's name, such as kfc-mine")
    kinds = ("combiner", "tie-rule", "divergence", "local-model")
    new.add_argument("--kind", choices=kinds, default=kinds[0], help="default: %(default)s")
    new.add_argument(
        "--category",
        choices=CATEGORIES,
        help=f"of a combiner or a local model; default: {TASKS[0]}",
    )
    check = command("check", "Run the conformance suite on a plugin.")
    check.add_argument("plugin", metavar="PLUGIN", help="an installed distribution, or ./FOLDER")
    bench = command("bench", "Score every installed combiner on a suite of real tables.")
    bench.add_argument(
        "names", nargs="*", metavar="NAME", help="a combiner or a distribution to give a verdict on"
    )
    bench.add_argument("--baseline", metavar="NAME", help="default: soft_vote or mean")
    bench.add_argument("--csv", type=Path, metavar="FILE", help="write the scores of each table")
    bench.add_argument("--cache", type=Path, metavar="FOLDER", help="default: your cache folder")
    bench.add_argument("--jobs", type=int, metavar="N", help="tables to run at once")
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line, and return its exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        # As on stderr, a sign that the console's encoding lacks is printed as an escape.
        sys.stdout.reconfigure(errors="backslashreplace")
    options = vars(_parser().parse_args(argv))
    command = options.pop("command")
    try:
        return importlib.import_module(f"{__name__}.{command}").run(**options)
    except (PluginError, OSError) as error:
        print(f"kfc {command}: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print(f"kfc {command}: interrupted.", file=sys.stderr)
        return 130
