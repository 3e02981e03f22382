"""Fit any scikit-learn estimator as a part of a larger model, and read its predictions."""
