"""Time votes that come as text, categories or frames, beside the same votes as integers.

The job is ``predict`` of a fitted ``majority_vote``. One pass to encode is the fastest of the
library's own ways to find the distinct values of that container: ``pandas.factorize`` on the array
or on each column, or polars' cast to an Enum of the known labels. The last column is
(time - one pass) / time for the integer array; at most 3 is the aim. One thread.
"""

import numpy as np
import pandas as pd
import polars as pl
from harness import report, timed
from kfc_vote import MajorityVoteCombiner

SHAPES = [(1, 3, 2), (1, 100, 100), (1_000, 3, 2), (1_000, 100, 100), (100_000, 100, 100)]
SHAPES += [(100_000, 100, 2), (1_000_000, 3, 2), (1_000_000, 3, 100)]


def containers(codes, names):
    """Yield each container's name, the votes in it, and the classes."""
    text = names.astype(object)
    yield "numpy text", names[codes], names
    yield "numpy objects", text[codes], text
    yield "numpy floats", codes.astype(float), np.arange(len(names))
    frame = pd.DataFrame(codes).add_prefix("m")
    yield "pandas integers", frame, np.arange(len(names))
    categorical = frame.apply(lambda column: pd.Categorical.from_codes(column, text))
    yield "pandas text", categorical.astype("str"), text
    yield "pandas categorical", categorical, text
    yield "polars integers", pl.DataFrame(codes, orient="row"), np.arange(len(names))
    polars = pl.DataFrame({f"m{j}": pl.Series(names).gather(c) for j, c in enumerate(codes.T)})
    yield "polars text", polars, text
    yield "polars categorical", polars.cast(pl.Categorical), text


def one_pass(votes, classes):
    if isinstance(votes, pl.DataFrame):
        known = pl.Enum(classes.tolist()) if classes.dtype == object else pl.Int8
        return [column.cast(known) for column in votes]
    if isinstance(votes, pd.DataFrame):
        return [pd.factorize(column) for _, column in votes.items()]
    return pd.factorize(votes.ravel())


def seconds(votes, classes):
    model = MajorityVoteCombiner().fit(votes[:1], classes=classes)
    return timed(lambda: model.predict(votes), budget=0.15)[0]


def main():
    rows = []
    for n_rows, n_members, n_classes in SHAPES:
        codes = np.random.default_rng(0).integers(n_classes, size=(n_rows, n_members))
        names = np.array([f"class_{k:02}" for k in range(n_classes)])
        base = seconds(codes, np.arange(n_classes))
        for name, votes, classes in containers(codes, names):
            own = seconds(votes, classes)
            encode = timed(lambda v=votes, c=classes: one_pass(v, c), budget=0.1)[0]
            rows.append(
                {
                    "rows × members, classes": f"{n_rows:,} × {n_members}, {n_classes}",
                    "votes": name,
                    "ms": own * 1e3,
                    "integer array, ms": base * 1e3,
                    "one pass, ms": encode * 1e3,
                    "beyond the pass": round(max(own - encode, 0) / base, 1),
                }
            )
    report("vote_inputs", rows)


if __name__ == "__main__":
    main()
