"""The F-step: a model per cluster, and the blend of each ladder."""
