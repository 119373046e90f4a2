"""From a DataFrame to numbers. Everything fitted here is plain data that JSON can hold.

The names, listed in ``__init__.pyi``, load on first use: `read_table` does without torch.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
