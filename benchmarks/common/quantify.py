"""The tables and the split that the quantification benchmarks share."""

import kfc_quantify as kq
import numpy as np
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler

from common.tables import load_numeric

TABLES = ("phoneme", "spambase", "satimage", "wdbc", "vehicle", "segment")


def protocol(table, seed=0):
    """Return X_train, y_train, X_test, y_test, the bags' positions and their true shares."""
    X, y = load_numeric(table)
    y = np.unique(y, return_inverse=True)[1]
    X, X_test, y, y_test = train_test_split(X, y, test_size=0.5, stratify=y, random_state=seed)
    scaler, generator = StandardScaler().fit(X), kq.PriorShiftBagGenerator(200, 250, random_state=0)
    bags = generator.indices(X_test, y_test)
    X, X_test = scaler.transform(X), scaler.transform(X_test)
    return X, y, X_test, y_test, bags, generator.sampled_prevalences_
