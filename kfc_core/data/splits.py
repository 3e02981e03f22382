"""Turn the ``cv`` argument into one list of splits, and put out-of-fold results in row order."""

import numbers
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn import model_selection
from sklearn.utils import check_random_state

from kfc_core.arrays import Array, Rows
from kfc_core.base import call_with
from kfc_core.data.copies import count_draws, deal
from kfc_core.data.labels import as_labels, encode_votes

Split = tuple[Array, Array]


@dataclass(frozen=True)
class Folds:
    """Training and test rows of each fold. Some rows may never be tested.

    Parameters
    ----------
    splits : list of (array, array)
        The positions of each fold's training rows and test rows.
    refit : bool, default=True
        False where ``cv`` was a share: the members of the one split are then final.
    """

    splits: list[Split]
    refit: bool = True

    @property
    def rows(self) -> Array:
        """The rows that some fold tests, ascending."""
        return np.flatnonzero(np.bincount(self._tested))

    @property
    def _tested(self) -> Array:
        return np.concatenate([np.arange(0), *(test for _, test in self.splits)])

    def gather(self, parts: Sequence[Array], *, labels: bool = False) -> Array:
        """Join one result per fold into an array aligned with ``rows``.

        A row that several folds test gets their mean, or if ``labels`` their most common label.
        """
        tested = self._tested
        joined = np.concatenate(parts)[np.argsort(tested, kind="stable")]
        counts = np.bincount(tested)[self.rows]
        if len(counts) == len(tested):
            return joined
        starts = np.cumsum(counts) - counts
        if labels:
            codes, classes = encode_votes(joined)
            votes = np.add.reduceat(np.eye(len(classes), dtype=np.int32)[codes], starts)
            return classes[votes.argmax(axis=-1)]
        return (np.add.reduceat(joined, starts).T / counts).T


def training_folds(
    cv: Any,
    X: Rows,
    y: Array,
    groups: Rows = None,
    weights: Array | None = None,
    *,
    stratify: bool,
    random_state: Any = None,
    draws: Array | None = None,
) -> Folds:
    """Return the folds on which an estimator's members are fitted and held out.

    They are those of `make_folds`, but for three things. A splitter's repeats are kept. Without
    groups, a number for ``cv`` keeps the copies of a row together: those with one number in
    ``draws``, which is by default found from the table. A split whose training rows all weigh
    nothing is left out.
    """
    options = {"stratify": stratify, "random_state": random_state}
    own_splits = groups is None and (cv is None or isinstance(cv, numbers.Real))
    if own_splits and draws is None and (counted := count_draws(X, y)):
        draws = deal(*counted)
    splits = []
    if own_splits and draws is not None:
        first = np.unique(draws, return_index=True)[1]
        splits = [
            (np.flatnonzero(np.isin(draws, train)), np.flatnonzero(np.isin(draws, test)))
            for train, test in make_splits(cv, first, y[first], **options)
        ]
    splits = splits or make_splits(cv, X, y, groups, **options)
    return Folds(with_weight(splits, weights), refit=not is_share(cv))


def with_weight(splits: list[Split], weights: Array | None, *, tested: bool = False) -> list[Split]:
    """Leave out the splits whose training rows, or if ``tested`` test rows, all weigh nothing."""
    if weights is None:
        return splits
    kept = [split for split in splits if all(weights[part].any() for part in split[: 1 + tested])]
    if splits and not kept:
        raise ValueError("sample_weight is zero on a whole side of every split of cv.")
    return kept


def make_folds(
    cv: Any,
    X: Rows,
    y: Array,
    groups: Rows = None,
    *,
    stratify: bool,
    random_state: Any = None,
) -> Folds:
    """Return the folds that ``cv`` means.

    Parameters
    ----------
    cv : int, float, splitter or list of splits
        An int gives shuffled folds: stratified if ``stratify``, grouped if ``groups`` is given,
        and fewer where a class is rare. A class with one row stays in every training part. A
        share, such as 0.5, gives one split with that share for the members, and no refit.
        None means 5. A row that a splitter tests more than once counts the first time.
    """
    splits = make_splits(cv, X, y, groups, stratify=stratify, random_state=random_state)
    if cv is None or isinstance(cv, numbers.Real):
        return Folds(splits, refit=not is_share(cv))
    tested, kept = np.zeros(len(y), dtype=bool), []
    for train, test in splits:
        if len(test := test[~tested[test]]):
            tested[test] = True
            kept.append((train, test))
    return Folds(kept)


