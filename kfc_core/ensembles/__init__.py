"""Ensembles of any estimators, and what KFC shares with them: members, folds and intervals."""
