from .local import KnoraEliminateCombiner as KnoraEliminateCombiner
from .local import KnoraUnionCombiner as KnoraUnionCombiner
from .local import LocalAccuracyCombiner as LocalAccuracyCombiner
from .overall import BestMemberCombiner as BestMemberCombiner
from .overall import GreedySelectionCombiner as GreedySelectionCombiner

__version__: str
