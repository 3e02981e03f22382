"""Measure quantifiers on many shifted bags."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from kfc_core import (
    Array,
    Rows,
    TableEncoder,
    check_target,
    count_rows,
    encode_votes,
    fresh_copy,
    take_rows,
)
from kfc_quantify.base import BaseQuantifier, estimate
from kfc_quantify.generators import PriorShiftBagGenerator
from kfc_quantify.metrics import get_metric, title_of
from kfc_quantify.pools import Pool


@dataclass(frozen=True)
class Evaluation:
    """The true shares of some bags, and each quantifier's estimates.

    Attributes
    ----------
    classes : array of shape (classes,)
        The sorted labels.
    train_prevalence : array of shape (classes,)
        The class shares of the training rows.
    true : array of shape (bags, classes)
        Each bag's real shares.
    estimates : dict of name to array of shape (bags, classes)
        Each quantifier's estimates.
    """

    classes: Array
    train_prevalence: Array
    true: Array
    estimates: Mapping[str, Array]

    def errors(self, metric: Any = "ae") -> pd.DataFrame:
        """Return the metric with a row per bag and a column per quantifier."""
        per_bag = get_metric(metric).per_bag
        return pd.DataFrame({name: per_bag(self.true, q) for name, q in self.estimates.items()})

    def summary(self, *metrics: Any) -> pd.DataFrame:
        """Return the mean over bags, with a row per quantifier and a column per metric."""
        found = map(get_metric, metrics or ("ae", "rae", "kld"))
        return pd.concat([self.errors(m).mean().rename(title_of(m)) for m in found], axis=1)


def evaluate(
    quantifiers: Any,
    X: Rows,
    y: Rows,
    *,
    scale: bool = True,
    n_bags: int = 200,
    bag_size: int = 250,
    bag_generator: Any = None,
    random_state: Any = None,
) -> Evaluation:
    """Fit clones on a stratified half of the rows, and measure them on bags from the other half.

    Parameters
    ----------
    quantifiers : quantifier, list of quantifiers, or dict of name to quantifier
        The methods to compare.
    X : table of shape (rows, columns)
        The rows, which are split into a training and a test half.
    y : array-like of shape (rows,)
        Their labels.
    scale : bool, default=True
        Encode and standardise the table, as learned on the training half. False leaves it as it
        is, for a pipeline that reads the raw table.
    n_bags : int, default=200
        The bags drawn from the test half.
    bag_size : int, default=250
        The rows in each.
    bag_generator : BaseBagGenerator, optional
        By default, uniform prior shift. One that is given keeps its own ``bag_size``.
    random_state : int or RandomState, optional
        Seeds the split and the bags, which are the same for every quantifier.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from kfc_quantify import CC, EM, evaluate
    >>> evaluate([CC(), EM()], *load_wine(return_X_y=True), random_state=0).summary("ae") < 0.05
          ae
    CC  True
    EM  True
    """
    rng = check_random_state(random_state)
    y = check_target(y, count_rows(X), labels=True)
    codes, classes = encode_votes(y)
    if (lone := np.bincount(codes) < 2).any():
        raise ValueError(f"Each half needs every class, but {classes[lone].tolist()} have one row.")
    train, test = train_test_split(
        np.arange(len(y)), test_size=0.5, stratify=codes, random_state=rng
    )
    X_train, X_test = take_rows(X, train), take_rows(X, test)
    if scale:
        encoder = TableEncoder().fit(X_train)
        X_train, X_test = encoder.transform(X_train), encoder.transform(X_test)
        scaler = StandardScaler(with_mean=not sparse.issparse(X_train))
        scaler.set_output(transform="default").fit(X_train)
        X_train, X_test = scaler.transform(X_train), scaler.transform(X_test)
    fitted = {name: fresh_copy(given) for name, given in _named(quantifiers).items()}
    for quantifier in fitted.values():
        quantifier.fit(X_train, y[train])
    pool = Pool(X_test, codes[test], test, classes)
    prevalence = np.bincount(codes[train]) / len(train)
    return _measure(fitted, pool, prevalence, n_bags, bag_size, bag_generator, rng)


def evaluate_fitted(
    quantifiers: Any,
    X: Rows,
    y: Rows,
    *,
    n_bags: int = 200,
    bag_size: int = 250,
    bag_generator: Any = None,
    random_state: Any = None,
) -> Evaluation:
    """Measure fitted quantifiers on bags from rows that they never saw.

    The parameters are those of `evaluate`. A label that the first quantifier does not know is an
    error.
    """
    fitted = _named(quantifiers)
    first = next(iter(fitted.values()))
    check_is_fitted(first, "classes_")
    codes, classes = encode_votes(check_target(y, count_rows(X), labels=True), first.classes_)
    pool = Pool(X, codes, np.arange(len(codes)), classes)
    rng = check_random_state(random_state)
    return _measure(fitted, pool, first.train_prevalence_, n_bags, bag_size, bag_generator, rng)


def _named(quantifiers: Any) -> dict[str, Any]:
    if isinstance(quantifiers, Mapping):
        named = dict(quantifiers)
    else:
        named, seen = {}, Counter[str]()
        for quantifier in quantifiers if isinstance(quantifiers, Iterable) else [quantifiers]:
            kind = type(quantifier).__name__
            seen[kind] += 1
            named[kind if seen[kind] == 1 else f"{kind}_{seen[kind]}"] = quantifier
    if not named:
        raise ValueError("Give one or more quantifiers.")
    return named


def _measure(
    fitted: dict[str, Any],
    pool: Pool,
    prevalence: Array,
    n_bags: int,
    bag_size: int,
    generator: Any,
    rng: Any,
) -> Evaluation:
    generator = PriorShiftBagGenerator(bag_size=bag_size) if generator is None else generator
    pool, bags = pool.draw(generator, n_bags, rng.randint(2**31 - 1))
    true = pool.shares(bags)
    X, bags = bags.compact(pool.X)
    estimates = {}
    for name, quantifier in fitted.items():
        if isinstance(quantifier, BaseQuantifier):
            quantifier._check_fitted()
            quantifier._check_table(X)
        estimates[name] = estimate(quantifier, X, bags, pool.classes)
    return Evaluation(pool.classes, prevalence, true, estimates)
