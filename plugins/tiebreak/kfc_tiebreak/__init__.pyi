from .first_mode import FirstModeCombiner as FirstModeCombiner
from .fixed import AbstainTieBreaker as AbstainTieBreaker
from .fixed import LastTieBreaker as LastTieBreaker
from .fixed import LowestTieBreaker as LowestTieBreaker
from .fixed import PriorityTieBreaker as PriorityTieBreaker
from .fixed import RaiseTieBreaker as RaiseTieBreaker
from .fixed import RandomTieBreaker as RandomTieBreaker
from .learned import MostAccurateTieBreaker as MostAccurateTieBreaker
from .learned import PriorTieBreaker as PriorTieBreaker

__version__: str
