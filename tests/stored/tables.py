"""Small seeded tables for the stored models. Each gives (X, y) to fit and rows to predict."""

import numpy as np
import pandas as pd
from scipy import sparse

NEW = 60


def _target(signal, classes, rng):
    noisy = signal + 0.3 * rng.normal(size=len(signal))
    if not classes:
        return 50 + 10 * noisy
    codes = np.searchsorted(np.quantile(noisy, np.arange(1, classes) / classes), noisy)
    return codes if classes > 3 else np.array(["ash", "elm", "oak"])[codes]


def _signal(X):
    return X[:, 0] * np.sign(X[:, 1]) + np.sin(2 * X[:, 2]) + X[:, 3]


def numbers(classes, rows=300, columns=5, positive=False):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows + NEW, columns))
    y = _target(_signal(X), classes, rng)
    X = np.exp(X / 2) if positive else X
    return (X[NEW:], y[NEW:]), X[:NEW]


def outliers(classes):
    """Heavy tails and outliers in training; far values and missing ones in the new rows."""
    (X, y), new = numbers(classes, rows=600)
    X[:, 4], new[:, 4] = np.exp(3 * X[:, 4]), np.exp(4 * new[:, 4])
    X[5, 0], X[::9, 2] = 1e7, np.nan
    new[:10] *= 4
    new[10:20] *= 30
    new[20:25, 3], new[25:30, 0], new[30:35, 1], new[35:40, 2] = 1e9, -1e9, np.nan, np.nan
    return (X, y if classes else np.where(np.arange(600) == 7, 1e8, np.exp(y / 10))), new


def counts():
    (X, y), new = numbers(0)
    return (X, np.random.default_rng(0).poisson(np.exp((y - 55) / 12))), 2 * new


def scattered(classes, columns):
    rng = np.random.default_rng(0)
    X = rng.exponential(size=(300 + NEW, columns)) * (rng.random((300 + NEW, columns)) < 0.1)
    X[:, :4] = rng.exponential(size=(300 + NEW, 4)) * (rng.random((300 + NEW, 4)) < 0.6)
    y, X = _target(_signal(X), classes, rng), sparse.csr_array(X)
    return (X[NEW:], y[NEW:]), X[:NEW]


def frame(classes, rows=400, levels=12):
    """Every kind of column that release 0.1.0 reads, with unseen values in the new rows."""
    rng, n = np.random.default_rng(0), rows + NEW
    Z, shop = rng.normal(size=(n, 4)), rng.integers(levels, size=n)
    when = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(20_000, size=n), "h")
    X = pd.DataFrame(
        {
            "size": np.where(rng.random(n) < 0.1, np.nan, Z[:, 0]),
            "side": np.where(Z[:, 1] > 0, "Left", np.where(Z[:, 1] > -1.5, "right", None)),
            "typed": np.where(rng.random(n) < 0.05, "?", Z[:, 2].round(3).astype(str)),
            "age": np.where(Z[:, 3] > 2, ">80", (50 + 10 * Z[:, 3]).astype(int).astype(str)),
            "shop": [f"shop {code}" for code in shop],
            "grade": pd.Categorical(rng.integers(4, size=n)),
            "member": Z[:, 0] > 0.5,
            "visits": pd.array(np.where(shop == 0, None, shop % 5), dtype="Int64"),
            "when": when.where(rng.random(n) > 0.05),
            "zoned": when.tz_localize("UTC").tz_convert("Europe/Oslo"),
            "day": when.strftime("%Y-%m-%d"),
            "month": when.to_period("M"),
            "clock": when.time,
            "wait": pd.to_timedelta(np.abs(Z[:, 3]), "D"),
            "weight": [f"{code % 4} kg" for code in shop],
            "zip": [f"0213{code % 6}" for code in shop],
            "id": [f"row-{row}" for row in range(n)],
            "nothing": np.nan,
        }
    )
    y = _target(_signal(Z) + shop % 3 + when.month.to_numpy() / 6, classes, rng)
    X.loc[:4, "shop"], X.loc[5:9, "size"], X.loc[10:12, "day"] = "new shop", 1e6, None
    return (X[NEW:], y[NEW:]), X[:NEW]


def typed(classes):
    """The spellings of numbers, dates and levels that release 0.2.0 reads beside those."""
    rng, n = np.random.default_rng(0), 400 + NEW
    Z = rng.normal(size=(n, 4))
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(900, size=n), "D")
    X = pd.DataFrame(
        {
            "price": [f"${5000 + 1000 * z:,.2f}" for z in Z[:, 0]],
            "member": np.where(Z[:, 1] > 0, rng.choice(["Yes", "yes", "YES "], n), "no"),
            "comma": [f"{z:.2f}".replace(".", ",") for z in Z[:, 2]],
            "weight": [f"{70 + 10 * z:.1f} kg" for z in Z[:, 3]],
            "share": [f"{50 + 10 * z:.1f}%" for z in Z[:, 0]],
            "dose": np.where(Z[:, 3] < -1, "<20", (40 + 10 * Z[:, 3]).round(1).astype(str)),
            "written": days.strftime("%d %b %Y"),
            "slashed": days.strftime("%d/%m/%Y"),
            "kind": rng.choice(["a", "b", "N/A"], n),
            "rank": pd.Categorical(rng.choice(["low", "high"], n), ["low", "high"], ordered=True),
        }
    )
    y = _target(_signal(Z) + days.month.to_numpy() / 6, classes, rng)
    X.loc[:4, "kind"], X.loc[5:9, "member"], X.loc[10:12, "price"] = None, "yES", None
    return (X[NEW:], y[NEW:]), X[:NEW]


def predictions(classes, reads):
    """Four members' predictions, and the rows' inputs."""
    (X, y), new = numbers(classes)
    X, rng = np.vstack([X, new]), np.random.default_rng(1)
    P = _signal(X)[:, None] + rng.normal(size=(len(X), 4)) * [0.4, 0.6, 0.9, 1.3]
    if classes:
        scores = np.exp(-((P[..., None] - np.linspace(-1, 1, classes)) ** 2))
        scores /= scores.sum(axis=2, keepdims=True)
        P = scores if reads == "probabilities" else np.unique(y)[scores.argmax(axis=2)]
    else:
        P = 50 + 10 * P
    return (P[:-NEW], y), P[-NEW:], X[:-NEW], X[-NEW:]
