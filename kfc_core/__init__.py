"""KFC: combine predictions. The public names are listed in ``__init__.pyi`` and load on use."""

import lazy_loader

from kfc_core.migration import aliases as _aliases
from kfc_core.migration.importer import add_aliases

add_aliases(_aliases.ALIASES)

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
