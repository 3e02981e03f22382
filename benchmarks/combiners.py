"""Every installed combiner on the suite of ``kfc bench``. It needs the extra ``bench``."""

from common.harness import report
from threadpoolctl import threadpool_limits

from kfc_core import benchmark_combiners

METRICS = {"classification": ("log_loss", "error_rate"), "regression": ("rmse", "mae")}


def rows(result, first, second):
    other = result.summary(second)
    for name, row in result.summary(first).iterrows():
        yield {
            "combiner": name,
            f"{first}: mean rank": f"{row['rank']:.1f}",
            "over the best member's": f"{row['ratio']:.3f}",
            "worst table": f"{row['worst_ratio']:.2f}",
            "won-tied-lost against the average": "{wins}-{ties}-{losses}".format(**row),
            "p": round(row["p"], 3),
            f"{second}: mean rank": f"{other.loc[name, 'rank']:.1f}",
            "seconds": round(row["seconds"], 3),
        }


if __name__ == "__main__":
    with threadpool_limits(1):
        result = benchmark_combiners(verbose=True)
    assert result.scores["error"].isna().all(), result
    for task, metrics in METRICS.items():
        report(f"combiners_{task}", list(rows(result, *metrics)))
