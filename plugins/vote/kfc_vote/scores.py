"""Scores for items, from a table with a row per rating.

A rating is the item's score, plus its rater's offset, plus noise of that rater's variance.
"""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import huber, stdtrit
from sklearn.linear_model import Ridge

from kfc_core import Array, Rows
from kfc_vote.agreement import interval_alpha
from kfc_vote.ratings import Columns, listed, read_ratings

#: The ratings that it takes to tell a rater's noise from the crowd's.
RATER_RATINGS = 10.0
#: The share of the typical variance in each rater's weight. Raters who err together look exact.
SHARED_NOISE = 0.3
#: The weight left to a rater whose scores do not rise with the others', who may be an item's only.
LEAST_SLOPE = 0.02
#: The most that raters' slopes are believed to vary. Where they hardly agree, the rest is chance.
SLOPES_VARIANCE = 0.1
#: Rounds stop once the scores move by less than this part of their standard errors, and the
#: raters' standard deviations by less than this part of themselves.
TOLERANCE, MOST_ROUNDS = 0.01, 50
#: The gold items that it takes to show a bend in the scale, and a rater who knows better.
BEND_ITEMS, RATER_ITEMS = 8.0, 200.0
#: Keeps ratings that never differ from a division by zero.
TINY = 1e-14


@dataclass(frozen=True, eq=False, repr=False)
class AggregatedScores:
    """What `aggregate_scores` found. Items and raters are sorted, under your names.

    Attributes
    ----------
    scores, errors : pandas.Series
        Each item's score and its standard error. A known score is kept, with an error of 0.
    raters : pandas.DataFrame
        A row per rater, on the ratings' scale: the ``count`` of ratings, the ``offset`` from the
        other raters, the standard deviation of the ``noise``, and the ``weight``, 1 on average.
    agreement : float
        Krippendorff's alpha for intervals: 1 if the raters always agree, and 0 at chance.
    """

    scores: pd.Series
    errors: pd.Series
    raters: pd.DataFrame
    agreement: float

    def __repr__(self) -> str:
        return f"AggregatedScores({len(self.scores):,} items, {len(self.raters):,} raters)"


def aggregate_scores(
    table: Rows,
    *,
    item: Columns = "item",
    rater: Columns = "rater",
    score: Hashable = "score",
    gold: pd.Series | Mapping[Any, Any] | None = None,
) -> AggregatedScores:
    """Find each item's score, and each rater's offset and noise, from a row per rating.

    Parameters
    ----------
    table : pandas or polars DataFrame
        A row without a score is an abstention. A rater's repeated ratings of an item are averaged.
    item, rater, score : column names, default="item", "rater", "score"
        What was rated, by whom, and how; the first two may be lists of columns. Scores are numbers,
        or ordered categories, which count as 0, 1, 2...
    gold : pandas.Series or dict, optional
        The known scores of some items, by item. All scores then come on their scale.

    Examples
    --------
    >>> import pandas as pd
    >>> from kfc_vote import aggregate_scores
    >>> table = pd.DataFrame({"item": [*"xxyyz"], "rater": [*"ababb"], "score": [1, 3, 3, 5, 4]})
    >>> aggregate_scores(table).scores.round().to_dict()  # b is generous
    {'x': 2.0, 'y': 4.0, 'z': 3.0}
    """
    ratings = read_ratings(table, {"item": item, "rater": rater, "score": score}, gold)
    values = _as_numbers(ratings.answers, ratings.answers.dtype, f"The column {score!r}")
    truth = _as_numbers(pd.Index(ratings.gold), ratings.answers.dtype, "gold")
    # From here on the ratings span -1/2 to 1/2, so that no unit or origin costs precision.
    low, high = values.min(), values.max()
    origin, unit = (low + high) / 2, high - low or 1.0
    cells = ratings.shares() * ((values - origin) / unit)[ratings.answer]
    shape = len(ratings.items), len(ratings.raters)
    matrix = sparse.csr_array((cells, (ratings.item, ratings.rater)), shape=shape)
    matrix.sum_duplicates()  # a rater's repeats; scipy 1.13 leaves them apart
    del cells, values  # each is as large as the table's column

    scores, variances, offsets, noise, weights = _fit(matrix)
    if len(truth):
        known = ratings.gold.index.to_numpy()
        scores, variances = _calibrate(
            matrix, offsets, scores, variances, known, (truth - origin) / unit
        )
    scores, errors = origin + unit * scores, unit * np.sqrt(variances)
    if ((low <= truth) & (truth <= high)).all():  # otherwise gold has a scale of its own
        scores = scores.clip(low, high)
    scores[ratings.gold.index], errors[ratings.gold.index] = truth, 0
    raters = {
        "count": np.bincount(ratings.rater, minlength=len(weights)),
        "offset": unit * offsets,
        "noise": unit * np.sqrt(noise),
        "weight": weights / weights.mean(),
    }
    return AggregatedScores(
        pd.Series(scores, ratings.items, name=score),
        pd.Series(errors, ratings.items, name="error"),
        pd.DataFrame(raters, ratings.raters),
        interval_alpha(matrix),
    )


