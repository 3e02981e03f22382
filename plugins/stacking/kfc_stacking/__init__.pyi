from .classifier import StackingClassifierCombiner as StackingClassifierCombiner
from .estimator import SuperLearner as SuperLearner
from .hedged import HedgedStackingCombiner as HedgedStackingCombiner
from .linear import RobustStack as RobustStack
from .regressor import StackingRegressorCombiner as StackingRegressorCombiner
from .super_learner import SuperLearnerCombiner as SuperLearnerCombiner
from .weighted import WeightedMeanCombiner as WeightedMeanCombiner

__version__: str
