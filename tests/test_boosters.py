"""XGBoost, LightGBM and CatBoost, wherever an estimator is taken."""

import pickle
import warnings

import lightgbm
import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier, CatBoostRegressor, Pool
from joblib import cpu_count, parallel_config
from kfc_quantify import PACC
from kfc_stacking import StackingClassifierCombiner
from lightgbm import LGBMClassifier, LGBMRegressor
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from xgboost import XGBClassifier, XGBRegressor

from kfc_core import EnsembleClassifier, EnsembleRegressor, KFCClassifier, TableEncoder, make_folds
from kfc_core.base import takes

RNG = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {"size": RNG.normal(size=300), "kind": pd.Categorical(RNG.choice(list("uvw"), 300))}
)
VALUES = (FRAME["size"] + 2 * (FRAME["kind"] == "v") + RNG.normal(0, 0.3, 300)).to_numpy()
CODES = np.digitize(VALUES, [0, 1.5])
WORDS = np.array(["low", "mid", "high"])[CODES]
NUMBERS = pd.get_dummies(FRAME).to_numpy(float)
CAT = {"verbose": 0, "allow_writing_files": False, "thread_count": 1, "depth": 3}
LGB = {"verbose": -1, "n_jobs": 1}


def xgb(**params):
    return XGBClassifier(**{"n_estimators": 5, "n_jobs": 1, "enable_categorical": True} | params)


@pytest.mark.parametrize("labels", [np.array(["a", "b", "c"]), np.array([1, 2, 3])])
def test_xgboost_gives_the_model_of_the_positions_whatever_the_labels(labels):
    model = EnsembleClassifier({"xgb": xgb()}).fit(FRAME, labels[CODES])
    model, alone = pickle.loads(pickle.dumps(model)), xgb().fit(FRAME, CODES)
    assert_allclose(model.predict_proba(FRAME), alone.predict_proba(FRAME), atol=1e-6)
    member = model.named_estimators_.xgb
    assert_array_equal(member.predict(FRAME), labels[alone.predict(FRAME)])
    assert_array_equal(member.feature_importances_, alone.feature_importances_)


def test_a_fold_that_lacks_a_class():
    order = np.argsort(CODES == 1, kind="stable")
    members = [xgb(), LogisticRegression(class_weight={1: 5})]
    model = EnsembleClassifier(members, "super_learner", cv=TimeSeriesSplit(2))
    first = model.fit(NUMBERS[order], CODES[order]).oof_predictions_[:100]
    assert not first[..., 1].any()
    known = CODES[order[100:200]] != 1
    assert (first.argmax(axis=2) == CODES[order[100:200], None])[known].mean() > 0.95


def test_a_class_weight_for_a_label_that_does_not_exist_is_still_refused():
    with pytest.raises(ValueError, match="class_weight"):
        EnsembleClassifier([LogisticRegression(class_weight={1: 5})]).fit(NUMBERS, WORDS)


@pytest.mark.parametrize(
    "booster", [xgb(), CatBoostClassifier(5, class_weights=[1, 1, 1], **CAT)], ids=["xgb", "cat"]
)
def test_a_booster_serves_as_local_model_meta_model_and_quantifier(booster):
    kfc = clone(KFCClassifier(["euclidean"], booster, n_clusters=1, random_state=0))
    assert kfc.fit(NUMBERS, WORDS).score(NUMBERS, WORDS) > 0.7
    votes = np.column_stack([WORDS, WORDS[::-1]])
    assert_array_equal(StackingClassifierCombiner(booster).fit(votes, WORDS).predict(votes), WORDS)
    shares = PACC(booster, cv=2).fit(NUMBERS, WORDS).predict(NUMBERS[CODES == 2])
    assert np.argmax(shares) == 0


def rounds_kept(member):
    model = member[-1] if hasattr(member, "steps") else member
    return model.best_iteration if hasattr(model, "get_booster") else model.best_iteration_


@pytest.mark.parametrize("classify", [True, False])
def test_boosters_stop_early_on_native_categories_and_in_silence(classify, capsys):
    early = {"n_estimators": 2000, "learning_rate": 0.5, "early_stopping_rounds": 3}
    X, L, C = XGBRegressor, LGBMRegressor, CatBoostRegressor
    if classify:
        X, L, C = XGBClassifier, LGBMClassifier, CatBoostClassifier
    members = {
        "xgb": X(enable_categorical=True, n_jobs=1, **early),
        "lgb": L(**early, **LGB),
        "cat": C(cat_features=["kind"], **early, **CAT),
        "piped": make_pipeline(TableEncoder(), X(n_jobs=1, **early)),
    }
    ensemble, y = (EnsembleClassifier, WORDS) if classify else (EnsembleRegressor, VALUES)
    model = clone(ensemble(members, "hedged_stacking", cv=2, random_state=0))
    model.fit(FRAME[:200], y[:200], sample_weight=np.arange(200) % 3)
    assert all(rounds_kept(member) < 200 for member in model.estimators_)
    assert model.score(FRAME[200:], y[200:]) > 0.7
    assert not any(capsys.readouterr())


