"""Store models with a release installed, for reopen.py: python store.py FOLDER"""

import pickle
import sys
import warnings
from pathlib import Path

import joblib
import kfc_cobra
import kfc_quantify as kq
import kfc_vote
import numpy as np
import own
import pandas as pd
import tables
from answers import FORMAT, answers, contents
from kfc_stacking import SuperLearner
from kfc_subspace import SubspaceKNNClassifier
from kfc_vote import DawidSkeneCombiner, MajorityVoteCombiner
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, RepeatedKFold, TimeSeriesSplit, train_test_split
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import kfc_core as kfc

#: The name of each task in the cases, and its number of classes.
TASKS = {"regression": 0, "binary": 2, "multiclass": 3}
PUBLISHED = {"n_clusters": 3, "scaling": None, "pooling": False, "cv": 0.5}
#: Settings that change what a combiner stores.
SETTINGS = {
    "gradientcobra": [{"anchor": None, "kernel": "epanechnikov"}, {"distance": "manhattan"}],
    "cobra": [{"anchor": None}],
    "mixcobra": [{"anchor": None}],
    "combined_classifier": [{"anchor": None}],
    "stacking_classifier": [{"use": "labels"}, {"use": "probabilities"}],
    "best_member": [{"use": "probabilities"}],
    "weighted_vote": [{"weights": [1, 2, 3, 1]}],
    "soft_vote": [{"weights": [1, 2, 0, 1]}],
    "mean": [{"weights": [1, 2, 0, 1]}],
}


def case(name, model, data, new_kwargs=None, **fit_kwargs):
    if "random_state" in model.get_params(deep=False):
        model.set_params(random_state=0)
    new = data[1] if isinstance(data[1], tuple) else (data[1],)
    return name, model, (data[0], fit_kwargs), (new, new_kwargs or {})


def combiners(classes):
    task = "classification" if classes else "regression"
    return kfc.CombinerFactory.available_by_category(task)


def members(classes):
    if classes:
        return [LogisticRegression(), GaussianNB(), DecisionTreeClassifier(random_state=0)]
    return [Ridge(), KNeighborsRegressor(), DecisionTreeRegressor(random_state=0)]


def kfc_cases(classes):
    KFC, plain = kfc.KFCClassifier if classes else kfc.KFCRegressor, tables.numbers(classes)
    yield case("kfc-default", KFC(), plain)
    yield case("kfc-tiny", KFC(), tables.numbers(classes, rows=12))
    yield case("kfc-long", KFC(), tables.numbers(classes, rows=6000))
    yield case("kfc-noise-columns", KFC(), tables.numbers(classes, rows=1500, columns=40))
    yield case("kfc-wide", KFC(), tables.numbers(classes, rows=120, columns=400))
    yield case("kfc-outliers", KFC(), tables.outliers(classes))
    yield case("kfc-frame", KFC(), tables.frame(classes))
    yield case("kfc-levels", KFC(), tables.frame(classes, rows=1500, levels=400))
    yield case("kfc-sparse", KFC(), tables.scattered(classes, 20))
    yield case("kfc-sparse-wide", KFC(), tables.scattered(classes, 600))
    yield case("kfc-weights", KFC(), plain, sample_weight=np.arange(300) % 4)
    yield case("kfc-groups", KFC(), plain, groups=np.arange(300) % 20)
    yield case("kfc-time", KFC(cv=TimeSeriesSplit(3)), plain)
    yield case("kfc-clusters", KFC(n_clusters=4), tables.outliers(classes))
    yield case("kfc-rungs", KFC(n_clusters=[2, 6], scaling="standard"), plain)
    yield case("kfc-unpooled", KFC(pooling=False), tables.outliers(classes))
    yield case("kfc-unpooled-sparse", KFC(pooling=False), tables.scattered(classes, 20))
    penalty = {"C": 0.1} if classes else {"alpha": 10.0}
    yield case("kfc-penalty", KFC(local_model_params=penalty), plain)
    yield case("kfc-tree", KFC(local_model="decision_tree"), tables.frame(classes))
    yield case("kfc-instance", KFC(local_model=members(classes)[0]), tables.outliers(classes))
    divergences = ["exponential", kfc.Polynomial(degree=4), own.Quartic()]
    yield case("kfc-divergences", KFC(divergences), plain)
    yield case("kfc-own-kstep", KFC(kstep=own.Halves()), plain)
    yield case("kfc-own-fstep", KFC(kstep=kfc.KStep(), fstep=own.OwnFStep()), plain)
    mine = own.Boldest() if classes else own.Debiased()
    yield case("kfc-own-combiner", KFC(cstep=kfc.CStep(mine)), plain)
    published = KFC(
        ["euclidean", "gkl", "is"],
        combiner="combined_classifier" if classes else "gradientcobra",
        combiner_params={"anchor": None},
        **PUBLISHED,
    )
    yield case("kfc-published", published, tables.numbers(classes, positive=True))
    short = {"max_rungs": 2} if FORMAT >= 2 else {}  # these are about the combiner
    for name in combiners(classes) if classes != 2 else ():
        yield case(f"kfc-with-{name}", KFC(combiner=name, **short), plain)
    for name in ("mixcobra", "local_accuracy"):
        yield case(f"kfc-frame-with-{name}", KFC(combiner=name, **short), tables.frame(classes))


