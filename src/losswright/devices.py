"""The device that --device names."""

import torch

from losswright.errors import InputError


def find_device(name: str) -> torch.device:
    """The device of that name, if this machine has it."""
    kind, _, number = str(name).partition(":")
    if kind not in ("cpu", "cuda") or not (number or "0").isdecimal():
        raise InputError(f"--device must be cpu, cuda or cuda:N; got {name!r}.")
    if kind == "cuda" and int(number or 0) >= torch.cuda.device_count():
        raise InputError(
            f"--device {name} was asked for, but torch {torch.__version__} finds "
            f"{torch.cuda.device_count()} CUDA cards here. Use --device cpu, or check the driver and torch's build."
        )
    return torch.device(name)
