"""``kfc demo``: KFC with each installed combiner, on two tables that scikit-learn ships."""

from collections.abc import Iterator
from typing import Any

from sklearn.datasets import load_breast_cancer, load_diabetes
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import KFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from kfc_core.estimators.kfc import KFCClassifier, KFCRegressor
from kfc_core.registry import catalog
from kfc_core.registry.specs import CombinerSpec

_FOLDS = 3
_TABLES = {
    "classification": ("Breast cancer", load_breast_cancer, "accuracy"),
    "regression": ("Diabetes", load_diabetes, "r2"),
}
_MODELS = {
    "classification": (LogisticRegression, RandomForestClassifier, KFCClassifier),
    "regression": (Ridge, RandomForestRegressor, KFCRegressor),
}


def run() -> int:
    failed = False
    for task, (title, load, scoring) in _TABLES.items():
        X, y = load(return_X_y=True)
        folds = KFold(_FOLDS, shuffle=True, random_state=0)
        print(f"{title} ({task}), {len(X)} rows: the mean and spread of {_FOLDS} held-out folds")
        print(f"{'model':36}{scoring:>8}{'spread':>8}{'seconds':>9}")
        for name, model in _models(task):
            try:
                done = cross_validate(model, X, y, cv=folds, scoring=scoring, error_score="raise")
            except Exception as error:  # one plugin's fault must not hide the other rows
                failed = True
                print(f"{name:36}failed: {type(error).__name__}: {error}")
                continue
            scores, seconds = done["test_score"], (done["fit_time"] + done["score_time"]).mean()
            print(f"{name:36}{scores.mean():8.3f}{scores.std():8.3f}{seconds:9.3f}", flush=True)
        print()
    print("Seconds are for one fit and its predictions. To see what is installed: kfc plugins")
    return int(failed)


def _models(task: str) -> Iterator[tuple[str, Any]]:
    linear, forest, kfc = _MODELS[task]
    yield "linear model", make_pipeline(StandardScaler(), linear())
    yield "random forest", forest(random_state=0)
    for spec in sorted(catalog.specs(CombinerSpec, task), key=lambda spec: spec.name):
        name = f"{spec.distribution}:{spec.name}" if catalog.rivals(spec) else spec.name
        yield f"KFC + {name}", kfc(combiner=name, combiner_params=spec.examples[0], random_state=0)
