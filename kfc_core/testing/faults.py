"""How a check fails, and how its failure is told: the cause, the author's line, and the remedy."""

import contextlib
import inspect
import traceback
from collections.abc import Collection
from typing import Any


class Fault(AssertionError):
    """A failed check. ``fix`` replaces the check's usual remedy, and ``place`` says where it is."""

    def __init__(self, fault: str, fix: str | None = None, place: str = "") -> None:
        super().__init__(fault)
        self.fix, self.place = fix, place


def require(condition: Any, fault: str, fix: str | None = None) -> None:
    """Fail a check unless the condition holds.

    Parameters
    ----------
    condition : bool
        What must hold.
    fault : str
        What was seen.
    fix : str, optional
        What to do about it, in place of the check's general remedy.
    """
    if not condition:
        raise Fault(fault, fix)


def line_of(item: Any, holding: str = "") -> str:
    """Return the first line of a class, function or module that holds this text, with its place."""
    with contextlib.suppress(OSError, TypeError):
        lines, start = inspect.getsourcelines(item)
        for number, line in enumerate(lines, start=max(start, 1)):
            if holding in line and not line.lstrip().startswith("@"):
                return f"{inspect.getsourcefile(item)}:{number}\n    {line.strip()}"
    return ""


def raised_at(error: BaseException | None, packages: Collection[str]) -> str:
    """Return the last line in these packages through which an error or its causes passed."""
    place = ""
    while error is not None:
        for frame, number in traceback.walk_tb(error.__traceback__):
            if str(frame.f_globals.get("__name__")).partition(".")[0] in packages:
                summary = traceback.FrameSummary(frame.f_code.co_filename, number, "")
                place = f"{summary.filename}:{number}\n    {summary.line}"
        if isinstance(error, SyntaxError) and error.filename:
            place = f"{error.filename}:{error.lineno}\n    {(error.text or '').strip()}"
        error = error.__cause__
    return place
