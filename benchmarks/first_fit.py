"""What the first fit costs, in a new environment and in a new process, beside LightGBM's.

A new environment is an empty ``NUMBA_CACHE_DIR``, so KFC compiles its loops. Each process first
imports pandas and scikit-learn. It then times the model's import with a fit and a prediction on
the frame mlc_churn, and that fit and prediction again.
"""

import os
import pickle
import subprocess
import sys
import tempfile

from common.frames import FRAMES, for_boosters, load
from common.harness import report

PROGRAM = """
import pickle, sys, time
import pandas, sklearn.ensemble

X, y = pickle.load(sys.stdin.buffer)
for _ in range(2):
    start = time.process_time()
    {}.fit(X, y).predict(X)
    print(time.process_time() - start)
"""
KFC = "from kfc_core import KFCClassifier; KFCClassifier(random_state=0)"
LIGHTGBM = "from lightgbm import LGBMClassifier; LGBMClassifier(n_jobs=1, verbose=-1)"


def measure(case, model, table, cache):
    command = [sys.executable, "-c", PROGRAM.format(model)]
    env = os.environ | {"NUMBA_CACHE_DIR": cache}
    done = subprocess.run(command, input=table, env=env, capture_output=True, check=True)
    first, later = map(float, done.stdout.split())
    return {
        "case": case,
        "first (s)": round(first, 2),
        "later (s)": round(later, 2),
        "extra (s)": round(first - later, 2),
        "lines printed": len(done.stderr.splitlines()),
    }


def main():
    X, X_test, y, _ = load(next(frame for frame in FRAMES if frame.name == "mlc_churn"))
    table = pickle.dumps((for_boosters(X, X_test)[0], y))
    # In this order: the first case fills the cache that the second reads.
    cases = {
        "KFC, new environment": KFC,
        "KFC, new process": KFC,
        "LightGBM, new process": LIGHTGBM,
    }
    with tempfile.TemporaryDirectory() as cache:
        report("first_fit", [measure(*case, table, cache) for case in cases.items()])


if __name__ == "__main__":
    main()
