"""``kfc bench``: score every installed combiner on the suite, and judge the named ones."""

import textwrap
import warnings
from pathlib import Path

from kfc_core.evaluation.bench.run import benchmark_combiners, cache_folder, tasks_of
from kfc_core.evaluation.bench.suite import has_extra
from kfc_core.registry import catalog
from kfc_core.registry.discovery import normalise
from kfc_core.registry.specs import TASKS, CombinerSpec, PluginError


def run(
    names: list[str], baseline: str | None, csv: Path | None, cache: Path | None, jobs: int | None
) -> int:
    rows = list(dict.fromkeys(row for name in names for row in _rows(name)))
    tasks = {task for row in rows for task in tasks_of(row)}
    if csv is not None and not csv.parent.is_dir():
        raise PluginError(f"The folder of {csv} does not exist.")
    with warnings.catch_warnings(action="ignore"):  # of many combiners, on many tables
        result = benchmark_combiners(
            task=tasks.pop() if len(tasks) == 1 else None,
            baseline=baseline,
            cache=cache or True,
            rescore=rows,
            n_jobs=jobs,
            verbose=True,
        )
    print(result.to_string(mark=rows), end="\n\n")
    print(f"The members' predictions and the scores are kept in {cache_folder(cache or True)}.")
    if not has_extra():
        print('For 20 more tables, and boosters, run this in the checkout: pip install ".[bench]"')
    for row in rows:
        for sentence in result.verdict(row).splitlines():
            print(f"\n{textwrap.fill(sentence, 100, break_on_hyphens=False)}")
    if rows and baseline is None:
        print("\nTo test against another row, such as the best one, add --baseline NAME.")
    if csv is not None:
        result.to_csv(csv)
    return int(result.scores.dropna(subset="error")["combiner"].isin(rows).any())


def _rows(name: str) -> list[str]:
    """Return the report's names for a combiner, or for all those of a distribution."""
    specs = catalog.named(CombinerSpec, name) or [
        spec for spec in catalog.specs(CombinerSpec) if spec.distribution == normalise(name)
    ]
    specs = specs or [catalog.find(CombinerSpec, name)]
    rows = [catalog.distinct_name(spec) for spec in specs if set(TASKS) & set(spec.categories)]
    if not rows:
        raise PluginError(f"{name!r} has no combiner for classification or regression.")
    return rows
