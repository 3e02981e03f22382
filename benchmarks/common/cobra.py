"""Simulated members for the benchmarks of the kernel rules. Each returns P, y and the inputs."""

import numpy as np


def values(rows, members=4, seed=0, biased=False):
    """A signal of 5 inputs, with noise of 0.3 in the target and of 0.2 to 0.6 in the members.

    ``biased`` members shrink large values, so that the kernel has a bias to correct.
    """
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 5))
    signal = X[:, 0] + np.sin(2 * X[:, 1]) + X[:, 2] ** 2 / 2
    P = signal[:, None] + rng.normal(size=(rows, members)) * np.linspace(0.2, 0.6, members)
    return 3 * np.tanh(P / 3) if biased else P, signal + 0.3 * rng.normal(size=rows), X


def votes(rows, members=4, seed=0, classes=3):
    """Each member gives the true class with a chance of 0.7, and otherwise a random one."""
    rng = np.random.default_rng(seed)
    y = rng.integers(classes, size=rows)
    shape = rows, members
    P = np.where(rng.random(shape) < 0.7, y[:, None], rng.integers(classes, size=shape))
    return P, y, rng.normal(size=(rows, 5)) + y[:, None] / classes
