"""The names in pickles of format 1 that have since been moved or deleted.

Each ``"module:name"`` maps to its place today, or to None if it is gone. The objects of a class
that is gone open as `Former`, and the conversion of the estimator that holds them replaces them.
"""

ALIASES: dict[str, str | None] = {
    # The KFC model
    "kfc_core.clustering.ladder:Ladder": None,
    "kfc_core.clustering.scaling:Coordinates": None,
    "kfc_core.estimators.kfc_rounds:Round": None,
    "kfc_core.features.ramps:Ramps": None,
    "kfc_core.features.scaler:Bounds": None,
    "kfc_core.features.space:Space": None,
    "kfc_core.features.space:SparseScaler": None,
    "kfc_core.features.target:Target": None,
    "kfc_core.local_models.additive:Additive": None,
    "kfc_core.local_models.linear:LinearModels": None,
    "kfc_core.local_models.rungs:Rungs": None,
    "kfc_core.inspection.explanation:Explanation": "kfc_core.explaining.explanations:Explanation",
    "kfc_core.inspection.explanation:Explanations": "kfc_core.explaining.explanations:Explanations",
    # Tables and combiners
    "kfc_core.inputs.columns:Category": None,
    "kfc_core.inputs.columns:Date": None,
    "kfc_core.inputs.columns:Duration": None,
    "kfc_core.inputs.columns:Empty": None,
    "kfc_core.inputs.columns:Number": None,
    # Ensembles
}
