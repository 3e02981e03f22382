"""Time to fit a blend, beside AutoGluon's ensemble selection. One thread.

    python blend_speed.py [hedged] [metrics]

Needs requirements-blend.txt.
"""

import sys
import warnings

import numpy as np
from bank import bank
from blend import own_fit, peer_fit
from harness import report, timed
from scipy.special import softmax

#: scikit-learn's name, AutoGluon's, and the numbers of classes that it is timed on (0: regression).
METRICS = [
    ("roc_auc", "roc_auc", [2]),
    ("average_precision", "average_precision", [2]),
    ("roc_auc_ovr", "roc_auc_ovr", [4]),
    ("f1", "f1", [2]),
    ("accuracy", "accuracy", [2, 4, 5]),
    ("neg_log_loss", "log_loss", [2, 4, 5]),
    ("neg_root_mean_squared_error", "root_mean_squared_error", [0]),
    ("neg_mean_absolute_error", "mean_absolute_error", [0]),
    ("neg_median_absolute_error", "median_absolute_error", [0]),
]


def large(n_classes):
    """Return 100,000 rows of 100 simulated members, whose errors are partly shared."""
    rng, shape = np.random.default_rng(0), (n_classes,) if n_classes else ()
    truth = rng.normal(size=(100_000, 1, *shape))
    P = rng.normal(size=(100_000, 100, *shape))
    P *= np.linspace(0.3, 1, 100).reshape(-1, *[1] * len(shape))
    P += truth + 0.3 * rng.normal(size=truth.shape)
    if not n_classes:
        return P, truth[:, 0] + rng.normal(size=len(P))
    return softmax(P, axis=2), (truth[:, 0] + rng.gumbel(size=(len(P), n_classes))).argmax(axis=1)


def row(tables, name, loss=None, metric=None):
    params = {} if loss is None else {"loss": loss}
    theirs = sum(timed(peer_fit(P, y, metric), 0.1)[0] for P, y in tables)
    ours = sum(
        timed(own_fit(name, P, y, **params), 0.1 if len(y) < 9999 else 1)[0] for P, y in tables
    )
    return {"AutoGluon, s": theirs, "ours, s": ours, "times faster": round(theirs / ours, 1)}


def hedged(tables):
    yield {"predictions": "the bank"} | row(tables, "hedged_stacking")
    for n_classes, task in (0, "regression"), (2, "two classes"), (3, "three classes"):
        title = f"100,000 rows of 100 members, {task}"
        yield {"predictions": title} | row([large(n_classes)], "hedged_stacking")


def metrics(tables):
    for loss, metric, sizes in METRICS:
        suited = [(P, y) for P, y in tables if sum(P.shape[2:]) in sizes][:5]
        yield {"loss": loss} | row(suited, "greedy_selection", loss, metric)


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # precision is undefined where a candidate says one class
    for part in sys.argv[1:] or ["hedged", "metrics"]:
        rows = globals()[part]([(data.oof, data.y) for _, data in bank()])
        report(f"blend_speed_{part}", list(rows))
