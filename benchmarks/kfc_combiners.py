"""Every installed combiner inside KFC, against the default one, on the 31 real tables.

The split is the first of ``accuracy.py``. ``compare_combiners`` fits the members once and
scores every combiner, with its default arguments, on the test rows.
"""

import numpy as np
import pandas as pd
import tables
from harness import report
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from kfc_core import CombinerFactory, KFCClassifier, KFCRegressor, compare_combiners


def gaps(names, model, task):
    found = {}
    for name in tqdm(names, desc=task):
        X, y = tables.load_numeric(name)
        found[name] = compare_combiners(model, X, y, cv=tables.split_rows(name, y, 1))["score"]
    scores = pd.DataFrame(found).loc[CombinerFactory.available_by_category(task)]
    gains = scores - scores.loc[model.combiner]
    for name in gains.mean(axis=1).sort_values(ascending=False).index:
        yield {
            "task": task,
            "combiner": name,
            "learns": "yes" if CombinerFactory.create(name, category=task).requires_fit else "no",
            "mean score": round(scores.loc[name].mean(skipna=False), 4),
            "against the default": round(gains.loc[name].mean(skipna=False), 4),
            "worst table": np.round(gains.loc[name].min(), 3),
        }


if __name__ == "__main__":
    with threadpool_limits(1):
        classes = gaps(tables.CLASSIFICATION, KFCClassifier(random_state=0), "classification")
        values = gaps(tables.REGRESSION, KFCRegressor(random_state=0), "regression")
        report("kfc_combiners", [*classes, *values])
