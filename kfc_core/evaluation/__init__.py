"""Score combiners: on one table, on saved predictions, or on a bench of tables."""
