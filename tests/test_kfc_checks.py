from sklearn.utils.estimator_checks import parametrize_with_checks

from kfc_core import BregmanKMeans, KFCClassifier, KFCRegressor

REASON = "Starting centres and folds are drawn from the rows, so repeating rows changes the draw."


@parametrize_with_checks(
    [KFCClassifier(), KFCRegressor(), BregmanKMeans(), BregmanKMeans(3, divergence="polynomial")],
    expected_failed_checks=lambda estimator: {
        "check_sample_weight_equivalence_on_dense_data": REASON,
        "check_sample_weight_equivalence_on_sparse_data": REASON,
    },
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)
