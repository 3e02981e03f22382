"""How often ``predict_interval``'s default 95% intervals hold the truth.

Each of the six tables of quantify.py is split four times by the same protocol. For each split, four
vectors of population shares are drawn uniformly, each with 250 independent rows of the test half.
An interval is checked against the population's share and against the bag's realised share. Coverage
and width are averaged over the classes of a bag, then over the bags. KDEyHD uses 1,000 points.

In a second run the last class is rare: it is cut to 5% of the training rows, and holds 0 to 20% of
the population. Only that class's interval is checked, from 100 resamples. Six minutes in all.
"""

import itertools
import warnings

import kfc_quantify as kq
import numpy as np
import pandas as pd
from common.harness import report
from common.quantify import TABLES, protocol
from threadpoolctl import threadpool_limits

BINARY = {"DyS": kq.DyS(), "HDy": kq.HDy()}
METHODS = {
    **{kind.__name__: kind() for kind in (kq.CC, kq.PCC, kq.ACC, kq.PACC, kq.EM)},
    **BINARY,
    "KDEyML": kq.KDEyML(),
    "KDEyCS": kq.KDEyCS(),
    "KDEyHD": kq.KDEyHD(montecarlo_trials=1000, random_state=0),
    "EoQ of 10 PACC": kq.EoQ(kq.PACC(), 10, random_state=0),
}


def measure(table, seed, rare):
    X, y, X_test, y_test, _, _ = protocol(table, seed)
    rng, sizes = np.random.default_rng(seed), np.bincount(y_test)
    populations = rng.dirichlet(np.ones(len(sizes)), 4)
    checked = slice(-1 if rare else 0, None)
    if rare:
        last = np.flatnonzero(y == y.max())
        kept = np.delete(np.arange(len(y)), last[round((len(y) - len(last)) / 19) :])
        X, y, share = X[kept], y[kept], rng.uniform(0, 0.2, (4, 1))
        others = populations[:, :-1] / populations[:, :-1].sum(axis=1, keepdims=True)
        populations = np.hstack([others * (1 - share), share])
    bags = [rng.choice(len(y_test), 250, p=(shares / sizes)[y_test]) for shares in populations]
    for name, method in METHODS.items():
        if name in BINARY and len(sizes) > 2:
            continue
        method.fit(X, y)
        for population, rows in zip(populations, bags, strict=True):
            low, high = method.predict_interval(X_test[rows], 0.95, 100 if rare else 500, seed)
            realised = np.bincount(y_test[rows], minlength=len(sizes)) / len(rows)
            low, high = low - 1e-6, high + 1e-6  # a solver's 0 is not exactly 0
            holds = (low <= [population, realised]) & (high >= [population, realised])
            yield {
                "method": name,
                "holds the population's share": np.mean(holds[0, checked]),
                "holds the bag's share": np.mean(holds[1, checked]),
                "mean width": np.mean((high - low)[checked]),
            }


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for name, rare in {"quantify_intervals": False, "quantify_intervals_rare": True}.items():
        with threadpool_limits(1):
            runs = itertools.product(TABLES, range(4))
            rows = [row for table, seed in runs for row in measure(table, seed, rare)]
        by_method = pd.DataFrame(rows).groupby("method", sort=False)
        report(name, by_method.mean().round(3).assign(bags=by_method.size()).reset_index())
