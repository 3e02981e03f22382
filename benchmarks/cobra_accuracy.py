"""The kernel rules inside KFC on the real tables, beside the default combiner.

KFC is fitted once on each of three 70/30 splits, with a combiner that only records what it is
given. Each rule is fitted on that record, as it would be inside KFC. The default combiner is the
average of the same members. Coverage is that of the interval from the 5% to the 95% quantile.
"""

import numpy as np
import pandas as pd
import tables
from harness import report
from sklearn.metrics import accuracy_score, r2_score
from tqdm import tqdm

from kfc_core import BaseCombiner, CStep, KFCClassifier, KFCRegressor

RULES = {
    "classification": ("combined_classifier", "mixcobra"),
    "regression": ("cobra", "gradientcobra", "mixcobra"),
}


class Recorder(BaseCombiner):
    def _fit(self, P, y, classes=None, groups=None, inputs=None):
        self.given_ = {"P": P, "y": y, "classes": classes, "groups": groups, "inputs": inputs}

    def combine(self, P, inputs=None):
        self.asked_ = {"P": P, "inputs": inputs}
        return P[:, 0]


def record(task, X_train, X_test, y_train):
    """Return what a combiner gets at fit and at predict, and the default combiner's answer."""
    kind = KFCClassifier if task == "classification" else KFCRegressor
    model = kind(combiner=Recorder(), random_state=0).fit(X_train, y_train)
    model.predict(X_test)
    recorder = model.cstep_.strategy_
    if task == "classification":
        shares = model.predict_members(X_test, "probabilities").mean(axis=1)
        return recorder.given_, recorder.asked_, model.classes_[shares.argmax(axis=1)]
    return recorder.given_, recorder.asked_, recorder.asked_["P"].mean(axis=1)


def measure(task, name):
    score = accuracy_score if task == "classification" else r2_score
    for X_train, X_test, y_train, y_test in tables.splits(name, numeric=False):
        given, asked, default = record(task, X_train, X_test, y_train)
        baseline = score(y_test, default)
        for rule in RULES[task]:
            for label, params in {rule: {}, f"{rule}, published": {"anchor": None}}.items():
                step = CStep(rule, params, task, random_state=0).fit(**given)
                found, covered = score(y_test, step.predict(**asked)), np.nan
                if task == "regression":
                    low, high = step.predict_quantiles(**asked).T
                    covered = np.mean((low <= y_test) & (y_test <= high))
                yield task, label, name, found, found - baseline, covered


def main():
    jobs = [("classification", name) for name in tables.CLASSIFICATION]
    jobs += [("regression", name) for name in tables.REGRESSION]
    rows = [row for job in tqdm(jobs, disable=None) for row in measure(*job)]
    frame = pd.DataFrame(rows, columns=["task", "rule", "table", "score", "gap", "coverage"])
    by_table = frame.groupby(["task", "rule", "table"]).mean()
    summary = by_table.groupby(["task", "rule"]).agg(
        **{
            "mean score": ("score", "mean"),
            "mean gap": ("gap", "mean"),
            "worst table's gap": ("gap", "min"),
            "mean coverage": ("coverage", "mean"),
            "least coverage": ("coverage", "min"),
        }
    )
    report("cobra_accuracy", summary.round(4).reset_index())


if __name__ == "__main__":
    main()
