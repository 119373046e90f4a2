"""Texts and pictures as vectors, by pretrained models, and the copies among them.

The names, listed in ``__init__.pyi``, load on first use. The models' libraries load only when an input is not cached.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