class Spy(XGBRegressor):
    def fit(self, X, y, sample_weight=None, eval_set=None, sample_weight_eval_set=None):
        self.seen_ = X[:, 0], eval_set[0][0][:, 0], sample_weight, sample_weight_eval_set[0]
        return super().fit(X, y, eval_set=eval_set, verbose=False)


def test_validation_rows_come_from_the_training_part_and_keep_groups_whole():
    ids = np.arange(300.0)
    member = Spy(n_estimators=3, early_stopping_rounds=1, n_jobs=1)
    splits = [(range(200), range(200, 300))]
    model = EnsembleRegressor([member], cv=splits, refit=False)
    model.fit(ids[:, None], VALUES, ids + 1, groups=ids % 20)
    train, held, train_weights, held_weights = model.estimators_[0].seen_
    assert sorted([*train, *held]) == list(range(200))
    assert len(held) == 20
    assert not set(train % 20) & set(held % 20)
    assert_array_equal([*train_weights, *held_weights], np.append(train, held) + 1)


PLAIN = RNG.normal(size=(400, 3))
RARE = (PLAIN[:, 0] + RNG.normal(0, 0.5, 400) > 0.8).astype(int)
WEIGHTS, GROUPS = RNG.exponential(size=400), np.arange(400) % 40
EARLY = {"n_estimators": 60, "learning_rate": 0.3, "early_stopping_rounds": 3}
((TRAIN, HELD),) = make_folds(0.9, PLAIN, RARE, GROUPS, stratify=True, random_state=0).splits


def booster(library, labels, factor):
    """Return a booster that stops early, and counts the second class ``factor`` times."""
    by_label = {labels[0]: 1, labels[1]: factor}
    if library == "xgb":
        return XGBClassifier(scale_pos_weight=factor, n_jobs=1, **EARLY)
    if library == "lgb":
        return LGBMClassifier(class_weight=by_label, **EARLY, **LGB)
    if library == "cat":
        return CatBoostClassifier(class_weights=by_label, **EARLY, **CAT)
    if not takes(HistGradientBoostingClassifier.fit, "X_val"):
        pytest.skip("X_val came with scikit-learn 1.7")
    return HistGradientBoostingClassifier(
        learning_rate=0.3, early_stopping=True, n_iter_no_change=3, class_weight={0: 1, 1: factor}
    )


def called_directly(library, weights, factor):
    X, y, own = PLAIN[HELD], RARE[HELD], weights[HELD]
    both = own * np.where(y, factor, 1)
    validation = {
        "xgb": {"eval_set": [(X, y)], "sample_weight_eval_set": [both], "verbose": False},
        "lgb": {"eval_set": [(X, y)], "eval_sample_weight": [both]},
        "cat": {"eval_set": Pool(X, y, weight=own)},
        "hgb": {"X_val": X, "y_val": y, "sample_weight_val": both},
    }[library]
    with warnings.catch_warnings(action="ignore"):  # LightGBM has deprecated eval_set
        model = booster(library, [0, 1], factor)
        return model.fit(PLAIN[TRAIN], RARE[TRAIN], sample_weight=weights[TRAIN], **validation)


@pytest.mark.filterwarnings("ignore:X does not have valid feature names, but LGBM")
@pytest.mark.parametrize("library", ["xgb", "lgb", "cat", "hgb"])
@pytest.mark.parametrize(("weights", "factor"), [(None, 1), (WEIGHTS, 1), (None, 6), (WEIGHTS, 6)])
def test_a_booster_stops_where_a_direct_call_does(library, weights, factor):
    direct = called_directly(library, np.ones(400) if weights is None else weights, factor)
    for labels in [0, 1], [1, 2], ["no", "yes"]:
        model = EnsembleClassifier([booster(library, labels, factor)])
        model.fit(PLAIN, np.array(labels)[RARE], weights, GROUPS)
        assert_allclose(model.predict_proba(PLAIN), direct.predict_proba(PLAIN), atol=1e-6)


