"""Stacked generalisation over any scikit-learn estimators, with any combiner."""

from collections.abc import Mapping
from typing import Any

from sklearn.base import ClassifierMixin, RegressorMixin

from kfc_core.ensembles.ensemble_base import BaseEnsemble


class EnsembleClassifier(ClassifierMixin, BaseEnsemble):
    """Combine any classifiers with any installed combiner.

    A combiner that learns is fitted on the members' out-of-fold predictions. With
    ``FrozenEstimator`` members, such a combiner needs rows that they never saw.

    Parameters
    ----------
    estimators : list of (name, estimator), list of estimators, or dict
        The members. They get the table untouched. ``"drop"`` leaves one out, and any other string
        is a name that KFC's ``local_model`` takes, such as ``"svc"``. A booster that is set
        to stop early does so on a tenth of its own training rows.
    combiner : str or BaseCombiner, default="soft_vote"
        The name of an installed combiner, or an instance. For members of different kinds, start
        with ``"hedged_stacking"``.
    cv : int, float, splitter or list of splits, default=5
        An int gives shuffled, stratified folds, grouped if ``fit`` gets groups. A row's copies stay
        together. The repeats of a splitter are averaged. A share such as 0.5 fits the members on
        that part and the combiner on the rest, with no refit.
    refit : bool, default=True
        Whether to fit each member on all rows at the end. If False, its fold models are kept and
        averaged at predict.
    memory : str, path or joblib.Memory, optional
        A folder in which each fit is kept as a pickle. A member that runs your own code, or that
        needs a seed and has none, is fitted each time. Without a ``random_state``, the folds are
        those of seed 0.
    combiner_params : dict, optional
        The parameters of the combiner.
    n_jobs : int, optional
        Members and folds fitted at once, through joblib. Each is held to its share of the cores.
    verbose : bool, default=False
        Show a progress bar.
    random_state : int or RandomState, optional
        Seeds the folds, the combiner and members given by name. Other members keep their own.

    Attributes
    ----------
    estimators_ : list of estimators
        The fitted members. With ``refit=False``, each has its fold models in ``estimators``.
    named_estimators_ : Bunch
        The same by name.
    member_names_ : list of str
        Their names.
    fit_seconds_ : array of shape (members,)
        The time that each member's fits took.
    cstep_ : CStep
        Its ``strategy_`` is the fitted combiner.
    oof_predictions_ : array or None
        The members' out-of-fold predictions, in row order. None if nothing needed folds.
    oof_indices_ : array or None
        The rows of ``oof_predictions_``: those that some fold tests.
    classes_ : array of shape (classes,)
        The sorted labels.
    n_features_in_ : int
        The number of columns at fit.
    feature_names_in_ : array of shape (columns,)
        Their names, if all are text.

    See Also
    --------
    EnsembleRegressor : The same for regression.
    compare_combiners : Cross-validate every installed combiner on the same members.

    References
    ----------
    Wolpert (1992). Stacked generalization. Neural Networks 5(2), 241-259.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from sklearn.neighbors import KNeighborsClassifier
    >>> from kfc_core import EnsembleClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> EnsembleClassifier([GaussianNB(), KNeighborsClassifier()]).fit(X, y).predict(X[:2])
    array([0, 0])
    """

    def __init__(
        self,
        estimators: Any,
        combiner: Any = "soft_vote",
        *,
        cv: Any = 5,
        refit: bool = True,
        memory: Any = None,
        combiner_params: Mapping[str, Any] | None = None,
        n_jobs: int | None = None,
        verbose: bool = False,
        random_state: Any = None,
    ) -> None:
        self.estimators = estimators
        self.combiner = combiner
        self.cv = cv
        self.refit = refit
        self.memory = memory
        self.combiner_params = combiner_params
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.random_state = random_state


class EnsembleRegressor(RegressorMixin, BaseEnsemble):
    """Combine any regressors with any installed combiner.

    It is `EnsembleClassifier` for a numeric target, and has the same attributes but ``classes_``.
    Where it has out-of-fold predictions, ``predict_quantiles`` gives intervals.

    Parameters
    ----------
    estimators : list of (name, estimator), list of estimators, or dict
        The members. They get the table untouched. ``"drop"`` leaves one out, and any other string
        is a name that KFC's ``local_model`` takes, such as ``"lasso"``.
    combiner : str or BaseCombiner, default="mean"
        The name of an installed combiner, or an instance. For members of different kinds, start
        with ``"hedged_stacking"``.
    cv, refit, memory, combiner_params, n_jobs, verbose, random_state
        As in `EnsembleClassifier`, but the folds are not stratified.

    See Also
    --------
    EnsembleClassifier : Describes the other parameters, and the attributes.
    compare_combiners : Cross-validate every installed combiner on the same members.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import Ridge
    >>> from sklearn.neighbors import KNeighborsRegressor
    >>> from kfc_core import EnsembleRegressor
    >>> X, y = load_diabetes(return_X_y=True)
    >>> EnsembleRegressor([Ridge(), KNeighborsRegressor()]).fit(X, y).predict_members(X).shape
    (442, 2)
    """

    def __init__(
        self,
        estimators: Any,
        combiner: Any = "mean",
        *,
        cv: Any = 5,
        refit: bool = True,
        memory: Any = None,
        combiner_params: Mapping[str, Any] | None = None,
        n_jobs: int | None = None,
        verbose: bool = False,
        random_state: Any = None,
    ) -> None:
        self.estimators = estimators
        self.combiner = combiner
        self.cv = cv
        self.refit = refit
        self.memory = memory
        self.combiner_params = combiner_params
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.random_state = random_state