def step_cases(classes):
    (X, y), new = tables.numbers(classes)
    task = "classification" if classes else "regression"
    for name, n_clusters in {"auto": "auto", "three": 3}.items():
        kstep = kfc.KStep(n_clusters=n_clusters, task=task, random_state=0)
        yield case(f"kstep-{name}", kstep, ((X, y), new))
        clusters = clone(kstep).fit(X, y).predict
        data = (X, y, clusters(X)), (new, clusters(new))
        yield case(f"fstep-{name}", kfc.FStep(task=task), data)
    yield case("fstep-unpooled", kfc.FStep(task=task, pooling=False), data)
    yield case("fstep-tree", kfc.FStep("decision_tree", task=task), data)
    data = tables.predictions(classes, "probabilities")
    yield case("cstep", kfc.CStep("hedged_stacking", task=task), data)


def combiner_cases(classes):
    task = "classification" if classes else "regression"
    for name in combiners(classes):
        for number, params in enumerate([{}, *SETTINGS.get(name, [])]):
            model = kfc.CombinerFactory.create(name, category=task, **params)
            data = tables.predictions(classes, model.reads)
            fit, new = ({"inputs": X} if model.needs_inputs else {} for X in data[2:])
            yield case(f"combiner-{name}-{number}", model, data, new, **fit)


def ensemble_cases(classes):
    Ensemble = kfc.EnsembleClassifier if classes else kfc.EnsembleRegressor
    plain, frame = tables.numbers(classes), tables.frame(classes)
    for name in combiners(classes):
        yield case(f"ensemble-with-{name}", Ensemble(members(classes), name), plain)
    encoded = {
        f"m{j}": make_pipeline(kfc.TableEncoder(), m) for j, m in enumerate(members(classes))
    }
    for name in ("hedged_stacking", "mixcobra", "local_accuracy"):
        yield case(f"ensemble-frame-with-{name}", Ensemble(encoded, name), frame)
    frozen = [FrozenEstimator(one.fit(*plain[0])) for one in members(classes)]
    yield case("ensemble-frozen", Ensemble(frozen, "super_learner"), plain)
    yield case("ensemble-holdout", Ensemble(members(classes), "best_member", cv=0.5), plain)
    yield case("superlearner", SuperLearner(members(classes), cv=3), plain)
    ready = tables.predictions(classes, "labels")
    if not classes:
        yield case("superlearner-ready", SuperLearner(as_predictions=True), ready)
    rules = ["CombinedClassifier"] if classes else ["GradientCOBRA", "MixCOBRARegressor"]
    for name in rules:
        yield case(f"cobra-{name}", getattr(kfc_cobra, name)(members(classes)), plain)
        yield case(f"cobra-{name}-default", getattr(kfc_cobra, name)(), plain)
    yield case("cobra-ready", getattr(kfc_cobra, rules[0])(as_predictions=True), ready)


