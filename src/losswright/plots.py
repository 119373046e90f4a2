"""The report's plots as functions for notebooks, and three more for your own training loop."""

from losswright.report.plots import *  # noqa: F403
from losswright.report.plots import __all__ as __all__
