"""Speed and error of kfc-quantify beside QuaPy and mlquantify.

Each table is split 50/50, stratified, and scaled on the training half. Every library wraps the same
LogisticRegression, on one thread, and answers the same 200 uniform prior-shift bags of 250 rows.

For 200 bags, a peer classifies the test half once and calls its public ``aggregate`` per bag; its
ensemble has only ``predict``. Where a peer's answers are not needed (mlquantify, both ensembles)
and 200 bags would take over a second, it answers 5 and that time is scaled up. Each ratio is the
faster peer's time for that job over ours. Errors are against the bags' realised shares.
"""

import sys
import warnings

import kfc_quantify as kq
import numpy as np
import pandas as pd
from common.harness import report, timed
from common.quantify import TABLES, protocol
from mlquantify import counting, likelihood, matching, meta
from quapy.method import aggregative
from quapy.method.meta import Ensemble
from sklearn.linear_model import LogisticRegression

ENSEMBLE = "30 x ACC"


def contenders(binary):
    """Return, for each method, ours, QuaPy's and mlquantify's."""

    def lr():
        return LogisticRegression(max_iter=1000)

    # With more classes, mlquantify's ACC is one against the rest; GACC is the same method as ours.
    their_acc = counting.ACC if binary else counting.GACC
    methods = {
        "CC": (kq.CC(lr()), aggregative.CC(lr()), counting.CC(lr())),
        "PCC": (kq.PCC(lr()), aggregative.PCC(lr()), counting.PCC(lr())),
        "ACC": (kq.ACC(lr()), aggregative.ACC(lr()), their_acc(lr())),
        "PACC": (kq.PACC(lr()), aggregative.PACC(lr()), counting.GPACC(lr())),
        "EM": (kq.EM(lr()), aggregative.EMQ(lr()), likelihood.EMQ(lr())),
        "DyS": (
            kq.DyS(lr()),
            aggregative.DyS(lr()),
            matching.DyS(lr(), bins_size=[8], distance="hellinger"),
        ),
        "HDy": (kq.HDy(lr()), aggregative.HDy(lr()), matching.HDy(lr())),
        "KDEyML": (kq.KDEyML(lr()), aggregative.KDEyML(lr()), matching.KDEyML(lr())),
        "KDEyCS": (kq.KDEyCS(lr()), aggregative.KDEyCS(lr()), matching.KDEyCS(lr())),
        "KDEyHD": (
            kq.KDEyHD(lr(), random_state=0),
            aggregative.KDEyHD(lr(), random_state=0),
            matching.KDEyHD(lr(), random_state=0),
        ),
        ENSEMBLE: (
            kq.EoQ(kq.ACC(lr()), 30, random_state=0),
            Ensemble(aggregative.ACC(lr()), size=30, red_size=30, n_jobs=1),
            meta.EnsembleQ(their_acc(lr()), size=30),
        ),
    }
    return {name: trio for name, trio in methods.items() if binary or name not in ("DyS", "HDy")}


def route(peer, X, y_train):
    """Classify X once, where the peer allows it; return a function from positions to shares."""
    if not hasattr(peer, "aggregate"):
        return lambda rows: peer.predict(X[rows])
    if hasattr(peer, "classify"):
        scores = peer.classify(X)
        return lambda rows: peer.aggregate(scores[rows])
    hard = type(peer) is counting.GACC
    scores = peer.estimator_.predict(X) if hard else peer.estimator_.predict_proba(X)
    extra = ()
    if type(peer) is counting.ACC:
        extra = peer.train_predictions, y_train
    elif type(peer) in (matching.DyS, matching.HDy):
        extra = None, y_train
    return lambda rows: peer.aggregate(scores[rows], *extra)


def time_many(peer, X, y_train, bags, answers_needed):
    """Return the time for all bags, and the answers if all were computed."""
    setup, ask = timed(lambda: route(peer, X, y_train), 0.02)
    if not answers_needed:
        estimated = timed(lambda: [ask(rows) for rows in bags[:5]], 0.02)[0] * len(bags) / 5
        if estimated > 1:
            return setup + estimated, None
    seconds, answers = timed(lambda: [ask(rows) for rows in bags], 0.1)
    return setup + seconds, np.array(answers)


def measure(table):
    X, y, X_test, _, bags, true = protocol(table)
    bag = X_test[bags[0]]
    for method, (ours, quapy, other) in contenders(binary=y.max() == 1).items():
        fit, *peer_fits = (timed(lambda q=q: q.fit(X, y), 0.15)[0] for q in (ours, quapy, other))
        alone, *peers = (timed(lambda q=q: q.predict(bag), 0.03)[0] for q in (ours, quapy, other))
        many, answers = timed(lambda q=ours: q.predict_many(X_test, indices=bags), 0.1)
        quapy_many, theirs = time_many(quapy, X_test, y, bags, method != ENSEMBLE)
        other_many, _ = time_many(other, X_test, y, bags, False)
        error = kq.ae(true, answers)
        yield {
            "method": method,
            "table": table,
            "200 bags, ms": many * 1e3,
            "200 bags, ratio": min(quapy_many, other_many) / many,
            "one bag, ratio": min(peers) / alone,
            "fit, ratio": min(peer_fits) / fit,
            "error": error,
            "above QuaPy's": np.nan if method == ENSEMBLE else error - abs(true - theirs).mean(),
        }


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    np.random.seed(0)  # noqa: NPY002 (the peers' ensembles draw from the global state)
    rows = pd.DataFrame([row for table in sys.argv[1:] or TABLES for row in measure(table)])
    rows = rows.round({"above QuaPy's": 5, "error": 4})
    rows["above QuaPy's"] += 0.0  # no "-0" in the tables
    by_method = rows.groupby("method", sort=False)
    summary = pd.DataFrame(
        {
            f"{job}, {extreme}": by_method[f"{job}, ratio"].agg(how).round(2)
            for job in ("200 bags", "one bag", "fit")
            for extreme, how in (("least", "min"), ("median", "median"))
        }
    )
    summary["error above QuaPy's, most"] = by_method["above QuaPy's"].max()
    report("quantify", summary.reset_index())
    report("quantify_tables", rows)
