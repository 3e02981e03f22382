"""Mean absolute error of an ensemble of 30 ACC members under each policy, beside one ACC.

The tables, split and 200 bags are those of quantify.py, and the classifier is the default one.
Policies that select keep 10 members. ``ds`` is for two classes.
"""

import warnings

import kfc_quantify as kq
import numpy as np
from harness import report
from quantify_data import TABLES, protocol
from threadpoolctl import threadpool_limits


def measure(table):
    X, y, X_test, _, bags, true = protocol(table)
    models = {"one ACC": kq.ACC()}
    for policy in "average", "median", "reliability", "performance", "ptr", "ds":
        models[policy] = kq.EoQ(kq.ACC(), selection_policy=policy, red_size=10, random_state=0)
    errors = {
        name: np.nan
        if name == "ds" and y.max() > 1
        else round(kq.ae(true, model.fit(X, y).predict_many(X_test, indices=bags)), 4)
        for name, model in models.items()
    }
    return {"table": table, **errors}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        report("quantify_policies", [measure(table) for table in TABLES])
