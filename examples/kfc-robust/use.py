"""Use each plugin of kfc-robust by name. Nothing here imports the package."""

from sklearn.datasets import load_diabetes
from sklearn.model_selection import cross_val_score

from kfc_core import CombinerFactory, KFCRegressor

model = KFCRegressor(
    divergences=["euclidean", "gkl", "log_cosh"],
    local_model="clipped_ridge",
    combiner="hodges_lehmann",
    random_state=0,
)
scores = cross_val_score(model, *load_diabetes(return_X_y=True), cv=3, error_score="raise")
print(f"R2 on diabetes: {scores.mean():.2f}")

vote = CombinerFactory.create("majority_vote", tie_break="rarest")
vote.fit([["ok", "ok"], ["ok", "ok"], ["fraud", "ok"]], ["ok", "ok", "fraud"])
print(f"A tie goes to: {vote.predict([['ok', 'fraud']])[0]}")
