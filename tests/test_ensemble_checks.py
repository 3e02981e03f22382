from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.utils.estimator_checks import parametrize_with_checks

from kfc_core import EnsembleClassifier, EnsembleRegressor, TableEncoder


@parametrize_with_checks(
    [
        EnsembleClassifier([LogisticRegression(), DecisionTreeClassifier(random_state=0)]),
        EnsembleRegressor([Ridge(), DecisionTreeRegressor(random_state=0)]),
        TableEncoder(),
    ]
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)
