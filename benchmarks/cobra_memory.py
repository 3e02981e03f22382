"""Each kernel rule fits 100,000 rows of 4 members and predicts 100,000, once, on one thread.

Memory is the peak that Python and numpy allocate, and the times include that tracing. The members
are those of cobra_data.py.
"""

import pickle

from cobra_data import values, votes
from harness import peak_megabytes, report, timed

from kfc_core import CombinerFactory


def memory(name, data, rows=100_000):
    (P, y, X), (Q, _, Z) = data(rows), data(rows, seed=1)
    rule, row = CombinerFactory.create(name), {"rule": f"{name}, {data.__name__}"}

    def job():
        row["fit, s"] = timed(lambda: rule.fit(P, y, inputs=X), 0)[0]
        row["predict, s"] = timed(lambda: rule.predict(Q, inputs=Z), 0)[0]

    row["peak, MB"] = peak_megabytes(job)
    return row | {"pickle, MB": len(pickle.dumps(rule)) / 1e6}


def main():
    rules = [("combined_classifier", votes), ("mixcobra", votes)]
    rules += [(name, values) for name in ("cobra", "gradientcobra", "mixcobra")]
    report("cobra_memory", [memory(*rule) for rule in rules])


if __name__ == "__main__":
    main()
