"""The test loss of interpret's explainable boosting machine on the frames, for frames_accuracy.py.

It has default arguments and one thread. A frame on which it needs more than `SECONDS` is left out.
"""

import resource
import time
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool

import pandas as pd
from frames import FRAMES, for_boosters, load, loss_of
from harness import RESULTS
from interpret.glassbox import ExplainableBoostingClassifier, ExplainableBoostingRegressor

SECONDS = 120


def measure(frame):
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_CPU, (SECONDS, SECONDS))
    X_train, X_test, y_train, y_test = load(frame)
    X_train, X_test = for_boosters(X_train, X_test)
    kind = ExplainableBoostingClassifier if frame.classify else ExplainableBoostingRegressor
    start = time.process_time()
    model = kind(n_jobs=1).fit(X_train, y_train)
    seconds = round(time.process_time() - start, 1)
    return {"frame": frame.name, "loss": loss_of(model, frame, X_test, y_test), "seconds": seconds}


if __name__ == "__main__":
    rows = []
    for frame in sorted(FRAMES, key=lambda frame: load(frame)[0].size):
        try:
            with ProcessPoolExecutor(1) as pool:
                rows.append(pool.submit(measure, frame).result())
        except BrokenProcessPool:
            print(f"{frame.name}: over {SECONDS} s", flush=True)
        pd.DataFrame(rows).to_csv(RESULTS / "frames_ebm.csv", index=False)
