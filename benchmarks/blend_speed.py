"""Time to fit a blend, beside AutoGluon's ensemble selection. One thread.

Needs requirements-blend.txt.
"""

import numpy as np
from blend import own_fit, peer_fit
from common.bank import bank
from common.harness import report, timed
from scipy.special import softmax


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


def row(tables, budget=1.0):
    theirs = sum(timed(peer_fit(P, y), budget)[0] for P, y in tables)
    ours = sum(timed(own_fit("hedged_stacking", P, y), budget)[0] for P, y in tables)
    return {"AutoGluon, s": theirs, "ours, s": ours, "times faster": round(theirs / ours, 1)}


def run():
    yield {"predictions": "the 20 frames"} | row([(data.oof, data.y) for _, data in bank()], 0.1)
    for n_classes, task in (0, "regression"), (2, "two classes"):
        yield {"predictions": f"100,000 rows of 100 members, {task}"} | row([large(n_classes)])


if __name__ == "__main__":
    report("blend_speed", list(run()))
