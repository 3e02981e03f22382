"""``kfc demo``: a KFC model, combined learners and a tie, on tables that scikit-learn ships."""

import contextlib
import textwrap
from typing import Any

import pandas as pd
from sklearn.base import is_classifier
from sklearn.datasets import load_breast_cancer, load_diabetes, load_digits, load_wine
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.model_selection import KFold, StratifiedKFold, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from kfc_core.ensembles.ensemble import EnsembleClassifier
from kfc_core.evaluation.compare import compare_combiners
from kfc_core.model.estimators import KFCClassifier, KFCRegressor
from kfc_core.registry import catalog
from kfc_core.registry.factory import CombinerFactory
from kfc_core.registry.resolver import resolve
from kfc_core.registry.specs import CombinerSpec, TieBreakerSpec

_FOLDS = 3
_LOGISTIC = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
_CLASSIFIERS = (_LOGISTIC, RandomForestClassifier(random_state=0), KFCClassifier(random_state=0))
_REGRESSORS = (
    make_pipeline(StandardScaler(), RidgeCV()),
    RandomForestRegressor(random_state=0),
    KFCRegressor(random_state=0),
)
_TABLES = {
    "wine": (load_wine, _CLASSIFIERS),
    "digits": (load_digits, _CLASSIFIERS),
    "breast cancer": (load_breast_cancer, _CLASSIFIERS),
    "diabetes": (load_diabetes, _REGRESSORS),
}
_MEMBERS = {
    "logistic regression": _LOGISTIC,
    "nearest neighbours": KNeighborsClassifier(),
    "naive Bayes": GaussianNB(),
    "small forest": RandomForestClassifier(n_estimators=30, random_state=0),
}
_REMARKS = {
    "soft_vote": "averages the probabilities",
    "majority_vote": "counts the votes",
    "stacking_classifier": "fits a model to the members' answers",
    "combined_classifier": "asks training rows with similar votes",
}


def run() -> int:
    _compare_models()
    _explain_a_prediction()
    failed = _combine_learners()
    _settle_a_tie()
    _say("Next: kfc plugins lists what is installed, and kfc new NAME starts a plugin.")
    return int(failed)


def _say(paragraph: str) -> None:
    print(f"\n{textwrap.fill(paragraph, 80)}", flush=True)


def _compare_models() -> None:
    print("1. A model for tables")
    _say(
        "KFC partitions the rows, fits a small linear model in each cluster, and combines the "
        f"results. Here is its loss on held-out rows ({_FOLDS} folds, no tuning). Lower is "
        "better, and * marks the lowest."
    )
    print(f"\n{'table':15}{'rows':>5}  {'loss':9}{'linear':>9}{'forest':>10}{'KFC':>10}")
    for title, (load, models) in _TABLES.items():
        X, y = load(return_X_y=True)
        if is_classifier(models[0]):
            measure, scoring, splitter = "log loss", "neg_log_loss", StratifiedKFold
        else:
            measure, scoring, splitter = "RMSE", "neg_root_mean_squared_error", KFold
        folds = splitter(_FOLDS, shuffle=True, random_state=0)
        losses = [-cross_val_score(one, X, y, cv=folds, scoring=scoring).mean() for one in models]
        cells = "".join(f"{loss:9.3f}{'*' if loss == min(losses) else ' '}" for loss in losses)
        print(f"{title:15}{len(X):5}  {measure:9}{cells}".rstrip(), flush=True)
    _say("These tables are small, so a difference of a few percent is noise.")


def _explain_a_prediction() -> None:
    X, y = load_wine(return_X_y=True, as_frame=True)
    y, row = "cultivar " + (y + 1).astype(str), X.head(1)
    model = KFCClassifier(random_state=0).fit(X[1:], y[1:])
    explained = model.explain(row)
    _say(
        f"KFC explains its predictions. A wine left out of the fit is from {y[0]}, and KFC says "
        f"{explained[0].prediction}, with probability {model.predict_proba(row).max():.3f}. "
        "These columns moved that class's score most:"
    )
    print(f"\n{'column':30}{'this wine':>10}{'median':>10}{'contribution':>14}")
    for name, term in explained.to_frame().iloc[0].sort_values(key=abs).iloc[:-5:-1].items():
        print(f"{name:30}{X[name][0]:10.2f}{X[name].median():10.2f}{term:+14.2f}")


def _combine_learners() -> bool:
    """Return whether a combiner failed. The others are scored all the same."""
    print("\n\n2. Combining your own models")
    _say(
        "Four different learners, the members, read handwritten digits, and each installed "
        "combiner merges their answers. Neither saw the rows that are scored."
    )
    model = EnsembleClassifier(_MEMBERS, cv=_FOLDS, random_state=0)
    X, y = load_digits(return_X_y=True)
    table = compare_combiners(model, X, y, _combiners(), cv=_FOLDS)
    table = table.sort_values("log_loss", kind="stable")
    members, combiners = (table[table["kind"] == kind] for kind in ("member", "combiner"))
    best = members.index[0]
    remarks = _REMARKS | dict.fromkeys(members.index, "a member") | {best: "THE BEST MEMBER"}
    print(f"\n{'':22}{'log loss':>9}{'accuracy':>10}")
    for name, row in table.iterrows():
        print(f"{name:22}{_scores(row)}  {remarks.get(name, '')}".rstrip())
    ahead = (combiners["log_loss"] < members["log_loss"][best]).sum()
    _say(
        f"Combiners with a lower log loss than the best member: {ahead} of {len(combiners)}. A "
        "combiner that learns can discount a weak member, which a plain average cannot. Log "
        "loss is hard on votes, whose shares are coarse probabilities."
    )
    return bool(table["error"].notna().any())


def _combiners() -> dict[str, Any]:
    """Return every combiner by name, with the settings of its first example."""
    found: dict[str, Any] = {}
    for spec in catalog.specs(CombinerSpec, "classification"):
        name = catalog.distinct_name(spec)
        found[name] = name
        with contextlib.suppress(Exception):  # the name then fails again, in its own row
            found[name] = resolve(CombinerSpec, name, spec.examples[0], category="classification")
    return found


def _scores(row: Any) -> str:
    if pd.notna(row["error"]):
        return f" failed: {row['error']}"
    loss = f"{row['log_loss']:.3f}" if pd.notna(row["log_loss"]) else "-"
    return f"{loss:>9}{row['score']:10.3f}"


def _settle_a_tie() -> None:
    print("\n\n3. A tie")
    installed = {*catalog.names(CombinerSpec), *catalog.names(TieBreakerSpec)}
    if not {"majority_vote", "abstain"} <= installed:
        _say("This part needs the plugins kfc-vote and kfc-tiebreak.")
        return
    votes = ["reject", "approve", "approve", "reject"]
    _say(f"Four members vote {', '.join(votes)}. The tie rule of majority_vote is yours to choose:")
    print()
    for rule, params, meaning in (
        ("first", None, "the first member decides (the default)"),
        ("abstain", {"label": "review"}, "a label of yours, to pass the case on"),
    ):
        vote = CombinerFactory.create("majority_vote", tie_break=rule, tie_break_params=params)
        print(f"{f'tie_break={rule!r}':22}{vote.predict([votes])[0]:10}{meaning}")
