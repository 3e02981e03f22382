"""TableEncoder beside scikit-learn's ColumnTransformer, on a frame with text and dates."""

from functools import partial

import numpy as np
import pandas as pd
from common.harness import report, timed
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import FunctionTransformer, OrdinalEncoder

from kfc_core import TableEncoder

ROWS = 100_000


def frame() -> pd.DataFrame:
    """Return ten columns of numbers, eight of text, and dates as such and as text."""
    rng = np.random.default_rng(0)
    numbers = np.where(rng.random((ROWS, 10)) < 0.02, np.nan, rng.normal(size=(ROWS, 10)))
    table = pd.DataFrame(numbers).add_prefix("number")
    for j, levels in enumerate([2, 3, 5, 10, 20, 50, 200, 2000]):
        table[f"text{j}"] = [f"level {k}" for k in rng.integers(levels, size=ROWS)]
    table["date"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(1e8, size=ROWS), "s")
    return table.assign(date_as_text=table["date"].astype(str))


def seconds_since_1970(dates: pd.DataFrame) -> pd.DataFrame:
    return dates.apply(lambda column: pd.to_datetime(column).astype("int64"))


def main() -> None:
    X = frame()
    peer = make_column_transformer(
        (SimpleImputer(strategy="median", add_indicator=True), list(X.filter(like="number"))),
        (
            OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1),
            list(X.filter(regex="^text")),
        ),
        (FunctionTransformer(seconds_since_1970), ["date", "date_as_text"]),
    )
    ours = TableEncoder("codes")
    results = []
    calls = [
        ("fit", 300),
        ("fit", ROWS),
        ("transform", 1),
        ("transform", 1000),
        ("transform", ROWS),
    ]
    for call, rows in calls:
        own, other = (timed(partial(getattr(one, call), X[:rows]))[0] for one in (ours, peer))
        results.append(
            {"call": call, "rows": f"{rows:,}", "ms": 1000 * own, "times faster": other / own}
        )
    report("encoder", results)


if __name__ == "__main__":
    main()
