"""The result of a benchmark: its scores, their summary, and what can be concluded."""

import csv
import textwrap
from collections.abc import Collection, Iterator
from os import PathLike

import numpy as np
import pandas as pd

from kfc_core.evaluation.bench.significance import ALPHA, holm, signed_ranks, wilcoxon
from kfc_core.registry.params import did_you_mean

BEST_MEMBER = "best single member"
AVERAGES = {"classification": "soft_vote", "regression": "mean"}
#: Losses whose ratio is 1 to this many decimals are tied: they differ by rounding.
_DECIMALS = 9


class Benchmark:
    """The scores of combiners on many tables, from `benchmark_combiners`. Print it for a report.

    Classification has the metrics ``log_loss`` and ``error_rate``, and regression ``rmse`` and
    ``mae``. The row "best single member" is the member with the least out-of-fold loss.

    Parameters
    ----------
    scores : DataFrame
        A row per ``table``, ``task``, ``metric`` and ``combiner``, with the test ``loss``, its
        ``ratio`` to the best single member's, the ``seconds`` to fit and predict, and the ``error``
        if it failed. A combiner without probabilities has no ``log_loss``.
    baseline : str, optional
        The row against which wins and losses are counted. In a task that lacks it, and by default,
        that is the plain average: ``soft_vote`` or ``mean``.
    """

    def __init__(self, scores: pd.DataFrame, baseline: str | None = None) -> None:
        self.scores = scores
        self.baseline = baseline

    @property
    def metrics(self) -> list[str]:
        """The metrics that have scores."""
        return self.scores.sort_values("task", kind="stable")["metric"].unique().tolist()

    def ranks(self, metric: str) -> pd.DataFrame:
        """Return each combiner's rank on each table, (tables, combiners). A failure ranks last."""
        return self._log_ratios(metric).rank(axis=1)

    def summary(self, metric: str) -> pd.DataFrame:
        """Return a row per combiner for one metric, the best mean rank first.

        Returns
        -------
        DataFrame
            ``rank`` is the mean rank. ``ratio`` is the geometric mean of the loss over the best
            single member's, and ``worst_ratio`` the largest, on ``worst_table``. ``wins``, ``ties``
            and ``losses`` are against the baseline, and ``p`` is from Wilcoxon's signed-rank test
            of them, with Holm's correction. ``seconds`` is the mean per table. The tables on which
            it ``failed`` count as losses and as last ranks, and are left out of the ratios.
        """
        logs, rows = self._log_ratios(metric), self._rows(metric)
        finite = logs.where(np.isfinite(logs))
        table = pd.DataFrame({"rank": self.ranks(metric).mean(), "ratio": np.exp(finite.mean())})
        gaps = self._gaps(metric)
        table["wins"] = (gaps < 0).sum()
        table["ties"] = (gaps == 0).sum()
        table["losses"] = (gaps > 0).sum()
        others = gaps.columns.drop(self._baseline(metric))
        p_values = np.array([wilcoxon(gaps[name].to_numpy()) for name in others])
        table["p"] = pd.Series(holm(p_values), others)
        table["worst_ratio"] = np.exp(finite.max())
        table["worst_table"] = finite.dropna(axis=1, how="all").idxmax()
        table["seconds"] = rows.groupby("combiner")["seconds"].mean()
        table["failed"] = finite.isna().sum()
        return table.sort_values(["rank", "ratio"], kind="stable")

    def verdict(self, combiner: str) -> str:
        """Say in words, for each metric, what a combiner's row of `summary` shows."""
        known = self.scores["combiner"].unique().tolist()
        if combiner not in known:
            raise ValueError(f"{combiner!r} was not scored.{did_you_mean(combiner, known)}")
        metrics = [name for name in self.metrics if combiner in self._log_ratios(name)]
        return "\n".join(self._verdict(combiner, metric) for metric in metrics)

    def to_csv(self, path: str | PathLike[str]) -> None:
        """Write ``scores``. Text that a spreadsheet would run as a formula gets a leading quote."""
        table = self.scores.copy()
        for column in ("table", "combiner", "error"):
            text = table[column].map(str, na_action="ignore").astype("string")
            table[column] = text.str.replace(r"^(?=\s*[=+@-]|[\t\r])", "'", regex=True)
        table.to_csv(path, index=False, quoting=csv.QUOTE_NONNUMERIC)

    def to_string(self, mark: Collection[str] = ()) -> str:
        """Return the report, with an arrow at the rows of the combiners in ``mark``."""
        tables = [self._text(metric, mark) for metric in self.metrics]
        return "\n\n".join([*tables, *self._failures(), _LEGEND])

    __repr__ = to_string

    def _rows(self, metric: str) -> pd.DataFrame:
        if metric not in self.metrics:
            raise ValueError(f"metric must be one of {self.metrics}, got {metric!r}.")
        return self.scores[self.scores["metric"] == metric]

    def _log_ratios(self, metric: str) -> pd.DataFrame:
        """Return (tables, combiners), infinite where one failed or could not be scored."""
        rows = self._rows(metric)
        ratios = rows.set_index(["table", "combiner"])["ratio"].unstack(sort=False)
        scored = ratios.notna().any()
        if metric == "log_loss":  # one that never answered may have no probabilities at all
            ratios = ratios.loc[:, scored]
        return np.log(ratios).round(_DECIMALS).fillna(np.inf)

    def _baseline(self, metric: str) -> str:
        average = AVERAGES[self._rows(metric)["task"].iloc[0]]
        scored = self._log_ratios(metric).columns
        return next(
            name for name in (self.baseline, average, BEST_MEMBER) if name and name in scored
        )

    def _gaps(self, metric: str) -> pd.DataFrame:
        """Return the log ratios less the baseline's. Two failures are a tie."""
        logs = self._log_ratios(metric)
        return logs.sub(logs[self._baseline(metric)], axis=0).fillna(0)

    def _verdict(self, name: str, metric: str) -> str:
        table, gaps, baseline = self.summary(metric), self._gaps(metric), self._baseline(metric)
        row = table.loc[name]
        place = 1 + (table["rank"] < row["rank"]).sum()
        opening = f"By {metric}, {name} ranks {place} of {len(table)}"
        if name == baseline:
            return f"{opening}. It is the baseline."
        if row["p"] < ALPHA:
            better = signed_ranks(gaps[name].to_numpy()).sum() < 0
            finding = f"it is {'better' if better else 'worse'} beyond noise"
        elif 2.0 ** (1 - len(gaps)) * (len(table) - 1) >= ALPHA:  # the least p that the test gives
            finding = f"that is within noise, as any result on {_tables(len(gaps))} would be"
        else:
            finding = "that is within noise"
        return (
            f"{opening}. Against the baseline, {baseline}, it won {row['wins']}, tied "
            f"{row['ties']} and lost {row['losses']}: {finding} (p = {row['p']:.3f})."
        )

    def _text(self, metric: str, mark: Collection[str]) -> str:
        table, rows = self.summary(metric), self._rows(metric)
        record = table[["wins", "ties", "losses"]].astype(str).agg("-".join, axis=1)
        worst = zip(table["worst_ratio"], table["worst_table"], strict=True)
        shown = {
            "rank": table["rank"].map("{:.1f}".format),
            "ratio": table["ratio"].map("{:.3f}".format, na_action="ignore"),
            "won-tied-lost": record,
            "p": table["p"].map("{:.3f}".format, na_action="ignore"),
            "worst table": [f"{name} {ratio:.2f}" if ratio > 0 else "" for ratio, name in worst],
            "seconds": table["seconds"].map("{:.3f}".format, na_action="ignore"),
        }
        if table["failed"].any():
            shown["failed"] = table["failed"]
        task, count = rows["task"].iloc[0].capitalize(), _tables(rows["table"].nunique())
        title = f"{task}, {metric}, on {count}. The baseline is {self._baseline(metric)}."
        frame = pd.DataFrame(shown).rename(index={name: f"{name} <--" for name in mark})
        return f"{title}\n{frame.rename_axis(None).to_string(na_rep='')}"

    def _failures(self) -> Iterator[str]:
        failed = self.scores.dropna(subset="error").drop_duplicates(["table", "combiner"])
        for name, rows in failed.groupby("combiner"):
            table, error = rows.iloc[0][["table", "error"]]
            yield f"{name} failed on {_tables(len(rows))}. On {table}: {error}"


def _tables(count: int) -> str:
    return f"{count} table{'s' * (count != 1)}"


_LEGEND = textwrap.fill(
    "rank: the mean over the tables; a failure ranks last. ratio: the loss over the best single "
    "member's, as a geometric mean. won-tied-lost and p: against the baseline, by Wilcoxon's test "
    "with Holm's correction. seconds: per table.",
    width=100,
)
