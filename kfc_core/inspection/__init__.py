"""Looking into models: explanations, comparisons, diversity and plots."""
