"""The model file: tensors, and one JSON description, in one safetensors file. Nothing in it is pickled."""

import hashlib
import json
import os
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from losswright.errors import InputError
from losswright.files import write_atomically
from losswright.saved.migrations import MIGRATIONS, Groups

FORMAT = len(MIGRATIONS) + 1
MODEL_FILE = "model.safetensors"


def write_model(path: str | os.PathLike[str], description: dict[str, Any], groups: Groups) -> None:
    """Save the description, and each group's tensors under ``group/name``."""
    tensors = {
        f"{group}/{name}": tensor.clone(memory_format=torch.contiguous_format)
        for group, named in groups.items()
        for name, tensor in named.items()
    }
    text = json.dumps(description, default=lambda number: number.item())  # a grid search's NumPy scalars
    metadata = {"losswright_format": str(FORMAT), "description": text, "sha256": _digest(text, tensors)}
    write_atomically(Path(path), save(tensors, metadata))


def read_model(path: str | os.PathLike[str]) -> tuple[dict[str, Any], Groups]:
    """What :func:`write_model` saved in this file or this study's folder, in the present format."""
    path = Path(path) / MODEL_FILE if Path(path).is_dir() else Path(path)
    if not path.is_file():
        raise InputError(f"There is no model file {path}. compare writes model.safetensors into its --out.")
    try:
        with safe_open(path, framework="pt") as file:
            metadata = file.metadata() or {}
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
    except (SafetensorError, OSError) as error:
        raise InputError(f"{path} is damaged, or is no safetensors file: {error}.") from error
    version, text = metadata.get("losswright_format"), metadata.get("description", "")
    if version is None or not version.isdecimal():
        raise InputError(f"{path} is a safetensors file, but no losswright model.")
    if int(version) > FORMAT:
        raise InputError(
            f"{path} has format {version}, newer than this release's format {FORMAT}. Upgrade losswright."
        )
    if metadata.get("sha256") != _digest(text, tensors):
        raise InputError(f"{path} is damaged: its contents do not match its checksum. Copy it again.")
    groups: Groups = {}
    for key, tensor in tensors.items():
        group, name = key.split("/", 1)
        groups.setdefault(group, {})[name] = tensor
    description = json.loads(text)
    for migrate in MIGRATIONS[int(version) - 1 :]:
        description, groups = migrate(description, groups)
    return description, groups


def _digest(text: str, tensors: dict[str, Tensor]) -> str:
    digest = hashlib.sha256(text.encode())
    for name, tensor in sorted(tensors.items()):
        digest.update(f"{name}{tuple(tensor.shape)}".encode())
        digest.update(tensor.reshape(-1).view(torch.uint8).numpy().tobytes())
    return digest.hexdigest()
