"""Time and error of the kernel rules as the stored rows grow, on one thread.

cobra_queries: 2,000 queries against 10,000, 100,000 and 1,000,000 stored rows, with the bandwidth
tuned on each. The error is the largest gap to the exact sum (``tolerance=0``, the same window) over
the first 500, as a percentage of the target's standard deviation.

cobra_mixed_classes: mixcobra for classification, beside its exact sum.

cobra_sizes: the combined classifier and gradientcobra at the corners of their range.
The members are those of common/cobra.py.
"""

from functools import partial

import numpy as np
from common.cobra import values, votes
from common.harness import report, timed

from kfc_core import CombinerFactory


def queries(label, name, data, sizes=(10_000, 100_000, 1_000_000), **params):
    (Q, _, Z), before = data(2000, seed=1), np.nan
    for rows in sizes:
        P, y, X = data(rows)
        rule = CombinerFactory.create(name, **params)
        fit = timed(partial(rule.fit, P, y, inputs=X), 0)[0]
        seconds, found = timed(partial(rule.predict, Q, inputs=Z), 0.2)
        window = {"anchor": rule.anchor_ or None, "tolerance": 0}
        if name == "cobra":
            window |= {"threshold": rule.threshold_, "share": rule.share_}
        else:
            window["bandwidth"] = rule.bandwidth_
        if name == "mixcobra":
            window["input_weight"] = rule.input_weight_
        rule.set_params(**window).fit(P, y, inputs=X)
        exact_seconds, exact = timed(partial(rule.predict, Q[:500], inputs=Z[:500]), 0)
        yield {
            "rule": label,
            "stored rows": f"{rows:,}",
            "fit, s": fit,
            "query, µs": seconds / 2000 * 1e6,
            "growth": seconds / before,
            "exact query, µs": exact_seconds / 500 * 1e6,
            "largest error, %": 100 * np.abs(found[:500] - exact).max() / y.std(),
        }
        before = seconds


def corner(name, rows, members, classes=None):
    data = partial(votes, classes=classes) if classes else values
    (P, y, _), Q = data(rows, members), data(rows, members, seed=1)[0]
    rule = CombinerFactory.create(name)
    if classes:
        fit = timed(lambda: rule.fit(P, y, classes=np.arange(classes)), 0.1)[0]
    else:
        fit = timed(lambda: rule.fit(P, y), 0.1)[0]
    return {
        "rule": name,
        "rows": f"{rows:,}",
        "members": members,
        "classes": str(classes or ""),
        "fit, s": fit,
        "predict as many, s": timed(lambda: rule.predict(Q), 0.1)[0],
        "predict one, ms": 1000 * timed(lambda: rule.predict(Q[:1]), 0.1)[0],
    }


def mixed_classes(rows, n_queries=2000):
    (P, y, X), (Q, _, Z) = votes(rows), votes(n_queries, seed=1)
    create = partial(CombinerFactory.create, "mixcobra", task="classification")
    (fast, found), (exact, expected) = (
        timed(partial(rule.fit(P, y, inputs=X).predict_proba, Q, inputs=Z), 0.5)
        for rule in (create(tolerance=0.001), create(tolerance=0))
    )
    return {
        "stored rows": f"{rows:,}",
        "query, µs": fast / n_queries * 1e6,
        "exact query, µs": exact / n_queries * 1e6,
        "largest error": np.abs(found - expected).max(),
    }


def main():
    report("cobra_mixed_classes", [mixed_classes(rows) for rows in (10_000, 100_000)])
    biased, few = partial(values, biased=True), (10_000, 100_000)
    report(
        "cobra_queries",
        [
            *queries("gradientcobra", "gradientcobra", values),
            *queries("gradientcobra, biased members", "gradientcobra", biased),
            *queries("gradientcobra, published", "gradientcobra", values, anchor=None),
            *queries(
                "gradientcobra, 12 members", "gradientcobra", partial(values, members=12), few
            ),
            *queries("mixcobra", "mixcobra", values, few),
            *queries("cobra", "cobra", values, few),
        ],
    )
    classifier = [(1, 3, 2), (1000, 3, 2), (100_000, 4, 3), (1_000_000, 4, 3)]
    classifier += [(100_000, 3, 100), (1_000_000, 3, 100), (10_000, 100, 2), (10_000, 100, 100)]
    regressor = [(1, 3), (1000, 3), (100_000, 3), (1_000_000, 3), (1000, 100), (10_000, 100)]
    report(
        "cobra_sizes",
        [corner("combined_classifier", *size) for size in classifier]
        + [corner("gradientcobra", *size) for size in regressor],
    )


if __name__ == "__main__":
    main()
