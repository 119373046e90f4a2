"""Pictures as vectors, through transformers."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from losswright.encoders.cache import Batches, cached_count, cached_rows
from losswright.encoders.checkpoint import LOADING, Checkpoint
from losswright.encoders.hardware import Hardware
from losswright.encoders.pictures import file_hashes, load_batches
from losswright.progress import Progress

_BATCH_SIZE = {"cpu": 8, "cuda": 64}


def encode_images(
    paths: Sequence[Path], checkpoint: Checkpoint, *, device: str = "cpu", progress: Progress | None = None
) -> np.ndarray:
    """The (pictures, width) float32 vectors of one or more files. Each distinct one is encoded once, then cached."""
    checkpoint, hardware = checkpoint.located(), Hardware.of(device)

    def compute(positions: list[int]) -> Batches:
        model = _load(checkpoint, hardware)
        # At twice the model's size, shrinking early loses nothing that its own resizing would keep.
        batches = load_batches(paths, positions, 2 * model.side, _BATCH_SIZE[hardware.device.type])
        return ((batch, model(pictures)) for batch, pictures in batches)

    return cached_rows(
        f"images 1 {checkpoint.revision} {hardware.precision}",
        file_hashes(paths),
        compute,
        dtype=np.float32,
        doing="Encoding pictures",
        progress=progress or Progress(),
    )


def image_width(checkpoint: Checkpoint, *, device: str, progress: Progress) -> int:
    def compute() -> int:
        progress.note(f"Loading {checkpoint}.")
        return _load(checkpoint, Hardware.of(device)).width

    return cached_count(f"images 1 {checkpoint.revision}", compute)


class _ImageModel:
    """A model's summary of a picture and, for a transformer, the mean of its tokens, as DINOv2's classifier has."""

    def __init__(self, name: str, revision: str | None, hardware: Hardware) -> None:
        from transformers import AutoImageProcessor, AutoModel

        model, loaded = AutoModel.from_pretrained(
            name, revision=revision, output_loading_info=True, **LOADING
        )
        # A classifier is saved without the pooling layer, which transformers then fills with random weights.
        self._has_pooler = not any("pooler" in key for key in loaded["missing_keys"])
        if missing := sorted(key for key in loaded["missing_keys"] if "pooler" not in key):
            raise ValueError(f"Its file lacks weights, such as {missing[0]}")
        self._model = hardware.place(getattr(model, "vision_model", model))
        self._hardware = hardware
        self._processor = AutoImageProcessor.from_pretrained(name, revision=revision, trust_remote_code=False)
        trial = [Image.new("RGB", (256, 256))]
        self.side = max(self._processor(trial, return_tensors="pt")["pixel_values"].shape[-2:])
        self.width = self(trial).shape[1]

    def __call__(self, pictures: list[Image.Image]) -> np.ndarray:
        pixels = self._processor(pictures, return_tensors="pt")["pixel_values"]
        with self._hardware.inference():
            output = self._model(pixel_values=pixels.to(self._hardware.device))
        hidden = output["last_hidden_state"].float()
        pooled = output.get("pooler_output") if self._has_pooler else None
        if hidden.ndim == 3:
            vectors = torch.cat([hidden[:, 0] if pooled is None else pooled, hidden[:, 1:].mean(1)], dim=1)
        else:
            vectors = hidden.mean((2, 3)) if pooled is None else pooled.flatten(1)
        return vectors.float().cpu().numpy()


@lru_cache(maxsize=1)
def _load(checkpoint: Checkpoint, hardware: Hardware) -> _ImageModel:
    with checkpoint.loading("pictures") as revision:
        return _ImageModel(checkpoint.name, revision, hardware)
