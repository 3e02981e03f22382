"""The simulated tables of S. Has's thesis on KFC, and the figures published for them."""

import numpy as np

#: The published "Agg" column: test RMSE, and test error in percent. Means of 20 runs.
PUBLISHED = {
    "regression": {"Exp": 37.19, "Pois": 8.27, "Geom": 17.31, "2D": 5.37, "3D": 22.84},
    "classification": {"Exp": 2.21, "Pois": 7.99, "Geom": 2.79, "2D": 11.88, "3D": 10.30},
}
# Per cluster and column, the two parameters of the law that `_draw` gives.
_CLUSTERS = {
    "Exp": [[(0.05, 10), (0.5, 1)], [(0.5, 1), (0.05, 1)], [(0.1, 9), (0.1, 9)]],
    "Pois": [[(3, 1), (11, 1)], [(10, 1), (2, 1)], [(13, 3), (12, 3)]],
    "Geom": [[(0.07, 10), (0.35, 1)], [(0.55, 1), (0.07, 18)], [(0.15, 8), (0.15, 13)]],
    "2D": [[(4, 1), (12, 1)], [(22, 2), (9, 1)], [(10, 2), (5, 2)]],
    "3D": [[(6, 1), (14, 2), (6, 1)], [(5, 2), (10, 1), (15, 2)], [(8, 1), (6, 1), (14, 2)]],
}
_SLOPES = {2: [(-8, 3), (-6, -5), (5, -7)], 3: [(-10, 3, 7), (7, 5, -12), (6, -11, 10)]}
_INTERCEPTS = np.array([-15, 25, -10])
_TRAIN, _TEST = 500, 150


def _draw(rng, name, a, b):
    size = _TRAIN + _TEST
    if name == "Exp":
        return rng.exponential(1 / a, size) + b
    if name == "Pois":
        return rng.poisson(a, size) + b
    return rng.geometric(a, size) - 1 + b if name == "Geom" else rng.normal(a, b, size)


def simulate(name, task, seed):
    """Return X_train, X_test, y_train, y_test: three clusters, each with its own linear law."""
    rng = np.random.default_rng(seed)
    X = np.array([[_draw(rng, name, *law) for law in laws] for laws in _CLUSTERS[name]], float)
    X = X.transpose(0, 2, 1)  # (clusters, rows, columns)
    if name in ("2D", "3D"):
        X += abs(X.min()) + (1 if name == "2D" else 5)
    linear = np.einsum("krc,kc->kr", X, _SLOPES[X.shape[2]])
    noisy = linear + rng.normal(0, 5, linear.shape)
    if task == "regression":
        y = noisy + _INTERCEPTS[:, None]
    else:
        y = (noisy > linear[:, :_TRAIN].mean(axis=1, keepdims=True)).astype(int)
    parts = X[:, :_TRAIN], X[:, _TRAIN:], y[:, :_TRAIN], y[:, _TRAIN:]
    return [np.concatenate(part) for part in parts]
