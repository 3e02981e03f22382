"""``kfc demo``: the KFC model on a real table, a few combiners, and a tie."""

import textwrap
from importlib.resources import files

import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.datasets import load_digits
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.model_selection import KFold, cross_validate
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from kfc_core.ensembles.ensemble import EnsembleClassifier
from kfc_core.evaluation.compare import compare_combiners
from kfc_core.model.estimators import KFCRegressor
from kfc_core.registry import catalog
from kfc_core.registry.factory import CombinerFactory
from kfc_core.registry.specs import CombinerSpec, TieBreakerSpec

_COMBINERS = {
    "majority_vote": "counts the members' votes",
    "soft_vote": "averages their probabilities",
    "best_member": "trusts the best of them",
    "hedged_stacking": "learns how far to trust each",
}


def run() -> int:
    _fit_a_table()
    failed = _combine_models()
    _settle_a_tie()
    _say("Next: kfc plugins lists all that is installed, and kfc new NAME starts a plugin.")
    return int(failed)


def _say(paragraph: str) -> None:
    print(f"\n{textwrap.fill(paragraph, 80)}", flush=True)


def _fit_a_table() -> None:
    print("1. A model for tables")
    table = pd.read_csv(files(__package__) / "data" / "penguins.csv").dropna(subset="Body Mass (g)")
    X = table.filter(regex="Species|Island|Sex|Length|Depth|Delta")
    X = X.astype(dict.fromkeys(["Species", "Island", "Sex"], "category"))
    y = table["Body Mass (g)"]
    _say(
        "What does a penguin weigh? The Palmer penguins (Gorman, Williams and Fraser, 2014) are "
        f"{len(X)} rows with three categories, five measurements and {X.isna().sum().sum()} "
        "missing values. KFC takes the frame as it is."
    )
    model = KFCRegressor(random_state=0).fit(X[1:], y[1:])  # first, so that no compiling is timed
    _compare_models(X, y)

    explained = model.explain(X.head(1))
    _say(
        f"KFC explains each prediction. A penguin left out of the fit weighs {y.iloc[0]:.0f} g, "
        f"and KFC says {explained[0].prediction:.0f} g. These columns moved that most:"
    )
    print()
    for name, grams in explained.to_frame().iloc[0].sort_values(key=abs).iloc[:-5:-1].items():
        value = "missing" if pd.isna(X[name].iloc[0]) else str(X[name].iloc[0]).partition(" (")[0]
        print(f"{name:22}{value:>16}{grams:+8.0f} g")


def _compare_models(X: pd.DataFrame, y: pd.Series) -> None:
    encoder = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), make_column_selector(dtype_include="category")),
        remainder=make_pipeline(SimpleImputer(), StandardScaler()),
    )
    models = {
        "KFC": KFCRegressor(random_state=0),
        "histogram boosting": HistGradientBoostingRegressor(random_state=0),
        "ridge regression": make_pipeline(encoder, RidgeCV()),
    }
    folds = KFold(5, shuffle=True, random_state=0)
    print(f"\n{'':22}{'RMSE':>8}{'fit':>11}{'predict':>11}")
    for name, model in models.items():
        found = cross_validate(model, X, y, cv=folds, scoring="neg_root_mean_squared_error")
        mean = pd.DataFrame(found).mean()
        times = f"{1000 * mean['fit_time']:8.0f} ms{1000 * mean['score_time']:8.0f} ms"
        print(f"{name:22}{-mean['test_score']:6.0f} g{times}", flush=True)
    _say("Five folds, no tuning. On so few rows, errors within a few percent are alike.")


def _combine_models() -> bool:
    """Return whether a combiner failed."""
    print("\n\n2. Combining your own models")
    _say(
        "Four models, the members, read handwritten digits, and a combiner merges their answers. "
        "None of them saw the rows that are scored. A lower log loss is better."
    )
    members = {
        "logistic regression": make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000)),
        "nearest neighbours": KNeighborsClassifier(),
        "naive Bayes": GaussianNB(),
        "small forest": RandomForestClassifier(n_estimators=30, random_state=0),
    }
    model = EnsembleClassifier(members, cv=3, random_state=0)
    installed = [name for name in _COMBINERS if name in catalog.names(CombinerSpec)]
    X, y = load_digits(return_X_y=True)
    table = compare_combiners(model, X, y, installed, cv=3)
    for title, names in {"members": members, "combiners": installed}.items():
        print(f"\n{title:22}{'accuracy':>8}{'log loss':>11}")
        for name, row in table.loc[list(names)].iterrows():
            remark = row["error"] if pd.notna(row["error"]) else _COMBINERS.get(name, "")
            print(f"{name:22}{row['score']:8.3f}{row['log_loss']:11.3f}  {remark}".rstrip())
    if len(installed) < len(_COMBINERS):
        _say("With the plugins kfc-vote, kfc-selection and kfc-stacking, this list has four rows.")
    return bool(table["error"].notna().any())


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
