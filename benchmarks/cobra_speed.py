"""Time the kernel rules' fit beside kfc-procedure 0.1.2 and gradientcobra 1.1.4.

Every package gets the same precomputed predictions, 2,000 rows of 4 members, and its own defaults,
on one thread. The members are those of common/cobra.py. The error
is on 2,000 other rows: the error rate, or the RMSE. A peer runs once, after a small fit that
compiles its numba code. kfc-procedure's MixCOBRA is left out: it needs minutes for 300 rows.
"""

import os

os.environ.update(NUMBA_NUM_THREADS="1", TQDM_DISABLE="1")

import numpy as np
from common.cobra import values, votes
from common.harness import report, timed
from gradientcobra.gradientcobra import GradientCOBRA as PackageGradientCOBRA
from kfc_procedure import cobra as peer

from kfc_core import CombinerFactory

ROWS = 2000


def measure(data, make, **fit):
    """Return the seconds of a fit, and the test error."""
    (P, y, X), (Q, truth, Z) = data(ROWS, seed=0), data(ROWS, seed=1)
    ours = not fit
    make().fit(P[:60], y[:60], **(fit or {"inputs": X[:60]}))
    seconds, model = timed(lambda: make().fit(P, y, **(fit or {"inputs": X})), 2.0 if ours else 0)
    found = model.predict(Q, inputs=Z) if ours else model.predict(Q)
    error = np.mean(found != truth) if data is votes else np.sqrt(np.mean((found - truth) ** 2))
    return seconds, error


def main():
    ready = {"as_predictions": True}
    package = {"random_state": 0, "show_progress": False}
    peers = {
        "classes": measure(votes, lambda: peer.CombinedClassifier(random_state=0), **ready),
        "values": measure(values, lambda: peer.GradientCOBRA(n_jobs=1, random_state=0), **ready),
        "package": measure(values, lambda: PackageGradientCOBRA(**package), **ready),
        "ours": measure(values, lambda: CombinerFactory.create("gradientcobra")),
    }
    published = {"anchor": None}
    rows = []
    for name, params, key, against in [
        ("combined_classifier", {}, "classes", "kfc-procedure"),
        ("combined_classifier", published, "classes", "kfc-procedure"),
        ("gradientcobra", {}, "values", "kfc-procedure"),
        ("gradientcobra", published, "values", "kfc-procedure"),
        ("gradientcobra", {}, "package", "gradientcobra package"),
        ("mixcobra", {}, "ours", "our gradientcobra"),
        ("cobra", {}, "ours", "our gradientcobra"),
    ]:
        data = votes if key == "classes" else values
        seconds, error = measure(data, lambda n=name, p=params: CombinerFactory.create(n, **p))
        rows.append(
            {
                "rule": name + (", published" if params else ""),
                "fit, s": seconds,
                "error": error,
                "beside": against,
                "its fit, s": peers[key][0],
                "its error": peers[key][1],
                "times faster": peers[key][0] / seconds,
            }
        )
    report("cobra_speed", rows)


if __name__ == "__main__":
    main()
