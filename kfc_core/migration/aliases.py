"""The names in pickles of formats 1 and 2 that have since been moved or deleted.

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
    "kfc_core.features.scaler:Scaler": None,
    "kfc_core.features.space:Space": None,
    "kfc_core.features.space:SparseScaler": None,
    "kfc_core.features.target:Target": None,
    "kfc_core.local_models.additive:Additive": None,
    "kfc_core.local_models.linear:LinearModels": None,
    "kfc_core.local_models.per_cluster:ClusterModels": None,
    "kfc_core.local_models.rungs:Rungs": None,
    "kfc_core.inspection.explanation:Explanation": "kfc_core:Explanation",
    "kfc_core.inspection.explanation:Explanations": "kfc_core:Explanations",
    # Tables and combiners
    "kfc_core.estimators.folds:Folds": "kfc_core:Folds",
    "kfc_core.inputs.columns:Category": None,
    "kfc_core.inputs.columns:Date": None,
    "kfc_core.inputs.columns:Duration": None,
    "kfc_core.inputs.columns:Empty": None,
    "kfc_core.inputs.columns:Number": None,
    # Moved since format 2
    "kfc_core.bench.predictions:MemberPredictions": "kfc_core:MemberPredictions",
    "kfc_core.bench.report:Benchmark": "kfc_core:Benchmark",
    "kfc_core.clustering.divergences:BaseDivergence": "kfc_core:BaseDivergence",
    "kfc_core.clustering.divergences:Euclidean": "kfc_core:Euclidean",
    "kfc_core.clustering.divergences:GeneralisedKL": "kfc_core:GeneralisedKL",
    "kfc_core.clustering.divergences:Logistic": "kfc_core:Logistic",
    "kfc_core.clustering.divergences:ItakuraSaito": "kfc_core:ItakuraSaito",
    "kfc_core.clustering.divergences:Exponential": "kfc_core:Exponential",
    "kfc_core.clustering.divergences:Polynomial": "kfc_core:Polynomial",
    "kfc_core.clustering.kmeans:BregmanKMeans": "kfc_core:BregmanKMeans",
    "kfc_core.clustering.kstep:KStep": "kfc_core:KStep",
    "kfc_core.estimators.combined:Needs": "kfc_core.ensembles.combined:Needs",
    "kfc_core.estimators.combined:Training": None,
    "kfc_core.estimators.ensemble:EnsembleClassifier": "kfc_core:EnsembleClassifier",
    "kfc_core.estimators.ensemble:EnsembleRegressor": "kfc_core:EnsembleRegressor",
    "kfc_core.estimators.kfc:KFCClassifier": "kfc_core:KFCClassifier",
    "kfc_core.estimators.kfc:KFCRegressor": "kfc_core:KFCRegressor",
    "kfc_core.estimators.stand_alone:StandAloneEnsemble": "kfc_core:StandAloneEnsemble",
    "kfc_core.explaining.explanations:Explanation": "kfc_core:Explanation",
    "kfc_core.explaining.explanations:Explanations": "kfc_core:Explanations",
    "kfc_core.explaining.summary:Summary": "kfc_core.model.explaining.summary:Summary",
    "kfc_core.folds.splits:Folds": "kfc_core:Folds",
    "kfc_core.inputs.table:TableEncoder": "kfc_core:TableEncoder",
    "kfc_core.local_models.fstep:FStep": "kfc_core:FStep",
    "kfc_core.local_models.linear:LocalRidge": "kfc_core.ensembles.members.linear:LocalRidge",
    "kfc_core.local_models.linear:LocalLogistic": (
        "kfc_core.ensembles.members.linear:LocalLogistic"
    ),
    "kfc_core.losses:BaseLoss": "kfc_core:BaseLoss",
    "kfc_core.losses:SquaredError": "kfc_core:SquaredError",
    "kfc_core.losses:QuantileLoss": "kfc_core:QuantileLoss",
    "kfc_core.losses:TweedieLoss": "kfc_core:TweedieLoss",
    "kfc_core.losses:LogLoss": "kfc_core:LogLoss",
    "kfc_core.members.coded_labels:CodedLabels": (
        "kfc_core.ensembles.members.coded_labels:CodedLabels"
    ),
    "kfc_core.members.fold_average:FoldAverage": (
        "kfc_core.ensembles.members.fold_average:FoldAverage"
    ),
}
