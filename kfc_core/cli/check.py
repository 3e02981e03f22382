"""``kfc check``: run the conformance suite without pytest."""

import traceback
from itertools import groupby

from kfc_core.testing.suite import checks_for


def run(distribution: str) -> int:
    checks, failed = checks_for(distribution), 0
    for subject, group in groupby(checks, key=lambda check: check.subject):
        failed_before = failed
        for check in group:
            try:
                check()
            except AssertionError as error:
                failed += 1
                print(f"FAILED {error}{_place(error.__cause__)}\n", flush=True)
        if failed == failed_before:
            print(f"ok     {subject}", flush=True)
    print(f"{len(checks) - failed} of {len(checks)} checks passed.")
    return 1 if failed else 0


def _place(cause: BaseException | None) -> str:
    """Say where a crash happened; a failed check has said enough."""
    if cause is None or isinstance(cause, AssertionError):
        return ""
    return "\nRaised at:\n" + "".join(traceback.format_tb(cause.__traceback__, -3)).rstrip()
