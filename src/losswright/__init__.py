"""Five PyTorch losses for imperfect labels, and a study that finds which one suits your data.

Names load on first use, so the losses cost no more than torch, and ``losswright --help`` not even that.
"""

from importlib import import_module
from typing import Any

_HOMES = {
    "losses.classification_based": ["CB1Loss", "CB2Loss", "CB3Loss"],
    "losses.label_diversity": ["LabelDiversityLoss"],
    "losses.plasticity": ["LAPLoss", "LossAdaptedPlasticity"],
    "losses.covariance": ["CovarianceLoss"],
    "losses.dcca": ["DCCALoss", "EckartYoungLoss", "fit_cca"],
    "losses.corn": ["CORNLoss"],
    "losses.hl_gauss": ["HLGaussLoss"],
    "metrics": ["classifier_output_difference", "total_correlation"],
    "tables": ["read_table"],
    "recipes": ["Recipe"],
    "estimators.neural": ["NeuralClassifier", "NeuralOrdinal", "NeuralRegressor"],
    "estimators.loading": ["load_model"],
    "api.compare": ["compare"],
    "estimators.deep_cca": ["DeepCCA"],
    "api.correlate": ["correlate"],
    "api.study": ["Study"],
    "errors": ["InputError"],
}
_HOME_OF = {name: home for home, names in _HOMES.items() for name in names}
__all__ = sorted(_HOME_OF)


def __getattr__(name: str) -> Any:
    if name not in _HOME_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOME_OF[name]}"), name)
