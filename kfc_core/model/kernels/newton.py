"""A penalised Newton step of a small linear model in each cluster.

A cluster's *terms* are its intercept, and then a slope in each of ``features[cluster]``. ``V`` is
(features, rows), and the derivatives, (outputs, training rows), cover its first rows.
"""

import numpy as np

from kfc_core.arrays import Array
from kfc_core.model.kernels.compiling import DAMAGED, In1, In2, In3, In4, Out1, inlined, kernel

#: A cluster's rows are gathered in chunks of this many, which stay in the first cache.
_CHUNK_ROWS = 256
#: Centring sums of float32 products cancels: this share of a square may be rounding.
_ROUNDING = 1e-6
#: The usual number of terms, which gets a loop of its own.
_FEW_TERMS = 4


@kernel()
def cluster_sums(
    V: In2[np.float32],
    labels: In1[np.int32],
    features: In2[np.uint32],
    residuals: In2[np.float32],
    hessian: In2[np.float32],
) -> Array:
    """Return each cluster's Newton system, (clusters, outputs, terms + 1, terms).

    With x = (1, the features), the lower triangle gets Σ h·x·xᵀ and the last row Σ r·x. The
    features are then centred in the cluster, but for column 0, which keeps Σ h·x.
    """
    n_clusters, n_terms = len(features), features.shape[1] + 1
    n_outputs, n_rows = residuals.shape
    out = np.empty((n_clusters, n_outputs, n_terms + 1, n_terms))
    if hessian.shape != residuals.shape or n_rows > min(V.shape[1], len(labels)):
        raise ValueError(DAMAGED)

    # A counting sort, after which each cluster's rows end where the next one's begin.
    ends = np.empty(n_clusters + 1, np.uint32)
    for cluster in range(n_clusters + 1):
        ends[cluster] = 0
    for i in range(n_rows):
        if np.uint32(labels[i]) >= n_clusters:
            raise ValueError(DAMAGED)
        ends[np.uint32(labels[i] + 1)] += 1
    for cluster in range(n_clusters):
        ends[cluster + 1] += ends[cluster]
    rows = np.empty(n_rows, np.uint32)
    for i in range(n_rows):
        label = np.uint32(labels[i])
        rows[ends[label]] = i
        ends[label] += 1

    x = np.empty((n_terms, _CHUNK_ROWS), np.float32)
    weighted = np.empty((n_terms + 1, _CHUNK_ROWS), np.float32)
    for i in range(_CHUNK_ROWS):
        x[0, i] = 1
    for cluster in range(n_clusters):
        for output in range(n_outputs):
            for a in range(n_terms + 1):
                for b in range(n_terms):
                    out[cluster, output, a, b] = 0
        end = np.int64(ends[cluster])
        for chunk in range(np.int64(ends[cluster - 1]) if cluster else 0, end, _CHUNK_ROWS):
            first, size = np.uint64(chunk), np.uint64(min(_CHUNK_ROWS, end - chunk))
            for a in range(1, n_terms):
                feature = features[cluster, a - 1]
                if feature >= len(V):
                    raise ValueError(DAMAGED)
                for i in range(size):
                    x[a, i] = V[feature, rows[first + i]]
            for output in range(n_outputs):
                for i in range(size):
                    weighted[0, i] = hessian[output, rows[first + i]]
                    weighted[n_terms, i] = residuals[output, rows[first + i]]
                for a in range(1, n_terms):
                    for i in range(size):
                        weighted[a, i] = weighted[0, i] * x[a, i]
                for a in range(n_terms + 1):
                    for b in range(min(a + 1, n_terms)):
                        total = np.float32(0)
                        for i in range(size):
                            total += weighted[a, i] * x[b, i]
                        out[cluster, output, a, b] += total

        for output in range(n_outputs):
            hessian_sum = out[cluster, output, 0, 0] + 1e-30
            for b in range(1, n_terms):
                centre = out[cluster, output, b, 0] / hessian_sum
                out[cluster, output, b, b] *= 1 + _ROUNDING
                for a in range(b, n_terms + 1):
                    out[cluster, output, a, b] -= out[cluster, output, a, 0] * centre
    return out


