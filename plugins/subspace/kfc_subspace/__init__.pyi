from .classifier import SubspaceKNNClassifier as SubspaceKNNClassifier
from .explanation import Explanation as Explanation
from .explanation import SubspaceVote as SubspaceVote
from .plot import plot_subspaces as plot_subspaces

__version__: str
