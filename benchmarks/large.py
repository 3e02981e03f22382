"""Time and memory of KFC on a million rows, and on wide and sparse tables, beside boosting.

Each fit runs in a fresh process, after a small one that loads the compiled loops. Memory is that
process's peak resident size above its size just before the data were made, so it includes the
input. The target is Friedman's function of five of the columns, with noise; the classes cut it at
the median.
"""

import resource
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
from common.harness import report
from scipy import sparse
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.metrics import log_loss, root_mean_squared_error
from threadpoolctl import threadpool_limits

from kfc_core import KFCClassifier, KFCRegressor


def table(n_rows, n_columns, is_sparse, classify, seed):
    rng = np.random.default_rng(seed)
    if is_sparse:  # 100 entries a row, some columns far more common than others, as in text
        columns = (n_columns * rng.random(100 * n_rows) ** 3).astype(np.int32)
        cells = rng.random(len(columns)), (np.arange(len(columns)) // 100, columns)
        X = sparse.csr_array(cells, shape=(n_rows, n_columns))
        y = X @ np.random.default_rng(0).normal(size=n_columns) + rng.normal(size=n_rows)
        return X, y > 0 if classify else y
    X = rng.random((n_rows, n_columns))
    y = 10 * np.sin(np.pi * X[:, 0] * X[:, 1]) + 20 * (X[:, 2] - 0.5) ** 2
    y += 10 * X[:, 3] + 5 * X[:, 4] + rng.normal(size=n_rows)
    return X, y > 14.4 if classify else y


def resident():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3


def fit(model, shape, classify):
    clone(model).fit(*table(1000, 5, False, classify, seed=0))
    before = resident()
    X, y = table(*shape, classify, seed=1)
    with threadpool_limits(1):
        start = time.process_time()
        model.fit(X, y)
        seconds = time.process_time() - start
    memory = resident() - before
    size = (X.data.nbytes + X.indices.nbytes if shape[2] else X.nbytes) / 1e6
    X, y = table(20_000, *shape[1:], classify, seed=2)
    score = model.score(X, y)
    loss = (
        log_loss(y, model.predict_proba(X))
        if classify
        else root_mean_squared_error(y, model.predict(X))
    )
    return seconds, memory, size, score, loss


def apart(*args):
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        return pool.submit(fit, *args).result()


def run():
    for classify in (True, False):
        kfc = (KFCClassifier if classify else KFCRegressor)(random_state=0)
        boosting = HistGradientBoostingClassifier if classify else HistGradientBoostingRegressor
        shapes = [(n, 20, False) for n in (100_000, 1_000_000)]
        for shape in [*shapes, (300, 5000, False), (50_000, 20_000, True)]:
            seconds, memory, size, score, loss = apart(kfc, shape, classify)
            row = {
                "table": f"{shape[0]:,} x {shape[1]:,}" + " sparse" * shape[2],
                "task": "classification" if classify else "regression",
                "fit (s)": seconds,
                "peak (MB)": memory,
                "input (MB)": size,
                "score": score,
            }
            if shape in shapes:
                peer = apart(boosting(random_state=0), shape, classify)
                row |= {"loss / boosting's": loss / peer[4], "time / boosting's": seconds / peer[0]}
            yield row


if __name__ == "__main__":
    report("large", list(run()))
