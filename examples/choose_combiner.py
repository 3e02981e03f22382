"""Choose a combiner for your own models, on the breast cancer table that scikit-learn ships."""

from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from kfc_core import EnsembleClassifier, compare_combiners, diversity

X, y = load_breast_cancer(return_X_y=True, as_frame=True)
X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)

members = {
    "linear": make_pipeline(StandardScaler(), LogisticRegression()),
    "neighbours": make_pipeline(StandardScaler(), KNeighborsClassifier()),
    "bayes": GaussianNB(),
    "tree": DecisionTreeClassifier(max_depth=4, random_state=0),
}
model = EnsembleClassifier(members, random_state=0)

# Every installed combiner, and each member, cross-validated on the training rows alone.
table = compare_combiners(model, X_train, y_train)
print(table[["kind", "score", "std", "time"]].round(3).to_string())

# The winner's score above is flattered by the choice. The test rows give an honest one.
best = table.query("kind == 'combiner'").index[0]
model.set_params(combiner=best).fit(X_train, y_train)
print(f"\n{best} on the test rows: {model.score(X_test, y_test):.3f}\n")

# Combining gains most where members err on different rows.
print(diversity(model, X_test, y_test).round(2).to_string())