def classification_cases(classes):
    plain = tables.numbers(classes)
    margins = kfc.EnsembleClassifier([LinearSVC(), GaussianNB()], "stacking_classifier")
    yield case("ensemble-margins", margins, plain)
    yield case("subspace", SubspaceKNNClassifier(), plain)
    yield case("subspace-combiner", SubspaceKNNClassifier(combiner="hedged_stacking"), plain)
    yield case("kfc-subspace", kfc.KFCClassifier(["euclidean"], "subspace_knn"), plain)
    for name in ["CC", "PCC", "ACC", "PACC", "EM", "KDEyML", "KDEyHD", "KDEyCS", "DyS", "HDy"]:
        if classes == 2 or name not in ("DyS", "HDy"):
            yield case(f"quantifier-{name}", getattr(kq, name)(), plain)
    yield case("quantifier-frame", kq.PACC(), tables.frame(classes))
    yield case("quantifier-own-classifier", kq.KDEyML(GaussianNB()), plain)
    for name in kfc.CombinerFactory.available_by_category("quantification"):
        few = {"red_size": 2} if name in ("ds", "ptr", "performance") else {}
        if classes == 2 or name != "ds":
            yield case(f"quantifier-EoQ-{name}", kq.EoQ(kq.PACC(), 4, None, name, **few), plain)
    shifted = kq.EoQ(kq.CC(), 3, kq.CovariateShiftBagGenerator(), metric=kq.RelativeAbsoluteError())
    yield case("quantifier-EoQ-covariate", shifted, plain)


def other_cases():
    yield case("kfc-many-classes", kfc.KFCClassifier(), tables.numbers(12, rows=900))
    yield case("kfc-counts", kfc.KFCRegressor(), tables.counts())
    search = GridSearchCV(kfc.KFCRegressor(random_state=0), {"n_clusters": [2, 3]}, cv=2)
    yield case("kfc-search", search, tables.numbers(0))
    (X, _), new = tables.numbers(0, positive=True)
    yield case("kstep-no-target", kfc.KStep(), ((X,), new))
    yield case("kmeans", kfc.BregmanKMeans(3, divergence="gkl"), ((X,), new))
    scores, labels = X[:, :1], X[:, 1] > 1
    yield case("quantifier-densities", kq.KDERepresentation(0.5), ((scores, labels), new[:, :1]))
    yield case("encoder", kfc.TableEncoder(), tables.frame(0))
    yield case("encoder-levels", kfc.TableEncoder(), tables.frame(0, rows=1500, levels=400))
    for name in ("gradientcobra", "cobra"):  # long enough for the stored rows to be merged
        model = kfc.EnsembleRegressor([Ridge(), Ridge(alpha=1e4)], name)
        yield case(f"ensemble-long-with-{name}", model, tables.numbers(0, rows=20_000))
    (votes, y), new, *_ = tables.predictions(3, "labels")
    rules = ["last", "lowest", "most_accurate", "prior", "random", own.Highest()]
    for rule, params in [
        *((rule, None) for rule in rules),
        ("abstain", {"label": "unsure"}),
        ("priority", {"order": ["oak", "ash", "elm"]}),
    ]:
        name = rule if isinstance(rule, str) else "own"
        yield case(f"tie-{name}", MajorityVoteCombiner(rule, params), ((votes, y), new))
    yield case("tie-raise", MajorityVoteCombiner("raise"), ((votes[:, :1], y), new[:, :1]))
    votes, new = votes.astype(object), new.astype(object)
    votes[::3, 1] = new[::3, 2] = None
    yield case("crowd", DawidSkeneCombiner(), ((votes,), new))
    yield case("crowd-vote", MajorityVoteCombiner(), ((votes,), new))


