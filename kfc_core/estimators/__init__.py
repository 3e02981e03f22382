"""The estimators that users fit, and the out-of-fold routine that they share."""
