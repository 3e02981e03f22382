"""Time KNORA and local accuracy beside DESlib, and compare their answers. One thread.

Both get the same pool of ten bagged trees, fitted on a third of a standardised table, the next
third to judge competence on, and seven neighbours. The time is ``predict`` on the last third, the
members' predictions included on both sides. ``local_accuracy`` runs with ``margin=0``, which is
DESlib's OLA.

A row is a tie if it has no single right answer: its seven nearest neighbours, or their order, are
not unique; the equally best members disagree (OLA); or no member gets any neighbour right (KNORA-U,
where DESlib divides 0 by 0 and answers the first class). Needs requirements-vote.txt.
"""

import warnings

import numpy as np
from common.harness import report, timed
from common.tables import load_numeric
from deslib.dcs import OLA
from deslib.des import KNORAE, KNORAU
from kfc_selection import KnoraEliminateCombiner, KnoraUnionCombiner, LocalAccuracyCombiner
from sklearn.datasets import make_classification
from sklearn.ensemble import BaggingClassifier
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import scale
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import shuffle

RULES = {
    "knora_union": (KNORAU, KnoraUnionCombiner(scale=False)),
    "knora_eliminate": (KNORAE, KnoraEliminateCombiner(scale=False)),
    "local_accuracy": (
        OLA,
        LocalAccuracyCombiner(7, margin=0, use="labels", scale=False, task="classification"),
    ),
}


def tables():
    for name in ("wdbc", "phoneme", "satimage", "penbased", "letter"):
        yield name, *load_numeric(name)
    for width in (4, 20):
        X, y = make_classification(
            60_000, width, n_informative=4, n_redundant=0, n_classes=3, random_state=0
        )
        yield f"simulated, {width} columns", X, y


def compare(name, X, y):
    X, y = shuffle(scale(X), np.unique(y, return_inverse=True)[1], random_state=0)
    (X_pool, X_judge, X_test), (y_pool, y_judge, _) = np.array_split(X, 3), np.array_split(y, 3)
    trees = DecisionTreeClassifier(max_depth=12)
    pool = BaggingClassifier(trees, random_state=0).fit(X_pool, y_pool).estimators_

    def votes(rows):
        return np.column_stack([member.predict(rows) for member in pool])

    distances, near = NearestNeighbors(n_neighbors=8).fit(X_judge).kneighbors(X_test)
    hits = (votes(X_judge) == y_judge[:, None])[near[:, :7]].sum(axis=1)
    members, said = timed(lambda: votes(X_test), 0.3)
    first_best = np.take_along_axis(said, hits.argmax(axis=1)[:, None], axis=1)
    tied = {
        "knora_union": hits.max(axis=1) == 0,
        "knora_eliminate": False,
        "local_accuracy": ((hits == hits.max(axis=1)[:, None]) & (said != first_best)).any(axis=1),
    }
    for rule, (peer, ours) in RULES.items():
        peer = peer(pool, k=7, n_jobs=1).fit(X_judge, y_judge)
        ours.fit(votes(X_judge), y_judge, inputs=X_judge)
        theirs, expected = timed(lambda peer=peer: peer.predict(X_test))
        seconds, labels = timed(lambda ours=ours: ours.predict(votes(X_test), inputs=X_test), 0.5)
        clear = ~(tied[rule] | (np.diff(distances) < 1e-6).any(axis=1))
        yield {
            "table": name,
            "rows": f"{len(X_test):,}",
            "rule": rule,
            "DESlib, ms": theirs * 1e3,
            "ours, ms": seconds * 1e3,
            "of which the members, ms": members * 1e3,
            "times faster": round(theirs / seconds, 1),
            "ties": int((~clear).sum()),
            "other answers, ties apart": int((labels != expected)[clear].sum()),
        }


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # DESlib uses deprecated names
    report("selection_speed", [row for table in tables() for row in compare(*table)])
