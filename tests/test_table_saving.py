"""A model of a table with text and missing values loads by skops, as docs/saving.md shows."""

import numpy as np
import pandas as pd
import pytest
import skops.io
from numpy.testing import assert_array_equal

from kfc_core import KFCClassifier, KFCRegressor


@pytest.mark.parametrize("estimator", [KFCClassifier, KFCRegressor])
def test_skops_loads_what_it_saved(estimator):
    k = np.arange(120)
    X = pd.DataFrame(
        {
            "city": np.array(["Oslo", "OSLO", "7", None])[k % 4],
            "age": np.where(k < 9, "<9", k.astype(str)),
            "day": pd.date_range("2020-01-01", periods=120),
        }
    )
    model = estimator(max_rungs=4, random_state=0).fit(X, k % 4 + k // 60)
    saved = skops.io.dumps(model)
    loaded = skops.io.loads(saved, trusted=skops.io.get_untrusted_types(data=saved))
    assert_array_equal(loaded.predict(X), model.predict(X))
