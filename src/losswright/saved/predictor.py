"""An ensemble as one plain PyTorch module."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from losswright.saved.model import Model
from losswright.tables.scaler import scale_tensor
from losswright.tables.vocabulary import tf_idf


class Predictor(nn.Module):
    """From encoded features ``(rows, ...)`` to a number a row, or to ``(rows, outputs)``.

    It scales the features, runs every network, calibrates each and averages them. It does not train.
    """

    order: Tensor | None

    def __init__(self, model: Model, order: Sequence[int] | None = None) -> None:
        super().__init__()
        ensemble, inputs = model.ensemble, model.inputs
        self.network, self.recipe, self.target = ensemble.network, ensemble.recipe, ensemble.target
        self.members, scalers = len(ensemble), [scaler for scaler in ensemble.scalers if scaler]
        self.weights, self.state = map(_Buffers, ensemble.for_prediction)
        self.scaler = _Buffers(
            {
                name: torch.from_numpy(np.stack([getattr(scaler, name) for scaler in scalers]))[:, None]
                for name in ("center", "scale") * bool(scalers)
            }
        )
        texts = [(member, own) for member, scaler in enumerate(scalers) for own in scaler.vocabularies]
        self.texts = [(member, own.span) for member, own in texts]
        self.vocabularies = nn.ModuleList(_Buffers(own.tensors) for _, own in texts)
        self.register_buffer("order", None if order is None else torch.tensor(order))
        # Whatever a network builds on its first call, it could not build while being exported.
        self.eval()(torch.zeros(2, *inputs.shape, dtype=torch.int64 if inputs.integers else torch.float32))

    def forward(self, features: Tensor) -> Tensor:
        weights, state, scaler = self.weights.named(), self.state.named(), self.scaler.named()
        inputs = (
            scale_tensor(features, **scaler) if scaler else features.expand(self.members, *features.shape)
        )
        for (member, span), vocabulary in zip(self.texts, self.vocabularies, strict=True):
            inputs[member, :, span] = tf_idf(features[:, span], **vocabulary.named())  # type: ignore[operator]
        if inputs.is_floating_point():
            inputs = inputs.to(
                next((w.dtype for w in weights.values() if w.is_floating_point()), inputs.dtype)
            )
        outputs = self.network.forward(weights, inputs, training=False)[0].outputs
        predictions = self.target.predict(self.target.scores(self.recipe, outputs, state), state)
        by_row = self.target.average(predictions)[0].flatten(0, -2).T
        return (by_row if self.order is None else by_row.index_select(1, self.order)).squeeze(1)


class _Buffers(nn.Module):
    """Copies of named tensors, which follow the module to a device and into an export."""

    def __init__(self, tensors: dict[str, Tensor]) -> None:
        super().__init__()
        self.names = {name: f"tensor_{number}" for number, name in enumerate(tensors)}
        for name, tensor in tensors.items():
            self.register_buffer(self.names[name], tensor.detach().clone())

    def named(self) -> dict[str, Tensor]:
        return {name: getattr(self, buffer) for name, buffer in self.names.items()}
