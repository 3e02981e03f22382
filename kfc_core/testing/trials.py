"""How each kind of plugin is made, fitted and asked, so that one check serves every kind."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.linear_model import LinearRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import kfc_core
from kfc_core.arrays import Array
from kfc_core.base import call_with, takes
from kfc_core.combining.base import BaseCombiner, learner_of
from kfc_core.combining.cstep import CStep
from kfc_core.combining.ties import BaseTieBreaker
from kfc_core.data.labels import as_labels, encode_votes
from kfc_core.model.divergences import BaseDivergence
from kfc_core.registry.resolver import resolve
from kfc_core.registry.specs import Spec
from kfc_core.testing.faults import require
from kfc_core.testing.samples import LEVELS, OFFSETS, Sample, draw, stack_samples, tied

#: What a fitted object says of some rows, by the name of the method.
Answers = dict[str, Array]


@dataclass(frozen=True)
class Trial:
    """One declaration, in one category, with one setting of its parameters."""

    base: ClassVar[type]

    spec: Spec
    category: str
    params: Mapping[str, Any]
    most_classes: int = 3

    @property
    def name(self) -> str:
        return f"{self.spec.distribution}:{self.spec.name}"

    @property
    def classifies(self) -> bool:
        return self.category == "classification"

    def make(self) -> Any:
        """Return a fresh, seeded object."""
        kind = type(self.spec)
        return resolve(kind, self.name, self.params, category=self.category, random_state=0)

    @staticmethod
    def fit(made: Any, sample: Sample, **offered: Any) -> Any:
        """Fit the object alone, with those keywords that it takes. Return what ``fit`` returns."""
        return made

    @staticmethod
    def ask(fitted: Any, sample: Sample) -> Answers:
        raise NotImplementedError

    def step(self, seed: int = 0) -> Any:
        """Return it as an estimator uses it: a combiner in a C-step, which checks its answers."""
        return self.make()

    def answers(self, train: Sample, test: Sample, seed: int = 0, **offered: Any) -> Answers:
        made = self.step(seed)
        self.fit(made, train, **offered)
        return self.ask(made, test)

    @property
    def takes_weights(self) -> bool:
        return takes(self.make().fit, "sample_weight")

    def estimator(self) -> Any:
        """Return an estimator that uses the plugin by name."""
        raise NotImplementedError

    @cached_property
    def n_classes(self) -> int:
        limit = getattr(self.make(), "max_classes", None) or self.most_classes
        return min(self.most_classes, limit) if self.classifies else 0

    @property
    def train(self) -> Sample:
        return draw(90, self.n_classes, seed=0)

    @property
    def test(self) -> Sample:
        """New rows; in the last ten the members tie."""
        return stack_samples(draw(30, self.n_classes, seed=1), tied(10, self.n_classes, seed=2))

    def fitted(self, train: Sample | None = None) -> Any:
        made = self.make()
        self.fit(made, self.train if train is None else train)
        return made

    @cached_property
    def expected(self) -> Answers:
        """The answers for ``test`` after a plain fit, with which the checks compare others."""
        return self.ask(self.fitted(), self.test)

    def _kfc(self, **params: Any) -> Any:
        model = kfc_core.KFCClassifier if self.classifies else kfc_core.KFCRegressor
        return model(**params, n_clusters=2, cv=2, random_state=0)


def _predictions(fitted: Any, data: Array, **offered: Any) -> Answers:
    methods = ("predict", "predict_proba", "predict_quantiles")
    present = {name: getattr(fitted, name) for name in methods if hasattr(fitted, name)}
    return {name: as_labels(call_with(call, data, **offered)) for name, call in present.items()}


class CombinerTrial(Trial):
    base = BaseCombiner

    @staticmethod
    def fit(made: Any, sample: Sample, method: str = "fit", **offered: Any) -> Any:
        P = CombinerTrial.read(made, sample)
        offered["quantiles"] = LEVELS if made.reads == "quantiles" else None
        return call_with(getattr(made, method), P, sample.y, inputs=sample.X, **offered)

    @staticmethod
    def ask(fitted: Any, sample: Sample) -> Answers:
        return _predictions(fitted, CombinerTrial.read(fitted, sample), inputs=sample.X)

    @staticmethod
    def read(combiner: Any, sample: Sample) -> Array:
        if combiner.reads == "quantiles":
            return sample.P[..., None] + OFFSETS
        return sample.proba if combiner.reads == "probabilities" else sample.P

    def step(self, seed: int = 0) -> Any:
        return CStep(self.name, self.params, self.category, random_state=seed)

    @property
    def takes_weights(self) -> bool:
        learner = learner_of(self.make())
        return learner is not None and takes(learner, "sample_weight")

    def estimator(self) -> Any:
        options: dict[str, Any] = {"cv": 2, "combiner_params": self.params, "random_state": 0}
        if self.classifies:
            members = [GaussianNB(), DecisionTreeClassifier(random_state=0)]
            return kfc_core.EnsembleClassifier(members, self.name, **options)
        members = [LinearRegression(), DecisionTreeRegressor(random_state=0)]
        return kfc_core.EnsembleRegressor(members, self.name, **options)


class TieRuleTrial(Trial):
    base = BaseTieBreaker

    @property
    def test(self) -> Sample:
        return tied(40, self.n_classes, seed=2)

    @staticmethod
    def fit(made: Any, sample: Sample, **offered: Any) -> Any:
        return call_with(made.fit, sample.P, sample.y, **{"classes": sample.classes} | offered)

    @staticmethod
    def ask(fitted: Any, sample: Sample) -> Answers:
        classes = sample.classes
        codes, _ = encode_votes(sample.P, classes)
        among = (codes[:, :, None] == np.arange(len(classes))).any(axis=1)
        try:
            rows = zip(among, sample.P, strict=True)
            return {
                "choose_all": as_labels(fitted.choose_all(among, codes, classes)),
                "choose": as_labels([fitted.choose(classes[mask], row) for mask, row in rows]),
            }
        except ValueError as error:
            if not re.search(r"\btie[ds]?\b", str(error), re.IGNORECASE):
                raise
            return {}  # a rule may refuse to choose, if it says that there is a tie


class DivergenceTrial(Trial):
    base = BaseDivergence

    @staticmethod
    def ask(fitted: Any, sample: Sample) -> Answers:
        inside = fitted.into_domain(sample.X)
        given = inside.copy()
        answers = {"phi": fitted.phi(given), "gradient": fitted.gradient(given)}
        same = np.array_equal(given, inside)
        require(same, "phi or gradient changed its input.", "Copy X before you write to it.")
        return answers

    def estimator(self) -> Any:
        return self._kfc(divergences=[self.make() if self.params else self.name])


class LocalModelTrial(Trial):
    base = BaseEstimator

    @staticmethod
    def fit(made: Any, sample: Sample, **offered: Any) -> Any:
        return call_with(made.fit, sample.X, sample.y, **offered)

    @staticmethod
    def ask(fitted: Any, sample: Sample) -> Answers:
        return _predictions(fitted, sample.X)

    def estimator(self) -> Any:
        return self._kfc(
            divergences=["euclidean"], local_model=self.name, local_model_params=self.params
        )
