"""Time every combiner, tie rule, estimator and command, varying one factor at a time.

The base case is 3 members, 2 classes and numpy arrays of numbers. The others have 100 members, 100
classes, or another container. Each call starts at 1,000 rows, and gets ten times as many, up to a
million, while ten times its last time is within its budget and the input within 20 million cells.
The base case also predicts one row. Predictions come from the model fitted on 1,000 rows.

Times are processor time, the least of up to 15 runs, with one BLAS thread. Memory is the peak
that tracemalloc sees at the largest size. One pass is a copy of the input, and of any
probabilities returned. For another container, the excess is (time - one call of its own library
to encode it) / time of the base case at that size; at most 3 is the aim.

Words on the command line choose subjects by name; the rows are then printed and not saved.
"""

import functools
import subprocess
import sys
import tempfile
import time
import warnings

import numpy as np
import pandas as pd
from breadth_data import encode_once
from breadth_subjects import Case, subjects
from harness import RESULTS, peak_megabytes, report, timed
from threadpoolctl import threadpool_limits

SIZES = [1_000, 10_000, 100_000, 1_000_000]
#: Seconds for one call: in the base case, and in the others.
BASE_BUDGET, BUDGET = 1.5, 0.15
MOST_CELLS = 20_000_000
CALLS = ["fit", "predict", "predict_proba", "explain"]
COMMANDS = ["--help", "plugins", "plugins mean", "new kfc-trial", "check kfc-vote", "demo"]
#: Runs the command line, and then prints its peak resident memory in kB.
MEASURED = """
import atexit, runpy, sys
status = lambda: open("/proc/self/status").read().split("VmHWM:")[1].split()[0]
atexit.register(lambda: print(status()))
runpy.run_module("kfc_core", run_name="__main__")
"""


def seconds(job):
    """Return the least processor time of up to 15 runs; one, if it takes over a second."""
    times = []
    while len(times) < 15 and sum(times) < (1 if len(times) == 1 else 0.03):
        start = time.process_time()
        job()
        times.append(time.process_time() - start)
    return min(times)


def measure(subject, case):
    """Yield a row for each call and size."""
    base, data = case == Case(), functools.cache(functools.partial(subject.data, case))

    def job(call, n_rows):
        X, y, at_fit, at_predict = data(n_rows)
        if call == "fit":
            return lambda: fresh.fit(X, y, **at_fit)
        return lambda: getattr(model, call)(X, **at_predict)

    def passes(call, n_rows):
        X, y, *_ = data(n_rows)
        given = [X, y] if call == "fit" and y is not None else [X]
        if case.form == "numpy":
            if call == "predict_proba":
                given.append(np.ones((n_rows, case.classes)))
            return {"pass ms": 1e3 * seconds(lambda: [one.copy() for one in given])}
        return {"encode ms": 1e3 * seconds(lambda: list(map(encode_once, given)))}

    fresh = subject.make(case)
    first = seconds(job("fit", SIZES[0]))
    model, fresh = fresh, subject.make(case)
    for call in [call for call in CALLS if hasattr(model, call)]:
        rows = []
        for n_rows in [1] * (base and call != "fit") + SIZES:
            took = first if (call, n_rows) == ("fit", SIZES[0]) else seconds(job(call, n_rows))
            rows.append({"call": call, "rows": n_rows, "ms": 1e3 * took})
            rows[-1] |= passes(call, n_rows)
            if n_rows > SIZES[0]:
                rows[-1]["growth"] = rows[-1]["ms"] / rows[-2]["ms"]
            cells = getattr(data(n_rows)[0], "size", 0)
            over = 10 * took > (BASE_BUDGET if base else BUDGET) or 10 * cells > MOST_CELLS
            if over and n_rows > 1:
                break
        if case.form == "numpy":
            rows[-1]["peak MB"] = peak_megabytes(job(call, rows[-1]["rows"]))
        yield from rows