def _as_numbers(values: pd.Index, dtype: Any, source: str) -> Array:
    """Return numbers as they are, and ordered words from ``dtype`` as their positions."""
    numbers = pd.to_numeric(np.asarray(values), errors="coerce").astype(float, copy=False)
    if getattr(dtype, "ordered", False) and dtype.categories.dtype.kind not in "iuf":
        positions = dtype.categories.get_indexer(values)
        numbers = np.where(positions < 0, numbers, positions)
    if (unread := ~np.isfinite(numbers) | (values.dtype.kind in "mM")).any():
        raise ValueError(
            f"{source} holds {listed(values[unread])}, but scores are finite numbers or an ordered "
            "Categorical. For labels without an order, use aggregate_labels."
        )
    return numbers


def _fit(matrix: sparse.csr_array) -> tuple[Array, Array, Array, Array, Array]:
    """Return the items' scores and their variances, and the raters' offsets, variances and weights.

    A score is a weighted mean of the item's ratings less their offsets. Items get no prior, so a
    rater is compared only with others who saw the same items, and a team keeps its queue's level.
    """
    rated = sparse.csr_array((np.ones(matrix.nnz), matrix.indices, matrix.indptr), matrix.shape)
    # An item with one rating tells nothing of its rater.
    shared = 1.0 * (np.diff(matrix.indptr) > 1)
    squared = matrix.power(2)
    seen, sums, squares = shared @ rated, shared @ matrix, shared @ squared
    counts = np.maximum(seen, 1)
    offsets, weights = np.zeros(len(seen)), np.ones(len(seen))
    noise = np.full(len(seen), matrix.data.var())
    scores, noise_change = np.full(len(shared), np.inf), np.inf
    for _ in range(MOST_ROUNDS):
        total = np.maximum(rated @ weights, TINY)  # an item may have only gold
        before, scores = scores, (matrix @ weights - rated @ (weights * offsets)) / total
        variances = rated @ (weights**2 * noise) / total**2
        settled = np.mean((scores - before) ** 2) <= TOLERANCE**2 * variances.mean()
        if settled and noise_change <= 2 * TOLERANCE:
            break
        score_sums, score_squares, variance_sums, inverse_totals = (
            (shared * term) @ rated for term in (scores, scores**2, variances, 1 / total)
        )
        products = (scores * shared) @ matrix

        # A residual's variance is the rater's plus the score's, less twice the rater's part in it.
        gaps = (sums - score_sums) / counts
        residuals = squares - 2 * products + score_squares - seen * gaps**2
        freedom = np.maximum(seen - 1, 0)
        excess = (variance_sums - 2 * noise * weights * inverse_totals) * freedom / counts
        noise_sums = np.maximum(residuals - excess, 0)
        pooled = noise_sums.sum() / freedom.sum() if freedom.any() else noise.mean()
        noise, earlier = (noise_sums + (pooled + TINY)) / (freedom + 1), noise
        noise_change = np.abs(np.log(noise / (earlier + TINY))).mean()

        offsets = _shrunk(gaps, noise / counts, seen)

        # The best weight is a rater's slope on the scores over its variance. Its own part in the
        # scores is left out of the slope, or a rater who answers at random would confirm itself.
        means, inverse = sums / counts, shared / total
        spread = inverse @ squared - 2 * means * (inverse @ matrix) + means**2 * inverse_totals
        others_share = np.maximum(1 - weights * inverse_totals / counts, TINY)
        covariance = (products - means * score_sums - weights * spread) / others_share
        variance = score_squares - score_sums**2 / counts
        typical = max(covariance.sum() / (variance.sum() + TINY), LEAST_SLOPE)
        variance += max(scores.var(), variances.mean()) + TINY  # as from one more rating
        sampling = noise / (variance * typical**2 * others_share)
        excess_slopes = (covariance / typical / variance - 1) * (freedom > 0)
        slopes = np.maximum(
            1 + _shrunk(excess_slopes, sampling, seen, SLOPES_VARIANCE), LEAST_SLOPE
        )
        credibility = (1 - SHARED_NOISE) * freedom / (freedom + RATER_RATINGS)
        weights = slopes / (credibility * noise / np.median(noise) + 1 - credibility)
    return scores, variances, offsets, noise, weights