def loss_cases():
    """What the KFC model can be told from format 2 on."""
    plain, counts, frame = tables.numbers(0), tables.counts(), tables.frame(0)
    Regressor, Classifier = kfc.KFCRegressor, kfc.KFCClassifier
    yield case("kfc-loss-absolute", Regressor(loss="absolute_error"), tables.outliers(0))
    upper = Regressor(loss="quantile", loss_params={"quantile": 0.9})
    yield case("kfc-loss-quantile", upper, plain)
    exposure = 0.5 + np.arange(300) % 3
    yield case("kfc-loss-poisson", Regressor(loss="poisson"), counts, sample_weight=exposure)
    yield case("kfc-loss-gamma", Regressor(loss="gamma"), frame)
    yield case("kfc-loss-tweedie", Regressor(loss=kfc.TweedieLoss(1.3)), counts)
    yield case("kfc-loss-clusters", Regressor(loss="poisson", n_clusters=3), counts)
    yield case("kfc-loss-own", Regressor(loss=own.LogCosh()), plain)
    yield case("kfc-monotonic", Regressor(monotonic_cst=[0, 0, -1, 1, 0]), plain)
    rising = {"size": 1, "wait": -1}
    yield case("kfc-monotonic-gamma", Regressor(loss="gamma", monotonic_cst=rising), frame)
    yield case("kfc-monotonic-classes", Classifier(monotonic_cst=rising), tables.frame(2))
    yield case("kfc-class-weight", Classifier(class_weight={"ash": 5}), tables.numbers(3))
    yield case("kfc-balanced", Classifier(class_weight="balanced"), tables.numbers(2))
    yield case("kfc-max-rungs", Regressor(max_rungs=3), plain)
    (X, y), new = plain
    yield case("kfc-capped", Regressor(), ((X, np.clip(y, 40, 60)), 3 * new))
    yield case("kfc-trend", Regressor(), ((X, 100 * X[:, 0] + y), 4 * new))
    cells = ((X[:, :4] > 0).astype(float), y > 50), (new[:, :4] > 0).astype(float)
    yield case("kfc-cells", Classifier(), cells, sample_weight=1 + np.arange(300) % 50)
    yield case("kfc-typed", Regressor(), tables.typed(0))
    yield case("kfc-typed-classes", Classifier(), tables.typed(2))
    yield case("encoder-typed", kfc.TableEncoder(), tables.typed(0))
    yield case("encoder-codes", kfc.TableEncoder("codes"), frame)


def member_cases():
    """The ensembles, combiners and quantifiers' parts that came with format 2."""
    from lightgbm import LGBMClassifier
    from xgboost import XGBClassifier

    for task, classes in ("regression", 0), ("multiclass", 3):
        Ensemble = kfc.EnsembleClassifier if classes else kfc.EnsembleRegressor
        plain, frame = tables.numbers(classes), tables.frame(classes)
        yield case(f"ensemble-fold-models-{task}", Ensemble(members(classes), refit=False), plain)
        by_name = Ensemble(["decision_tree", "k_neighbors"], "hedged_stacking")
        yield case(f"ensemble-by-name-{task}", by_name, frame, groups=np.arange(400) % 20)
        repeats = RepeatedKFold(n_splits=2, n_repeats=2, random_state=0)
        repeated = Ensemble(members(classes), "greedy_selection", cv=repeats)
        yield case(f"ensemble-repeats-{task}", repeated, plain)
        stacking = "stacking_classifier" if classes else "stacking_regressor"
        through = Ensemble(["decision_tree"], stacking, combiner_params={"passthrough": True})
        yield case(f"ensemble-passthrough-{task}", through, frame)
        (P, y), new, *_ = tables.predictions(classes, "labels")
        P, new = (pd.DataFrame(part, columns=list("abcd")) for part in (P, new))
        step = kfc.CStep("best_member", task="classification" if classes else "regression")
        yield case(f"cstep-named-{task}", step, ((P, y), new[list("dcba")]))
    early = {"n_estimators": 20, "early_stopping_rounds": 2, "n_jobs": 1}
    boosters = [XGBClassifier(**early), LGBMClassifier(verbose=-1, **early)]
    yield case("ensemble-boosters", kfc.EnsembleClassifier(boosters), plain)
    (X, y), new = tables.numbers(2, positive=True)
    scores = (X[:, 0] / (1 + X[:, 0]), y), new[:, 0] / (1 + new[:, 0])
    yield case("quantifier-histograms", kq.HistogramRepresentation(4), scores)


