"""Simulated crowds: tables with the columns item, rater, label and truth."""

import numpy as np
import pandas as pd
from scipy.special import softmax

#: How the raters of a crowd behave.
KINDS = ("equal", "skills", "confusions", "biased", "spammers", "ordinal", "difficulty")


def _logits(kind, n_raters, n_classes, rng):
    """Return the raters' logits, of shape (raters, truth, label)."""
    eye, shape = np.eye(n_classes), (n_raters, n_classes, n_classes)
    mean = rng.uniform(0.7, 2.0) + 0.6 * np.log(n_classes - 1)
    skill = rng.normal(mean, 0 if kind == "equal" else rng.uniform(0.4, 1), (n_raters, 1, 1))
    preference = rng.normal(size=(n_raters, 1, n_classes))
    if kind == "confusions":
        return skill * eye + rng.normal(0, 0.5, shape) + rng.normal(0, 0.4, shape[1:])
    if kind == "biased":
        return skill * eye + 0.7 * preference + rng.normal(0, 0.5, n_classes)
    if kind == "spammers":
        spams = rng.random((n_raters, 1, 1)) < 0.3
        return np.where(spams, 2 * preference, (skill + 0.7) * eye)
    if kind == "ordinal":
        grades = np.arange(n_classes)
        distance = abs(grades - grades[:, None] - rng.normal(0, 0.3, (n_raters, 1, 1)))
        return -0.8 * skill * distance
    return skill * eye


def crowd(kind, n_items, n_raters, n_votes, n_classes, rare=False, seed=0):
    """Return a crowd in which each item has ``n_votes`` ratings, and a few raters give most.

    With ``rare``, the last class holds 5% of the items. In the kind "difficulty" the raters err
    on the same items and toward the same labels, which the model does not assume.
    """
    rng = np.random.default_rng(seed)
    shares = rng.dirichlet(np.full(n_classes, 8))
    if rare:
        shares = np.append(0.95 * shares[:-1] / shares[:-1].sum(), 0.05)
    truth = rng.choice(n_classes, n_items, p=shares)
    activity = rng.normal(0, rng.uniform(0, 1.5), n_raters)
    keys = activity + rng.gumbel(size=(n_items, n_raters))
    rater = np.argpartition(-keys, n_votes - 1, axis=1)[:, :n_votes].ravel()
    item = np.arange(n_items).repeat(n_votes)
    logits = _logits(kind, n_raters, n_classes, rng)[rater, truth[item]]
    if kind == "difficulty":
        logits *= rng.lognormal(0, 0.5, (n_items, 1))[item]
        logits += rng.normal(0, 0.7, (n_items, n_classes))[item]
    bounds = softmax(logits, axis=1).cumsum(axis=1)[:, :-1]
    label = (rng.random((len(item), 1)) > bounds).sum(axis=1)
    return pd.DataFrame({"item": item, "rater": rater, "label": label, "truth": truth[item]})


def varied_crowd(seed):
    """Return a description and a crowd, of a kind and a size that follow from the seed."""
    rng = np.random.default_rng([seed, 1])
    kind, rare = KINDS[seed % len(KINDS)], seed % 3 == 0
    n_items, n_votes = rng.choice([120, 400, 1500]), rng.choice([3, 3, 3, 5, 10])
    n_raters = max(n_votes, n_items * n_votes // rng.choice([5, 15, 50, 300]))
    n_classes = rng.choice([2, 2, 2, 3, 4, 5, 8])
    table = crowd(kind, n_items, n_raters, n_votes, n_classes, rare, seed)
    return {"kind": kind, "rare": rare}, table
