"""``kfc check``: run the conformance suite without pytest."""

from contextlib import nullcontext
from itertools import groupby
from pathlib import Path

import importlib_metadata

from kfc_core.testing.folder import from_source
from kfc_core.testing.suite import Check, checks_for


def run(plugin: str) -> int:
    path = Path(plugin)
    # A bare name means the installed distribution, though its folder often lies here too.
    folder = path.name != plugin or (
        path.is_dir() and not any(importlib_metadata.distributions(name=plugin))
    )
    with from_source(path) if folder else nullcontext(plugin) as distribution:
        return _report(distribution)


def _report(distribution: str) -> int:
    checks = checks_for(distribution)
    failed: set[Check] = set()
    skipped: set[Check] = set()
    for subject, group in groupby(checks, key=lambda check: check.subject):
        of_subject = list(group)
        for check in of_subject:
            if failed.intersection(check.needs):
                skipped.add(check)
            elif check.failure:
                failed.add(check)
                print(f"FAILED {check.failure}\n", flush=True)
        if not (failed | skipped).intersection(of_subject):
            print(f"ok     {subject}", flush=True)
    waiting = f" {len(skipped)} were skipped, as they depend on a failed one." if skipped else ""
    print(f"{len(checks) - len(failed | skipped)} of {len(checks)} checks passed.{waiting}")
    return 1 if failed else 0
