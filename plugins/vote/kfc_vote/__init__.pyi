from .aggregate import AggregatedLabels as AggregatedLabels
from .aggregate import aggregate_labels as aggregate_labels
from .dawid_skene import DawidSkeneCombiner as DawidSkeneCombiner
from .probabilities import BordaCombiner as BordaCombiner
from .probabilities import ProductCombiner as ProductCombiner
from .ranks import RankMeanCombiner as RankMeanCombiner
from .scores import AggregatedScores as AggregatedScores
from .scores import aggregate_scores as aggregate_scores
from .ties import FirstTieBreaker as FirstTieBreaker
from .values import MedianCombiner as MedianCombiner
from .values import TrimmedMeanCombiner as TrimmedMeanCombiner
from .votes import MajorityVoteCombiner as MajorityVoteCombiner
from .votes import WeightedVoteCombiner as WeightedVoteCombiner

__version__: str
