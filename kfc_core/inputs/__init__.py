"""From what users pass in (tables, labels, weights) to checked arrays."""
