"""Where a pretrained model runs, and how precisely."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import torch
from torch import nn

from losswright.devices import find_device


class Hardware(NamedTuple):
    """A device, and the type of its matrix products. All other arithmetic is in float32."""

    device: torch.device
    precision: torch.dtype

    @classmethod
    def of(cls, device: str) -> "Hardware":
        """bfloat16 on processors that have it, where it is two to three times as fast."""
        return cls(
            find_device(device), torch.bfloat16 if device == "cpu" and _has_bfloat16() else torch.float32
        )

    def place(self, model: nn.Module) -> nn.Module:
        # Autocast would otherwise convert these weights again for each batch.
        for layer in model.modules():
            if isinstance(layer, nn.Linear):
                layer.to(self.precision)
        return model.to(self.device).eval()

    @contextmanager
    def inference(self) -> Iterator[None]:
        with torch.inference_mode(), torch.autocast("cpu", torch.bfloat16, self.precision == torch.bfloat16):
            yield


def _has_bfloat16() -> bool:
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))