def walk(chosen):
    for subject in chosen:
        print(subject.group, subject.name, file=sys.stderr, flush=True)
        for case in subject.cases:
            head = {"group": subject.group, "name": subject.name, "case": case_name(case)}
            try:
                yield from (head | row for row in measure(subject, case))
            except (ValueError, TypeError) as error:
                yield head | {"refused": str(error).partition("\n")[0]}


def case_name(case):
    if case.form != "numpy":
        return case.form
    return "base" if case == Case() else "100 members" if case.members > 3 else "100 classes"


def with_ratios(frame):
    keys = ["group", "name", "call", "rows"]
    base = frame.loc[frame["case"] == "base", [*keys, "ms"]].rename(columns={"ms": "base ms"})
    frame = frame.merge(base, how="left", on=keys)
    frame["passes"] = frame["ms"] / frame["pass ms"]
    frame["excess"] = (frame["ms"] - frame["encode ms"]).clip(lower=0) / frame["base ms"]
    return frame.astype({"rows": "Int64"})


def summary(frame):
    """Return a row per subject: its base case at the largest size, and its worst container."""
    for (group, name), own in frame.groupby(["group", "name"], sort=False):
        row = {"name": name, "kind": group}
        for call in ("fit", "predict"):
            largest = own[(own["case"] == "base") & (own["call"] == call)].tail(1)
            for one in largest.to_dict("records"):
                row[f"{call}: rows"] = f"{one['rows']:,}"
                row |= {f"{call}: {key}": short(one[key]) for key in ("ms", "growth", "peak MB")}
                row |= {f"{call}: passes": short(one["passes"])}
        yield row | {"worst excess": short(own["excess"].max())}


def short(number):
    return float(f"{number:.2g}")


def worst(frame, column, shown):
    """Return the five subjects with the largest value, each with its worst row."""
    ranked = frame.dropna(subset=column).sort_values(column, ascending=False)
    top = ranked.drop_duplicates(["group", "name"]).head(5)
    top = top.assign(**{key: top[key].map(short) for key in [*shown, column]})
    top["rows"] = top["rows"].map("{:,}".format)
    return top[["name", "group", "call", "case", "rows", *shown, column]]


def commands():
    """Time each command in a new process, beside a process that imports scikit-learn."""

    def run(*args):
        with tempfile.TemporaryDirectory() as folder:
            done = subprocess.run([sys.executable, *args], cwd=folder, capture_output=True)
        done.check_returncode()
        return done.stdout

    baseline = timed(lambda: run("-c", "import sklearn.ensemble"))[0]
    for line in COMMANDS:
        took, printed = timed(functools.partial(run, "-c", MEASURED, *line.split()), budget=0.5)
        yield {
            "command": f"`kfc {line}`",
            "seconds": short(took),
            "peak MB": round(int(printed.split()[-1]) / 1e3),
            "× `import sklearn.ensemble`": short(took / baseline),
        }


def main(words):
    warnings.simplefilter("ignore")
    chosen = [one for one in subjects() if not words or {one.name, one.group} & set(words)]
    columns = ["group", "name", "case", "call", "rows", "ms", "growth", "peak MB", "pass ms"]
    with threadpool_limits(1):
        rows = list(walk(chosen))
    frame = with_ratios(pd.DataFrame(rows, columns=[*columns, "encode ms", "refused"]))
    if words:
        frame.to_csv(sys.stdout, index=False, float_format="%.3g")
        return
    frame.to_csv(RESULTS / "breadth.csv", index=False, float_format="%.3g")
    report("breadth", summary(frame))
    report("breadth_containers", worst(frame, "excess", ["ms", "base ms", "encode ms"]))
    report("breadth_growth", worst(frame, "growth", ["ms"]))
    largest = frame.drop_duplicates(["group", "name", "case", "call"], keep="last")
    report("breadth_passes", worst(largest[largest["call"] != "fit"], "passes", ["ms"]))
    report("breadth_commands", commands())


if __name__ == "__main__":
    main(sys.argv[1:])
