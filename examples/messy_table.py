"""From a raw field table, with text, dates, IDs and missing values, to an explained prediction."""

from importlib.resources import files

import pandas as pd
from sklearn.model_selection import train_test_split

from kfc_core import KFCRegressor

raw = pd.read_csv(files("kfc_core") / "cli/data/penguins.csv")  # its credit lies beside it
raw = raw.dropna(subset="Body Mass (g)")  # only the target must be complete
X, y = raw.drop(columns="Body Mass (g)"), raw["Body Mass (g)"]
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)

model = KFCRegressor(random_state=0).fit(X_train, y_train)
print(f"R² on the test rows: {model.score(X_test, y_test):.3f}\n")
print(model.summary().round(2).to_string(), "\n")
print(pd.Series(model.feature_importances_, X.columns).nlargest(5).round(2).to_string(), "\n")

row = model.explain(X_test.head(1))[0]
print(f"The first test penguin weighs {y_test.iloc[0]:.0f} g; predicted {row.prediction:.0f} g.")
print(f"From a baseline of {row.intercepts.mean():.0f} g, the largest contributions:")
grams = row.contributions.mean(axis=1).sort_values(key=abs, ascending=False)
print(pd.DataFrame({"value": X_test.iloc[0], "grams": grams.round()}).loc[grams.index[:5]])
