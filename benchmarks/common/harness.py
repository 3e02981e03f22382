"""Timing, memory and reports, shared by the benchmarks.

Each benchmark writes its table to ``results/``, which the docs include.
"""

import time
import tracemalloc
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd
from threadpoolctl import threadpool_limits

RESULTS = Path(__file__).parents[1] / "results"


def timed(job: Callable[[], Any], budget: float = 1.0, wall: bool = False) -> tuple[float, Any]:
    """Return the least processor time of ``job`` in seconds, and its result.

    It runs at least once, and again, up to 25 times, until ``budget`` seconds are spent. A job
    with several threads or processes needs the ``wall`` time, which other programs disturb.
    """
    clock = time.perf_counter if wall else time.process_time
    times: list[float] = []
    with threadpool_limits(1):
        while not times or (sum(times) < budget and len(times) < 25):
            start = clock()
            result = job()
            times.append(clock() - start)
    return min(times), result


def peak_megabytes(job: Callable[[], Any]) -> float:
    """Return the most memory that ``job`` holds at once, as Python and numpy allocate it."""
    tracemalloc.start()
    try:
        with threadpool_limits(1):
            job()
        return tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return "" if pd.isna(value) else f"{value:,.0f}" if abs(value) >= 1000 else f"{value:z.4g}"
    return "" if value is None else str(value)


def report(name: str, rows: Any) -> None:
    """Print rows (dicts or a frame) as a Markdown table, and save it as ``results/NAME.md``."""
    frame = pd.DataFrame(rows)
    lines = [list(frame.columns), ["-"] * frame.shape[1], *frame.itertuples(index=False)]
    table = "".join(f"| {' | '.join(map(_cell, line))} |\n" for line in lines)
    print(f"\n{name}\n{table}")
    RESULTS.mkdir(exist_ok=True)
    (RESULTS / f"{name}.md").write_text(table, encoding="utf-8")
