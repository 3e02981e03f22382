"""The KFC model: gradient boosting whose base learners are clusterwise linear models."""