def make_splits(
    cv: Any, X: Rows, y: Array, groups: Rows = None, *, stratify: bool, random_state: Any = None
) -> list[Split]:
    """Return every split that ``cv`` means. Unlike in `make_folds`, test rows may repeat."""
    share, cv = is_share(cv), 5 if cv is None else cv
    if groups is not None:
        groups = group_numbers(groups, len(y))
    if not isinstance(cv, numbers.Real):
        if not hasattr(cv, "split"):
            return _checked(cv, len(y))
        with warnings.catch_warnings():  # groups may be meant for the combiner alone
            warnings.filterwarnings("ignore", "The groups parameter is ignored")
            return _checked(call_with(cv.split, X, y, groups=groups), len(y))
    if groups is not None and not groups.any():
        raise ValueError("groups holds a single group, so no fold can leave one out.")
    strata = encode_votes(y)[0] if stratify else np.zeros(len(y), dtype=np.int8)
    if share:
        return [_holdout(float(cv), strata, groups, random_state)]
    return _shuffled(int(float(cv)), strata, groups, random_state)


def group_numbers(groups: Rows, n_rows: int) -> Array:
    """Number the groups from 0. Each row must have one."""
    numbers = encode_votes(as_labels(groups).ravel())[0]
    if len(numbers) != n_rows or numbers.min() < 0:
        raise ValueError(f"groups needs one label, not missing, for each of {n_rows} rows.")
    return numbers


def is_share(cv: Any) -> bool:
    """Whether ``cv`` asks for one split and no refit. Refuse what is no form of ``cv``."""
    if isinstance(cv, numbers.Real):
        share = 0 < float(cv) < 1
        if share or (isinstance(cv, numbers.Integral) and int(cv) >= 2):
            return share
    elif cv is None or (not isinstance(cv, str) and (hasattr(cv, "split") or np.iterable(cv))):
        return False
    hint = " For members that are already fitted, wrap each in FrozenEstimator."
    raise ValueError(
        "cv must be 2 or more folds, a share between 0 and 1, a splitter or a list of splits, "
        f"got {cv!r}.{hint if isinstance(cv, str) else ''}"
    )


def _shuffled(n_folds: int, strata: Array, groups: Array | None, random_state: Any) -> list[Split]:
    sizes = np.bincount(strata)
    free = np.flatnonzero(sizes[strata] > 1) if groups is None else np.arange(len(strata))
    if not (sizes > 1).any():
        return []
    n_folds = min(n_folds, int(sizes[sizes > 1].min()))
    if groups is None:
        kind = model_selection.StratifiedKFold if len(sizes) > 1 else model_selection.KFold
    else:
        n_folds = min(n_folds, int(groups.max()) + 1)
        # StratifiedGroupKFold loops over the groups; among thousands, chance balances classes.
        few = len(sizes) > 1 and groups.max() < 2000
        kind = model_selection.StratifiedGroupKFold if few else model_selection.GroupKFold
    splitter = kind(n_folds, shuffle=True, random_state=random_state)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class|The number of unique classes")
        tests = [free[test] for _, test in splitter.split(free, strata[free], groups) if len(test)]
    return [(np.delete(np.arange(len(strata)), test), test) for test in tests]


def _holdout(share: float, strata: Array, groups: Array | None, random_state: Any) -> Split:
    if groups is not None:
        splitter = model_selection.GroupShuffleSplit(1, train_size=share, random_state=random_state)
        return next(splitter.split(strata, groups=groups))
    # train_test_split refuses a class with one row; here that row goes to the members.
    order = check_random_state(random_state).permutation(len(strata))
    order = order[np.argsort(strata[order], kind="stable")]
    sizes = np.bincount(strata)
    rank = np.arange(len(order)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    train = rank < np.repeat(np.clip(np.round(share * sizes), 1, np.maximum(sizes - 1, 1)), sizes)
    if train.all():
        raise ValueError(f"cv={share} leaves no row for the combiner: n_samples={len(order)}.")
    return np.sort(order[train]), np.sort(order[~train])


def _checked(splits: Any, n_rows: int) -> list[Split]:
    everything, kept = np.arange(n_rows), []
    for number, split in enumerate(splits):
        try:
            train, test = (everything[part, ...] for part in split)
        except (IndexError, TypeError, ValueError) as error:
            raise ValueError(
                f"Split {number} of cv is no (train, test) pair of positions among {n_rows} rows "
                f"({error}). Inside another cross-validation, give an int or a splitter."
            ) from None
        tested = np.zeros(n_rows, dtype=bool)
        tested[test] = True
        if not len(train) or tested[train].any():
            raise ValueError(f"Split {number} of cv trains on no rows, or on rows that it tests.")
        if len(test):
            kept.append((train, np.flatnonzero(tested)))
    if not kept:
        raise ValueError("cv gave no split. A generator is spent after one use: pass a list.")
    return kept