@kernel()
def solve_clusters(
    sums: In4[np.float64], penalties: In1[np.float64], signs: In2[np.float32]
) -> tuple[Array, float, float]:
    """Solve what `cluster_sums` gave, and return the step, its gain and its degrees of freedom.

    Each term has its ridge penalty; the intercept's acts at the cluster's centre. A slope against
    its entry of ``signs``, (clusters, slopes), becomes 0. The step is (clusters, terms, outputs).
    """
    n_clusters, n_outputs, n_lines, n_terms = sums.shape
    if n_lines != n_terms + 1 or len(penalties) != n_terms:
        raise ValueError(DAMAGED)
    if signs.shape != (n_clusters, n_terms - 1):
        raise ValueError(DAMAGED)
    out = np.empty((n_clusters, n_terms, n_outputs))
    root = np.empty((n_terms + 1, n_terms))
    gain = degrees = 0.0
    for cluster in range(n_clusters):
        for output in range(n_outputs):
            hessian_sum, total = sums[cluster, output, 0, 0], sums[cluster, output, n_terms, 0]
            intercept = total / (hessian_sum + penalties[0])
            gain += intercept * total
            degrees += hessian_sum / (hessian_sum + penalties[0])

            # Cholesky's method. On the last row it is the forward substitution.
            for b in range(1, n_terms):
                inverse = 0.0
                for a in range(b, n_terms + 1):
                    value = sums[cluster, output, a, b]
                    for earlier in range(1, b):
                        value -= root[a, earlier] * root[b, earlier]
                    if a == b:
                        inverse = 1 / np.sqrt(max(value, 0) + penalties[b])
                        root[b, b] = inverse
                    else:
                        root[a, b] = value * inverse
                gain += root[n_terms, b] * root[n_terms, b]
                degrees += 1 - penalties[b] * inverse * inverse
            for b in range(n_terms - 1, 0, -1):
                slope = root[n_terms, b]
                for a in range(b + 1, n_terms):
                    slope -= root[a, b] * out[cluster, a, output]
                slope *= root[b, b]
                if slope * signs[cluster, b - 1] < 0:
                    slope = 0.0
                out[cluster, b, output] = slope
                intercept -= slope * sums[cluster, output, b, 0] / (hessian_sum + 1e-30)
            out[cluster, 0, output] = intercept
    return out, gain, degrees


@inlined
def _fill_change(
    V: Array, labels: Array, features: Array, coefficients: Array, out: Array, n_terms: int
) -> None:
    for output in range(len(out)):
        for i in range(len(labels)):
            cluster = min(np.uint32(labels[i]), np.uint32(len(features) - 1))
            total = coefficients[cluster, 0, output]
            for a in range(1, n_terms):
                total += coefficients[cluster, a, output] * V[features[cluster, a - 1], i]
            out[output, i] = total


@kernel()
def cluster_change(
    V: In2[np.float32],
    labels: In1[np.int32],
    features: In2[np.uint32],
    coefficients: In3[np.float32],
) -> Array:
    """Return the linear model of each row's cluster, (outputs, rows)."""
    n_clusters, n_terms, n_outputs = coefficients.shape
    n_rows = V.shape[1]
    if features.shape != (n_clusters, n_terms - 1) or len(labels) != n_rows or not n_clusters:
        raise ValueError(DAMAGED)
    for cluster in range(n_clusters):
        for a in range(n_terms - 1):
            if features[cluster, a] >= len(V):
                raise ValueError(DAMAGED)
    out = np.empty((n_outputs, n_rows), np.float32)
    if n_terms == _FEW_TERMS:
        _fill_change(V, labels, features, coefficients, out, _FEW_TERMS)
    else:
        _fill_change(V, labels, features, coefficients, out, n_terms)
    return out


@kernel()
def limit_change(
    labels: In1[np.int32], n_train: int, bounds: In2[np.float32], change: Out1[np.float32]
) -> Array:
    """Return the *limits*: the range of 0 and of each cluster's changes to its training rows.

    They are moved inside ``bounds``; both are (clusters, 2). Then every change is clipped to them.
    """
    n_clusters = len(bounds)
    if bounds.shape[1] != 2 or len(labels) != len(change) or n_train > len(labels):
        raise ValueError(DAMAGED)
    limits = np.empty((n_clusters, 2), np.float32)
    for cluster in range(n_clusters):
        nearest_zero = min(max(0, bounds[cluster, 0]), bounds[cluster, 1])
        limits[cluster, 0] = limits[cluster, 1] = nearest_zero
    for i in range(len(labels)):
        cluster = np.uint32(labels[i])
        if cluster >= n_clusters:
            raise ValueError(DAMAGED)
        if limits[cluster, 0] <= change[i] <= limits[cluster, 1]:
            continue
        if i < n_train:
            change[i] = min(max(change[i], bounds[cluster, 0]), bounds[cluster, 1])
            limits[cluster, 0] = min(limits[cluster, 0], change[i])
            limits[cluster, 1] = max(limits[cluster, 1], change[i])
        else:
            change[i] = min(max(change[i], limits[cluster, 0]), limits[cluster, 1])
    return limits
