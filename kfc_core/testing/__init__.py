"""The authors' test kit: the conformance suite and pytest fixtures. Names load on use."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