@pytest.mark.filterwarnings("ignore:X does not have valid feature names, but LGBM")
def test_validation_rows_pass_a_pipelines_transformers_and_not_its_samplers():
    # imbalanced-learn cannot be imported with the newest scikit-learn until its own next release.
    imblearn = pytest.importorskip("imblearn", exc_type=ImportError)

    def pipeline(booster):
        return imblearn.pipeline.make_pipeline(
            StandardScaler(), imblearn.over_sampling.RandomOverSampler(random_state=0), booster
        )

    model = EnsembleClassifier([pipeline(LGBMClassifier(**EARLY, **LGB))])
    model.fit(PLAIN, RARE + 1, groups=GROUPS)
    rows = StandardScaler().fit(PLAIN[TRAIN]).transform(PLAIN[HELD]), RARE[HELD]
    with warnings.catch_warnings(action="ignore"):
        direct = pipeline(LGBMClassifier(**EARLY, **LGB))
        direct.fit(PLAIN[TRAIN], RARE[TRAIN], lgbmclassifier__eval_set=[rows])
    assert_allclose(model.predict_proba(PLAIN), direct.predict_proba(PLAIN))


def test_a_pipeline_that_stops_early_routes_by_request():
    plain = make_pipeline(StandardScaler(), xgb(**EARLY))
    expected = EnsembleClassifier([plain]).fit(PLAIN, RARE, WEIGHTS).predict_proba(PLAIN)
    with config_context(enable_metadata_routing=True):
        asking = make_pipeline(StandardScaler(), xgb(**EARLY).set_fit_request(sample_weight="w"))
        model = EnsembleClassifier([asking]).fit(PLAIN, RARE, w=WEIGHTS)
    assert_allclose(model.predict_proba(PLAIN), expected)


@pytest.mark.parametrize("keyword", ["xgb__base_margin", "lgb__init_score", "cat__last__baseline"])
def test_an_offset_that_predict_would_lack_is_refused(keyword):
    members = {"xgb": XGBRegressor(), "lgb": LGBMRegressor(), "cat": CatBoostRegressor()}
    with pytest.raises(ValueError, match="sample_weight=exposure"):
        EnsembleRegressor(members).fit(NUMBERS, VALUES, **{keyword: VALUES})


def test_the_cache_takes_a_pool_and_a_used_callback_quietly(tmp_path):
    members = {"cat": CatBoostRegressor(5, **CAT), "lgb": LGBMRegressor(**LGB)}
    stop = lightgbm.early_stopping(2, verbose=False)
    with warnings.catch_warnings(action="ignore"):
        LGBMRegressor(**LGB).fit(FRAME, VALUES, eval_set=[(FRAME, -VALUES)], callbacks=[stop])
    table = pd.DataFrame(NUMBERS).add_prefix("x")
    params = {"cat__eval_set": Pool(table, VALUES), "lgb__callbacks": [stop]}
    plain, first, second = (
        EnsembleRegressor(members, memory=memory).fit(table, VALUES, **params)
        for memory in (None, tmp_path, tmp_path)
    )
    assert_array_equal(second.predict(table), plain.predict(table))
    assert (second.fit_seconds_ == first.fit_seconds_).tolist() == [False, True]
    assert "'cat' is not cached" in repr(second.summary())


def test_early_stopping_by_callback_and_on_the_users_own_rows():
    members = {"lgb": LGBMClassifier(n_estimators=999, **LGB), "xgb": xgb(early_stopping_rounds=2)}
    model = EnsembleClassifier(members).fit(
        FRAME[:200],
        WORDS[:200],
        lgb__callbacks=[lightgbm.early_stopping(2, verbose=False)],
        xgb__eval_set=[(FRAME[200:], WORDS[200:]), (FRAME[250:], WORDS[250:])],
        xgb__verbose=False,
    )
    assert 0 < model.named_estimators_.lgb.best_iteration_ < 200
    assert len(model.named_estimators_.xgb.evals_result()) == 2


# LightGBM 4.6 makes up names for an array's columns, and then misses them at predict.
@pytest.mark.filterwarnings("ignore:X does not have valid feature names, but LGBM")
def test_members_fitted_side_by_side_share_the_cores():
    members = [
        LGBMRegressor(n_estimators=2, verbose=-1),
        make_pipeline(CatBoostRegressor(2, verbose=0, allow_writing_files=False)),
    ]
    with parallel_config(backend="threading"):
        model = EnsembleRegressor(members, n_jobs=2).fit(NUMBERS, VALUES)
    light, cat = model.estimators_
    share = max(1, cpu_count() // 2)
    assert light.booster_.params["num_threads"] == cat[0].get_params()["thread_count"] == share
    assert light.n_jobs is members[0].n_jobs is None
