"""Progress bars, and scikit-learn's global settings."""

import kfc_quantify as kq
import pytest
from numpy.testing import assert_array_equal
from sklearn import config_context
from sklearn.datasets import load_iris

X, y = (part[50:] for part in load_iris(return_X_y=True))


@pytest.mark.parametrize(
    "ask",
    [
        lambda: kq.PACC().fit(X, y).predict(X[:70]),
        lambda: kq.CovariateShiftBagGenerator(3, random_state=0).indices(X, y),
        lambda: kq.evaluate(kq.CC(), X, y, n_bags=3, random_state=0).estimates["CC"],
    ],
)
def test_the_output_setting_changes_nothing(ask):
    expected = ask()
    with config_context(transform_output="pandas"):
        assert_array_equal(ask(), expected)
