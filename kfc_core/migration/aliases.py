"""The names in pickles of format 1 that have since been moved or deleted.

Each ``"module:name"`` maps to its place today, or to None if it is gone. The objects of a class
that is gone open as `Former`, and the conversion of the estimator that holds them replaces them.
"""

ALIASES: dict[str, str | None] = {
    # The KFC model
    # Tables and combiners
    "kfc_core.inputs.columns:Category": None,
    "kfc_core.inputs.columns:Date": None,
    "kfc_core.inputs.columns:Duration": None,
    "kfc_core.inputs.columns:Empty": None,
    "kfc_core.inputs.columns:Number": None,
    # Ensembles
}
