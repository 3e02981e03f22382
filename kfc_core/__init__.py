"""KFC: combine predictions. The public names are listed in ``__init__.pyi`` and load on use."""

from kfc_core.migration.aliases import ALIASES as _ALIASES
from kfc_core.migration.importer import add_aliases, public_names

__version__ = "0.3.0"
__getattr__, __dir__, __all__ = public_names(__name__, __file__)

add_aliases(_ALIASES)
