"""The model's inner loops, compiled by numba, which is imported when the first of them is used.

Compiled code checks no bounds. So each kernel refuses an array whose type or layout is not the
annotated one, and checks each shape and index that it is given before it relies on it.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
