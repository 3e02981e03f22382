"""How a fitted KFC model comes to its predictions. It lies below the estimators, which offer it."""