def _shrunk(estimates: Array, variances: Array, seen: Array, most: float = np.inf) -> Array:
    """Shrink the raters' estimates toward 0, by the part of their spread that chance explains."""
    between = np.clip(np.average(estimates**2 - variances, weights=np.sqrt(seen) + TINY), 0, most)
    return estimates * between / (between + variances)


def _calibrate(
    matrix: sparse.csr_array,
    offsets: Array,
    scores: Array,
    variances: Array,
    known: Array,
    truth: Array,
) -> tuple[Array, Array]:
    """Return the scores and their variances on the scale of the known items' ``truth``."""
    rated = variances[known] > 0
    known, truth = known[rated], truth[rated]
    if not len(known):
        return scores, variances

    # A line. Its slope leaves 1 as far as a t test can tell it from 1.
    centred = scores - scores[known].mean()
    x, y = centred[known], truth - truth.mean()
    squares = x @ x + TINY
    slope = x @ y / squares
    freedom = max(len(x) - 1, 1)
    misfit = (np.sum((y - slope * x) ** 2) + variances.mean()) / freedom
    signal = (slope - 1) ** 2 * squares
    slope = 1 + (slope - 1) * signal / (signal + misfit * stdtrit(freedom, 0.95) ** 2 + TINY)

    # What the line leaves goes to a parabola with straight tails, and to each rater's deviations.
    standard = (scores - scores.mean()) / (scores.std() + TINY)
    bend = huber(3, standard) / np.sqrt(BEND_ITEMS)
    bend -= standard * np.mean(bend * standard)
    deviations = matrix.copy()
    deviations.data -= offsets[matrix.indices] + scores.repeat(np.diff(matrix.indptr))
    deviations.data /= np.sqrt(RATER_ITEMS) * deviations.data.std() + np.sqrt(TINY)
    features = sparse.hstack([bend[known, None], deviations[known]], format="csr")
    ridge = Ridge(solver="lsqr", tol=1e-10).fit(features, y - slope * x)
    fitted = slope * centred + ridge.coef_[0] * bend + deviations @ ridge.coef_[1:]
    fitted += truth.mean() + ridge.intercept_

    # The raters' noise explains some of the error on the known items. All items share the rest.
    error = (np.sum((truth - fitted[known]) ** 2) + variances.mean()) / max(len(x) - 2, 1)
    variances = slope**2 * variances
    explained = min(1, error / (variances[known].mean() + TINY))
    variances = error + explained * (variances - variances[known].mean())
    return fitted, variances * (1 + 2 / len(x))
