"""A plugin with one fault per class, and a few unusual but sound ones.

test_conformance_faults.py installs it.
"""

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.linear_model import LinearRegression

from kfc_core import (
    BaseCombiner,
    BaseDivergence,
    BaseTieBreaker,
    CheckSpec,
    CombinerSpec,
    DivergenceSpec,
    LocalModelSpec,
    Param,
    ProbabilityCombiner,
    TieBreakerSpec,
    encode_votes,
    hookimpl,
)

SPECS = []


def declare(*categories, kind=CombinerSpec, params=(), **fields):
    def add(cls):
        name, target = cls.__name__, f"{__name__}:{cls.__name__}"
        named = {key: Param("") for key in params}
        SPECS.append(
            kind(name=name, target=target, categories=categories, params=named, api=1, **fields)
        )
        return cls

    return add


@hookimpl
def kfc_combiners():
    yield CombinerSpec(name="NoTarget", target="absent:Thing", categories="regression", api=1)
    yield from (spec for spec in SPECS if type(spec) is CombinerSpec)


@hookimpl
def kfc_tie_breakers():
    return [spec for spec in SPECS if type(spec) is TieBreakerSpec]


@hookimpl
def kfc_divergences():
    return [spec for spec in SPECS if type(spec) is DivergenceSpec]


@hookimpl
def kfc_local_models():
    return [spec for spec in SPECS if type(spec) is LocalModelSpec]


@hookimpl
def kfc_checks():
    yield CheckSpec(name="ranks", target=f"{__name__}:ranks", categories="ranking", api=1)


def ranks(combiner):
    assert combiner.combine(np.array([[1, 2]])) == [2], "It must put the best first."


class Mean(BaseCombiner):
    def combine(self, P):
        return P.mean(axis=1)


class Vote(BaseCombiner):
    def counts(self, P):
        codes, classes = encode_votes(P, getattr(self, "classes_", None))
        return (codes[:, :, None] == np.arange(len(classes))).sum(axis=1), classes

    def combine(self, P):
        counts, classes = self.counts(P)
        return classes[counts.argmax(axis=1)]


@declare("regression")
class NoBase(BaseEstimator):
    pass


@declare("regresion")
class MisspeltCategory(Mean):
    pass


@declare("classification", "regression")
class BothWithoutTask(Vote):
    pass


@declare("regression")
class Undeclared(Mean):
    def __init__(self, q=1):
        self.q = q


@declare("regression", params=["q"])
class Overdeclared(Mean):
    pass


@declare("regression", params=["q"])
class DerivesInInit(Mean):
    def __init__(self, q=1):
        self.q = q
        self._bounds = [q]


@declare("regression", params=["key"])
class LambdaDefault(Mean):
    def __init__(self, key=lambda x: x):
        self.key = key


@declare("classification")
class WrongCategory(Mean):
    pass


@declare("regression")
class TwoValues(Mean):
    def combine(self, P):
        return np.zeros(2)


@declare("regression")
class FitReturnsNothing(Mean):
    def fit(self, P, y):
        pass


@declare("classification")
class NeedsFitUnsaid(Vote):
    def combine(self, P):
        return self.classes_[self.counts(P)[0].argmax(axis=1)]


@declare("regression")
class FourMembers(Mean):
    def combine(self, P):
        return P @ np.full(4, 0.25)


@declare("regression")
class NeedsTwo(Mean):
    def combine(self, P):
        return (P[:, 0] + P[:, 1]) / 2


@declare("regression")
class DividesBySpread(Mean):
    def _fit(self, P, y):
        self.spread_ = np.ptp(P, axis=1).mean()

    def combine(self, P):
        with np.errstate(all="ignore"):
            return P.mean(axis=1) * self.spread_ / self.spread_


@declare("classification")
class NoneOnTies(Vote):
    def combine(self, P):
        counts, _ = self.counts(P)
        return np.where(np.sort(counts)[:, -2] == 2, None, super().combine(P))


@declare("regression")
class KeepsLambda(Mean):
    def _fit(self, P, y):
        self.rule_ = lambda P: P.mean(axis=1)


@declare("regression")
class StateInModule(Mean):
    def _fit(self, P, y):
        LEARNED["shift"] = y.mean() - P.mean()

    def combine(self, P):
        return P.mean(axis=1) + LEARNED.get("shift", 0)


LEARNED = {}


@declare("regression")
class Unseeded(Mean):
    def _fit(self, P, y):
        self.shift_ = np.random.default_rng().random()

    def combine(self, P):
        return P.mean(axis=1) + self.shift_


@declare("regression")
class CentresOnBatch(Mean):
    def combine(self, P):
        return 0.9 * P.mean(axis=1) + 0.1 * P.mean()


@declare("regression")
class SortsInPlace(Mean):
    def combine(self, P):
        P.sort(axis=1)
        return P.mean(axis=1)


@declare("regression", params=["model"], examples=[{"model": LinearRegression()}])
class FitsItsParameter(Mean):
    def __init__(self, model=None):
        self.model = model

    def _fit(self, P, y):
        self.model.fit(P, y)


@declare("classification")
class LabelsAsNumbers(Vote):
    def combine(self, P):
        return np.array([np.bincount(row.astype(int)).argmax() for row in P])


@declare("classification")
class ProbaDisagrees(Vote):
    def _proba(self, P):
        return self.counts(P)[0][:, ::-1] / P.shape[1]


@declare("classification")
class ProbaUnscaled(Vote):
    def _proba(self, P):
        return self.counts(P)[0]


@declare("ranking")
class WorstFirst(BaseCombiner):
    def combine(self, P):
        return P.min(axis=1)


