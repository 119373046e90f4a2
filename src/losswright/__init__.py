"""Five PyTorch losses for imperfect labels, and a study that finds which one suits your data.

Names load on first use, so the losses cost no more than torch, and ``losswright --help`` not even that.
They are listed in ``__init__.pyi``, where type checkers and editors find them too.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
