"""From a data set to a model, in one place: choose the splits, make a ``Plan``, and ``fit`` it.

Import from the modules. A worker needs only ``trials``.
"""