@declare("classification", kind=TieBreakerSpec)
class ChoosesOutsider(BaseTieBreaker):
    def choose(self, tied, votes):
        return 0


@declare("classification", kind=TieBreakerSpec)
class Crashes(BaseTieBreaker):
    def choose(self, tied, votes):
        raise ValueError("The properties are wrong.")


@declare("regression", kind=DivergenceSpec)
class WrongGradient(BaseDivergence):
    def phi(self, X):
        return X**2

    def gradient(self, X):
        return X


@declare("regression", kind=DivergenceSpec)
class Concave(BaseDivergence):
    def phi(self, X):
        return -(X**2)

    def gradient(self, X):
        return -2 * X


@declare("regression", kind=LocalModelSpec)
class Constant(RegressorMixin, BaseEstimator):
    def fit(self, X, y):
        return self

    def predict(self, X):
        return np.zeros(len(X))


@declare("classification")
class FitForUnderscoreFit(BaseCombiner):
    def fit(self, P, y):
        self.first_ = self.classes_[0]

    def combine(self, P):
        return P[:, 0]


@declare("classification")
class AveragesEachClass(BaseCombiner):
    def _fit(self, P, y):
        self.recall_ = [
            int(sum(P[y == label, 0] == label)) / len(y[y == label]) for label in self.classes_
        ]

    def combine(self, P):
        return P[:, 0]


@declare("classification")
class NearestClassMean(BaseCombiner):
    reads = "probabilities"

    def _fit(self, P, y):
        self.means_ = np.array([P[y == label].mean(axis=0) for label in self.classes_])

    def combine(self, P):
        return self.classes_[((P[:, None] - self.means_) ** 2).sum(axis=(2, 3)).argmin(axis=1)]


@declare("regression")
class WeightsWrongAxis(BaseCombiner):
    def _fit(self, P, y, sample_weight=None):
        errors = P - y[:, None]
        self.bias_ = np.mean(errors if sample_weight is None else errors * sample_weight)

    def combine(self, P):
        return P.mean(axis=1) - self.bias_


@declare("regression")
class WeightsIgnored(BaseCombiner):
    def _fit(self, P, y, sample_weight=None):
        self.model_ = LinearRegression().fit(P, y)

    def combine(self, P):
        return self.model_.predict(P)


@declare("classification")
class MisspeltReads(Vote):
    reads = "probabilites"


@declare("regression")
class IgnoresAbsent(Mean):
    handles_absent = True


class Shifted(Mean):
    def combine(self, P):
        return P.mean(axis=1) - self.shift_


@declare("regression")
class Restarts(Shifted):
    def _partial_fit(self, P, y):
        self.shift_ = np.mean(P[:, 0] - y)


@declare("regression")
class TrustsLastRows(Shifted):
    def _fit(self, P, y):
        self.shift_ = np.mean((P[:, 0] - y)[-30:])


@declare("regression")
class WeightsAsMask(Shifted):
    def _fit(self, P, y, sample_weight=None):
        self.shift_ = np.mean((P[:, 0] - y)[... if sample_weight is None else sample_weight > 0])


@declare("regression")
class ChoosesByNearestRow(Mean):
    def _fit(self, P, y):
        """It copies the nearest row's error if that predicts well, as each row's copy does."""
        self.rows_, self.errors_ = P[:, 0], P[:, 0] - y
        gaps = np.abs(P[:, :1] - P[:, 0]) + 1e9 * np.eye(len(y))
        self.trust_ = np.corrcoef(self.errors_[gaps.argmin(axis=1)], self.errors_)[0, 1] > 0.5

    def combine(self, P):
        nearest = np.abs(P[:, :1] - self.rows_).argmin(axis=1)
        return P.mean(axis=1) - self.trust_ * self.errors_[nearest]


@declare("regression")
class ReadsLateDecimals(Mean):
    def combine(self, P):
        return P[np.arange(len(P)), (P[:, 0] * 1e9).astype(np.int64) % P.shape[1]]


@declare("quantiles")
class Crosses(BaseCombiner):
    def combine(self, P):
        return P.mean(axis=1)[:, ::-1]


@declare("classification")
class SoundMinimal(BaseCombiner):
    def __init__(self, random_state=None):
        self.random_state = random_state

    def fit(self, X, y=None):
        return self

    def combine(self, P):
        return np.array([max(row, key=row.count) for row in P.tolist()], dtype=object)


@declare("classification")
class SoundTwoClasses(ProbabilityCombiner):
    reads = "probabilities"
    max_classes = 2

    def _proba(self, P, inputs):
        second = P[:, :, 1].mean(axis=1) * np.where(inputs[:, 0] > 2, 0.9, 1)
        return np.column_stack([1 - second, second])


@declare("classification", "regression")
class SoundBothTasks(Vote):
    def __init__(self, task=None):
        self.task = task

    def combine(self, P):
        return P.mean(axis=1) if self.task == "regression" else super().combine(P)


@declare("ranking")
class SoundRanking(BaseCombiner):
    def combine(self, P):
        return P.max(axis=1)


@declare("classification", kind=TieBreakerSpec)
class SoundRefusal(BaseTieBreaker):
    def choose(self, tied, votes):
        raise ValueError(f"{tied} are tied.")


@declare("classification", kind=TieBreakerSpec, params=["label"], examples=[{"label": -1}])
class SoundAbstention(BaseTieBreaker):
    def __init__(self, label):
        self.label = label

    @property
    def extra_labels(self):
        return (self.label,)

    def choose(self, tied, votes):
        return self.label
