"""The parameters of the core's own local models, which are fitted in all clusters at once."""

from kfc_core.base import Estimator


class LocalRidge(Estimator):
    """The local model ``"ridge"``. ``alpha`` multiplies every penalty."""

    def __init__(self, alpha: float = 1.0) -> None:
        self.alpha = alpha

    @property
    def strength(self) -> float:
        return self.alpha


class LocalLogistic(Estimator):
    """The local model ``"logistic_regression"``. ``C`` divides every penalty."""

    def __init__(self, C: float = 1.0) -> None:
        self.C = C

    @property
    def strength(self) -> float:
        return 1 / self.C
