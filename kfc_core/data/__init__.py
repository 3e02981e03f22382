"""From what users pass in (tables, labels, weights, ``cv``) to checked arrays and folds."""
