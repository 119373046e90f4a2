"""Two networks that forecast the readings on a graph of sensors, and the errors that score them."""

from losswright.models.graph_wavenet import GraphWaveNet
from losswright.models.scores import masked_mae, masked_mape, masked_rmse
from losswright.models.stgcn import STGCN

__all__ = ["STGCN", "GraphWaveNet", "masked_mae", "masked_mape", "masked_rmse"]
