from .combined_classifier import CobraClassifierCombiner as CobraClassifierCombiner
from .combined_classifier import CombinedClassifier as CombinedClassifier
from .estimators import GradientCOBRA as GradientCOBRA
from .estimators import MixCOBRARegressor as MixCOBRARegressor
from .mixcobra import MixCobraCombiner as MixCobraCombiner
from .plots import BandwidthDisplay as BandwidthDisplay
from .regressors import CobraCombiner as CobraCombiner
from .regressors import GradientCobraCombiner as GradientCobraCombiner

__version__: str