def results():
    """Yield the name and the value of what is no model, but is worth a user's storing."""
    for task, classes in TASKS.items():
        (X, y), new = tables.frame(classes)
        model = (kfc.KFCClassifier if classes else kfc.KFCRegressor)(random_state=0).fit(X, y)
        why = model.explain(new[:5])
        yield from {f"explanations-{task}": why, f"explanation-{task}": why[0]}.items()
        yield f"summary-{task}", model.summary()
    (X, y), new = tables.numbers(2)
    yield "folds", kfc.make_folds(3, X, y, stratify=True, random_state=0)
    yield "divergence", kfc.Polynomial(degree=4)
    yield "subspace-explanation", SubspaceKNNClassifier().fit(X, y).explain(new[:1])[0]
    yield "evaluation", kq.evaluate({"CC": kq.CC()}, X, y, n_bags=5, random_state=0)
    yield "metric", kq.RelativeAbsoluteError(0.01)
    yield "bags", kq.PriorShiftBagGenerator(3, 20, random_state=0)
    if FORMAT < 2:
        return
    yield "loss", kfc.QuantileLoss(0.2)
    yield "log-loss", kfc.LogLoss(np.unique(y))
    (P, y), *_ = tables.predictions(3, "probabilities")
    saved = [kfc.MemberPredictions(*train_test_split(P, y, random_state=k)) for k in range(3)]
    yield "member-predictions", saved[0]
    named = dict(zip("abc", saved, strict=True))
    yield "benchmark", kfc.benchmark_combiners(named, ["soft_vote", "product"], cache=False)
    votes = pd.DataFrame(tables.predictions(3, "labels")[0][0]).rename_axis("item").reset_index()
    ratings = votes.melt("item", var_name="rater", value_name="label")
    yield "aggregated-labels", kfc_vote.aggregate_labels(ratings, random_state=0)


def cases():
    yield from other_cases()
    if FORMAT >= 2:
        yield from loss_cases()
        yield from member_cases()
    for task, classes in TASKS.items():
        makers = [kfc_cases, step_cases, combiner_cases, ensemble_cases]
        for make in makers + [classification_cases] * bool(classes):
            yield from ((f"{name}-{task}", *rest) for name, *rest in make(classes))


def write(stem, stored, fit, new):
    stem.with_suffix(".pickle").write_bytes(pickle.dumps(stored))
    joblib.dump(stored, stem.with_suffix(".joblib"))
    expected = answers(stored, *new) if new else contents(stored)
    stem.with_suffix(".case").write_bytes(pickle.dumps((fit, new, expected)))


def main(folder):
    folder.mkdir(parents=True, exist_ok=True)
    warnings.simplefilter("ignore")
    for name, model, fit, new in cases():
        (folder / f"{name}.unfitted").write_bytes(pickle.dumps(model))
        model.fit(*fit[0], **fit[1])
        write(folder / name, model, fit, new)
    for name, result in results():
        write(folder / f"result-{name}", result, None, None)
    print(f"Stored {len(list(folder.glob('*.case')))} models and results, in format {FORMAT}.")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
